"""Drive a rollout step by step. The fleet and the hub are interfaces, so a model can stand in for both."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from .._model.request import FleetHolds
from .gate import Gate
from .model import Action, Rollout, Step, StepRequest, StepResult
from .phase import Phase
from .progress import Progress, RolloutStore


class Fleet(Protocol):
    """Run a rollout's steps on this run's clusters. A cluster's fault is its result, and never an exception."""

    def run(self, step: Step, requests: Mapping[str, StepRequest]) -> dict[str, StepResult]: ...

    def baselines(self, hosts: Collection[str]) -> dict[str, dict[str, str]]:
        """Read the digests of each host's works from the hub."""

    def holds(self, hosts: Collection[str]) -> dict[str, FleetHolds]:
        """Find out which rollbacks, on any cluster, are in force for each of these hosts."""

    def with_new_release(self, requests: Mapping[str, StepRequest]) -> list[str]:
        """Return the hosts for which there is a release to publish now."""

    def refuse(self, host: str, cause: str) -> None: ...

    def tell(self, text: str) -> None:
        """Show what the rollout is waiting for."""


@dataclass(frozen=True)
class Outcome:
    """Describe how a run's rollout has ended."""

    phases: dict[str, Phase]
    stop: str  # why the rollout has not ended, if it has not
    has_failed: bool
    failure: str  # what the run must fail with, unless a host's own failure says it all
    warnings: list[str]


def run_rollout(rollout: Rollout, fleet: Fleet, store: RolloutStore, unfit: Collection[str] = ()) -> Outcome:
    """Deliver the release stage by stage. `unfit` hosts have failed before the first step, for their options."""
    progress = Progress(rollout, store, unfit)
    gate, steps = Gate(progress, store), list(rollout.steps())
    waiting = (step for step in steps if step.position or step is not steps[0])  # for earlier steps, or at the gate
    baselines = fleet.baselines([host for step in waiting if step.action is Action.DEPLOY for host in step.hosts])
    for step in steps:
        if progress.stops_before(step):
            break
        if step.action is Action.SOAK:
            requests = progress.soak_requests(step)
        else:
            requests = progress.deploy_requests(step, fleet.holds(step.hosts), baselines)
            requests = _past_gate(gate, progress, fleet, step, requests)
        progress.record(fleet.run(step, requests))
    warnings = []
    for step in progress.conclude():  # which stores what goes back, before anything does
        reachable = [host for host in step.hosts if host in rollout.hosts and host not in unfit]
        warnings += store.roll_back([name for name in step.hosts if name not in reachable], progress.reason)
        progress.record(
            fleet.run(step, dict.fromkeys(reachable, StepRequest(Action.ROLL_BACK, reason=progress.reason)))
        )
    failure = progress.finish()
    return Outcome(
        progress.phases, progress.reason, bool(progress.stop and progress.stop.is_failure), failure, warnings
    )


def _past_gate(
    gate: Gate, progress: Progress, fleet: Fleet, step: Step, requests: dict[str, StepRequest]
) -> dict[str, StepRequest]:
    """Let a new release through only once the earlier stages have verified it. Repairs of drift always go through."""
    if not gate.blocker(step.position):
        return requests
    waiting = fleet.with_new_release(requests)
    if waiting:
        blocker = gate.wait(step.position, fleet.tell)
        if blocker is None:
            return requests
        if progress.block(step, blocker):
            for host in waiting:
                fleet.refuse(host, f"Nothing was published for {host}: {blocker.text}. {gate.remedy(blocker)}")
                del requests[host]
    return {host: replace(request, is_blocked=True) for host, request in requests.items()}
