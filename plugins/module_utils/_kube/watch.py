"""Follow the metadata of a collection of objects through disconnects, restarts and expired resource versions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from .client import Client
from .errors import HubspokeError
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
