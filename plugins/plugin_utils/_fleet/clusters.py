"""Give a run access to its clusters: each host's job, the pool that runs them, and the hub."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from ...module_utils._call import Answer, Query
from ...module_utils._kube.errors import HubspokeError
from ...module_utils._kube.resources import Object
from ...module_utils._model.prepared import Prepared
from ...module_utils._model.release import Run
from .._jobs.cluster import CallError
from .._jobs.kinds import WorksJob
from .._jobs.model import Controller, FleetRequest, failure_result
from .pool import Pool
from .results import Results

Result = TypeVar("Result")
DIED = "The process that served it has died twice. Run again."


class Clusters:
    """Run functions on the hosts' jobs, and query the hub through any of them."""

    def __init__(
        self, jobs: dict[str, WorksJob], request: FleetRequest, controller: Controller, results: Results
    ) -> None:
        self.jobs, self.controller, self.results = jobs, controller, results
        self._is_throttled = bool(request.throttle)
        self._pool = Pool(jobs, request.throttle or request.parallel, request.forks, controller.warn)
        self._unusable: set[str] = set()  # hosts whose bastion cannot run a module

    def map(
        self, calls: Mapping[str, Callable[[WorksJob], Result]], *, only_watches: bool = False
    ) -> Iterator[tuple[str, Result | None]]:
        """Call a function on each host's job, and count the progress for whoever watches."""
        done = 0

        def count(waiting: int) -> None:
            if len(calls) > 1:
                failed = len(calls.keys() & self.results.failed)
                self.controller.show([f"{done} of {len(calls)} clusters done, {waiting} waiting, {failed} failed"])

        for item in self._pool.map(calls, count, is_throttled=self._is_throttled and not only_watches):
            done += 1
            yield item

    def run_all(self, prepared: Mapping[str, Mapping[str, object]]) -> None:
        """Run every host's own job, with these changes to what was prepared for it."""
        for host, result in self.map({host: partial(_run, prepared.get(host, {})) for host in self.jobs}):
            self.results.add(host, result or failure_result(DIED))

    def run_of(self, hosts: Iterable[str]) -> Run:
        """Identify the run, with the pins of all these hosts."""
        runs = [self.jobs[host].prepared.run for host in hosts]
        return runs[0]._replace(pins=tuple(sorted({pin for run in runs for pin in run.pins})))

    def by_hub(self) -> list[list[str]]:
        """Group the hosts that have the same project and the same connection to the hub."""
        groups: dict[str, list[str]] = {}
        for host, job in self.jobs.items():
            groups.setdefault(json.dumps([job.params["project"], job.params["hub"]], sort_keys=True), []).append(host)
        return list(groups.values())

    def ask_hub(
        self, hosts: Iterable[str], query: Query[Answer], prepared: Prepared | None = None, **options: object
    ) -> Answer:
        """Make a query through the first of these hosts that can run it. One without a bastion is preferred."""
        error = HubspokeError("No host of this run can reach the hub.")
        usable = (host for host in hosts if host not in self._unusable)
        for host in sorted(usable, key=lambda one: self.jobs[one].job.relay is not None):
            try:
                return self.jobs[host].ask(query, prepared, **options)
            except CallError as failure:
                if failure.result.get("has_started", True):
                    raise
                self._unusable.add(host)
                error = failure
        raise error

    def close(self) -> None:
        self._pool.close()


def _run(changes: Mapping[str, object], job: WorksJob) -> Object:
    vars(job.prepared).update(changes)
    return job.run()
