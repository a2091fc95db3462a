"""Repeating a check, with backoff and progress, until nothing is left to wait for."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from .._call import Call
from .._manifest.changes import Report
from .verdict import Verdict

_LONGEST_PAUSE = 3.0
_PROGRESS_SECONDS = 10.0


@dataclass(frozen=True)
class Wait:
    level: str
    timeout: float
    progress: Callable[[str], None]

    def until_met(self, check: Callable[[], Verdict]) -> list[str]:
        """The failures: definite ones at once, or at the timeout whatever is still awaited."""
        started = last_shown = time.monotonic()
        pause = 0.1
        while True:
            verdict = check()
            elapsed = time.monotonic() - started
            if verdict.failed or not verdict.waiting:
                return verdict.failed
            if elapsed >= self.timeout:
                return [f"not {self.level} after {self.timeout:g} s: {cause}" for cause in verdict.waiting]
            if time.monotonic() - last_shown >= _PROGRESS_SECONDS:
                last_shown = time.monotonic()
                more = f" (and {len(verdict.waiting) - 1} more)" if len(verdict.waiting) > 1 else ""
                self.progress(f"waiting, {elapsed:.0f} of {self.timeout:g} s: {verdict.waiting[0]}{more}")
            time.sleep(min(pause, self.timeout - elapsed))
            pause = min(pause * 2, _LONGEST_PAUSE)


def level_of(call: Call) -> str:
    if call["wait"] == "auto":
        return "healthy" if call["staged"] or call["rollback"] else "available"
    return call["wait"] or "none"


def wait_of(call: Call, report: Report) -> Wait:
    report.values["checked"] = level_of(call)
    return Wait(level_of(call), call["wait_timeout"], call.progress)
