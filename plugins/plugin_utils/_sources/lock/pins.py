"""Decide which content a remote source stands for in this run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .model import Pin, RemoteSource


class Lock:
    """Pin remote sources: as a lock file says, or without one as their servers do."""

    def __init__(self, path: str = "") -> None:
        self.path = path

    @property
    def is_enforced(self) -> bool:
        """Tell whether a source that cannot be pinned must be refused."""
        return bool(self.path)

    def pin(
        self, source: RemoteSource, resolve: Callable[[], Pin], versions: Callable[[], Sequence[str]] = tuple
    ) -> Pin:
        """Return the pin, whose content the caller must then fetch and check.

        `resolve` asks the server what the source stands for now, and `versions` for all its tags or chart versions.
        """
        return resolve()
