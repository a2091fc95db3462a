"""Define what requests and releases share: the run, readiness levels, revisions and rollbacks."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .._kube.errors import InputError

_SHORTEST_COMMIT = 7
_SHOWN_DIGITS = 12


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


class WorkPin(NamedTuple):
    """This names the commit or digest that one remote source of a work stood for."""

    work: str  # empty for an entry without a name
    kind: str  # git, oci, chart or url
    url: str
    chart: str
    ref: str
    semver: str
    revision: str
    version: str  # the tag, branch or chart version that led to the revision

    @property
    def source(self) -> tuple[str, str, str, str, str]:
        return self.kind, self.url, self.chart, self.ref, self.semver

    @property
    def repository(self) -> str:
        return f"chart {self.chart} of {self.url}" if self.chart and self.url else self.url or f"chart {self.chart}"

    @property
    def request(self) -> str:
        """Describe what the work asks for."""
        asked = self.semver or (f"request {self.ref}" if self.kind == "url" and self.ref else self.ref)
        return f"{self.repository} ({asked})" if asked else self.repository

    @property
    def content(self) -> str:
        """Describe what that stood for."""
        return f"{self.version} ({self._short})" if self.version else self._short

    @property
    def label(self) -> str:
        """Name the content in one word. A branch moves, so its name alone would not do."""
        if not self.version:
            return self._short
        return self.version if self.semver or self.chart else f"{self.version}@{self._short[:_SHORTEST_COMMIT]}"

    @property
    def _short(self) -> str:
        return self.revision.removeprefix("sha256:")[:_SHOWN_DIGITS]

    def is_known_as(self, name: str) -> bool:
        """Tell whether the name is the version, the label, the revision or the start of that."""
        digits = name.removeprefix("sha256:")
        is_start = len(digits) >= _SHORTEST_COMMIT and self.revision.removeprefix("sha256:").startswith(digits)
        return is_start or (bool(name) and name in (self.version, self.label))


def _marks(pins: Iterable[WorkPin]) -> list[str]:
    """Abbreviate each pin as SOURCE=REVISION. Whoever may list clusters reads these, so they name no repository."""

    def mark(*texts: str) -> str:
        return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:10]

    return sorted({f"{mark(*pin.source)}={mark(pin.revision)}" for pin in pins})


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
    pins: tuple[WorkPin, ...] = ()  # of the works that it read; in a release, of all the works that it holds
    checks: tuple[str, ...] = ()  # the names of those that its release must pass. A release keeps them apart

    def is_known_as(self, name: str) -> bool:
        """Tell whether the name is this run's version, its commit, or the start of that."""
        is_commit = name == self.commit or (len(name) >= _SHORTEST_COMMIT and self.commit.startswith(name))
        return bool(name) and (name == self.version or (is_commit and not self.is_inexact))

    @property
    def sources(self) -> tuple[str, str] | None:
        """Return the version, and the commit followed by the pins; or None if they do not identify the sources."""
        is_exact = (self.version or self.commit) and not self.is_inexact
        return (self.version, "\n".join([self.commit, *_marks(self.pins)])) if is_exact else None

    def agrees_with(self, sources: tuple[str, str] | None) -> bool:
        """Tell whether another run had this version and commit, and the same pin for each source that both read.

        Clusters have different works, so neither run need have all the sources of the other.
        """
        if not (sources and self.sources):
            return False
        commit, *theirs = sources[1].split("\n")
        ours = set(_marks(self.pins))
        shared = {mark.partition("=")[0] for mark in ours}
        is_alike = all(mark in ours for mark in theirs if mark.partition("=")[0] in shared)
        return is_alike and (sources[0], commit) == (self.version, self.commit)

    def of_works(self, works: Iterable[str]) -> Run:
        """Return the run with the pins of these works alone."""
        names = {"", *works}
        return self._replace(pins=tuple(pin for pin in self.pins if pin.work in names))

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
        labels = ", ".join(dict.fromkeys(f"{pin.work} {pin.label}".strip() for pin in self.run.pins))
        return f"release {self.run.version or self.run.commit[:12] or self.number}" + f" ({labels})" * bool(labels)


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
