"""Parse kubectl's JSONPath into steps."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from enum import Enum

from .errors import ExpressionSyntaxError, refuse_oversized

_NAME = r"(?:\\.|[^\\\s.,\[\]$@{}])*"
_QUOTED = r"""(?:"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*')"""
_TOKEN = re.compile(
    rf"""(?P<nothing>[ @$]+)
    | \[\?\( (?P<filter>(?:{_QUOTED}|[^"')])*) \)\]
    | \[ (?P<subscript>[^\]\n]*) \]
    | \.\. (?P<descent>(?=\w){_NAME}|)
    | \. (?P<field>{_NAME})""",
    re.VERBOSE,
)
_SLICE = re.compile(r"(-?[0-9]{1,18})?(:(-?[0-9]{1,18})?(?::(-?[0-9]{1,18})?)?)?")
_COMPARISON = re.compile(r"([^!<>=]+)([!<>=]+)(.+)")
_NUMBER = re.compile(r"[+-]?[0-9]{1,19}(\.[0-9]*)?")
_ESCAPE = re.compile(r"""\\(?:[abfnrtv\\'"]|[0-3][0-7]{2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00[0-9a-fA-F]{6})""")
_OPERATORS = ("==", "!=", "<", "<=", ">", ">=")


class Spread(Enum):
    """A wildcard step selects all children or all descendants."""

    CHILDREN = "*"
    DESCENDANTS = ".."


@dataclass(frozen=True)
class Slice:
    """A slice step selects a range of list items."""

    start: int | None
    stop: int | None
    stride: int


@dataclass(frozen=True)
class Union:
    """A union step selects what each of its branches does."""

    branches: tuple[Steps, ...]


@dataclass(frozen=True)
class Constant:
    """A constant is a literal operand of a filter."""

    value: str | int | float | bool


@dataclass(frozen=True)
class Filter:
    """A filter step selects the list items that pass a comparison or, without an operator, in which `left` exists."""

    left: Steps | Constant
    operator: str = ""
    right: Steps | Constant = ()


# A string is a map key, an integer a list index.
Step = str | int | Spread | Slice | Union | Filter
Steps = tuple[Step, ...]


def parse(expression: str) -> Steps:
    refuse_oversized(expression)
    text = expression.strip()
    return _steps(text[1:-1] if text.startswith("{") and text.endswith("}") else text)


def _steps(text: str) -> Steps:
    steps: list[Step] = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token:
            raise ExpressionSyntaxError(f"cannot read {text[position:][:40]!r}; write a path such as .status.phase")
        position = token.end()
        if token["filter"] is not None:
            steps.append(_filter(token["filter"]))
        elif token["subscript"] is not None:
            steps += _subscript(token["subscript"])
        elif token["field"] is not None:
            steps.append(_field(token["field"]))
        elif token["descent"] is not None:
            if steps[-1:] == [Spread.DESCENDANTS]:
                raise ExpressionSyntaxError("one recursive descent (..) follows another")
            steps += [Spread.DESCENDANTS, _field(token["descent"])] if token["descent"] else [Spread.DESCENDANTS]
    return tuple(steps)


def _field(name: str) -> Step:
    return Spread.CHILDREN if name == "*" else name.replace("\\", "")


def _subscript(text: str) -> Steps:
    if "," in text:
        return (Union(tuple(_subscript(part.strip(" ")) for part in text.split(","))),)
    if re.fullmatch(r"'[^']*'", text):
        # As in kubectl, a dot separates keys even between these quotes.
        return _steps(f".{text[1:-1]}")
    bounds = _SLICE.fullmatch(":" if text == "*" else text)
    if not bounds:
        raise ExpressionSyntaxError(f"[{text[:40]}] is no index, slice, 'key' or ?(filter)")
    start, stop, stride = (None if bound is None else int(bound) for bound in bounds.group(1, 3, 4))
    if not bounds[2]:
        return (start or 0,)
    if stride is not None and stride < 1:
        raise ExpressionSyntaxError("the step of a slice must be above 0")
    return (Slice(start, stop, stride or 1),)


def _filter(text: str) -> Filter:
    comparison = _COMPARISON.fullmatch(text)
    if not comparison:
        return Filter(_operand(text))
    left, operator, right = comparison.groups()
    if operator not in _OPERATORS:
        raise ExpressionSyntaxError(f"a filter has no operator {operator[:10]}; use one of {' '.join(_OPERATORS)}")
    return Filter(_operand(left), operator, _operand(right))


def _operand(text: str) -> Steps | Constant:
    text = text.strip(" ")
    if text in ("true", "false"):
        return Constant(text == "true")
    if number := _NUMBER.fullmatch(text):
        return Constant(float(text) if number[1] else int(text))
    if not re.fullmatch(_QUOTED, text):
        return _steps(text)
    try:
        if "\\" not in _ESCAPE.sub("", text):
            return Constant(ast.literal_eval(text))
    except (SyntaxError, ValueError):
        pass
    raise ExpressionSyntaxError(f"{text[:40]} is no valid string")
