"""Collect each host's result over the steps of a run, and hand it to that host's task."""

from __future__ import annotations

from contextlib import suppress

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import HUB_IS_DOWN, UNLISTED
from ...module_utils._model.approval import PLANNED
from .. import _run_store
from .._jobs.merging import merged
from .._jobs.model import Controller, FleetRequest
from .._report import outcomes
from .._report.lines import failure_lines, result_lines


class Results:
    """Accumulate and print the hosts' results."""

    def __init__(self, request: FleetRequest, controller: Controller) -> None:
        self._request, self._controller = request, controller
        self.by_host: dict[str, Object] = {host: {} for host in request.hosts}
        self.notes: dict[str, Object] = {}  # what is added to a host's result, whether or not it was served

    def add(self, host: str, result: Object) -> None:
        """Print what a step did on a cluster, and add it to the host's result."""
        self.by_host[host] = merged(self.by_host[host], self.shown(host, result))

    def fail_all(self, place: str, result: Object) -> None:
        """Fail every host for one cause, which is printed once."""
        failure = self.shown(place, result)
        for number, host in enumerate(self.by_host):
            self.by_host[host] = merged(self.by_host[host], failure | ({"changed": False} if number else {}))

    def shown(self, place: str, result: Object) -> Object:
        result = outcomes.completed(result, is_ours=True)
        lines, failure = result_lines(place, result), failure_lines(place, result) if result.get("failed") else []
        if lines or failure:
            self._controller.show(lines, failure)
        return result

    @property
    def failed(self) -> list[str]:
        return [host for host, result in self.by_host.items() if result.get("failed")]

    def _of(self, host: str) -> Object:
        skipped = {"changed": False, "skipped": True, "skip_reason": "The rollout has not reached this cluster"}
        return (self.by_host[host] or skipped) | self.notes.get(host, {})

    def _record(self) -> None:
        for host in self.by_host:
            outcomes.record(outcomes.Origin(*self._request.origin), host, self._of(host))

    def write_report_so_far(self) -> None:
        """Replace the report file, so that a run which is cut short leaves no earlier run's."""
        if file := self._request.report:
            from .._report.files import write_file  # most runs write none

            self._record()
            with suppress(InputError):  # a report stops no rollout
                write_file(*file, outcomes.of_hosts(self._request.origin[0], self._request.play_hosts))

    def hand_over(self, reports: bool) -> None:
        """Store each host's result for its task. If the run `reports`, one of them is told to report on the fleet."""
        self._record()
        hosts = list(self.by_host)
        # Ansible takes statistics only from a task that has succeeded.
        served = (host for host in reversed(hosts) if self.by_host[host] and not self.by_host[host].get("failed"))
        reporter = next(served, hosts[-1])
        for host in hosts:
            result = {
                name: value for name, value in self._of(host).items() if name not in (HUB_IS_DOWN, UNLISTED, PLANNED)
            }
            _run_store.write("result", host, {"result": result, "reports": reports and host == reporter})
