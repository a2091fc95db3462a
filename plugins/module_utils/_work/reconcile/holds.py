"""Keep one cluster's deploy from bringing back what was rolled back, or from replacing something newer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._kube.errors import HubspokeError
from ..._manifest.conditions import precise_timestamp
from ..._memo import cached_property
from ..model.release import Hold, RollbackRecord, Stack, digests_of
from ..model.request import FleetHolds
from ..model.wanted import Publication, Unlisted
from ..model.work import Work
from ..publish.holding import lift, mark, proposal_of, read_holds, registrations, with_absent
from ..publish.restoring import Restoration, Restorer
from ..rules.holds import Proposal, held_as_older, held_by_rollbacks, with_records
from ..rules.releases import Live
from .session import Session


class Holds:
    def __init__(self, session: Session) -> None:
        self._session, self._cluster, self._request = session, session.cluster, session.request
        self._project = ""
        self._proposal = Proposal({}, frozenset())
        self.held: dict[str, str] = {}  # why each work keeps its present content

    def admitted(self, publication: Publication, works: Mapping[str, Work]) -> Publication:
        """Return the publication without the works that are held back, or itself if there are none."""
        if publication.unlisted is Unlisted.REMOVE or not self._request.history:
            return publication
        self._project, name = publication.project, self._cluster.name
        active, stack = publication.avoiding(self._session.paused), self._stack
        holds = [*(Hold(name, record) for record in stack.rollbacks), *self._fleet.holds]
        holds = [one for one in holds if self._is_in_force(one)]
        named = (work for hold in holds for work in hold.record.change.works)
        self._proposal = proposal = with_absent(proposal_of(active, works), active, works, named)
        if self._request.redeploys:
            return publication
        self.held = (
            {work: why for work, why in self._fleet.works.items() if work in proposal.changing}
            | held_as_older(proposal, stack, self._request.run)
            | held_by_rollbacks(proposal, holds, name)
        )
        return publication.avoiding(frozenset(self.held)) if self.held else publication

    @property
    def _stack(self) -> Stack:
        return self._session.stacks.readable.get(self._project, Stack())

    @cached_property
    def _fleet(self) -> FleetHolds:
        if self._request.holds is not None or self._request.redeploys:
            return self._request.holds or FleetHolds()
        hub = self._cluster.hub
        others = {name: one for name, one in registrations(hub).items() if name != self._cluster.name}
        return FleetHolds(tuple(read_holds(hub, self._project, others)))

    def _is_in_force(self, hold: Hold) -> bool:
        """Where this very run has rolled another cluster back, its `max_failures` decides whether it goes on."""
        is_ours = bool(hold.record.run_id) and hold.record.run_id == self._request.run.id
        return not (is_ours and hold.cluster != self._cluster.name) and hold.record not in self._fleet.lifted

    def require_baseline(self, publication: Publication, works: Mapping[str, Work]) -> None:
        """Refuse to replace what another run has published since this one read its sources."""
        baseline = self._request.baseline
        if baseline is None:
            return
        live = digests_of(Live.of(works, publication.project).pins)
        changing = proposal_of(publication.avoiding(self._session.paused), works).changing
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
            for one in self._stack.rollbacks
            if written.supersedes(one.change) or (self._request.redeploys and written.repeats(one.change))
        ]
        lift(self._cluster, self._session.stacks, project, records)

    def recorded(self, restorer: Restorer, restoration: Restoration, reason: str) -> Restoration:
        """Note what a rollback undoes. With a stack, that is part of the one write which begins the rollback."""
        run, moment, project = self._request.run, precise_timestamp(), restoration.publication.project
        records = [RollbackRecord(one, run.id, run.by, moment, reason) for one in restorer.changes_undone(restoration)]
        if self._cluster.check or not records:
            return restoration
        mark(self._cluster, project)
        if restoration.stack:
            return replace(restoration, stack=with_records(restoration.stack, records))
        self._session.stacks.update(project, lambda stored: with_records(stored or restorer.stack, records))
        return restoration
