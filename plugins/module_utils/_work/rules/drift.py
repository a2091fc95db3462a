"""Detect drift: tell from metadata alone whether an object needs a write."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..._kube.resources import Object
from ..._manifest.identity import ADOPTING_KINDS, dig
from ..model.entry import Entry
from ..model.record import Record
from ..model.work import Work
from .blanks import with_blank_keys
from .fields import Fields, applied_entry, applied_fields
from .jobs import JobHistory
from .managers import Named
from .ownership import Ownership
from .takeover import Takeover


def generation_mark(work: Work, distance: int = 0) -> str:
    return work.mark(work.generation + distance)


def has_applied(record: Record, work: Work) -> bool:
    """Tell whether the content of the work's current generation has been applied in full."""
    return record.memory.applied in (generation_mark(work), generation_mark(work, -work.is_resealed))


def content_mark(entry: Entry, obj: Object) -> str:
    return entry.work.mark(entry.content, obj["metadata"]["uid"])


def _content_fields(entry: Entry, obj: Object) -> Fields:
    """Return our fields without the owner references, which change as other works come and go."""
    fields = dict(applied_fields(obj, entry.strategy.manager))
    fields["f:metadata"] = {key: one for key, one in fields.get("f:metadata", {}).items() if key != "f:ownerReferences"}
    return with_blank_keys(fields, entry.body, obj, entry.strategy.manager)


def fingerprint(entry: Entry, obj: Object, *, autoscaled: bool) -> str:
    """Hash a manifest with the object's metadata, so that drift changes the result.

    Whoever changes or removes a field of ours takes it out of our managedFields entry. Status writes do not.
    """
    metadata = obj["metadata"]
    fields, generation = _content_fields(entry, obj), metadata.get("generation")
    has_no_count = entry.key.group == "apps" and dig(entry.manifest, "spec", "replicas") is None
    if autoscaled or has_no_count:  # scaling is no drift
        fields["f:spec"] = {key: one for key, one in fields.get("f:spec", {}).items() if key != "f:replicas"}
        generation = None
    applied_at = applied_entry(obj, entry.strategy.manager).get("time")
    return entry.work.mark(
        [entry.content, repr(entry.strategy), autoscaled],
        [metadata["uid"], generation, fields, applied_at],
    )


def _pod_edits(entry: Entry, takeover: Takeover) -> list[Fields] | None:
    return takeover.pod_edits if entry.identity[:2] in ADOPTING_KINDS and entry.strategy.type == "Update" else None


def _sealed(entry: Entry, plain: str, pod_edits: list[Fields] | None) -> str:
    """Extend a workload's fingerprint with the manual edits that it may keep until its next write.

    The first release stored plain ones, and left such edits. Undoing them would make an upgrade restart pods.
    """
    return plain if pod_edits is None else entry.work.mark(plain, pod_edits)


class Drift:
    """This detects drift by comparing objects with the fingerprints that were stored when they were last applied."""

    def __init__(
        self,
        records: Iterable[Record],
        jobs: JobHistory,
        has_autoscaler: Callable[[Entry, Object], bool],
        managers: Named = None,
    ) -> None:
        self._remembered = {mark for record in records for mark in record.memory.fingerprints}
        self._matched: dict[Entry, tuple[Object, str]] = {}
        self._has_autoscaler = has_autoscaler
        self.jobs = jobs
        self.managers = managers

    def takeover(self, entry: Entry, obj: Object) -> Takeover:
        return Takeover(
            obj, entry.identity, self.managers, succeeds_helm=bool(entry.render and entry.render.succeeds_helm)
        )

    def needs_write(self, entry: Entry, obj: Object | None, ownership: Ownership) -> bool:
        """Tell whether the object of a writable manifest must be created or updated."""
        if obj is None:
            return not self.jobs.has_run(entry)
        if ownership.changes(entry, obj):
            return True
        if not entry.strategy.updates:
            return False
        pod_edits = None
        if entry.strategy.type == "Update":
            takeover = self.takeover(entry, obj)
            pod_edits = _pod_edits(entry, takeover)
            if takeover.edits != (pod_edits or []):
                return True
        for autoscaled in (False, True):
            plain = fingerprint(entry, obj, autoscaled=autoscaled)
            sealed = _sealed(entry, plain, pod_edits)
            if not self._remembered.isdisjoint((plain, sealed)):
                if not autoscaled:
                    self._matched[entry] = obj, sealed
                return autoscaled and not self.is_autoscaled(entry, obj)
        return True

    def is_autoscaled(self, entry: Entry, obj: Object) -> bool:
        return (
            entry.strategy.type == "Update"
            and dig(entry.body, "spec", "replicas") is not None
            and self._has_autoscaler(entry, obj)
        )

    def was_applied(self, entry: Entry, obj: Object) -> bool:
        """Tell whether this exact content has been applied to this object. That is stored only with ignoreFields."""
        return content_mark(entry, obj) in self._remembered

    def marks(self, entry: Entry, settled: Object, latest: Object) -> list[str]:
        """Return the fingerprints to store for an object that matched its manifest when it was `settled`."""
        if not entry.strategy.updates:
            return []
        obj, plain = self._matched.get(entry, (None, ""))
        if obj is None or obj is not latest:
            # Another work may have written since. That is no drift unless it took one of our fields.
            obj = latest if _content_fields(entry, latest) == _content_fields(entry, settled) else settled
            pod_edits = _pod_edits(entry, self.takeover(entry, obj))
            plain = _sealed(entry, fingerprint(entry, obj, autoscaled=False), pod_edits)
            if plain not in self._remembered and self.is_autoscaled(entry, obj):
                plain = _sealed(entry, fingerprint(entry, obj, autoscaled=True), pod_edits)
        return [plain, content_mark(entry, obj)] if entry.strategy.ignore_fields else [plain]
