"""Order objects for applying: by wave, then by tier. Objects of one tier do not depend on each other."""

from __future__ import annotations

import re

from .._kube.resources import Object
from .identity import text_at

# OCM's order, cut wherever a later kind can be refused or misbehave without an earlier one.
_TIERS = (
    "PriorityClass Namespace CustomResourceDefinition StorageClass PersistentVolume PodSecurityPolicy",
    "ClusterRole Role",
    "ClusterRoleBinding RoleBinding",
    "NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount",
    "Secret ConfigMap PersistentVolumeClaim",
    "Service",
    "DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob",
    "APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy "
    "ValidatingAdmissionPolicyBinding",
)
_TIER_OF = {kind: number for number, kinds in enumerate(_TIERS) for kind in kinds.split()}
LAST_TIER = len(_TIERS)  # custom resources, and all else


def tier(kind: str) -> int:
    return _TIER_OF.get(kind, LAST_TIER)


def wave(obj: Object) -> int:
    """Return an object's sync wave, as Argo CD reads it."""
    for annotation in ("argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"):
        if re.fullmatch(r"[-+]?\d{1,9}", text := text_at(obj, "metadata", "annotations", annotation).strip()):
            return int(text)
    return 0
