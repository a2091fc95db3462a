"""One round of a pass: record, apply, prune, remember, report. Each step is safe to be the last."""

from __future__ import annotations

from dataclasses import dataclass

from .._hub.api import RECORDS, WORK_FINALIZER, WORKS, label
from .._hub.definitions import RECORD_CRD
from .._hub.install import install
from .._hub.lease import Lease
from .._kube.resources import CRDS
from .._manifest.changes import Change, Outcome, Report
from .._manifest.conditions import find, is_true, seconds_since
from .._manifest.identity import dig, identify
from .._watcher.objects import evaluate_watchers
from .._watcher.schema import WATCHER_CRD, WATCHERS
from .delivery import Delivery
from .drift import Drift, revision_mark
from .entry import Entry
from .executor import fail_forbidden
from .jobs import is_job, job_mark, observe_run
from .observation import Observer
from .record import Memory, Record, Recorded
from .removal import Removal
from .status import applied_status, store_status
from .survey import Survey
from .work import RECREATE, Work
from .writes import StaleSurveyError, Writes

EXPIRED = "complete, and its ttlSecondsAfterFinished is over"
_REPLICA_SET = "work.open-cluster-management.io/manifestworkreplicaset"


@dataclass(frozen=True)
class Policy:
    observe: bool  # write the second half of the status too
    watcher_crd: bool = False  # install it even if no work lists a Watcher
    evict_after: int | None = None  # seconds; None keeps stray records for ever


class Round:
    def __init__(self, survey: Survey, policy: Policy, report: Report, lease: Lease) -> None:
        self.survey = survey
        self._policy = policy
        self._report = report
        self._writes = Writes(survey, lease)
        self._spoke = survey.cluster.spoke
        self._check = survey.cluster.check
        if policy.watcher_crd:
            survey.provide_watchers()
        survey.look(observe=policy.observe)
        fail_forbidden(self._spoke, (entry for work in survey.active for entry in survey.entries[work.name]))
        self._drift = Drift(survey)
        self._delivery = Delivery(survey, self._drift)
        self.removal = Removal(survey, self._delivery, self._writes, report)

    def run(self) -> Round:
        survey = self.survey
        self._delivery.preflight()
        for work in survey.active:
            self._prepare(work)
        if survey.provided:
            self._report.changes.append(install(self._spoke, CRDS, WATCHER_CRD, check=not self._writes.allowed()))
        if self._delivery.due:
            self._writes.allowed()
        try:
            self._delivery.apply()
        finally:
            self._report.changes += self._delivery.changes.values()
        for watcher in evaluate_watchers(self._spoke, survey.discovery, self._report, self._writes.allowed):
            survey.live.note(identify(watcher).key(WATCHERS.plural), WATCHERS, watcher)
        for work in survey.works:
            if survey.is_active(work):
                self._finish(work)
            elif not work.deleting:
                self._report.changes += map(self._outcome, survey.entries[work.name])
        self.removal.delete_works([work for work in survey.works if work.deleting])
        for record in survey.strays:
            self.removal.evict(record, self._policy.evict_after)
        staying = [work for work in survey.works if not work.deleting]
        has_reopened = [self._store_status(work) for work in staying]
        has_expired = [self._expire(work) for work in staying]
        if any(has_reopened + has_expired) and not self._check:
            raise StaleSurveyError
        return self

    def _prepare(self, work: Work) -> None:
        """Before any object exists, the work has its finalizer and the record names the object."""
        survey, record = self.survey, self.survey.records[work.name]
        finalizers = work.body["metadata"].get("finalizers", [])
        if WORK_FINALIZER not in finalizers and self._writes.allowed():
            self._writes.set_finalizers(work, [*finalizers, WORK_FINALIZER])
        if not record.version:
            self._report.changed = True
            if self._writes.allowed():
                if not (survey.stored_records or survey.discovery.by_plural(RECORDS.group, RECORDS.plural)):
                    install(self._spoke, CRDS, RECORD_CRD, check=False)
                record.create(self._spoke)
                survey.stored_records.append(record)
        if dig(record.body, "spec", "agentID") != survey.binding.agent_id and self._writes.allowed():
            record.store_agent(self._spoke, survey.binding.agent_id)
        if record.eviction_start and self._writes.allowed():
            record.store_eviction_start(self._spoke, None)
        objects = record.objects
        for entry in self._delivery.due:
            if entry.work is work:
                uid = "" if work.asks_for(RECREATE) else dig(survey.live.get(entry.key), "metadata", "uid") or ""
                objects[entry.key] = Recorded(entry.served.version, uid)
        self._writes.store_objects(record, objects)

    def _finish(self, work: Work) -> None:
        survey, record = self.survey, self.survey.records[work.name]
        entries = survey.entries[work.name]
        self._report.changes += [self._outcome(entry) for entry in entries if entry not in self._delivery.changes]
        remaining = self.removal.prune_dropped(work, record)
        recorded = record.objects
        objects = {key: recorded[key] for key in remaining}
        for entry in entries:
            if obj := survey.live.get(entry.key):
                objects[entry.key] = Recorded(entry.resource_meta["version"], obj["metadata"]["uid"])
            elif entry.key in recorded and (
                survey.live.why_unknown(entry.key) or entry.key in self._delivery.uncertain
            ):
                objects[entry.key] = recorded[entry.key]
        self._writes.store_objects(record, objects)
        memory = self._memory(work, record)
        if memory != record.memory and self._writes.allowed():
            record.store_memory(self._spoke, memory)

    def _outcome(self, entry: Entry) -> Change:
        """Of an entry that was not written."""
        if entry.complete:
            return entry.change(Outcome.KEPT, "complete, so no longer applied")
        if entry.fault or entry.waiting:
            has_failed = entry.fault and not entry.withheld
            return entry.change(Outcome.FAILED if has_failed else Outcome.KEPT, entry.fault or entry.waiting)
        if entry.resource is None:  # only a plan gets here
            return entry.change(Outcome.CREATED, "once an earlier wave has installed its kind")
        if entry.strategy.updates and self.survey.live.get(entry.key):
            return entry.change(Outcome.UNCHANGED, "matches its manifest")
        if entry.strategy.type != "ReadOnly" and self._drift.jobs.has_run(entry):
            return entry.change(Outcome.UNCHANGED, "the Job has already run")
        return entry.change(Outcome.UNCHANGED, f"its strategy is {entry.strategy.type}")

    def _memory(self, work: Work, record: Record) -> Memory:
        entries = self.survey.entries[work.name]
        parts = [one for one in self.survey.active if one.bundle == work.bundle]
        is_applied = not any(one.fault or one.waiting for part in parts for one in self.survey.entries[part.name])
        memory = Memory(revision_mark(work) if is_applied else record.memory.applied)
        for entry in entries:
            obj, settled = self.survey.live.get(entry.key), self._delivery.settled(entry)
            is_delivered = entry.is_writable and not entry.waiting
            if is_delivered and obj and settled:
                memory.fingerprints += self._drift.marks(entry, settled, obj)
            if obj is None and self._drift.jobs.has_run(entry):
                self._drift.jobs.outcome(entry, self._spoke)
            if is_job(entry) and (run := observe_run(obj) if obj and is_delivered else self._drift.jobs.run_of(entry)):
                memory.jobs[job_mark(entry)] = run
        if not is_applied:  # going back to the manifest that is still running must not run its Jobs again
            memory.jobs = {**record.memory.jobs, **memory.jobs}
        memory.fingerprints.sort()
        return memory

    def _store_status(self, work: Work) -> bool:
        """True if something that was skipped as Complete turns out not to be."""
        survey, entries = self.survey, self.survey.entries[work.name]
        status = applied_status(work, entries) if survey.is_active(work) else work.status
        if self._policy.observe and "resourceStatus" in status and (work.complete or not self._check):
            status = Observer(survey, self._drift.jobs, work).observed(status)
        store_status(survey, work, status)
        if any(
            config.get("feedbackScrapeType") == "Watch" for config in dig(work.body, "spec", "manifestConfigs") or ()
        ):
            self._report.warn(f"Work {work.name} asks for feedbackScrapeType Watch; feedback is read once per pass.")
        if not survey.is_active(work):
            return not work.complete
        return any(
            entry.complete and not is_true(work.manifest_statuses[entry.ordinal], "Complete") for entry in entries
        )

    def _expire(self, work: Work) -> bool:
        ttl = dig(work.body, "spec", "deleteOption", "ttlSecondsAfterFinished")
        if ttl is None or not work.complete or label(work.body, _REPLICA_SET):
            return False
        if seconds_since(find(work.status, "Complete")["lastTransitionTime"]) < ttl:
            return False
        cluster = self.survey.cluster
        if self._writes.allowed():
            version = work.body["metadata"]["resourceVersion"]
            cluster.hub.delete(WORKS.path(cluster.name, work.name), uid=work.uid, resource_version=version)
        self._report.changes.append(Change.of(WORKS, cluster.name, work.name, Outcome.DELETED, EXPIRED))
        return True
