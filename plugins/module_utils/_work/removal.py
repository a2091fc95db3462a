"""What a round takes away: dropped objects, deleted works, and the records of works that have vanished."""

from __future__ import annotations

from .._hub.api import WORK_FINALIZER
from .._manifest.changes import Report
from .._manifest.conditions import seconds_since, timestamp
from .._manifest.identity import ObjectKey, is_terminating
from .delivery import Delivery
from .prune import Claims, Pruned, Pruner
from .record import Record
from .status import deleting_status, store_status
from .survey import Survey
from .work import Work
from .writes import Writes


class Removal:
    def __init__(self, survey: Survey, delivery: Delivery, writes: Writes, report: Report) -> None:
        self._survey = survey
        self._spoke = survey.cluster.spoke
        self._delivery = delivery
        self._writes = writes
        self._report = report
        self._claims = Claims(survey)
        self.deleting: dict[str, list[str]] = {}  # what still holds each deleted work

    def prune_dropped(self, work: Work, record: Record) -> set[ObjectKey]:
        """Returns the dropped objects that must stay recorded."""
        pruner = Pruner(self._survey, self._claims, record, work)
        return set(pruner.dropped) if self._delivery.holds_back(work.bundle) else self._prune(pruner).remaining

    def _prune(self, pruner: Pruner) -> Pruned:
        if any(map(self._survey.live.get, pruner.dropped)):
            self._writes.allowed()
        pruned = pruner.run()
        self._report.changes += pruned.changes
        return pruned

    def _drain(self, record: Record, work: Work | None) -> list[str]:
        """Release all that a record holds and remove it. Returns what is in the way."""
        pruned = self._prune(Pruner(self._survey, self._claims, record, work))
        if pruned.remaining:
            self._writes.store_objects(
                record, {key: one for key, one in record.objects.items() if key in pruned.remaining}
            )
            return pruned.terminating or ["some of its objects could not be removed"]
        self._report.changed = True
        if self._writes.allowed():
            record.remove(self._spoke)
        self._survey.stored_records.remove(record)
        return []

    def delete_works(self, works: list[Work]) -> None:
        """Dependents first. On a cycle there is no first, so all go."""
        while works:
            free = [work for work in works if not any(work.bundle in other.depends_on for other in works)] or works
            for work in free:
                dependents = (self._survey.all_works[name] for name in self.deleting)
                if holder := next(
                    (one for one in dependents if work.bundle in one.depends_on and one not in free), None
                ):
                    self.deleting[work.name] = [f"work {holder.bundle}, which depends on it, goes first"]
                else:
                    self._delete(work)
            works = [work for work in works if work not in free]

    def _delete(self, work: Work) -> None:
        record = self._survey.records.get(work.name)
        if record and self._delivery.holds_back(work.bundle):
            self.deleting[work.name] = ["the rest of its bundle is not applied yet"]
            return
        if record and (obstacles := self._drain(record, work)):
            self.deleting[work.name] = obstacles
            store_status(self._survey, work, deleting_status(work))
            return
        finalizers = work.body["metadata"].get("finalizers", [])
        if WORK_FINALIZER in finalizers:
            self._report.changed = True
            if self._writes.allowed():
                self._writes.set_finalizers(work, [one for one in finalizers if one != WORK_FINALIZER])

    def evict(self, record: Record, grace: int | None) -> None:
        is_deleted = is_terminating(record.body)
        if grace is None and not is_deleted:
            self._report.warn(
                f"{self._survey.cluster.name} still runs work {record.work_name} (AppliedManifestWork {record.name}), "
                "which this hub did not deliver or no longer has. It is left alone. "
                "Publish the work again, or set hubspoke_evict_after to remove what only it owns."
            )
        elif is_deleted or (seconds_since(record.eviction_start) if record.eviction_start else 0) >= (grace or 0):
            self._survey.live.load({key: one.version for key, one in record.objects.items()}, ())
            self._drain(record, None)
        elif not record.eviction_start:
            self._report.changed = True
            if self._writes.allowed():
                record.store_eviction_start(self._spoke, timestamp())
