"""The steps that a request can ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._hub.api import WORKS
from ..._hub.binding import require_hub_hash
from ..._hub.cluster import Cluster
from ..._hub.install import ensure_namespace
from ..._hub.membership import register
from ..._hub.pauses import WHOLE_CLUSTER, Pause
from ..._kube.errors import HubspokeError
from ..._kube.parallel import in_background
from ..._kube.resources import NAMESPACES, Object
from ..._manifest.changes import Change, Outcome
from ..model.bundle import staying
from ..model.receipt import Published, Receipt
from ..model.record import Memory, Seen
from ..model.release import Level, Stack
from ..model.request import ClusterRequest, PassKind, Registration
from ..model.wanted import Publication, Unlisted
from ..model.work import Work
from ..publish.history import History
from ..publish.holding import proposal_of
from ..publish.listing import list_works, versions_of
from ..publish.previewing import synced
from ..publish.publishing import Publisher
from ..publish.renaming import Renaming
from ..publish.restoring import Restoration, Restorer
from ..rules.lag import highest_seen
from ..spoke.records import list_records, store_notes
from ..status.summary import summaries
from .holds import Holds
from .passes import Pass
from .sealing import misplaced, remove_unnamed_values
from .session import Session


class Steps:
    def __init__(self, cluster: Cluster, request: ClusterRequest) -> None:
        self.session = Session(cluster, request)
        self.publisher: Publisher | None = None
        self._cluster, self._request, self._report = cluster, request, self.session.report
        self._planned = list(request.rehearsal.publications)
        self._published: Published | None = None
        self._works: list[Object] | None = None
        self._stored: Mapping[str, Work] = {}
        self._rolled_back: Mapping[str, int] | None = None
        self.is_withheld = False
        self._holds = Holds(self.session)

    def receipt(self) -> Receipt:
        report, sources = self._report, self._request.sources
        pauses = self._cluster.known_pauses
        in_sync = synced(sources, self._stored) if sources and self._works is not None else None
        return Receipt(
            changed=report.changed or any(change.is_write for change in report.changes),
            changes=tuple(report.changes),
            failures=tuple(report.failures),
            warnings=tuple(report.warnings),
            is_reachable=report.values.get("reachable", True),
            published=self._published,
            works=None if self._works is None else tuple(_noted(one, pauses, in_sync or {}) for one in self._works),
            rolled_back=self._rolled_back,
            pauses=tuple(one for one in pauses if one.work == WHOLE_CLUSTER or self._request.scope.admits(one.work)),
            is_withheld=self.is_withheld,
            held=self._holds.held,
            is_overtaken=self.session.is_overtaken,
            stored=self._stored,
            unpublished=None if in_sync is None else tuple(sorted(in_sync.keys() - staying(self._stored).keys())),
        )

    def stand_by(self) -> None:
        """For a cluster that is paused as a whole. Its spoke need not answer."""
        if self._request.publication or self._request.rollback:
            self._published = Published({}, (), {}, 0)
        if self._request.pass_kind:
            self._stored = self.session.take_works()
            self._works = summaries(filter(self._request.scope.covers, self._stored.values()))

    def register(self, registration: Registration) -> None:
        session = self.session
        session.binding = register(
            self._cluster, self._report, reach_spoke=registration.reaches_spoke, reclaim=registration.reclaims
        )
        if session.binding and registration.reclaims and not self._cluster.check:
            for record in session.ahead_of_hub(list_works(self._cluster), list_records(self._cluster.spoke)):
                # Any mark but the work's own keeps the next change under preflight.
                memory = Memory("reclaimed", record.memory.fingerprints, record.memory.jobs)
                store_notes(self._cluster.spoke, record, memory, Seen(adopted=record.seen.adopted))
                self._report.changed = True

    def publish(self, declared: Publication) -> None:
        cluster, session = self._cluster, self.session
        known = session.take_known_works()
        works = list_works(cluster, metadata_only=True) if known is None else known
        publication = declared
        renaming, self.publisher = self._after_renaming(publication, works)
        if self.publisher.has_changes and (publication := self._holds.admitted(declared, works)) is not declared:
            renaming, self.publisher = self._after_renaming(publication, works)
        if cluster.check:
            self._planned.append(publication)
        self.publisher.validate(self._report)
        if not (renaming.names or self.publisher.has_changes):
            self._published = self.publisher.confirm(self._report)
            session.known_works = known
            return
        if self._request.is_barred and (renaming.names or self.publisher.is_new_release):
            self._withhold()
            return
        if self._request.verifies_spoke and not cluster.has_agent:
            session.verified()
        if not (cluster.check or works or self._request.registration):
            self._require_namespace()
        current = self._works_under_lease(known)
        if versions_of(current) != versions_of(works):  # such as by a rollback that had the Lease
            session.stacks.read()
            publication = self._holds.admitted(declared, current)
        self._holds.require_baseline(publication, current)
        self._write(publication.avoiding(session.paused), self._renamed(publication, current), None)
        self._holds.lift_superseded(publication.project)

    def is_new_release(self, publication: Publication) -> bool:
        works = list_works(self._cluster, metadata_only=True)
        renaming, publisher = self._after_renaming(self._holds.admitted(publication, works), works)
        return bool(renaming.names) or publisher.is_new_release

    def _withhold(self) -> None:
        """The pass only repairs drift. The health of the release before is not this run's to wait for."""
        self.is_withheld, request = True, self.session.request
        self.session.request = replace(request, level=min(request.level, Level.APPLIED))

    def _after_renaming(self, publication: Publication, works: Mapping[str, Work]) -> tuple[Renaming, Publisher]:
        cluster, publication = self._cluster, publication.avoiding(self.session.paused)
        renaming = Renaming(publication, works, cluster.name)
        return renaming, Publisher(
            cluster, self.session.stacks, self.session.sealer, self._request, publication, renaming.previewed
        )

    def _renamed(self, publication: Publication, works: Mapping[str, Work]) -> Mapping[str, Work]:
        cluster, session, request = self._cluster, self.session, self._request
        if not any(wanted.renamed_from for wanted in publication.works.present):
            return works
        renaming, publisher = self._after_renaming(publication, works)
        if not renaming.names:
            return works
        publisher.require_possible()
        if not cluster.check:
            history = History(cluster, session.stacks, publication.project) if request.history else None
            writer = session.writer()
            renaming.carry_out(writer, history)
            renaming.delete_old(writer, cluster, request)
        for old, new in renaming.names.items():
            self._report.changes.append(Change.of(WORKS, cluster.name, old, Outcome.CONFIGURED, f"renamed to {new}"))
        return renaming.previewed if cluster.check else list_works(cluster)

    def reseal(self, publication: Publication) -> None:
        """Move the values of the project's works to where they belong. That is no release."""
        cluster, session, published = self._cluster, self.session, self._published
        if not (published and self.publisher and misplaced(session, publication, self.publisher.works, published)):
            return
        works = self.publisher.works
        if not cluster.check:
            if self._request.verifies_spoke and not cluster.has_agent:
                session.verified()
            works = self._works_under_lease(None)
        generations = dict(published.generations)
        for work in misplaced(session, publication, works, published):
            reason = f"the values of its Secrets move {'into' if work.is_sealed else 'out of'} it"
            if not cluster.check:
                stored = self.publisher.works[work.name] = session.writer().rewrite(work, {})
                generations |= {work.name: stored.generation} if generations.get(work.name) == work.generation else {}
                session.known_works = None
            self._report.changes.append(Change.of(WORKS, cluster.name, work.name, Outcome.CONFIGURED, reason))
        self._published = replace(published, generations=generations)

    def tidy(self) -> None:
        if self._cluster.check or self._request.pass_kind is PassKind.OBSERVE:
            return
        known = self._stored or (self.publisher.works if self.publisher else {})
        removed = self._published.removed if self._published else ()
        remove_unnamed_values(
            self.session, [one for one in known.values() if not (one.deleting or one.name in removed)]
        )

    def restorer(self, project: str) -> Restorer:
        """The Lease is taken first, so that what it chooses from stands still."""
        cluster, session = self._cluster, self.session
        if cluster.registration is None:
            raise HubspokeError(f"The hub at {cluster.hub.server} does not know {cluster.name}. Check the name.")
        if self._request.verifies_spoke and not cluster.has_agent:
            session.verified()
        works = self._works_under_lease(None)
        session.stacks.read()
        return Restorer(cluster, project, History(cluster, session.stacks, project), works, session.scope)

    def restore(self, restorer: Restorer, restoration: Restoration, reason: str) -> None:
        restoration = self._holds.recorded(restorer, restoration, reason)
        self._rolled_back = restoration.revisions
        self._report.warnings += restorer.warnings(restoration)
        if self._cluster.check:
            self._planned.append(restoration.publication)
        shown, project, observer = len(self._report.changes), restoration.publication.project, self._request.observer
        try:
            if restoration.stack:
                observer.rolling_back(project)
            self._write(restoration.publication, restorer.works, restoration.stack)
            if restoration.stack:
                observer.rolled_back(project, restoration.stack.standing[-1].number)
        finally:  # the pass tells what becomes of each object
            self._report.changed |= bool(restoration.stack) or any(one.is_write for one in self._report.changes[shown:])
            del self._report.changes[shown:]

    def run_pass(self) -> None:
        one = Pass(self.session, self._published, self._planned)
        try:
            one.run()
        finally:
            self._works, self._stored = one.works, one.stored

    def _works_under_lease(self, known: dict[str, Work] | None) -> dict[str, Work]:
        cluster, session = self._cluster, self.session
        if not cluster.check:
            session.hold_lease()
        is_reached = session.binding is not None and self._request.verifies_spoke
        records = in_background(lambda: list_records(cluster.spoke)) if is_reached else None
        if known is None or versions_of(known) != versions_of(list_works(cluster, metadata_only=True)):
            known = list_works(cluster)
        if records:
            with cluster.noting_outage():
                session.known_records = records.result()
            session.require_current_hub(known, session.known_records)
            if self._request.pass_kind:
                session.discover_ahead()
        return known

    def _write(self, publication: Publication, works: Mapping[str, Work], chosen: Stack | None) -> None:
        cluster, session, report = self._cluster, self.session, self._report
        publisher = self.publisher = Publisher(
            cluster, session.stacks, session.sealer, self._request, publication, works
        )
        if publication.takes_back:
            publisher.validate(report)
        shown = len(report.changes)
        if not publisher.has_changes:
            self._published = publisher.confirm(report)
        elif cluster.check:
            self._published = publisher.rehearse(report)
        else:
            if not chosen and (changing := proposal_of(publication, works).changing):
                publisher.require_possible()
                latest = session.stacks.readable.get(publication.project, Stack()).latest
                self._request.observer.releasing(publication.project, changing, latest)
            seen = highest_seen(session.known_records or (), session.binding.hub_id) if session.binding else 0
            self._published = publisher.publish(session.lease.require_valid, seen, report, chosen)
            session.known_works = None if self._published.removed else publisher.works
        if publication.unlisted is not Unlisted.KEEP and not cluster.has_agent:
            for change in report.changes[shown:]:  # the pass shows these differences, object by object
                change.showing(None, None)

    def _require_namespace(self) -> None:
        cluster = self._cluster
        if cluster.registration:
            ensure_namespace(cluster.hub, cluster.name, check=False)
        elif not cluster.hub.get(NAMESPACES.path(name=cluster.name), metadata_only=True):
            require_hub_hash(cluster)
            raise HubspokeError(
                f"The hub does not know {cluster.name}. Check the name, or register it with deploy or managed_cluster."
            )


def _noted(summary: Object, pauses: Sequence[Pause], in_sync: Mapping[str, bool]) -> Object:
    name = summary["name"]
    is_paused = any(pause.work in (WHOLE_CLUSTER, name) for pause in pauses)
    return {**summary, "paused": is_paused, **({"synced": in_sync[name]} if name in in_sync else {})}
