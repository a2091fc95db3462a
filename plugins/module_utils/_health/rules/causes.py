"""Explain why a workload's pods are missing or not ready, from its controller, the scheduler and the kubelet.

A container, its runtime, a probe and a webhook may all repeat a Secret, so only known phrases of theirs are kept.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ..._kube.resources import Object
from ..._manifest.conditions import find, has_finished, is_true
from ..._manifest.identity import dig, group_kind, is_terminating, text_at

_NAME = r"[\w.:@/-]+"
_REFUSALS = (
    re.compile(rf'ValidatingAdmissionPolicy \'{_NAME}\'|(admission|failed calling) webhook "{_NAME}"'),
    re.compile(
        r"(?<=is forbidden: )\[?(exceeded quota|failed quota|violates PodSecurity|error looking up service account"
        r"|no PriorityClass|pod rejected: RuntimeClass|(maximum|minimum) \S+ usage per"
        r"|unable to validate against any security context constraint).{0,600}"
    ),
    re.compile(r"(?<=is invalid: )\[?[\w.\[\]]+: [A-Z][a-z]+( value)?"),
)
_MISSING = re.compile(
    rf'(secret|configmap) "{_NAME}" not found|couldn\'t find key {_NAME} in (Secret|ConfigMap) {_NAME}'
)
_ROOT = re.compile(r"container has runAsNonRoot and image (will run as root|has non-numeric user)")
_REGISTRY = re.compile(
    r"(?i)not found|manifest unknown|unauthorized|access denied|forbidden|too ?many ?requests|no such host"
    r"|connection refused|i/o timeout|x509|no match for platform"
)
_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_ON_ITS_WAY = ("", "ContainerCreating", "PodInitializing")
_POD_EVENTS = {
    "FailedMount": "a volume cannot be mounted",
    "FailedAttachVolume": "a volume cannot be attached",
    "FailedCreatePodSandBox": "its sandbox or network cannot be set up",
    "Unhealthy": "a probe fails",
}


def unready_pods(pods: Sequence[Object]) -> list[Object]:
    """Return the pods that are not ready, newest first, since those belong to the release."""
    unready = (
        pod
        for pod in pods
        if not (
            is_terminating(pod) or is_true(pod.get("status"), "Ready") or dig(pod, "status", "phase") == "Succeeded"
        )
    )
    return sorted(unready, key=_created, reverse=True)


def is_pod_of(workload: Object, pod: Object) -> bool:
    """Tell by owner references, since selectors may overlap, whether a pod belongs to a workload.

    A Deployment owns its pods through a ReplicaSet, which it names after itself.
    """
    name, template = workload["metadata"]["name"], text_at(pod, "metadata", "labels", "pod-template-hash")
    owner = ("ReplicaSet", f"{name}-{template}") if workload["kind"] == "Deployment" else (workload["kind"], name)
    return any((one["kind"], one["name"]) == owner for one in pod["metadata"].get("ownerReferences") or ())


def refusal_in_status(workload: Object) -> str:
    found = find(workload.get("status"), "ReplicaFailure")
    return _refusal(text_at(found, "message")) if found.get("reason") == "FailedCreate" else ""


def refusal_in_events(events: Sequence[Object], pods: Sequence[Object]) -> str:
    """Explain the latest FailedCreate event. One from before the newest pod is ignored, as it has been overcome."""
    since = max(map(_created, pods), default="")
    refusals = [one for one in events if one.get("reason") == "FailedCreate" and _last_seen(one) >= since]
    return _refusal(text_at(max(refusals, key=_last_seen), "message")) if refusals else ""


def cause_in_status(pod: Object) -> str:
    status = pod.get("status")
    if (scheduling := find(status, "PodScheduled")).get("status") == "False":
        return f"it cannot be scheduled: {text_at(scheduling, 'message') or text_at(scheduling, 'reason')}"
    if reason := text_at(status, "reason"):
        return f"it is {reason}"
    containers = (one for field in ("initContainerStatuses", "containerStatuses") for one in dig(status, field) or ())
    return next(filter(None, map(_of_container, containers)), "")


def cause_in_events(events: Sequence[Object]) -> str:
    known = [one for one in events if one.get("reason") in _POD_EVENTS]
    if not known:
        return ""
    latest = max(known, key=_last_seen)
    return _with_phrase(_POD_EVENTS[latest["reason"]], _MISSING, latest if latest["reason"] == "FailedMount" else {})


def claims_of(pod: Object) -> Iterator[str]:
    return filter(
        None, (text_at(one, "persistentVolumeClaim", "claimName") for one in pod["spec"].get("volumes") or ())
    )


def _of_container(container: Object) -> str:
    subject, waiting = f"container {container['name']}", dig(container, "state", "waiting")
    reason = text_at(waiting, "reason")
    if reason in _PULL_FAULTS:
        return _with_phrase(f"image {container.get('image')} cannot be pulled ({reason})", _REGISTRY, waiting)
    if reason == "CrashLoopBackOff":
        ending = _ending(dig(container, "lastState", "terminated"))
        return f"{subject} is in CrashLoopBackOff" + (f" after {ending}" if ending else "")
    if reason not in _ON_ITS_WAY:
        return _with_phrase(_with_phrase(f"{subject} cannot start ({reason})", _MISSING, waiting), _ROOT, waiting)
    ending = _ending(dig(container, "state", "terminated"))
    return ending and f"{subject} ended with {ending}"


def _ending(terminated: Object | None) -> str:
    if not terminated or not terminated.get("exitCode"):
        return ""
    return f"exit code {terminated['exitCode']} ({terminated.get('reason') or 'Error'})"


def _refusal(message: str) -> str:
    known = next(filter(None, (pattern.search(message) for pattern in _REFUSALS)), None)
    return f"its pods are refused: {known[0] if known else 'see its FailedCreate events'}"


def _with_phrase(cause: str, phrases: re.Pattern[str], holder: Object) -> str:
    found = phrases.search(text_at(holder, "message"))
    return f"{cause}: {found[0]}" if found else cause


def _created(obj: Object) -> str:
    return text_at(obj, "metadata", "creationTimestamp")


def _last_seen(event: Object) -> str:
    return text_at(event, "lastTimestamp") or text_at(event, "series", "lastObservedTime") or _created(event)


# Use other objects to assess the health of one whose own status leaves it open.


_SUMMARY = re.compile(r"\.status\.(conditions|phase|state|status|ready|health)\b")
# Their CRDs declare conditions that a default installation never writes.
_OPTIONAL_STATUS = re.compile(r"(.+\.)?(istio\.io|cilium\.io|konghq\.com)")


def promises_status(crd: Object, version: str) -> bool:
    """Tell whether a CRD says that a controller reports on each of its objects."""
    served: Object = next((one for one in dig(crd, "spec", "versions") or () if one["name"] == version), {})
    fields = dig(served, "schema", "openAPIV3Schema", "properties", "status", "properties") or {}
    paths = [*(f".status.{name}" for name in fields)]
    paths += (text_at(one, "jsonPath") for one in served.get("additionalPrinterColumns") or ())
    return any(map(_SUMMARY.match, paths)) and not _OPTIONAL_STATUS.fullmatch(text_at(crd, "spec", "group"))


def may_await_consumer(obj: Object) -> bool:
    """Tell whether an object is a pending claim for which neither a volume nor a node has been chosen."""
    if group_kind(obj) != ("", "PersistentVolumeClaim") or text_at(obj, "status", "phase") != "Pending":
        return False
    node = dig(obj, "metadata", "annotations", "volume.kubernetes.io/selected-node")
    return bool(dig(obj, "spec", "storageClassName")) and not (node or dig(obj, "spec", "volumeName"))


def is_needed(claim: Object, pods: Iterable[Object]) -> bool:
    """Tell whether a pod that has not finished mounts the claim."""
    return any(claim["metadata"]["name"] in claims_of(pod) and not has_finished(pod) for pod in pods)
