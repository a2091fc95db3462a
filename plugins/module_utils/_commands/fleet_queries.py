"""Query the releases of many clusters, through any one host's connection to the hub."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._call import Call, Query
from .._kube.parallel import parallel_map
from .._manifest.changes import Report
from .._model.desired import Unlisted
from .._model.release import Hold, ReleaseChange, digests_of
from .._publish.placement import compared
from .._publish.read import list_works
from .._reconcile.holds import proposal_of, with_absent
from .._releases.history import ProjectHistory, ReleaseHistories
from .._releases.holds import lift, on_hub, read_holds, registrations
from .._releases.rules.history import Live, caught_up
from .._releases.rules.holds import Standing, standing_of
from .._releases.rules.rollback import ClusterHistory


@dataclass(frozen=True)
class ReadHolds(Query[list[Hold]]):
    """Read the rollbacks of every cluster. An account that may not list them gets those of `known`."""

    known: list[str]

    def run(self, call: Call) -> list[Hold]:
        return read_holds(call.hub, call["project"], registrations(call.hub, self.known))


@dataclass(frozen=True)
class LiftHolds(Query[None]):
    """Delete these rollback records, so that their changes may be deployed again."""

    holds: list[Hold]

    def run(self, call: Call) -> None:
        def lift_on(name: str) -> None:
            cluster = on_hub(call.hub, name, call["project"], check=call.check)
            lift(
                cluster,
                ReleaseHistories(cluster),
                call["project"],
                [one.record for one in self.holds if one.cluster == name],
            )

        parallel_map(lift_on, {one.cluster for one in self.holds})


@dataclass(frozen=True)
class CompareChanges(Query[list[Standing | None]]):
    """Tell what the cluster's sources now say of each change that was rolled back there, or None if that is unknown."""

    changes: list[ReleaseChange]

    def run(self, call: Call) -> list[Standing | None]:
        prepared, works = call.prepared.sources or call.prepared.desired_state, list_works(call.cluster)
        if "declarations" not in prepared or prepared["faults"]:
            return [None] * len(self.changes)
        unlisted = Unlisted.PRUNE if call["prune"] else Unlisted.WARN
        sources = replace(compared(prepared, call.cluster.name, Report()), unlisted=unlisted)
        named = [work for change in self.changes for work in change.works]
        proposal = with_absent(proposal_of(sources, works), sources, works, named)
        return [
            None if proposal.contents.keys().isdisjoint(change.works) else standing_of(change, proposal)
            for change in self.changes
        ]


@dataclass(frozen=True)
class ReadDigests(Query[dict[str, dict[str, str]]]):
    """Read the digest of each of the project's works, by cluster."""

    clusters: list[str]

    def run(self, call: Call) -> dict[str, dict[str, str]]:
        def read(name: str) -> dict[str, str]:
            return digests_of(
                Live.of(
                    list_works(on_hub(call.hub, name, call["project"]), metadata_only=True), call["project"]
                ).revision_refs
            )

        return dict(zip(self.clusters, parallel_map(read, self.clusters), strict=True))


@dataclass(frozen=True)
class ReadHistories(Query[dict[str, ClusterHistory]]):
    """Read the project's release history on each of these clusters."""

    clusters: list[str]

    def run(self, call: Call) -> dict[str, ClusterHistory]:
        def read(name: str) -> ClusterHistory:
            cluster, project = on_hub(call.hub, name, call["project"]), call["project"]
            works = list_works(cluster, metadata_only=True)
            release_history = ProjectHistory(cluster, ReleaseHistories(cluster), project).release_history(works)
            return ClusterHistory.of(caught_up(release_history, Live.of(works, project)))

        return dict(zip(self.clusters, parallel_map(read, self.clusters), strict=True))
