"""Run one sync iteration: plan, track, apply, prune, record and report. It is safe to stop after any step."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ..._hub.api import WORKS, label
from ..._hub.install import install
from ..._kube.errors import ApiError
from ..._kube.resources import CRDS
from ..._manifest.changes import Change, Code, Failure, Outcome, Report
from ..._manifest.conditions import find, is_true, seconds_since
from ..._manifest.identity import dig, identify
from ..._watcher.objects import evaluate_watchers
from ..._watcher.schema import WATCHER_CRD, WATCHERS
from ..model.bundle import bundled, parts_of, revision_of
from ..model.entry import Entry
from ..model.plan import Hold, Why, is_stopped
from ..model.request import PassKind
from ..model.scope import Scope
from ..model.work import Work
from ..rules.dependencies import removal_needs
from ..rules.lag import running_revision
from ..rules.planning import plan_round
from ..rules.verdict import blame
from ..spoke.delivery import Delivery
from ..spoke.stuck_pods import replace_stuck_pods
from ..spoke.surveying import Surveyed
from ..status.applied import applied_status
from ..status.observed import Observer
from .earlier import survey_earlier
from .events import Events
from .keeping import Keeper, StaleSurveyError
from .removal import Removal
from .session import Session

_REPLICA_SET = "work.open-cluster-management.io/manifestworkreplicaset"


class Round:
    """Plan one sync iteration from the live state, and carry that plan out."""

    def __init__(
        self, session: Session, surveyed: Surveyed, scope: Scope, report: Report, *, retries: bool = False
    ) -> None:
        self._session = session
        self._report = report
        self._live = surveyed.live
        self._keeper = Keeper(session, surveyed, scope, report)
        self._writes = self._keeper.writes
        self.surveyed, self.survey = surveyed, surveyed.survey
        self.events = Events(surveyed, self._writes, retries=retries)
        turns = [turn for schedule in self.events.schedules for turn in schedule.turns]
        plan = plan_round(self.survey, surveyed.drift, surveyed.examiner.health_of_entry, turns, session.request.level)
        self.plan = self._writes.view(plan)
        self.delivery = Delivery(surveyed, self.plan, self._writes, shows_content=session.cluster.diff)
        self.removal = Removal(self._keeper, self.delivery, self.events)
        self.holds = ChainMap(self.events.holds, self.delivery.holds)
        self.failures = [Failure(f"work {name}: {fault}", name) for name, fault in self.survey.unreadable.items()]

    def run(self, stored: Mapping[str, Work]) -> None:
        """Carry out the plan. `stored` holds the hub's works, without those that are only planned."""
        survey, plan = self.survey, self.plan
        self.delivery.preflight()
        earlier = self._earlier_revisions(stored)
        for work in survey.active:
            with self._apart(work):
                self._keeper.open_record(work)
                if work.bundle not in earlier:
                    self._keeper.announce(work, self.delivery, plan.adoptions[work.name])
        try:
            for schedule in self.events.schedules:
                with self._apart(schedule.parts[0]):
                    self.events.prepare(schedule)
            self._apply()
            for schedule in self.events.schedules:
                with self._apart(schedule.parts[0]):
                    self.events.deliver(schedule, plan, self.delivery)
            for bundle, parts in bundled(work for work in survey.works if not work.deleting).items():
                with self._apart(parts[0]):
                    self._finish(parts, is_in_force=bundle not in earlier)
            self._delete_works()
        finally:
            self._report.changes[:0] = self.events.runner.changes.values()
        self._keeper.witness_removals([work for group in plan.deletions for work in group])
        self.removal.evict_strays(self._session.request.evict_after)
        if repair := survey_earlier(self._session, self.surveyed, stored, earlier, PassKind.APPLY):
            Round(self._session, repair, Scope(()), self._report).repair(earlier)
        self._report_status(earlier)

    def _earlier_revisions(self, stored: Mapping[str, Work]) -> dict[str, int]:
        """Return the revision that still runs for each bundle that preflight refused and left untouched."""
        found = {}
        for bundle in self.delivery.withheld:
            if parts := parts_of(bundle, stored):
                running = running_revision(parts, self.survey.records)
                if 0 < running < revision_of(parts) or parts != parts_of(bundle, self.survey.all_works):
                    found[bundle] = running
        return found

    @contextmanager
    def _apart(self, work: Work) -> Iterator[None]:
        """Confine a refused bookkeeping write to its own work, so that the others go on."""
        try:
            yield
        except ApiError as error:
            if error.code in (404, 409):  # what was read has changed
                raise
            self.failures.append(blame(work, str(error)))
            unwritten = (entry for entry in self.delivery.due if entry not in self.delivery.changes)
            hold = Hold(Why.WITHHELD, str(error))
            self.delivery.holds.update({entry: hold for entry in unwritten if entry.work.bundle == work.bundle})
            self.delivery.withheld.add(work.bundle)

    def _apply(self) -> None:
        live = self._live
        if self.surveyed.adds_watcher_crd:
            self._report.changes.append(install(live.spoke, CRDS, WATCHER_CRD, check=not self._writes.begin()))
        try:
            self.delivery.apply()
        finally:
            self._report.changes += [*self.delivery.cleared, *self.delivery.changes.values()]
            for warning in live.warnings:
                self._report.warn(warning)
        # A dry run has not changed the StatefulSet, so its pods would be judged by the wrong revision.
        unsettled = {*self.delivery.holds, *(() if self._writes.happen else self.plan.outdated)}
        settled = (one for one in self.survey.active_entries if one.is_writable and one not in unsettled)
        replace_stuck_pods(settled, live, self._writes, self._report)
        for entry, cause in self.delivery.unchecked.items() if not self._writes.happen else ():
            self._report.warn(f"The plan could not check {entry.identity} on {self._session.cluster.name}: {cause}")
        for watcher in evaluate_watchers(live.spoke, live.discovery, self._report, self._writes.begin):
            live.note(identify(watcher).key(WATCHERS.plural), WATCHERS, watcher)

    def _finish(self, parts: list[Work], *, is_in_force: bool) -> None:
        written = {
            *self.delivery.changes,
            *(one for one in self.events.runner.changes if not is_stopped(self.holds, one)),
        }
        self._report.changes += [self._outcome(one) for one in self.survey.entries_of(parts) if one not in written]
        is_recorded = parts[0].bundle not in self.delivery.withheld
        active = [
            one
            for one in parts
            if self.survey.is_active(one) and (is_recorded or self.survey.records[one.name].version)
        ]
        if is_in_force and active:
            remaining = self.removal.prune_dropped(active, self.plan.dropped)
            for work in active:
                self._keeper.remember(work, self.delivery, remaining[work.name])
                self.removal.succeed_former_records(work)

    def _delete_works(self) -> None:
        needs = removal_needs(work for group in self.plan.deletions for work in group)
        for group in self.plan.deletions:
            pending = sorted({self.survey.all_works[name].bundle for name in self.removal.deleting})
            for bundle, parts in bundled(group).items():
                with self._apart(parts[0]):
                    self.removal.delete_bundle(parts, next((one for one in pending if bundle in needs[one]), ""))

    def repair(self, revisions: Mapping[str, int]) -> None:
        """Undo drift from earlier revisions, whose live state this iteration was given, and do nothing else."""
        for work in self.survey.active:
            self._keeper.announce(work, self.delivery, self.plan.adoptions[work.name])
        self.delivery.apply()
        for entry, change in self.delivery.changes.items():
            if change.is_write:
                reason = f"{change.reason}, of revision {revisions[entry.work.bundle]}"
                self._report.changes.append(replace(change, reason=reason))
        for entry, hold in self.delivery.holds.items():
            if self.survey.is_active(entry.work):
                self._report.warn(f"{entry.identity} on {self._session.cluster.name} is not repaired: {hold.cause}")
        for work in self.survey.active:
            self._keeper.remember(work, self.delivery, set(self.plan.dropped[work.name]), is_repair=True)

    def _outcome(self, entry: Entry) -> Change:
        """Describe the outcome of a manifest that was not written."""
        if entry.complete:
            return entry.change(Outcome.KEPT, "complete, so no longer applied")
        if hold := self.holds.get(entry):
            code = Code.WITHHELD if hold.why is Why.WITHHELD else Code.NONE
            return entry.change(Outcome.FAILED if hold.why is Why.FAILED else Outcome.KEPT, hold.cause, code)
        if entry.paused_with:
            return entry.change(Outcome.KEPT, f"work {entry.paused_with}, which is paused, lists it too")
        if entry.hook:
            events = ", ".join(entry.hook.events)
            return entry.change(Outcome.UNCHANGED, f"a {events} hook, not due" if events else "a hook that never runs")
        if entry.is_borrowed:
            return entry.change(Outcome.UNCHANGED, "the chart's crds/ leaves someone else's CRD alone")
        if entry.resource is None:  # only a dry run gets here
            return entry.change(Outcome.CREATED, "once an earlier wave has installed its kind")
        if entry.strategy.updates and self._live.get(entry.key):
            return entry.change(Outcome.UNCHANGED, "matches its manifest")
        if entry.strategy.type != "ReadOnly" and self.surveyed.drift.jobs.has_run(entry):
            return entry.change(Outcome.UNCHANGED, "the Job has already run")
        return entry.change(Outcome.UNCHANGED, f"its strategy is {entry.strategy.type}")

    def _report_status(self, earlier: Mapping[str, int]) -> None:
        is_stale = False
        for work in self.survey.works:
            if not work.deleting:
                with self._apart(work):
                    is_stale |= self._store_status(work, earlier.get(work.bundle, 0))
                    is_stale |= self._expire(work)
        if is_stale and self._writes.happen:
            raise StaleSurveyError

    def _store_status(self, work: Work, earlier_revision: int) -> bool:
        """Write a work's status. Return True if something that was skipped as Complete turns out not to be."""
        entries, is_active = self.survey.entries[work.name], self.survey.is_active(work)
        status = applied_status(work, entries, self.holds, earlier_revision) if is_active else work.status
        observes = self._session.request.pass_kind is PassKind.APPLY_AND_OBSERVE
        if observes and "resourceStatus" in status and (work.complete or self._writes.happen):
            status = Observer(self.surveyed, work).observed(status)
        self._keeper.store_status(work, status)
        if any(one.get("feedbackScrapeType") == "Watch" for one in dig(work.body, "spec", "manifestConfigs") or ()):
            self._report.warn(f"Work {work.name} asks for feedbackScrapeType Watch; feedback is read once per sync.")
        if not is_active:
            return not work.complete
        return any(
            entry.complete and not is_true(work.manifest_statuses[entry.ordinal], "Complete") for entry in entries
        )

    def _expire(self, work: Work) -> bool:
        ttl = dig(work.body, "spec", "deleteOption", "ttlSecondsAfterFinished")
        if ttl is None or not work.complete or label(work.body, _REPLICA_SET):
            return False
        if seconds_since(find(work.status, "Complete")["lastTransitionTime"]) < ttl:
            return False
        cluster, version = self._session.cluster, work.body["metadata"].get("resourceVersion", "")
        self._writes.make(
            cluster.hub.delete, WORKS.path(cluster.name, work.name), uid=work.uid, resource_version=version
        )
        reason = "complete, and its ttlSecondsAfterFinished is over"
        self._report.changes.append(Change.of(WORKS, cluster.name, work.name, Outcome.DELETED, reason, Code.EXPIRED))
        return True
