"""Build a work's status conditions: what was applied, and what has become of its objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._apply.live import SpokeView
from .._health.conditions import aggregate, is_from_rule, rule_conditions, without_stale
from .._health.rules.objects import HEALTHY, progressing
from .._health.rules.readiness import APPLY_FAILED, WAITING
from .._kube.errors import ApiError
from .._kube.resources import Object
from .._manifest.conditions import condition, find, is_true, merged
from .._manifest.identity import ObjectKey, describe, dig
from .._model.plan import IGNORE_FIELDS_FAILED, Skip, Skips, is_stopped
from .._model.resource import ManagedResource
from .._model.work import EARLIER_REVISION, Work, key_of
from .feedback import feedback


def _with(status: Object, conditions: Iterable[Object], manifests: list[Object]) -> Object:
    return {
        **status,
        "conditions": merged(status.get("conditions") or [], conditions),
        "resourceStatus": {"manifests": manifests},
    }


def _place(meta: Object) -> tuple[ObjectKey, str]:
    return key_of(meta), meta.get("kind", "")


def applied_status(work: Work, resources: Sequence[ManagedResource], skips: Skips, earlier_revision: int = 0) -> Object:
    """Return a work's status with its Applied conditions. `earlier_revision` runs if preflight refused this one."""
    previous = {_place(one["resourceMeta"]): one for one in work.manifest_statuses}
    manifests = []
    for resource in resources:
        old = previous.get(_place(resource.resource_meta), {})
        kept = [
            one
            for one in old.get("conditions", [])
            if one["type"] != "Applied" or one.get("observedGeneration") == work.generation
        ]
        conditions = merged(kept, [_manifest_applied(skips.get(resource), work.generation)])
        conditions.sort(key=lambda one: one["type"] != "Applied")
        feedback = old.get("statusFeedback", {})
        manifests.append({"resourceMeta": resource.resource_meta, "conditions": conditions, "statusFeedback": feedback})
    readiness: tuple[bool, str, str]
    if not resources:
        readiness = False, "AppliedManifestWorkFailed", "manifests should not be empty"
    elif any(is_stopped(skips, resource) for resource in resources):
        readiness = False, "AppliedManifestWorkFailed", "Failed to apply manifest work"
    elif any(resource in skips for resource in resources):
        readiness = False, "AppliedManifestWorkWaiting", "Some manifests are waiting for their turn"
    else:
        readiness = True, "AppliedManifestWorkComplete", "Apply manifest work complete"
    fresh = [condition("Applied", *readiness, work.generation)]
    if earlier_revision:
        message = "The earlier release runs, because preflight refused this one"
        fresh.append(condition(EARLIER_REVISION, True, f"Revision{earlier_revision}", message, work.generation))
    standing = [
        one for one in work.status.get("conditions") or () if earlier_revision or one["type"] != EARLIER_REVISION
    ]
    return _with({**work.status, "conditions": standing}, fresh, manifests)


def _manifest_applied(skip: Skip | None, generation: int) -> Object:
    if skip and skip.is_final:
        prefix = "Failed to process ignoreFields: " if skip.reason == IGNORE_FIELDS_FAILED else APPLY_FAILED
        return condition("Applied", False, skip.reason, prefix + skip.cause, generation)
    if skip:
        return condition("Applied", False, WAITING, skip.cause, generation)
    return condition("Applied", True, "AppliedManifestComplete", "Apply manifest complete", generation)


def deleting_status(work: Work) -> Object:
    deleting = condition("Deleting", True, "WorkDeleting", "ManifestWork is being deleted", work.generation)
    return _with(work.status, [deleting], work.manifest_statuses)


# Build the second half of a work's status: the availability, health and feedback of its objects.


def _replacing_rules(previous: list[Object], fresh: list[Object]) -> list[Object]:
    """Merge in fresh conditions, and drop those of rules that no longer exist."""
    kinds = {one["type"] for one in fresh}
    return merged((one for one in previous if one["type"] in kinds or not is_from_rule(one)), fresh)


class Observer:
    """Add to one work's status what its objects on the spoke show."""

    def __init__(self, spoke_view: SpokeView, work: Work) -> None:
        self._live = spoke_view.live
        self._assessor = spoke_view.assessor
        self._work = work
        self._resources = {
            key_of(resource.resource_meta): resource for resource in spoke_view.live_state.resources[work.name]
        }

    def observed(self, status: Object) -> Object:
        manifests = [self._manifest(one) for one in status["resourceStatus"]["manifests"]]
        fresh = [
            self._work_available(manifests),
            *aggregate(manifests, self._work.generation),
            self._work_healthy(status, manifests),
        ]
        conditions = _replacing_rules(status["conditions"], fresh)
        return {**status, "conditions": conditions, "resourceStatus": {"manifests": manifests}}

    def _manifest(self, status: Object) -> Object:
        key = key_of(status["resourceMeta"])
        resource, generation = self._resources.get(key), self._work.generation
        if resource and resource.hook:
            return _of_hook(status, generation)
        if not self._live.rights.surely_allows(self._work, "get", key):  # the status would show it to the work's writer
            cause = "the executor may not read it"
            fresh = [_unreadable(cause), condition("Healthy", False, *progressing(cause), generation)]
            return {
                **status,
                "conditions": merged(without_stale(status["conditions"], generation), fresh),
                "statusFeedback": {},
            }
        feedback_rules = self._work.setting(key, "feedbackRules")
        rules = self._work.setting(key, "conditionRules")
        available, obj = self._available(key, resource), self._live.get(key)
        try:
            if obj and (feedback_rules or rules):
                obj = self._live.whole(key, resource.api_resource if resource else None)
        except ApiError as error:
            available, obj = _unreadable(str(error)), None
        previous = status["conditions"]
        health = self._assessor.health(self._work, key, resource)
        if health.state == "Healthy" and not is_true(status, "Applied"):  # what runs is not what was asked for
            health = progressing("its manifest is not applied")
        elif obj is None and health.state == "Progressing" and is_true(status, "Complete"):
            health = HEALTHY
        healthy = condition("Healthy", health.state == "Healthy", *health, generation)
        if obj is None:  # the last feedback and rule conditions stand, for as long as the spec does
            return {**status, "conditions": merged(without_stale(previous, generation), [available, healthy])}
        values: list[Object] = []
        synced = condition("StatusFeedbackSynced", True, "NoStatusFeedbackSynced", "")
        if feedback_rules:
            values, synced = feedback(feedback_rules, obj)
        if values != (dig(status, "statusFeedback", "values") or []):  # new values move the transition time
            previous = [{**one, "status": ""} if one["type"] == synced["type"] else one for one in previous]
        from_rules = rule_conditions(rules, obj, generation) if rules else []
        conditions = _replacing_rules(
            previous, [available, synced, *(one for one in from_rules if one["type"] != "Healthy"), healthy]
        )
        return {**status, "conditions": conditions, "statusFeedback": {"values": values} if values else {}}

    def _available(self, key: ObjectKey, resource: ManagedResource | None) -> Object:
        if not (key.plural and key.name) or (resource and resource.api_resource is None):
            return condition("Available", None, "IncompleteResourceMeta", "Resource meta is incomplete")
        if doubt := self._live.why_unknown(key):
            return _unreadable(doubt)
        if self._live.get(key):
            return condition("Available", True, "ResourceAvailable", "Resource is available")
        if resource and self._assessor.jobs.has_run(resource):
            return condition("Available", True, "JobFinished", "The Job has run and has been removed")
        return condition("Available", False, "ResourceNotAvailable", "Resource is not available")

    def _work_available(self, manifests: list[Object]) -> Object:
        found = [find(one, "Available").get("status") for one in manifests]
        status: bool | None
        if count := found.count("False"):
            status, reason, message = (
                False,
                "ResourcesNotAvailable",
                f"{count} of {len(found)} resources are not available",
            )
        elif count := found.count("Unknown"):
            status, reason, message = (
                None,
                "ResourcesStatusUnknown",
                f"{count} of {len(found)} resources have unknown status",
            )
        elif not found:
            status, reason, message = None, "ResourcesStatusUnknown", "cannot get any available resource "
        else:
            status, reason, message = True, "ResourcesAvailable", "All resources are available"
        return condition("Available", status, reason, message, self._work.generation)

    def _work_healthy(self, status: Object, manifests: list[Object]) -> Object:
        """Build the work's Healthy condition at the applied generation, so that it cannot cover a newer one."""
        generation = find(status, "Applied").get("observedGeneration")
        unwell = [one for one in manifests if not is_true(one, "Healthy")]
        if not unwell:
            return condition("Healthy", True, "Healthy", "All resources are healthy", generation)
        worst = next((one for one in unwell if find(one, "Healthy")["reason"] == "Failed"), unwell[0])
        meta, cause = worst["resourceMeta"], find(worst, "Healthy")
        subject = describe(meta.get("kind", ""), meta.get("namespace", ""), meta.get("name", ""))
        message = f"{len(unwell)} of {len(manifests)} resources are not healthy; {subject}: {cause['message']}"
        return condition("Healthy", False, cause["reason"], message, generation)


def _of_hook(status: Object, generation: int) -> Object:
    """Build a hook's status from its Applied condition, which tells how its runs went, since its object may be gone."""
    applied = find(status, "Applied")
    reason = (
        "Healthy" if is_true(status, "Applied") else "Progressing" if applied.get("reason") == WAITING else "Failed"
    )
    fresh = [
        condition("Available", True, "Hook", "A hook need not exist"),
        condition("Healthy", reason == "Healthy", reason, applied.get("message", ""), generation),
    ]
    return {**status, "conditions": merged(status["conditions"], fresh)}


def _unreadable(cause: str) -> Object:
    return condition("Available", None, "FetchingResourceFailed", f"Failed to fetch resource: {cause}")
