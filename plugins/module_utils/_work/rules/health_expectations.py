"""Use other objects to assess the health of one whose own status leaves it open."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._kube.resources import Object
from ..._manifest.conditions import has_finished
from ..._manifest.identity import dig, group_kind, text_at
from .health_causes import claims_of

_SUMMARY = re.compile(r"\.status\.(conditions|phase|state|status|ready|health)\b")
# Their CRDs declare conditions that a default installation never writes.
_OPTIONAL_STATUS = re.compile(r"(.+\.)?(istio\.io|cilium\.io|konghq\.com)")


def promises_status(crd: Object, version: str) -> bool:
    """Tell whether a CRD says that a controller reports on each of its objects."""
    served: Object = next((one for one in dig(crd, "spec", "versions") or () if one["name"] == version), {})
    fields = dig(served, "schema", "openAPIV3Schema", "properties", "status", "properties") or {}
    paths = [*(f".status.{name}" for name in fields)]
    paths += (text_at(one, "jsonPath") for one in served.get("additionalPrinterColumns") or ())
    return any(map(_SUMMARY.match, paths)) and not _OPTIONAL_STATUS.fullmatch(text_at(crd, "spec", "group"))


def may_await_consumer(obj: Object) -> bool:
    """Tell whether an object is a pending claim for which neither a volume nor a node has been chosen."""
    if group_kind(obj) != ("", "PersistentVolumeClaim") or text_at(obj, "status", "phase") != "Pending":
        return False
    node = dig(obj, "metadata", "annotations", "volume.kubernetes.io/selected-node")
    return bool(dig(obj, "spec", "storageClassName")) and not (node or dig(obj, "spec", "volumeName"))


def is_needed(claim: Object, pods: Iterable[Object]) -> bool:
    """Tell whether a pod that has not finished mounts the claim."""
    return any(claim["metadata"]["name"] in claims_of(pod) and not has_finished(pod) for pod in pods)
