"""Store what a release's checks have found, and draw the consequences: go on, or fail and roll back."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._call import Call, Query
from .._kube.errors import HubspokeError
from .._manifest.changes import Failure
from .._model.check import CheckResult, failures_in
from .._model.release import digests_of
from .._model.scope import Scope
from .._publish.read import list_works
from .._reconcile.cluster import roll_back_failure
from .._releases.checks import mark_checked
from .._releases.history import ReleaseHistories
from .._releases.model import Release, ReleaseHistory
from .._releases.rules.history import Live, checked
from .._rollout.model import StepRequest, StepResult
from .._rollout.phase import Phase
from .._rollout.steps import record_checked
from .works import only_of, report_cluster_result, with_sync


@dataclass(frozen=True)
class ConcludeChecks(Query[StepResult]):
    """Store the results of a release's checks, provided that the cluster has run just that release throughout."""

    release: int
    generations: dict[str, int]  # of the works, as the deploy has left them
    results: tuple[CheckResult, ...]
    left_out: tuple[str, ...]  # checks that this run cannot make, and whose earlier results stand
    step: StepRequest
    deployed: StepResult

    def run(self, call: Call) -> StepResult:
        project, failures = call["project"], failures_in(self.results)
        call.report.values["checks"] = [one.as_result(project, self.release) for one in self.results]
        try:
            release = self._store(call)
        except HubspokeError:
            call.report.failures += failures
            raise
        if release is None:
            call.report.failures.append(Failure("another run has changed the works during their checks"))
            return replace(self.deployed, phase=Phase.PENDING, is_overtaken=True)
        scope = Scope(project=project, only=only_of(call))
        if not failures:
            return record_checked(call.cluster, scope, self.step, self.deployed)
        if call["rollback"]:
            request = with_sync(call, scope)
            undone = roll_back_failure(call.cluster, request, failures, digests_of(release.works))
            report_cluster_result(undone, call.report)
        else:
            call.report.failures += failures
        return replace(self.deployed, phase=Phase.FAILED)

    def _store(self, call: Call) -> Release | None:
        cluster, project = call.cluster, call["project"]
        works, stored = list_works(cluster, metadata_only=True), list[Release | None]()
        generations = {name: work.generation for name, work in works.items() if not work.deleting}

        def noted(release_history: ReleaseHistory | None) -> ReleaseHistory | None:
            top = release_history.top if release_history else None
            # Without a number, the works differed from the top release before this run, such as by a hand edit.
            is_same = top and (not self.release or (top.number == self.release and Live.of(works, project).is_of(top)))
            if not (release_history and top and is_same and self.generations.items() <= generations.items()):
                stored.append(None)
                return None
            stored.append(release := checked(top, self.results, self.left_out))
            return release_history.having(release)

        mark_checked(cluster, project)
        ReleaseHistories(cluster).update(project, noted)
        return stored[-1]
