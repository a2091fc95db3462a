"""Sync one cluster: iterate until its works are as ready as was asked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ..._hub.binding import bind
from ..._kube.errors import ApiError, HubspokeError
from ..._kube.polling import poll
from ..._kube.resources import Object
from ..._manifest.argo import unhonoured_options
from ..._manifest.changes import Code, Failure, Outcome, Report
from ..._manifest.hooks import unknown_hook_words
from ..._manifest.identity import identify
from ..._memo import shared
from ..model.plan import Why, is_waiting
from ..model.receipt import Published
from ..model.release import Level
from ..model.request import PassKind
from ..model.survey import Survey
from ..model.wanted import Publication
from ..model.work import Work
from ..publish.previewing import previewed
from ..rules.foreign_fields import foreign_fields_by_work
from ..rules.health import HEALTHY
from ..rules.planning import plan_round
from ..rules.verdict import Verdict, apart, blame, judge
from ..spoke.surveying import Surveyed, Surveyor
from ..status.observed import Observer
from ..status.summary import summaries
from .awaiting import Awaited
from .earlier import survey_earlier
from .forgetting import forget_helm
from .keeping import Keeper, StaleSurveyError
from .outcomes import Outcomes
from .round import Round
from .session import Session
from .stillness import Stillness
from .tracking import Tracker

_RESTARTS = 6
_T = TypeVar("_T")


class Pass:
    """Apply or observe one cluster's works, and wait until they reach the requested level."""

    def __init__(self, session: Session, published: Published | None, planned: Sequence[Publication]) -> None:
        """Set up a sync. `planned` holds the desired states that check mode has not published."""
        self._session = session
        self._cluster, self._request, self._report = session.cluster, session.request, session.report
        self._planned = planned
        self._tracker = Tracker(session)
        self._published = published
        self._outcomes = Outcomes()
        self._retries = published is not None  # failed hooks, in the first iteration
        self._last_seen: tuple[dict[str, Work], Survey | None] = {}, None
        self._stillness = Stillness(self._cluster, self._request.timeout)
        self.works: list[Object] | None = None
        self.stored: Mapping[str, Work] = {}  # the hub's works, as last seen

    def run(self) -> None:
        cluster, request = self._cluster, self._request
        if cluster.has_agent:
            self._until_met(self._ask_agent)
            return
        is_wanted = any(publication.works.present for publication in self._planned)
        if cluster.registration is None and not is_wanted:
            if self._planned or request.rehearsal.registered or (self._published and not self._published.generations):
                return  # nothing was ever delivered, and nothing is to be
            raise HubspokeError(
                f"The hub at {cluster.hub.server} does not know {cluster.name}. "
                "Check the hub connection, or register the cluster with deploy or managed_cluster."
            )
        binding, applies = self._session.verified(), request.pass_kind is not PassKind.OBSERVE
        with cluster.noting_outage():
            if applies and not cluster.check and any(change.is_write for change in bind(cluster, binding)):
                self._report.changed = True
            cluster.mark_reachable()
            self._until_met(self._apply if applies else lambda awaited: _restarting(lambda: self._observe(awaited)))

    def _until_met(self, look: Callable[[Awaited], Verdict]) -> None:
        request, verdict = self._request, Verdict()
        is_told_by_hub = self._published is None and request.pass_kind is not PassKind.OBSERVE
        awaited = Awaited(self._session, self._published, self._tracker.own_releases() if is_told_by_hub else {})

        def awaited_causes() -> list[str]:
            nonlocal verdict
            if not self._stillness.lasts():
                verdict = look(awaited)
            return [cause.text for cause in verdict.waiting]

        try:
            poll(awaited_causes, lambda: request.timeout, request.progress)
        finally:
            self._report.changes += self._outcomes.changes
        late = f"not {request.level} after {request.timeout:g} s: "
        failures = [*verdict.failed, *(replace(cause, text=late + cause.text) for cause in verdict.waiting)]
        self._report.failures += self._diagnosed(list(dict.fromkeys(failures)))
        if request.pass_kind is not PassKind.OBSERVE and (verdict.waiting or self._cluster.has_agent):
            self._tracker.conclude(*self._last_seen, failures)

    def _diagnosed(self, failures: list[Failure]) -> list[Failure]:
        survey = self._last_seen[1]
        if not failures or survey is None or self._cluster.check:
            return failures
        from ..spoke.diagnosing import diagnosed  # most runs need none

        return diagnosed(self._cluster.spoke, survey, failures)

    def _works(self, awaited: Awaited) -> tuple[dict[str, Work], dict[str, Work]]:
        """Return the works as the hub has them, and as they are to be synced."""
        self.stored = works = stored = self._session.take_works()
        for publication in self._planned:
            works = previewed(publication.avoiding(self._session.paused), self._cluster.name, works)
        awaited.note(works)
        examples: dict[tuple[str, str], Object] = {}
        for work in filter(self._session.scope.covers, works.values()):
            for manifest in () if work.deleting else work.manifests:
                for text in unknown_hook_words(manifest):
                    self._report.warn(f"Work {work.bundle}, {identify(manifest)}: {text}.")
                for option in unhonoured_options(manifest):
                    examples.setdefault((work.bundle, option[:60]), manifest)
        for (bundle, option), manifest in examples.items():
            self._report.warn(
                f"Work {bundle} has Argo CD's sync option {option}, as on {identify(manifest)}. It is not honoured."
            )
        self._last_seen = works, None
        return stored, works

    def _survey(self, awaited: Awaited, kind: PassKind) -> tuple[dict[str, Work], Surveyed]:
        session, spoke = self._session, self._cluster.spoke
        stored, works = self._works(awaited)
        if not shared.serves_many:
            session.discover_ahead()
        discovery, records = session.take_discovery(), session.take_records()
        if kind is not PassKind.OBSERVE:
            session.require_current_hub(stored, records)
        surveyor = Surveyor(spoke, discovery, session.verified(), records, self._request)
        surveyed = surveyor.survey(works, self._session.scope, kind, watcher_crd=self._request.watcher_crd)
        self._last_seen = works, surveyed.survey
        return stored, surveyed

    def _apply(self, awaited: Awaited) -> Verdict:
        """Iterate until nothing more can be applied, and return the works' readiness.

        The Lease is released between polls, so that a long wait keeps no other run out.
        """
        spoke, lease = self._cluster.spoke, self._session.lease
        spoke.before_write = lease.require_valid
        try:
            with lease:
                while True:
                    done, report = _restarting(lambda: self._round(awaited))
                    waiting = [one for one in done.survey.active_entries if is_waiting(done.holds, one)]
                    # An iteration that has written something new may have unblocked a later wave.
                    if not ((waiting or done.removal.deleting) and self._outcomes.has_news):
                        break
                verdict = self._judge(done, report, awaited)
                is_holding = any(change.code is Code.IN_USE for change in report.changes)
                if is_holding and verdict.is_met and self._request.level is Level.HEALTHY:
                    # The rollout may have ended between the iteration's pruning and its health check.
                    verdict = self._judge(*_restarting(lambda: self._round(awaited)), awaited)
                if not verdict.waiting:
                    self._forget_helm(done.survey, verdict)
                    self._tracker.conclude(*self._last_seen, verdict.failed)
                elif not (waiting or done.removal.deleting):
                    self._stillness.note(done.surveyed, self.stored, verdict.waiting)
        finally:
            spoke.before_write = None
        if waiting and self._request.level is Level.NONE:
            cause = done.holds[waiting[0]].cause
            self._report.warn(f"{self._cluster.name}: {len(waiting)} manifests are left for a later sync, {cause}.")
        return verdict

    def _forget_helm(self, survey: Survey, verdict: Verdict) -> None:
        failed = {failure.work for failure in verdict.failed}
        for change in forget_helm(self._cluster, survey.works, self._request.level, failed):
            self._outcomes.absorb([change])
            if change.outcome is Outcome.FAILED:
                verdict.failed.append(Failure(f"work {change.work}, {change.subject}: {change.reason}"))

    def _round(self, awaited: Awaited) -> tuple[Round, Report]:
        report = Report(warnings=self._report.warnings)
        try:
            stored, surveyed = self._survey(awaited, self._request.pass_kind or PassKind.APPLY)
            one = Round(self._session, surveyed, self._session.scope, report, retries=self._retries)
            if one.plan.changes_something:
                self._tracker.before_changes(surveyed)
            one.run(stored)
            self._retries = False
        finally:
            self._outcomes.absorb(report.changes)
            awaited.expired.update(change.name for change in report.changes if change.code is Code.EXPIRED)
            self._report.changed |= report.changed or any(change.is_write for change in report.changes)
        return one, report

    def _judge(self, done: Round, report: Report, awaited: Awaited) -> Verdict:
        survey, deleting = done.survey, done.removal.deleting
        covered = filter(self._session.scope.covers, survey.all_works.values())
        works = [one for one in covered if not one.deleting or one.name in deleting or one.bundle in survey.unreadable]
        self.works = summaries([*works, *self._paused(survey.all_works)])
        failed = [*done.failures, *report.failures]
        for change in report.changes:
            if change.outcome is Outcome.FAILED:
                name = survey.all_works[change.work].bundle if change.work in survey.all_works else change.work
                failed.append(Failure(f"work {name}, {change.subject}: {change.reason}", name, change.subject))
        failed += [blame(work, "manifests should not be empty") for work in survey.active if not work.manifests]
        if self._request.level is Level.NONE:
            retried = ((entry, hold) for entry, hold in done.holds.items() if hold.why is Why.RETRYING)
            failed += [blame(entry.work, hold.cause, str(entry.identity)) for entry, hold in retried]
        verdict = awaited.verdict(survey.all_works, works, deleting, {failure.work for failure in failed})
        if self._request.level is not Level.NONE:
            verdict.waiting += done.events.awaited
        return apart(Verdict(verdict.waiting, failed + verdict.failed), works)

    def _paused(self, works: Mapping[str, Work]) -> list[Work]:
        return [
            one for one in works.values() if self._request.scope.covers(one) and not self._session.scope.covers(one)
        ]

    def _observe(self, awaited: Awaited) -> Verdict:
        stored, surveyed = self._survey(awaited, PassKind.OBSERVE)
        survey, keeper = surveyed.survey, Keeper(self._session, surveyed, self._session.scope, self._report)
        for work in survey.works:
            if work.manifest_statuses and not work.deleting:
                self._report.changed |= keeper.store_status(work, Observer(surveyed, work).observed(work.status))
        drifted = _drifted(surveyed, [work for work in survey.active if judge(work, Level.APPLIED).is_met])
        revisions = {work.bundle: work.earlier_revision for work in survey.active if work.earlier_revision}
        lacking = set()
        if earlier := survey_earlier(self._session, surveyed, stored, revisions, PassKind.OBSERVE):
            drifted |= _drifted(earlier, earlier.survey.active)
            held = (entry for entry in earlier.survey.active_entries if entry.is_writable)
            lacking = {
                one.work.bundle for one in held if not (earlier.live.get(one.key) or earlier.drift.jobs.has_run(one))
            }
        works = list(filter(self._session.scope.covers, survey.all_works.values()))
        foreign = foreign_fields_by_work(survey, self._request.field_managers)
        self.works = [
            {**one, "drifted": drifted.get(one["name"], []), "foreign_fields": foreign.get(one["name"], [])}
            | {"available": one["available"] and one["name"] not in lacking}
            for one in summaries(works)
        ]
        verdict = awaited.verdict(
            survey.all_works, [work for work in works if not work.deleting], {}, survey.unreadable
        )
        verdict.failed += [Failure(f"work {name}: {fault}", name) for name, fault in survey.unreadable.items()]
        return apart(verdict, works)

    def _ask_agent(self, awaited: Awaited) -> Verdict:
        _, found = self._works(awaited)
        works = list(filter(self._session.scope.covers, found.values()))
        self.works = summaries([*works, *self._paused(found)])
        deleting = {work.name: ["the klusterlet has not released it"] for work in works if work.deleting}
        verdict = awaited.verdict(found, works, deleting)
        # A klusterlet tries again by itself, so its failures are not final.
        return Verdict(verdict.failed + verdict.waiting)


def _drifted(surveyed: Surveyed, works: Sequence[Work]) -> dict[str, list[str]]:
    """List, by work, the objects that a sync would write."""
    drifted, names = defaultdict(list), {work.name for work in works}
    for entry in plan_round(surveyed.survey, surveyed.drift, lambda _: HEALTHY).outdated:
        if entry.work.name in names:
            drifted[entry.work.bundle].append(str(entry.identity))
    return drifted


def _restarting(attempt: Callable[[], _T]) -> _T:
    """Call a function, and start over from fresh reads when something that it read has changed."""
    for _ in range(_RESTARTS):
        try:
            return attempt()
        except StaleSurveyError:
            continue
        except ApiError as error:
            if error.code not in (404, 409):
                raise
    raise HubspokeError("The works keep changing on the hub during the sync. Run again.")
