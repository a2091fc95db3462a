"""Writing manifests to a private file that kubectl and `src` read back unchanged."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from .._kube.errors import InputError
from .._kube.resources import Object

# PyYAML leaves y, 1e3 and 089 bare, which kubectl reads as a boolean and as numbers.
_SAFELY_BARE = re.compile(r"(?![yYnN]$)[A-Za-z/].*", re.DOTALL)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    is_block = "\n" in text and text.replace("\n", "").isprintable()
    style = "|" if is_block else None if text.isprintable() and _SAFELY_BARE.fullmatch(text) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def as_text(manifests: Sequence[Object], *, is_json: bool) -> str:
    if is_json:
        return json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}, indent=2, sort_keys=True) + "\n"
    return yaml.dump_all(manifests, Dumper=_Dumper, allow_unicode=True, width=1000)


def export(manifests: Sequence[Object], destination: str, *, check: bool) -> bool:
    """Whether the file changed. It holds Secrets, so it is never readable by others, even for a moment."""
    path = Path(destination).expanduser()
    content = as_text(manifests, is_json=path.suffix.lower() == ".json").encode()
    try:
        if path.exists() and path.read_bytes() == content and path.stat().st_mode & 0o777 == 0o600:
            return False
        if not check:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Set `dest` to a file.") from None
    return True
