"""Decide how far a hook run has got, and when its object is deleted."""

from __future__ import annotations

from collections.abc import Sequence

from ..._hub.api import annotation
from ..._kube.resources import PODS, Object, Resource
from ..._manifest.builtin import is_built_in
from ..._manifest.hooks import Cleanup, without_alias
from ..._manifest.identity import CRD, JOB, dig, identify
from ..._manifest.order import wave
from ..model.annotations import DELETE_DATA
from ..model.entry import Entry
from ..model.survey import Survey
from ..model.turn import HOOK_RUN, Progress, Turn
from ..model.work import DATA_KINDS
from .health import Health

END_UNSEEN = "its TTL removed the Job before any sync saw how it ended"
_POD = ("", "Pod")
_RUN_TO_AN_END = {JOB: Resource("batch", "v1", "jobs", "Job", namespaced=True), _POD: PODS}


def runs_to_an_end(entry: Entry) -> bool:
    return entry.identity[:2] in _RUN_TO_AN_END


def is_object_of(turn: Turn, obj: Object | None) -> bool:
    return annotation(obj, HOOK_RUN) == turn.stamp


def progress_of(turn: Turn, note: Object, obj: Object | None, health: Health, ending: str) -> tuple[Progress, str]:
    """Return the state of a hook run, and its cause.

    `note` is its stored state, `health` that of its object, and `ending` what a vanished Job's events tell.
    """
    entry = turn.entry
    expires = dig(entry.manifest, "spec", "ttlSecondsAfterFinished") is not None
    if note.get("outcome") == Progress.FAILED:
        is_deleted_by_hand = obj is None and not (expires or Cleanup.FAILED in _cleanups(entry))
        return (Progress.DUE, "") if is_deleted_by_hand else (Progress.FAILED, note["cause"])
    if note.get("outcome") == Progress.SUCCEEDED:
        return Progress.SUCCEEDED, ""
    if note.get("outcome") == Progress.DUE and dig(obj, "metadata", "uid") in (None, note["uid"]):
        return Progress.DUE, ""  # again, whatever its last object says
    if is_object_of(turn, obj):
        if turn.event.is_helms and not runs_to_an_end(entry):
            return Progress.SUCCEEDED, ""
        if health.state == "Healthy" and entry.identity[:2] == _POD and dig(obj, "status", "phase") != "Succeeded":
            return Progress.RUNNING, "the Pod has not ended"
        states = {"Healthy": Progress.SUCCEEDED, "Failed": Progress.FAILED, "Progressing": Progress.RUNNING}
        return states[health.state], health.cause
    if ending == "Failed":
        return Progress.FAILED, "the Job failed and has been removed"
    if note and expires and not ending:
        return Progress.FAILED, END_UNSEEN
    return Progress.SUCCEEDED if note and ending else Progress.DUE, ""  # one that was deleted by hand runs again


def is_retried(turn: Turn, cause: str) -> bool:
    """Tell whether the next deploy runs a failed hook again: one of Helm's, or one that may not have failed at all."""
    return turn.event.is_helms or cause == END_UNSEEN


def is_needed_again(turn: Turn, others: Sequence[Turn]) -> bool:
    """Tell whether a Helm hook that succeeded and was deleted must return, since a retried Job may need its object."""
    states = {one.progress for one in others if one.event is turn.event}
    is_rerun = Progress.DUE in states and Progress.FAILED not in states
    return is_rerun and turn.event.is_helms and not runs_to_an_end(turn.entry)


def unfinished_hooks(survey: Survey) -> list[Entry]:
    """Return the Jobs and Pods of hooks that have started and not succeeded, those of deleted works included."""
    found = []
    for work in (one for one in survey.works if one.name in survey.records):
        notes = survey.records[work.name].hooks
        runs = (run for group in notes.groups for run in notes.group(group).runs.values())
        uids = {run["uid"] for run in runs if run["outcome"] != Progress.SUCCEEDED}
        for ordinal, manifest in enumerate(map(without_alias, work.manifests) if uids else ()):
            identity = identify(manifest)
            if resource := _RUN_TO_AN_END.get(identity[:2]):
                key = identity.key(resource.plural)
                if dig(survey.objects.get(key), "metadata", "uid") in uids:
                    found.append(Entry(work, ordinal, manifest, identity, resource, key, work.strategy(key)))
    return found


def next_wave(turns: Sequence[Turn]) -> list[Turn]:
    """Return the due hook runs of the first wave that has not succeeded, for an event outside the sync order."""
    unfinished = [turn for turn in turns if turn.progress is not Progress.SUCCEEDED]
    first = min((wave(turn.entry.manifest) for turn in unfinished), default=0)
    return [turn for turn in unfinished if turn.progress is Progress.DUE and wave(turn.entry.manifest) == first]


def may_delete(entry: Entry) -> bool:
    holds_data = entry.identity[:2] in DATA_KINDS and not entry.work.asks_for(DELETE_DATA)
    is_spared_by_helm = entry.identity[:2] == CRD and entry.is_helm_hook
    return not (holds_data or is_spared_by_helm or entry.has_twin or is_built_in(entry.identity))


def is_made_anew(entry: Entry) -> bool:
    """Tell whether a hook's object is deleted before each run. A Job or Pod always is, since it cannot run twice."""
    return runs_to_an_end(entry) or (Cleanup.BEFORE_RUN in _cleanups(entry) and may_delete(entry))


def spent(turns: Sequence[Turn]) -> list[Turn]:
    """Return the hook runs whose objects are to be deleted now.

    One that succeeded waits for the others, which may need it, as a Job does its ServiceAccount.
    """

    def is_over(turn: Turn) -> bool:
        if not turn.event.is_helms:
            return all(one.progress is Progress.SUCCEEDED for one in turns)
        states = {one.progress for one in turns if one.event is turn.event}
        return states == {Progress.SUCCEEDED} or Progress.FAILED in states

    return [
        turn
        for turn in turns
        if may_delete(turn.entry)
        and (
            (turn.progress is Progress.SUCCEEDED and Cleanup.SUCCEEDED in _cleanups(turn.entry) and is_over(turn))
            or (turn.progress is Progress.FAILED and Cleanup.FAILED in _cleanups(turn.entry))
        )
    ]


def _cleanups(entry: Entry) -> frozenset[Cleanup]:
    return entry.hook.cleanups if entry.hook else frozenset()
