"""Letting go of the objects that a record holds and its work no longer lists. Deleting is the last resort."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from .._hub.api import annotation
from .._kube.errors import ApiError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.changes import Change, Outcome
from .._manifest.identity import ObjectKey, dig, is_terminating
from .._manifest.order import tier, wave
from .entry import Entry
from .record import Record, owner_uids, record_owners, set_record_owners
from .refusals import is_lost_race
from .survey import Survey
from .work import Work

_ATTEMPTS = 5


@dataclass
class Pruned:
    changes: list[Change] = field(default_factory=list)
    remaining: set[ObjectKey] = field(default_factory=set)  # stay in the record
    terminating: list[str] = field(default_factory=list)


class Claims:
    """What the works on the hub still list, in any of the ways that one object can be spelt."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._entries = [entry for entries in survey.entries.values() for entry in entries]

    @cached_property
    def _by_uid(self) -> dict[str, Entry]:
        found = ((self._survey.live.get(entry.key), entry) for entry in self._entries)
        return {obj["metadata"]["uid"]: entry for obj, entry in found if obj}

    @cached_property
    def _unresolved(self) -> dict[tuple[str, str], Entry]:
        return {(entry.key.namespace, entry.key.name): entry for entry in self._entries if entry.resource is None}

    @cached_property
    def _in_transit(self) -> set[tuple[str, str, str]]:
        moving = (one for work in self._survey.all_works.values() for one in work.handing_over)
        return {(one.group, one.kind, one.name) for one in moving}

    def listing(self, key: ObjectKey, obj: Object) -> list[Entry]:
        if exact := self._survey.claims.get(key):
            return exact
        # A manifest that we could not resolve, such as one with a mistyped apiVersion, may well mean this object.
        likely = self._by_uid.get(obj["metadata"]["uid"]) or next(
            (
                entry
                for (namespace, name), entry in self._unresolved.items()
                if name in (key.name, "") and (namespace in (key.namespace, "") or not key.namespace)
            ),
            None,
        )
        return [likely] if likely else []

    def is_in_transit(self, key: ObjectKey, kind: str) -> bool:
        return (key.group, kind, key.name) in self._in_transit

    def dependent(self, key: ObjectKey) -> Entry | None:
        """An entry whose object would go down with this Namespace or CRD."""
        if key[:2] == ("", "namespaces"):
            return next((entry for entry in self._entries if entry.key.namespace == key.name), None)
        if key[:2] == ("apiextensions.k8s.io", "customresourcedefinitions"):
            return next((one for one in self._entries if f"{one.key.plural}.{one.key.group}" == key.name), None)
        return None


class Pruner:
    def __init__(self, survey: Survey, claims: Claims, record: Record, work: Work | None) -> None:
        """`work` is None for a record whose work has vanished."""
        self._survey = survey
        self._claims = claims
        self._record = record
        self._recorded = record.objects
        self._work = work
        self._is_final = work is None or work.deleting
        self._dry_run = survey.cluster.check
        self._result = Pruned()
        listed = set() if work is None else {entry.key for entry in survey.entries.get(work.name, ())}
        self.dropped = [key for key in self._recorded if key not in listed]

    def run(self) -> Pruned:
        live = self._survey.live
        for key in self.dropped:
            if doubt := live.why_unknown(key):
                self._stay(key, Outcome.FAILED, f"cannot tell whether it is gone, so it stays recorded: {doubt}")
        present = sorted(filter(live.get, self.dropped), key=self._rank, reverse=True)
        for _, same_wave in groupby(present, key=lambda key: self._rank(key)[0]):
            if self._result.terminating:  # a later wave is still going
                self._result.remaining.update(same_wave)
                continue
            for _, keys in groupby(same_wave, key=self._rank):
                parallel_map(self._release, list(keys))
        self._result.changes.sort(key=lambda change: (-tier(change.kind), change.subject))
        return self._result

    def _rank(self, key: ObjectKey) -> tuple[int, int]:
        kind = self._survey.live.resource(key).kind
        if kind in ("Namespace", "CustomResourceDefinition"):  # whatever its own wave, it takes others with it
            return self._first_wave, tier(kind)
        return wave(self._survey.live.get(key) or {}), tier(kind)

    @cached_property
    def _first_wave(self) -> int:
        return min(wave(obj) for key in self.dropped if (obj := self._survey.live.get(key)))

    def _release(self, key: ObjectKey) -> None:
        live = self._survey.live
        resource, obj = live.resource(key), live.get(key)
        for attempt in range(_ATTEMPTS):
            try:
                if obj is not None:
                    self._decide(key, obj)
                return
            except ApiError as error:
                if not (is_lost_race(error) or error.code == 404) or attempt == _ATTEMPTS - 1:
                    self._stay(key, Outcome.FAILED, f"could not be removed: {error}")
                    return
            obj = live.reread(key, resource)

    def _decide(self, key: ObjectKey, obj: Object) -> None:
        owners = record_owners(obj)
        heirs = self._claims.listing(key, obj)
        if self._record.uid not in owner_uids(owners):
            self._report(key, Outcome.KEPT, _listed_by(heirs) or "the work does not own it")
        elif not self._is_final and self._is_awaiting_heir(key, obj, heirs):
            self._stay(key, Outcome.KEPT, _listed_by(heirs) or "it is moving to another work")
        elif reason := _listed_by(heirs) or self._why_spared(key, obj):
            self._disown(key, obj)
            self._report(key, Outcome.KEPT, reason)
        elif is_terminating(obj):
            self._await_end(key, obj)
        else:
            self._delete(key, obj)

    def _is_awaiting_heir(self, key: ObjectKey, obj: Object, heirs: list[Entry]) -> bool:
        """Held until the work that wants it can take it, so that it never ends up with no owner."""
        if not heirs:
            return self._claims.is_in_transit(key, self._survey.live.resource(key).kind)
        wanting = [one for one in heirs if one.strategy.type != "ReadOnly" and not one.work.orphans(key)]
        return bool(wanting) and not owner_uids(self._survey.wanted_owners(key, obj)) - {self._record.uid}

    def _why_spared(self, key: ObjectKey, obj: Object) -> str:
        if self._recorded[key].uid not in ("", obj["metadata"]["uid"]):
            return "someone else has replaced it"
        if self._work and self._work.orphans(key):
            return "orphaned"
        if annotation(obj, "helm.sh/resource-policy") == "keep":
            return "its helm.sh/resource-policy is keep"
        existing = {record.uid: record for record in self._survey.stored_records if record.uid != self._record.uid}
        if other := next((existing[uid] for uid in owner_uids(record_owners(obj)) if uid in existing), None):
            return f"work {other.work_name} also owns it"
        if entry := self._claims.dependent(key):
            return f"work {entry.work.name} needs it for {entry.identity}"
        if self._claims.is_in_transit(key, self._survey.live.resource(key).kind):
            return "it is moving to another work"
        return ""

    def _disown(self, key: ObjectKey, obj: Object) -> None:
        resource = self._survey.live.resource(key)
        owners = [one for one in self._survey.wanted_owners(key, obj) if one["uid"] != self._record.uid]
        if self._dry_run:
            after = {**obj, "metadata": {**obj["metadata"], "ownerReferences": owners}}
        else:
            after = set_record_owners(self._survey.cluster.spoke, resource.path(key.namespace, key.name), obj, owners)
        self._survey.live.note(key, resource, after, whole=not self._dry_run)

    def _delete(self, key: ObjectKey, obj: Object) -> None:
        live = self._survey.live
        resource = live.resource(key)
        before = live.whole(key) if self._survey.cluster.diff else None
        # The version too: had someone disowned the object since we looked, it would no longer be ours to delete.
        left = self._survey.cluster.spoke.delete(
            resource.path(key.namespace, key.name),
            uid=obj["metadata"]["uid"],
            resource_version=obj["metadata"]["resourceVersion"],
            dry_run=self._dry_run,
        )
        reason = "its work was deleted" if self._is_final else "no longer listed"
        self._report(key, Outcome.DELETED, reason).showing(before, None)
        if left and not self._dry_run:
            self._await_end(key, left)

    def _await_end(self, key: ObjectKey, obj: Object) -> None:
        finalizers = ", ".join(dig(obj, "metadata", "finalizers") or ())
        subject = self._change(key, Outcome.DELETED, "").subject
        self._result.terminating.append(f"{subject} is terminating" + (f", held by {finalizers}" if finalizers else ""))
        self._result.remaining.add(key)

    def _stay(self, key: ObjectKey, outcome: Outcome, reason: str) -> None:
        self._result.remaining.add(key)
        self._report(key, outcome, reason)

    def _report(self, key: ObjectKey, outcome: Outcome, reason: str) -> Change:
        change = self._change(key, outcome, reason)
        self._result.changes.append(change)
        return change

    def _change(self, key: ObjectKey, outcome: Outcome, reason: str) -> Change:
        kind = self._survey.live.resource(key).kind if self._survey.live.get(key) else key.plural
        api_version = f"{key.group}/{self._recorded[key].version}".lstrip("/")
        return Change(api_version, kind, key.namespace, key.name, outcome, reason, self._record.work_name)


def _listed_by(heirs: list[Entry]) -> str:
    return f"work {heirs[0].work.name} lists it" if heirs else ""
