"""Build the first half of a work's status, in OCM's words: what was applied."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._kube.resources import Object
from ..._manifest.conditions import condition, merged
from ..._manifest.identity import ObjectKey
from ..model.entry import Entry
from ..model.plan import IGNORE_FIELDS_FAILED, Hold, Holds, is_stopped
from ..model.work import EARLIER_REVISION, Work, key_of
from ..rules.verdict import APPLY_FAILED, WAITING


def _with(status: Object, conditions: Iterable[Object], manifests: list[Object]) -> Object:
    return {
        **status,
        "conditions": merged(status.get("conditions") or [], conditions),
        "resourceStatus": {"manifests": manifests},
    }


def _place(meta: Object) -> tuple[ObjectKey, str]:
    return key_of(meta), meta.get("kind", "")


def applied_status(work: Work, entries: Sequence[Entry], holds: Holds, earlier_revision: int = 0) -> Object:
    """Return a work's status with its Applied conditions. `earlier_revision` runs if preflight refused this one."""
    previous = {_place(one["resourceMeta"]): one for one in work.manifest_statuses}
    manifests = []
    for entry in entries:
        old = previous.get(_place(entry.resource_meta), {})
        kept = [
            one
            for one in old.get("conditions", [])
            if one["type"] != "Applied" or one.get("observedGeneration") == work.generation
        ]
        conditions = merged(kept, [_manifest_applied(holds.get(entry), work.generation)])
        conditions.sort(key=lambda one: one["type"] != "Applied")
        feedback = old.get("statusFeedback", {})
        manifests.append({"resourceMeta": entry.resource_meta, "conditions": conditions, "statusFeedback": feedback})
    verdict: tuple[bool, str, str]
    if not entries:
        verdict = False, "AppliedManifestWorkFailed", "manifests should not be empty"
    elif any(is_stopped(holds, entry) for entry in entries):
        verdict = False, "AppliedManifestWorkFailed", "Failed to apply manifest work"
    elif any(entry in holds for entry in entries):
        verdict = False, "AppliedManifestWorkWaiting", "Some manifests are waiting for their turn"
    else:
        verdict = True, "AppliedManifestWorkComplete", "Apply manifest work complete"
    fresh = [condition("Applied", *verdict, work.generation)]
    if earlier_revision:
        message = f"Revision {earlier_revision} runs, because preflight refused this one"
        fresh.append(condition(EARLIER_REVISION, True, f"Revision{earlier_revision}", message, work.generation))
    standing = [
        one for one in work.status.get("conditions") or () if earlier_revision or one["type"] != EARLIER_REVISION
    ]
    return _with({**work.status, "conditions": standing}, fresh, manifests)


def _manifest_applied(hold: Hold | None, generation: int) -> Object:
    if hold and hold.is_final:
        prefix = "Failed to process ignoreFields: " if hold.reason == IGNORE_FIELDS_FAILED else APPLY_FAILED
        return condition("Applied", False, hold.reason, prefix + hold.cause, generation)
    if hold:
        return condition("Applied", False, WAITING, hold.cause, generation)
    return condition("Applied", True, "AppliedManifestComplete", "Apply manifest complete", generation)


def deleting_status(work: Work) -> Object:
    deleting = condition("Deleting", True, "WorkDeleting", "ManifestWork is being deleted", work.generation)
    return _with(work.status, [deleting], work.manifest_statuses)
