"""Measure how long a run takes, and whose processor time that is. Linux only."""

from __future__ import annotations

import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.access import HUB
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.process import Process
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox


class Timing(NamedTuple):
    """A timing holds a run's seconds on the clock and of processor time. Timings sort by the clock."""

    clock: float
    tool: float
    hub: float
    spokes: float  # also those that are idle
    etcd: float
    stand_in: float  # a relay or a replay


def timed(sandbox: Sandbox, run: Callable[[], object]) -> Timing:
    servers = sandbox.servers()
    hub = servers.pop(HUB)
    groups = (
        [hub.api.pid],
        [server.api.pid for server in servers.values()],
        [Process(hub.directory.with_name("etcd"), "etcd").pid],
        [child.pid for child in multiprocessing.active_children()],
    )

    def totals() -> list[float]:
        tool = resource.getrusage(resource.RUSAGE_CHILDREN)
        return [tool.ru_utime + tool.ru_stime, *map(_processor_seconds, groups)]

    before, started = totals(), time.perf_counter()
    run()
    clock = time.perf_counter() - started
    return Timing(clock, *(later - earlier for earlier, later in zip(before, totals(), strict=True)))


def _processor_seconds(pids: Iterable[int | None]) -> float:
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids if pid)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")
