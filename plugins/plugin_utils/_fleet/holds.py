"""Find out which rollbacks, on any cluster of the fleet, hold a release back from this run."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...module_utils._commands.fleet_queries import CompareChanges, LiftHolds, ReadHolds
from ...module_utils._model.release import Hold, ReleaseChange
from ...module_utils._model.request import FleetHolds
from ...module_utils._releases.rules.holds import Standing
from ...module_utils._releases.rules.rollback import weigh_holds
from .._jobs.kinds import WorksJob
from .clusters import Clusters
from .others import OtherHosts


class HoldReader:
    """Read one project's rollback records, and lift those that the sources have superseded."""

    def __init__(self, clusters: Clusters, hosts: list[str], others: OtherHosts) -> None:
        """Read for `hosts`, which have one project on one hub."""
        self._clusters, self._hosts, self._others = clusters, hosts, others
        self._standings: dict[tuple[str, int], Standing | None] = {}  # by cluster and release

    def read(self) -> FleetHolds:
        jobs = [self._clusters.jobs[host] for host in self._hosts]
        if all(job.params["redeploy"] for job in jobs):
            return FleetHolds()
        holds = self._clusters.ask_hub(self._hosts, ReadHolds(self._hosts))
        self._compare([hold for hold in holds if _key(hold) not in self._standings])
        run = self._clusters.run_of(self._hosts)
        in_force, lifted = weigh_holds([(hold, self._standings[_key(hold)]) for hold in holds], run)
        if lifted:
            self._clusters.ask_hub(self._hosts, LiftHolds(lifted))
        # Check mode has deleted no record.
        return FleetHolds(tuple(in_force), tuple(hold.record for hold in lifted if jobs[0].job.check_mode))

    def _compare(self, holds: Sequence[Hold]) -> None:
        """Compare each rollback with the sources for its own cluster, because content may differ between clusters."""
        changes: dict[str, list[ReleaseChange]] = {}
        for hold in holds:
            changes.setdefault(hold.cluster, []).append(hold.record.change)
        jobs, project = self._clusters.jobs, self._clusters.jobs[self._hosts[0]].params["project"]
        served = [name for name in changes if name in jobs and jobs[name].params["project"] == project]
        found = dict(self._clusters.map({name: partial(_compared, changes[name]) for name in served}))
        for name, own in changes.items():
            if found.get(name) is None and (sources := self._others.sources(name)):
                found[name] = self._others.ask(name, sources, CompareChanges(own))
            for change, standing in zip(own, found.get(name) or [None] * len(own), strict=True):
                self._standings[name, change.number] = standing


def _key(hold: Hold) -> tuple[str, int]:
    return hold.cluster, hold.record.change.number


def _compared(changes: list[ReleaseChange], job: WorksJob) -> list[Standing | None] | None:
    return next(iter(job.call(CompareChanges(changes), job.complete).answers), None)
