"""Implement ignoreFields: the chosen fields follow the spoke, and all others are still repaired."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from typing import Any

from .._expressions import jq_paths, jsonpath
from .._expressions.errors import ExpressionError
from .._kube.resources import Object
from .._manifest.paths import Path, counterpart, value_at


def with_live_values(body: Object, live: Object, rules: Iterable[Object]) -> Object:
    """Copy the live values of ignored fields into the body. Left out, they would be removed by the apply."""
    pairs = []
    for rule in rules:
        pairs += [(path, counterpart(path, body, live)) for path in ignored_paths(rule, body)]
        # A list may be replaced whole, so a field that only the spoke's copy of an item has must be sent as well.
        pairs += [
            (place, path)
            for path in ignored_paths(rule, live)
            if any(isinstance(step, int) for step in path[:-1]) and (place := counterpart(path, live, body))
        ]
    kept = copy.deepcopy(body)
    # From the end, so that a removed item shifts no other.
    for place, source in sorted(
        dict(pairs).items(), key=lambda pair: [(str(type(s)), s) for s in pair[0]], reverse=True
    ):
        parent, value = value_at(kept, place[:-1]), value_at(live, source)
        if not place or not isinstance(parent, dict | list):
            continue
        is_present = value_at(parent, place[-1:]) is not None
        if value is not None and (is_present or isinstance(parent, dict)):
            parent[place[-1]] = copy.deepcopy(value)  # type: ignore[index]
        elif is_present:
            del parent[place[-1]]  # type: ignore[arg-type]
    return kept


# Find the paths that one ignoreFields entry selects.


_POINTER = re.compile(r"(/([^/~]|~[01])*)*")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


def ignored_paths(rule: Object, obj: Object) -> list[Path]:
    """Return the paths in `obj` that an ignoreFields entry selects, each once."""
    languages = {"jsonPaths": jsonpath.locate, "jsonPointers": _locate_pointer, "jqPathExpressions": jq_paths.locate}
    paths: list[Path] = []
    for field, locate in languages.items():
        for expression in rule.get(field) or ():
            try:
                found = locate(expression, obj)
                if () in found:
                    raise ExpressionError("it selects the whole object; name a field, or use the CreateOnly strategy")
            except ExpressionError as error:
                raise ExpressionError(f"{field} entry {expression[:200]!r}: {error}") from None
            paths += found
    return list(dict.fromkeys(paths))


def _locate_pointer(expression: str, obj: Any) -> list[Path]:
    if not _POINTER.fullmatch(expression):
        raise ExpressionError("a JSON pointer starts with /, and writes ~ as ~0 and a / within a key as ~1")
    path: list[str | int] = []
    for token in expression.split("/")[1:]:
        key = token.replace("~1", "/").replace("~0", "~")
        if isinstance(obj, list) and _INDEX.fullmatch(key) and int(key) < len(obj):
            path.append(int(key))
        elif isinstance(obj, dict) and key in obj:
            path.append(key)
        else:
            return []
        obj = obj[path[-1]]
    return [tuple(path)]
