"""Define the Watcher kind, and the state that is stored on each Watcher."""

from __future__ import annotations

import json
from dataclasses import dataclass

from ..._hub.api import CURRENT_FORMAT, annotation
from ..._hub.crds import BOOLEAN, INTEGER, STRING, array, definition, fields
from ..._kube.resources import CONFIG_MAPS, PODS, SECRETS, Object, Resource
from ..._manifest.identity import dig, text_at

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


# Keep a Watcher's state between syncs in an annotation, since upstream's CRD prunes the status.


STATE = "hubspoke.k8s/watch"
STARTED, SATISFIED, TIMEOUT = "Started", "Satisfied", "Timeout"
FINAL = (SATISFIED, TIMEOUT)


@dataclass(frozen=True)
class State:
    """This holds when a Watcher started, which of its checks are met, and its status."""

    started: float  # seconds since 1970
    met: list[str]
    status: str

    def as_text(self, watcher: Object) -> str:
        progress = {"started": self.started, "met": self.met, "status": self.status}
        return json.dumps({"format": CURRENT_FORMAT, **_subject(watcher), **progress}, separators=(",", ":"))


def _subject(watcher: Object) -> Object:
    """Return the uid and generation that a state belongs to, so that a copy of a finished Watcher starts afresh."""
    return {name: dig(watcher, "metadata", name) for name in ("uid", "generation")}


def _stored(watcher: Object) -> Object:
    try:
        stored = json.loads(annotation(watcher, STATE))
    except (ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def is_from_later_release(watcher: Object) -> bool:
    return bool(_stored(watcher).get("format", CURRENT_FORMAT) != CURRENT_FORMAT)


def current_state(watcher: Object) -> State | None:
    """Return a Watcher's stored state, or None if there is none for this generation."""
    stored = _stored(watcher)
    if not all(stored.get(name) == value for name, value in {"format": CURRENT_FORMAT, **_subject(watcher)}.items()):
        return None
    match stored:
        case {"started": int() | float() as started, "met": list(met), "status": str(status)}:
            return State(started, list(map(str, met)), status)
    return None


def watcher_state(obj: Object) -> str:
    """Return the status that holds for the current generation, or "" if there is none or it is stale."""
    status = text_at(obj, "status", "status")
    if state := current_state(obj):
        return status if status == state.status else ""
    # Upstream's operator notes no generation, so its word holds only for a spec that was never edited.
    return status if dig(obj, "metadata", "generation") == 1 else ""
