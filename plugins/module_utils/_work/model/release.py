"""Releases, and the stack that a project's releases form on one cluster."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple

from ..._kube.errors import InputError

_SHORTEST_COMMIT = 7


class Level(IntEnum):
    """How far along works are. Each level includes those below it."""

    NONE = 0
    APPLIED = 1
    AVAILABLE = 2
    HEALTHY = 3

    def __str__(self) -> str:
        return self.name.lower()


class State(StrEnum):
    OPEN = "open"  # no pass has seen it end; it may be only partly published
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # These two have left the stack.
    ROLLED_BACK = "rolled-back"
    ABANDONED = "abandoned"  # replaced before it was wholly published


class Pin(NamedTuple):
    """One work of a release: the revision that holds its content, and the digest by which the hub shows it."""

    revision: int
    digest: str


Pins = Mapping[str, Pin]


def joint_digest(digests: Sequence[str]) -> str:
    """Of a bundle, from those of its parts."""
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest()[:32]


def digests_of(pins: Pins) -> dict[str, str]:
    return {name: pin.digest for name, pin in pins.items()}


class Run(NamedTuple):
    id: str = ""  # the same on every cluster of the run
    by: str = ""
    version: str = ""  # of the sources
    commit: str = ""
    message: str = ""
    url: str = ""
    stage: str = ""
    skipped_stages: bool = False
    continues: str = ""  # the id of the run whose unfinished rollout this one carries on
    is_inexact: bool = False  # other sources may have the same version and commit, as with uncommitted changes
    committed: int = 0  # when the commit was made, in seconds since the epoch; 0 if unknown
    ancestors: str = ""  # the starts of the latest commits before it, with spaces between them

    def is_known_as(self, name: str) -> bool:
        """Tell whether the name is this run's version, its commit, or the start of that."""
        is_commit = name == self.commit or (len(name) >= _SHORTEST_COMMIT and self.commit.startswith(name))
        return bool(name) and (name == self.version or (is_commit and not self.is_inexact))

    @property
    def sources(self) -> tuple[str, str] | None:
        """The version and commit, if they tell these sources from all others."""
        return (self.version, self.commit) if (self.version or self.commit) and not self.is_inexact else None

    def descends_from(self, commit: str) -> bool:
        return any(commit.startswith(start) or start.startswith(commit) for start in self.ancestors.split())


NO_RUN = Run()


@dataclass(frozen=True)
class Release:
    number: int
    works: Pins  # the project's whole set
    changed: tuple[str, ...] = ()
    run: Run = NO_RUN
    started: str = ""
    state: State = State.OPEN
    reached: Level = Level.NONE
    adopted: tuple[str, ...] = ()
    continued_by: str = ""  # the id of a later run that may take it back
    takes_back: str = ""  # the releases that a rollback to this one undoes, until a pass has carried that out
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # of the changed works whose digest is not theirs

    @property
    def is_on_stack(self) -> bool:
        return self.state not in (State.ROLLED_BACK, State.ABANDONED)

    @property
    def is_underway(self) -> bool:
        return self.state is State.OPEN or bool(self.takes_back)

    def has_reached(self, level: Level) -> bool:
        return self.state is State.SUCCEEDED and self.reached >= level

    def is_of(self, run: Run) -> bool:
        return bool(run.id) and run.id in (self.run.id, self.continued_by)


@dataclass(frozen=True)
class ReleaseChange:
    """What one release changed on one cluster."""

    number: int
    run: Run
    started: str
    works: Mapping[str, str]  # the fingerprint of each work's new sources; empty for a work that it removed

    @property
    def title(self) -> str:
        return f"release {self.run.version or self.run.commit[:12] or self.number}"


@dataclass(frozen=True)
class RollbackRecord:
    """A change that was rolled back. While this is on the hub, a deploy does not bring the change back."""

    change: ReleaseChange
    run_id: str = ""  # of the run that rolled it back
    by: str = ""
    moment: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Hold:
    """A rollback on some cluster of the fleet, as it bears on the others."""

    cluster: str
    record: RollbackRecord
    is_current: bool = False  # the sources still say for that cluster what was rolled back there


@dataclass(frozen=True)
class Stack:
    releases: tuple[Release, ...] = ()  # oldest first, with some that have left the stack
    latest: int = 0  # the highest number given out, to a release or a rollback
    finished_jobs: tuple[str, ...] = ()  # marks of Jobs that have completed, which a rollback must not run again
    rollbacks: tuple[RollbackRecord, ...] = ()  # oldest first

    @property
    def standing(self) -> list[Release]:
        return [release for release in self.releases if release.is_on_stack]

    @property
    def top(self) -> Release | None:
        return next(reversed(self.standing), None)

    def having(self, *releases: Release) -> Stack:
        """With these in place of those of the same numbers, or on top."""
        by_number = {release.number: release for release in (*self.releases, *releases)}
        return replace(self, releases=tuple(by_number.values()), latest=max([self.latest, *by_number]))


def verbatim(given: object, what: str) -> str:
    """A version or the like. YAML has made 1.1 of a bare 1.10, and that cannot be undone."""
    if isinstance(given, bool) or not isinstance(given, str | int | None):
        raise InputError(f"{what} must be text. Put it in quotes.")
    return "" if given is None else str(given).strip()
