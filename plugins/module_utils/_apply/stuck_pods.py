"""Delete the pods that block a StatefulSet's rollout, as Kubernetes' manual tells an administrator to."""

from __future__ import annotations

import time
from collections.abc import Iterable

from .._kube.errors import ApiError
from .._kube.resources import PODS, Object
from .._manifest.changes import Report
from .._manifest.conditions import find, is_true, seconds_since, status_count
from .._manifest.identity import dig, is_terminating, text_at
from .._model.resource import ManagedResource
from .._spoke.objects import LiveObjects
from .rules.recreate import STATEFUL_SET
from .writes import Writes

_CONTROLLER_SECONDS = 5


def replace_stuck_pods(resources: Iterable[ManagedResource], live: LiveObjects, writes: Writes, report: Report) -> None:
    """Delete the stuck pods of the StatefulSets among these resources, whose objects match their manifests."""
    deadline = time.monotonic() + _CONTROLLER_SECONDS
    for resource in resources:
        obj = live.get(resource.key) if resource.identity[:2] == STATEFUL_SET and resource.strategy.updates else None
        if not (obj and may_be_stuck(obj)):
            continue
        subject = f"Work {resource.work.bundle}, {resource.identity}"
        try:
            for pod in _stuck_pods_of(resource, obj, live, deadline if writes.happen else 0):
                name, version = pod["metadata"]["name"], pod["metadata"]["resourceVersion"]
                # With its version, so that a pod which has just become ready stays.
                writes.make(live.spoke.delete, PODS.path(resource.key.namespace, name), resource_version=version)
                report.changed = True
                report.warn(f"{subject}: pod {name} is deleted, as it is outdated, unready and blocks the rollout.")
        except ApiError as error:
            if error.code == 409:  # the iteration starts over
                raise
            report.warn(f"{subject}: if an outdated pod never gets ready, delete it by hand. This run cannot: {error}")


def _stuck_pods_of(resource: ManagedResource, stateful_set: Object, live: LiveObjects, deadline: float) -> list[Object]:
    """Return a StatefulSet's stuck pods, after waiting for its controller to say which revision is wanted."""
    while not is_observed(stateful_set) and time.monotonic() < deadline:
        time.sleep(0.1)
        stateful_set = live.spoke.get(resource.path) or stateful_set
    if not (is_observed(stateful_set) and may_be_stuck(stateful_set)):
        return []
    labels = dig(stateful_set, "spec", "selector", "matchLabels") or {}
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    try:
        return stuck_pods(stateful_set, live.spoke.list(PODS.path(resource.key.namespace), label_selector=selector))
    except ApiError:
        if resource.work.is_restored:
            raise
        return []  # without its pods, this looks like any rollout that is under way


# Find the pods that block a StatefulSet's rollout. Its controller waits for each pod to get ready before it replaces
# any, even a pod whose revision is no longer wanted.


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
    desired = text_at(stateful_set, "status", "updateRevision")
    if not (desired and is_observed(stateful_set) and may_be_stuck(stateful_set)):
        return []
    partition = dig(stateful_set, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    first = partition + (dig(stateful_set, "spec", "ordinals", "start") or 0)

    def is_due(pod: Object) -> bool:
        owners = {one["uid"] for one in pod["metadata"].get("ownerReferences") or ()}
        ordinal = pod["metadata"]["name"].rpartition("-")[2]
        is_own = stateful_set["metadata"]["uid"] in owners and ordinal.isdecimal()
        revision = text_at(pod, "metadata", "labels", "controller-revision-hash")
        return is_own and int(ordinal) >= first and revision not in ("", desired)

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
