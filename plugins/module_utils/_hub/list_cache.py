"""List the hub once for all the clusters of a worker process, in place of a request for each."""

from __future__ import annotations

import math
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import in_background
from .._kube.resources import NAMESPACES, Object, Resource
from .._memo import shared
from .api import CLUSTERS, COLLECTION, MANAGED_BY, unknown_format
from .binding import SYSTEM_NAMESPACE
from .cluster import Cluster

_ITEMS_PER_CLUSTER = 10  # a request costs as much as twenty items; a slice of a far larger fleet must not list it all
_FRESH_SECONDS = 15
_PATIENCE_SECONDS = 1


class _Listing:
    """Cache one listing. It is empty if the account may not list or the hub is slow, and each cluster then asks."""

    def __init__(self, resource: Resource, *, metadata_only: bool, labels: str = "", fields: str = "") -> None:
        self._resource, self._metadata_only, self._labels, self._fields = resource, metadata_only, labels, fields
        self._lock = threading.Lock()
        self._asked, self._is_forbidden = -math.inf, False
        self._by_name = Future[dict[str, Object]]()

    def refresh(self, hub: Client) -> None:
        with self._lock:
            if time.monotonic() > self._asked + _FRESH_SECONDS and not self._is_forbidden:
                self._asked, self._by_name = time.monotonic(), in_background(lambda: self._read(hub.twin()))

    def objects(self) -> dict[str, Object]:
        with suppress(HubspokeError, TimeoutError):
            return self._by_name.result(max(self._asked + _PATIENCE_SECONDS - time.monotonic(), 0))
        return {}

    def _read(self, hub: Client) -> dict[str, Object]:
        try:
            found, _ = hub.snapshot(
                self._resource.path(),
                metadata_only=self._metadata_only,
                label_selector=self._labels,
                field_selector=self._fields,
                about=_ITEMS_PER_CLUSTER * shared.clusters,
            )
        except ApiError as error:
            self._is_forbidden = error.code == 403
            raise
        return {one["metadata"]["name"]: one for one in found}


class ListCache:
    """Answer each cluster's first reads from shared listings.

    A write reads again under the Lease, or names a version.
    """

    def __init__(self) -> None:
        self._clusters = _Listing(CLUSTERS, metadata_only=False)
        self._namespaces = _Listing(NAMESPACES, metadata_only=True, labels=f"{MANAGED_BY}={COLLECTION}")
        self._identity = _Listing(NAMESPACES, metadata_only=True, fields="metadata.name=kube-system")

    def inform(self, cluster: Cluster, *, registers: bool) -> None:
        """Give a cluster the listed objects that concern it. An object that is not listed is unknown, not absent."""
        hub = cluster.hub
        for listing in (self._clusters, self._identity, *[self._namespaces] * registers):
            listing.refresh(hub)
        # Each is given out once, so that no call sees what an earlier one has since rewritten.
        registration = self._clusters.objects().pop(cluster.name, None)
        if registration and not (unknown_format(registration) or cluster.known_registration):
            cluster.registration = registration
        if system := self._identity.objects().get("kube-system"):
            hub.expect(SYSTEM_NAMESPACE, system)
        if registers and (namespace := self._namespaces.objects().pop(cluster.name, None)):
            hub.expect(NAMESPACES.path(name=cluster.name), namespace)
