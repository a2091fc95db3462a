"""Keep each cluster's rollout status in a condition of its ManagedCluster."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from .._hub.cluster import Cluster
from .._hub.project_conditions import DamagedConditionError, ProjectCondition
from .._kube.resources import Object
from .._manifest.identity import text_at
from .._model.release import Run
from .._model.request import ReleaseObserver
from .._releases.checks import mark_checked
from . import rules
from .model import ALL_WORKS, RolloutStatus
from .phase import Phase

_CONDITION = ProjectCondition(
    "hubspoke.k8s/Rollout", "Staged", ("1", "2"), "Deploy to that cluster once without hubspoke_stages."
)


def read_status(registration: Object | None, project: str) -> RolloutStatus | None:
    stored = _CONDITION.read(registration, project)
    try:
        return None if stored is None else _status_from(stored)
    except (ValueError, TypeError, LookupError):
        raise _CONDITION.damaged(registration) from None


def read_stops(registration: Object | None) -> dict[str, str]:
    """Return why each project's rollout has stopped, where this cluster carries that."""
    return {name: stop for name, one in _CONDITION.read_all(registration).items() if (stop := text_at(one, "stop"))}


def update_status(cluster: Cluster, project: str, change: Callable[[RolloutStatus], RolloutStatus]) -> RolloutStatus:
    """Store a change, and return the new status. A cluster that is not registered has nowhere to keep it."""
    made: list[RolloutStatus] = []

    def changed(registration: Object | None) -> Object | None:
        before = read_status(registration, project)
        made.append(change(before or RolloutStatus()))
        return _CONDITION.read(registration, project) if made[-1] == before else _stored(made[-1])

    _CONDITION.update(cluster, project, changed)
    return made[-1]


def erase_status(cluster: Cluster, project: str) -> None:
    _CONDITION.erase(cluster, project)


@dataclass(frozen=True)
class StatusRecorder(ReleaseObserver):
    """Tell the rollout's status of every change to a cluster's works, whichever playbook or module makes it."""

    cluster: Cluster
    run: Run

    def releasing(self, project: str, works: Collection[str], latest: int) -> None:
        if self.run.checks:
            mark_checked(self.cluster, project)
        if self.run.stage:
            update_status(self.cluster, project, lambda status: rules.opened(status, latest, works, self.run.id))
        else:
            self._if_in_rollout(project, lambda status: rules.changed(_less(status, works), works))

    def rolling_back(self, project: str) -> None:
        self._if_in_rollout(project, rules.rolling_back)

    def rolled_back(self, project: str, release: int) -> None:
        def noted(status: RolloutStatus) -> RolloutStatus:
            target = status.rollback_target
            return rules.rolled_back(status) if target is None or release <= target else status

        self._if_in_rollout(project, noted)

    def _if_in_rollout(self, project: str, change: Callable[[RolloutStatus], RolloutStatus]) -> None:
        with suppress(DamagedConditionError):  # that stops every rollout anyway
            if read_status(self.cluster.registration, project):
                update_status(self.cluster, project, change)


def _less(status: RolloutStatus, works: Collection[str]) -> RolloutStatus:
    """Take works that are deployed without stages out of the rollout, so that its failure does not roll them back."""
    return status if status.rollback_target is None else rules.ended(status, works)


def _stored(status: RolloutStatus) -> Object:
    return {
        "stage": status.stage,
        "position": status.position,
        "phase": status.phase.value,
        "since": status.since,
        "until": status.until,
        "version": status.sources[0],
        "commit": status.sources[1],
        "only": status.only,
        "digest": status.digest,
        "base": status.rollback_target,
        "works": status.works,
        "unverified": status.unverified,
        "run": status.run_id,
        "is_widespread": status.reached_last_stage,
        "stop": status.stop,
        "withdrawal": status.rolling_back,
    }


def _status_from(stored: Object) -> RolloutStatus:
    status = RolloutStatus(
        stage=stored["stage"],
        position=int(stored["position"]),
        phase=Phase(stored["phase"]),
        since=stored["since"],
        until=stored["until"],
        sources=(stored["version"], stored["commit"]),
        only=tuple(stored.get("only", ())),
        digest=stored["digest"],
        rollback_target=None if stored["base"] is None else int(stored["base"]),
        works=tuple(stored.get("works", ())),
        unverified=tuple(stored.get("unverified", ())),
        run_id=stored.get("run", ""),
        reached_last_stage=stored["is_widespread"],
        stop=stored["stop"],
        rolling_back=tuple(stored["withdrawal"]),
    )
    if "works" in stored or status.rollback_target is None:
        return status
    # Format 1 did not say which works an unfinished rollout had changed.
    return replace(status, works=(ALL_WORKS,), unverified=() if status.phase is Phase.PROVED else (ALL_WORKS,))
