"""Collect status feedback: the values that a work asks to have copied from an object to the hub."""

from __future__ import annotations

from typing import Any

from .._expressions import jsonpath
from .._expressions.errors import ExpressionError, ExpressionSyntaxError
from .._expressions.go_json import go_json
from .._kube.resources import Object
from .._manifest.conditions import condition
from .._manifest.identity import text_at
from .._manifest.paths import value_at
from .._manifest.secrets import hide_secrets

_LONGEST_JSON = 1024
# OCM has no such limit, but a status that outgrows the hub's storage is lost as a whole.
_LONGEST_STRING = 32_768
_WELL_KNOWN = {
    ("apps/v1", "Deployment"): {
        "ReadyReplicas": ".status.readyReplicas",
        "Replicas": ".status.replicas",
        "AvailableReplicas": ".status.availableReplicas",
    },
    ("apps/v1", "DaemonSet"): {
        "NumberReady": ".status.numberReady",
        "DesiredNumberScheduled": ".status.desiredNumberScheduled",
        "NumberAvailable": ".status.numberAvailable",
    },
    ("batch/v1", "Job"): {
        "JobComplete": '.status.conditions[?(@.type=="Complete")].status',
        "JobSucceeded": ".status.succeeded",
    },
    ("v1", "Pod"): {"PodReady": '.status.conditions[?(@.type=="Ready")].status', "PodPhase": ".status.phase"},
}


def feedback(rules: list[Object], obj: Object) -> tuple[list[Object], Object]:
    """Return the feedback values and the StatusFeedbackSynced condition. A path that fails costs no other its value."""
    if not rules:
        return [], condition("StatusFeedbackSynced", True, "NoStatusFeedbackSynced", "")
    hidden = hide_secrets(obj)
    values: dict[str, Object] = {}
    faults: list[str] = []
    for rule in rules:
        try:
            paths = _paths_of(rule, obj)
        except ExpressionError as error:
            faults.append(str(error))
            continue
        for path in paths:
            name = path["name"]
            try:
                value = _read(path, obj, hidden)
            except ExpressionError as error:
                faults.append(str(error))
                continue
            # The hub refuses a status that has a name twice.
            if value and values.setdefault(name, value) != value:
                faults.append(f"the name {name} is used for two values; rename one")
    listed = [{"name": name, "fieldValue": value} for name, value in values.items()]
    return listed, _synced(list(dict.fromkeys(faults)))


def _synced(faults: list[str]) -> Object:
    if not faults:
        return condition("StatusFeedbackSynced", True, "StatusFeedbackSynced", "")
    text = faults[0] if len(faults) == 1 else f"[{', '.join(faults)}]"
    message = f"Sync status feedback failed with error {text}"
    return condition("StatusFeedbackSynced", False, "StatusFeedbackSyncFailed", message)


def _paths_of(rule: Object, obj: Object) -> list[Object]:
    if rule.get("type") == "JSONPaths":
        return rule.get("jsonPaths") or []
    if rule.get("type") != "WellKnownStatus":
        raise ExpressionError(f"unrecognized feedback rule type {rule.get('type')}")
    api_version, kind = text_at(obj, "apiVersion"), text_at(obj, "kind")
    if (api_version, kind) not in _WELL_KNOWN:
        group, _, version = api_version.rpartition("/")
        raise ExpressionError(
            f"cannot find the wellknown statuses for resource with gvk {group}/{version}, Kind={kind}"
        )
    return [{"name": name, "path": path} for name, path in _WELL_KNOWN[api_version, kind].items()]


def _read(path: Object, obj: Object, hidden: Object) -> Object | None:
    """Read one feedback path. It searches the redacted copy, so that no filter can test a guess at a Secret's value."""
    name, expression = path["name"], path["path"]
    if path.get("version") and path["version"] != text_at(obj, "apiVersion").rpartition("/")[2]:
        raise ExpressionError(f"version set in the path {name} is not matched for the related resource")
    try:
        found = jsonpath.find(expression, hidden)
        if found != [value_at(obj, place) for place in jsonpath.locate(expression, hidden)]:
            raise ExpressionError(
                "a Secret's values and the last-applied annotation are never copied to the hub; select another field"
            )
    except ExpressionSyntaxError as error:
        raise ExpressionError(f"failed to parse json path {expression} of {name} with error: {error}") from None
    except ExpressionError as error:
        raise ExpressionError(f"failed to find value for {name} with error: {error}") from None
    if found in ([], [None]):
        return None
    return _field_value(name, found[0] if len(found) == 1 else found)


def _field_value(name: str, value: Any) -> Object:
    if isinstance(value, bool):
        return {"type": "Boolean", "boolean": value}
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return {"type": "Integer", "integer": value}
    if isinstance(value, str):
        return {"type": "String", "string": _within(_LONGEST_STRING, value, f"string for name {name}")}
    return {"type": "JsonRaw", "jsonRaw": _within(_LONGEST_JSON, go_json(value), f"json raw string for name {name}")}


def _within(limit: int, text: str, what: str) -> str:
    if len(text.encode()) > limit:
        raise ExpressionError(f"the length of returned {what} is larger than the maximum length {limit}")
    return text
