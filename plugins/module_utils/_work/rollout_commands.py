"""The steps of a rollout, as calls that the controller makes for one cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._call import Call, Query
from .._manifest.changes import Report
from .._rollout.model import Action, Phase, RolloutStatus, StepRequest, StepResult
from .._rollout.steps import record_deploy, roll_back_cluster, soak
from .._rollout.store import read_status
from .commands import deploy_request, only_of, report_published, report_receipt, with_pass
from .model.request import ClusterRequest
from .model.scope import Scope
from .reconcile.serve import serve
from .reconcile.steps import Steps


@dataclass(frozen=True)
class TakeStep(Query[StepResult]):
    """Deploy to the cluster, watch it during a soak, or roll it back. The call's report has the details."""

    step: StepRequest

    def run(self, call: Call) -> StepResult:
        take = {Action.DEPLOY: self._deploy, Action.SOAK: self._soak, Action.ROLL_BACK: _roll_back}[self.step.action]
        return take(call)

    def _deploy(self, call: Call) -> StepResult:
        request = _deploy_request(call, self.step, call.report)
        receipt = serve(call.cluster, request)
        report_receipt(receipt, call.report)
        report_published(call, receipt)
        if receipt.failures:
            phase = Phase.PENDING if receipt.is_overtaken else Phase.FAILED
            return StepResult(phase, held=receipt.held, is_overtaken=receipt.is_overtaken)
        scope = Scope(project=call["project"], only=only_of(call))
        return record_deploy(call.cluster, scope, self.step, request.run, receipt, call.prepared.deferred)

    def _soak(self, call: Call) -> StepResult:
        request = with_pass(call, Scope(only=only_of(call)))
        receipt, result = soak(call.cluster, call["project"], request, self.step)
        report_receipt(receipt, call.report)
        if result.phase is Phase.FAILED and request.takes_back_failure:
            _roll_back(call)
        return result


@dataclass(frozen=True)
class HasNewRelease(Query[bool]):
    """Tell whether this step would publish a new release for the cluster."""

    step: StepRequest

    def run(self, call: Call) -> bool:
        if call.cluster.is_paused or call.prepared.deferred:
            return False
        request = _deploy_request(call, self.step, Report())
        return bool(request.publication and Steps(call.cluster, request).is_new_release(request.publication))


def _deploy_request(call: Call, step: StepRequest, report: Report) -> ClusterRequest:
    run = call.prepared.run._replace(stage=step.stage, skipped_stages=step.skips_stages, continues=step.continues)
    call.prepared = replace(call.prepared, run=run, holds=step.holds)
    request = deploy_request(call, report)
    return replace(request, is_barred=request.is_barred or step.is_blocked, baseline=step.baseline)


def _roll_back(call: Call) -> StepResult:
    done = roll_back_cluster(call.cluster, call["project"], with_pass(call, Scope()))
    if not isinstance(done, str):
        report_receipt(done, call.report)
    elif done:
        call.report.warn(done)
    status = read_status(call.cluster.registration, call["project"]) or RolloutStatus()
    return StepResult(status.phase, status)
