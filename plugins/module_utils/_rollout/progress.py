"""Track how far one run's rollout has come, decide when it stops, and keep the hub's account of that."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol

from .._kube.terminal import some_of
from .._manifest.conditions import precise_timestamp
from .._model.request import FleetHolds
from . import rules
from .model import Action, Observation, Rollout, RolloutStatus, Stage, Step, StepRequest, StepResult, Stop
from .phase import Phase
from .rules import Blocker, Cause


class RolloutStore(Protocol):
    """Read and write the hub for a rollout in named stages."""

    def statuses(self) -> dict[str, RolloutStatus]: ...

    def amend(self, changes: dict[str, tuple[RolloutStatus, RolloutStatus]]) -> None:
        """Store what differs between each cluster's old and new status."""

    def observe(self, clusters: list[str]) -> dict[str, Observation]: ...

    def roll_back(self, clusters: list[str], reason: str) -> list[str]:
        """Roll back clusters that the run does not serve, on the hub alone, and return the warnings."""


class Progress:
    """Track each cluster's phase in this run, beside the statuses that the hub holds."""

    def __init__(self, rollout: Rollout, store: RolloutStore, unfit: Collection[str]) -> None:
        self.rollout, self._store, self._unfit = rollout, store, set(unfit)
        self.listed = {*rollout.skipped, *(host for stage in rollout.stages for host in stage.members)}
        self.phases = {host: Phase.FAILED if host in unfit else Phase.PENDING for host in rollout.hosts}
        self.statuses: dict[str, RolloutStatus] = {}
        self.stop: Stop | None = None
        self._idle = ""  # why a stage waits, which is no failure
        self._has_refused = False
        self._results: dict[str, StepResult] = {}
        self._noted_failures = set(unfit)  # a mistake in a host's options says nothing of the release
        self._observed: dict[tuple[str, RolloutStatus], Observation] = {}
        self.refresh()
        self._old_failures = {name: one.since for name, one in self.statuses.items() if one.phase is Phase.FAILED}
        # Other slices learn from the hub which stage this one's clusters are in.
        self._place(rollout.hosts, lambda status: status)
        if rollout.skips_stages:
            self._amend(self.statuses, lambda status: replace(status, rolling_back=()))

    @property
    def reason(self) -> str:
        return self.stop.text if self.stop else self._idle

    def refresh(self) -> bool:
        """Read the statuses again, and tell whether any has changed."""
        before, self.statuses = self.statuses, self._store.statuses() if self.rollout.is_named else {}
        return before != self.statuses

    def record(self, results: Mapping[str, StepResult]) -> None:
        for host, result in results.items():
            if earlier := self._results.get(host):
                result = replace(result, held=earlier.held, is_new=earlier.is_new)
            self._results[host] = result
            if self.phases[host] is not Phase.FAILED:
                self.phases[host] = result.phase
        if overtaken := [host for host, result in results.items() if result.is_overtaken]:
            text = f"The rollout stopped: another run has changed {some_of(overtaken)}."
            self.stop = self.stop or Stop(text, is_stored=False)

    def deploy_requests(
        self, step: Step, holds: Mapping[str, FleetHolds], baselines: Mapping[str, Mapping[str, str]]
    ) -> dict[str, StepRequest]:
        rollout, stage = self.rollout, self.rollout.stages[step.position]
        held = {work: why for result in self._results.values() for work, why in result.held.items()}
        earlier = (self.statuses.get(name) for one in rollout.stages[: step.position] for name in self._members(one))
        begun_by = (one.run_id for one in earlier if one and rules.among(one.works, rollout.only))
        request = StepRequest(
            stage=stage.name,
            position=step.position,
            soaks=bool(stage.soak),
            skips_stages=rollout.skips_stages and step.position > 0,
            continues=next(begun_by, ""),
        )
        return {
            host: replace(request, holds=replace(holds[host], works=held), baseline=baselines.get(host))
            for host in step.hosts
            if host not in self._unfit
        }

    def soak_requests(self, step: Step) -> dict[str, StepRequest]:
        """Watch the whole stage until its last cluster has been healthy for long enough."""
        stage = self.rollout.stages[step.position]
        soaking = {host: self._results[host] for host in step.hosts if self.phases[host] is Phase.SOAKING}
        if not soaking:
            return {}
        latest = max(datetime.fromisoformat(one.status.since) for one in soaking.values())
        request = StepRequest(Action.SOAK, stage.name, until=(latest + timedelta(seconds=stage.soak)).isoformat())
        return {host: replace(request, revision_refs=result.revision_refs) for host, result in soaking.items()}

    def stops_before(self, step: Step | None) -> bool:
        self.refresh()
        failed = [host for host, phase in self.phases.items() if phase is Phase.FAILED]
        moment, run = precise_timestamp(), self.rollout.run
        self._place(set(failed) - self._noted_failures, lambda status: rules.failed(status, moment, run))
        self._noted_failures.update(failed)
        self._halt(self._failure() or self._hold(step))
        return self.stop is not None

    def block(self, step: Step, blocker: Blocker) -> bool:
        """Note that an earlier stage keeps the release from this step, and tell whether that stops the rollout."""
        name = self.rollout.stages[step.position].name
        if blocker.cause is Cause.IDLE:
            self._idle = self._idle or f"Stage {name} waits, because {blocker.text}."
            return False
        going = self.rollout.stages_to_roll_back(blocker.stage) if blocker.cause is Cause.FAILED else ()
        self._halt(Stop(f"The rollout stopped before stage {name}: {blocker.text}.", rolling_back=going))
        self._has_refused = True
        return True

    def _halt(self, stop: Stop | None) -> None:
        """Stop the rollout. The first reason stands, unless a later one rolls the release back."""
        if stop and (not self.stop or (stop.rolling_back and self.stop.is_stored and not self.stop.rolling_back)):
            self.stop = stop

    def _failure(self) -> Stop | None:
        if underway := next((status for status in self.statuses.values() if status.rolling_back), None):
            return Stop(underway.stop, rolling_back=underway.rolling_back)
        for stage in self.rollout.stages:
            failed = [host for host in self.rollout.served(stage) if self.phases[host] is Phase.FAILED]
            failed += self.failures_in_other_slices(stage)
            if not stage.tolerates(len(failed), len(self._members(stage))):
                going = self.rollout.stages_to_roll_back(stage.name) if set(failed) - self._unfit else ()
                subject = f"stage {stage.name}" if stage.name else "a batch"
                return Stop(f"The rollout stopped: {subject} failed on {some_of(failed)}.", rolling_back=going)
        return None

    def _hold(self, step: Step | None) -> Stop | None:
        hold, names = self.rollout.hold, [stage.name for stage in self.rollout.stages]
        if step and hold and step.position >= names.index(hold):
            text = f"The rollout is held before stage {hold}. To go on, run the same again without hubspoke_hold."
            return Stop(text, is_failure=False)
        return None

    def _members(self, stage: Stage) -> list[str]:
        """Return the stage's clusters, with those that only other slices list."""
        others = (name for name, one in self.statuses.items() if one.stage == stage.name and name not in self.listed)
        return [*stage.members, *others]

    def failures_in_other_slices(self, stage: Stage) -> list[str]:
        """List the stage's clusters that have failed in other slices.

        A failure from before this run began does not count, because it may be about to be tried again.
        """
        others = ((name, self.statuses[name]) for name in self._members(stage) if name not in self.listed)
        failed = ((name, one) for name, one in others if one.phase is Phase.FAILED and one.is_about(self.rollout.run))
        return [name for name, status in failed if status.since != self._old_failures.get(name)]

    def phases_of(self, stage: Stage) -> dict[str, Phase]:
        """Judge the stage's clusters by what this run has seen, as long as that still holds, and else by the hub."""
        members, run, only = self._members(stage), self.rollout.run, self.rollout.only
        known = {name: self.phases[name] for name in members if self._is_known(name)}
        others = {name: self.statuses[name] for name in members if name not in known and name in self.statuses}
        unseen = [name for name, status in others.items() if (name, status) not in self._observed]
        fresh = self._store.observe(unseen) if unseen else {}
        for name, status in others.items():
            seen = fresh.get(name) or self._observed[name, status]
            if seen.is_healthy or not status.phase.has_passed:  # otherwise the works' status may only lag
                self._observed[name, status] = seen
            known[name] = rules.observed_phase(status, seen, run, only, soaks=bool(stage.soak))
        return {name: known.get(name, Phase.PENDING) for name in members}

    def _is_known(self, name: str) -> bool:
        phase, now = self.phases.get(name), self.statuses.get(name)
        if phase is None or now is None:
            return phase is not None
        if phase.has_passed:  # every later change of its works, by whichever run, erases the digest
            then = self._results[name].status
            return now.digest == then.digest and (now.phase is then.phase or now.phase.has_passed)
        return phase is not Phase.PAUSED

    def conclude(self) -> list[Step]:
        """Store how the rollout has ended, and return the steps that roll it back, the latest stage first."""
        if self.stop and not self.stop.is_stored:
            return []
        self.stops_before(None)
        text, stages = self.reason, self.stop.rolling_back if self.stop else ()
        going = self._reached(stages)
        carriers = [name for name, one in self.statuses.items() if one.rolling_back or (text and one.stop == text)]
        candidates = (*carriers, *(name for names in going.values() for name in names), *self.rollout.hosts)
        carrier = next((name for name in candidates if name in self.statuses and text), None)
        others = (name for name, one in self.statuses.items() if name != carrier and not one.rolling_back)
        self._amend(others, lambda status: replace(status, stop=""))
        if carrier:
            rolling_back = stages if going else self.statuses[carrier].rolling_back
            self._amend([carrier], lambda status: replace(status, stop=text, rolling_back=rolling_back))
        self._note_nothing_new()
        if not text:
            self._close()
        return [self.rollout.step(Action.ROLL_BACK, position, going[position]) for position in reversed(going)]

    def _reached(self, stages: Collection[str]) -> dict[int, list[str]]:
        """Return, by the stage's position, the clusters that have a release of this rollout."""
        in_rollout = {name for name, status in self.statuses.items() if status.rollback_target is not None}
        reached = {
            position: [name for name in self._members(stage) if name in in_rollout]
            for position, stage in enumerate(self.rollout.stages)
            if stage.name in stages
        }
        return {position: names for position, names in reached.items() if names}

    def _note_nothing_new(self) -> None:
        """Mark clusters as `nothing new` where the release changes only later stages, so they have verified nothing."""
        changed = [one.status.position for one in self._results.values() if one.is_new]
        unchanged = [
            host
            for host, one in self._results.items()
            if self.phases[host] is Phase.PROVED and one.status.position < max(changed, default=0)
            if not (one.is_new or rules.among(one.status.works, self.rollout.only))
        ]
        self.phases |= dict.fromkeys(unchanged, Phase.NOTHING_NEW)
        self._amend(unchanged, lambda one: replace(one, phase=Phase.NOTHING_NEW) if one.phase.has_passed else one)

    def _close(self) -> None:
        """End the rollout once every stage has the release, so that a later failure does not roll it back."""
        only, stages = self.rollout.only, [stage for stage in self.rollout.stages if self._members(stage)]
        reached = [name for names in self._reached([stage.name for stage in stages]).values() for name in names]
        if not reached or any(result.held for result in self._results.values()):
            return
        for stage in reversed(stages):
            phases = self.phases_of(stage)
            found = rules.blocker(stage, phases)
            if Phase.DEFERRED in phases.values() or (found and found.cause is not Cause.IDLE):
                if stage is not stages[-1] or any(phase.has_passed for phase in phases.values()):
                    whole = (name for name in reached if not rules.without(self.statuses[name].works, only))
                    self._amend(whole, lambda status: replace(status, reached_last_stage=True))
                return
        self._amend(reached, lambda status: rules.ended(status, only))

    def finish(self) -> str:
        """End a rollback on the hub. Return what the run must fail with, unless a host's own failure says it all."""
        stop = self.stop
        if not (stop and stop.is_failure and self.rollout.is_named):
            return ""
        if stop.rolling_back:
            self.refresh()
            going = [name for names in self._reached(stop.rolling_back).values() for name in names]
            if left := [
                name for name, seen in (self._store.observe(going) if going else {}).items() if not seen.is_paused
            ]:
                return (
                    f"{stop.text} The release could not be rolled back on {some_of(left)}. The next deploy tries "
                    "again; hubspoke_skip_stages=true gives that up."
                )
            self._amend(self.statuses, lambda status: replace(status, rolling_back=()))
        is_told = self._has_refused or not stop.is_stored or Phase.FAILED in self.phases.values()
        if is_told or not (stop.rolling_back or Phase.PENDING in self.phases.values()):
            return ""
        return stop.text + " The release is rolled back." * bool(stop.rolling_back)

    def _place(self, hosts: Collection[str], change: Callable[[RolloutStatus], RolloutStatus]) -> None:
        for position, stage in enumerate(self.rollout.stages):
            placed = {
                name: replace(change(self.statuses[name]), stage=stage.name, position=position)
                for name in set(stage.members).intersection(hosts, self.statuses)
            }
            self._store_all(placed)

    def _amend(self, names: Iterable[str], change: Callable[[RolloutStatus], RolloutStatus]) -> None:
        self._store_all({name: change(self.statuses[name]) for name in names if name in self.statuses})

    def _store_all(self, statuses: Mapping[str, RolloutStatus]) -> None:
        if changes := {
            name: (self.statuses[name], one) for name, one in statuses.items() if one != self.statuses[name]
        }:
            self._store.amend(changes)
            self.statuses = self.statuses | {name: after for name, (_, after) in changes.items()}
