"""Find the paths that one ignoreFields entry selects."""

from __future__ import annotations

import re
from typing import Any

from ..._expressions import jq_paths, jsonpath
from ..._expressions.errors import ExpressionError
from ..._kube.resources import Object
from ..._manifest.paths import Path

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
