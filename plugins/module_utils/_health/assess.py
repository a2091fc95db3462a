"""Assess the health of a work's objects: from their status, the work's rules, a script, or a Job's stored outcome."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from .._expressions.errors import ExpressionError
from .._kube.errors import ApiError
from .._kube.resources import CRDS, PODS, Object, Resource
from .._manifest.conditions import find, is_true
from .._manifest.identity import ObjectKey, dig, group_kind, is_terminating, text_at
from .._manifest.secrets import hide_secrets
from .._model.applied_work import AppliedWork
from .._model.release import ReadinessLevel
from .._model.request import ClusterRequest
from .._model.resource import ManagedResource
from .._model.work import Work
from .._spoke.objects import LiveObjects
from .conditions import rule_conditions
from .rules.causes import is_needed, may_await_consumer, promises_status
from .rules.jobs import JOBS, JobHistory, observe_run, outcome_annotation
from .rules.objects import HEALTHY, Health, awaits_first_status, failed, health_of, progressing

_RULED = ("Healthy", "Degraded")
_DEFINITIONS = (CRDS.group, CRDS.plural)
EVENTS = Resource("", "v1", "events", "Event", namespaced=True)
_STORAGE_CLASSES = Resource("storage.k8s.io", "v1", "storageclasses", "StorageClass", namespaced=False)
_ENDINGS = {
    "Completed": "Complete",
    **dict.fromkeys(("BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes"), "Failed"),
}


def is_scripted(live: LiveObjects, scripts: Mapping[str, str], key: ObjectKey) -> bool:
    """Tell whether a health script needs the whole object. A CRD is too large to fetch for that alone."""
    resource = live.discovery.by_plural(key.group, key.plural) if scripts and key[:2] != _DEFINITIONS else None
    return resource is not None and bool(script_for(scripts, resource.group, resource.kind))


class HealthAssessor:
    """Assess the health of objects on a spoke, reading related objects where their own status does not tell."""

    def __init__(self, live: LiveObjects, jobs: JobHistory, request: ClusterRequest) -> None:
        self._read: dict[str, Object | None] = {}
        self._pods: dict[str, list[Object]] = {}
        self._scripts = request.health_scripts
        self._awaits_health = request.level is ReadinessLevel.HEALTHY
        self.live = live
        self.jobs = jobs

    def health_of_resource(self, resource: ManagedResource) -> Health:
        """Assess a manifest's object for a later wave, hook or work that waits for it."""
        return self.health(resource.work, resource.key, resource, is_gate=True)

    def health(
        self, work: Work, key: ObjectKey, resource: ManagedResource | None = None, *, is_gate: bool = False
    ) -> Health:
        obj = self.live.get(key)
        if obj is None:
            return self._of_absent(key, resource)
        rules = [one for one in work.setting(key, "conditionRules") or () if one.get("condition") in _RULED]
        is_unserved_definition = key[:2] == _DEFINITIONS and not self._is_served(key.name)
        if not (
            rules or is_unserved_definition or self.live.tells_health(key) or is_scripted(self.live, self._scripts, key)
        ):
            return health_of({"metadata": obj["metadata"]})
        try:
            obj = self.live.whole(key, resource.api_resource if resource else None)
        except ApiError as error:
            return progressing(f"it cannot be read: {error}")
        if obj is None:
            return progressing("it does not exist")
        ruled = _by_rules({"conditions": rule_conditions(rules, obj, work.generation)})
        ruled = ruled or scripted_health(self._scripts, obj)
        health = health_of(obj, ruled)
        if not ruled and not is_terminating(obj) and self._awaits_consumer(obj):
            return Health("Healthy", "The claim will be bound when a pod needs it")
        if not ruled and health == HEALTHY and "status" not in obj and self._promises_status(key):
            return progressing("no controller has given it a status yet; check that its operator runs")
        # Where nothing waits, the health would only change with time, and make the next unchanged sync write.
        is_awaited = (is_gate or self._awaits_health) and not ruled and health == HEALTHY
        if is_awaited and self.live.resource(key).has_status and awaits_first_status(obj):
            return progressing("no controller has given it a status yet")
        return health

    def _get(self, path: str) -> Object | None:
        """Read an object once per iteration. Return None if it is absent or the account may not read it."""
        if path not in self._read:
            self._read[path] = None
            with suppress(ApiError):
                self._read[path] = self.live.spoke.get(path)
        return self._read[path]

    def _promises_status(self, key: ObjectKey) -> bool:
        resource = self.live.resource(key)
        if not resource.has_status or "." not in key.group or key[:2] == _DEFINITIONS:
            return False
        return promises_status(self._get(CRDS.path(name=f"{key.plural}.{key.group}")) or {}, resource.version)

    def _awaits_consumer(self, claim: Object) -> bool:
        """Tell whether a claim is pending only because its class binds on first use, and no pod needs it yet."""
        if not may_await_consumer(claim):
            return False
        namespace = claim["metadata"]["namespace"]
        if storage_class := self._get(_STORAGE_CLASSES.path(name=claim["spec"]["storageClassName"])):
            waits = storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"
        else:  # an account that is limited to a namespace can learn it from the claim's events
            waits = "WaitForFirstConsumer" in self._event_reasons(namespace, claim["metadata"]["uid"])
        if waits and namespace not in self._pods:
            self._pods[namespace] = []
            with suppress(ApiError):  # the scheduler's mark on the claim tells of a pod too
                self._pods[namespace] = self.live.spoke.list(PODS.path(namespace))
        return waits and not is_needed(claim, self._pods[namespace])

    def _event_reasons(self, namespace: str, uid: str) -> list[str]:
        with suppress(ApiError):
            events = self.live.spoke.list(EVENTS.path(namespace), field_selector=f"involvedObject.uid={uid}")
            return [event.get("reason", "") for event in events]
        return []

    def job_outcome(self, resource: ManagedResource) -> str:
        """Return how a Job that has run and is gone ended, or "" if that is unknown."""
        run = self.jobs.run_of(resource)
        if not run["outcome"]:
            confirmed = "Complete" if self.jobs.is_confirmed(resource) else ""
            self.jobs.learn(resource, self.ending(resource.key.namespace, run["uid"]) or confirmed)
        return str(self.jobs.run_of(resource)["outcome"])

    def finished_jobs(self, applied_works: Iterable[AppliedWork]) -> Iterator[str]:
        """Yield the hashes of the tracked Jobs that have completed, also since the last sync."""
        for applied_work in applied_works:
            keys = {one.uid: key for key, one in applied_work.objects.items() if key[:2] == JOBS}
            for mark, run in applied_work.last_applied.jobs.items():
                outcome = run["outcome"]
                if not outcome and (key := keys.get(run["uid"])):
                    job = self.live.get(key) or {}
                    is_there = dig(job, "metadata", "uid") == run["uid"]
                    outcome = observe_run(job)["outcome"] if is_there else self.ending(key.namespace, run["uid"])
                if outcome == "Complete":
                    yield mark

    def ending(self, namespace: str, uid: str) -> str:
        """Tell from its events, which are kept for an hour, how a Job ended that no sync saw end."""
        return next(filter(None, map(_ENDINGS.get, self._event_reasons(namespace, uid))), "")

    def _is_served(self, definition: str) -> bool:
        """Tell from discovery whether a CRD is established, without fetching its large schema."""
        plural, _, group = definition.partition(".")
        return self.live.discovery.by_plural(group, plural) is not None

    def _of_absent(self, key: ObjectKey, resource: ManagedResource | None) -> Health:
        if doubt := self.live.why_unknown(key):
            return progressing(f"it cannot be read: {doubt}")
        if resource is None or not self.jobs.has_run(resource):
            return progressing("it does not exist")
        outcome = self.job_outcome(resource)
        if outcome == "Failed":
            return failed("the Job failed and has been removed; change its manifest to run it again")
        if outcome:
            return HEALTHY
        # Not Failed, since the event that tells may be stored a moment after the Job has gone.
        return progressing(
            "the Job was removed before a sync saw how it ended. Change its manifest to run it again, or, if it "
            "completed, run on the spoke: kubectl annotate appliedmanifestwork "
            f"{self.jobs.record_of(resource)} {outcome_annotation(resource)}=Complete"
        )


def _by_rules(results: Object) -> Health | None:
    if is_true(results, "Degraded"):
        return failed(find(results, "Degraded")["message"])
    if found := find(results, "Healthy"):
        return HEALTHY if found["status"] == "True" else progressing(found["message"])
    return None


# Assess health with the user's Lua scripts, which are found and interpreted as Argo CD's are.


_UNFINISHED = ("Progressing", "Suspended", "Missing", "Unknown")


def script_for(scripts: Mapping[str, str], group: str, kind: str) -> str:
    """Return the key of a kind's own script, else the first in sorted order whose wildcards match, else ""."""
    own = f"{group}/{kind}" if group else kind
    if own in scripts:
        return own
    patterns = (place for place in scripts if ("_" in place or "*" in place) and ("/" in place) == bool(group))
    return min((place for place in patterns if fnmatchcase(own, place.replace("_", "*"))), default="")


def scripted_health(scripts: Mapping[str, str], obj: Object) -> Health | None:
    """Run the health script for an object's kind, or return None if there is none.

    A script that raises counts as Progressing, since it may only have met a status that is still empty.
    """
    place = script_for(scripts, *group_kind(obj))
    if not place:
        return None
    from .._expressions.lua import run_health_check  # most runs need none

    script = f"health script {place}/health.lua"
    try:
        answer = run_health_check(scripts[place], hide_secrets(obj))
    except ExpressionError as error:
        return progressing(f"{script} is broken: {error}")
    status = text_at(answer, "status")
    cause = text_at(answer, "message").strip() or f"{script} says {status}"
    if status == "Healthy":
        return HEALTHY
    if status == "Degraded":
        return failed(cause)
    if status in _UNFINISHED:
        return progressing(cause)
    return progressing(f"{script} must return a table whose status is Healthy, Degraded, {', '.join(_UNFINISHED)}")
