"""Read and write a rollout's state for many clusters on the hub, through the connection of any one host."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

from .._call import Call, Query
from .._health.rules.readiness import level_reached
from .._hub.pauses import WHOLE_CLUSTER
from .._kube.errors import HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.changes import Report
from .._model.release import ReadinessLevel
from .._model.request import ClusterRequest
from .._model.scope import Scope
from .._options import names_in
from .._publish.placement import compared
from .._publish.preview import synced
from .._publish.read import list_works
from .._releases.checks import has_checks
from .._releases.history import ReleaseHistories
from .._releases.holds import on_hub, registrations
from . import rules
from .digests import ContentDigest
from .model import Observation, RolloutStatus
from .phase import Phase
from .steps import roll_back_cluster
from .store import StatusRecorder, read_status, update_status


@dataclass(frozen=True)
class ReadStatuses(Query[dict[str, RolloutStatus]]):
    """Read the status of every registered cluster. An account that may not list them gets those of `known`."""

    known: list[str]

    def run(self, call: Call) -> dict[str, RolloutStatus]:
        found = registrations(call.hub, self.known)
        return {name: read_status(one, call["project"]) or RolloutStatus() for name, one in found.items()}


@dataclass(frozen=True)
class AmendStatuses(Query[None]):
    """Store the fields that differ between each pair, unless a later run has given that cluster a release."""

    changes: dict[str, tuple[RolloutStatus, RolloutStatus]]

    def run(self, call: Call) -> None:
        def amend(name: str) -> None:
            before, after = self.changes[name]
            news = {one.name: getattr(after, one.name) for one in fields(after)}
            news = {key: value for key, value in news.items() if value != getattr(before, key)}
            update_status(
                on_hub(call.hub, name, call["project"], check=call.check),
                call["project"],
                lambda status: replace(status, **news) if status.run_id == before.run_id else status,
            )

        parallel_map(amend, self.changes)


@dataclass(frozen=True)
class Observe(Query[dict[str, Observation]]):
    """Compare what the hub holds for some clusters with what the sources say for each, where that is known."""

    sources: dict[str, Object | None]

    def run(self, call: Call) -> dict[str, Observation]:
        return dict(zip(self.sources, parallel_map(lambda name: self._of(call, name), self.sources), strict=True))

    def _of(self, call: Call, name: str) -> Observation:
        cluster, project = on_hub(call.hub, name, call["project"]), call["project"]
        works, scope = list_works(cluster), Scope(project=project, only=names_in(call["only"]))
        status = read_status(cluster.registration, project) or RolloutStatus()
        is_synced, paused = None, {pause.work for pause in cluster.pauses}
        is_paused = WHOLE_CLUSTER in paused or not paused.isdisjoint(rules.among(status.unverified, scope.only))
        if prepared := self.sources[name]:
            sources = compared(prepared, name, Report())
            declared = {*(one.name for one in sources.works.present), *sources.works.absent}
            differing = {work for work, is_same in synced(sources, works).items() if not is_same}
            behind = differing if call["prune"] else differing & declared
            is_doubtful = any(work is None or scope.admits(work) for work in sources.doubts)
            is_synced = False if behind else None if is_doubtful else True
            is_paused |= bool(behind) and behind <= paused
        elif paused:
            is_paused |= status.phase is Phase.PAUSED
        level = level_reached([one for one in works.values() if scope.covers(one) and not one.deleting])
        is_unchecked = has_checks(cluster.registration, project) and ReleaseHistories(cluster).is_unchecked(project)
        return Observation(
            ContentDigest.of(works, project).as_in(status),
            level is ReadinessLevel.HEALTHY and not is_unchecked,
            is_synced,
            is_paused,
        )


@dataclass(frozen=True)
class RollBackOnHub(Query[list[str]]):
    """Roll back clusters that this run cannot reach, and return the warnings. Their next sync follows."""

    clusters: list[str]
    reason: str

    def run(self, call: Call) -> list[str]:
        return [text for texts in parallel_map(lambda name: self._of(call, name), self.clusters) for text in texts]

    def _of(self, call: Call, name: str) -> list[str]:
        cluster = on_hub(call.hub, name, call["project"], check=call.check)
        request = ClusterRequest(
            run=call.prepared.run,
            history=call["history"],
            inlines_secrets=call["secrets"] == "inline",
            observer=StatusRecorder(cluster, call.prepared.run),
        )
        try:
            done = roll_back_cluster(cluster, call["project"], request, self.reason)
        except HubspokeError as error:
            return [f"{name}: {error}"]
        if isinstance(done, str):
            return [done] if done else []
        if done.failures:
            return [*done.warnings, f"{name}: {'; '.join(one.text for one in done.failures)}"]
        return [*done.warnings, f"{name} is not in this run. It is put back on the hub, and its next sync follows."]
