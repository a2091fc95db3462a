"""Decide whether an inventory pattern selects a host from that host alone, so that every AWX slice agrees."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from ansible.inventory.manager import PATTERN_WITH_SUBSCRIPT, split_host_pattern

from ...module_utils._kube.errors import InputError
from ...module_utils._model.placement import Unmatched


class Placement:
    """Match hosts against the terms of a `clusters` pattern."""

    def __init__(self, pattern: object) -> None:
        is_list = isinstance(pattern, list) and all(isinstance(part, str) for part in pattern)
        if not (is_list or isinstance(pattern, str)):
            raise InputError("`clusters` must be an inventory pattern, or a list of them")
        self._terms: list[tuple[str, str]] = [
            (term[0], term[1:]) if term[0] in "&!" else ("", term) for term in split_host_pattern(pattern) if term
        ]
        if not self._terms:
            raise InputError("`clusters` is empty; drop it to select every spoke, or write '!all' to select none")
        self._matchers = [(operator, _compiled(name).match) for operator, name in self._terms]
        for _, name in self._terms:
            if not name.startswith("~") and PATTERN_WITH_SUBSCRIPT.match(name):
                raise InputError(f"`clusters` has the subscript {name}, which differs between AWX slices; use a group")

    def selects(self, host: str, groups: Collection[str]) -> bool:
        names = [host, "all", *groups]
        hits: dict[str, list[bool]] = {"": [], "&": [], "!": []}
        for operator, matches in self._matchers:
            hits[operator].append(any(map(matches, names)))
        return any(hits[""] or [True]) and all(hits["&"]) and not any(hits["!"])

    def unmatched(self, groups: Mapping[str, Sequence[str]]) -> Iterator[Unmatched]:
        """Yield the terms that match no host. `groups` is Ansible's variable; the caller fills in the work."""
        for operator, name in self._terms:
            pattern = _compiled(name)
            named = list(filter(pattern.match, groups))
            if not (any(groups[group] for group in named) or any(map(pattern.match, groups["all"]))):
                wildcard = pattern.pattern if re.search(r"^~|[*?\[]", name) else ""
                yield Unmatched(None, name, wildcard, excludes=operator == "!", is_group=bool(named))


def _compiled(name: str) -> re.Pattern[str]:
    try:
        return re.compile(name[1:] if name.startswith("~") else fnmatch.translate(name))
    except re.error as error:
        raise InputError(f"`clusters` has the invalid regular expression {name}: {error}") from None
