"""Follow the metadata of a collection of objects through disconnects, restarts and expired resource versions."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import NamedTuple

from .client import Client
from .errors import HubspokeError
from .parallel import in_background
from .resources import Object

_WATCH_SECONDS = 60  # also bounds how long a connection that died silently goes unnoticed
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


class Change(NamedTuple):
    """This holds an object's metadata before and after a change, with None where it does not exist."""

    before: Object | None
    after: Object | None


def follow(
    connect: Callable[[], Client], path: str, stop: threading.Event, warn: Callable[[str], None]
) -> Iterator[Change]:
    """Yield every change, starting from nothing. After any failure, a new listing shows what was missed."""
    known: dict[str, Object] = {}
    pause = _SHORTEST_PAUSE
    while not stop.is_set():
        try:
            with closing(connect()) as client:
                items, version = client.snapshot(path, metadata_only=True)
                listed = {item["metadata"]["uid"]: item["metadata"] for item in items}
                yield from (Change(known.get(uid), listed.get(uid)) for uid in known | listed)
                known = listed
                while not stop.is_set():
                    for event in client.watch_metadata(path, version, _WATCH_SECONDS):
                        if stop.is_set():
                            return
                        if event["type"] == "ERROR":
                            raise HubspokeError(f"The watch of {path} ended with code {event['object'].get('code')}.")
                        metadata = event["object"]["metadata"]
                        version, pause = metadata["resourceVersion"], _SHORTEST_PAUSE
                        if event["type"] == "DELETED":
                            yield Change(known.pop(metadata["uid"], None), None)
                        elif event["type"] != "BOOKMARK":
                            yield Change(known.get(metadata["uid"]), metadata)
                            known[metadata["uid"]] = metadata
                    stop.wait(_SHORTEST_PAUSE)
        except HubspokeError as error:
            warn(f"{error} Listing again in {pause:g} s.")
            stop.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)


# Learn from watches that objects have not changed, without asking again.


_CACHE_WATCH_SECONDS = 30  # also how long one may outlive the wait that it was for


class WatchCache:
    """Track resourceVersions through watches. They may be stale: use them to postpone a poll, never to judge health."""

    def __init__(self, client: Client) -> None:
        self._client = client.twin()
        self._versions: dict[str, dict[str, str]] = {}  # by path and name, while that path is watched
        self._useless: set[str] = set()

    def versions(self, path: str) -> Mapping[str, str]:
        """Return the resourceVersions under a path as far as a watch has shown them.

        The first call starts the watch.
        """
        if path not in self._versions and path not in self._useless:
            self._versions[path] = {}
            in_background(partial(self._watch, path))
        return self._versions.get(path, {}).copy()

    def _watch(self, path: str) -> None:
        versions, started = self._versions[path], time.monotonic()
        try:
            # Listed first: where etcd is old, Kubernetes 1.34 refuses a watch that begins with all objects.
            listed, start = self._client.snapshot(path, metadata_only=True)
            versions.update((one["metadata"]["name"], one["metadata"]["resourceVersion"]) for one in listed)
            for event in self._client.watch_metadata(path, start, _CACHE_WATCH_SECONDS):
                metadata = event["object"]["metadata"]
                if event["type"] == "DELETED":
                    versions.pop(metadata["name"], None)
                elif event["type"] in ("ADDED", "MODIFIED"):
                    versions[metadata["name"]] = metadata["resourceVersion"]
        finally:
            if time.monotonic() < started + _CACHE_WATCH_SECONDS / 2:  # refused or cut short, as the next would be
                self._useless.add(path)
            del self._versions[path]
