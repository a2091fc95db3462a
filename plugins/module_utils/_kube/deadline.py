"""Enforce one deadline on a whole HTTP exchange.

A socket's timeout restarts with every byte, and skips name lookups. Only connecting gets a thread of its own: one for
every request would cost a fifth of a deploy's processor time.
"""

from __future__ import annotations

import http.client
import io
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

from urllib3 import HTTPConnectionPool
from urllib3.exceptions import ConnectTimeoutError

from .parallel import in_background

_T = TypeVar("_T")
_SLACK_SECONDS = 0.05  # so that a quick exchange needs no system call to set a timeout
_PIECE_BYTES = 65536
# A load balancer or NAT may forget an idle connection and tell neither end, so that a request on it gets no answer.
IDLE_SECONDS = 10.0  # a connection that was idle for longer is not used again
BUSY_SECONDS = 0.5  # silence on one that was idle for less is the server's own


class Deadline:
    """Track the time limits of one HTTP exchange. `when_slow` is called once half of the time is over."""

    def __init__(self, end: float, when_slow: Callable[[], None], idle_seconds: float) -> None:
        self.end, self._when_slow, self.idle_seconds = end, when_slow, idle_seconds
        self.follows_a_pause = False  # whether the request went out on a connection that had been idle
        self._next = (time.monotonic() + end) / 2

    def wait(self, attempt: Callable[[float], _T]) -> _T:
        """Call `attempt` with the seconds that it may take. It must be repeatable after a TimeoutError."""
        while True:
            try:
                return attempt(_seconds_until(self._next))
            except TimeoutError:
                if self._next == self.end:
                    raise
                self._next = self.end
                self._when_slow()


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def ending_at(deadline: Deadline) -> Iterator[None]:
    """Apply the deadline to this thread's exchange, on a pool that is `bounded`."""
    earlier = _current.set(deadline)
    try:
        yield
    finally:
        _current.reset(earlier)


def bounded(pool: HTTPConnectionPool) -> HTTPConnectionPool:
    pool.ConnectionCls = _bounded_class(pool.ConnectionCls)
    return pool


@cache
def _bounded_class(plain: type) -> type:
    """Subclass urllib3's connection class, which differs with scheme and proxy, to obey deadlines."""
    return type(plain.__name__, (_Connection, plain), {})


def _seconds_until(moment: float) -> float:
    if (seconds := moment - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _limit(socket: Any, seconds: float) -> None:
    if abs(socket.gettimeout() - seconds) > _SLACK_SECONDS:
        socket.settimeout(seconds)


class _Reader(io.RawIOBase):
    def __init__(self, socket: Any, file: io.BufferedReader, deadline: Deadline) -> None:
        """Set up a reader. `file` keeps the socket open for a reply that ends its connection."""
        self._socket, self._file, self._deadline = socket, file, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._deadline.wait(partial(self._receive, buffer))

    def _receive(self, buffer: Any, seconds: float) -> int:
        _limit(self._socket, seconds)
        return int(self._socket.recv_into(buffer))

    def close(self) -> None:
        self._file.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, socket: Any, *args: Any, **options: Any) -> None:
        super().__init__(socket, *args, **options)
        if deadline := _current.get():
            self.fp = io.BufferedReader(_Reader(socket, self.fp, deadline), _PIECE_BYTES)


class _Connection:
    """Add deadlines and an idle limit to a connection class of urllib3, as a mixin."""

    response_class = _Response
    sock: Any
    _last_reply = 0.0

    @property
    def is_connected(self) -> bool:
        """Tell the pool, which asks before it reuses a connection, whether this one can be trusted."""
        deadline, idle = _current.get(), time.monotonic() - self._last_reply
        if idle > (deadline.idle_seconds if deadline else IDLE_SECONDS) or not super().is_connected:  # type: ignore[misc]
            return False
        if deadline:
            deadline.follows_a_pause = idle > BUSY_SECONDS
        return True

    def getresponse(self) -> Any:
        response = super().getresponse()  # type: ignore[misc]
        self._last_reply = time.monotonic()
        return response

    def connect(self) -> None:
        connect, deadline = super().connect, _current.get()  # type: ignore[misc]
        try:
            deadline.wait(in_background(connect).result) if deadline else connect()
        except TimeoutError:
            raise ConnectTimeoutError from None

    def send(self, data: bytes) -> None:
        deadline = _current.get()
        for start in range(0, len(data), _PIECE_BYTES):
            if deadline and self.sock and start:
                _limit(self.sock, _seconds_until(deadline.end))
            super().send(data[start : start + _PIECE_BYTES])  # type: ignore[misc]
