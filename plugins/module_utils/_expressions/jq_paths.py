"""Find the paths that a jq expression selects."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._manifest.paths import Path
from .errors import ExpressionError, missing_library
from .isolation import Evaluator, Isolated

# These reach outside the object. Since they come first, `import` and `include` are syntax errors too.
_PRELUDE = "".join(
    f'def {name}: error("{name} is not available");'
    for name in ("input", "inputs", "modulemeta", "get_search_list", "get_jq_origin", "get_prog_origin")
)
# jq's errors go on to quote values, which may be a Secret's.
_SAFE_COMPLAINT = re.compile(
    r"Cannot (index|iterate over) (null|boolean|number|string|array|object)|Invalid path expression"
    r"|(inputs?|modulemeta|get_search_list|get_jq_origin|get_prog_origin) is not available"
)
_STRING_OR_ITERATION = re.compile(r'("(?:\\.|[^\\"])*")|\[\s*\]')


def locate(expression: str, obj: Any) -> list[Path]:
    """Return the paths that a jq expression selects and that exist in the object."""
    return [tuple(path) for path in _ENGINE(expression, obj)]


def _load() -> Evaluator:
    try:
        import jq  # type: ignore[import-not-found]
    except ImportError:
        raise missing_library("jq", "jq") from None
    return partial(_locate, jq)


def _locate(jq: Any, expression: str, obj: Any) -> list[Path]:
    try:
        try:
            paths = _compile(jq, expression).input_value(obj).all()
        except ValueError as error:
            if not str(error).startswith("Cannot iterate over null"):
                raise
            # A missing list is harmless, and must not hide what the rest of the expression selects.
            lenient = _STRING_OR_ITERATION.sub(lambda found: found[1] or "[]? ", expression)
            paths = _compile(jq, lenient).input_value(obj).all()
    except ValueError as error:
        complaint = _SAFE_COMPLAINT.match(str(error))
        raise ExpressionError(complaint[0] if complaint else "it raises an error on this object") from None
    if not all(isinstance(path, list) for path in paths):
        raise ExpressionError("Invalid path expression")
    return [place for path in paths for place in _existing(path, obj)]


def _compile(jq: Any, expression: str) -> Any:
    try:
        return jq.compile(f"{_PRELUDE} path({expression}\n)")
    except ValueError as error:
        raise ExpressionError(str(error).removeprefix("jq: error: ").partition(" at <top-level>")[0]) from None


def _existing(path: list[Any], value: Any, indexes: range | None = None) -> Iterator[Path]:
    """Resolve a jq path, with its slices and negative indexes, into paths that exist.

    `indexes` is what slices have left of the list `value`.
    """
    if not path:
        yield from [()] if indexes is None else ((index,) for index in indexes)
        return
    step, *rest = path
    if isinstance(value, dict) and isinstance(step, str) and step in value:
        yield from ((step, *place) for place in _existing(rest, value[step]))
    elif isinstance(value, list):
        indexes = range(len(value)) if indexes is None else indexes
        if isinstance(step, dict):
            start, end = (None if step.get(bound) is None else int(step[bound]) for bound in ("start", "end"))
            yield from _existing(rest, value, indexes[start:end])
        elif isinstance(step, int) and -len(indexes) <= step < len(indexes):
            yield from ((indexes[step], *place) for place in _existing(rest, value[indexes[step]]))


_ENGINE = Isolated(_load)
