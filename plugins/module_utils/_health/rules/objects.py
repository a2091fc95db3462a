"""Assess an object's health with pure functions, by kstatus's rules made strict enough to gate a rollout on.

Each rule asks about readiness before freshness, so that its message does not change when a controller first looks.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from ..._kube.resources import Object
from ..._manifest.conditions import find, is_true, seconds_since, status_count
from ..._manifest.identity import CRD, JOB, GroupKind, dig, group_kind, is_terminating, text_at
from ..watchers.model import WATCHERS, watcher_state

_NO_DEADLINE = 2**31 - 1
_SCHEDULING_SECONDS = 15
_FIRST_STATUS_SECONDS = 10
_REPLICATION_CONTROLLER: GroupKind = ("", "ReplicationController")


class Health(NamedTuple):
    """A health assessment is a state with its cause."""

    state: str  # Healthy, Progressing or Failed; also the condition's reason
    cause: str


HEALTHY = Health("Healthy", "Resource is healthy")


def progressing(cause: str) -> Health:
    return Health("Progressing", cause)


def failed(cause: str) -> Health:
    return Health("Failed", cause)


def _desired(obj: Object) -> int:
    value = dig(obj, "spec", "replicas")
    return value if isinstance(value, int) else 1


def _short_of(obj: Object, desired: int, **counters: str) -> Health | None:
    for field, word in counters.items():
        if status_count(obj, field) < desired:
            return progressing(f"{status_count(obj, field)} of {desired} replicas are {word}")
    return None


def _surplus(obj: Object) -> Health | None:
    extra = status_count(obj, "replicas") - _desired(obj)
    return progressing(f"{extra} old replicas are still running") if extra > 0 else None


def _deployment(obj: Object) -> Health:
    progress = find(obj.get("status"), "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return failed(told(progress))
    counted = _short_of(
        obj, _desired(obj), readyReplicas="ready", updatedReplicas="updated", availableReplicas="available"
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
    if unmet := _short_of(obj, _desired(obj), readyReplicas="ready", **lasting) or _surplus(obj):
        return unmet
    if _is_updated_by_hand(obj):
        return HEALTHY
    if isinstance(partition := dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition"), int):
        return _short_of(obj, _desired(obj) - partition, updatedReplicas="updated") or HEALTHY
    if dig(obj, "status", "currentRevision") != dig(obj, "status", "updateRevision"):
        return progressing("the rollout has not finished")
    return _short_of(obj, _desired(obj), currentReplicas="current") or HEALTHY


def _daemon_set(obj: Object) -> Health:
    updated = {} if _is_updated_by_hand(obj) else {"updatedNumberScheduled": "updated"}
    counters = {"numberReady": "ready", **updated, "numberAvailable": "available"}
    desired = status_count(obj, "desiredNumberScheduled")
    return _short_of(obj, desired, **counters, currentNumberScheduled="scheduled") or HEALTHY


def _replica_set(obj: Object) -> Health:
    if is_true(obj.get("status"), "ReplicaFailure"):  # its message names a new pod each time, and may be a webhook's
        return progressing("its controller cannot create or delete a pod")
    counters = {"readyReplicas": "ready", "availableReplicas": "available", "fullyLabeledReplicas": "labelled"}
    return _short_of(obj, _desired(obj), **counters) or _surplus(obj) or HEALTHY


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
    cause = reported_problem(obj)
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


def _own_readiness(obj: Object) -> Health:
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
    readiness = ruled or _own_readiness(obj)
    observed = dig(obj, "status", "observedGeneration")
    is_unseen = observed is None and (group_kind(obj)[0] == "apps" or group_kind(obj) == _REPLICATION_CONTROLLER)
    is_number = str(observed).removeprefix("-").isdigit()  # some controllers keep a hash there
    is_stale = is_number and str(observed) != str(obj["metadata"].get("generation", observed))
    if (is_unseen or is_stale) and readiness.state != "Progressing":
        return progressing("its controller has not seen this generation")
    return readiness


# Find signs of ill health in the status of an unknown kind, by the words that controllers commonly use.


_GOOD = re.compile(
    "ready|available|healthy|succeeded|successful|synced|reconciled|accepted|admitted|programmed|established"
    "|installed|deployed|applied|valid"
)
_BAD = re.compile(f"degraded|fail(ed|ing|ure)|error(ed|s)?|invalid|rejected|denied|aborted|red|un({_GOOD.pattern})")
_UNFINISHED = re.compile(
    "pending|waiting|progress(ing)?|creating|initializing|provisioning|starting|installing|deploying|reconciling"
    "|updating|upgrading|unknown"
)
_SUMMARIES = ("phase", "state", "status", "health")
_LONGEST_SUMMARY = 4  # words; a sentence may well mention an error that is past
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def reported_problem(obj: Object) -> str:
    """Return what the status says is wrong with an object, or "" if it says nothing of the kind."""
    status, generation = obj.get("status"), obj["metadata"].get("generation")
    if not isinstance(status, dict):
        return ""
    ready = next((one for one in _conditions(status) if one["type"] == "Ready"), {})
    if ready.get("observedGeneration") not in (None, generation):
        return "its Ready condition is from an earlier generation"
    if ready.get("status") not in (None, "True"):
        return f"not ready: {told(ready)}"
    if ready:  # it sums up the parts, and knows which of them are optional
        current = (one for one in _conditions(status) if one.get("observedGeneration") in (None, generation))
        against = (one for one in current if len(_words(one["type"])) == 1 and _speaks_against(one))
    else:
        parts = (part for listed in status.values() if isinstance(listed, list) for part in listed)
        against = (one for holder in (status, *parts) for one in _conditions(holder) if _speaks_against(one))
    causes = (": ".join(filter(None, (f"{one['type']} is {one['status']}", _detail(one)))) for one in against)
    return next(chain(causes, _in_summaries(status)), "")


def told(condition: Object) -> str:
    return _detail(condition) or str(condition["type"])


def _detail(condition: Object) -> str:
    return ": ".join(filter(None, (text_at(condition, "reason"), text_at(condition, "message"))))


def _conditions(holder: object) -> list[Object]:
    listed = dig(holder, "conditions")
    return [one for one in listed if _words(text_at(one, "type"))] if isinstance(listed, list) else []


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def _is_bad(words: list[str]) -> bool:
    """Tell whether words name a problem, as NotReady and SyncFailed do, but not NoErrors or FailureDomainsReady."""
    before, last = ["", "", *words][-2:]
    is_negated = before in ("not", "no", "without")
    if _GOOD.fullmatch(last):
        return is_negated
    return not is_negated and any(map(_BAD.fullmatch, (*words[:1], last)))


def _speaks_against(condition: Object) -> bool:
    words, value = _words(condition["type"]), str(condition.get("status"))
    if _is_bad(words):
        return value == "True"
    if _GOOD.fullmatch(words[-1]):
        return value in ("False", "Unknown")
    # Only the last two words: an autoscaler says FailedGetResourceMetric for as long as a cluster has no metrics.
    reason = _words(text_at(condition, "reason"))
    return value == "False" and _is_bad(reason[-2:])


def _in_summaries(status: Object) -> Iterator[str]:
    for field, value in status.items():
        name = _words(field)
        if field in ("ready", "healthy") and value is False:
            yield f"not {field}"
        # One such as applicationState counts only where no condition says more, and lastBackupStatus never.
        stands_in = name[:1] not in (["last"], ["previous"]) and not _conditions(status)
        if field in _SUMMARIES or (stands_in and any(word in _SUMMARIES for word in name[-1:])):
            text = value if isinstance(value, str) else next(filter(None, (text_at(value, n) for n in _SUMMARIES)), "")
            words = _words(text)
            if len(words) <= _LONGEST_SUMMARY and (_is_bad(words) or any(map(_UNFINISHED.fullmatch, words))):
                yield ": ".join(filter(None, (f"its {field} is {text}", text_at(status, "message"))))
