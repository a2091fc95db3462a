"""Run a stand-in's listeners in a process of their own."""

from __future__ import annotations

import asyncio
import multiprocessing
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TypeVar

_Ports = TypeVar("_Ports")


@contextmanager
def listening(listen: Callable[[], Awaitable[_Ports]]) -> Iterator[_Ports]:
    """Run `listen` in a new process, and yield what it returns."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_main, args=(listen, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def _main(listen: Callable[[], Awaitable[object]], parent: Connection) -> None:
    async def serve() -> None:
        parent.send(await listen())
        await asyncio.Event().wait()

    asyncio.run(serve())
