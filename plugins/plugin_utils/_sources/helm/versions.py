"""Decide, without starting helm, whether a dependency's version is in the range that Chart.yaml asks for."""

from __future__ import annotations

import re

_VERSION = r"v?([\dxX*]+(?:\.[\dxX*]+){0,2})(?:-([\w.-]+))?(?:\+[\w.-]+)?"
_TERM = re.compile(rf"(!=|[<>]=?|=[<>]?|~>?|\^)?\s*{_VERSION}")


def satisfies(version: str, constraint: str) -> bool:
    """Tell whether a version meets a constraint.

    A pre-release counts as its release, unless a term names one. What cannot be read passes, for Helm to judge.
    """
    own = re.fullmatch(_VERSION, version)
    if not own or _TERM.sub("", constraint).strip(" ,|-"):
        return True
    numbers = (*_numbers(own[1]), 0, 0, 0)[:3]
    return any(
        all(_holds(numbers, own[2] or "", *term) for term in _TERM.findall(alternative))
        for alternative in re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", constraint).split("||")
    )


def _holds(numbers: tuple[int, ...], suffix: str, operator: str, bound_text: str, bound_suffix: str) -> bool:
    bound = _numbers(bound_text)
    own, other = (numbers[: len(bound)], _rank(suffix)), (bound, _rank(bound_suffix))
    is_exact = len(bound) == 3 and (bound_suffix or operator in ("", "=", "!="))
    order = (own > other) - (own < other) if is_exact else (own[0] > bound) - (own[0] < bound)
    if operator.startswith("~"):
        return order >= 0 and numbers[: len(bound[:2])] == bound[:2]
    if operator == "^":
        fixed = next((place + 1 for place, number in enumerate(bound) if number), len(bound))
        return order >= 0 and numbers[:fixed] == bound[:fixed]
    return order != 0 if operator == "!=" else "<=>"[order + 1] in (operator or "=")


def _numbers(text: str) -> tuple[int, ...]:
    """Return the numbers of a version up to its first wildcard."""
    return tuple(map(int, re.findall(r"\d{1,20}", re.split(r"[xX*]", text)[0])))


def _rank(suffix: str) -> tuple[bool, list[tuple[bool, int, str]]]:
    return not suffix, [(not part.isdigit(), len(part) * part.isdigit(), part) for part in suffix.split(".")]
