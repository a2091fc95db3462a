"""Remove dropped objects, deleted works, and the AppliedManifestWorks of works that have vanished."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._delivery import Delivery
from .._hooks.events import Events
from .._hub.api import WORK_FINALIZER
from .._manifest.changes import Failure, Outcome
from .._manifest.conditions import seconds_since, timestamp
from .._manifest.hooks import AFTER_REMOVAL, BEFORE_REMOVAL
from .._manifest.identity import ObjectKey, is_terminating
from .._model.applied_work import AppliedWork, owner_uids
from .._model.bundle import missing_parts, staying
from .._model.hook import HookRun
from .._model.plan import Skip
from .._model.work import Work
from .._prune.in_use import in_the_way
from .._prune.prune import Pruned, Target
from .._prune.rules.guards import CONTROLLER_KINDS, Owner, PruneAction, stranded_instances
from .._spoke.applied_works import remove_applied_work, store_eviction_start
from .._status.conditions import deleting_status
from .status import StatusWriter


class Removal:
    """Carry out the pruning and the work deletions of one sync iteration."""

    def __init__(self, status_writer: StatusWriter, delivery: Delivery, events: Events) -> None:
        self._status_writer = status_writer
        self._live_state, self._live = status_writer.spoke_view.live_state, status_writer.spoke_view.live
        self._delivery = delivery
        self._events = events
        self._writes, self._report = status_writer.writes, status_writer.report
        self.deleting: dict[str, list[str]] = {}  # what still blocks each deleted work

    def prune_dropped(
        self, parts: Sequence[Work], dropped: Mapping[str, Sequence[ObjectKey]]
    ) -> dict[str, set[ObjectKey]]:
        """Prune what one bundle no longer lists. Return, by part, the objects that must stay tracked."""
        due: dict[str, Sequence[ObjectKey]] = {part.name: dropped[part.name] for part in parts}
        if self._delivery.holds_back(parts[0].bundle):
            resources = () if parts[0].bundle in self._delivery.withheld else self._live_state.resources_of(parts)
            applied = [one for one in resources if one.holds_object and one not in self._delivery.skips]
            due = {name: in_the_way(self._live, keys, applied) for name, keys in due.items()}
        owners = {part.name: Owner(self._live_state.applied_works[part.name], part, is_final=False) for part in parts}
        pruned = self._prune([(owner, key) for name, owner in owners.items() for key in due[name]])
        return {name: pruned.left_to(one) | set(dropped[name]).difference(due[name]) for name, one in owners.items()}

    def _prune(self, targets: Sequence[Target], may_empty: Callable[[], bool] = lambda: True) -> Pruned:
        pruned = self._delivery.pruner.prune(targets, may_empty)
        is_former = any(owner.applied_work in self._live_state.former for owner, _ in targets[:1])
        is_renamed = any(owner.work and owner.work.renamed_to for owner, _ in targets[:1])
        # What such an AppliedManifestWork leaves in place is reported under its present work.
        is_told = is_former or is_renamed
        self._report.changes += [one for one in pruned.changes if not (is_told and one.outcome is Outcome.KEPT)]
        return pruned

    def _drain(self, owners: Sequence[Owner], after: Callable[[], list[str]] = list) -> list[str]:
        """Prune all objects of these AppliedManifestWorks and delete them.

        Return what is in the way. `after` runs before Namespaces and CRDs are deleted, and returns obstacles of its
        own.
        """
        obstacles: list[str] = []

        def may_empty() -> bool:
            obstacles.extend(after())
            return not obstacles

        pruned = self._prune([(owner, key) for owner in owners for key in owner.uids], may_empty)
        if pruned.remaining or obstacles:
            for owner in owners:
                left = pruned.left_to(owner)
                self._status_writer.store_objects(
                    owner.applied_work, {key: one for key, one in owner.applied_work.objects.items() if key in left}
                )
            held = [f"{one.subject} stays: {one.reason}" for one in pruned.changes if one.outcome is Outcome.KEPT]
            return (
                obstacles or list(pruned.terminating.values()) or held or ["some of its objects could not be removed"]
            )
        for owner in owners:
            self._report.changed = True
            self._writes.make(remove_applied_work, self._live.spoke, owner.applied_work)
            self._live_state.stored_applied_works.remove(owner.applied_work)
        return []

    def delete_bundle(self, parts: Sequence[Work], first: str) -> None:
        """Remove a deleted bundle's objects and finalizers, unless `first`, a work that needs it, is still going."""
        bundle, applied_works = parts[0].bundle, self._live_state.applied_works
        owners = [Owner(applied_works[part.name], part, is_final=True) for part in parts if part.name in applied_works]
        # Neither a part that has emptied nor a rename is a removal of the work.
        heir = parts[0].renamed_to
        removed = [] if heir or bundle in staying(self._live_state.all_works) else parts
        if first:
            obstacles = [f"work {first}, which depends on it, goes first"]
        elif owners and heir and not self._is_in_place(heir):
            obstacles = [f"work {heir}, its new name, is not applied yet"]
        elif owners and self._delivery.holds_back(bundle):
            obstacles = ["the work's other parts are not applied yet"]
        elif owners and not heir and (refusal := self._why_refused(parts, owners)):
            obstacles = [refusal]
            self._report.failures.append(Failure(f"work {bundle} is not removed: {refusal}", bundle))
        else:
            obstacles = (
                self._told(self._events.at_removal(removed, BEFORE_REMOVAL))
                or [obstacle for part in parts for obstacle in self.succeed_former_records(part)]
                or self._drain(owners, lambda: self._told(self._events.at_removal(removed, AFTER_REMOVAL)))
            )
        for part in parts:
            if obstacles:
                self.deleting[part.name] = obstacles
                self._status_writer.store_status(part, deleting_status(part))
            elif WORK_FINALIZER in (finalizers := part.body["metadata"].get("finalizers", [])):
                self._report.changed = True
                self._status_writer.set_finalizers(part, [one for one in finalizers if one != WORK_FINALIZER])

    def _why_refused(self, parts: Sequence[Work], owners: Sequence[Owner]) -> str:
        """Say why a deletion would break what stays. It goes ahead in the first sync after that has changed."""
        if rest := staying(self._live_state.all_works).get(parts[0].bundle):
            if not (lacking := [part.name for part in parts if part.name in missing_parts(rest)]):
                return ""
            return (
                f"only its part {', '.join(lacking)} was deleted. Run deploy to restore that, "
                f"or delete {', '.join(part.name for part in rest)} too"
            )
        instances = stranded_instances(parts, self._live_state)
        if not (instances and self._deletes_controller(owners)):
            return ""
        self._live.load({one.key: one.served.version for one in instances if not self._live.get(one.key)}, ())
        if found := next(
            (one for one in instances if self._live.get(one.key) or self._live.why_unknown(one.key)), None
        ):
            return (
                f"it is the operator of {found.identity}, which work {found.work.bundle} lists. "
                "Remove that first, declare this work again, or orphan its objects"
            )
        return ""

    def _deletes_controller(self, owners: Sequence[Owner]) -> bool:
        present = [(owner, key) for owner in owners for key in owner.uids if self._live.get(key)]
        targets = [one for one in present if (one[1].group, self._live.resource(one[1]).kind) in CONTROLLER_KINDS]
        return any(decision.action is PruneAction.DELETE for decision in self._delivery.pruner.decide(targets))

    def _is_in_place(self, bundle: str) -> bool:
        parts = staying(self._live_state.all_works).get(bundle, [])
        is_served = all(part in self._live_state.works for part in parts) and not missing_parts(parts)
        is_held = any(resource in self._delivery.skips for resource in self._live_state.resources_of(parts))
        return is_served and not (is_held or self._delivery.holds_back(bundle))

    def _told(self, skips: Mapping[HookRun, Skip]) -> list[str]:
        """Describe the deletion hooks that block a removal, and report those that have failed."""
        self._report.changes += [
            hook_run.resource.change(Outcome.FAILED, skip.cause) for hook_run, skip in skips.items() if skip.is_final
        ]
        return [f"{hook_run.resource.identity}: {skip.cause}" for hook_run, skip in skips.items()]

    def succeed_former_records(self, work: Work) -> list[str]:
        """Prune the AppliedManifestWorks that a work had under an earlier hub, once it is applied or being deleted."""
        resources = (resource for resource in self._live_state.active_resources if resource.work.bundle == work.bundle)
        applied_works = [
            applied_work for applied_work in self._live_state.former if _is_predecessor(applied_work, work)
        ]
        if not applied_works or any(resource in self._delivery.skips for resource in resources):
            return []
        return [
            obstacle
            for applied_work in applied_works
            for obstacle in self._drain([Owner(applied_work, work, is_final=True)])
        ]

    def evict_strays(self, grace: int | None) -> None:
        scope, works = self._status_writer.scope, self._live_state.all_works.values()
        unclaimed = [one for one in self._live_state.former if not any(_is_predecessor(one, work) for work in works)]
        for applied_work in (*self._live_state.strays, *unclaimed):
            is_in_scope = scope.is_whole_project and scope.includes(applied_work.project)
            if applied_work in unclaimed and is_in_scope and self._is_spent(applied_work):
                self._drain([Owner(applied_work, None, is_final=True)])
            elif is_in_scope:
                self._evict(applied_work, grace)

    def _is_spent(self, applied_work: AppliedWork) -> bool:
        """Tell whether everything that an AppliedManifestWork owned is gone, or has a new owner."""
        current = {one.uid for one in self._live_state.applied_works.values()}
        owners = (
            owner_uids(self._delivery.ownership.desired(key, self._live.get(key))) for key in applied_work.objects
        )
        is_known = not any(map(self._live.why_unknown, applied_work.objects))
        return (
            is_known
            and not applied_work.last_applied.jobs
            and all(applied_work.uid not in one or one & current for one in owners)
        )

    def _evict(self, applied_work: AppliedWork, grace: int | None) -> None:
        is_deleted = is_terminating(applied_work.body)
        if grace is None and not is_deleted:
            self._report.warn(
                f"{self._status_writer.cluster.name} still runs work {applied_work.work_name} "
                f"(AppliedManifestWork {applied_work.name}), "
                "which this hub did not deliver or no longer has. It is left alone. "
                "Publish the work again, or set hubspoke_evict_after to remove what only it owns."
            )
        elif is_deleted or (seconds_since(applied_work.eviction_start) if applied_work.eviction_start else 0) >= (
            grace or 0
        ):
            self._live.load({key: one.version for key, one in applied_work.objects.items()}, ())
            self._drain([Owner(applied_work, None, is_final=True)])
        elif not applied_work.eviction_start:
            self._report.changed = True
            self._writes.make(store_eviction_start, self._live.spoke, applied_work, timestamp())


def _is_predecessor(applied_work: AppliedWork, work: Work) -> bool:
    return (applied_work.work_name, applied_work.project) == (work.name, work.project)
