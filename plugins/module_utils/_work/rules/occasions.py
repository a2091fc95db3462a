"""Decide what triggers a work's hooks now. Argo CD's hooks form one group, and Helm's one for each chart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..._hub.api import annotation
from ..._manifest.identity import ObjectKey
from ..model.annotations import HOOKS_DONE, RESTORES, REVISION
from ..model.bundle import revision_of
from ..model.entry import Entry
from ..model.record import HookGroup, Record, record_owners
from ..model.render import HELM_RELEASE
from ..model.survey import Survey
from ..model.turn import Action, Occasion, Progress
from ..model.work import Work, holds_data
from .drift import has_applied

ARGO, RENDERED_ELSEWHERE = "argo", "helm"


def group_of(entry: Entry) -> str:
    if entry.hook and not entry.hook.is_helms:
        return ARGO
    return entry.render.chart if entry.render else RENDERED_ELSEWHERE


def removal_of(group: str, parts: Sequence[Work]) -> Occasion:
    return Occasion(group, f"removal-{parts[0].mark()}", Action.DELETE)


def occasion_of(hook: Entry, parts: Sequence[Work], survey: Survey) -> Occasion | None:
    """Return the trigger that a hook is to run for, or None if the hooks of its group have run before."""
    group, newest = group_of(hook), max(parts, key=lambda part: part.release)
    notes = notes_of(group, parts, survey.records)
    # They were delivered as ordinary objects, by a version that knew no hooks.
    if not notes and all(has_applied(survey.records[part.name], part) for part in parts):
        return None
    if group == ARGO:
        return None if newest.asks_for(HOOKS_DONE) else Occasion(group, _release_of(parts), Action.SYNC)
    name = hook.render.id if hook.render else _release_of(parts)
    if begun := next((note for note in notes if note.occasion == name), None):
        return Occasion(group, name, Action(begun.action))
    is_restored = bool(annotation(newest.body, RESTORES))
    if hook.render and hook.render.is_new_release and not is_restored:
        was_installed = _finds_objects_of_others(group, parts, survey)
    else:
        was_installed = any(map(_was_installed, notes)) or _has_objects(group, parts, survey)
    if not was_installed:
        return Occasion(group, name, Action.INSTALL)
    return Occasion(group, name, Action.ROLLBACK if is_restored else Action.UPGRADE)


def notes_of(group: str, parts: Sequence[Work], records: Mapping[str, Record]) -> list[HookGroup]:
    stored = (records[part.name].hooks for part in parts if part.name in records)
    return [hooks.group(group) for hooks in stored if group in hooks.groups]


def _release_of(parts: Sequence[Work]) -> str:
    """Return an id that changes with each release of the work. For a work made with kubectl, it is the generation."""
    if annotation(parts[0].body, REVISION):
        return f"{max(part.release for part in parts)}.{revision_of(parts)}"
    return str(parts[0].generation)


def _was_installed(note: HookGroup) -> bool:
    if note.action == Action.INSTALL:
        return {run["outcome"] for run in note.runs.values()} == {Progress.SUCCEEDED}
    return note.action != Action.DELETE


def _has_objects(group: str, parts: Sequence[Work], survey: Survey) -> bool:
    """Tell whether we or Helm have installed the chart. Namespaces, CRDs and claims outlive that, so do not count."""
    entries = survey.entries_of(parts)
    own = {entry.key for entry in entries if not entry.hook and group_of(entry) == group}
    dropped = {key for part in parts for key in survey.records[part.name].objects} - {entry.key for entry in entries}
    is_alone = len({group_of(entry) for entry in entries if entry.render}) < 2
    return _is_any_delivered(own | dropped if is_alone else own, survey)


def _finds_objects_of_others(group: str, parts: Sequence[Work], survey: Survey) -> bool:
    """Tell whether Helm or another work has delivered the chart. What this work holds is from another release."""
    own = {entry.key for entry in survey.entries_of(parts) if not entry.hook and group_of(entry) == group}
    return _is_any_delivered(own.difference(*(survey.records[part.name].objects for part in parts)), survey)


def _is_any_delivered(keys: Iterable[ObjectKey], survey: Survey) -> bool:
    found = (survey.objects.get(key) for key in keys if not holds_data(key))
    return any(record_owners(obj) or annotation(obj, HELM_RELEASE) for obj in found)
