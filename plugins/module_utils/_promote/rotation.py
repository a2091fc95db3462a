"""Recognise Secrets whose values a controller writes. A copy would go stale, and return if the Secret is deleted."""

from __future__ import annotations

from .._kube.resources import Object
from .._manifest.identity import SECRET, dig, group_kind
from .._work.rules.fields import fields_of, managed_entries
from .cleaning import TOKEN_TYPE, is_author, is_controller

# Labels and annotations.
_MARKS = {
    "cert-manager.io/certificate-name": "cert-manager",
    "reconcile.external-secrets.io/managed": "External Secrets",
    "reconcile.external-secrets.io/data-hash": "External Secrets",
    "secrets-store.csi.k8s.io/managed": "the Secrets Store CSI driver",
    "service.beta.openshift.io/originating-service-name": "OpenShift's service CA",
    "reflector.v1.k8s.emberstack.com/reflects": "Reflector",
    "replicator.v1.mittwald.de/replicated-at": "kubernetes-replicator",
}


def rotator(obj: Object) -> str:
    """Name the controller that writes a Secret's values, or return "".

    A service account's token does not count, since it is promoted without its values.
    """
    if group_kind(obj) != SECRET or obj.get("type") == TOKEN_TYPE:
        return ""
    metadata = obj["metadata"]
    marks = {*(metadata.get("labels") or ()), *(metadata.get("annotations") or ())}
    owners = (owner for owner in metadata.get("ownerReferences") or () if owner["kind"] != "AppliedManifestWork")
    writers = (entry["manager"] for entry in managed_entries(obj) if dig(fields_of(entry), "f:data"))
    candidates = [
        *(tool for mark, tool in _MARKS.items() if mark in marks),
        *(f"{owner['kind']} {owner['name']}" for owner in owners),
        *(manager for manager in writers if is_controller(manager) and not is_author(manager)),
    ]
    return next(iter(candidates), "")
