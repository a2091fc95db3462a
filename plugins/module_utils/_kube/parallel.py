"""Threads: a few requests at a time, and one that must not outlast its deadline."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(fn: Callable[[Item], Result], items: Iterable[Item], workers: int = 6) -> list[Result]:
    """Results in the order of `items`. The earliest item's exception is raised once running calls have ended."""
    pending = list(items)
    if len(pending) <= 1:
        return [fn(item) for item in pending]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(fn, pending))


def in_background(fn: Callable[[], Result]) -> Future[Result]:
    """On a thread that never holds up the end of the process, so that the caller can stop waiting for it.

    That bounds a whole request, where a socket's timeout restarts with every byte and skips name lookups.
    """
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(fn())
        except Exception as error:  # belongs to the waiting thread
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome
