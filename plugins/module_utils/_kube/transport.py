"""Make one HTTP exchange on a kept connection, with a hard deadline."""

from __future__ import annotations

import json
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions

from .._memo import cached_property
from .credentials import Credential
from .deadline import BUSY_SECONDS, IDLE_SECONDS, Deadline, bounded, ending_at
from .endpoint import Endpoint, load_client_certificate, tls_context
from .errors import InputError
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
                response = pool.urlopen(
                    method,
                    self._prefix + path or "/",
                    body,
                    headers,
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
            with self._pool(credential).urlopen(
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
