"""Give a new cluster the release that the other clusters of its stage run, whatever the sources hold by now."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._call import Call, Query
from .._health.rules.readiness import level_reached
from .._kube.errors import HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._kube.terminal import some_of
from .._manifest.changes import Report
from .._model.annotations import CHARTS
from .._model.bundle import staying
from .._model.desired import Compiled, DesiredState, DesiredWork, Unlisted
from .._model.release import NO_RUN, ReadinessLevel, Run
from .._model.work import Work
from .._publish.placement import compared
from .._publish.read import list_works
from .._reconcile.cluster import reconcile_cluster
from .._releases.history import ReleaseHistories
from .._releases.holds import on_hub
from .._releases.revisions import as_desired
from .._releases.rules.history import Live
from .._releases.rules.holds import fingerprint
from .._rollout.model import StepRequest, StepResult
from .._rollout.phase import Phase
from .._rollout.steps import record_deploy
from .._rollout.store import read_status
from .check_results import report_checks
from .works import deploy_request, report_cluster_result, report_published


@dataclass(frozen=True)
class _Peer:
    """Describe what another cluster of the stage runs, and what the sources say for it."""

    name: str
    run: Run
    works: Mapping[str, DesiredWork]
    sources: Mapping[str, str]  # each work's fingerprint


@dataclass(frozen=True)
class MatchStage(Query[StepResult]):
    """Deploy to a new cluster what its peers have proved. `peers` has the sources of each, where those are known."""

    step: StepRequest
    peers: dict[str, Object | None]

    def run(self, call: Call) -> StepResult:
        request, cluster = deploy_request(call, call.report), call.cluster
        peers = list(filter(None, parallel_map(lambda name: self._proved(call, name), self.peers)))
        if not peers or request.desired_state is None:
            raise HubspokeError(
                f"Nothing was published for {cluster.name}: no other cluster of stage {self.step.stage} has verified "
                "what it runs. Name only the new clusters with --limit, or deploy without hubspoke_match_stage."
            )
        desired_state = _matching(request.desired_state, peers, cluster.name)
        wanted = {one.name: fingerprint(one) for one in desired_state.works.present}
        if not _fingerprints(_project_works(list_works(cluster), call["project"])).items() <= wanted.items():
            raise HubspokeError(f"{cluster.name} has a release of its own. Deploy without hubspoke_match_stage.")
        run = peers[0].run._replace(id=request.run.id, by=request.run.by, url=request.run.url, stage="", continues="")
        run = run._replace(checks=request.run.checks)
        call.prepared = replace(call.prepared, run=run)  # so that the result names the peers' pins
        result = reconcile_cluster(cluster, replace(request, desired_state=desired_state, run=run))
        report_cluster_result(result, call.report)
        report_published(call, result)
        report_checks(call, request, result)
        if result.failures:
            return StepResult(Phase.FAILED)
        if call.check:
            return StepResult(Phase.PENDING)
        return record_deploy(cluster, request.scope, self.step, run, result, call.prepared.deferred)

    def _proved(self, call: Call, name: str) -> _Peer | None:
        project, prepared = call["project"], self.peers[name]
        cluster = on_hub(call.hub, name, project)
        status, works = read_status(cluster.registration, project), list_works(cluster)
        bundles = _project_works(works, project)
        parts = [part for own in bundles.values() for part in own]
        is_whole = all(part.digest and not part.lacks_values for part in parts)
        is_healthy = bool(parts) and level_reached(parts) is ReadinessLevel.HEALTHY
        if not (prepared and is_whole and is_healthy) or (status and (status.unverified or status.rolling_back)):
            return None
        release_history = ReleaseHistories(cluster).readable.get(project)
        top = release_history.top if release_history else None
        if top and top.is_unchecked:
            return None
        sources = {one.name: fingerprint(one) for one in compared(prepared, name, Report()).works.present}
        # A work that cannot be read, such as for values that only its spoke has, is declared and must not be copied.
        sources |= {work: "unknown" for work, _ in prepared["faulty"] if work}
        return _Peer(name, top.run if top else NO_RUN, {key: as_desired(own) for key, own in bundles.items()}, sources)


def _project_works(works: Mapping[str, Work], project: str) -> dict[str, list[Work]]:
    own = Live.of(works, project).revision_refs
    return {name: parts for name, parts in staying(works).items() if name in own}


def _fingerprints(bundles: Mapping[str, list[Work]]) -> dict[str, str]:
    return {name: fingerprint(as_desired(parts)) for name, parts in bundles.items()}


def _matching(sources: DesiredState, peers: list[_Peer], cluster: str) -> DesiredState:
    """Take each work from the sources where the peers run just that, and else copy it if it is the same everywhere."""
    own, present, uncopyable = {one.name: one for one in sources.works.present}, [], []
    for name in dict.fromkeys(name for peer in peers for name in peer.works):
        running = [peer for peer in peers if name in peer.works]
        if name not in own and any(name in peer.sources for peer in peers):
            continue  # it is not placed on this cluster
        if all(fingerprint(peer.works[name]) == peer.sources.get(name) for peer in running):
            present.append(own[name])
            continue
        copy = running[0].works[name]
        is_alike = {peer.sources.get(name) for peer in peers} == {fingerprint(own[name]) if name in own else None}
        is_same = len(running) == len(peers) and len({fingerprint(peer.works[name]) for peer in running}) == 1
        # A chart's output may hold what it has looked up on the peer, and that cluster's generated passwords.
        if is_alike and is_same and CHARTS not in copy.annotations:
            present.append(copy)
        else:
            uncopyable.append(name)
    if uncopyable:
        run = peers[0].run
        pins = ", ".join(f"{pin.repository} at {pin.content}" for pin in run.of_works(uncopyable).pins)
        raise HubspokeError(
            f"Nothing was published for {cluster}: work {some_of(uncopyable)} has changed in the sources, and what "
            f"{peers[0].name} runs cannot be copied, since it is a chart or differs by cluster. Check out "
            f"{run.version or run.commit or 'the sources that the stage runs'}{f', with {pins}' * bool(pins)}, "
            "and run this again."
        )
    return DesiredState(Compiled(present), sources.project, Unlisted.WARN)
