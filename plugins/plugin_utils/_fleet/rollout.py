"""Connect the rollout's loop to this run's clusters and to the hub."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...module_utils._commands.fleet_queries import ReadDigests
from ...module_utils._commands.match_stage import MatchStage
from ...module_utils._commands.rollout import HasNewRelease, TakeStep
from ...module_utils._kube.errors import HubspokeError
from ...module_utils._kube.parallel import rest
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.conditions import seconds_since
from ...module_utils._model.request import FleetHolds
from ...module_utils._rollout.loop import Fleet, run_rollout
from ...module_utils._rollout.model import Action, Observation, Rollout, RolloutStatus, Step, StepRequest, StepResult
from ...module_utils._rollout.phase import Phase
from ...module_utils._rollout.progress import RolloutStore
from ...module_utils._rollout.queries import AmendStatuses, Observe, ReadStatuses, RollBackOnHub
from ...module_utils._rollout.rules import unproved_changes
from ...module_utils._rollout.steps import LOOK_SECONDS
from .._jobs.cluster import Reply
from .._jobs.kinds import WorksJob
from .._jobs.model import failure_result
from .clusters import DIED, Clusters
from .holds import HoldReader
from .others import OtherHosts


class _Hub(RolloutStore):
    def __init__(self, rollout: Rollout, clusters: Clusters, others: OtherHosts) -> None:
        self._ask, self._others = partial(clusters.ask_hub, clusters.jobs), others
        self._known = [*rollout.skipped, *(host for stage in rollout.stages for host in stage.members)]
        self._run = rollout.run

    def statuses(self) -> dict[str, RolloutStatus]:
        """Read the statuses. Each has its own cluster's pins, and is about this run's sources if those agree."""
        run, own = self._run, self._run.sources
        return {
            name: replace(status, sources=own) if own and run.agrees_with(status.sources) else status
            for name, status in self._ask(ReadStatuses(self._known)).items()
        }

    def amend(self, changes: dict[str, tuple[RolloutStatus, RolloutStatus]]) -> None:
        self._ask(AmendStatuses(changes))

    def observe(self, clusters: list[str]) -> dict[str, Observation]:
        return self._ask(Observe({name: self._others.sources(name) for name in clusters}))

    def roll_back(self, clusters: list[str], reason: str) -> list[str]:
        return self._ask(RollBackOnHub(clusters, reason)) if clusters else []


class _Fleet(Fleet):
    def __init__(self, rollout: Rollout, clusters: Clusters, others: OtherHosts) -> None:
        self._rollout, self._clusters, self._results = rollout, clusters, clusters.results
        groups = [list(clusters.jobs)] if rollout.is_named else clusters.by_hub()
        self._holds = [(hosts, HoldReader(clusters, hosts, others)) for hosts in groups]
        self._groups = groups

    def run(self, step: Step, requests: Mapping[str, StepRequest]) -> dict[str, StepResult]:
        found: dict[str, StepResult] = {}
        if requests:
            self._clusters.controller.show([f"-- {step.title}"])
        calls = {host: partial(_take_step, request) for host, request in requests.items()}
        for host, given in self._clusters.map(calls, only_watches=step.action is Action.SOAK):
            reply = given or Reply(failure_result(DIED))
            found[host] = reply.answers[0] if reply.answers else StepResult(Phase.FAILED)
            self._results.add(host, reply.result)
            self.place(host, found[host].phase, found[host].status.since)
        if requests:
            self._results.write_report_so_far()
        return found

    def place(self, host: str, phase: Phase, since: str = "", stop: str = "") -> None:
        """Note in the host's result where it stands."""
        if self._rollout.is_named:
            position = self._rollout.position_of(host)
            status = RolloutStatus(self._rollout.stages[position].name, position, phase, since, stop=stop)
            self._results.notes[host] = {"rollout": status.as_result()}
        elif stop:
            self._results.notes[host] = {"rollout": {"stop": stop}}

    def baselines(self, hosts: Collection[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for group in self._groups:
            if desired := sorted(set(group).intersection(hosts)):
                found |= self._clusters.ask_hub(group, ReadDigests(desired))
        return found

    def holds(self, hosts: Collection[str]) -> dict[str, FleetHolds]:
        read = ((group, reader.read()) for group, reader in self._holds if not set(group).isdisjoint(hosts))
        return {host: holds for group, holds in read for host in group}

    def with_new_release(self, requests: Mapping[str, StepRequest]) -> list[str]:
        found = dict(self._clusters.map({host: partial(_has_new_release, one) for host, one in requests.items()}))
        return [host for host in requests if found[host]]

    def refuse(self, host: str, cause: str) -> None:
        self._results.add(host, failure_result(cause))

    def tell(self, text: str) -> None:
        self._clusters.controller.show_progress("rollout", text)


def _take_step(step: StepRequest, job: WorksJob) -> Reply[StepResult]:
    if step.action is Action.DEPLOY:
        return _checked(step, job, job.call(TakeStep(step), job.complete))
    runner = job.checks.runner if job.checks and job.prepared.run.checks and step.action is Action.SOAK else None
    # A soak holds no connection to a bastion between its looks, and the controller makes its checks.
    step = replace(step, looks_once=bool(job.job.relay or runner))
    while True:
        if runner:
            is_over = seconds_since(step.until) >= 0
            results = runner.during_soak(is_over=is_over)
            step = replace(step, checks=results, may_end=is_over and all(one.has_passed for one in results))
        reply = job.call(TakeStep(step), None)
        if not (reply.answers and reply.answers[0].phase is Phase.SOAKING):
            return reply
        is_ending = runner and not is_over
        rest(min(LOOK_SECONDS, max(-seconds_since(step.until), 0)) if is_ending else LOOK_SECONDS)


def _checked(step: StepRequest, job: WorksJob, reply: Reply[StepResult]) -> Reply[StepResult]:
    if not (job.checks and reply.answers):
        return reply
    result, concluded = job.checks.after_deploy(reply.result, step, reply.answers[0])
    return Reply(result, (concluded,))


def _has_new_release(step: StepRequest, job: WorksJob) -> bool:
    """Tell whether the step would publish a new release.

    A cluster that cannot be asked has none: its step then fails for the same cause, or only repairs drift.
    """
    return any(job.call(HasNewRelease(step), job.complete).answers)


def roll_out(rollout: Rollout, clusters: Clusters) -> None:
    """Deliver in stages or batches, and note in each host's result where it has ended."""
    results, others = clusters.results, OtherHosts(clusters, list(clusters.jobs))
    last = max(map(rollout.position_of, rollout.hosts))
    others.read(host for stage in rollout.stages[:last] for host in stage.members if host not in rollout.hosts)
    fleet = _Fleet(rollout, clusters, others)
    for host in rollout.hosts:
        fleet.place(host, Phase.PENDING if host in clusters.jobs else Phase.FAILED)
    try:
        outcome = run_rollout(rollout, fleet, _Hub(rollout, clusters, others), results.failed)
    except HubspokeError as error:
        results.fail_all("hub", getattr(error, "result", None) or failure_result(str(error)))
        return
    if outcome.failure or (outcome.has_failed and not results.failed):
        results.add((results.failed or rollout.hosts)[0], failure_result(outcome.failure or outcome.stop))
    if outcome.warnings:
        results.add((results.failed or rollout.hosts)[0], {"changed": False, "warnings": outcome.warnings})
    for host, phase in outcome.phases.items():
        fleet.place(host, phase, results.notes.get(host, {}).get("rollout", {}).get("since", ""), outcome.stop)
        if outcome.stop and rollout.is_named and host in clusters.jobs:
            results.notes[host]["stopped_rollouts"] = {clusters.jobs[host].params["project"]: outcome.stop}
        if outcome.has_failed and (phase is Phase.ROLLED_BACK or not results.by_host[host]):
            results.notes.setdefault(host, {})["stopped"] = True


def match_stages(rollout: Rollout, clusters: Clusters) -> None:
    """Give each host what the clusters of its stage that are outside this run have proved."""
    others, queries = OtherHosts(clusters, list(clusters.jobs)), dict[str, MatchStage]()
    for position, stage in enumerate(rollout.stages):
        if hosts := [host for host in rollout.served(stage) if host in clusters.jobs]:
            peers = {name: others.sources(name) for name in stage.members if name not in rollout.hosts}
            queries |= dict.fromkeys(hosts, MatchStage(StepRequest(stage=stage.name, position=position), peers))
    fleet = _Fleet(rollout, clusters, others)
    for host, given in clusters.map({host: partial(_match_stage, query) for host, query in queries.items()}):
        reply = given or Reply(failure_result(DIED))
        clusters.results.add(host, reply.result)
        fleet.place(host, reply.answers[0].phase if reply.answers else Phase.FAILED)


def _match_stage(query: MatchStage, job: WorksJob) -> Reply[StepResult]:
    return _checked(query.step, job, job.call(query, job.complete))


def annotate_plan(rollout: Rollout, clusters: Clusters) -> None:
    """Add the stages to the results of check mode, and flag the changes that no earlier stage would verify."""
    results, others = clusters.results, OtherHosts(clusters, list(clusters.jobs))
    fleet, statuses = _Fleet(rollout, clusters, others), {}
    with suppress(HubspokeError):  # the hosts' own failures tell
        statuses = _Hub(rollout, clusters, others).statuses()
    changes = {host: _released(result) for host, result in results.by_host.items()}
    for host in rollout.hosts:
        fleet.place(host, Phase.PENDING)
    for host, works in unproved_changes(rollout, changes, statuses).items():
        texts = [f"No earlier stage gets this change to work {name}, so none of them proves it." for name in works]
        results.add(host, {"changed": False, "warnings": texts})


def _released(result: Object) -> dict[str, set[tuple[str, ...]]]:
    """Return the objects that a plan would write, for each work that it would publish or remove."""
    works: dict[str, set[tuple[str, ...]]] = {
        name: set() for name in (*result.get("replaced", ()), *result.get("removed", ()))
    }
    for one in result.get("objects", ()):
        if one["work"] in works and one["outcome"] in ("created", "configured", "deleted"):
            works[one["work"]].add((one["kind"], one["namespace"], one["name"]))
    return works
