"""Give a namespace to the manifests that need one, without asking a server."""

from __future__ import annotations

from collections.abc import Collection

from .._kube.resources import Object
from .identity import GroupKind, group_kind

_CLUSTER_SCOPED = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress IngressClass ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodSecurityPolicy",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
BUILT_IN_CLUSTER_KINDS = frozenset((group, kind) for group, kinds in _CLUSTER_SCOPED.items() for kind in kinds.split())


def with_namespace(manifest: Object, default: str, cluster_kinds: Collection[GroupKind]) -> Object:
    """Set or drop a manifest's namespace by its kind. An unknown kind gets one, which the sync drops if it is stray."""
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict):
        return manifest
    kind = group_kind(manifest)
    if kind in BUILT_IN_CLUSTER_KINDS or kind in cluster_kinds:
        return {**manifest, "metadata": {key: value for key, value in metadata.items() if key != "namespace"}}
    if metadata.get("namespace") in (None, ""):
        return {**manifest, "metadata": {**metadata, "namespace": default}}
    return manifest
