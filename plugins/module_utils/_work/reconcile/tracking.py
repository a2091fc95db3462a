"""Record how the releases that a sync carries out have fared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from ..._kube.errors import HubspokeError, UnreachableError
from ..._manifest.changes import Failure
from ..model.release import Level, Release, Stack, State
from ..model.request import PassKind
from ..model.scope import Scope
from ..model.survey import Survey
from ..model.work import Work
from ..rules.releases import Live, concluded, is_settled, proved, with_finished_jobs
from ..rules.verdict import current_condition, level_reached
from ..spoke.surveying import Surveyed
from .session import Session


class Tracker:
    """Update the release histories with what a sync observes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._request = session.request

    @property
    def _stacks(self) -> Mapping[str, Stack]:
        return self._session.stacks.readable if self._request.history and not self._session.cluster.check else {}

    def own_releases(self) -> dict[str, Release]:
        """Return, by project, the last release that this run has published or continued."""
        run = self._request.run
        return {project: one for project, stack in self._stacks.items() for one in stack.releases if one.is_of(run)}

    def before_changes(self, surveyed: Surveyed) -> None:
        """Record the final state of the release being replaced: its Jobs may have completed, its pods become ready."""
        for project, stack in list(self._stacks.items()):
            if stack.top and not is_settled(stack.top, Level.APPLIED):
                records = (record for record in surveyed.survey.records.values() if record.project == project)
                finished = list(surveyed.examiner.finished_jobs(records))
                self._update(project, partial(_learnt, finished, self._healthy_predecessor(surveyed, stack)))

    def _healthy_predecessor(self, surveyed: Surveyed, stack: Stack) -> Release | None:
        """Return the previous release if it still runs and has become healthy since the last sync."""
        survey, (*lower, top) = surveyed.survey, stack.standing
        if not lower or top.takes_back or self._request.pass_kind is not PassKind.APPLY_AND_OBSERVE:
            return None
        below = lower[-1]
        works = [work for work in survey.works if work.bundle in below.works and work.name in survey.records]
        is_whole = Level.APPLIED <= below.reached < Level.HEALTHY and {one.bundle for one in works} == set(below.works)
        changed = (work for work in survey.active if work.bundle in top.changed)
        if not is_whole or any(current_condition(work, "Applied") for work in changed):
            return None
        healths = (surveyed.examiner.health(work, key) for work in works for key in survey.records[work.name].objects)
        return below if all(health.state == "Healthy" for health in healths) else None

    def conclude(self, works: Mapping[str, Work], survey: Survey | None, failures: Sequence[Failure]) -> None:
        """Record how each project's current release has ended, as far as this sync has covered it."""
        failed, scope, level = {failure.work for failure in failures}, self._session.scope, self._request.level
        for project, stack in list(self._stacks.items()):
            top = stack.top
            if top is None or scope.project not in ("", project) or is_settled(top, level):
                continue
            live = Live.of(works, project)
            if not live.is_of(top):
                continue
            has_failed = not failed.isdisjoint((*top.works, *top.changed))
            is_applied = not scope.is_whole_project and _has_applied(scope, top, works)
            if not (has_failed or is_applied or top.is_underway or live.reached >= max(level, Level.APPLIED)):
                continue  # what it lacks is outside this sync
            ended = concluded(
                top, live.reached, has_failed=has_failed, is_applied=is_applied, adopted=_adopted(survey, project, top)
            )
            self._update(project, partial(_ended, top, ended))

    def _update(self, project: str, change: Callable[[Stack], Stack]) -> None:
        try:
            self._session.stacks.update(project, lambda stored: stored and change(stored))
        except UnreachableError:
            raise
        except HubspokeError as error:  # the delivery itself stands
            self._session.report.warn(str(error))


def _has_applied(scope: Scope, release: Release, works: Mapping[str, Work]) -> bool:
    """Tell whether all the works that a release changed are in scope and applied."""
    changed = [work for work in works.values() if work.bundle in release.changed and not work.deleting]
    return all(map(scope.admits, release.changed)) and level_reached(changed) >= Level.APPLIED


def _learnt(finished_jobs: list[str], healthy: Release | None, stack: Stack) -> Stack:
    now_proved = (proved(release, Level.HEALTHY) for release in stack.standing if release == healthy)
    return with_finished_jobs(stack.having(*now_proved), finished_jobs)


def _ended(before: Release, after: Release, stack: Stack) -> Stack:
    """Store a release's outcome in the history, unless another run has changed the current release."""
    return stack.having(after) if stack.top == before else stack


def _adopted(survey: Survey | None, project: str, release: Release) -> Iterator[str]:
    for record in survey.records.values() if survey and release.state is not State.SUCCEEDED else ():
        if record.project == project and record.seen.adopted:
            for key, recorded in record.objects.items():
                if record.seen.adopted.get(recorded.uid, 0) >= release.number:
                    yield "/".join(key)
