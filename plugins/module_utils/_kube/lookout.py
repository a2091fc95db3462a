"""Learn from watches that objects have not changed, without asking again."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import partial

from .client import Client
from .parallel import in_background

_WATCH_SECONDS = 30  # also how long one may outlive the wait that it was for


class Lookout:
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
            for event in self._client.watch_metadata(path, start, _WATCH_SECONDS):
                metadata = event["object"]["metadata"]
                if event["type"] == "DELETED":
                    versions.pop(metadata["name"], None)
                elif event["type"] in ("ADDED", "MODIFIED"):
                    versions[metadata["name"]] = metadata["resourceVersion"]
        finally:
            if time.monotonic() < started + _WATCH_SECONDS / 2:  # refused or cut short, as the next would be
                self._useless.add(path)
            del self._versions[path]
