"""Decide which AppliedManifestWorks should own an object, and which works conflict over one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ..._kube.resources import Object
from ..._manifest.builtin import is_built_in
from ..._manifest.identity import ObjectKey
from ..._model.annotations import DELETE_DATA
from ..._model.applied_work import applied_work_owners, owner_uids
from ..._model.live_state import LiveState
from ..._model.plan import Skips, is_stopped
from ..._model.resource import ManagedResource


class Ownership:
    """This computes the owner references that each object should have."""

    def __init__(self, live_state: LiveState, skips: Skips) -> None:
        self._live_state = live_state
        self._skips = skips

    def desired(self, key: ObjectKey, obj: Object | None) -> list[Object]:
        """Return an object's desired owner references for all works at once, so that sharing it needs one write."""
        live_state, current = self._live_state, applied_work_owners(obj)
        deciding = [
            resource
            for resource in live_state.claims.get(key, ())
            if resource.is_writable and live_state.is_active(resource.work) and not is_stopped(self._skips, resource)
        ]
        decided = {live_state.applied_works[resource.work.name].uid for resource in deciding}
        owners = [owner for owner in current if owner["uid"] not in decided]
        for resource in deciding:
            applied_work = live_state.applied_works[resource.work.name]
            is_owner = applied_work.uid in owner_uids(current)
            is_borrowed = is_built_in(resource.identity, obj) or (obj and _is_borrowed_namespace(resource))
            may_adopt = resource not in self._skips and not is_borrowed
            if not resource.work.orphans(key) and (is_owner or may_adopt):
                owners.append(applied_work.reference)
        return sorted(owners, key=lambda owner: owner["name"])

    def changes(self, resource: ManagedResource, obj: Object) -> bool:
        """Tell whether the manifest's work must become an owner of the object, or stop being one."""
        uid = self._live_state.applied_works[resource.work.name].uid
        return (uid in owner_uids(applied_work_owners(obj))) != (uid in owner_uids(self.desired(resource.key, obj)))


def _is_borrowed_namespace(resource: ManagedResource) -> bool:
    """Tell whether a Namespace comes from `create_namespace`. If it existed before, it is not ours to delete."""
    return (
        resource.key[:2] == ("", "namespaces")
        and resource.strategy.type == "CreateOnly"
        and resource.work.asks_for(DELETE_DATA)
    )


def rivalries(
    resources: Iterable[ManagedResource], precedence: Callable[[ManagedResource], Any]
) -> dict[ManagedResource, str]:
    """Describe the conflicts of works that apply different content to one object as one field manager.

    They would undo each other on every run. Between projects the first owner wins, and within one nobody does.
    """
    claims: dict[tuple[ObjectKey, str], list[ManagedResource]] = defaultdict(list)
    for resource in resources:
        if resource.holds_object and resource.strategy.updates:
            claims[resource.key, resource.strategy.manager].append(resource)
    faults = {}
    for rivals in (one for one in claims.values() if len(one) > 1 and len({each.content for each in one}) > 1):
        first = min(rivals, key=precedence) if len({one.work.owning_project for one in rivals}) > 1 else rivals[0]
        project = first.work.owning_project
        own = [one for one in rivals if one.work.owning_project == project]
        for resource in (one for one in rivals if one not in own and one.content != first.content):
            faults[resource] = (
                f"work {first.work.bundle} of project {project} has this object with other content; "
                "drop it, or make it equal"
            )
        for resource in own if len({one.content for one in own}) > 1 else ():
            others = ", ".join(one.work.name for one in own if one is not resource)
            faults[resource] = (
                f"works {resource.work.name} and {others} list this object with different content; "
                "keep it in one of them, or give each its own fieldManager"
            )
    return faults


def adoptions(live_state: LiveState) -> dict[str, dict[str, int]]:
    """Map each work to the uids of the objects that it adopted, with the release that adopted each."""
    known = {
        uid: number
        for applied_work in live_state.stored_applied_works
        for uid, number in applied_work.observed_release.adopted.items()
    }
    recorded = {
        (key, one.uid) for applied_work in live_state.stored_applied_works for key, one in applied_work.objects.items()
    }
    ours = {applied_work.uid for applied_work in live_state.stored_applied_works}
    found: dict[str, dict[str, int]] = {work.name: {} for work in live_state.active}
    for resource in live_state.active_resources:
        if resource.hook or resource.is_borrowed or (obj := live_state.objects.get(resource.key)) is None:
            continue
        uid = obj["metadata"]["uid"]
        if uid in known:  # it stays adopted when it moves between works
            found[resource.work.name][uid] = known[uid]
        elif recorded.isdisjoint([(resource.key, uid), (resource.key, "")]) and ours.isdisjoint(
            owner_uids(applied_work_owners(obj))
        ):
            found[resource.work.name][uid] = resource.work.release
    return found
