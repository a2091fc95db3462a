"""Define the collection's one family of exceptions. Every message is safe to print and reads as cause and remedy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .terminal import harmless


class HubspokeError(Exception):
    """A failure has occurred that the user can act on. It is reported without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(harmless(message))


class InputError(HubspokeError):
    """An option, file or manifest is wrong."""


class FaultsError(InputError):
    """Several things are wrong, and all are told at once."""

    def __init__(self, headline: str, faults: Sequence[str]) -> None:
        super().__init__(headline + "".join(f"\n- {fault}" for fault in faults))
        self.headline = headline
        self.faults = faults


class UnreachableError(HubspokeError):
    """A server refused the connection, failed the TLS handshake or stayed silent."""


@dataclass(frozen=True)
class Cause:
    """A cause is one entry of a Status's `details.causes`."""

    field: str
    reason: str
    message: str


class ApiError(HubspokeError):
    """A server answered with an error. The text is the server's own, less anything that may quote a Secret."""

    def __init__(self, message: str, code: int, reason: str = "", causes: tuple[Cause, ...] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.causes = causes
