"""Detect from metadata whether anything has changed during a wait, at a tenth of the cost of a sync iteration."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._hub.api import WORKS
from ..._hub.cluster import Cluster
from ..._kube.discovery import Discovery
from ..._kube.lookout import Lookout
from ..._manifest.changes import Failure
from ..._manifest.identity import ObjectKey, text_at
from ..._memo import cached_property
from ..._watcher.schema import WATCHERS
from ..model.entry import Entry
from ..model.work import Work
from ..publish.listing import list_works, versions_of
from ..spoke.objects import LiveObjects
from ..spoke.surveying import Surveyed

# A rule may go by the time, and an object that nothing waits for may drift.
_LONGEST_SECONDS = 15
_QUIET_SECONDS = 3  # a watch takes a connection of its own, so a short wait is cheaper without


class _Seen(NamedTuple):
    awaited: Sequence[Entry]
    discovery: Discovery
    objects: Mapping[ObjectKey, str]
    works: Mapping[str, str]
    moment: float


class Stillness:
    """Detect changes during one wait: by polling, or by watches once all is quiet and the account may watch."""

    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster = cluster
        self._deadline = time.monotonic() + timeout
        self._moved = time.monotonic()
        self._seen: _Seen | None = None

    def note(self, surveyed: Surveyed, works: Mapping[str, Work], waiting: Sequence[Failure]) -> None:
        """Remember what an iteration saw, provided that it awaits only existing objects which controllers change."""
        entries = {(entry.work.bundle, str(entry.identity)): entry for entry in surveyed.survey.active_entries}
        awaited = [entries.get((cause.work, cause.subject)) for cause in waiting]
        known = [one for one in awaited if one and surveyed.live.get(one.key) and _changes_by_itself(one)]
        if waiting and len(known) == len(awaited):
            objects = _versions(surveyed.live, known)
            self._seen = _Seen(known, surveyed.live.discovery, objects, versions_of(works), time.monotonic())

    def lasts(self) -> bool:
        seen, self._seen, now = self._seen, None, time.monotonic()
        if seen is None or now > seen.moment + _LONGEST_SECONDS:
            return False
        # The last polls decide the run, so they do not rely on watches.
        watches = self._moved + _QUIET_SECONDS < now < self._deadline - _LONGEST_SECONDS
        if self._objects_stand(seen, watches=watches) and self._works_stand(seen, watches=watches):
            self._seen = seen
        else:
            self._moved = now
        return self._seen is not None

    @cached_property
    def _on_spoke(self) -> Lookout:
        return Lookout(self._cluster.spoke)

    @cached_property
    def _on_hub(self) -> Lookout:
        return Lookout(self._cluster.hub)

    def _objects_stand(self, seen: _Seen, *, watches: bool) -> bool:
        if watches:
            paths = {entry.key: entry.served.path(entry.key.namespace) for entry in seen.awaited}
            shown = {path: self._on_spoke.versions(path) for path in set(paths.values())}
            if {key: shown[path].get(key.name) for key, path in paths.items()} == seen.objects:
                return True
        live = LiveObjects(self._cluster.spoke, seen.discovery)
        live.load({entry.key: entry.served.version for entry in seen.awaited}, ())
        return _versions(live, seen.awaited) == seen.objects

    def _works_stand(self, seen: _Seen, *, watches: bool) -> bool:
        if watches and self._on_hub.versions(WORKS.path(self._cluster.name)) == seen.works:
            return True
        return versions_of(list_works(self._cluster, metadata_only=True)) == seen.works


def _versions(live: LiveObjects, entries: Sequence[Entry]) -> dict[ObjectKey, str]:
    return {entry.key: text_at(live.get(entry.key), "metadata", "resourceVersion") for entry in entries}


def _changes_by_itself(entry: Entry) -> bool:
    """Tell whether an object's readiness changes without us, unlike that of a hook, Watcher, CRD or APIService."""
    is_discovered = entry.key.group in ("apiextensions.k8s.io", "apiregistration.k8s.io")
    return not (entry.hook or entry.resource is None or is_discovered or entry.key.group == WATCHERS.group)
