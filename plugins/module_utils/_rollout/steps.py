"""Carry out one cluster's step in a rollout: get the release, stay healthy with it, or roll it back."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from .._health.watchers.checks import read_checks
from .._health.watchers.evaluate import CheckEvaluator
from .._health.watchers.model import WATCHERS
from .._hub.cluster import Cluster
from .._kube.discovery import Discovery
from .._kube.parallel import rest
from .._manifest.changes import Failure
from .._manifest.conditions import precise_timestamp, seconds_since
from .._manifest.identity import group_kind, identify
from .._model.check import CheckResult, failures_in
from .._model.release import NO_RUN, ReadinessLevel, RevisionRefs, Run
from .._model.request import ClusterRequest, Rollback
from .._model.result import ClusterResult
from .._model.scope import Scope
from .._model.work import Work
from .._publish.read import list_works
from .._reconcile.cluster import reconcile_cluster
from .._releases.history import ReleaseHistories
from .._releases.model import ReleaseHistory, State
from .._releases.rules.history import Live, before_rollout, checked, differences, with_cause
from . import rules
from .digests import ContentDigest
from .model import ALL_WORKS, RolloutStatus, StepRequest, StepResult
from .phase import Phase
from .store import read_status, update_status

LOOK_SECONDS = 3
_PROGRESS_SECONDS = 30


def record_deploy(
    cluster: Cluster, scope: Scope, step: StepRequest, run: Run, cluster_result: ClusterResult, deferred: str
) -> StepResult:
    """Store what a deploy that has not failed means for the rollout."""
    revision_refs = _revision_refs_in(cluster_result.stored, scope)
    is_new = bool(cluster_result.published and (cluster_result.published.replaced or cluster_result.published.removed))
    result = StepResult(Phase.PROVED, revision_refs=revision_refs, held=cluster_result.held, is_new=is_new)
    if not step.stage:
        return result
    only, digest = _only(scope, revision_refs), ContentDigest.of(cluster_result.stored, scope.project)
    lacks_paused = any(one["paused"] and one.get("synced") is False for one in cluster_result.works or ())
    is_unchecked = bool(run.checks) and _is_unchecked(cluster, scope.project)

    def noted(status: RolloutStatus) -> RolloutStatus:
        status = replace(digest.migrated(status), stage=step.stage, position=step.position)
        if cluster_result.held and not (cluster_result.is_withheld or rules.among(status.unverified, only)):
            return status  # it still tells of the rollback
        # A cluster that holds some of the release back does not have it.
        status = rules.delivered(status, NO_RUN if cluster_result.held else run, scope.only)
        if cluster_result.is_withheld:
            return replace(status, phase=Phase.DEFERRED if deferred else Phase.PENDING, until=deferred)
        if lacks_paused or _is_paused(cluster, status, only, revision_refs):
            return replace(status, phase=Phase.PAUSED)
        if is_unchecked:
            return rules.awaiting_checks(status, digest.keyed)
        return rules.found_healthy(status, digest.keyed, precise_timestamp(), only, soaks=step.soaks)

    status = update_status(cluster, scope.project, noted)
    is_past = bool(cluster_result.held) and status.phase in (Phase.ROLLED_BACK, Phase.FAILED, Phase.PENDING)
    phase = (
        Phase.PAUSED
        if lacks_paused
        else Phase.NOTHING_NEW
        if is_past and not cluster_result.is_withheld
        else status.phase
    )
    return replace(result, phase=status.phase if cluster_result.is_withheld else phase, status=status)


def _is_unchecked(cluster: Cluster, project: str) -> bool:
    histories = ReleaseHistories(cluster)
    histories.read()
    return histories.is_unchecked(project)


def record_checked(cluster: Cluster, scope: Scope, step: StepRequest, deployed: StepResult) -> StepResult:
    """Store that the release of a deploy has passed its checks, which begins its soak."""
    if deployed.phase is not Phase.DEPLOYING:
        return deployed
    only, digest = _only(scope, deployed.revision_refs), deployed.status.digest
    status = update_status(
        cluster,
        scope.project,
        lambda one: rules.passed_checks(one, digest, precise_timestamp(), only, soaks=step.soaks),
    )
    return replace(deployed, phase=status.phase if status.digest == digest else Phase.PENDING, status=status)


def _revision_refs_in(works: Mapping[str, Work], scope: Scope) -> RevisionRefs:
    return Live.of({name: work for name, work in works.items() if scope.covers(work)}, scope.project).revision_refs


def _only(scope: Scope, revision_refs: RevisionRefs) -> rules.Only:
    """Add the works' own names to `only`, since an entry that holds whole ManifestWorks has another name than they."""
    return None if scope.only is None else scope.only.union(revision_refs)


def _is_paused(cluster: Cluster, status: RolloutStatus, only: rules.Only, revision_refs: RevisionRefs) -> bool:
    """Tell whether a pause keeps the release from being verified, because no sync looks at a paused work."""
    unverified = rules.among(status.unverified, only)
    watched = revision_refs.keys() if ALL_WORKS in unverified else unverified
    return cluster.is_paused or any(pause.work in watched for pause in cluster.pauses)


def soak(
    cluster: Cluster, project: str, request: ClusterRequest, step: StepRequest
) -> tuple[ClusterResult, StepResult]:
    """Sync repeatedly, and require the same works to be healthy every time. One sync always follows the soak's end."""
    scope = replace(request.scope, project=project)
    request, only = replace(request, timeout=0, rolls_back_failure=False, scope=scope), _only(scope, step.revision_refs)
    next_shown = 0.0
    while True:
        left = -seconds_since(step.until)
        cluster.read_again()
        cluster_result = reconcile_cluster(cluster, request)
        lapses = cluster_result.failures or (() if cluster.is_paused else _lapsed_watchers(cluster, scope))
        cluster.read_again()
        status = read_status(cluster.registration, project) or RolloutStatus()
        if replaced := _replaced_works(cluster, scope, step.revision_refs, status):
            failure = Failure(f"during the soak: another run has {replaced}, so this release is not proved")
            return replace(cluster_result, failures=(failure,)), StepResult(Phase.PENDING, status, is_overtaken=True)
        is_paused = _is_paused(cluster, status, only, step.revision_refs)
        if lapses := lapses or (() if is_paused else failures_in(step.checks)):
            texts = (replace(one, text=one.text.removeprefix("not healthy after 0 s: ")) for one in lapses)
            failures = tuple(replace(one, text=f"during the soak: {one.text}") for one in texts)
            if request.history and cluster_result.is_reachable:
                ReleaseHistories(cluster).update(project, partial(_with_failed_top, failures, step.checks))
            return replace(cluster_result, failures=failures), StepResult(Phase.FAILED, status)
        if is_paused:
            status = update_status(cluster, project, lambda one: replace(one, phase=Phase.PAUSED))
        elif left <= 0 and step.may_end:
            if step.checks:
                ReleaseHistories(cluster).update(project, partial(_with_checks, step.checks))
            status = update_status(cluster, project, partial(rules.soaked, digest=status.digest, only=only))
        is_over = status.phase is Phase.PAUSED or (status.phase.has_passed and not rules.among(status.unverified, only))
        if is_over or step.looks_once:
            return cluster_result, StepResult(status.phase if is_over else Phase.SOAKING, status, step.revision_refs)
        if time.monotonic() >= next_shown:
            next_shown = time.monotonic() + _PROGRESS_SECONDS
            request.progress(f"soaking, {left:.0f} s left")
        rest(max(min(LOOK_SECONDS, -seconds_since(step.until)), 0))


def _replaced_works(cluster: Cluster, scope: Scope, revision_refs: RevisionRefs, status: RolloutStatus) -> str:
    """Say what another run has done to the works. Revisions only rise, so this sees a change that was undone too."""
    if status.phase is Phase.ROLLED_BACK:
        return "rolled the release back"
    if changed := differences(revision_refs, _revision_refs_in(list_works(cluster, metadata_only=True), scope)):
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
    look = CheckEvaluator(cluster.spoke, Discovery(cluster.spoke), sees_secrets=False)
    return tuple(
        Failure(f"work {work}, {watcher}: {unmet}", work, str(watcher))
        for work, watcher, spec in watchers
        for unmet in look.unmet(read_checks(spec, watcher.namespace))
    )


def _with_checks(results: Sequence[CheckResult], release_history: ReleaseHistory | None) -> ReleaseHistory | None:
    if not (release_history and (top := release_history.top)):
        return None
    return release_history.having(checked(top, results, [one.name for one in top.checks]))


def _with_failed_top(
    failures: Sequence[Failure], checks: Sequence[CheckResult], release_history: ReleaseHistory | None
) -> ReleaseHistory | None:
    """Mark the top release as failed, so that no automatic rollback returns to it."""
    if failures_in(checks):
        release_history = _with_checks([one for one in checks if one.at], release_history)
    if not (release_history and release_history.top):
        return None
    failed = replace(release_history.top, state=State.FAILED, reached=ReadinessLevel.APPLIED, cause="")
    return release_history.having(with_cause(failed, failures))


def roll_back_cluster(cluster: Cluster, project: str, request: ClusterRequest, reason: str) -> ClusterResult | str:
    """Restore what ran before the rollout, or return why not. If the spoke is out of reach, only the hub changes."""
    cluster.read_again()
    status = read_status(cluster.registration, project) or RolloutStatus()
    if status.rollback_target is None:
        return ""
    if cluster.is_paused:
        return f"{cluster.name} keeps the release, because it is paused."
    release_history, works = (
        ReleaseHistories(cluster).of(project) or ReleaseHistory(),
        () if ALL_WORKS in status.works else status.works,
    )
    target = before_rollout(release_history, status.rollback_target, works)
    if target is None:
        update_status(cluster, project, lambda one: rules.ended(one, None))
        return f"{cluster.name} keeps the release, because the hub has no earlier one for it."
    if target == release_history.top and not target.rolls_back:
        update_status(cluster, project, rules.rolled_back)
        return ""
    rollback = Rollback(project, works, base=status.rollback_target, reason=reason)
    request = replace(request, rollback=rollback, scope=Scope(project=project), budget=None, rolls_back_failure=False)
    cluster_result = reconcile_cluster(cluster, request)
    if not (cluster_result.is_reachable or cluster_result.published):
        on_hub = reconcile_cluster(cluster, replace(request, sync_mode=None, verifies_spoke=False))
        told = on_hub.failures or (Failure("it is put back on the hub, and its next sync follows"),)
        cluster_result = replace(on_hub, failures=(*cluster_result.failures, *told), is_reachable=False)
    if cluster_result.published:
        update_status(cluster, project, rules.rolled_back)
    return cluster_result
