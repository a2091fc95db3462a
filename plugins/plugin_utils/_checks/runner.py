"""Run a cluster's checks in rounds: once for a new release, and then again and again during its soak."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from ...module_utils._kube.parallel import awaited, rest
from ...module_utils._manifest.conditions import precise_timestamp
from ...module_utils._model.check import CheckResult, CheckState
from .model import Check, Finding
from .rules import tolerated

RETRY_SECONDS = 3
_LONGEST_VALUE = 300


class Runner:
    """Run checks in their order, and keep each one's last result. The cluster's slot is free while one runs."""

    def __init__(
        self, checks: Sequence[Check], probe: Callable[[Check], Finding], progress: Callable[[str], None]
    ) -> None:
        self._checks, self._probe, self._progress = checks, probe, progress
        self._results = {one.name: CheckResult(one.name) for one in checks}
        self._due: dict[str, float] = {}
        self._finished: set[str] = set()
        self._misses: Counter[str] = Counter()

    def until_decided(self) -> tuple[CheckResult, ...]:
        """Run each check, and again within its timeout while it has no usable answer. Stop at the first failure."""
        for check in self._checks:
            last_start = time.monotonic() + check.timeout - RETRY_SECONDS
            while (state := self._run(check, last_start)) is CheckState.UNKNOWN:
                rest(RETRY_SECONDS)
            if state is CheckState.FAILED:
                break
        return tuple(self._results.values())

    def during_soak(self, *, is_over: bool) -> tuple[CheckResult, ...]:
        """Run the checks that are due. Once the soak's time is over, each is due until it has passed after that."""
        for check in self._checks:
            is_due = time.monotonic() >= self._due.get(check.name, 0) or not self._results[check.name].has_passed
            if check.name in self._finished or not (is_due or is_over):
                continue
            if (state := self._run(check)) is CheckState.FAILED:
                break
            if is_over and state is CheckState.PASSED:
                self._finished.add(check.name)
        return tuple(self._results.values())

    def _run(self, check: Check, last_start: float | None = None) -> CheckState:
        name, started = check.name, time.monotonic()
        found = awaited(partial(self._probe, check), lambda seconds: self._progress(f"check {name}, {seconds:.0f} s"))
        self._misses[name] = self._misses[name] + 1 if found.state is CheckState.UNKNOWN else 0
        found = tolerated(found, self._misses[name], has_time=last_start is None or time.monotonic() <= last_start)
        if found.state is CheckState.UNKNOWN:
            self._progress(f"check {name} is tried again: {found.value}")
        self._due[name] = started + check.interval
        self._results[name] = CheckResult(name, found.state, found.value[:_LONGEST_VALUE], precise_timestamp())
        return found.state
