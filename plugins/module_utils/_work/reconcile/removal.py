"""Remove dropped objects, deleted works, and the AppliedManifestWorks of works that have vanished."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..._hub.api import WORK_FINALIZER
from ..._manifest.changes import Failure, Outcome
from ..._manifest.conditions import seconds_since, timestamp
from ..._manifest.hooks import AFTER_REMOVAL, BEFORE_REMOVAL
from ..._manifest.identity import ObjectKey, is_terminating
from ..model.bundle import missing_parts, staying
from ..model.plan import Hold
from ..model.record import Record, owner_uids
from ..model.turn import Turn
from ..model.work import Work
from ..rules.operators import CONTROLLER_KINDS, stranded_instances
from ..rules.pruning import Fate, Holder
from ..spoke.contention import in_the_way
from ..spoke.delivery import Delivery
from ..spoke.pruning import Pruned, Target
from ..spoke.records import remove_record, store_eviction_start
from ..status.applied import deleting_status
from .events import Events
from .keeping import Keeper


class Removal:
    """Carry out the pruning and the work deletions of one sync iteration."""

    def __init__(self, keeper: Keeper, delivery: Delivery, events: Events) -> None:
        self._keeper = keeper
        self._survey, self._live = keeper.surveyed.survey, keeper.surveyed.live
        self._delivery = delivery
        self._events = events
        self._writes, self._report = keeper.writes, keeper.report
        self.deleting: dict[str, list[str]] = {}  # what still blocks each deleted work

    def prune_dropped(
        self, parts: Sequence[Work], dropped: Mapping[str, Sequence[ObjectKey]]
    ) -> dict[str, set[ObjectKey]]:
        """Prune what one bundle no longer lists. Return, by part, the objects that must stay tracked."""
        due: dict[str, Sequence[ObjectKey]] = {part.name: dropped[part.name] for part in parts}
        if self._delivery.holds_back(parts[0].bundle):
            entries = () if parts[0].bundle in self._delivery.withheld else self._survey.entries_of(parts)
            applied = [one for one in entries if one.holds_object and one not in self._delivery.holds]
            due = {name: in_the_way(self._live, keys, applied) for name, keys in due.items()}
        holders = {part.name: Holder(self._survey.records[part.name], part, is_final=False) for part in parts}
        pruned = self._prune([(holder, key) for name, holder in holders.items() for key in due[name]])
        return {name: pruned.left_to(one) | set(dropped[name]).difference(due[name]) for name, one in holders.items()}

    def _prune(self, targets: Sequence[Target], may_empty: Callable[[], bool] = lambda: True) -> Pruned:
        pruned = self._delivery.pruner.prune(targets, may_empty)
        is_former = any(holder.record in self._survey.former for holder, _ in targets[:1])
        is_renamed = any(holder.work and holder.work.renamed_to for holder, _ in targets[:1])
        # What such an AppliedManifestWork leaves in place is reported under its present work.
        is_told = is_former or is_renamed
        self._report.changes += [one for one in pruned.changes if not (is_told and one.outcome is Outcome.KEPT)]
        return pruned

    def _drain(self, holders: Sequence[Holder], after: Callable[[], list[str]] = list) -> list[str]:
        """Prune all objects of these AppliedManifestWorks and delete them.

        Return what is in the way. `after` runs before Namespaces and CRDs are deleted, and returns obstacles of its
        own.
        """
        obstacles: list[str] = []

        def may_empty() -> bool:
            obstacles.extend(after())
            return not obstacles

        pruned = self._prune([(holder, key) for holder in holders for key in holder.uids], may_empty)
        if pruned.remaining or obstacles:
            for holder in holders:
                left = pruned.left_to(holder)
                self._keeper.store_objects(
                    holder.record, {key: one for key, one in holder.record.objects.items() if key in left}
                )
            held = [f"{one.subject} stays: {one.reason}" for one in pruned.changes if one.outcome is Outcome.KEPT]
            return (
                obstacles or list(pruned.terminating.values()) or held or ["some of its objects could not be removed"]
            )
        for holder in holders:
            self._report.changed = True
            self._writes.make(remove_record, self._live.spoke, holder.record)
            self._survey.stored_records.remove(holder.record)
        return []

    def delete_bundle(self, parts: Sequence[Work], first: str) -> None:
        """Remove a deleted bundle's objects and finalizers, unless `first`, a work that needs it, is still going."""
        bundle, records = parts[0].bundle, self._survey.records
        holders = [Holder(records[part.name], part, is_final=True) for part in parts if part.name in records]
        # Neither a part that has emptied nor a rename is a removal of the work.
        heir = parts[0].renamed_to
        removed = [] if heir or bundle in staying(self._survey.all_works) else parts
        if first:
            obstacles = [f"work {first}, which depends on it, goes first"]
        elif holders and heir and not self._is_in_place(heir):
            obstacles = [f"work {heir}, its new name, is not applied yet"]
        elif holders and self._delivery.holds_back(bundle):
            obstacles = ["the work's other parts are not applied yet"]
        elif holders and not heir and (refusal := self._why_refused(parts, holders)):
            obstacles = [refusal]
            self._report.failures.append(Failure(f"work {bundle} is not removed: {refusal}", bundle))
        else:
            obstacles = (
                self._told(self._events.at_removal(removed, BEFORE_REMOVAL))
                or [obstacle for part in parts for obstacle in self.succeed_former_records(part)]
                or self._drain(holders, lambda: self._told(self._events.at_removal(removed, AFTER_REMOVAL)))
            )
        for part in parts:
            if obstacles:
                self.deleting[part.name] = obstacles
                self._keeper.store_status(part, deleting_status(part))
            elif WORK_FINALIZER in (finalizers := part.body["metadata"].get("finalizers", [])):
                self._report.changed = True
                self._keeper.set_finalizers(part, [one for one in finalizers if one != WORK_FINALIZER])

    def _why_refused(self, parts: Sequence[Work], holders: Sequence[Holder]) -> str:
        """Say why a deletion would break what stays. It goes ahead in the first sync after that has changed."""
        if rest := staying(self._survey.all_works).get(parts[0].bundle):
            if not (lacking := [part.name for part in parts if part.name in missing_parts(rest)]):
                return ""
            return (
                f"only its part {', '.join(lacking)} was deleted. Run deploy to restore that, "
                f"or delete {', '.join(part.name for part in rest)} too"
            )
        instances = stranded_instances(parts, self._survey)
        if not (instances and self._deletes_controller(holders)):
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

    def _deletes_controller(self, holders: Sequence[Holder]) -> bool:
        present = [(holder, key) for holder in holders for key in holder.uids if self._live.get(key)]
        targets = [one for one in present if (one[1].group, self._live.resource(one[1]).kind) in CONTROLLER_KINDS]
        return any(decision.fate is Fate.DELETE for decision in self._delivery.pruner.decide(targets))

    def _is_in_place(self, bundle: str) -> bool:
        parts = staying(self._survey.all_works).get(bundle, [])
        is_served = all(part in self._survey.works for part in parts) and not missing_parts(parts)
        is_held = any(entry in self._delivery.holds for entry in self._survey.entries_of(parts))
        return is_served and not (is_held or self._delivery.holds_back(bundle))

    def _told(self, holds: Mapping[Turn, Hold]) -> list[str]:
        """Describe the deletion hooks that block a removal, and report those that have failed."""
        self._report.changes += [
            turn.entry.change(Outcome.FAILED, hold.cause) for turn, hold in holds.items() if hold.is_final
        ]
        return [f"{turn.entry.identity}: {hold.cause}" for turn, hold in holds.items()]

    def succeed_former_records(self, work: Work) -> list[str]:
        """Prune the AppliedManifestWorks that a work had under an earlier hub, once it is applied or being deleted."""
        entries = (entry for entry in self._survey.active_entries if entry.work.bundle == work.bundle)
        records = [record for record in self._survey.former if _is_predecessor(record, work)]
        if not records or any(entry in self._delivery.holds for entry in entries):
            return []
        return [obstacle for record in records for obstacle in self._drain([Holder(record, work, is_final=True)])]

    def evict_strays(self, grace: int | None) -> None:
        scope, works = self._keeper.scope, self._survey.all_works.values()
        unclaimed = [one for one in self._survey.former if not any(_is_predecessor(one, work) for work in works)]
        for record in (*self._survey.strays, *unclaimed):
            is_in_scope = scope.is_whole_project and scope.project in ("", record.project)
            if record in unclaimed and is_in_scope and self._is_spent(record):
                self._drain([Holder(record, None, is_final=True)])
            elif scope.is_whole:
                self._evict(record, grace)

    def _is_spent(self, record: Record) -> bool:
        """Tell whether everything that an AppliedManifestWork owned is gone, or has a new owner."""
        current = {one.uid for one in self._survey.records.values()}
        owners = (owner_uids(self._delivery.ownership.wanted(key, self._live.get(key))) for key in record.objects)
        is_known = not any(map(self._live.why_unknown, record.objects))
        return is_known and not record.memory.jobs and all(record.uid not in one or one & current for one in owners)

    def _evict(self, record: Record, grace: int | None) -> None:
        is_deleted = is_terminating(record.body)
        if grace is None and not is_deleted:
            self._report.warn(
                f"{self._keeper.cluster.name} still runs work {record.work_name} (AppliedManifestWork {record.name}), "
                "which this hub did not deliver or no longer has. It is left alone. "
                "Publish the work again, or set hubspoke_evict_after to remove what only it owns."
            )
        elif is_deleted or (seconds_since(record.eviction_start) if record.eviction_start else 0) >= (grace or 0):
            self._live.load({key: one.version for key, one in record.objects.items()}, ())
            self._drain([Holder(record, None, is_final=True)])
        elif not record.eviction_start:
            self._report.changed = True
            self._writes.make(store_eviction_start, self._live.spoke, record, timestamp())


def _is_predecessor(record: Record, work: Work) -> bool:
    return (record.work_name, record.project) == (work.name, work.project)
