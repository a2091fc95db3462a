"""Hold the credentials that a request authenticates with, and fetch them again when they expire."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .errors import HubspokeError, InputError
from .kubeconfig import read_file

_TOKEN_FILE_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Credential:
    """A credential is an Authorization header, a client certificate with its key, or both."""

    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: float = math.inf  # seconds since the epoch


def bearer(token: str, where: str) -> str:
    """Return the Authorization header for a token."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"The token of {where} is empty, or holds a line break or another invalid character.")
    return f"Bearer {token}"


def token_from_file(path: str, where: str) -> Credential:
    token = read_file(path, f"the token file of {where},").decode(errors="replace")
    return Credential(bearer(token, where), expires=time.time() + _TOKEN_FILE_SECONDS)


class Credentials:
    """Cache, for all threads, what `fetch(seconds_allowed)` returns until it expires or a server rejects it."""

    def __init__(self, fetch: Callable[[float], Credential], *, renewable: bool) -> None:
        self.renewable = renewable
        self.issued: list[Credential] = []
        self._fetch = fetch
        self._current: Credential | None = None
        self._failure: HubspokeError | None = None
        self._lock = threading.Lock()

    def current(self, seconds_allowed: float) -> Credential:
        with self._lock:
            if self._failure:  # a broken plugin runs once, not once per request
                raise type(self._failure)(str(self._failure))
            if self._current is None or self._current.expires <= time.time():
                try:
                    self._current = self._fetch(seconds_allowed)
                except HubspokeError as error:
                    self._failure = error
                    raise
                self.issued.append(self._current)
            return self._current

    def reject(self, credential: Credential) -> None:
        with self._lock:
            if self._current is credential:
                self._current = None
