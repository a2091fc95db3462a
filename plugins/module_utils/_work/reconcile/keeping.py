"""Write a sync's bookkeeping: finalizers and status on the hub, and AppliedManifestWorks on the spoke."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._hub.api import RECORDS, WORK_FINALIZER, WORKS
from ..._hub.definitions import RECORD_CRD
from ..._hub.install import install
from ..._kube.resources import CRDS, Object
from ..._manifest.changes import Report
from ..._manifest.identity import ObjectKey, dig
from ..model.annotations import PROMOTED
from ..model.bundle import revision_of
from ..model.record import Memory, Record, Recorded, Seen
from ..model.scope import Scope
from ..model.work import Work
from ..publish.listing import list_works, versions_of
from ..rules.drift import generation_mark
from ..rules.jobs import is_job, job_mark, observe_run
from ..spoke import records
from ..spoke.delivery import Delivery
from ..spoke.surveying import Surveyed
from ..spoke.writes import DryRuns, Writes
from ..status.storing import store_status
from .session import Session


class StaleSurveyError(Exception):
    """The live state has changed since it was read, so the iteration must start over."""


class Keeper:
    """Write the finalizers, statuses and AppliedManifestWorks of one sync iteration."""

    def __init__(self, session: Session, surveyed: Surveyed, scope: Scope, report: Report) -> None:
        self._session = session
        self._survey, self._live = surveyed.survey, surveyed.live
        self.cluster = session.cluster
        self.surveyed = surveyed
        self.scope = scope
        self.report = report
        self.writes = (DryRuns if self.cluster.check else Writes)(self._live, self._claim)

    def _claim(self) -> None:
        def state(works: Mapping[str, Work], stored: list[Record]) -> object:
            return versions_of(works), {record.name: record.version for record in stored}

        paused = self._session.paused
        if self._session.hold_lease() and (
            paused != self._session.paused
            or state(self._survey.all_works, self._survey.stored_records)
            != state(
                list_works(self.cluster, metadata_only=True), records.list_records(self._live.spoke, metadata_only=True)
            )
        ):
            raise StaleSurveyError

    def set_finalizers(self, work: Work, finalizers: list[str]) -> None:
        def write() -> None:
            metadata = {"resourceVersion": work.body["metadata"]["resourceVersion"], "finalizers": finalizers}
            path = WORKS.path(self.cluster.name, work.name)
            stored = self.cluster.hub.merge_patch(
                path, {"metadata": metadata}, manager="work-agent", metadata_only=True
            )
            work.take_metadata(stored)

        self.writes.make(write)

    def store_status(self, work: Work, status: Object) -> bool:
        return store_status(self.cluster.hub, self.writes, work, status)

    def store_objects(self, record: Record, objects: dict[ObjectKey, Recorded]) -> None:
        if objects != record.objects:
            self.writes.make(records.store_objects, self._live.spoke, record, objects)

    def open_record(self, work: Work) -> None:
        """Give a work its finalizer and its AppliedManifestWork, before any of its objects exists."""
        record, spoke, agent_id = self._survey.records[work.name], self._live.spoke, self._session.verified().agent_id
        finalizers = work.body["metadata"].get("finalizers", [])
        if WORK_FINALIZER not in finalizers:
            self.set_finalizers(work, [*finalizers, WORK_FINALIZER])
        if not record.version:
            self.report.changed = True
            self.writes.make(self._create, record)
        if record.agent_id != agent_id:
            self.writes.make(records.store_agent, spoke, record, agent_id)
        if record.eviction_start:
            self.writes.make(records.store_eviction_start, spoke, record, None)

    def _create(self, record: Record) -> None:
        if not (self._survey.stored_records or self._live.discovery.by_plural(RECORDS.group, RECORDS.plural)):
            install(self._live.spoke, CRDS, RECORD_CRD, check=False)
        records.create_record(self._live.spoke, record)
        self._survey.stored_records.append(record)

    def announce(self, work: Work, delivery: Delivery, adoptions: Mapping[str, int]) -> None:
        """List each object in the AppliedManifestWork before it is written, and note which ones are adopted."""
        record = self._survey.records[work.name]
        self._note(record, record.memory, replace(record.seen, adopted={**record.seen.adopted, **adoptions}))
        objects = record.objects
        for entry in delivery.due:
            if entry.work is work:
                uid = "" if entry.may_recreate else dig(self._live.get(entry.key), "metadata", "uid") or ""
                objects[entry.key] = Recorded(entry.served.version, uid)
        self.store_objects(record, objects)

    def remember(self, work: Work, delivery: Delivery, remaining: set[ObjectKey], *, is_repair: bool = False) -> None:
        """Record what the iteration has left on the spoke. `remaining` are no longer listed, but not pruned yet."""
        record = self._survey.records[work.name]
        recorded = record.objects
        objects = {key: recorded[key] for key in remaining}
        for entry in self._survey.entries[work.name]:
            if (entry.is_helm_hook and entry.key not in recorded) or entry.is_borrowed:
                continue
            if obj := self._live.get(entry.key):
                objects[entry.key] = Recorded(entry.resource_meta["version"], obj["metadata"]["uid"])
            elif entry.key in recorded and (self._live.why_unknown(entry.key) or entry.key in delivery.uncertain):
                objects[entry.key] = recorded[entry.key]
        self.store_objects(record, objects)
        parts = [one for one in self._survey.active if one.bundle == work.bundle]
        entries = self._survey.entries_of(parts)
        is_applied = not (is_repair or any(entry in delivery.holds for entry in entries))
        uids = {one.uid for one in objects.values()}
        seen = replace(record.seen, adopted={uid: one for uid, one in record.seen.adopted.items() if uid in uids})
        memory = self._memory(work, delivery, is_applied=is_applied)
        if memory != record.memory and not is_repair:
            has_begun = is_applied or any(entry in delivery.changes for entry in entries)
            seen = replace(self._having_seen(work, seen), revision=revision_of(parts) if has_begun else seen.revision)
        self._note(record, memory, seen)

    def witness_removals(self, removed: list[Work]) -> None:
        """Note the number of a release that only removes works on an AppliedManifestWork that stays."""
        for project in {work.project for work in removed}:
            staying = [work for work in self._survey.active if work.project == project and not work.asks_for(PROMOTED)]
            for work in staying[:1]:
                record = self._survey.records[work.name]
                self._note(record, record.memory, self._having_seen(work, record.seen))

    def _having_seen(self, work: Work, seen: Seen) -> Seen:
        stack = self._session.stacks.readable.get(work.project) if self._session.request.history else None
        latest = stack.latest if stack and not work.asks_for(PROMOTED) else 0
        return replace(seen, hub=self._session.verified().hub_id, release=work.release, latest=latest)

    def _note(self, record: Record, memory: Memory, seen: Seen) -> None:
        if (memory, seen) != (record.memory, record.seen):
            self.writes.make(records.store_notes, self._live.spoke, record, memory, seen)

    def _memory(self, work: Work, delivery: Delivery, *, is_applied: bool) -> Memory:
        drift, earlier = self.surveyed.drift, self._survey.records[work.name].memory
        # Going back to the manifest that is still running must not run its Jobs again.
        fingerprints, jobs = [], {} if is_applied else dict(earlier.jobs)
        for entry in self._survey.entries[work.name]:
            obj, settled = self._live.get(entry.key), delivery.settled(entry)
            is_delivered = entry.is_writable and entry not in delivery.holds
            if is_delivered and obj and settled:
                fingerprints += drift.marks(entry, settled, obj)
            if obj is None and drift.jobs.has_run(entry):
                self.surveyed.examiner.job_outcome(entry)
            if is_job(entry) and (run := observe_run(obj) if obj and is_delivered else drift.jobs.run_of(entry)):
                jobs[job_mark(entry)] = run
        return Memory(generation_mark(work) if is_applied else earlier.applied, sorted(fingerprints), jobs)
