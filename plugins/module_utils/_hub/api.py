"""Define the names of the Open Cluster Management API, and of our additions to it."""

from __future__ import annotations

from .._kube.errors import HubspokeError
from .._kube.resources import Object, Resource
from .._manifest.identity import dig, identify, text_at

_WORK_GROUP = "work.open-cluster-management.io"
WORKS = Resource(_WORK_GROUP, "v1", "manifestworks", "ManifestWork", namespaced=True)
APPLIED_WORKS = Resource(_WORK_GROUP, "v1", "appliedmanifestworks", "AppliedManifestWork", namespaced=False)
CLUSTERS = Resource("cluster.open-cluster-management.io", "v1", "managedclusters", "ManagedCluster", namespaced=False)

WORK_FINALIZER = "cluster.open-cluster-management.io/manifest-work-cleanup"
APPLIED_WORK_FINALIZER = "cluster.open-cluster-management.io/applied-manifest-work-cleanup"

MANAGED_BY = "app.kubernetes.io/managed-by"
COLLECTION = "hubspoke.k8s"
PROJECT = "hubspoke.k8s/project"  # a label
DEFAULT_PROJECT = "default"
HISTORY = "hubspoke.k8s/history"  # the label of a revision
FORMAT = "hubspoke.k8s/format"
CURRENT_FORMAT = "1"
# This names the Secret with a work's externalized values. The format keeps 0.1.0 from applying the placeholders.
VALUES = "hubspoke.k8s/values"
EXTERNALIZED_FORMAT = "2"
OWN_STORE_FORMAT = "3"  # the Secret is in another namespace, and is named as NAMESPACE/NAME


def annotation(obj: Object | None, key: str) -> str:
    return text_at(obj, "metadata", "annotations", key)


def label(obj: Object | None, key: str) -> str:
    return text_at(obj, "metadata", "labels", key)


def is_ours(obj: Object | None) -> bool:
    return label(obj, MANAGED_BY) == COLLECTION


def own_object(resource: Resource, namespace: str, name: str, **fields: object) -> Object:
    """Build an object that is labelled as ours and annotated with the current storage format."""
    metadata = {"name": name, "labels": {MANAGED_BY: COLLECTION}, "annotations": {FORMAT: CURRENT_FORMAT}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}


def projects_with(registration: Object | None, kind: str) -> list[str]:
    """List the projects that have a condition of their own of this kind on a ManagedCluster."""
    types = (one["type"] for one in dig(registration, "status", "conditions") or ())
    return [name.removeprefix(f"{kind}.") for name in types if name.startswith(f"{kind}.")]


def unknown_format(obj: Object | None) -> str:
    """Return an object's storage format if this version cannot read it, and otherwise ""."""
    found = annotation(obj, FORMAT)
    is_externalized = found in (EXTERNALIZED_FORMAT, OWN_STORE_FORMAT) and annotation(obj, VALUES)
    return "" if found == CURRENT_FORMAT or is_externalized else found


def require_known_format(obj: Object | None) -> None:
    if obj and (found := unknown_format(obj)):
        raise HubspokeError(
            f"{identify(obj)} has format {found}, and this release reads format {CURRENT_FORMAT}. Upgrade hubspoke.k8s."
        )


def with_defaults(stored: object, defaults: Object) -> Object | None:
    """Fill in the keys that a stored JSON object lacks, or return None if a value is not of its default's type.

    Unknown keys are dropped, since a later release may have added them.
    """
    if not isinstance(stored, dict):
        return None
    filled = {key: stored.get(key, default) for key, default in defaults.items()}
    return filled if all(type(filled[key]) is type(default) for key, default in defaults.items()) else None
