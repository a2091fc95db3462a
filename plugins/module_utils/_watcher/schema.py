"""Define kubefirst's Watcher kind: its check lists, and our CRD for it."""

from __future__ import annotations

from .._hub.definitions import BOOLEAN, INTEGER, STRING, array, definition, fields
from .._kube.resources import CONFIG_MAPS, PODS, SECRETS, Object, Resource

WATCHERS = Resource("k1.kubefirst.io", "v1beta1", "watchers", "Watcher", namespaced=True)
_STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet", namespaced=True)

# A schema names one type at most, so a field that takes several names none.
_ANY: Object = {"x-kubernetes-preserve-unknown-fields": True}
_READY: Object = {**_ANY, "enum": [True, "true", "True", "TRUE", False, "false", "False", "FALSE"]}
_ROLLOUT = {"ready": _READY, "replicas": INTEGER}
_SELECTION: Object = {
    "id": INTEGER,
    "apiVersion": STRING,
    "kind": STRING,
    "namespace": STRING,
    "name": STRING,
    "labels": {"type": "object", "additionalProperties": STRING},
}

# What each list looks at, and the fields of its checks. A check in `conditions` names its own kind.
LISTS: dict[str, tuple[Resource | None, Object]] = {
    name: (resource, {**_SELECTION, **extra})
    for name, resource, extra in (
        ("configmaps", CONFIG_MAPS, {}),
        ("secrets", SECRETS, {}),
        ("services", Resource("", "v1", "services", "Service", namespaced=True), {}),
        ("pods", PODS, {"phase": STRING}),
        (
            "jobs",
            Resource("batch", "v1", "jobs", "Job", namespaced=True),
            {"succeeded": INTEGER, "active": INTEGER, "failed": INTEGER, "phase": STRING},
        ),
        ("deployments", Resource("apps", "v1", "deployments", "Deployment", namespaced=True), _ROLLOUT),
        ("statefulSets", _STATEFUL_SETS, _ROLLOUT),
        ("statefulsets", _STATEFUL_SETS, _ROLLOUT),
        ("watchers", WATCHERS, {"status": STRING}),
        ("conditions", None, {"condition": STRING, "status": _ANY, "jsonPath": STRING, "value": _ANY, "cel": STRING}),
    )
}

WATCHER_CRD = definition(
    WATCHERS,
    fields(
        exit=INTEGER,
        timeout=INTEGER,
        delay=INTEGER,
        **{
            name: array(fields(*(() if resource else ("apiVersion", "kind")), **known))
            for name, (resource, known) in LISTS.items()
        },
    ),
    fields("instanced", "status", instanced=BOOLEAN, status=STRING),
    {"name": "Status", "type": "string", "jsonPath": ".status.status"},
)
