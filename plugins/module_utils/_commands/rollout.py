"""Express a rollout's steps as calls that the controller makes for one cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._call import Call, Query
from .._manifest.changes import Report
from .._model.request import ClusterRequest
from .._model.scope import Scope
from .._reconcile.cluster import reconcile_cluster
from .._reconcile.steps import Steps
from .._rollout.model import Action, RolloutStatus, StepRequest, StepResult
from .._rollout.phase import Phase
from .._rollout.steps import record_deploy, roll_back_cluster, soak
from .._rollout.store import read_status
from .check_results import report_checks
from .works import deploy_request, only_of, report_cluster_result, report_published, with_sync


@dataclass(frozen=True)
class TakeStep(Query[StepResult]):
    """Deploy to the cluster, watch it during a soak, or roll it back. The call's report has the details."""

    step: StepRequest

    def run(self, call: Call) -> StepResult:
        if self.step.action is Action.ROLL_BACK:
            return _roll_back(call, self.step.reason)
        return self._deploy(call) if self.step.action is Action.DEPLOY else self._soak(call)

    def _deploy(self, call: Call) -> StepResult:
        request = _deploy_request(call, self.step, call.report)
        cluster_result = reconcile_cluster(call.cluster, request)
        report_cluster_result(cluster_result, call.report)
        report_published(call, cluster_result)
        report_checks(call, request, cluster_result)
        call.report.values["compared_project"] = call["project"]
        if cluster_result.failures:
            phase = Phase.PENDING if cluster_result.is_overtaken else Phase.FAILED
            return StepResult(phase, held=cluster_result.held, is_overtaken=cluster_result.is_overtaken)
        scope = Scope(project=call["project"], only=only_of(call))
        return record_deploy(call.cluster, scope, self.step, request.run, cluster_result, call.prepared.deferred)

    def _soak(self, call: Call) -> StepResult:
        request = with_sync(call, Scope(only=only_of(call)))
        cluster_result, result = soak(call.cluster, call["project"], request, self.step)
        report_cluster_result(cluster_result, call.report)
        if self.step.checks:
            release = max((one["release"] for one in cluster_result.works or ()), default=0)
            call.report.values["checks"] = [one.as_result(call["project"], release) for one in self.step.checks]
        if result.phase is Phase.FAILED and request.rolls_back_failure:
            _roll_back(call, "it failed")
        return result


@dataclass(frozen=True)
class HasNewRelease(Query[bool]):
    """Tell whether this step would publish a new release for the cluster."""

    step: StepRequest

    def run(self, call: Call) -> bool:
        if call.cluster.is_paused or call.prepared.deferred:
            return False
        request = _deploy_request(call, self.step, Report())
        return bool(request.desired_state and Steps(call.cluster, request).is_new_release(request.desired_state))


def _deploy_request(call: Call, step: StepRequest, report: Report) -> ClusterRequest:
    run = call.prepared.run._replace(stage=step.stage, skipped_stages=step.skips_stages, continues=step.continues)
    call.prepared = replace(call.prepared, run=run, holds=step.holds)
    request = deploy_request(call, report)
    return replace(request, is_barred=request.is_barred or step.is_blocked, baseline=step.baseline)


def _roll_back(call: Call, reason: str) -> StepResult:
    done = roll_back_cluster(call.cluster, call["project"], with_sync(call, Scope()), reason)
    if not isinstance(done, str):
        report_cluster_result(done, call.report)
    elif done:
        call.report.warn(done)
    status = read_status(call.cluster.registration, call["project"]) or RolloutStatus()
    return StepResult(status.phase, status)
