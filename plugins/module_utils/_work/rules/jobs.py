"""Remember the runs of Jobs, so that one that has run and been cleaned up is not run again."""

from __future__ import annotations

from collections.abc import Iterable

from ..._kube.resources import Object
from ..._manifest.conditions import is_true, seconds_since
from ..._manifest.identity import JOB, dig
from ..model.annotations import PROMOTED
from ..model.entry import Entry
from ..model.record import Record

JOBS = ("batch", "jobs")
# A promoted Job was running before any sync saw it.
_BEFORE_PROMOTION = {"uid": "unknown", "created": "1970-01-01T00:00:00Z", "outcome": ""}
_BEFORE_ROLLBACK = {**_BEFORE_PROMOTION, "outcome": "Complete"}


def is_job(entry: Entry) -> bool:
    return entry.identity[:2] == JOB and entry.resource is not None


def job_mark(entry: Entry) -> str:
    return entry.content[:16]


def outcome_annotation(entry: Entry) -> str:
    """Name the AppliedManifestWork annotation with which a person confirms that a Job completed unobserved."""
    return f"hubspoke.k8s/job-{job_mark(entry)}"


def is_restored_job(entry: Entry) -> bool:
    """Tell whether a Job had completed before a rollback brought its manifest back."""
    return is_job(entry) and job_mark(entry) in entry.work.finished_jobs


class JobHistory:
    """This tracks the runs of Jobs by content, across all works, so that it holds for a Job that changes works."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._runs: dict[str, Object] = {}
        self._confirmed: set[str] = set()
        self._records: dict[str, str] = {}
        for record in records:
            self._records[record.work_name] = record.name
            self._runs |= record.memory.jobs
            annotations = dig(record.body, "metadata", "annotations") or {}
            self._confirmed.update(key for key, value in annotations.items() if value == "Complete")

    def record_of(self, entry: Entry) -> str:
        """Return the name of the work's AppliedManifestWork, or of any other while that is not stored."""
        return self._records.get(entry.work.name) or min(self._records.values(), default="")

    def is_confirmed(self, entry: Entry) -> bool:
        """Tell whether a person has said that this Job completed."""
        return outcome_annotation(entry) in self._confirmed

    def run_of(self, entry: Entry) -> Object:
        if not is_job(entry):
            return {}
        if is_restored_job(entry):
            return _BEFORE_ROLLBACK
        return self._runs.get(job_mark(entry), _BEFORE_PROMOTION if entry.work.asks_for(PROMOTED) else {})

    def has_run(self, entry: Entry) -> bool:
        """Tell whether an absent Job has already run.

        One that went before its TTL was deleted by hand, to run again.
        """
        run = self.run_of(entry)
        if not run or run["outcome"] == "Complete":
            return bool(run)
        ttl = dig(entry.manifest, "spec", "ttlSecondsAfterFinished")
        may_have_run = run["outcome"] == "Failed" or not dig(entry.manifest, "spec", "suspend")
        return isinstance(ttl, int) and may_have_run and seconds_since(run["created"]) >= ttl

    def learn(self, entry: Entry, outcome: str) -> None:
        self._runs[job_mark(entry)] = {**self.run_of(entry), "outcome": outcome}


def observe_run(job: Object) -> Object:
    outcome = next((kind for kind in ("Complete", "Failed") if is_true(job.get("status"), kind)), "")
    return {"uid": job["metadata"]["uid"], "created": job["metadata"]["creationTimestamp"], "outcome": outcome}
