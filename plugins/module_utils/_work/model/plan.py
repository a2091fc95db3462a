"""Describe what one sync iteration will do. A real run carries the plan out, and check mode dry-runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey
from .entry import Entry
from .turn import Turn
from .work import Work

IGNORE_FIELDS_FAILED = "AppliedManifestSSAIgnoreFieldError"
WITHHELD = "AppliedManifestWithheld"


class Why(Enum):
    """These are the reasons for which a manifest is skipped."""

    FAILED = auto()
    WITHHELD = auto()  # because another manifest has a fault
    WAITING = auto()
    RETRYING = auto()  # a retryable error; a failure, if the run does not wait


class Hold(NamedTuple):
    """This says why a manifest is not applied."""

    why: Why
    cause: str
    reason: str = "AppliedManifestFailed"  # of its condition, unless it is waiting

    @property
    def is_final(self) -> bool:
        return self.why in (Why.FAILED, Why.WITHHELD)


Holds = Mapping[Entry, Hold]


def is_stopped(holds: Holds, entry: Entry) -> bool:
    return entry in holds and holds[entry].is_final


def is_waiting(holds: Holds, entry: Entry) -> bool:
    return entry in holds and not holds[entry].is_final


@dataclass(frozen=True)
class Plan:
    """A plan lists the writes, hook runs and deletions of one sync iteration, and what must be skipped."""

    found: Mapping[ObjectKey, Object]  # the objects before any write
    outdated: tuple[Entry, ...]  # need a write, now or once they are no longer skipped
    holds: Holds
    gated: frozenset[Entry]  # an earlier wave or work comes first
    turns: tuple[Turn, ...]  # the hook runs of releases
    turn_holds: Mapping[Turn, Hold]  # the hook runs that the sync order delays
    preflights: tuple[str, ...]  # bundles whose changes are dry-run first
    adoptions: Mapping[str, Mapping[str, int]]  # by work: the release that adopts or adopted each uid
    dropped: Mapping[str, tuple[ObjectKey, ...]]  # by work: recorded, and no longer listed
    deletions: tuple[tuple[Work, ...], ...]  # a group needs none of those before it

    @property
    def changes_something(self) -> bool:
        return bool(self.outdated or self.deletions or any(self.dropped.values()))

    def with_gates_open(self) -> Plan:
        """Return the plan as it would be once every wave, hook and dependency that it waits for has succeeded."""
        holds = {entry: hold for entry, hold in self.holds.items() if hold.is_final or entry not in self.gated}
        return replace(
            self, holds=holds, turn_holds={turn: one for turn, one in self.turn_holds.items() if one.is_final}
        )
