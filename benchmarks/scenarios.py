"""What is timed. Scenarios run in order on one arena; each is a column of the table."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from .arena import Arena
from .tools import Tool


@dataclass(frozen=True)
class Scenario:
    """`prepare` and `verify` are not timed."""

    title: str
    prepare: Callable[[Arena], object] | None = None
    verify: Callable[[Arena], object] = Arena.count_delivered

    def seconds(self, tool: Tool, arena: Arena) -> float:
        if self.prepare:
            self.prepare(arena)
        started = time.perf_counter()
        tool.deliver(arena)
        elapsed = time.perf_counter() - started
        self.verify(arena)
        return elapsed


SCENARIOS = (Scenario("First run"), Scenario("Unchanged"))
