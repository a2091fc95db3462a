"""Find the file or directory that a path or a location names."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial

from ...module_utils._manifest.files import manifest_files, read_file
from .context import Context
from .entries import require_path, shown_path
from .lock.model import Pin
from .sops import without_sops

_VAULT = b"$ANSIBLE_VAULT"


@dataclass(frozen=True)
class Place:
    """A place is a file or directory on the controller: the user's own, or one that came from a repository."""

    path: str
    root: str = ""  # of the repository's files, outside which nothing may be read; empty for the user's own
    pin: Pin | None = None  # None for the user's own, and for a `checkout`

    def shown(self, path: str = "") -> str:
        """Name this place, or another path under its root, for a message."""
        return shown_path(path or self.path)

    def confined(self, path: str) -> str:
        """Return the path, unless it or a link on the way leaves the root."""
        return os.path.normpath(path)


def is_location(source: object) -> bool:
    return isinstance(source, dict) and bool(source.keys() & {"git", "oci"})


def place_of(context: Context, source: object, option: str) -> Place:
    """Find a path, or fetch a location. `option` is the one that gave it."""
    return Place(context.paths.find(require_path(source, option)))


def manifests_in(context: Context, place: Place) -> list[str]:
    return context.snapshot.once(("directory", place.path), partial(manifest_files, place.path))


def content_of(context: Context, place: Place, path: str) -> bytes:
    """Read a file of a place, decrypted. Only the first reading in a run counts."""

    def read() -> bytes:
        content = read_file(place.confined(path))
        if content.startswith(_VAULT):
            return context.decrypted(path)
        return without_sops(context, content, path, place.shown(path))

    return context.snapshot.once(("file", path), read)
