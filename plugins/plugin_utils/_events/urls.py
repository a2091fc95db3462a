"""Emit events for the clusters whose URLs have new content."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._manifest.download import UrlSource, download
from ...module_utils._options import Spec
from .._input.validation import validated
from .batches import SPOKES, TIMING, batches, event, require_seconds

_URL: Spec = {
    "url": {"type": "str", "required": True},
    "token": {"type": "str", "no_log": True},
    "headers": {"type": "dict", "no_log": True},
    "ca_cert": {"type": "path"},
    "allow_http_token": {"type": "bool"},
    "clusters": {"type": "list", "elements": "str"},
}
_SPEC = {
    **TIMING,
    "interval": {"type": "float", "default": 60},
    "urls": {"type": "list", "elements": "dict", "required": True, "no_log": True},
}
_log = logging.getLogger("hubspoke.k8s.urls")


async def run(queue: asyncio.Queue[Any], arguments: Mapping[str, Any]) -> None:
    options = validated(_SPEC, dict(arguments))
    require_seconds(options, "settle", "resync", "interval")
    entries = [validated(_URL, entry) for entry in options["urls"]]
    if not entries:
        raise InputError("The event source's urls is empty. List at least one.")
    observers = [partial(_poll, entry, options["interval"]) for entry in entries]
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


def _poll(entry: Mapping[str, Any], interval: float, notify: Callable[[str], None], stop: threading.Event) -> None:
    source = UrlSource(**{name: value for name, value in entry.items() if value and name != "clusters"})
    etag, digest = "", b""
    while not stop.is_set():
        try:
            fetched = download(source, os.environ, etag)
        except HubspokeError as error:
            _log.warning("%s Trying again in %g s.", error, interval)
        else:
            if fetched:
                # The first content counts too: the first resync may have run before it could be fetched.
                etag, previous, digest = fetched.etag, digest, hashlib.sha256(fetched.content).digest()
                if digest != previous:
                    notify(_pattern(entry))
        stop.wait(interval)
