"""Run each hook once. Its object is annotated with the run, and the AppliedManifestWork stores how that ended."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..._kube.errors import ApiError, HubspokeError
from ..._kube.resources import Object
from ..._manifest.changes import Change, Code, Outcome
from ..._manifest.hooks import Event, hook_of
from ..._manifest.identity import JOB, is_terminating
from ..._manifest.order import tier
from ..model.bundle import parts_of
from ..model.entry import Entry
from ..model.plan import Hold, Why
from ..model.record import HookGroup, Hooks, owner_uids, record_owners
from ..model.turn import HOOK_RUN, Occasion, Progress, Turn
from ..rules.health import HEALTHY
from ..rules.helm_order import in_helms_order
from ..rules.hooks import is_made_anew, is_needed_again, is_object_of, is_retried, progress_of, runs_to_an_end, spent
from ..rules.obstacles import passes_with_time
from ..rules.occasions import notes_of
from .records import store_hooks
from .surveying import Surveyed
from .writes import Writes


class HookRunner:
    """Start hooks, read and store their progress, and delete their objects afterwards."""

    def __init__(self, surveyed: Surveyed, writes: Writes, *, retries: bool) -> None:
        """Set up a runner. `retries` runs Helm's failed hooks again, as running helm again would."""
        self._works, self._records = surveyed.survey.all_works, surveyed.survey.records
        self._live, self._examiner = surveyed.live, surveyed.examiner
        self._writes = writes
        self._retries = retries
        self.changes: dict[Entry, Change] = {}

    def turns(self, occasion: Occasion, hooks: Sequence[Entry], events: Sequence[Event]) -> list[Turn]:
        listed = ((event, entry) for event in events for entry in hooks if entry.hook and event in entry.hook.events)
        # Of Argo CD's hooks with one name and event, the last counts. Helm runs them all.
        distinct = {(event, entry if event.is_helms else entry.key): (event, entry) for event, entry in listed}
        turns = [self._as_found(Turn(entry, event, occasion)) for event, entry in distinct.values()]
        gone = [turn for turn in turns if turn.progress is Progress.SUCCEEDED and not self._live.get(turn.entry.key)]
        turns = [
            replace(turn, progress=Progress.DUE) if turn in gone and is_needed_again(turn, turns) else turn
            for turn in turns
        ]
        return in_helms_order(turns) if events[0].is_helms else turns

    def _as_found(self, turn: Turn) -> Turn:
        entry, note = turn.entry, self._note(turn)
        obj = self._live.get(entry.key)
        if entry.has_twin and obj:  # it is there only so that the object exists in time
            return replace(turn, progress=Progress.SUCCEEDED)
        if self._retries and note.get("outcome") == Progress.FAILED and is_retried(turn, note["cause"]):
            return turn
        is_open, is_there = note.get("outcome") in (None, "", Progress.DUE), is_object_of(turn, obj)
        if note and is_open and (doubt := self._live.why_unknown(entry.key)):
            return replace(turn, progress=Progress.RUNNING, cause=f"it cannot be read: {doubt}")
        health = self._examiner.health_of_entry(entry) if is_open and is_there else HEALTHY
        has_vanished = note.get("outcome") == "" and not is_there and entry.identity[:2] == JOB
        ending = self._examiner.ending(entry.key.namespace, note["uid"]) if has_vanished else ""
        progress, cause = progress_of(turn, note, self._live.get(entry.key), health, ending)
        return replace(turn, progress=progress, cause=cause)

    def _note(self, turn: Turn) -> Object:
        """Return the stored state of a hook run, from any part of its work, since a hook may move between parts."""
        parts = [turn.entry.work, *parts_of(turn.entry.work.bundle, self._works)]
        notes = (one for one in notes_of(turn.occasion.group, parts, self._records) if one.occasion == turn.occasion.id)
        return next((note.runs[turn.name] for note in notes if turn.name in note.runs), {})

    def remember(self, occasion: Occasion, hooks: Iterable[Entry], turns: Sequence[Turn]) -> None:
        """Store the state of hook runs, before anything follows from them.

        An AppliedManifestWork that names the trigger shows that its hooks are ours to run.
        """
        for name in dict.fromkeys(entry.work.name for entry in hooks):
            record = self._records[name]
            stored = record.hooks.group(occasion.group)
            runs = dict(stored.runs) if stored.occasion == occasion.id else {}
            runs |= {turn.name: self._run_of(turn) for turn in turns if turn.entry.work.name == name}
            note = HookGroup(occasion.id, occasion.action.value, {key: run for key, run in runs.items() if run})
            if note != stored:
                groups = Hooks({**record.hooks.groups, occasion.group: note.as_stored()})
                self._writes.make(store_hooks, self._live.spoke, record, groups)

    def _run_of(self, turn: Turn) -> Object:
        obj, note = self._live.get(turn.entry.key), self._note(turn)
        uid = obj["metadata"]["uid"] if obj and is_object_of(turn, obj) else note.get("uid", "")
        if turn.progress is Progress.DUE and not is_object_of(turn, obj):
            return {}
        cause = turn.cause[:500] if turn.progress is Progress.FAILED else ""
        return {"uid": uid, "outcome": "" if turn.progress is Progress.RUNNING else turn.progress.value, "cause": cause}

    def start(self, turns: Sequence[Turn]) -> dict[Turn, Hold]:
        """Start the given hook runs of one trigger. Return why some could not be started."""
        holds: dict[Turn, Hold] = {}
        started = []
        for turn in sorted(turns, key=lambda turn: 0 if turn.event.is_helms else tier(turn.entry.identity.kind)):
            if holds and turn.event.is_helms:
                holds[turn] = Hold(Why.WAITING, f"waiting for the hook {next(iter(holds)).entry.identity}")
                continue
            try:
                if self._start(turn):
                    is_done = turn.event.is_helms and not runs_to_an_end(turn.entry)
                    started.append(replace(turn, progress=Progress.SUCCEEDED if is_done else Progress.RUNNING))
                else:
                    holds[turn] = Hold(Why.WAITING, f"the object of its last {turn.event} run is being deleted")
            except ApiError as error:
                holds[turn] = Hold(Why.RETRYING if passes_with_time(error) else Why.FAILED, str(error))
            except NoHookError as error:
                holds[turn] = Hold(Why.FAILED, str(error))
        if started:
            self.remember(started[0].occasion, (turn.entry for turn in started), started)
        return holds

    def _start(self, turn: Turn) -> bool:
        entry, record = turn.entry, self._records[turn.entry.work.name]
        old = self._live.get(entry.key)
        self._writes.begin()
        if is_terminating(old):
            return False
        if old and is_made_anew(entry):
            if not (hook_of(old) or record.uid in owner_uids(record_owners(old))):
                raise NoHookError("an object of this name exists and is no hook, so it is not replaced; rename one")
            if self._writes.delete(entry.key, old):
                return False
            old = None
        metadata = {**entry.body["metadata"]}
        metadata["annotations"] = {**metadata.get("annotations", {}), HOOK_RUN: turn.stamp}
        # Deletion hooks outlive the AppliedManifestWork, as all of Helm's do. An existing object keeps its owner.
        is_owned = not (entry.work.deleting or entry.work.orphans(entry.key) or turn.event.is_helms)
        if is_owned and (old is None or record.uid in owner_uids(record_owners(old))):
            metadata["ownerReferences"] = [record.reference]
        if entry.resource:  # a dry run may get here before its kind does
            self._writes.make_hook(entry, {**entry.body, "metadata": metadata}, exists=old is not None)
        earlier = self.changes.get(entry)  # a plan goes through all events at once
        reason = f"{earlier.reason}, " * (earlier.code is Code.HOOK) if earlier else ""
        change = entry.change(Outcome.CREATED, f"{reason}{turn.event} hook", Code.HOOK)
        self.changes[entry] = change.showing(None, entry.body)
        return True

    def clean_up(self, turns: Sequence[Turn]) -> None:
        for turn in spent(turns):
            obj = self._live.get(turn.entry.key)
            if obj and is_object_of(turn, obj) and not is_terminating(obj):
                self._writes.begin()
                self._writes.delete(turn.entry.key, obj)
                self.changes[turn.entry] = turn.entry.change(Outcome.DELETED, f"its {turn.event} hook has ended")


class NoHookError(HubspokeError):
    """Someone else's object has a hook's name."""


def hold_of(turn: Turn) -> Hold:
    """Describe a hook run that has started and not succeeded, as a failure or as something to wait for."""
    if turn.progress is Progress.FAILED:
        again = "Run the playbook again to retry it" if is_retried(turn, turn.cause) else ""
        remedy = again or "To run it again, delete it or change the work"
        return Hold(Why.FAILED, f"the {turn.event} hook failed: {turn.cause}. {remedy}")
    return Hold(Why.WAITING, f"the {turn.event} hook is running" + (f": {turn.cause}" if turn.cause else ""))
