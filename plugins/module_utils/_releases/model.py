"""Define a release, and the history that a project's releases form on one cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from .._model.check import CheckResult
from .._model.release import NO_RUN, ReadinessLevel, RevisionRefs, RollbackRecord, Run


class State(StrEnum):
    """These are the states of a release."""

    OPEN = "open"  # no sync has seen it end, or its checks have not; it may be only partly published
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # A release in one of these two states is no longer in effect.
    ROLLED_BACK = "rolled-back"
    ABANDONED = "abandoned"  # replaced before it was wholly published


@dataclass(frozen=True)
class Release:
    """A release is the set of a project's works that one run published for one cluster, with its outcome."""

    number: int
    works: RevisionRefs  # the project's whole set
    changed: tuple[str, ...] = ()
    run: Run = NO_RUN
    started: str = ""
    state: State = State.OPEN
    reached: ReadinessLevel = ReadinessLevel.NONE
    adopted: tuple[str, ...] = ()
    continued_by: str = ""  # the id of a later run that may roll it back
    rolls_back: str = ""  # the releases that a rollback to this one undoes, until a sync has carried that out
    # of the changed works whose fingerprint differs from their digest
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    cause: str = ""  # of its failure
    checks: tuple[CheckResult, ...] = ()

    @property
    def is_unchecked(self) -> bool:
        """Tell whether it has checks that have not run, or have failed. No health makes it a success then."""
        return not all(one.has_passed for one in self.checks)

    @property
    def is_in_effect(self) -> bool:
        return self.state not in (State.ROLLED_BACK, State.ABANDONED)

    @property
    def is_underway(self) -> bool:
        return self.state is State.OPEN or bool(self.rolls_back)

    def has_reached(self, level: ReadinessLevel) -> bool:
        return self.state is State.SUCCEEDED and self.reached >= level

    def is_of(self, run: Run) -> bool:
        return bool(run.id) and run.id in (self.run.id, self.continued_by)


@dataclass(frozen=True)
class ReleaseHistory:
    """A release history holds a project's releases and rollbacks on one cluster."""

    releases: tuple[Release, ...] = ()  # oldest first, including some that are no longer in effect
    latest: int = 0  # the highest number given out, to a release or a rollback
    finished_jobs: tuple[str, ...] = ()  # hashes of Jobs that have completed, which a rollback must not run again
    rollbacks: tuple[RollbackRecord, ...] = ()  # oldest first
    lifted: tuple[RollbackRecord, ...] = ()  # rollbacks that no longer keep a release out

    @property
    def standing(self) -> list[Release]:
        return [release for release in self.releases if release.is_in_effect]

    @property
    def top(self) -> Release | None:
        return next(reversed(self.standing), None)

    def having(self, *releases: Release) -> ReleaseHistory:
        """Return the history with these releases added, or replacing those of the same numbers."""
        by_number = {release.number: release for release in (*self.releases, *releases)}
        return replace(self, releases=tuple(by_number.values()), latest=max([self.latest, *by_number]))
