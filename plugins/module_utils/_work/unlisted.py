"""The clusters that the hub has and the inventory does not list. Their works run on, and nothing serves them."""

from __future__ import annotations

from collections.abc import Collection

from .._hub.api import CLUSTERS, WORKS
from .._hub.install import list_if_served
from .._kube.client import Client
from .._kube.errors import ApiError, UnreachableError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.changes import Report
from .._manifest.identity import is_terminating
from .model.bundle import bundled
from .model.scope import Scope
from .model.work import Work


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
