"""Order Helm's hooks as Helm does: one at a time, before and after a chart's objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..._manifest.hooks import helm_weight
from ..model.turn import Progress, Turn
from .hooks import runs_to_an_end

# Helm's order of installing. Other kinds follow, by name.
_KINDS = (
    "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget "
    "ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim "
    "CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList "
    "RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment "
    "HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService"
)
_RANKS = {kind: rank for rank, kind in enumerate(_KINDS.split())}


def in_helms_order(turns: Iterable[Turn]) -> list[Turn]:
    def place(turn: Turn) -> tuple[object, ...]:
        _, kind, _, name = turn.entry.identity
        return turn.event.is_after, helm_weight(turn.entry.manifest), name, _RANKS.get(kind, len(_RANKS)), kind

    return sorted(turns, key=place)


def blockers(turns: Sequence[Turn]) -> Iterator[tuple[Turn, Turn | None]]:
    """Yield each due hook run of one event, with the earlier run that blocks it. Only Jobs and Pods are awaited."""
    blocker = None
    for turn in turns:
        if turn.progress is Progress.DUE:
            yield turn, blocker
        is_passed = turn.progress is Progress.SUCCEEDED or not (runs_to_an_end(turn.entry) or turn.has_ended)
        blocker = blocker or (None if is_passed else turn)
