"""Evaluate kubectl's JSONPath, with missing keys allowed. Libraries follow RFC 9535, which is another language."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._manifest.paths import Path
from .errors import ExpressionError
from .jsonpath_syntax import Constant, Filter, Slice, Spread, Step, Steps, Union, parse

_MOST_VISITS = 500_000
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class _Match(NamedTuple):
    path: Path
    value: Any


def find(expression: str, obj: Any) -> list[Any]:
    """Return the values that a JSONPath selects. As in kubectl, an index beyond the end of a list is an error."""
    return [match.value for match in _Search(is_strict=True).follow(parse(expression), _Match((), obj))]


def locate(expression: str, obj: Any) -> list[Path]:
    """Return the paths that a JSONPath selects. An index beyond the end of a list selects nothing."""
    return [match.path for match in _Search(is_strict=False).follow(parse(expression), _Match((), obj))]


class _Search:
    def __init__(self, *, is_strict: bool) -> None:
        self._is_strict = is_strict
        self._visits = 0

    def follow(self, steps: Steps, start: _Match) -> list[_Match]:
        return self._follow_all(steps, [start])

    def _follow_all(self, steps: Steps, matches: list[_Match]) -> list[_Match]:
        for step in steps:
            if isinstance(step, Union):
                matches = [found for branch in step.branches for found in self._follow_all(branch, matches)]
            else:
                matches = [self._visit(found) for match in matches for found in self._take(step, self._visit(match))]
        return matches

    def _visit(self, match: _Match) -> _Match:
        self._visits += 1
        if self._visits > _MOST_VISITS:
            raise ExpressionError(f"the path takes more than {_MOST_VISITS} steps; make it more specific")
        return match

    def _take(self, step: Step, match: _Match) -> Iterator[_Match]:
        path, value = match
        if isinstance(step, str):
            if isinstance(value, dict) and step in value:
                yield _Match((*path, step), value[step])
        elif step is Spread.CHILDREN:
            yield from _children(match)
        elif step is Spread.DESCENDANTS:
            yield from _containers(match)
        elif not isinstance(value, list):
            if value is not None or (self._is_strict and isinstance(step, Filter)):
                raise ExpressionError(f"an index or filter needs a list, but meets {_type_of(value)}")
        elif isinstance(step, Filter):
            yield from (item for item in _children(match) if self._passes(step, self._visit(item)))
        elif isinstance(step, int | Slice):
            yield from (_Match((*path, index), value[index]) for index in self._indexes(step, len(value)))

    def _indexes(self, step: int | Slice, length: int) -> range:
        def from_front(index: int) -> int:
            return index + length if index < 0 else index

        if isinstance(step, int):
            start, stop, stride = from_front(step), from_front(step) + 1, 1
        else:
            start, stride = from_front(step.start or 0), step.stride
            stop = length if step.stop is None else from_front(step.stop)
        if self._is_strict and start != stop and not 0 <= start < stop <= length:
            raise ExpressionError(f"array index out of bounds: the list has {length} items")
        return range(max(start, 0), min(stop, length), stride)

    def _passes(self, test: Filter, item: _Match) -> bool:
        if not test.operator:
            return bool(self._values(test.left, item))
        sides = []
        for operand in (test.left, test.right):
            values = self._values(operand, item)
            if not values:
                return False
            if len(values) > 1:
                raise ExpressionError("a filter can only compare one value at a time")
            sides += values
        return _compare(sides[0], test.operator, sides[1])

    def _values(self, operand: Steps | Constant, item: _Match) -> list[Any]:
        if isinstance(operand, Constant):
            return [operand.value]
        return [match.value for match in self.follow(operand, item)]


def _children(match: _Match) -> Iterator[_Match]:
    """Yield a value's children. Keys are sorted, unlike in kubectl, so that a status is the same on every sync."""
    path, value = match
    if isinstance(value, dict | list):
        for key in sorted(value) if isinstance(value, dict) else range(len(value)):
            yield _Match((*path, key), value[key])


def _containers(match: _Match) -> Iterator[_Match]:
    if isinstance(match.value, dict | list) and match.value:
        yield match
        for child in _children(match):
            yield from _containers(child)


def _type_of(value: Any) -> str:
    names = {bool: "a boolean", int: "an integer", float: "a float", str: "a string", list: "a list", dict: "a map"}
    return next((name for kind, name in names.items() if isinstance(value, kind)), "null")


def _compare(left: Any, relation: str, right: Any) -> bool:
    is_comparable = _type_of(left) == _type_of(right) and isinstance(left, str | int | float)
    if not is_comparable or (relation in _ORDERINGS and isinstance(left, bool)):
        raise ExpressionError(f"a filter cannot compare {_type_of(left)} and {_type_of(right)} with {relation}")
    return bool(_ORDERINGS[relation](left, right) if relation in _ORDERINGS else (left == right) == (relation == "=="))
