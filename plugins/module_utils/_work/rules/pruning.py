"""Decide whether an object that its work no longer lists may be deleted. Deleting is the last resort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ..._kube.resources import CRDS, Object
from ..._manifest.argo import NO_DELETE, NO_PRUNE, sync_options
from ..._manifest.builtin import is_built_in
from ..._manifest.changes import Code
from ..._manifest.identity import Identity, ObjectKey, dig, is_terminating
from ..._manifest.order import LAST_TIER, tier, wave
from ..._manifest.protection import why_kept
from ..._memo import cached_property
from ..model.entry import Entry
from ..model.record import Record, owner_uids, record_owners
from ..model.survey import Survey
from ..model.work import Work
from .ownership import Ownership


class Fate(Enum):
    """These are the actions that pruning can take on an object."""

    FORGET = auto()  # it is untracked, and otherwise untouched
    HOLD = auto()  # it stays tracked and owned, for now
    LET_GO = auto()  # it is orphaned: it loses this owner, and runs on
    AWAIT = auto()  # it is already being deleted
    DELETE = auto()


class Decision(NamedTuple):
    """A prune decision is an action with its reason."""

    fate: Fate
    reason: str = ""
    is_built_in: bool = False
    code: Code = Code.NONE


@dataclass(frozen=True)
class Holder:
    """This is an AppliedManifestWork whose objects are being pruned, with its work."""

    record: Record
    work: Work | None  # whose options apply; None if it has vanished
    is_final: bool  # the AppliedManifestWork is deleted too

    @cached_property
    def uids(self) -> dict[ObjectKey, str]:
        return {key: recorded.uid for key, recorded in self.record.objects.items()}


class PruneGuards:
    """This applies the prune guards in order, to decide what happens to each object."""

    def __init__(self, survey: Survey, ownership: Ownership) -> None:
        self._survey = survey
        self._ownership = ownership
        self._entries = [entry for entries in survey.entries.values() for entry in entries]

    def decide(self, holder: Holder, key: ObjectKey, kind: str, obj: Object, recorded_uid: str) -> Decision:
        heirs = self._heirs(key, obj)
        listed = f"work {heirs[0].work.name} lists it" if heirs else ""
        moving = "it is moving to another work" if (key.group, kind, key.name) in self._in_transit else ""
        is_owner = holder.record.uid in owner_uids(record_owners(obj))
        if is_built_in(Identity(key.group, kind, key.namespace, key.name), obj):
            return Decision(
                Fate.LET_GO if is_owner else Fate.FORGET, "the cluster makes it for itself", is_built_in=True
            )
        if key in holder.record.inherited:
            if reason := self._why_spared(holder, key, obj):
                return Decision(Fate.FORGET, reason)
            return (
                Decision(Fate.AWAIT) if is_terminating(obj) else Decision(Fate.DELETE, "only the Helm release had it")
            )
        if not is_owner:
            return Decision(Fate.FORGET, listed or "the work does not own it")
        if not holder.is_final and (self._lacks_heir(holder, key, obj, heirs) if heirs else moving):
            return Decision(Fate.HOLD, listed or moving)
        if recorded_uid not in ("", obj["metadata"]["uid"]):
            return Decision(Fate.LET_GO, listed or "someone else has replaced it")
        if reason := listed or self._why_spared(holder, key, obj) or moving:
            return Decision(Fate.LET_GO, reason)
        if is_terminating(obj):
            return Decision(Fate.AWAIT)
        return Decision(Fate.DELETE, "its work was deleted" if holder.is_final else "no longer listed")

    def _heirs(self, key: ObjectKey, obj: Object) -> Sequence[Entry]:
        """Return the manifests on the hub that still list an object, however they spell it."""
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

    def _lacks_heir(self, holder: Holder, key: ObjectKey, obj: Object, heirs: Sequence[Entry]) -> bool:
        """Tell whether a work that wants the object cannot own it yet.

        It is then kept, so that it never has no owner.
        """
        wanting = [one for one in heirs if _would_own(one) and not one.work.orphans(key)]
        return bool(wanting) and not owner_uids(self._ownership.wanted(key, obj)) - {holder.record.uid}

    def _why_spared(self, holder: Holder, key: ObjectKey, obj: Object) -> str:
        work = holder.work
        if work and work.orphans(key):
            return "orphaned"
        if work and holder.record.seen.adopted.get(obj["metadata"]["uid"], -1) in work.taken_back:
            return "the release that adopted it was rolled back"
        if mark := why_kept(obj):
            return mark
        if options := sorted(sync_options(obj) & self._sparing_options(holder)):
            return f"its sync option is {options[0]}"
        others = owner_uids(record_owners(obj)) - {holder.record.uid}
        if holder.record not in self._survey.former:  # what an earlier hub left has no say over this one's
            others -= {record.uid for record in self._survey.former}
        if other := next((record for record in self._survey.stored_records if record.uid in others), None):
            return f"work {other.work_name} also owns it"
        if entry := self._dependent(key):
            return f"work {entry.work.name} needs it for {entry.identity}"
        return ""

    def _sparing_options(self, holder: Holder) -> frozenset[str]:
        """Return the sync options that prevent deletion.

        As in Argo CD, one is for pruning and the other for a work's removal. Where it is neither, both apply.
        """
        work = holder.work
        if work and any(one.bundle == work.bundle and not one.deleting for one in self._survey.all_works.values()):
            return NO_PRUNE
        return NO_DELETE if work and not (work.taken_back or work.renamed_to) else NO_PRUNE | NO_DELETE

    def _dependent(self, key: ObjectKey) -> Entry | None:
        """Return a listed manifest whose object would be deleted along with this Namespace or CRD."""
        return next((entry for entry in self._entries if contains(key, entry.key)), None) if not key.namespace else None

    @cached_property
    def _by_uid(self) -> dict[str, Entry]:
        found = ((self._survey.objects.get(entry.key), entry) for entry in self._entries)
        return {obj["metadata"]["uid"]: entry for obj, entry in found if obj}

    @cached_property
    def _unresolved(self) -> dict[tuple[str, str], Entry]:
        return {(entry.key.namespace, entry.key.name): entry for entry in self._entries if entry.resource is None}

    @cached_property
    def _in_transit(self) -> set[tuple[str, str, str]]:
        moving = (one for work in self._survey.all_works.values() for one in work.handing_over)
        return {(one.group, one.kind, one.name) for one in moving}


def _would_own(entry: Entry) -> bool:
    return not (entry.strategy.type == "ReadOnly" or entry.is_helm_hook or entry.is_borrowed)


def contains(container: ObjectKey, key: ObjectKey) -> bool:
    """Tell whether deleting a Namespace or CRD also deletes an object."""
    if container[:2] == ("", "namespaces"):
        return key.namespace == container.name
    return container[:2] == (CRDS.group, CRDS.plural) and f"{key.plural}.{key.group}" == container.name


def removal_ranks(objects: Mapping[ObjectKey, tuple[str, Object]]) -> dict[ObjectKey, tuple[int, int]]:
    """Rank objects for deletion by wave and kind. The highest goes first.

    A finalizer on a custom resource, an Ingress or a Service is a controller's, which may be among these objects in any
    wave. So those go before all else.
    """
    ranks = {key: (wave(obj), tier(kind)) for key, (kind, obj) in objects.items()}
    above = max((number for number, _ in ranks.values()), default=0) + 1
    lowest = min((number for number, _ in ranks.values()), default=0)
    for key, (kind, obj) in objects.items():
        if dig(obj, "metadata", "finalizers") and (tier(kind) == LAST_TIER or kind == "Service"):
            ranks[key] = above + ranks[key][0] - lowest, ranks[key][1]
    return ranks
