"""The first half of a work's status, in OCM's words, and storing a status."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._hub.api import WORKS
from .._kube.resources import Object
from .._manifest.conditions import condition, merged
from .._manifest.identity import ObjectKey
from .entry import Entry
from .survey import Survey
from .work import Work, key_of

WAITING = "AppliedManifestWaiting"
APPLY_FAILED = "Failed to apply manifest: "


def _with(status: Object, conditions: Iterable[Object], manifests: list[Object]) -> Object:
    return {
        **status,
        "conditions": merged(status.get("conditions") or [], conditions),
        "resourceStatus": {"manifests": manifests},
    }


def _place(meta: Object) -> tuple[ObjectKey, str]:
    return key_of(meta), meta.get("kind", "")


def applied_status(work: Work, entries: Sequence[Entry]) -> Object:
    """Whether each manifest was applied."""
    previous = {_place(one["resourceMeta"]): one for one in work.manifest_statuses}
    manifests = []
    for entry in entries:
        old = previous.get(_place(entry.resource_meta), {})
        kept = [
            one
            for one in old.get("conditions", [])
            if one["type"] != "Applied" or one.get("observedGeneration") == work.generation
        ]
        conditions = merged(kept, [_manifest_applied(entry)])
        conditions.sort(key=lambda one: one["type"] != "Applied")
        feedback = old.get("statusFeedback", {})
        manifests.append({"resourceMeta": entry.resource_meta, "conditions": conditions, "statusFeedback": feedback})
    verdict: tuple[bool, str, str]
    if not entries:
        verdict = False, "AppliedManifestWorkFailed", "manifests should not be empty"
    elif any(entry.fault for entry in entries):
        verdict = False, "AppliedManifestWorkFailed", "Failed to apply manifest work"
    elif any(entry.waiting for entry in entries):
        verdict = False, "AppliedManifestWorkWaiting", "Some manifests are waiting for their turn"
    else:
        verdict = True, "AppliedManifestWorkComplete", "Apply manifest work complete"
    return _with(work.status, [condition("Applied", *verdict, work.generation)], manifests)


def _manifest_applied(entry: Entry) -> Object:
    generation = entry.work.generation
    if entry.fault:
        is_apply = entry.fault_reason == "AppliedManifestFailed"
        prefix = APPLY_FAILED if is_apply else "Failed to process ignoreFields: "
        return condition("Applied", False, entry.fault_reason, prefix + entry.fault, generation)
    if entry.waiting:
        return condition("Applied", False, WAITING, entry.waiting, generation)
    return condition("Applied", True, "AppliedManifestComplete", "Apply manifest complete", generation)


def deleting_status(work: Work) -> Object:
    deleting = condition("Deleting", True, "WorkDeleting", "ManifestWork is being deleted", work.generation)
    return _with(work.status, [deleting], work.manifest_statuses)


def store_status(survey: Survey, work: Work, status: Object) -> bool:
    """Whether it differed. A 409 means that the work has changed meanwhile, so the status is already outdated."""
    if status == work.status:
        return False
    if not survey.cluster.check:
        guard = {"uid": work.uid, "resourceVersion": work.body["metadata"]["resourceVersion"]}
        path = WORKS.path(survey.cluster.name, work.name, "status")
        stored = survey.cluster.hub.merge_patch(path, {"metadata": guard, "status": status}, metadata_only=True)
        work.body["metadata"] = stored["metadata"]
    work.body["status"] = status
    return True
