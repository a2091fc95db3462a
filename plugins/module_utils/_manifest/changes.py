"""Describe what a run did, or would do, to each object."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from .._kube.errors import FaultsError, HubspokeError, UnreachableError
from .._kube.resources import Object, Resource
from .identity import describe

_NAMED_OBJECTS = 3

# Keys of a result that are for the fleet's report. The task does not return them.
HUB_IS_DOWN = "_hub_is_down"
UNLISTED = "_unlisted"


class Outcome(StrEnum):
    """These are the things that a run can do to an object."""

    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    DELETED = "deleted"
    KEPT = "kept"
    FAILED = "failed"


class Code(StrEnum):
    """These are the machine-readable reasons for an outcome, which a program may act on."""

    NONE = ""
    ADOPTED = "adopted"
    EXPIRED = "expired"
    FOREIGN = "foreign"
    HOOK = "hook"
    IN_USE = "in-use"
    PROMOTED = "promoted"
    WITHHELD = "withheld"


@dataclass(frozen=True)
class Failure:
    """A failure is an error message, with the work and the object that it concerns."""

    text: str
    work: str = ""  # as its user named it; empty for the cluster's own
    subject: str = ""  # the object at fault, if it is one


def folded(failures: Iterable[Failure]) -> list[Failure]:
    """Merge the failures that many objects of a work share, and put them last: they mostly follow from another."""
    groups: dict[tuple[str, str], list[Failure]] = {}
    for failure in failures:
        groups.setdefault((failure.work, failure.text.replace(failure.subject, "", 1)), []).append(failure)
    single, shared = [], []
    for first, *others in groups.values():
        if len(others) < _NAMED_OBJECTS or not first.subject:
            single += [first, *others]
        else:
            named = ", ".join(one.subject for one in (first, *others[: _NAMED_OBJECTS - 1]))
            subjects = f"{named} and {len(others) + 1 - _NAMED_OBJECTS} more"
            shared.append(Failure(first.text.replace(first.subject, subjects, 1), first.work))
    return single + shared


@dataclass
class Change:
    """A change says what a run did, or would do, to one object, and why."""

    api_version: str
    kind: str
    namespace: str
    name: str
    outcome: Outcome
    reason: str
    work: str = ""
    code: Code = Code.NONE
    before: Object | None = field(default=None, repr=False)
    after: Object | None = field(default=None, repr=False)
    # What a plan needs to tell the risks, and the two objects do not show.
    is_recreated: bool = False
    replaces_pods: bool = False  # by a recreation
    is_unverified: bool = False  # no dry run was possible, so `after` is only the manifest
    events: tuple[str, ...] = ()  # at which it runs as a hook
    aggregated_into: tuple[str, ...] | None = ()  # the ClusterRoles that newly get its rules; None is unknown

    @classmethod
    def of(
        cls, resource: Resource, namespace: str, name: str, outcome: Outcome, reason: str, code: Code = Code.NONE
    ) -> Change:
        return cls(resource.api_version, resource.kind, namespace, name, outcome, reason, code=code)

    def showing(self, before: Object | None, after: Object | None) -> Change:
        self.before, self.after = before, after
        return self

    @property
    def subject(self) -> str:
        return describe(self.kind, self.namespace, self.name)

    @property
    def is_write(self) -> bool:
        return self.outcome in (Outcome.CREATED, Outcome.CONFIGURED, Outcome.DELETED)


@dataclass
class Report:
    """Collect a job's changes, failures and warnings as it goes, so that a failure still tells what was done."""

    changes: list[Change] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    values: Object = field(default_factory=dict)
    changed: bool = False  # a write that no Change stands for
    headline: str = ""  # above the failures, in place of the usual one

    def fail(self, error: HubspokeError) -> None:
        if isinstance(error, FaultsError):
            self.headline = error.headline
        self.failures += map(Failure, error.faults if isinstance(error, FaultsError) else [str(error)])
        if isinstance(error, UnreachableError):
            self.values["reachable"] = False

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
