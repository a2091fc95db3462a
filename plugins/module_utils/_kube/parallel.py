"""Run work on threads: a few requests at a time, one in the background, or a few clusters at a time."""

from __future__ import annotations

import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

from .._memo import shared

Item = TypeVar("Item")
Result = TypeVar("Result")

_IDLE_SECONDS = 5
_WORKERS = 6
_REQUESTS_PER_CONNECTION = 4


class _Threads:
    """Pool as many daemon threads as are needed at once, and keep each for a while."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._idle: list[queue.SimpleQueue[Callable[[], None]]] = []

    def start(self, job: Callable[[], None]) -> None:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put(job)

    def _serve(self, inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
        while True:
            try:
                inbox.get(timeout=_IDLE_SECONDS)()
                self._idle.append(inbox)
            except queue.Empty:
                with suppress(ValueError):  # or else a job is on its way
                    self._idle.remove(inbox)
                    return


_threads = _Threads()


def in_background(fn: Callable[[], Result]) -> Future[Result]:
    """Run a function on another thread, so that the caller can do something else meanwhile, or stop waiting."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(fn())
        except BaseException as error:  # belongs to the waiting thread
            outcome.set_exception(error)

    _threads.start(work)
    return outcome


def parallel_map(fn: Callable[[Item], Result], items: Iterable[Item], workers: int = _WORKERS) -> list[Result]:
    """Map a function over items on threads, in order. The earliest item's exception is raised once all calls end."""
    pending = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not errors:
            try:
                index, item = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = fn(item)
            except BaseException as error:
                errors[index] = error

    helpers = [in_background(work) for _ in range(min(workers, len(pending)) - 1)]
    work()
    for helper in helpers:
        helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in sorted(results)]


def parallel_requests(send: Callable[[Item], Result], items: Collection[Item], workers: int = _WORKERS) -> list[Result]:
    """Map requests over items. Among many clusters each thread takes several, since its connection costs as much."""
    worthwhile = math.ceil(len(items) / _REQUESTS_PER_CONNECTION) if shared.serves_many else workers
    return parallel_map(send, items, min(worthwhile, workers))


class ConcurrencyLimit:
    """Limit how many clusters are reconciled at once. One that sleeps gives its slot up meanwhile."""

    _of_thread = threading.local()

    def __init__(self, count: int, tell: Callable[[int], None] = lambda _: None) -> None:
        """Set up `count` slots. `tell` is called with the number of clusters that are sleeping."""
        self._free, self._tell = threading.Semaphore(count), tell
        self._resting: set[int] = set()

    def serve(self, jobs: Iterable[Callable[[], None]]) -> None:
        def work(job: Callable[[], None]) -> None:
            self._of_thread.slots = self
            try:
                job()
            finally:
                del self._of_thread.slots
                self._free.release()

        started = []
        for job in jobs:
            self._free.acquire()
            started.append(in_background(partial(work, job)))
        for one in started:
            one.result()

    @classmethod
    def rest(cls, seconds: float) -> None:
        with cls.without_slot():
            time.sleep(seconds)

    @classmethod
    def without_slot(cls) -> AbstractContextManager[None]:
        slots: ConcurrencyLimit | None = getattr(cls._of_thread, "slots", None)
        return slots.given_up() if slots else nullcontext()

    @contextmanager
    def given_up(self) -> Iterator[None]:
        self._resting.add(threading.get_ident())
        self._tell(len(self._resting))
        self._free.release()
        try:
            yield
        finally:
            self._free.acquire()
            self._resting.remove(threading.get_ident())
            self._tell(len(self._resting))


rest = ConcurrencyLimit.rest


def awaited(fn: Callable[[], Result], tell: Callable[[float], None]) -> Result:
    """Call a function that mostly waits, and give the slot up meanwhile. `tell` gets the seconds so far, every ten."""
    started, outcome = time.monotonic(), in_background(fn)
    with ConcurrencyLimit.without_slot():
        while not wait([outcome], 10).done:
            tell(time.monotonic() - started)
    return outcome.result()
