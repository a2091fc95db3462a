"""How far along a job wants its works, and how long it waits for that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._call import Call
from .._kube.polling import poll
from .._manifest.changes import Report
from .verdict import Verdict


@dataclass(frozen=True)
class Wait:
    level: str
    timeout: float
    progress: Callable[[str], None]

    def until_met(self, check: Callable[[], Verdict]) -> list[str]:
        """The failures: definite ones at once, or at the timeout whatever is still awaited."""
        failed: list[str] = []

        def look() -> list[str]:
            verdict = check()
            failed.extend(verdict.failed)
            return [] if failed else verdict.waiting

        late = poll(look, lambda: self.timeout, self.progress)
        return failed + [f"not {self.level} after {self.timeout:g} s: {cause}" for cause in late]


def level_of(call: Call) -> str:
    if call["wait"] == "auto":
        return "healthy" if call["staged"] or call["rollback"] else "available"
    return call["wait"] or "none"


def wait_of(call: Call, report: Report) -> Wait:
    report.values["checked"] = level_of(call)
    return Wait(level_of(call), call["wait_timeout"], call.progress)
