"""Choose a tag by a range of versions, with the syntax of Flux, Argo CD and Helm.

The `semver` package parses and orders versions. No Python package has these ranges: npm's differ in pre-releases.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ....module_utils._kube.errors import InputError

if TYPE_CHECKING:
    from semver import Version

_MAX_LENGTH = 512
_PART, _NAMES = r"(?:[0-9]+|[xX*])", r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_TERM = re.compile(
    rf"(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*v?({_PART}(?:\.{_PART}){{0,2}})(?:-({_NAMES}))?(?:\+{_NAMES})?"
    r"(?:\s*,\s*(?=\S)|\s+|$)"
)
_SYNONYMS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


class _Term(NamedTuple):
    operator: str
    given: tuple[int, ...]  # the numbers before any wildcard
    lowest: Version

    def allows(self, version: Version) -> bool:
        given, lowest = self.given, self.lowest
        numbers, is_exact = (version.major, version.minor, version.patch), len(given) == 3

        def shares(count: int) -> bool:
            return version >= lowest and numbers[: min(count, len(given))] == given[:count]

        is_equal = version == lowest if is_exact else shares(3)
        return {
            "=": is_equal,
            "!=": not is_equal,
            "<": version < lowest,
            ">=": version >= lowest,
            ">": version > lowest if is_exact or not given else numbers[: len(given)] > given,
            "<=": version <= lowest if is_exact else numbers[: len(given)] <= given,
            "~": shares(0 if given == (0, 0, 0) else 2),
            "^": shares(next((count for count, number in enumerate(given, start=1) if number), 3)),
        }[self.operator]


def ordered(tags: Iterable[str]) -> list[str]:
    """Return the tags that are versions of three parts, with or without a `v`, from the lowest to the highest."""
    return [tag for _, tag in _versions(tags)]


def highest(constraint: str, tags: Iterable[str]) -> str | None:
    """Return the tag with the highest version in the range. Of equal versions, it is the last by name."""
    alternatives = _parsed(constraint)
    for version, tag in reversed(_versions(tags)):
        for terms in alternatives:
            is_eligible = not version.prerelease or any(term.lowest.prerelease for term in terms)
            if is_eligible and all(term.allows(version) for term in terms):
                return tag
    return None


def check_range(constraint: str) -> None:
    _parsed(constraint)


def _library() -> type[Version]:
    try:
        from semver import Version
    except ImportError:
        raise InputError(
            "Ranges of versions need the Python package semver>=3 on the controller. Install it."
        ) from None
    return Version


def _versions(tags: Iterable[str]) -> list[tuple[Version, str]]:
    named = ((tag.removeprefix("v"), tag) for tag in tags if len(tag) <= _MAX_LENGTH)
    library = _library()
    return sorted((library.parse(text), tag) for text, tag in named if library.is_valid(text))


def _parsed(constraint: str) -> list[list[_Term]]:
    if len(constraint) > _MAX_LENGTH:
        raise InputError(f"A range of versions may have at most {_MAX_LENGTH} characters.")
    alternatives = []
    for alternative in constraint.split("||"):
        rest, terms = re.sub(r"([^\s,]+)\s+-\s+([^\s,]+)", r">=\1 <=\2", alternative.strip()), []
        while match := _TERM.match(rest):
            given = tuple(map(int, re.findall(r"[0-9]+", re.split(r"[xX*]", match[2])[0])))
            major, minor, patch, *_ = *given, 0, 0, 0
            lowest = _library()(major, minor, patch, match[3])
            terms.append(_Term(_SYNONYMS.get(match[1], match[1]), given, lowest))
            rest = rest[match.end() :]
        if rest or not terms:
            raise InputError(f"{constraint!r} is not a range of versions. Write one such as 1.x, ^1.2 or '>=1.2 <2'.")
        alternatives.append(terms)
    return alternatives
