"""Hold the values that a chart is given."""

from __future__ import annotations

import codecs
import hashlib
import json
import sys
from collections.abc import Sequence
from functools import reduce
from typing import Any

import yaml

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.limits import Budget, ContentError
from ....module_utils._manifest.yaml_values import yaml_value
from ....module_utils._memo import cached_property


class Values:
    """This holds a chart's values files and inline values, in the order in which Helm merges them."""

    def __init__(self, files: Sequence[bytes], own: Object) -> None:
        self.files, self.own = files, own
        self.contents = [file.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n") for file in files]
        # All in quotes, because Helm and PyYAML disagree on which bare words are strings.
        self.contents.append(yaml.safe_dump(own, default_style='"', width=sys.maxsize).encode())
        self.names = [*(f"entry {number + 1} of `values_files`" for number in range(len(files))), "`release_values`"]

    @cached_property
    def digest(self) -> str:
        """Return a digest of what the values mean, however they are written."""
        layers = [_meaning(content, name) for content, name in zip(self.contents, self.names, strict=True)]
        meaning = reduce(merged, layers) if all(isinstance(layer, dict) for layer in layers) else layers
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def _meaning(content: bytes, name: str) -> object:
    try:
        value = yaml_value(content.decode(), Budget())
    except (ContentError, UnicodeDecodeError):
        # Helm also takes repeated keys and several documents, and then their order counts.
        return _events(content, name)
    if not isinstance(value, dict | None):
        raise InputError(f"{name} is not a mapping. Write `key: value` lines.")
    return value or {}


def _events(content: bytes, name: str) -> list[object]:
    try:
        return [
            (type(event).__name__, *(getattr(event, part, None) for part in ("anchor", "tag", "implicit", "value")))
            for event in yaml.parse(content, yaml.CBaseLoader)
        ]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{name} is not valid YAML{f' (line {mark.line + 1})' if mark else ''}.") from None


def merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: merged(earlier.get(key), value) for key, value in later.items()}
