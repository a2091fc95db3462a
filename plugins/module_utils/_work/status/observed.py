"""Build the second half of a work's status: the availability, health and feedback of its objects."""

from __future__ import annotations

from ..._kube.errors import ApiError
from ..._kube.resources import Object
from ..._manifest.conditions import condition, find, is_true, merged
from ..._manifest.identity import ObjectKey, describe, dig
from ..model.entry import Entry
from ..model.work import Work, key_of
from ..rules.condition_rules import aggregate, is_from_rule, rule_conditions, without_stale
from ..rules.health import HEALTHY, progressing
from ..rules.verdict import WAITING
from ..spoke.surveying import Surveyed
from .feedback import feedback


def _replacing_rules(previous: list[Object], fresh: list[Object]) -> list[Object]:
    """Merge in fresh conditions, and drop those of rules that no longer exist."""
    kinds = {one["type"] for one in fresh}
    return merged((one for one in previous if one["type"] in kinds or not is_from_rule(one)), fresh)


class Observer:
    """Add to one work's status what its objects on the spoke show."""

    def __init__(self, surveyed: Surveyed, work: Work) -> None:
        self._live = surveyed.live
        self._examiner = surveyed.examiner
        self._work = work
        self._entries = {key_of(entry.resource_meta): entry for entry in surveyed.survey.entries[work.name]}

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
        entry, generation = self._entries.get(key), self._work.generation
        if entry and entry.hook:
            return _of_hook(status, generation)
        feedback_rules = self._work.setting(key, "feedbackRules")
        rules = self._work.setting(key, "conditionRules")
        available, obj = self._available(key, entry), self._live.get(key)
        try:
            if obj and (feedback_rules or rules):
                obj = self._live.whole(key, entry.resource if entry else None)
        except ApiError as error:
            available, obj = _unreadable(str(error)), None
        previous = status["conditions"]
        health = self._examiner.health(self._work, key, entry)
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

    def _available(self, key: ObjectKey, entry: Entry | None) -> Object:
        if not (key.plural and key.name) or (entry and entry.resource is None):
            return condition("Available", None, "IncompleteResourceMeta", "Resource meta is incomplete")
        if doubt := self._live.why_unknown(key):
            return _unreadable(doubt)
        if self._live.get(key):
            return condition("Available", True, "ResourceAvailable", "Resource is available")
        if entry and self._examiner.jobs.has_run(entry):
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
