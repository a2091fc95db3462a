"""Read the collection's reference documentation, as ansible-doc gives it to users."""

import json
import tempfile
from functools import cache
from pathlib import Path

from support.ansible import ROOT, run_tool

MODULES = sorted(path.stem for path in (ROOT / "plugins/modules").glob("[a-z]*.py"))


def ansible_doc(kind, names, *args):
    with tempfile.TemporaryDirectory() as home:
        full_names = (f"hubspoke.k8s.{name}" for name in names)
        return run_tool("ansible-doc", "--type", kind, *args, *full_names, home=Path(home))


@cache
def module_docs():
    """Return, by module, its `doc` with the fragments merged, its `examples` and its `return`."""
    found = json.loads(ansible_doc("module", MODULES, "--json"))
    return {name: found[f"hubspoke.k8s.{name}"] for name in MODULES}
