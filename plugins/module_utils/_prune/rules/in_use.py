"""Tell from a pod's spec which objects it uses, and what it cannot share with another."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..._kube.resources import Object
from ..._manifest.conditions import has_finished, status_count
from ..._manifest.identity import dig, group_kind, is_terminating, text_at
from ..._manifest.references import POD_SPECS, built_in_references, mounted_or_read, pod_references
from ..._model.resource import ManagedResource

MOUNTED_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")


def _mentions(value: object, name: str) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value == name or any(_mentions(child, name) for child in children)


def _workloads_of(pod: Object, resources: Iterable[ManagedResource]) -> Iterator[ManagedResource]:
    """Yield a pod's workloads. A ReplicaSet is named after its Deployment or Rollout, and a Job after its CronJob."""
    for owner in dig(pod, "metadata", "ownerReferences") or ():
        for resource in resources:
            is_parent = owner["kind"] in ("ReplicaSet", "Job") and owner["name"].rpartition("-")[0] == resource.key.name
            is_owner = (owner["kind"], owner["name"]) == (resource.identity.kind, resource.key.name)
            if (is_parent or is_owner) and resource.identity.kind != "Service":
                yield resource


def old_user(kind: str, name: str, pods: Iterable[Object], resources: list[ManagedResource]) -> ManagedResource | None:
    """Return a listed workload that has stopped referring to an object, while one of its pods still does."""
    for pod in pods:
        is_live = not (is_terminating(pod) or has_finished(pod))
        if is_live and any((one.kind, one.name) == (kind, name) for one in pod_references(pod.get("spec"))):
            workloads = list(_workloads_of(pod, resources))
            if workloads and not any(refers_to(resource.manifest, kind, name) for resource in workloads):
                return workloads[0]
    return None


def refers_to(manifest: Object, kind: str, name: str) -> bool:
    references = built_in_references(manifest)
    if references is None:
        return _mentions(manifest["spec"], name)
    return any((one.kind, one.name) == (kind, name) for one in references)


def has_old_pods(workload: Object) -> bool:
    """Tell from a workload's own status whether old pods still run, for an account that may not list pods."""
    running = status_count(workload, "replicas") or status_count(workload, "currentNumberScheduled")
    updated = status_count(workload, "updatedReplicas") or status_count(workload, "updatedNumberScheduled")
    is_unseen = status_count(workload, "observedGeneration") < workload["metadata"].get("generation", 0)
    return running > (0 if is_unseen else updated)


# Find the PersistentVolumeClaims that a workload keeps its data in, and the Secrets that it reads.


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


# Detect what the pods of two workloads cannot share: a host port, or a claim that only one node or pod may mount.


_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}


def host_ports(workload: Object) -> set[tuple[str, int]]:
    """Return the protocol and number of each port that a workload's pods take on their node."""
    spec = pod_spec(workload)
    field = "containerPort" if spec.get("hostNetwork") else "hostPort"
    containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    ports = (port for container in containers for port in container.get("ports") or ())
    return {(port.get("protocol") or "TCP", port[field]) for port in ports if port.get(field)}


def repels(one: Object, other: Object) -> bool:
    """Tell whether a workload's required anti-affinity selects the pods of another."""
    labels = dig(other, "spec", "template", "metadata", "labels") or {}
    terms = dig(pod_spec(one), "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution") or ()
    return any(_selects(term["labelSelector"], labels) for term in terms if term.get("labelSelector"))


def _selects(selector: Object, labels: Object) -> bool:
    def holds(rule: Object) -> bool:
        is_found = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return is_found == (rule["operator"] in ("In", "Exists"))

    is_matched = (selector.get("matchLabels") or {}).items() <= labels.items()
    return is_matched and all(map(holds, selector.get("matchExpressions") or ()))


def is_exclusive(claim: Object | None) -> bool:
    return claim is not None and _SHARED_MODES.isdisjoint(dig(claim, "spec", "accessModes") or ())


def is_unscheduled(pod: Object) -> bool:
    return text_at(pod, "status", "phase") == "Pending" and not (dig(pod, "spec", "nodeName") or is_terminating(pod))
