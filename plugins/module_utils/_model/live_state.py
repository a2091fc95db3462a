"""Hold the live state that a sync iteration reads from the hub and the spoke before it plans."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._kube.resources import Object
from .._manifest.identity import ObjectKey
from .._memo import cached_property
from .applied_work import AppliedWork
from .resource import ManagedResource
from .work import Work


@dataclass(frozen=True)
class LiveState:
    """The live state holds the hub's works, and their AppliedManifestWorks and objects on the spoke."""

    all_works: Mapping[str, Work]
    works: Sequence[Work]  # those that this iteration syncs
    # This covers all works that stay, so that what a work out of scope lists is never pruned or overwritten.
    resources: Mapping[str, Sequence[ManagedResource]]
    applied_works: Mapping[str, AppliedWork]  # by work; one that is not stored yet has no version
    stored_applied_works: list[AppliedWork]  # kept up to date during the iteration
    objects: Mapping[ObjectKey, Object]  # at least the metadata of those that exist; updated after each write
    faults: Mapping[ManagedResource, str] = field(default_factory=dict)
    strays: Sequence[AppliedWork] = ()  # ours, whose work has vanished
    former: Sequence[AppliedWork] = ()  # ours, made under an earlier hub
    unreadable: Mapping[str, str] = field(default_factory=dict)  # why a work is not synced, by its bundle
    hidden: Mapping[str, str] = field(default_factory=dict)  # why this account cannot judge a work, by its name
    watched: frozenset[str] = frozenset()  # dependencies outside the scope, whose objects were read for their health

    @cached_property
    def active(self) -> list[Work]:
        return [work for work in self.works if not (work.deleting or work.complete)]

    @cached_property
    def active_resources(self) -> list[ManagedResource]:
        return self.resources_of(self.active)

    @cached_property
    def claims(self) -> Mapping[ObjectKey, Sequence[ManagedResource]]:
        claims = defaultdict(list)
        for resources in self.resources.values():
            for resource in resources:
                claims[resource.key].append(resource)
        return dict(claims)

    def resources_of(self, works: Sequence[Work]) -> list[ManagedResource]:
        return [resource for work in works for resource in self.resources.get(work.name, ())]

    def is_active(self, work: Work) -> bool:
        return work.name in self._active_names

    @cached_property
    def _active_names(self) -> set[str]:
        return {work.name for work in self.active}
