"""Find the pods that block a StatefulSet's rollout.

Its controller waits for each pod to get ready before it replaces any, even a pod whose revision is no longer wanted.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._kube.resources import Object
from ..._manifest.conditions import find, is_true, seconds_since, status_count
from ..._manifest.identity import dig, is_terminating, text_at

_FIRST_STATUS_SECONDS = 5  # between a pod's start and the kubelet's first report of it


def is_observed(stateful_set: Object) -> bool:
    """Tell whether the status is that of the current spec."""
    return bool(status_count(stateful_set, "observedGeneration") >= stateful_set["metadata"]["generation"])


def may_be_stuck(stateful_set: Object) -> bool:
    """Tell from the status alone whether a pod may be both unready and outdated."""
    if text_at(stateful_set, "spec", "updateStrategy", "type") == "OnDelete":
        return False
    pods = status_count(stateful_set, "replicas")
    has_old_pods = status_count(stateful_set, "updatedReplicas") < pods or not is_observed(stateful_set)
    return has_old_pods and status_count(stateful_set, "readyReplicas") < pods


def stuck_pods(stateful_set: Object, pods: Iterable[Object]) -> list[Object]:
    """Select the pods that are due to be replaced, and that have never been ready or keep crashing."""
    wanted = text_at(stateful_set, "status", "updateRevision")
    if not (wanted and is_observed(stateful_set) and may_be_stuck(stateful_set)):
        return []
    partition = dig(stateful_set, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    first = partition + (dig(stateful_set, "spec", "ordinals", "start") or 0)

    def is_due(pod: Object) -> bool:
        owners = {one["uid"] for one in pod["metadata"].get("ownerReferences") or ()}
        ordinal = pod["metadata"]["name"].rpartition("-")[2]
        is_own = stateful_set["metadata"]["uid"] in owners and ordinal.isdecimal()
        revision = text_at(pod, "metadata", "labels", "controller-revision-hash")
        return is_own and int(ordinal) >= first and revision not in ("", wanted)

    return [pod for pod in pods if is_due(pod) and not is_terminating(pod) and _is_broken(pod)]


def _is_broken(pod: Object) -> bool:
    """Tell whether a pod crashes or has never been ready. One that has served may be recovering data, so is not."""
    status = pod.get("status")
    if is_true(status, "Ready"):
        return False
    containers = dig(status, "containerStatuses") or ()
    if any(dig(one, "state", "waiting", "reason") == "CrashLoopBackOff" for one in containers):
        return True
    unready_since = find(status, "Ready").get("lastTransitionTime")
    started = text_at(status, "startTime") or pod["metadata"]["creationTimestamp"]
    return not unready_since or seconds_since(started) - seconds_since(unready_since) <= _FIRST_STATUS_SECONDS
