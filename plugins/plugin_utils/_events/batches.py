"""Turn notices from background threads into few events: one per burst, none while a playbook runs."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any

from ...module_utils._kube.errors import InputError

SPOKES = "spokes"
TIMING = {"settle": {"type": "float", "default": 0.5}, "resync": {"type": "float", "default": 600}}
_TICK = 0.05

# Calls its first argument for each thing that changed, until its second is set.
Observer = Callable[[Callable[[str], None], threading.Event], None]


def event(reason: str, hosts: Iterable[str]) -> dict[str, Any]:
    """Build an event for these hosts. ansible-rulebook passes `meta.hosts` to the playbook as its limit."""
    return {"hubspoke": {"reason": reason}, "meta": {"hosts": sorted(hosts)}}


def require_seconds(options: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if options[name] is None or not 0 < options[name] <= 86400:
            raise InputError(f"The event source's {name} must be a number of seconds, above 0 and at most 86400.")


async def batches(observers: Sequence[Observer], settle: float, resync: float) -> AsyncGenerator[set[str] | None, None]:
    """Yield what changed since the last batch, or None for a full resync: at the start and every `resync` seconds."""
    notices: SimpleQueue[str | Exception] = SimpleQueue()
    stop = threading.Event()

    def observe(observer: Observer) -> None:
        try:
            observer(notices.put, stop)
        except Exception as error:  # a dead thread would look like a quiet hub
            notices.put(error)

    for observer in observers:
        # Not asyncio's own threads: the process would wait for their requests before it ends.
        threading.Thread(target=observe, args=(observer,), daemon=True).start()
    due = time.monotonic()
    try:
        while True:
            while notices.empty() and time.monotonic() < due:
                await asyncio.sleep(_TICK)
            await asyncio.sleep(settle)
            while _action_is_running():
                await asyncio.sleep(_TICK)
            changed = set()
            while not notices.empty():
                notice = notices.get()
                if isinstance(notice, Exception):
                    raise notice
                changed.add(notice)
            if time.monotonic() >= due:
                due = time.monotonic() + resync
                yield None
            else:
                yield changed
    finally:
        stop.set()


def _action_is_running() -> bool:
    # ansible-rulebook queues one run per event and tells a source nothing, but it names its actions' tasks.
    return any(task.get_name().startswith("action::") for task in asyncio.all_tasks())
