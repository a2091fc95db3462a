"""Find the file or directory that a path or a location names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ...module_utils._kube.errors import InputError
from ...module_utils._manifest.files import manifest_files, read_file
from .context import Context
from .entries import is_location, require_path, shown_path
from .lock.model import Pin, RemoteSource
from .repositories.model import LFS_FILE, SUBMODULE, Remote
from .sops.decrypt import without_sops

_VAULT = b"$ANSIBLE_VAULT"
_NOT_FETCHED = {
    SUBMODULE: "it is, or is in, a submodule, which is not fetched. Give the submodule a location of its own.",
    LFS_FILE: "it is stored in Git LFS, which is not fetched. Commit the file itself.",
}


@dataclass(frozen=True)
class Place:
    """A place is a file or directory on the controller: the user's own, or one that came from a repository."""

    path: str
    root: str = ""  # of the repository's files, outside which nothing may be read; empty for the user's own
    pin: Pin | None = None  # None for the user's own, and for a `checkout`

    def shown(self, path: str = "") -> str:
        """Name this place, or another path under its root, for a message."""
        if not self.pin:
            return shown_path(path or self.path)
        relative = os.path.relpath(path or self.path, self.root)
        inside = "" if relative == "." else f"//{relative}"
        return f"{self.pin.source.url}{inside}@{self.pin.revision.rpartition(':')[2][:12]}"

    def confined(self, path: str) -> str:
        """Return the path, unless it or a link on the way leaves the root."""
        normal = os.path.normpath(path)
        for one in {path, normal} if self.root else ():  # they differ where `..` follows a link
            real = _real(one)
            inside = os.path.relpath(real, self.root).split(os.sep)
            if inside[0] == ".." or ".git" in inside:
                cause = next((text for mark, text in _NOT_FETCHED.items() if real.startswith(mark)), "")
                cause = cause or "it leads to no file inside the repository. Correct the path or the link."
                raise InputError(f"{self.shown(normal)}: {cause}")
        return normal

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Make errors name the repository's files, where they name their copies in the cache."""
        try:
            yield
        except InputError as error:
            if not self.pin:
                raise
            copies = re.escape(self.root) + r"[^\s:'\"]*"
            raise InputError(re.sub(copies, lambda match: self.shown(match[0]), str(error))) from None


def _real(path: str) -> str:
    try:
        # Unless it is strict, realpath gives up in silence on a chain of links that the kernel would follow.
        return os.path.realpath(path, strict=os.path.exists(path))
    except (OSError, ValueError):
        return os.devnull


def place_of(context: Context, source: object, option: str) -> Place:
    """Find a path, or fetch a location. `option` is the one that gave it."""
    if not is_location(source):
        return Place(context.paths.find(require_path(source, option)))
    from .repositories.locations import location_of, root_of  # most runs need none

    location = context.snapshot.once(("location", option, repr(source)), partial(location_of, source, option))
    root, pin = root_of(context, location)
    place = Place(os.path.normpath(os.path.join(root, location.path)), root, pin)
    if not os.path.exists(place.confined(place.path)):
        raise InputError(f"{place.shown()}: the repository has no such file or directory. Check `path`.")
    return place


def remote_of(context: Context, source: RemoteSource, timeout: float = 120) -> Remote:
    """Return a source's repository, which asks its server anew at each call. `checkout` and the lock play no part."""
    from .repositories.locations import remote_for
    from .repositories.settings import repository_for

    return remote_for(context, source, repository_for(context, source.url), timeout, asks_once=False)


def manifests_in(context: Context, place: Place) -> list[str]:
    def check_link(path: str, is_followed: bool) -> None:
        if is_followed or (os.readlink(path) == SUBMODULE and not os.path.basename(path).startswith(".")):
            place.confined(path)

    with place.naming_faults():
        return context.snapshot.once(
            ("directory", place.root, place.path), partial(manifest_files, place.path, check_link)
        )


def content_of(context: Context, place: Place, path: str) -> bytes:
    """Read a file of a place, decrypted. Only the first reading in a run counts."""

    def read() -> bytes:
        content = read_file(place.confined(path))
        if content.startswith(_VAULT):
            return context.decrypted(path)
        return without_sops(context, content, path, place.shown(path))

    with place.naming_faults():
        return context.snapshot.once(("file", place.root, path), read)
