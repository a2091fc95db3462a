"""Decide which AppliedManifestWorks should own an object, and which works conflict over one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..._kube.resources import Object
from ..._manifest.builtin import is_built_in
from ..._manifest.identity import ObjectKey
from ..model.annotations import DELETE_DATA
from ..model.entry import Entry
from ..model.plan import Holds, is_stopped
from ..model.record import owner_uids, record_owners
from ..model.survey import Survey


class Ownership:
    """This computes the owner references that each object should have."""

    def __init__(self, survey: Survey, holds: Holds) -> None:
        self._survey = survey
        self._holds = holds

    def wanted(self, key: ObjectKey, obj: Object | None) -> list[Object]:
        """Return an object's desired owner references for all works at once, so that sharing it needs one write."""
        survey, current = self._survey, record_owners(obj)
        deciding = [
            entry
            for entry in survey.claims.get(key, ())
            if entry.is_writable and survey.is_active(entry.work) and not is_stopped(self._holds, entry)
        ]
        decided = {survey.records[entry.work.name].uid for entry in deciding}
        owners = [owner for owner in current if owner["uid"] not in decided]
        for entry in deciding:
            record = survey.records[entry.work.name]
            is_owner = record.uid in owner_uids(current)
            is_borrowed = is_built_in(entry.identity, obj) or (obj and _is_borrowed_namespace(entry))
            may_adopt = entry not in self._holds and not is_borrowed
            if not entry.work.orphans(key) and (is_owner or may_adopt):
                owners.append(record.reference)
        return sorted(owners, key=lambda owner: owner["name"])

    def changes(self, entry: Entry, obj: Object) -> bool:
        """Tell whether the manifest's work must become an owner of the object, or stop being one."""
        uid = self._survey.records[entry.work.name].uid
        return (uid in owner_uids(record_owners(obj))) != (uid in owner_uids(self.wanted(entry.key, obj)))


def _is_borrowed_namespace(entry: Entry) -> bool:
    """Tell whether a Namespace comes from `create_namespace`. If it existed before, it is not ours to delete."""
    return (
        entry.key[:2] == ("", "namespaces") and entry.strategy.type == "CreateOnly" and entry.work.asks_for(DELETE_DATA)
    )


def rivalries(entries: Iterable[Entry]) -> dict[Entry, str]:
    """Describe the conflicts of works that apply different content to one object as one field manager.

    They would undo each other on every run.
    """
    claims: dict[tuple[ObjectKey, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.holds_object and entry.strategy.updates:
            claims[entry.key, entry.strategy.manager].append(entry)
    return {
        entry: f"works {entry.work.name} and {', '.join(one.work.name for one in rivals if one is not entry)} list "
        "this object with different content; keep it in one of them, or give each its own fieldManager"
        for rivals in claims.values()
        if len(rivals) > 1 and len({entry.content for entry in rivals}) > 1
        for entry in rivals
    }


def adoptions(survey: Survey) -> dict[str, dict[str, int]]:
    """Map each work to the uids of the objects that it adopted, with the release that adopted each."""
    known = {uid: number for record in survey.stored_records for uid, number in record.seen.adopted.items()}
    recorded = {(key, one.uid) for record in survey.stored_records for key, one in record.objects.items()}
    ours = {record.uid for record in survey.stored_records}
    found: dict[str, dict[str, int]] = {work.name: {} for work in survey.active}
    for entry in survey.active_entries:
        if entry.hook or entry.is_borrowed or (obj := survey.objects.get(entry.key)) is None:
            continue
        uid = obj["metadata"]["uid"]
        if uid in known:  # it stays adopted when it moves between works
            found[entry.work.name][uid] = known[uid]
        elif recorded.isdisjoint([(entry.key, uid), (entry.key, "")]) and ours.isdisjoint(
            owner_uids(record_owners(obj))
        ):
            found[entry.work.name][uid] = entry.work.release
    return found
