"""Emit events for the clusters whose URLs have new content, or whose locations have moved."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from functools import cache, partial
from typing import Any

from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.download import UrlSource, download
from ...module_utils._options import REPOSITORIES, Spec
from .. import _run_store
from .._input.paths import UserPaths
from .._input.validation import validated
from .._sources.context import Context
from .._sources.entries import is_location
from .._sources.places import remote_of
from .._sources.repositories.locations import LOCATION, Location, location_of
from .._sources.repositories.settings import repository_for
from .batches import SPOKES, TIMING, batches, event, require_seconds

_URL: Spec = {
    "url": {"type": "str", "required": True},
    "token": {"type": "str", "no_log": True},
    "headers": {"type": "dict", "no_log": True},
    "ca_cert": {"type": "path"},
    "allow_http_token": {"type": "bool"},
    "clusters": {"type": "list", "elements": "str"},
}
_LOCATION: Spec = {**LOCATION, "clusters": _URL["clusters"]}
_SPEC = {
    **TIMING,
    "repositories": REPOSITORIES["repositories"],
    "interval": {"type": "float", "default": 60},
    "urls": {"type": "list", "elements": "dict", "required": True, "no_log": True},
}
_log = logging.getLogger("hubspoke.k8s.urls")


async def run(queue: asyncio.Queue[Any], arguments: Mapping[str, Any]) -> None:
    options = validated(_SPEC, dict(arguments))
    require_seconds(options, "settle", "resync", "interval")
    entries = [validated(_LOCATION if is_location(entry) else _URL, entry) for entry in options["urls"]]
    if not entries:
        raise InputError("The event source's urls is empty. List at least one.")
    repositories = options["repositories"] or ()
    observers = [partial(_poll, _reader(one, repositories), _pattern(one), options["interval"]) for one in entries]
    async with aclosing(batches(observers, options["settle"], options["resync"])) as changes:
        async for patterns in changes:
            for hosts in _limits(patterns or set(map(_pattern, entries))):
                await queue.put(event("urls" if patterns else "resync", hosts))


def _pattern(entry: Mapping[str, Any]) -> str:
    return ",".join(entry["clusters"] or [SPOKES])


def _limits(patterns: set[str]) -> list[set[str]]:
    """Group host patterns into limits. One with `!` or `&` gets its own, or it would take clusters from the others."""
    narrowing = {pattern for pattern in patterns if "!" in pattern or "&" in pattern}
    return [hosts for hosts in (patterns - narrowing, *({pattern} for pattern in sorted(narrowing))) if hosts]


def _poll(
    read: Callable[[], str], pattern: str, interval: float, notify: Callable[[str], None], stop: threading.Event
) -> None:
    known = ""
    while not stop.is_set():
        try:
            previous, known = known, read()
        except HubspokeError as error:
            _log.warning("%s Trying again in %g s.", error, interval)
        else:
            # The first answer counts too: the first resync may have run before it could be had.
            if known != previous:
                notify(pattern)
        stop.wait(interval)


def _reader(entry: Object, repositories: Sequence[Object]) -> Callable[[], str]:
    """Return a function that tells which content the entry stands for now."""
    given = {name: value for name, value in entry.items() if value is not None and name != "clusters"}
    if not is_location(given):
        return _Digest(UrlSource(**{name: value for name, value in given.items() if value}))
    location = location_of(given, "urls")
    repository_for(_context(repositories), location.source.url)  # so that a wrong entry stops the start
    _private_directory()
    return partial(_revision, location, repositories)


class _Digest:
    """Hash a URL's content, which is downloaded again only if its ETag has changed."""

    def __init__(self, source: UrlSource) -> None:
        self._source, self._etag, self._digest = source, "", ""

    def __call__(self) -> str:
        if fetched := download(self._source, os.environ, self._etag):
            self._etag, self._digest = fetched.etag, hashlib.sha256(fetched.content).hexdigest()
        return self._digest


def _revision(location: Location, repositories: Sequence[Object]) -> str:
    return remote_of(_context(repositories), location.source, location.timeout).resolve(location.source).revision


def _context(repositories: Sequence[Object]) -> Context:
    """Make a context for one request, so that a key which was replaced is read again."""

    def decrypted(path: str) -> bytes:
        raise InputError(f"{path}: an event source cannot open a vault. Give the key in a variable of the rulebook.")

    return Context("urls", UserPaths([]), os.environ, decrypted, repositories=repositories)


@cache
def _private_directory() -> tempfile.TemporaryDirectory[str]:
    """Give this process a run store, which no ansible-playbook has made for it. It goes when the process ends."""
    directory = tempfile.TemporaryDirectory(prefix="hubspoke-events-")
    _run_store.attach(_run_store.Access(directory.name, os.urandom(32)))
    return directory
