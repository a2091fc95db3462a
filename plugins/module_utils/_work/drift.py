"""Telling from metadata alone whether an object needs a write."""

from __future__ import annotations

import hmac
import json

from .._kube.resources import Object
from .._manifest.identity import dig
from .entry import Entry
from .fields import Fields, applied_entry, applied_fields, has_foldable_fields
from .jobs import JobHistory
from .survey import Survey
from .work import Work


def _keyed(work: Work, *facts: object) -> str:
    """Keyed with the work's uid, which only the hub knows, so that a reader of the spoke cannot guess a Secret."""
    return hmac.digest(work.uid.encode(), json.dumps(facts, sort_keys=True).encode(), "sha256").hex()[:16]


def revision_mark(work: Work) -> str:
    return _keyed(work, work.generation)


def content_mark(entry: Entry, obj: Object) -> str:
    return _keyed(entry.work, entry.content, obj["metadata"]["uid"])


def _content_fields(entry: Entry, obj: Object) -> Fields:
    """Our fields, less the owner references, which other works' comings and goings change."""
    fields = dict(applied_fields(obj, entry.strategy.manager))
    fields["f:metadata"] = {key: one for key, one in fields.get("f:metadata", {}).items() if key != "f:ownerReferences"}
    return fields


def fingerprint(entry: Entry, obj: Object, *, autoscaled: bool) -> str:
    """Whoever changes or removes a field of ours takes it out of our managedFields entry. Status writes do not."""
    metadata = obj["metadata"]
    fields, generation = _content_fields(entry, obj), metadata.get("generation")
    if autoscaled or (entry.key.group == "apps" and dig(entry.body, "spec", "replicas") is None):  # scaling is no drift
        fields["f:spec"] = {key: one for key, one in fields.get("f:spec", {}).items() if key != "f:replicas"}
        generation = None
    applied_at = applied_entry(obj, entry.strategy.manager).get("time")
    return _keyed(
        entry.work,
        [entry.content, repr(entry.strategy), autoscaled],
        [metadata["uid"], generation, fields, applied_at],
    )


class Drift:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._remembered = {mark for record in survey.records.values() for mark in record.memory.fingerprints}
        self._matched: dict[Entry, tuple[Object, str]] = {}
        self.jobs = JobHistory(survey.stored_records)

    def needs_write(self, entry: Entry) -> bool:
        if not entry.is_writable:
            return False
        obj = self._survey.live.get(entry.key)
        if obj is None:
            return not self.jobs.has_run(entry)
        if self._survey.changes_owner(entry, obj):
            return True
        if not entry.strategy.updates:
            return False
        if entry.strategy.type == "Update" and has_foldable_fields(obj, entry.identity[:2]):
            return True
        if (plain := fingerprint(entry, obj, autoscaled=False)) in self._remembered:
            self._matched[entry] = obj, plain
            return False
        return not (fingerprint(entry, obj, autoscaled=True) in self._remembered and self.is_autoscaled(entry, obj))

    def is_autoscaled(self, entry: Entry, obj: Object) -> bool:
        return (
            entry.strategy.type == "Update"
            and dig(entry.body, "spec", "replicas") is not None
            and self._survey.autoscalers.target(entry, obj)
        )

    def was_applied(self, entry: Entry, obj: Object) -> bool:
        """Whether this very content has been applied to this object. Remembered only where there are ignoreFields."""
        return content_mark(entry, obj) in self._remembered

    def marks(self, entry: Entry, settled: Object, latest: Object) -> list[str]:
        """What to remember of an object that matched its manifest when it was `settled`."""
        if not entry.strategy.updates:
            return []
        obj, plain = self._matched.get(entry, (None, ""))
        if obj is None or obj is not latest:
            # Another work may have written since. That is no drift unless it took one of our fields.
            obj = latest if _content_fields(entry, latest) == _content_fields(entry, settled) else settled
            plain = fingerprint(entry, obj, autoscaled=False)
            if plain not in self._remembered and self.is_autoscaled(entry, obj):
                plain = fingerprint(entry, obj, autoscaled=True)
        return [plain, content_mark(entry, obj)] if entry.strategy.ignore_fields else [plain]
