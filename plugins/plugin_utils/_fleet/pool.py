"""Run jobs on a process for each core, with a thread for each cluster in progress."""

from __future__ import annotations

import gc
import math
import mmap
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Generic, TypeVar

from ...module_utils._kube.parallel import ConcurrencyLimit
from ...module_utils._memo import shared
from ...module_utils._watchdog import stopping_when
from .._jobs import rpc
from .._jobs.remote import Remote

Item = TypeVar("Item")
Result = TypeVar("Result")
_TICK_SECONDS = 10


class _Worker(Generic[Item]):
    """Manage one worker process. It has its items from the fork, so only calls and results travel."""

    def __init__(self, items: Mapping[str, Item], slots: int, connections: int) -> None:
        self.items, self._slots, self._connections = items, slots, connections
        self.waiting = memoryview(mmap.mmap(-1, 4)).cast("i")  # the clusters that rest, shared with the process
        self.pipe: Connection | None = None

    def send(self, calls: Mapping[str, Callable[[Item], Any]], is_throttled: bool) -> None:
        if self.pipe is None:
            self.pipe, theirs = Pipe()
            gc.freeze()  # a collection would otherwise copy every page that the two processes share
            self._pid = rpc.fork(partial(self._serve, theirs, os.getpid()))
            theirs.close()
        with suppress(OSError):  # reading will tell that it has died
            self.pipe.send((calls, is_throttled))

    def forget(self) -> None:
        """Clean up after the process has died. The next call starts another."""
        if self.pipe:
            self.pipe.close()
        self.pipe = None
        os.waitpid(self._pid, 0)

    def stop(self) -> None:
        if self.pipe:
            with suppress(OSError):
                self.pipe.send((None, False))

    def _serve(self, pipe: Connection, parent: int) -> None:
        with suppress(OSError, AttributeError):  # a thread that wakes need not preempt the one that has Python's lock
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        shared.open(len(self.items))
        Remote.connections = threading.Semaphore(self._connections)
        sending, throttle = threading.Lock(), threading.Semaphore(self._slots)

        def answer(name: str, call: Callable[[Item], Any], limit: AbstractContextManager[object]) -> None:
            with limit:
                result = call(self.items[name])
            with sending:
                pipe.send((name, result))

        with stopping_when(lambda: os.getppid() != parent):
            while (order := pipe.recv())[0] is not None:
                calls, limit = order[0], throttle if order[1] else nullcontext()
                # Under a throttle, a cluster keeps its turn while it waits.
                slots = ConcurrencyLimit(len(calls) if order[1] else self._slots, partial(self.waiting.__setitem__, 0))
                slots.serve(partial(answer, name, call, limit) for name, call in calls.items())


class Pool(Generic[Item]):
    """Call functions on named items, up to `parallel` at once. An item always goes to the same process."""

    def __init__(self, items: Mapping[str, Item], parallel: int, connections: int, warn: Callable[[str], None]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        names, count, self._warn = list(items), min(cores, len(items), parallel), warn
        self._workers = [
            _Worker(
                {name: items[name] for name in names[index::count]},
                len(range(index, parallel, count)),
                math.ceil(connections / count),
            )
            for index in range(count)
        ]

    def map(
        self,
        calls: Mapping[str, Callable[[Item], Result]],
        tick: Callable[[int], None] = lambda _: None,
        *,
        is_throttled: bool = False,
    ) -> Iterator[tuple[str, Result | None]]:
        """Yield each result as it comes, or None if the item's process has died twice.

        Every few seconds, `tick` gets the number of items that are only waiting.
        """
        left = {one: {name: call for name, call in calls.items() if name in one.items} for one in self._workers}
        left = {worker: own for worker, own in left.items() if own}
        restarted, due = set(), time.monotonic() + _TICK_SECONDS
        for worker, own in left.items():
            worker.send(own, is_throttled)
        while busy := {worker.pipe: worker for worker, own in left.items() if own and worker.pipe}:
            ready = wait(list(busy), max(due - time.monotonic(), 0))
            for pipe in (one for one in busy if one in ready):
                worker = busy[pipe]
                try:
                    name, result = pipe.recv()
                except (EOFError, OSError):
                    worker.forget()
                    if worker in restarted:
                        yield from ((name, None) for name in left.pop(worker))
                    else:
                        self._warn(f"A process died while serving {len(left[worker])} clusters. They are served again.")
                        restarted.add(worker)
                        worker.send(left[worker], is_throttled)
                else:
                    del left[worker][name]
                    yield name, result
            if time.monotonic() > due:
                due += _TICK_SECONDS
                tick(sum(worker.waiting[0] for worker in self._workers))

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
