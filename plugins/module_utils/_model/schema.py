"""Validate a work's spec against the fields of the ManifestWork API that this version knows."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._hub.crds import WORK_SPEC
from .._kube.resources import Object

_EXPRESSION = re.compile(r"\.(path|messageExpression|(celExpressions|jqPathExpressions|jsonPaths)\[\d+\])$")
_TYPES: dict[str, tuple[type, str]] = {
    "object": (dict, "a map"),
    "array": (list, "a list"),
    "string": (str, "a string"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}


def _walk(value: Any, schema: Object | None, path: str) -> Iterator[tuple[str, Any, Object | None]]:
    """Yield each value with its path and schema, which is None for an unknown field. Manifests are not entered."""
    if value is None:
        return
    yield path, value, schema
    if schema and isinstance(value, dict) and "properties" in schema:
        for key, item in value.items():
            yield from _walk(item, schema["properties"].get(key), f"{path}.{key}")
    elif schema and isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from _walk({} if item is None else item, schema["items"], f"{path}[{index}]")


def shape_faults(spec: Object) -> Iterator[str]:
    """Describe wrong types and missing required fields. Unknown fields are left to the hub, whose API may be newer."""
    for path, value, schema in _walk(spec, WORK_SPEC, "spec"):
        if schema is None:
            continue
        kind, description = _TYPES[schema["type"]]
        if not isinstance(value, kind):
            yield f"{path} must be {description}"
        elif isinstance(value, dict):
            for key in schema.get("required", ()):
                if value.get(key) is None and "default" not in schema["properties"][key]:
                    yield f"{path}.{key} must be set"


def value_faults(spec: Object) -> Iterator[str]:
    """Describe what a hub would refuse in a well-shaped spec. A new field passes, unless it looks like a slip."""
    for path, value, schema in _walk(spec, WORK_SPEC, "spec"):
        if schema is None:
            continue
        if value not in schema.get("enum", [value]):
            yield f"{path} must be one of {', '.join(schema['enum'])}"
        if "pattern" in schema and not re.search(schema["pattern"], value):
            yield f"{path} must match {schema['pattern']}"
        for key in schema.get("x-kubernetes-list-map-keys", ()):
            default = schema["items"]["properties"][key].get("default")
            counts = Counter((item or {}).get(key) or default for item in value)
            yield from (f"{path} has two items whose {key} is {name}" for name, count in counts.items() if count > 1)
        for key in sorted(value.keys() - schema["properties"].keys()) if "properties" in schema else ():
            for match in difflib.get_close_matches(key, schema["properties"], n=1, cutoff=0.8):
                yield f"{path}.{key} is not a field; did you mean {match}?"


def expressions(spec: Object) -> Iterator[tuple[str, str]]:
    """Return each CEL, jq and JSONPath expression of a well-shaped spec, with its path."""
    for path, value, schema in _walk(spec, WORK_SPEC, "spec"):
        if schema and isinstance(value, str) and _EXPRESSION.search(path):
            yield path, value


def unknown_fields(spec: Object) -> Iterator[str]:
    """Yield the paths of the fields and enum values that this version does not know, and could only ignore."""
    for path, value, schema in _walk(spec, WORK_SPEC, "spec"):
        if schema is None:
            yield path
        elif value not in schema.get("enum", [value]):
            yield f"{path}={value}"
