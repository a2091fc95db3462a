"""List the clusters of each inventory source. What is listed may be cached, so it holds no connection settings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from typing import TypedDict

from ...module_utils._hub.api import CLUSTERS
from ...module_utils._kube.client import Client
from ...module_utils._kube.connection import Connection
from ...module_utils._kube.discovery import Discovery
from ...module_utils._kube.errors import ApiError, HubspokeError, InputError
from ...module_utils._kube.kubeconfig import load_files
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.conditions import find
from ...module_utils._manifest.identity import text_at
from ...module_utils._routes import capi, rancher


class Found(TypedDict):
    """This describes one cluster that an inventory source lists."""

    id: str
    name: str
    namespace: str
    labels: dict[str, str]
    state: str


def contexts(paths: Sequence[str]) -> list[Found]:
    # kubectl skips a missing file, which here would drop a part of the fleet.
    if missing := [path for path in paths if not os.path.exists(path)]:
        load_files(missing[:1])
    config = load_files(paths)
    if not config.contexts:
        raise InputError(f"There is no context in {config.source}. Set `kubeconfig` to the spokes' file.")
    return [Found(id=name, name=name, namespace="", labels={}, state="") for name in config.contexts]


def managed_clusters(hub: Connection) -> list[Found]:
    with closing(Client(hub, "the hub")) as client:
        try:
            return [_from_object(one, _availability(one)) for one in client.list(CLUSTERS.path())]
        except ApiError as error:
            if error.code != 404:
                raise
            raise HubspokeError(f"The hub at {hub.server} does not serve ManagedClusters. Check `hub`.") from None


def capi_clusters(hub: Connection, namespaces: Sequence[str]) -> list[Found]:
    with closing(Client(hub, "the hub")) as client:
        resource = capi.clusters_resource(Discovery(client))
        if resource is None:
            raise HubspokeError(f"The hub at {hub.server} does not serve Cluster API's Clusters. Check `hub`.")
        objects = [one for space in dict.fromkeys(namespaces or [""]) for one in client.list(resource.path(space))]
    return [_from_object(one, text_at(one, "status", "phase")) for one in objects]


def rancher_clusters(options: Object) -> list[Found]:
    with closing(rancher.Rancher(options, os.environ)) as server:
        return [
            Found(
                id=one["id"],
                name=one.get("name") or one["id"],
                namespace="",
                labels=one.get("labels") or {},
                state=_rancher_state(one),
            )
            for one in server.clusters()
        ]


def _rancher_state(cluster: Object) -> str:
    state = text_at(cluster, "state")
    return "pending" if state == "active" and rancher.why_not_active(cluster) else state


def _availability(cluster: Object) -> str:
    status = find(cluster.get("status"), "ManagedClusterConditionAvailable").get("status", "")
    return {"True": "Available", "False": "Unavailable"}.get(status, "Unknown")


def _from_object(cluster: Object, state: str) -> Found:
    metadata = cluster["metadata"]
    name, namespace = metadata["name"], metadata.get("namespace", "")
    return Found(
        id=f"{namespace}/{name}" if namespace else name,
        name=name,
        namespace=namespace,
        labels=metadata.get("labels") or {},
        state="Deleting" if metadata.get("deletionTimestamp") else state,
    )
