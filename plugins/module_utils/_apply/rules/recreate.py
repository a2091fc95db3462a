"""Work out what deleting an object for `recreate` would lose, and what its replacement must inherit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._kube.resources import Object
from ..._manifest.identity import ADOPTING_KINDS, SECRET, dig, group_kind
from ..._model.work import DATA_KINDS
from .dropped_fields import RESTART
from .managed_fields import Fields

STATEFUL_SET = ("apps", "StatefulSet")
_SNAPSHOTS = [("snapshot.storage.k8s.io", kind) for kind in ("VolumeSnapshot", "VolumeSnapshotContent")]


def holds_data(live: Object, body: Object, ours: Fields) -> bool:
    """Tell whether an object holds data that its manifest cannot bring back."""
    kind = group_kind(body)
    if kind == SECRET:
        keys = (live.get("data") or {}).keys() - {key for key, value in (body.get("data") or {}).items() if value}
        return any(dig(ours, "f:data", f"f:{key}") is None for key in keys)
    return kind in DATA_KINDS or kind in _SNAPSHOTS


def adopts_pods(live: Object, body: Object) -> bool:
    """Tell whether a workload created from the body would adopt all the pods of the live one."""
    if group_kind(body) not in ADOPTING_KINDS:
        return False
    selector, status = dig(body, "spec", "selector"), live.get("status") or {}
    # Half-way through a rollout, some pods have the labels of an earlier template.
    updated = status.get("updatedReplicas", status.get("updatedNumberScheduled", 0))
    is_uniform = live["kind"] == "ReplicaSet" or updated >= status.get(
        "replicas", status.get("currentNumberScheduled", 0)
    )
    labels = dig(live, "spec", "template", "metadata", "labels") or {}
    return selector == dig(live, "spec", "selector") or (is_uniform and selects(selector, labels))


def selects(selector: Any, labels: Object) -> bool:
    def holds(key: str, operator: str, values: Sequence[str] | None = None) -> bool:
        is_found = key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in (values or ())
        return is_found == (operator in ("Exists", "In"))

    return (dig(selector, "matchLabels") or {}).items() <= labels.items() and all(
        holds(one.get("key"), one.get("operator"), one.get("values")) for one in dig(selector, "matchExpressions") or ()
    )


def predecessor(body: Object, candidates: Sequence[Object]) -> Object:
    """Infer the replicas and last restart of a deleted workload from the pods or ReplicaSets that it left."""
    orphans = [
        one
        for one in sorted(candidates, key=lambda one: one["metadata"]["creationTimestamp"])
        if selects(dig(body, "spec", "selector"), one["metadata"].get("labels") or {})
        and not any(owner.get("controller") for owner in one["metadata"].get("ownerReferences") or ())
        and dig(one, "spec", "replicas") != 0
    ]
    if not orphans:
        return {}
    replicas = sum(dig(one, "spec", "replicas") or 1 for one in orphans)
    if group_kind(body) == STATEFUL_SET:  # a pod in the middle may be missing
        ordinals = [int(text) for one in orphans if (text := one["metadata"]["name"].rpartition("-")[2]).isdecimal()]
        replicas = max(ordinals, default=0) + 1 - (dig(body, "spec", "ordinals", "start") or 0)
    pod = dig(orphans[-1], *RESTART[:2]) or orphans[-1]
    return {"spec": {"replicas": replicas, "template": {"metadata": pod["metadata"]}}}
