"""Show that a download is still under way, for programs that report nothing themselves."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..context import Context

FIRST_SECONDS, NEXT_SECONDS = 2.0, 5.0


@contextmanager
def showing_progress(context: Context, action: str, received: Callable[[], int] = int) -> Iterator[None]:
    """Show the action now and then while it lasts, with the bytes received if they are known."""
    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        pause = FIRST_SECONDS
        while not done.wait(pause):
            amount = f"{received() / 1024**2:.1f} MiB in " if received() else ""
            context.progress(f"{action}: {amount}{time.monotonic() - start:.0f} s")
            pause = NEXT_SECONDS

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
