"""A few requests at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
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
