"""Decide which deletion hooks have anything to clean up after."""

from __future__ import annotations

from collections.abc import Sequence

from ..._manifest.references import built_in_references
from ..model.entry import Entry
from ..model.record import owner_uids, record_owners
from ..model.survey import Survey
from ..model.turn import Action, Progress
from ..model.work import Work, holds_data
from .occasions import ARGO, group_of, notes_of


def is_complete_install(group: str, parts: Sequence[Work], survey: Survey) -> bool:
    """Tell whether a group of hooks belongs to something that was once applied in full.

    A chart that was added to an applied work, and whose install has failed, does not.
    """
    is_applied = any(survey.records[part.name].memory.applied for part in parts if part.name in survey.records)
    notes = (note for note in notes_of(group, parts, survey.records) if note.action == Action.INSTALL)
    is_installing = any(run["outcome"] != Progress.SUCCEEDED for note in notes for run in note.runs.values())
    return is_applied and not is_installing


def has_begun_install(group: str, parts: Sequence[Work], entries: Sequence[Entry], survey: Survey) -> bool:
    """Tell whether any object of a hook group was created. Once those are gone, the stored deletion trigger tells."""
    is_noted = any(note.action == Action.DELETE for note in notes_of(group, parts, survey.records))
    ours = {survey.records[part.name].uid for part in parts if part.name in survey.records}
    owners = (owner_uids(record_owners(survey.objects.get(one.key))) for one in _objects_of(group, entries))
    return is_noted or any(ours & one for one in owners)


def lacks_what_it_needs(hook: Entry, entries: Sequence[Entry], survey: Survey) -> bool:
    """Tell whether a hook's pod needs an account, Secret or the like that its work lists and has not made."""
    needs = {(one.kind, one.name) for one in built_in_references(hook.manifest) or () if not one.optional}
    return any(
        (one.identity.kind, one.key.name) in needs and not (one.hook or _is_there(one, survey))
        for one in entries
        if one.key.namespace == hook.key.namespace
    )


def _objects_of(group: str, entries: Sequence[Entry]) -> list[Entry]:
    """Return a hook group's ordinary manifests, without Namespaces, CRDs and claims, which may predate an install."""
    return [one for one in entries if not (one.hook or holds_data(one.key)) and group in (ARGO, group_of(one))]


def _is_there(entry: Entry, survey: Survey) -> bool:
    return entry.key in survey.objects
