"""Describe what one sync iteration will do. A real run carries the plan out, and check mode dry-runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from .._kube.resources import Object
from .._manifest.identity import ObjectKey
from .hook import HookRun
from .resource import ManagedResource
from .work import Work

IGNORE_FIELDS_FAILED = "AppliedManifestSSAIgnoreFieldError"
WITHHELD = "AppliedManifestWithheld"


class SkipReason(Enum):
    """These are the reasons for which a manifest is skipped."""

    FAILED = auto()
    WITHHELD = auto()  # because another manifest has a fault
    WAITING = auto()
    RETRYING = auto()  # a retryable error; a failure, if the run does not wait


class Skip(NamedTuple):
    """This says why a manifest is not applied."""

    why: SkipReason
    cause: str
    reason: str = "AppliedManifestFailed"  # of its condition, unless it is waiting

    @property
    def is_final(self) -> bool:
        return self.why in (SkipReason.FAILED, SkipReason.WITHHELD)


Skips = Mapping[ManagedResource, Skip]


def is_stopped(skips: Skips, resource: ManagedResource) -> bool:
    return resource in skips and skips[resource].is_final


def is_waiting(skips: Skips, resource: ManagedResource) -> bool:
    return resource in skips and not skips[resource].is_final


@dataclass(frozen=True)
class Plan:
    """A plan lists the writes, hook runs and deletions of one sync iteration, and what must be skipped."""

    found: Mapping[ObjectKey, Object]  # the objects before any write
    outdated: tuple[ManagedResource, ...]  # need a write, now or once they are no longer skipped
    skips: Skips
    gated: frozenset[ManagedResource]  # an earlier wave or work comes first
    hook_runs: tuple[HookRun, ...]  # the hook runs of releases
    hook_skips: Mapping[HookRun, Skip]  # the hook runs that the sync order delays
    preflights: tuple[str, ...]  # bundles whose changes are dry-run first
    adoptions: Mapping[str, Mapping[str, int]]  # by work: the release that adopts or adopted each uid
    dropped: Mapping[str, tuple[ObjectKey, ...]]  # by work: recorded, and no longer listed
    deletions: tuple[tuple[Work, ...], ...]  # a group needs none of those before it

    @property
    def changes_something(self) -> bool:
        return bool(self.outdated or self.deletions or any(self.dropped.values()))

    def with_order_ignored(self) -> Plan:
        """Return the plan as it would be once every wave, hook and dependency that it waits for has succeeded."""
        skips = {resource: skip for resource, skip in self.skips.items() if skip.is_final or resource not in self.gated}
        return replace(
            self, skips=skips, hook_skips={hook_run: one for hook_run, one in self.hook_skips.items() if one.is_final}
        )
