"""Limit how many objects one run may delete on one cluster."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._kube.errors import InputError


class Budget(NamedTuple):
    """A limit on deletions is either a count or a percentage of the objects."""

    amount: float
    is_percentage: bool

    @classmethod
    def of(cls, given: object) -> Budget | None:
        """Parse a count or a percentage. Return None, which means no limit, for blank input."""
        if given is None or not (text := str(given).strip()):
            return None
        if not re.fullmatch(r"[0-9]{1,9}|(100|[0-9]{1,2}(\.[0-9]{1,3})?)%", text):
            raise InputError(
                f"`hubspoke_max_deletions` (`max_deletions`) is {text[:40]!r}. "
                "Give a whole number, or a percentage such as 10%."
            )
        return cls(float(text.rstrip("%")), text.endswith("%"))

    def allows(self, deletions: int, objects: int) -> bool:
        return deletions * 100 <= self.amount * objects if self.is_percentage else deletions <= self.amount

    def __str__(self) -> str:
        return f"{self.amount:g}%" if self.is_percentage else f"{self.amount:.0f}"
