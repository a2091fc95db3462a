"""Describe a placement pattern that selects nothing."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Unmatched:
    """A term of an entry's `clusters` that matches no host in the inventory."""

    work: str | None  # None if the name cannot be templated for this host
    name: str
    wildcard: str = ""  # as a regular expression; empty for a plain name
    excludes: bool = False
    is_group: bool = False  # one without hosts, which in an AWX slice is nothing unusual
    is_selected: bool = False  # whether the whole pattern selects this host
    unparsed: str = ""  # says which inventory source is missing, if one is

    @property
    def is_unknown_name(self) -> bool:
        return not (self.wildcard or self.is_group)

    @property
    def place(self) -> str:
        owner = f"work {self.work}" if self.work else "a work"
        return f"`clusters` of {owner} {'excludes' if self.excludes else 'names'} {self.name}"

    @property
    def finding(self) -> str:
        if self.is_group:
            return f"{self.place}, which has no hosts"
        return (
            f"{self.place}, which {'matches no host' if self.wildcard else 'neither the inventory nor the hub knows'}"
        )
