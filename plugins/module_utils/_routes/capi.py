"""Find Cluster API's objects on the hub."""

from __future__ import annotations

from .._kube.discovery import Discovery
from .._kube.errors import HubspokeError
from .._kube.resources import Resource

GROUP = "cluster.x-k8s.io"


def clusters_resource(discovery: Discovery) -> Resource | None:
    """Return the resource for Clusters at the version that the hub prefers, or None if it has no Cluster API."""
    resource = discovery.by_plural(GROUP, "clusters")
    if resource is None and discovery.is_stale(GROUP):  # unknown is not absent
        raise HubspokeError(f"The hub cannot say which versions of {GROUP} it serves. Check its API services.")
    return resource


def kubeconfig_secret_name(cluster: str) -> str:
    return f"{cluster}-kubeconfig"
