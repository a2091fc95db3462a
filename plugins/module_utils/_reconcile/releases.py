"""Record how the releases that a sync carries out have fared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from .._apply.live import SpokeView
from .._health.rules.readiness import current_condition, level_reached
from .._kube.errors import HubspokeError, UnreachableError
from .._manifest.changes import Failure
from .._model.live_state import LiveState
from .._model.release import ReadinessLevel
from .._model.request import SyncMode
from .._model.scope import Scope
from .._model.work import Work
from .._releases.model import Release, ReleaseHistory, State
from .._releases.rules.history import Live, concluded, is_settled, proved, with_finished_jobs
from .session import Session


class ReleaseRecorder:
    """Update the release histories with what a sync observes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._request = session.request

    @property
    def _histories(self) -> Mapping[str, ReleaseHistory]:
        if self._session.cluster.check or not self._request.history:
            return {}
        return {
            name: one for name, one in self._session.histories.readable.items() if self._request.scope.includes(name)
        }

    def own_releases(self) -> dict[str, Release]:
        """Return, by project, the last release that this run has published or continued."""
        run = self._request.run
        return {
            project: one
            for project, release_history in self._histories.items()
            for one in release_history.releases
            if one.is_of(run)
        }

    def before_changes(self, spoke_view: SpokeView) -> None:
        """Record the final state of the release being replaced: its Jobs may have completed, its pods become ready."""
        for project, release_history in list(self._histories.items()):
            if release_history.top and not is_settled(release_history.top, ReadinessLevel.APPLIED):
                applied_works = (
                    applied_work
                    for applied_work in spoke_view.live_state.applied_works.values()
                    if applied_work.project == project
                )
                finished = list(spoke_view.assessor.finished_jobs(applied_works))
                self._update(
                    project, partial(_learnt, finished, self._healthy_predecessor(spoke_view, release_history))
                )

    def _healthy_predecessor(self, spoke_view: SpokeView, release_history: ReleaseHistory) -> Release | None:
        """Return the previous release if it still runs and has become healthy since the last sync."""
        live_state, (*lower, top) = spoke_view.live_state, release_history.standing
        if not lower or top.rolls_back or self._request.sync_mode is not SyncMode.APPLY_AND_OBSERVE:
            return None
        below = lower[-1]
        works = [
            work for work in live_state.works if work.bundle in below.works and work.name in live_state.applied_works
        ]
        is_whole = ReadinessLevel.APPLIED <= below.reached < ReadinessLevel.HEALTHY and {
            one.bundle for one in works
        } == set(below.works)
        changed = (work for work in live_state.active if work.bundle in top.changed)
        if not is_whole or any(current_condition(work, "Applied") for work in changed):
            return None
        healths = (
            spoke_view.assessor.health(work, key)
            for work in works
            for key in live_state.applied_works[work.name].objects
        )
        return below if all(health.state == "Healthy" for health in healths) else None

    def conclude(self, works: Mapping[str, Work], live_state: LiveState | None, failures: Sequence[Failure]) -> None:
        """Record how each project's current release has ended, as far as this sync has covered it."""
        scope, level = self._session.scope, self._request.level
        # Only a project's own run may fail its release for want of rights.
        unjudged = {works[name].project for name in live_state.hidden} - {scope.project} if live_state else set()
        for project, release_history in list(self._histories.items()):
            top = release_history.top
            if top is None or project in unjudged or is_settled(top, level):
                continue
            live = Live.of(works, project)
            if not live.is_of(top):
                continue
            own = [one for one in failures if one.work in (*top.works, *top.changed)]
            is_applied = not scope.is_whole_project and _has_applied(scope, top, works)
            if not (own or is_applied or top.is_underway or live.reached >= max(level, ReadinessLevel.APPLIED)):
                continue  # what it lacks is outside this sync
            ended = concluded(
                top,
                live.reached,
                failures=own,
                is_applied=is_applied,
                adopted=_adopted(live_state, project, top),
            )
            self._update(project, partial(_ended, top, ended))

    def _update(self, project: str, change: Callable[[ReleaseHistory], ReleaseHistory]) -> None:
        try:
            self._session.histories.update(project, lambda stored: stored and change(stored))
        except UnreachableError:
            raise
        except HubspokeError as error:  # the delivery itself stands
            self._session.report.warn(str(error))


def _has_applied(scope: Scope, release: Release, works: Mapping[str, Work]) -> bool:
    """Tell whether all the works that a release changed are in scope and applied."""
    changed = [work for work in works.values() if work.bundle in release.changed and not work.deleting]
    return all(map(scope.admits, release.changed)) and level_reached(changed) >= ReadinessLevel.APPLIED


def _learnt(finished_jobs: list[str], healthy: Release | None, release_history: ReleaseHistory) -> ReleaseHistory:
    now_proved = (proved(release, ReadinessLevel.HEALTHY) for release in release_history.standing if release == healthy)
    return with_finished_jobs(release_history.having(*now_proved), finished_jobs)


def _ended(before: Release, after: Release, release_history: ReleaseHistory) -> ReleaseHistory:
    """Store a release's outcome in the history, unless another run has changed the current release."""
    return release_history.having(after) if release_history.top == before else release_history


def _adopted(live_state: LiveState | None, project: str, release: Release) -> Iterator[str]:
    for applied_work in (
        live_state.applied_works.values() if live_state and release.state is not State.SUCCEEDED else ()
    ):
        if applied_work.project == project and applied_work.observed_release.adopted:
            for key, recorded in applied_work.objects.items():
                if applied_work.observed_release.adopted.get(recorded.uid, 0) >= release.number:
                    yield "/".join(key)
