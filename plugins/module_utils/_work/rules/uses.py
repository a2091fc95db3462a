"""Find the objects that the pods of an unfinished rollout still need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._kube.resources import Object
from ..._manifest.conditions import has_finished, status_count
from ..._manifest.identity import dig, is_terminating
from ..._manifest.references import built_in_references, pod_references
from ..model.entry import Entry

MOUNTED_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")


def _mentions(value: object, name: str) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value == name or any(_mentions(child, name) for child in children)


def _workloads_of(pod: Object, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield a pod's workloads. A ReplicaSet is named after its Deployment or Rollout, and a Job after its CronJob."""
    for owner in dig(pod, "metadata", "ownerReferences") or ():
        for entry in entries:
            is_parent = owner["kind"] in ("ReplicaSet", "Job") and owner["name"].rpartition("-")[0] == entry.key.name
            is_owner = (owner["kind"], owner["name"]) == (entry.identity.kind, entry.key.name)
            if (is_parent or is_owner) and entry.identity.kind != "Service":
                yield entry


def old_user(kind: str, name: str, pods: Iterable[Object], entries: list[Entry]) -> Entry | None:
    """Return a listed workload that has stopped referring to an object, while one of its pods still does."""
    for pod in pods:
        is_live = not (is_terminating(pod) or has_finished(pod))
        if is_live and any((one.kind, one.name) == (kind, name) for one in pod_references(pod.get("spec"))):
            workloads = list(_workloads_of(pod, entries))
            if workloads and not any(refers_to(entry.manifest, kind, name) for entry in workloads):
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
