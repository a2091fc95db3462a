"""Names of the Open Cluster Management API, and of our additions to it."""

from __future__ import annotations

from .._kube.errors import HubspokeError
from .._kube.resources import Object, Resource
from .._manifest.identity import identify, text_at

_WORK_GROUP = "work.open-cluster-management.io"
WORKS = Resource(_WORK_GROUP, "v1", "manifestworks", "ManifestWork", namespaced=True)
RECORDS = Resource(_WORK_GROUP, "v1", "appliedmanifestworks", "AppliedManifestWork", namespaced=False)
CLUSTERS = Resource("cluster.open-cluster-management.io", "v1", "managedclusters", "ManagedCluster", namespaced=False)

WORK_FINALIZER = "cluster.open-cluster-management.io/manifest-work-cleanup"
RECORD_FINALIZER = "cluster.open-cluster-management.io/applied-manifest-work-cleanup"

MANAGED_BY = "app.kubernetes.io/managed-by"
COLLECTION = "hubspoke.k8s"
FORMAT = "hubspoke.k8s/format"
CURRENT_FORMAT = "1"


def annotation(obj: Object | None, key: str) -> str:
    return text_at(obj, "metadata", "annotations", key)


def label(obj: Object | None, key: str) -> str:
    return text_at(obj, "metadata", "labels", key)


def is_ours(obj: Object | None) -> bool:
    return label(obj, MANAGED_BY) == COLLECTION


def own_object(resource: Resource, namespace: str, name: str, **fields: object) -> Object:
    """An object of our own making: labelled as such, and with the format of what it holds."""
    metadata = {"name": name, "labels": {MANAGED_BY: COLLECTION}, "annotations": {FORMAT: CURRENT_FORMAT}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}


def require_known_format(obj: Object | None) -> None:
    found = annotation(obj, FORMAT)
    if obj and found not in ("", CURRENT_FORMAT):
        raise HubspokeError(
            f"{identify(obj)} has format {found}, and this release reads format {CURRENT_FORMAT}. Upgrade hubspoke.k8s."
        )
