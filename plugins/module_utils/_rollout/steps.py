"""Carry out one cluster's step in a rollout: get the release, stay healthy with it, or roll it back."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .._hub.cluster import Cluster
from .._kube.discovery import Discovery
from .._kube.parallel import rest
from .._manifest.changes import Failure
from .._manifest.conditions import precise_timestamp, seconds_since
from .._manifest.identity import group_kind, identify
from .._watcher.checks import read_checks
from .._watcher.look import Look
from .._watcher.schema import WATCHERS
from .._work.model.receipt import Receipt
from .._work.model.release import NO_RUN, Level, Pins, Run, Stack, State
from .._work.model.request import ClusterRequest, Rollback
from .._work.model.scope import Scope
from .._work.model.work import Work
from .._work.publish.listing import list_works
from .._work.publish.stacks import Stacks
from .._work.reconcile.serve import serve
from .._work.rules.releases import Live, before_rollout, differences
from . import rules
from .model import ALL_WORKS, Phase, RolloutStatus, StepRequest, StepResult
from .store import read_status, update_status

LOOK_SECONDS = 3
_PROGRESS_SECONDS = 30


def record_deploy(
    cluster: Cluster, scope: Scope, step: StepRequest, run: Run, receipt: Receipt, deferred: str
) -> StepResult:
    """Store what a deploy that has not failed means for the rollout."""
    pins = _pins(receipt.stored, scope)
    is_new = bool(receipt.published and (receipt.published.replaced or receipt.published.removed))
    result = StepResult(Phase.PROVED, pins=pins, held=receipt.held, is_new=is_new)
    if not step.stage:
        return result
    only, digest = _only(scope, pins), rules.digest_of(Live.of(receipt.stored, scope.project).pins)
    lacks_paused = any(one["paused"] and one.get("synced") is False for one in receipt.works or ())

    def noted(status: RolloutStatus) -> RolloutStatus:
        status = replace(status, stage=step.stage, position=step.position)
        if receipt.held and not (receipt.is_withheld or rules.among(status.unverified, only)):
            return status  # it still tells of the rollback
        # A cluster that holds some of the release back does not have it.
        status = rules.delivered(status, NO_RUN if receipt.held else run, scope.only)
        if receipt.is_withheld:
            return replace(status, phase=Phase.DEFERRED if deferred else Phase.PENDING, until=deferred)
        if lacks_paused or _is_paused(cluster, status, only, pins):
            return replace(status, phase=Phase.PAUSED)
        return rules.found_healthy(status, digest, precise_timestamp(), only, soaks=step.soaks)

    status = update_status(cluster, scope.project, noted)
    is_past = bool(receipt.held) and status.phase in (Phase.ROLLED_BACK, Phase.FAILED, Phase.PENDING)
    phase = Phase.PAUSED if lacks_paused else Phase.NOTHING_NEW if is_past and not receipt.is_withheld else status.phase
    return replace(result, phase=status.phase if receipt.is_withheld else phase, status=status)


def _pins(works: Mapping[str, Work], scope: Scope) -> Pins:
    return Live.of({name: work for name, work in works.items() if scope.covers(work)}, scope.project).pins


def _only(scope: Scope, pins: Pins) -> rules.Only:
    """An entry that holds whole ManifestWorks has another name than they have."""
    return None if scope.only is None else scope.only.union(pins)


def _is_paused(cluster: Cluster, status: RolloutStatus, only: rules.Only, pins: Pins) -> bool:
    """No pass looks at a paused work, so it cannot be verified."""
    unverified = rules.among(status.unverified, only)
    watched = pins.keys() if ALL_WORKS in unverified else unverified
    return cluster.is_paused or any(pause.work in watched for pause in cluster.pauses)


def soak(cluster: Cluster, project: str, request: ClusterRequest, step: StepRequest) -> tuple[Receipt, StepResult]:
    """Run passes that must find the same works healthy every time. There is always one after the end."""
    scope = replace(request.scope, project=project)
    request, only = replace(request, timeout=0, takes_back_failure=False, scope=scope), _only(scope, step.pins)
    next_shown = 0.0
    while True:
        left = -seconds_since(step.until)
        cluster.read_again()
        receipt = serve(cluster, request)
        lapses = receipt.failures or (() if cluster.is_paused else _lapsed_watchers(cluster, scope))
        cluster.read_again()
        status = read_status(cluster.registration, project) or RolloutStatus()
        if replaced := _replaced_works(cluster, scope, step.pins, status):
            failure = Failure(f"during the soak: another run has {replaced}, so this release is not proved")
            return replace(receipt, failures=(failure,)), StepResult(Phase.PENDING, status, is_overtaken=True)
        if lapses:
            if request.history and receipt.is_reachable:
                Stacks(cluster).update(project, _with_failed_top)
            texts = (replace(one, text=one.text.removeprefix("not healthy after 0 s: ")) for one in lapses)
            failures = tuple(replace(one, text=f"during the soak: {one.text}") for one in texts)
            return replace(receipt, failures=failures), StepResult(Phase.FAILED, status)
        if _is_paused(cluster, status, only, step.pins):
            status = update_status(cluster, project, lambda one: replace(one, phase=Phase.PAUSED))
        elif left <= 0:
            status = update_status(cluster, project, partial(rules.soaked, digest=status.digest, only=only))
        is_over = status.phase is Phase.PAUSED or (status.phase.has_passed and not rules.among(status.unverified, only))
        if is_over or step.looks_once:
            return receipt, StepResult(status.phase if is_over else Phase.SOAKING, status, step.pins)
        if time.monotonic() >= next_shown:
            next_shown = time.monotonic() + _PROGRESS_SECONDS
            request.progress(f"soaking, {left:.0f} s left")
        rest(max(min(LOOK_SECONDS, -seconds_since(step.until)), 0))


def _replaced_works(cluster: Cluster, scope: Scope, pins: Pins, status: RolloutStatus) -> str:
    """Say what another run has done to the works. Revisions only rise, so this sees a change that was undone too."""
    if status.phase is Phase.ROLLED_BACK:
        return "rolled the release back"
    if changed := differences(pins, _pins(list_works(cluster, metadata_only=True), scope)):
        return f"changed work {changed[0]}"
    is_watched = status.phase in (Phase.SOAKING, Phase.PAUSED) or status.phase.has_passed
    return "" if status.digest and is_watched else "begun another release"


def _lapsed_watchers(cluster: Cluster, scope: Scope) -> tuple[Failure, ...]:
    """Make the Watchers' checks again, because a Watcher stays Satisfied for good."""
    watchers = [
        (work.bundle, identify(manifest), manifest.get("spec") or {})
        for work in filter(scope.covers, () if cluster.has_agent else list_works(cluster).values())
        for manifest in work.manifests
        if group_kind(manifest) == (WATCHERS.group, WATCHERS.kind) and not work.deleting
    ]
    if not watchers:
        return ()
    look = Look(cluster.spoke, Discovery(cluster.spoke), sees_secrets=False)
    return tuple(
        Failure(f"work {work}, {watcher}: {unmet}", work, str(watcher))
        for work, watcher, spec in watchers
        for unmet in look.unmet(read_checks(spec, watcher.namespace))
    )


def _with_failed_top(stack: Stack | None) -> Stack | None:
    """Mark the top release as failed, so that no automatic rollback returns to it."""
    return stack.having(replace(stack.top, state=State.FAILED, reached=Level.APPLIED)) if stack and stack.top else None


def roll_back_cluster(cluster: Cluster, project: str, request: ClusterRequest) -> Receipt | str:
    """Restore what ran before the rollout, or return why not. If the spoke is out of reach, only the hub changes."""
    cluster.read_again()
    status = read_status(cluster.registration, project) or RolloutStatus()
    if status.rollback_target is None:
        return ""
    if cluster.is_paused:
        return f"{cluster.name} keeps the release, because it is paused."
    stack, works = Stacks(cluster).of(project) or Stack(), () if ALL_WORKS in status.works else status.works
    target = before_rollout(stack, status.rollback_target, works)
    if target is None:
        update_status(cluster, project, lambda one: rules.ended(one, None))
        return f"{cluster.name} keeps the release, because the hub has no earlier one for it."
    if target == stack.top and not target.takes_back:
        update_status(cluster, project, rules.rolled_back)
        return ""
    rollback = Rollback(project, works, base=status.rollback_target, reason="its rollout failed")
    request = replace(request, rollback=rollback, scope=Scope(), budget=None, takes_back_failure=False)
    receipt = serve(cluster, request)
    if not (receipt.is_reachable or receipt.published):
        on_hub = serve(cluster, replace(request, pass_kind=None, verifies_spoke=False))
        told = on_hub.failures or (Failure("it is put back on the hub, and its next pass follows"),)
        receipt = replace(on_hub, failures=(*receipt.failures, *told), is_reachable=False)
    if receipt.published:
        update_status(cluster, project, rules.rolled_back)
    return receipt
