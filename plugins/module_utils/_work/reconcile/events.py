"""Run hooks at the events of a release or a removal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._manifest.changes import Failure
from ..._manifest.hooks import AFTER_REMOVAL, BEFORE_REMOVAL, Event
from ..._manifest.identity import text_at
from ..model.bundle import bundled, missing_parts
from ..model.entry import Entry
from ..model.plan import Hold, Plan, Why, is_stopped
from ..model.turn import Occasion, Progress, Turn
from ..model.work import Work
from ..rules.drift import generation_mark
from ..rules.helm_order import blockers
from ..rules.hooks import next_wave
from ..rules.occasions import group_of, occasion_of, removal_of
from ..rules.removal_hooks import has_begun_install, is_complete_install, lacks_what_it_needs
from ..spoke.delivery import Delivery
from ..spoke.executor import forbidden
from ..spoke.hooks import HookRunner, hold_of
from ..spoke.resolving import resolved
from ..spoke.surveying import Surveyed
from ..spoke.writes import Writes


@dataclass(frozen=True)
class Schedule:
    """A schedule lists the hook runs of one group of a work's hooks, for one trigger."""

    parts: list[Work]
    occasion: Occasion
    hooks: list[Entry]
    turns: list[Turn]
    after_failure: list[Turn]


def _grouped(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.hook:
            groups.setdefault(group_of(entry), []).append(entry)
    return groups


class Events:
    """Schedule and start the hooks of one sync iteration."""

    def __init__(self, surveyed: Surveyed, writes: Writes, *, retries: bool) -> None:
        self._survey, self._live = surveyed.survey, surveyed.live
        self._writes = writes
        self.runner = runner = HookRunner(surveyed, writes, retries=retries)
        self.schedules = [
            Schedule(
                parts,
                occasion,
                hooks,
                runner.turns(occasion, hooks, occasion.action.events),
                runner.turns(occasion, hooks, [Event.FAILURE]),
            )
            for parts in bundled(self._survey.active).values()
            for hooks in _grouped(self._survey.entries_of(parts)).values()
            if (occasion := occasion_of(hooks[0], parts, self._survey))
        ]
        self.holds: dict[Entry, Hold] = {}
        self.awaited: list[Failure] = []  # hooks that run although their work has failed

    def prepare(self, schedule: Schedule) -> None:
        """Record the hooks' state and clean up finished Helm hooks, before the manifests are applied."""
        self.runner.remember(schedule.occasion, schedule.hooks, [*schedule.turns, *schedule.after_failure])
        self.runner.clean_up([turn for turn in schedule.turns if turn.event.is_helms])

    def deliver(self, schedule: Schedule, plan: Plan, delivery: Delivery) -> None:
        """Start the hooks that are due. This follows the manifests, so that a hook finds its namespace."""
        turns, parts = schedule.turns, schedule.parts
        holds = {turn: hold for turn in turns if (hold := self._hold_before_start(turn, parts, plan, delivery))}
        due = [turn for turn in turns if turn.progress is Progress.DUE and turn not in holds]
        if refused := next((turn for turn in turns if turn.event.is_helms and turn.entry in delivery.holds), None):
            behind = [turn for turn in turns[turns.index(refused) :] if turn in due]
            holds |= dict.fromkeys(behind, Hold(Why.WAITING, f"waiting for the hook {refused.entry.identity}"))
            due = [turn for turn in due if turn not in behind]
        holds |= self.runner.start(due)
        for turn in reversed(turns):  # a hook is reported by the first of its runs that is unfinished
            if turn in holds or (turn in due and self._writes.happen):
                self.holds[turn.entry] = holds.get(turn) or hold_of(turn)
        self.runner.clean_up([turn for turn in turns if not turn.event.is_helms])
        is_delivered = all(self._survey.records[one.name].memory.applied == generation_mark(one) for one in parts)
        entries = self._survey.entries_of(parts)
        has_failed = any(hold.is_final for hold in holds.values()) or (
            not is_delivered and any(is_stopped(delivery.holds, entry) for entry in entries)
        )
        self._answer_failure(schedule.after_failure, has_failed=has_failed)

    def _hold_before_start(self, turn: Turn, parts: list[Work], plan: Plan, delivery: Delivery) -> Hold | None:
        if turn.progress is not Progress.DUE:
            return None if turn.progress is Progress.SUCCEEDED else hold_of(turn)
        if parts[0].bundle in delivery.withheld:
            return Hold(Why.WITHHELD, "not run, because the work's change is withheld")
        if missing_parts(parts):
            return Hold(Why.WAITING, "waiting for the work's other parts")
        return plan.turn_holds.get(turn) or delivery.holds.get(turn.entry)

    def _answer_failure(self, turns: Sequence[Turn], *, has_failed: bool) -> None:
        if not (has_failed or any(turn.progress is not Progress.DUE for turn in turns)):
            return
        for turn, hold in self._advance(turns).items():
            entry = turn.entry
            text = f"work {entry.work.bundle}, {entry.identity}: {hold.cause}"
            if hold.is_final:
                self.holds[entry] = hold
            else:
                self.awaited.append(Failure(text))

    def at_removal(self, parts: Sequence[Work], events: Sequence[Event]) -> dict[Turn, Hold]:
        """Advance a deleted work's hooks for these events, and return the runs that block its removal."""
        holds: dict[Turn, Hold] = {}
        for group, all_hooks in self._removal_hooks(parts).items():
            hooks = [one for one in all_hooks if one.hook and not set(events).isdisjoint(one.hook.events)]
            if not hooks:
                continue
            versions = {entry.key: entry.resource.version for entry in hooks if entry.resource}
            self._live.load(versions, versions)
            occasion = removal_of(group, parts)
            turns = self.runner.turns(occasion, hooks, [one for one in events if one.is_helms == hooks[0].is_helm_hook])
            self.runner.remember(occasion, hooks, turns)
            holds |= self._advance(turns)
        return holds

    def _removal_hooks(self, parts: Sequence[Work]) -> dict[str, list[Entry]]:
        """Return by group the hooks that a removal runs.

        There are none for a work that leaves its objects running, or for what was never installed. Nor does a hook run
        that has moved to another work, as in a rename.
        """
        survey, events = self._survey, {*BEFORE_REMOVAL, *AFTER_REMOVAL}
        held = [part for part in parts if part.name in survey.records]
        is_undone = any(
            one in part.taken_back for part in held for one in survey.records[part.name].seen.adopted.values()
        )
        if is_undone or not any(part.has_hooks(events) for part in held):
            return {}
        entries = [entry for part in held for entry in resolved(part, self._live.discovery, {})]
        groups = _grouped(
            entry
            for entry in entries
            if entry.hook and not events.isdisjoint(entry.hook.events) and entry.key not in survey.claims
            if text_at(entry.work.body, "spec", "deleteOption", "propagationPolicy") != "Orphan"
        )
        for group, hooks in list(groups.items()):
            if is_complete_install(group, held, survey):
                continue
            if has_begun_install(group, held, entries, survey):
                self.runner.remember(removal_of(group, parts), hooks, [])  # for when its objects are gone
                groups[group] = [one for one in hooks if not lacks_what_it_needs(one, entries, survey)]
            else:
                del groups[group]
        return groups

    def _advance(self, turns: Sequence[Turn]) -> dict[Turn, Hold]:
        """Start the next of one event's hooks. Return those that have not succeeded; a dry run waits for none."""
        due = [turn for turn in turns if turn.progress is Progress.DUE]
        if due and self._writes.happen:
            is_helms = due[0].event.is_helms
            due = [turn for turn, blocker in blockers(turns) if not blocker] if is_helms else next_wave(turns)
        faults = {turn.entry: turn.entry.fault for turn in due if turn.entry.fault}
        faults |= forbidden(self._live.spoke, (turn.entry for turn in due if turn.entry not in faults))
        holds = {turn: Hold(Why.FAILED, faults[turn.entry]) for turn in due if turn.entry in faults}
        holds |= self.runner.start([turn for turn in due if turn not in holds and not (holds and turn.event.is_helms)])
        self.runner.clean_up(turns)
        started = (turn for turn in turns if turn in due or turn.progress in (Progress.RUNNING, Progress.FAILED))
        return {turn: hold_of(turn) for turn in started if self._writes.happen or turn.has_ended} | holds
