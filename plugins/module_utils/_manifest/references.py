"""Find the references to other objects that Kubernetes' own kinds hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._kube.resources import Object
from .identity import GroupKind, dig, group_kind, identify, text_at


class Reference(NamedTuple):
    """A reference points at one object by name, or at all that a selector matches.

    Its namespace defaults to that of the object which holds it.
    """

    api_version: str
    kind: str
    namespace: str
    name: str
    selector: str = ""
    optional: bool = False


SERVICE_ACCOUNT: GroupKind = ("", "ServiceAccount")
_STATEFUL_SET: GroupKind = ("apps", "StatefulSet")
_SERVICE_IMPORT: GroupKind = ("multicluster.x-k8s.io", "ServiceImport")
_TEMPLATE = ("spec", "template", "spec")
POD_SPECS: dict[GroupKind, tuple[str, ...]] = {
    ("", "Pod"): ("spec",),
    ("", "PodTemplate"): ("template", "spec"),
    ("", "ReplicationController"): _TEMPLATE,
    ("apps", "DaemonSet"): _TEMPLATE,
    ("apps", "Deployment"): _TEMPLATE,
    ("apps", "ReplicaSet"): _TEMPLATE,
    _STATEFUL_SET: _TEMPLATE,
    ("batch", "Job"): _TEMPLATE,
    ("batch", "CronJob"): ("spec", "jobTemplate", *_TEMPLATE),
}
_CONTAINER_PATHS = (
    ("ConfigMap", "envFrom.configMapRef.name"),
    ("ConfigMap", "env.valueFrom.configMapKeyRef.name"),
    ("Secret", "envFrom.secretRef.name"),
    ("Secret", "env.valueFrom.secretKeyRef.name"),
)
_DRIVERS = ("cephfs", "cinder", "flexVolume", "rbd", "scaleIO", "iscsi", "storageos")
_POD_PATHS = (
    *(
        (kind, f"{containers}.{path}")
        for containers in ("containers", "initContainers", "ephemeralContainers")
        for kind, path in _CONTAINER_PATHS
    ),
    ("ConfigMap", "volumes.configMap.name"),
    ("ConfigMap", "volumes.projected.sources.configMap.name"),
    ("Secret", "volumes.secret.secretName"),
    ("Secret", "volumes.projected.sources.secret.name"),
    ("Secret", "volumes.azureFile.secretName"),
    ("Secret", "volumes.csi.nodePublishSecretRef.name"),
    *(("Secret", f"volumes.{driver}.secretRef.name") for driver in _DRIVERS),
    ("ServiceAccount", "serviceAccountName"),
    ("PersistentVolumeClaim", "volumes.persistentVolumeClaim.claimName"),
)
# Listed, because CRDs use the suffix too: gateway.networking.k8s.io is one.
_KUBERNETES_GROUPS = {"", "apps", "autoscaling", "batch", "policy"} | {
    f"{prefix}.k8s.io"
    for prefix in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
}


def built_in_references(obj: Object) -> list[Reference] | None:
    """Return the references that an object holds, or None for a custom kind, about which nothing is known."""
    kind = group_kind(obj)
    if kind == _STATEFUL_SET:
        return _stateful_set_references(obj)
    if kind in POD_SPECS:
        return pod_references(dig(obj, *POD_SPECS[kind]))
    if kind == SERVICE_ACCOUNT:
        return _pull_secrets(obj)
    if kind == ("networking.k8s.io", "Ingress"):
        return _named(obj, "Secret", "spec.tls.secretName")
    if kind == _SERVICE_IMPORT:
        derived = f"derived-{identify(obj).name}"
        slices = Reference("discovery.k8s.io/v1", "EndpointSlice", "", "", f"kubernetes.io/service-name={derived}")
        return [Reference("v1", "Service", "", derived), slices]
    return [] if kind[0] in _KUBERNETES_GROUPS else None


def pod_references(spec: Any) -> list[Reference]:
    return mounted_or_read(spec) + _pull_secrets(spec)


def mounted_or_read(spec: Any) -> list[Reference]:
    return [found for kind, path in _POD_PATHS for found in _named(spec, kind, path)]


def _stateful_set_references(obj: Object) -> list[Reference]:
    templated = {
        claim.name for claim in _named(obj, "PersistentVolumeClaim", "spec.volumeClaimTemplates.metadata.name")
    }
    return [
        reference
        for reference in pod_references(dig(obj, *_TEMPLATE))
        if reference.kind != "PersistentVolumeClaim" or reference.name not in templated
    ] + _named(obj, "Service", "spec.serviceName", optional=True)


def _pull_secrets(holder: Any) -> list[Reference]:
    # The kubelet starts a pod without them.
    return _named(holder, "Secret", "imagePullSecrets.name", optional=True)


def _named(root: Any, kind: str, path: str, *, optional: bool = False) -> list[Reference]:
    *parents, field = path.split(".")
    return [
        Reference("v1", kind, "", name, optional=optional or dig(holder, "optional") is True)
        for holder in _walk(root, parents)
        if (name := text_at(holder, field))
    ]


def _walk(value: Any, path: list[str]) -> Iterator[Any]:
    """Yield the values at a path of keys, through every item of the lists on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        yield from _walk(value.get(path[0]), path[1:])
