"""Read works from the hub, for one cluster or across the fleet."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from .._hub.api import CLUSTERS, VALUES, WORKS, annotation
from .._hub.cluster import Cluster
from .._hub.install import list_if_served
from .._kube.client import Client
from .._kube.errors import ApiError, InputError, UnreachableError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.changes import Report
from .._manifest.identity import is_terminating
from .._manifest.validation import is_dns_subdomain
from .._model.bundle import bundled
from .._model.scope import Scope
from .._model.work import Work
from .._releases.history import ReleaseHistories
from .secrets import opened, place_of_values

_ATTEMPTS = 4


def list_works(cluster: Cluster, *, metadata_only: bool = False) -> dict[str, Work]:
    """List a cluster's works with their Secret values restored.

    Another run may replace a work and remove its values between two listings, so missing values are looked for again.
    """
    seen = None
    for _ in range(_ATTEMPTS):
        found = list_if_served(cluster.hub, WORKS.path(cluster.name), metadata_only=metadata_only)
        named = {place_of_values(cluster, body) for body in found if annotation(body, VALUES)}
        for store in {store for store, name in named if name not in (store.known or {}) and not store.refusal}:
            store.read()
        missing = {(store, name) for store, name in named if name not in store.listed and not store.refusal}
        if not missing or missing == seen:
            break
        seen = missing
    works = {body["metadata"]["name"]: opened(cluster, body) for body in found}
    for work in works.values():
        if works.get(work.bundle, work).project != work.project:  # no project can add a part to another's work
            work.bundle = work.name
    return works


def versions_of(works: Mapping[str, Work]) -> dict[str, str]:
    return {name: work.body["metadata"].get("resourceVersion", "") for name, work in works.items()}


# Whether the hub knows a work by some name, on any cluster.


def unknown_works(hub: Client, names: Sequence[str], clusters: Sequence[str]) -> list[str]:
    """Return the names that no work on the hub has.

    `clusters` are searched one by one, for an account that may not list across the hub, and for removed works.
    """
    unknown = [name for name in names if not _is_listed(hub, name)]
    for cluster in clusters:
        if unknown:
            with suppress(ApiError, InputError):
                known = set(_names_on(Cluster(cluster, hub, lambda: hub, check=True)))
                unknown = [name for name in unknown if name not in known]
    return unknown


def _is_listed(hub: Client, name: str) -> bool:
    try:
        selector = f"metadata.name={name}"
        return is_dns_subdomain(name) and bool(hub.list(WORKS.path(), metadata_only=True, field_selector=selector))
    except ApiError:
        return False


def _names_on(cluster: Cluster) -> Iterator[str]:
    yield from (name for work in list_works(cluster, metadata_only=True).values() for name in work.names)
    yield from (
        name
        for release_history in ReleaseHistories(cluster).readable.values()
        for one in release_history.releases
        for name in one.works
    )
    yield from (pause.work for pause in cluster.pauses)


# The clusters that the hub has and the inventory does not list. Their works run on, and nothing serves them.


def unlisted_clusters(hub: Client, hosts: Collection[str], scope: Scope, report: Report) -> list[Object]:
    def described(name: str) -> Object:
        works = map(Work, list_if_served(hub, WORKS.path(name), metadata_only=True))
        return {"name": name, "works": list(bundled(filter(scope.covers, works)))}

    try:
        registered = list_if_served(hub, CLUSTERS.path(), metadata_only=True)
        names = {one["metadata"]["name"] for one in registered if not is_terminating(one)}
        return parallel_map(described, sorted(names.difference(hosts)))
    except ApiError as error:
        if error.code != 403:  # an account may be limited to its own clusters
            report.warn(f"The hub's clusters could not be compared with the inventory: {error}")
    except UnreachableError:  # which the host's own failure tells
        pass
    return []
