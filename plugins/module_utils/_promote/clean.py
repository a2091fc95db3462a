"""Turn a live object back into a manifest."""

from __future__ import annotations

import copy
import json
import re
from typing import Any

from .._apply.rules.foreign_fields import LIST_ITEMS
from .._apply.rules.managed_fields import TOOLS, fields_of, managed_entries, remove_fields, role_of, union
from .._kube.resources import Object
from .._manifest.identity import JOB, NAMESPACE, SECRET, dig, group_kind
from .._manifest.validation import SERVER_METADATA

TOKEN_TYPE = "kubernetes.io/service-account-token"
_JOB_LABELS = [prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")]
_BINDING_ANNOTATIONS = (
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
)
_DEPLOYER = re.compile(r"kubectl|helm|argocd|kustomize|work-agent|terraform|before-first-apply", re.IGNORECASE)
_CONTROLLER = re.compile(r"controller|operator|injector|manager|schedul|kubelet|scaler|reloader", re.IGNORECASE)


def is_author(manager: str) -> bool:
    """Tell whether a field manager is a deployment tool.

    That includes every tool whose fields a sync takes over, since the sync would remove those of them that the manifest
    left out.
    """
    return role_of(manager) in TOOLS or _DEPLOYER.search(manager) is not None


def is_controller(manager: str) -> bool:
    return _CONTROLLER.search(manager) is not None


def _drop(obj: Any, path: tuple[str, ...], *keys: str) -> None:
    """Remove keys from the map at a path, and the map too if that empties it."""
    holder = dig(obj, *path)
    if isinstance(holder, dict) and [holder.pop(key) for key in keys if key in holder] and not holder and path:
        _drop(obj, path[:-1], path[-1])


def template(live: Object) -> Object:
    """Return a live object without what its server generated or allocated, as Karmada wants it."""
    obj = copy.deepcopy(live)
    kind, annotations = group_kind(obj), ("metadata", "annotations")
    obj.pop("status", None)
    _drop(obj, ("metadata",), *SERVER_METADATA, "ownerReferences", "finalizers", "generateName")
    if kind == ("apps", "Deployment"):
        _drop(obj, annotations, "deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history")
    elif kind == JOB and not dig(obj, "spec", "manualSelector"):
        for labels in (
            ("spec", "selector", "matchLabels"),
            ("spec", "template", "metadata", "labels"),
            ("metadata", "labels"),
        ):
            _drop(obj, labels, *_JOB_LABELS)
    elif kind == ("", "Service"):
        _drop(
            obj,
            ("spec",),
            "healthCheckNodePort",
            *(() if obj["spec"].get("clusterIP") == "None" else ("clusterIP", "clusterIPs")),
        )
        for port in obj["spec"].get("ports", ()):
            port.pop("nodePort", None)
    elif kind == SECRET and obj.get("type") == TOKEN_TYPE:
        _drop(obj, annotations, "kubernetes.io/service-account.uid")
        obj.pop("data", None)
    elif kind == ("", "ServiceAccount"):
        prefix = f"{obj['metadata']['name']}-token-"
        if secrets := [one for one in obj.pop("secrets", ()) if not one.get("name", "").startswith(prefix)]:
            obj["secrets"] = secrets
    elif kind == ("", "PersistentVolumeClaim"):
        _drop(obj, annotations, "volume.kubernetes.io/selected-node")
    return obj


def manifest(live: Object, *, is_autoscaled: bool, portable: bool = False) -> Object:
    """Return a live object as a manifest, without the values that change on their own and a sync would put back."""
    obj = template(_without_controllers_fields(live))
    kind, annotations = group_kind(obj), ("metadata", "annotations")
    _drop(
        obj, annotations, "kubectl.kubernetes.io/last-applied-configuration", "deprecated.daemonset.template.generation"
    )
    _drop(obj, annotations, *_BINDING_ANNOTATIONS, "hubspoke.k8s/watch", LIST_ITEMS)
    _drop(obj, ("spec", "template", "metadata", "annotations"), "kubectl.kubernetes.io/restartedAt")
    if is_autoscaled:
        _drop(obj, ("spec",), "replicas")
    if kind == NAMESPACE:
        _drop(obj, ("metadata", "labels"), "kubernetes.io/metadata.name")
        obj.pop("spec", None)
    elif kind == ("", "Pod"):
        _unschedule(obj["spec"])
    elif kind == ("", "PersistentVolume"):
        _drop(obj, ("spec", "claimRef"), "uid", "resourceVersion")
    elif kind == ("", "PersistentVolumeClaim") and portable:
        _drop(obj, ("spec",), "volumeName")
    elif kind == ("", "Service") and portable and obj["spec"].get("ipFamilyPolicy") == "SingleStack":
        _drop(obj, ("spec",), "ipFamilies")
    return obj


def _unschedule(spec: Object) -> None:
    _drop(spec, (), "nodeName", "priority", "ephemeralContainers")
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    for holder, field in ((spec, "volumes"), *((container, "volumeMounts") for container in containers)):
        if own := [one for one in holder.pop(field, ()) if not one["name"].startswith("kube-api-access-")]:
            holder[field] = own


def _without_controllers_fields(live: Object) -> Object:
    """Drop the fields that controllers set, keeping those of deployment tools and of whoever set the most.

    Of an unknown writer only metadata is dropped.
    """
    entries = [entry for entry in dig(live, "metadata", "managedFields") or () if entry.get("fieldsV1")]
    authors = [entry for entry in entries if not entry.get("subresource")]
    largest = max(authors, key=lambda entry: len(json.dumps(entry["fieldsV1"])), default=None)
    doomed: list[Object] = []
    owned: list[Object] = [{"f:metadata": {}, "f:spec": {}}]
    for entry in entries:
        fields = entry["fieldsV1"]
        is_automatic = bool(entry.get("subresource")) or is_controller(entry["manager"])
        if entry is largest or is_author(entry["manager"]):
            owned.append(fields)
        elif is_automatic and '"f:image"' not in json.dumps(fields.get("f:spec")):  # no workload runs without one
            doomed.append(fields)
        else:
            doomed.append({"f:metadata": fields.get("f:metadata", {})})
            owned.append({key: tree for key, tree in fields.items() if key != "f:metadata"})
    obj = copy.deepcopy(live)
    remove_fields(obj, union(doomed), union(owned))
    return obj


# Recognise Secrets whose values a controller writes. A copy would go stale, and return if the Secret is deleted.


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
