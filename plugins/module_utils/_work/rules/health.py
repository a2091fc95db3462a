"""Assess an object's health with pure functions, by kstatus's rules made strict enough to gate a rollout on.

Each rule asks about readiness before freshness, so that its message does not change when a controller first looks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._kube.resources import Object
from ..._manifest.conditions import find, is_true, seconds_since, status_count
from ..._manifest.identity import CRD, JOB, GroupKind, dig, group_kind, is_terminating, text_at
from ..._watcher.schema import WATCHERS
from ..._watcher.state import watcher_state
from .health_conventions import complaint, told

_NO_DEADLINE = 2**31 - 1
_SCHEDULING_SECONDS = 15
_FIRST_STATUS_SECONDS = 10
_REPLICATION_CONTROLLER: GroupKind = ("", "ReplicationController")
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


class Health(NamedTuple):
    """A health assessment is a state with its cause."""

    state: str  # Healthy, Progressing or Failed; also the condition's reason
    cause: str


HEALTHY = Health("Healthy", "Resource is healthy")


def progressing(cause: str) -> Health:
    return Health("Progressing", cause)


def failed(cause: str) -> Health:
    return Health("Failed", cause)


def _wanted(obj: Object) -> int:
    value = dig(obj, "spec", "replicas")
    return value if isinstance(value, int) else 1


def _short_of(obj: Object, wanted: int, **counters: str) -> Health | None:
    for field, word in counters.items():
        if status_count(obj, field) < wanted:
            return progressing(f"{status_count(obj, field)} of {wanted} replicas are {word}")
    return None


def _surplus(obj: Object) -> Health | None:
    extra = status_count(obj, "replicas") - _wanted(obj)
    return progressing(f"{extra} old replicas are still running") if extra > 0 else None


def _deployment(obj: Object) -> Health:
    progress = find(obj.get("status"), "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return failed(told(progress))
    counted = _short_of(
        obj, _wanted(obj), readyReplicas="ready", updatedReplicas="updated", availableReplicas="available"
    )
    unmet = counted or _surplus(obj)
    if dig(obj, "spec", "paused"):  # its conditions no longer follow the rollout
        return progressing(f"the Deployment is paused, and {unmet.cause}") if unmet else HEALTHY
    has_deadline = dig(obj, "spec", "progressDeadlineSeconds") not in (None, _NO_DEADLINE)
    has_finished = is_true(obj.get("status"), "Available") and (
        not has_deadline or progress.get("reason") == "NewReplicaSetAvailable"
    )
    return unmet or (HEALTHY if has_finished else progressing("the rollout has not finished"))


def _is_updated_by_hand(obj: Object) -> bool:
    """Tell whether the update strategy is OnDelete. No pod is then replaced, so there is no rollout to wait for."""
    return text_at(obj, "spec", "updateStrategy", "type") == "OnDelete"


def _stateful_set(obj: Object) -> Health:
    lasting = {"availableReplicas": "available"} if dig(obj, "spec", "minReadySeconds") else {}
    if unmet := _short_of(obj, _wanted(obj), readyReplicas="ready", **lasting) or _surplus(obj):
        return unmet
    if _is_updated_by_hand(obj):
        return HEALTHY
    if isinstance(partition := dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition"), int):
        return _short_of(obj, _wanted(obj) - partition, updatedReplicas="updated") or HEALTHY
    if dig(obj, "status", "currentRevision") != dig(obj, "status", "updateRevision"):
        return progressing("the rollout has not finished")
    return _short_of(obj, _wanted(obj), currentReplicas="current") or HEALTHY


def _daemon_set(obj: Object) -> Health:
    updated = {} if _is_updated_by_hand(obj) else {"updatedNumberScheduled": "updated"}
    counters = {"numberReady": "ready", **updated, "numberAvailable": "available"}
    wanted = status_count(obj, "desiredNumberScheduled")
    return _short_of(obj, wanted, **counters, currentNumberScheduled="scheduled") or HEALTHY


def _replica_set(obj: Object) -> Health:
    if is_true(obj.get("status"), "ReplicaFailure"):  # its message names a new pod each time, and may be a webhook's
        return progressing("its controller cannot create or delete a pod")
    counters = {"readyReplicas": "ready", "availableReplicas": "available", "fullyLabeledReplicas": "labelled"}
    return _short_of(obj, _wanted(obj), **counters) or _surplus(obj) or HEALTHY


def _pod(obj: Object) -> Health:
    status, phase = obj.get("status"), text_at(obj, "status", "phase")
    if phase == "Succeeded" or (phase == "Running" and is_true(status, "Ready")):
        return HEALTHY
    if phase == "Failed":
        return failed(f"the Pod failed: {text_at(status, 'reason') or 'a container ended with an error'}")
    for container in dig(status, "containerStatuses") or ():
        if phase == "Running" and dig(container, "state", "waiting", "reason") == "CrashLoopBackOff":
            return failed(f"container {container['name']} is in CrashLoopBackOff")
    scheduling = find(status, "PodScheduled")
    is_stuck = (scheduling.get("status"), scheduling.get("reason")) == ("False", "Unschedulable")
    if is_stuck and seconds_since(obj["metadata"]["creationTimestamp"]) >= _SCHEDULING_SECONDS:
        return failed(told(scheduling))
    return progressing(f"the Pod is {phase or 'Pending'} and not ready")


def _job(obj: Object) -> Health:
    if is_true(obj.get("status"), "Failed"):
        return failed(told(find(obj["status"], "Failed")))
    if is_true(obj.get("status"), "Complete"):
        return HEALTHY
    return progressing("the Job is suspended" if dig(obj, "spec", "suspend") else "the Job has not completed")


def _claim(obj: Object) -> Health:
    phase = text_at(obj, "status", "phase")
    if phase == "Lost":
        return failed("the claim has lost its volume")
    return HEALTHY if phase == "Bound" else progressing(f"the claim is {phase or 'Pending'}")


def _service(obj: Object) -> Health:
    if dig(obj, "spec", "type") == "LoadBalancer" and not dig(obj, "status", "loadBalancer", "ingress"):
        return progressing("the load balancer has no address")
    return HEALTHY


def _definition(obj: Object) -> Health:
    if is_true(obj.get("status"), "Established"):
        return HEALTHY
    for kind in ("NamesAccepted", "Established"):
        found = find(obj.get("status"), kind)
        if found.get("status") == "False" and found.get("reason") != "Installing":
            return failed(told(found))
    return progressing("the CRD is not established")


def _api_service(obj: Object) -> Health:
    return HEALTHY if is_true(obj.get("status"), "Available") else progressing("its backend is not available")


def _watcher(obj: Object) -> Health:
    state = watcher_state(obj)
    if state == "Timeout":
        return failed("the Watcher timed out")
    return HEALTHY if state == "Satisfied" else progressing("Waiting for Watcher")


def _by_convention(obj: Object) -> Health:
    """Assess an unknown kind by its status. It never fails: most controllers retry, and a failure would roll back."""
    cause = complaint(obj)
    return progressing(cause) if cause else HEALTHY


_RULES: dict[GroupKind, Callable[[Object], Health]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    _REPLICATION_CONTROLLER: _replica_set,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Service"): _service,
    ("apiregistration.k8s.io", "APIService"): _api_service,
    (WATCHERS.group, WATCHERS.kind): _watcher,
    JOB: _job,
    CRD: _definition,
}


def _own_verdict(obj: Object) -> Health:
    conditions = dig(obj, "status", "conditions")
    for one in conditions if isinstance(conditions, list) else ():
        is_current = dig(one, "observedGeneration") in (None, obj["metadata"].get("generation"))
        if dig(one, "status") == "True" and is_current and dig(one, "type") in ("Reconciling", "Stalled"):
            return (progressing if one["type"] == "Reconciling" else failed)(told(one))
    return _RULES.get(group_kind(obj), _by_convention)(obj)


def awaits_first_status(obj: Object) -> bool:
    """Tell whether a new object may still get its first status.

    This holds only for a while, since many kinds that could have a status never get one. Clocks may differ either way.
    """
    is_silent = "status" not in obj and group_kind(obj) not in _RULES
    return is_silent and abs(seconds_since(obj["metadata"]["creationTimestamp"])) < _FIRST_STATUS_SECONDS


def health_of(obj: Object, ruled: Health | None = None) -> Health:
    """Assess an object's health. `ruled`, the result of the user's own rules, replaces the rule for its kind."""
    if is_terminating(obj):
        return progressing("it is being deleted")
    verdict = ruled or _own_verdict(obj)
    observed = dig(obj, "status", "observedGeneration")
    is_unseen = observed is None and (group_kind(obj)[0] == "apps" or group_kind(obj) == _REPLICATION_CONTROLLER)
    is_number = str(observed).removeprefix("-").isdigit()  # some controllers keep a hash there
    is_stale = is_number and str(observed) != str(obj["metadata"].get("generation", observed))
    if (is_unseen or is_stale) and verdict.state != "Progressing":
        return progressing("its controller has not seen this generation")
    return verdict
