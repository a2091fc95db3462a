"""Read and build what Kubernetes objects report: conditions, counters and timestamps."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from .._kube.resources import Object
from .identity import JOB, dig, group_kind

_MESSAGE_LIMIT = 4096


def timestamp(seconds_ahead: int = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")


def precise_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds_since(moment: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()


def condition(kind: str, status: bool | None, reason: str, message: str, generation: int | None = None) -> Object:
    """Build a status condition. A `status` of None is Unknown."""
    made: Object = {
        "type": kind,
        "status": "Unknown" if status is None else str(status),
        "reason": reason,
        "message": message[:_MESSAGE_LIMIT],
    }
    if generation is not None:
        made["observedGeneration"] = generation
    return made


def find(holder: object, kind: str) -> Object:
    """Return the condition of this type in `holder.conditions`, or an empty map."""
    conditions = holder.get("conditions") if isinstance(holder, dict) else None
    for one in conditions if isinstance(conditions, list) else ():
        if isinstance(one, dict) and one.get("type") == kind:
            return one
    return {}


def is_true(holder: object, kind: str) -> bool:
    return find(holder, kind).get("status") == "True"


def status_count(obj: Object, field: str) -> int:
    value = dig(obj, "status", field)
    return value if isinstance(value, int) else 0


def has_finished(obj: Object) -> bool:
    """Tell whether an object is a Job or a Pod that has ended, well or badly."""
    if group_kind(obj) == JOB:
        return any(is_true(obj.get("status"), end) for end in ("Complete", "Failed"))
    return group_kind(obj) == ("", "Pod") and dig(obj, "status", "phase") in ("Succeeded", "Failed")


def merged(previous: Iterable[Object], fresh: Iterable[Object]) -> list[Object]:
    """Overlay previous conditions with fresh ones. The transition time moves only with the status."""
    by_type = {one["type"]: one for one in previous}
    for one in fresh:
        old = by_type.get(one["type"], {})
        since = old.get("lastTransitionTime") if old.get("status") == one["status"] else None
        by_type[one["type"]] = {"lastTransitionTime": since or timestamp(), **one}
    return list(by_type.values())


# Kinds that are as healthy as they will ever be once they exist.
STATIC_KINDS = frozenset(
    [
        "ClusterRole",
        "ClusterRoleBinding",
        "ConfigMap",
        "CronJob",
        "CustomResourceDefinition",
        "LimitRange",
        "Namespace",
        "NetworkPolicy",
        "PodDisruptionBudget",
        "PriorityClass",
        "ResourceQuota",
        "Role",
        "RoleBinding",
        "Secret",
        "ServiceAccount",
        "StorageClass",
    ]
)
