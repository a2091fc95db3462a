"""Poll with backoff and progress messages until nothing is left to wait for."""

from __future__ import annotations

import time
from collections.abc import Callable

from .parallel import rest

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0
_FIRST_PROGRESS, _PROGRESS_SECONDS = 2.0, 10.0


def poll(look: Callable[[], list[str]], timeout: Callable[[], float], progress: Callable[[str], None]) -> list[str]:
    """Call `look` until it returns nothing or time runs out, and return what is still awaited.

    `timeout` is asked after each call, because a call may discover it.
    """
    started, pause, next_shown = time.monotonic(), _FIRST_PAUSE, _FIRST_PROGRESS
    looked = started
    while (awaited := look()) and (elapsed := time.monotonic() - started) < timeout():
        if elapsed >= next_shown:
            next_shown = elapsed + _PROGRESS_SECONDS
            more = f" (and {len(awaited) - 1} more)" if len(awaited) > 1 else ""
            progress(f"waiting, {elapsed:.0f} of {timeout():g} s: {awaited[0]}{more}")
        # A slow poll tells of a busy server or controller, which more polls would only slow down.
        pause = min(max(pause, (time.monotonic() - looked) / 2), _LONGEST_PAUSE)
        rest(min(pause, timeout() - elapsed))
        pause, looked = pause * 2, time.monotonic()
    return awaited
