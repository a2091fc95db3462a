"""Detect what the pods of two workloads cannot share: a host port, or a claim that only one node or pod may mount."""

from __future__ import annotations

from ..._kube.resources import Object
from ..._manifest.identity import dig, is_terminating, text_at
from .claims import pod_spec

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
