"""Run the watcher module: poll, without writing, until every check has been met."""

from __future__ import annotations

from collections.abc import Callable

from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.poll import poll
from ..._kube.resources import Object
from ..._manifest.changes import Failure, Report
from ..._manifest.identity import describe, dig
from .checks import Check, read_checks
from .evaluate import CheckEvaluator
from .model import SATISFIED, STARTED, TIMEOUT, WATCHERS, current_state, watcher_state

_DEFAULT_TIMEOUT = 300


class CheckWaiter:
    """Wait for the given checks or, without any, for those of the Watcher object of that name."""

    def __init__(self, spoke: Client, checks: list[Check], namespace: str, name: str, timeout: int | None) -> None:
        self._spoke = spoke
        self._discovery = Discovery(spoke)
        self._checks = checks
        self._place = namespace, name
        self._given_timeout = timeout
        self._watcher: Object = {}
        self._met: list[Check] = []

    @property
    def _timeout(self) -> int:
        if self._given_timeout is not None:
            return self._given_timeout
        return int(dig(self._watcher, "spec", "timeout") or _DEFAULT_TIMEOUT)

    def evaluate_once(self, report: Report) -> list[str]:
        checks = self._checks or self._open_checks_of_object()
        if checks is None:
            unmet = [f"{describe(WATCHERS.kind, *self._place)}: it does not exist"]
        else:
            pending = [check for check in checks if check not in self._met]
            found = CheckEvaluator(self._spoke, self._discovery, sees_secrets=bool(self._checks)).unmet(pending)
            still_open = {one.check.key for one in found}
            self._met += [check for check in pending if check.key not in still_open]
            unmet = list(map(str, found))
        report.values.update(status=STARTED if unmet else SATISFIED, unmet=unmet)
        return unmet

    def wait(self, report: Report, progress: Callable[[str], None]) -> None:
        if unmet := poll(lambda: self.evaluate_once(report), lambda: self._timeout, progress):
            report.values["status"] = TIMEOUT
            report.failures += [Failure(f"Timeout after {self._timeout} s, waiting for {one}") for one in unmet]

    def _open_checks_of_object(self) -> list[Check] | None:
        self._watcher = self._spoke.get(WATCHERS.path(*self._place)) or {}
        if not self._watcher:
            return None
        if watcher_state(self._watcher) == SATISFIED:
            return []
        state = current_state(self._watcher)
        checks = read_checks(self._watcher.get("spec") or {}, self._place[0])
        return [check for check in checks if not state or check.key not in state.met]
