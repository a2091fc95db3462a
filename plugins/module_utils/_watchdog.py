"""Stop the jobs of a process that is interrupted, or that nobody waits for any more."""

from __future__ import annotations

import gc
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, Protocol

_LOOK_SECONDS = 0.1
_SECONDS_FOR_WRITES = 0.3
_SECONDS_TO_RELEASE = 1.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Claim(Protocol):
    """Stand for something that must be released when the process stops, such as a Lease or a login."""

    def release(self) -> None: ...


claims: set[Claim] = set()
is_stopping = threading.Event()


@contextmanager
def stopping_when(is_abandoned: Callable[[], bool]) -> Iterator[None]:
    """Release all claims and end the process on a signal, or once it is abandoned. Only the main thread watches."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    has_ended = threading.Event()

    def watch() -> None:
        while not has_ended.wait(_LOOK_SECONDS):
            if is_abandoned():
                _stop()

    def interrupt(*_: object) -> None:
        if not is_stopping.is_set():
            is_stopping.set()
            threading.Thread(target=_stop).start()  # the main thread may hold what that needs

    if is_abandoned():
        _exit()
    earlier = [signal.signal(number, interrupt) for number in _SIGNALS]
    try:
        threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        has_ended.set()
        if is_stopping.is_set():  # no result may pass for that of a whole job
            threading.Event().wait()
        for number, handler in zip(_SIGNALS, earlier, strict=True):
            signal.signal(number, handler)


def _stop() -> NoReturn:
    is_stopping.set()
    time.sleep(_SECONDS_FOR_WRITES)
    releases = [threading.Thread(target=claim.release, daemon=True) for claim in list(claims)]
    for release in releases:
        release.start()
    deadline = time.monotonic() + _SECONDS_TO_RELEASE
    while claims and time.monotonic() < deadline:  # what is left expires by itself
        time.sleep(0.01)
    _exit()


def _exit() -> NoReturn:
    # A module on a bastion learns of this only when our ssh ends, and Ansible keeps that process to itself.
    for one in gc.get_objects():
        if type(one) is subprocess.Popen:
            with suppress(OSError):
                one.terminate()
    os._exit(1)
