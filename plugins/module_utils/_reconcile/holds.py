"""Keep one cluster's deploy from bringing back what was rolled back, or from replacing something newer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.conditions import precise_timestamp
from .._memo import cached_property
from .._model.bundle import parts_of
from .._model.desired import DesiredState, Unlisted
from .._model.release import Hold, RollbackRecord, digests_of, joint_digest
from .._model.request import FleetHolds
from .._model.work import Work
from .._publish.rules import is_published, removals
from .._publish.split import split
from .._releases.holds import lift, mark, marked_projects, read_holds, registrations
from .._releases.model import ReleaseHistory
from .._releases.rollback import RollbackPlan, RollbackPlanner
from .._releases.rules.history import Live
from .._releases.rules.holds import Proposal, fingerprint, held_as_older, held_by_rollbacks, with_records
from .session import Session


class Holds:
    """Decide which of one cluster's works are held back, and keep its rollback records."""

    def __init__(self, session: Session) -> None:
        self._session, self._cluster, self._request = session, session.cluster, session.request
        self._project = ""
        self._proposal = Proposal({}, frozenset())
        self.held: dict[str, str] = {}  # why each work keeps its present content

    def admitted(self, desired_state: DesiredState, works: Mapping[str, Work]) -> DesiredState:
        """Return the desired state without the works that are held back, or the same object if there are none."""
        if desired_state.unlisted is Unlisted.REMOVE or not self._request.history:
            return desired_state
        self._project, name = desired_state.project, self._cluster.name
        active, release_history = desired_state.avoiding(self._session.paused), self._release_history
        holds = [*(Hold(name, record) for record in release_history.rollbacks), *self._fleet.holds]
        holds = [one for one in holds if self._is_in_force(one)]
        named = (work for hold in holds for work in hold.record.change.works)
        self._proposal = proposal = with_absent(proposal_of(active, works), active, works, named)
        if self._request.redeploys:
            return desired_state
        self.held = (
            {work: why for work, why in self._fleet.works.items() if work in proposal.changing}
            | held_as_older(proposal, release_history, self._request.run)
            | held_by_rollbacks(proposal, holds, name)
        )
        return desired_state.avoiding(frozenset(self.held)) if self.held else desired_state

    @property
    def _release_history(self) -> ReleaseHistory:
        return self._session.histories.readable.get(self._project, ReleaseHistory())

    @cached_property
    def _fleet(self) -> FleetHolds:
        if self._request.holds is not None or self._request.redeploys:
            return self._request.holds or FleetHolds()
        hub = self._cluster.hub
        others = {name: one for name, one in registrations(hub).items() if name != self._cluster.name}
        return FleetHolds(tuple(read_holds(hub, self._project, others)))

    def _is_in_force(self, hold: Hold) -> bool:
        """Tell whether a rollback holds here.

        Where this very run has rolled another cluster back, `max_failures` decides instead.
        """
        is_ours = bool(hold.record.run_id) and hold.record.run_id == self._request.run.id
        return not (is_ours and hold.cluster != self._cluster.name) and hold.record not in self._fleet.lifted

    def require_baseline(self, desired_state: DesiredState, works: Mapping[str, Work]) -> None:
        """Refuse to replace what another run has published since this one read its sources."""
        baseline = self._request.baseline
        if baseline is None:
            return
        live = digests_of(Live.of(works, desired_state.project).revision_refs)
        changing = proposal_of(desired_state.avoiding(self._session.paused), works).changing
        if overtaken := sorted(name for name in changing if live.get(name) != baseline.get(name)):
            self._session.is_overtaken = True
            raise HubspokeError(
                f"Nothing was published for {self._cluster.name}: another run has changed work {overtaken[0]} there "
                "since this one read its sources. Run deploy again with the current ones."
            )

    def lift_superseded(self, project: str) -> None:
        """Delete the records whose works now have other content, or were deployed again on purpose."""
        if not self._project:
            return
        written = replace(self._proposal, changing=self._proposal.changing.difference(self.held))
        records = [
            one
            for one in self._release_history.rollbacks
            if written.supersedes(one.change) or (self._request.redeploys and written.repeats(one.change))
        ]
        lift(self._cluster, self._session.histories, project, records)

    def in_force(self, works: Mapping[str, Work]) -> list[Object]:
        """Describe the rollbacks that still keep a release from the cluster. One without any costs no request."""
        found, sources, scope = [], self._request.sources, self._request.scope
        for project in filter(scope.includes, marked_projects(self._cluster.known_registration)):
            release_history = self._session.histories.readable.get(project, ReleaseHistory())
            proposal = (
                proposal_of(sources, works) if sources and sources.project == project else Proposal({}, frozenset())
            )
            for record in (one for one in release_history.rollbacks if any(map(scope.admits, one.change.works))):
                held = held_by_rollbacks(proposal, [Hold(self._cluster.name, record)], self._cluster.name)
                is_latest = not release_history.top or release_history.top.started <= (record.moment or "~")
                if held or is_latest:
                    found.append(_described(project, record, release_history) | {"held": sorted(held)})
        return found

    def recorded(self, rollback_planner: RollbackPlanner, rollback_plan: RollbackPlan, reason: str) -> RollbackPlan:
        """Record what a rollback undoes. Where the plan rewrites the release history, both are one write."""
        run, moment, project = self._request.run, precise_timestamp(), rollback_plan.desired_state.project
        records = [
            RollbackRecord(one, run.id, run.by, moment, reason)
            for one in rollback_planner.changes_rolled_back(rollback_plan)
        ]
        if self._cluster.check or not records:
            return rollback_plan
        mark(self._cluster, project)
        if rollback_plan.release_history:
            return replace(rollback_plan, release_history=with_records(rollback_plan.release_history, records))
        self._session.histories.update(
            project, lambda stored: with_records(stored or rollback_planner.release_history, records)
        )
        return rollback_plan


def _described(project: str, record: RollbackRecord, release_history: ReleaseHistory) -> Object:
    change = record.change
    cause = next((one.cause for one in release_history.releases if one.number == change.number), "")
    what = {"project": project, "release": change.number, "version": change.run.version, "works": list(change.works)}
    return what | {"by": record.by, "at": record.moment, "reason": record.reason, "cause": cause}


def proposal_of(desired_state: DesiredState, works: Mapping[str, Work]) -> Proposal:
    """Compare a desired state with a cluster's works, of which metadata is enough."""
    in_parts = split(desired_state, works)
    digests: dict[str, list[str]] = {}
    changing = set()
    for part in in_parts.works.present:
        digests.setdefault(part.bundle, []).append(part.digest)
        if not is_published(part, works.get(part.name)):
            changing.add(part.bundle)
    contents = {one.name: {fingerprint(one), joint_digest(digests[one.name])} for one in desired_state.works.present}
    for work in removals(in_parts, works):
        contents.setdefault(work.bundle, {""})
        changing |= set() if work.deleting else {work.bundle}
    return Proposal(contents, frozenset(changing))


def with_absent(
    proposal: Proposal, desired_state: DesiredState, works: Mapping[str, Work], names: Iterable[str]
) -> Proposal:
    """Add those of these works that the hub lacks and that the sources, as far as they are known, do not have."""
    is_whole = desired_state.unlisted is not Unlisted.KEEP and None not in desired_state.doubts
    absent = {
        name: {""}
        for name in names
        if is_whole
        and desired_state.scope.admits(name)
        and name not in desired_state.doubts
        and not parts_of(name, works)
    }
    return Proposal({**absent, **proposal.contents}, proposal.changing)
