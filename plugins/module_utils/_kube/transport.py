"""Make one HTTP exchange on a kept connection, with a hard deadline."""

from __future__ import annotations

import http.client
import io
import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import HTTPConnectionPool, exceptions
from urllib3.exceptions import ConnectTimeoutError

from .._memo import cached_property
from .credentials import Credential
from .endpoint import Endpoint, load_client_certificate, tls_context
from .errors import InputError
from .parallel import in_background
from .resources import Object

_KEPT_CONNECTIONS = 64
_FIRST_SHARED_CONNECTIONS = 4
_SECONDS_FOR_A_FREE_CONNECTION = 0.5


@dataclass(frozen=True)
class Reply:
    """A reply is an HTTP response that has been read whole."""

    status: int
    headers: Mapping[str, str]
    data: bytes = field(repr=False)

    @cached_property
    def document(self) -> Object | None:
        try:
            document = json.loads(self.data)
        except (ValueError, RecursionError):
            return None
        return document if isinstance(document, dict) else None


class TransportError(Exception):
    """No reply came, and trying again will not help."""


class ConnectError(TransportError):
    """The connection could not be made, so nothing was sent."""


class LostReplyError(TransportError):
    """The connection broke; the server may have acted."""


class SilenceError(TransportError):
    """The deadline passed before a whole reply came."""


class StaleConnectionError(SilenceError):
    """The deadline passed on a connection that had been idle, which a load balancer may have dropped without a word."""


class Transport:
    """Send HTTP requests to one endpoint over a pool of kept connections."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._pools: dict[bytes, urllib3.HTTPConnectionPool] = {}  # by client certificate
        self._lock = threading.Lock()
        self._idle_seconds = IDLE_SECONDS
        # Plain HTTP is not tunnelled: the proxy needs the whole URL.
        forwarded = endpoint.proxy.startswith("http") and endpoint.url.startswith("http://")
        self._prefix = endpoint.url if forwarded else urlsplit(endpoint.url).path

    def send(
        self,
        method: str,
        path: str,
        headers: urllib3.HTTPHeaderDict,
        body: bytes | None,
        credential: Credential,
        deadline: float,
        when_slow: Callable[[], None] = lambda: None,
    ) -> Reply:
        """Send one request and read its whole reply. `when_slow` is called once half of the time has passed."""
        pool, exchange = self._pool(credential), Deadline(deadline, when_slow, self._idle_seconds)
        try:
            with self._turn(deadline), ending_at(exchange):
                seconds = max(deadline - time.monotonic(), 0.001)
                response = pool.request(
                    method,
                    self._prefix + path or "/",
                    body=body,
                    headers=headers,
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    timeout=urllib3.Timeout(connect=seconds, read=seconds / 2),
                )
        except (exceptions.HTTPError, OSError) as error:
            fault = classify(error) if time.monotonic() < deadline else SilenceError("no answer in time")
            if isinstance(fault, SilenceError) and exchange.follows_a_pause:
                self._idle_seconds = BUSY_SECONDS  # the other kept connections are no better
                fault = StaleConnectionError(str(fault))
            raise fault from None
        return Reply(response.status, response.headers, response.data)

    def stream(
        self, path: str, headers: urllib3.HTTPHeaderDict, credential: Credential, silence: float
    ) -> Iterator[bytes]:
        """Yield the lines of a GET's reply as they come, until it ends or nothing has come for `silence` seconds."""
        try:
            with self._pool(credential).request(
                "GET",
                self._prefix + path,
                headers=headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=silence,
                preload_content=False,
            ) as response:
                if response.status != 200:
                    raise TransportError(f"it answers HTTP {response.status}")
                yield from response
        except (exceptions.HTTPError, OSError) as error:
            raise classify(error) from None

    def close(self) -> None:
        with self._lock:
            while self._pools:
                self._pools.popitem()[1].close()

    def _turn(self, _deadline: float, /) -> AbstractContextManager[None]:
        return nullcontext()

    def _pool(self, credential: Credential) -> urllib3.HTTPConnectionPool:
        with self._lock:
            if credential.certificate not in self._pools:
                manager = pool_manager(self._endpoint, credential)
                self._pools[credential.certificate] = bounded(manager.connection_from_url(self._endpoint.url))
            return self._pools[credential.certificate]


class SharedTransport(Transport):
    """Share a few connections among many clusters that begin at once, adding more only if the server is slow."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._free = threading.Semaphore(_FIRST_SHARED_CONNECTIONS)

    @contextmanager
    def _turn(self, deadline: float) -> Iterator[None]:
        """Wait briefly for a free connection. If none comes, the request opens one more, which others then reuse."""
        self._free.acquire(timeout=min(_SECONDS_FOR_A_FREE_CONNECTION, max(deadline - time.monotonic(), 0) / 20))
        try:
            yield
        finally:
            self._free.release()


def classify(error: BaseException) -> TransportError:
    if isinstance(error, exceptions.ProxyError):
        cause = classify(error.original_error)
        return type(cause)(f"{cause} (through the proxy)")
    if isinstance(error, exceptions.NewConnectionError):
        return ConnectError(getattr(error.__cause__, "strerror", None) or "cannot connect")
    if isinstance(error, exceptions.TimeoutError | TimeoutError):
        return SilenceError("no answer in time")
    if isinstance(error, exceptions.SSLError):
        reason = error.args[0]
        if isinstance(reason, ssl.SSLCertVerificationError):
            detail = getattr(reason, "verify_message", reason)
            return TransportError(f"its TLS certificate is not trusted ({detail})")
        if not isinstance(reason, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return TransportError(f"TLS failed ({getattr(reason, 'reason', None) or reason})")
    if str(error).startswith("Tunnel connection failed"):
        return ConnectError(str(error))
    return LostReplyError("the connection broke before a whole reply came")


def pool_manager(endpoint: Endpoint, credential: Credential) -> urllib3.PoolManager:
    settings: Object = {"maxsize": _KEPT_CONNECTIONS}
    if endpoint.url.startswith("https://"):
        settings["ssl_context"] = context = tls_context(endpoint, system=not endpoint.authority)
        settings["cert_reqs"] = context.verify_mode
        settings["server_hostname"] = endpoint.server_name or None
        if credential.certificate:
            load_client_certificate(context, credential, endpoint.url)
        if not endpoint.verify:
            urllib3.disable_warnings(exceptions.InsecureRequestWarning)  # the user asked for it
    if not endpoint.proxy:
        return urllib3.PoolManager(**settings)
    proxy = urlsplit(endpoint.proxy)
    address = proxy.netloc.rpartition("@")[2]
    username, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        try:
            from urllib3.contrib.socks import SOCKSProxyManager
        except ImportError:
            raise InputError("A SOCKS proxy needs the Python package PySocks. Install it.") from None
        # Like kubectl, let the proxy resolve names.
        return SOCKSProxyManager(f"socks5h://{address}", username or None, password or None, **settings)
    headers = urllib3.make_headers(proxy_basic_auth=f"{username}:{password}" if username else None)
    return urllib3.ProxyManager(
        f"{proxy.scheme}://{address}",
        proxy_headers={**headers, **endpoint.proxy_headers},
        proxy_ssl_context=tls_context(endpoint, system=True) if proxy.scheme == "https" else None,
        **settings,
    )


# Enforce one deadline on a whole HTTP exchange. A socket's timeout restarts with every byte, and skips name lookups.
# Only connecting gets a thread of its own: one for every request would cost a fifth of a deploy's processor time.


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
