"""Find the PersistentVolumeClaims that a workload keeps its data in, and the Secrets that it reads."""

from __future__ import annotations

import re

from ..._kube.resources import Object
from ..._manifest.identity import dig, group_kind, text_at
from ..._manifest.references import POD_SPECS, mounted_or_read

CLAIMS = ("", "persistentvolumeclaims")
WORKLOADS = {(group, f"{kind.lower()}s") for group, kind in POD_SPECS}


def pod_spec(workload: Object) -> Object:
    """Return the spec of a workload's pods, which is empty for any other kind."""
    path = POD_SPECS.get(group_kind(workload))
    spec = dig(workload, *path) if path else None
    return spec if isinstance(spec, dict) else {}


def names_used(workload: Object, kind: str) -> set[str]:
    """Return the names of the objects of a kind that a workload's pods mount or read. Pull secrets are left out."""
    return {one.name for one in mounted_or_read(pod_spec(workload)) if one.kind == kind}


def has_claims(workload: Object) -> bool:
    return bool(_claim_templates(workload) or names_used(workload, "PersistentVolumeClaim"))


def uses_claim(workload: Object, name: str) -> bool:
    """Tell whether a workload mounts a claim, by its name or as one that a StatefulSet makes for a replica."""
    own = text_at(workload, "metadata", "name")
    return name in names_used(workload, "PersistentVolumeClaim") or any(
        re.fullmatch(re.escape(f"{template}-{own}-") + "[0-9]+", name) for template in _claim_templates(workload)
    )


def _claim_templates(workload: Object) -> list[str]:
    templates = dig(workload, "spec", "volumeClaimTemplates")
    return [text_at(one, "metadata", "name") for one in templates] if isinstance(templates, list) else []
