"""Wait for works to become ready, with as few requests as possible."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._apply.live import SpokeView
from .._health.rules.readiness import Readiness, blame, incomplete, judge
from .._health.watchers.model import WATCHERS
from .._hub.api import WORKS, annotation
from .._hub.cluster import Cluster
from .._kube.discovery import Discovery
from .._kube.watch import WatchCache
from .._manifest.changes import Failure
from .._manifest.identity import ObjectKey, text_at
from .._memo import cached_property
from .._model.annotations import DECLARED_AS, REMOVED_BY
from .._model.bundle import bundled
from .._model.release import ReadinessLevel
from .._model.resource import ManagedResource
from .._model.result import Published
from .._model.work import Work
from .._publish.read import list_works, versions_of
from .._releases.model import Release, State
from .._releases.rules.history import Live
from .._spoke.objects import LiveObjects
from .session import Session

# How long a sync waits for a deletion that someone else asked for. A later sync finishes it.
_DELETION_GRACE = 3.0
_OVERTAKEN = "another run has changed it since this one published it"


class Awaited:
    """Judge whether the works that a sync waits for are ready."""

    def __init__(self, session: Session, published: Published | None, own: Mapping[str, Release]) -> None:
        """Wait for what this task has `published`, or else for what earlier tasks have, by project in `own`."""
        self._session = session
        self._request = session.request
        self._published = published
        self._own = own
        self._started = time.monotonic()
        self._seen: set[str] = set()
        self.expired: set[str] = set()

    def readiness(
        self,
        all_works: Mapping[str, Work],
        works: Sequence[Work],
        deleting: Mapping[str, list[str]],
        failed: Collection[str] = (),
    ) -> Readiness:
        """Return what has failed and what is still awaited.

        `works` are those in scope that the hub still has. Those in `failed` are not judged again.
        """
        level, cluster = self._request.level, self._session.cluster
        if cluster.check:  # of all that a wait can find, only this is known beforehand
            complete = (work for work in works if work.complete and work.bundle not in failed)
            return Readiness(failed=[cause for work in complete for cause in judge(work, level).failed])
        overtaken = list(self._overtaken(all_works))
        self._session.is_overtaken |= bool(overtaken)
        readiness = Readiness(failed=[*self._unknown_names(), *overtaken])
        settled = {*failed, *(failure.work for failure in readiness.failed)}
        if level is not ReadinessLevel.NONE:
            readiness.failed += [gap for parts in bundled(works).values() for gap in incomplete(parts)]
        for work in filter(self._is_awaited, works):
            if not (work.deleting or work.bundle in settled):
                readiness.extend(judge(work, level))
        for name, obstacles in deleting.items():
            work = all_works[name]
            causes = [Failure(f"work {name} is being deleted: {obstacle}", work.bundle) for obstacle in obstacles]
            if level is not ReadinessLevel.NONE and (
                self._has_removed(work) or time.monotonic() - self._started < _DELETION_GRACE
            ):
                readiness.waiting += causes
            else:
                self._session.report.warn(f"{cluster.name}: {causes[0].text}. A later sync will finish it.")
        return readiness

    def note(self, works: Mapping[str, Work]) -> None:
        self._seen.update(works, (annotation(work.body, DECLARED_AS) for work in works.values()))

    def _is_awaited(self, work: Work) -> bool:
        """Tell whether to wait for a work. A run that publishes does not wait for other people's projects."""
        if self._published:
            return work.name in self._published.generations
        return not (self._own and work.project) or work.project in self._own

    def _has_removed(self, work: Work) -> bool:
        is_marked = bool(self._request.run.id) and annotation(work.body, REMOVED_BY) == self._request.run.id
        return is_marked or (self._published is not None and work.name in self._published.removed)

    def _unknown_names(self) -> Iterator[Failure]:
        for name in sorted(set(self._request.scope.names or ()) - self._seen):
            missing = f"{self._session.cluster.name} has no work named {name}"
            if self._request.level is ReadinessLevel.NONE:
                self._session.report.warn(missing)
            else:
                yield Failure(missing)

    def _overtaken(self, works: Mapping[str, Work]) -> Iterator[Failure]:
        if self._published:
            for name, generation in self._published.generations.items():
                work = works.get(name)
                if name not in self.expired and (work is None or work.deleting or work.generation != generation):
                    yield blame(work, _OVERTAKEN) if work else Failure(f"work {name}: {_OVERTAKEN}", name)
            return
        scope = self._session.scope
        for project, release in self._own.items():
            if release.state in (State.OPEN, State.ABANDONED) and scope.project in ("", project):
                live = Live.of(works, project).revision_refs
                for name, revision_ref in release.works.items():
                    is_ours = name in release.changed or name in live
                    is_changed = name not in live or live[name].digest != revision_ref.digest
                    if is_ours and is_changed and name not in self.expired and scope.admits(name):
                        yield Failure(f"work {name}: {_OVERTAKEN}", name)


# Detect from metadata whether anything has changed during a wait, at a tenth of the cost of a sync iteration.


# A rule may go by the time, and an object that nothing waits for may drift.
_LONGEST_SECONDS = 15
_QUIET_SECONDS = 3  # a watch takes a connection of its own, so a short wait is cheaper without


class _Snapshot(NamedTuple):
    awaited: Sequence[ManagedResource]
    discovery: Discovery
    objects: Mapping[ObjectKey, str]
    works: Mapping[str, str]
    moment: float


class ChangeDetector:
    """Detect changes during one wait: by polling, or by watches once all is quiet and the account may watch."""

    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster = cluster
        self._deadline = time.monotonic() + timeout
        self._moved = time.monotonic()
        self._seen: _Snapshot | None = None

    def note(self, spoke_view: SpokeView, works: Mapping[str, Work], waiting: Sequence[Failure]) -> None:
        """Remember what an iteration saw, provided that it awaits only existing objects which controllers change."""
        resources = {
            (resource.work.bundle, str(resource.identity)): resource
            for resource in spoke_view.live_state.active_resources
        }
        awaited = [resources.get((cause.work, cause.subject)) for cause in waiting]
        known = [one for one in awaited if one and spoke_view.live.get(one.key) and _changes_by_itself(one)]
        if waiting and len(known) == len(awaited):
            objects = _versions(spoke_view.live, known)
            self._seen = _Snapshot(known, spoke_view.live.discovery, objects, versions_of(works), time.monotonic())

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
    def _on_spoke(self) -> WatchCache:
        return WatchCache(self._cluster.spoke)

    @cached_property
    def _on_hub(self) -> WatchCache:
        return WatchCache(self._cluster.hub)

    def _objects_stand(self, seen: _Snapshot, *, watches: bool) -> bool:
        if watches:
            paths = {resource.key: resource.served.path(resource.key.namespace) for resource in seen.awaited}
            shown = {path: self._on_spoke.versions(path) for path in set(paths.values())}
            if {key: shown[path].get(key.name) for key, path in paths.items()} == seen.objects:
                return True
        live = LiveObjects(self._cluster.spoke, seen.discovery)
        live.load({resource.key: resource.served.version for resource in seen.awaited}, ())
        return _versions(live, seen.awaited) == seen.objects

    def _works_stand(self, seen: _Snapshot, *, watches: bool) -> bool:
        if watches and self._on_hub.versions(WORKS.path(self._cluster.name)) == seen.works:
            return True
        return versions_of(list_works(self._cluster, metadata_only=True)) == seen.works


def _versions(live: LiveObjects, resources: Sequence[ManagedResource]) -> dict[ObjectKey, str]:
    return {resource.key: text_at(live.get(resource.key), "metadata", "resourceVersion") for resource in resources}


def _changes_by_itself(resource: ManagedResource) -> bool:
    """Tell whether an object's readiness changes without us, unlike that of a hook, Watcher, CRD or APIService."""
    is_discovered = resource.key.group in ("apiextensions.k8s.io", "apiregistration.k8s.io")
    return not (resource.hook or resource.api_resource is None or is_discovered or resource.key.group == WATCHERS.group)
