"""Define what requests and releases share: the run, readiness levels, revisions and rollbacks."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .._kube.errors import InputError

_SHORTEST_COMMIT = 7


class ReadinessLevel(IntEnum):
    """These are the levels of readiness that a run can wait for. Each includes those below it."""

    NONE = 0
    APPLIED = 1
    AVAILABLE = 2
    HEALTHY = 3

    def __str__(self) -> str:
        return self.name.lower()


class RevisionRef(NamedTuple):
    """This refers to one work of a release, by the revision that holds its content and its digest on the hub."""

    revision: int
    digest: str


RevisionRefs = Mapping[str, RevisionRef]


def joint_digest(digests: Sequence[str]) -> str:
    """Combine the digests of a bundle's parts into one."""
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest()[:32]


def digests_of(revision_refs: RevisionRefs) -> dict[str, str]:
    return {name: revision_ref.digest for name, revision_ref in revision_refs.items()}


class Run(NamedTuple):
    """This identifies the run that made a release, and the sources that it deployed."""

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
    ancestors: str = ""  # abbreviated hashes of the commit's latest ancestors, with spaces between them

    def is_known_as(self, name: str) -> bool:
        """Tell whether the name is this run's version, its commit, or the start of that."""
        is_commit = name == self.commit or (len(name) >= _SHORTEST_COMMIT and self.commit.startswith(name))
        return bool(name) and (name == self.version or (is_commit and not self.is_inexact))

    @property
    def sources(self) -> tuple[str, str] | None:
        """Return the version and commit, or None if they do not identify the sources exactly."""
        return (self.version, self.commit) if (self.version or self.commit) and not self.is_inexact else None

    def descends_from(self, commit: str) -> bool:
        return any(commit.startswith(start) or start.startswith(commit) for start in self.ancestors.split())


NO_RUN = Run()


@dataclass(frozen=True)
class ReleaseChange:
    """This describes what one release changed on one cluster."""

    number: int
    run: Run
    started: str
    works: Mapping[str, str]  # the fingerprint of each work's new sources; empty for a work that it removed

    @property
    def title(self) -> str:
        return f"release {self.run.version or self.run.commit[:12] or self.number}"


@dataclass(frozen=True)
class RollbackRecord:
    """This records a change that was rolled back. While this is on the hub, a deploy does not bring the change back."""

    change: ReleaseChange
    run_id: str = ""  # of the run that rolled it back
    by: str = ""
    moment: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Hold:
    """This is a rollback on one cluster of the fleet, which may block the same release on the others."""

    cluster: str
    record: RollbackRecord
    is_current: bool = False  # that cluster's sources still contain what was rolled back there


def verbatim(given: object, what: str) -> str:
    """Return a version or the like as text. Refuse a float, since YAML has already turned a bare 1.10 into 1.1."""
    if isinstance(given, bool) or not isinstance(given, str | int | None):
        raise InputError(f"{what} must be text. Put it in quotes.")
    return "" if given is None else str(given).strip()
