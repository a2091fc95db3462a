"""Recognise the objects that a cluster makes for itself. A work may set fields on one, but never owns or deletes it."""

from __future__ import annotations

from .._kube.resources import Object
from .identity import GENERATED, Identity, dig

_SINGLETONS = {
    *(Identity("", "Namespace", "", name) for name in ("default", "kube-system", "kube-public", "kube-node-lease")),
    *(Identity("", kind, "default", "kubernetes") for kind in ("Service", "Endpoints")),
    *(Identity("scheduling.k8s.io", "PriorityClass", "", f"system-{level}-critical") for level in ("cluster", "node")),
    Identity("discovery.k8s.io", "EndpointSlice", "default", "kubernetes"),
    Identity("networking.k8s.io", "ServiceCIDR", "", "kubernetes"),
    Identity("", "ConfigMap", "kube-system", "extension-apiserver-authentication"),
}
_KINDS = {("", "Node"), ("storage.k8s.io", "CSINode")}
_BOOTSTRAPPED = ("rbac.authorization.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io")
_SERVER = ("kube-apiserver", "api-priority-and-fairness-config-producer-v1")


def is_built_in(identity: Identity, obj: Object | None = None) -> bool:
    """Tell whether the cluster makes an object itself: by its name, or by the API server being its field manager."""
    if identity in _SINGLETONS or identity[:2] in _KINDS or (*identity[:2], identity.name) in GENERATED:
        return True
    entries = dig(obj, "metadata", "managedFields") or () if identity.group in _BOOTSTRAPPED else ()
    return any(entry["manager"] in _SERVER and not entry.get("subresource") for entry in entries)
