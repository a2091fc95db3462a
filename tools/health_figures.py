"""Compare our health with Argo CD's, on the test objects in its resource_customizations directory."""

from __future__ import annotations

import argparse
import hashlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from ..plugins.module_utils._health.assess import scripted_health
from ..plugins.module_utils._health.rules.objects import health_of
from ..plugins.module_utils._kube.errors import InputError
from ..plugins.module_utils._kube.resources import Object
from ..plugins.plugin_utils._input.health_scripts import read_health_scripts
from ..plugins.plugin_utils._input.validation import plain

_OURS = ("Healthy", "Progressing", "Failed")


class Sample(NamedTuple):
    """A sample is one of Argo CD's test objects, with the health that Argo CD expects of it."""

    half: str
    expected: str
    obj: Object


def samples(directory: Path) -> Iterator[Sample]:
    for listing in sorted(directory.glob("**/health_test.yaml")):
        group = listing.relative_to(directory).parts[0]
        half = "held-out" if hashlib.sha256(group.encode()).digest()[0] % 2 else "studied"
        for test in _first_document(listing)["tests"]:
            fields = {name.lower(): value for name, value in test.items()}  # Go reads these names in any case
            obj = _first_document(listing.parent / fields["inputpath"])
            yield Sample(half, fields["healthstatus"].get("status", ""), {**obj, "metadata": obj.get("metadata") or {}})


def _first_document(path: Path) -> Object:
    document: Object = plain(next(filter(None, yaml.load_all(path.read_bytes(), yaml.CSafeLoader))))
    return document


def row(title: str, chosen: list[Sample], scripts: Mapping[str, str]) -> str:
    states = [health_of(one.obj, scripted_health(scripts, one.obj)).state for one in chosen]
    cells = (f"{states.count(state):>5} {states.count(state) / (len(states) or 1):6.1%}" for state in _OURS)
    return f"{title:<32}{len(states):>7}  " + "  ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    try:
        scripts = read_health_scripts(str(directory))
    except InputError as error:
        sys.exit(str(error))
    found = list(samples(directory))
    print(f"{'Argo CD says':<32}Objects  " + "  ".join(f"{state:>12}" for state in _OURS))
    for expected in ("Healthy", "Degraded", "Progressing"):
        chosen = [one for one in found if one.expected == expected]
        print(row(f"{expected}: rules", chosen, {}))
        for half in ("studied", "held-out"):
            print(row(f"  {half} groups", [one for one in chosen if one.half == half], {}))
        print(row(f"{expected}: scripts", chosen, scripts))


if __name__ == "__main__":
    main()
