"""Classify rejected writes: immutable fields, conflicts, and errors that a retry may clear."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from typing import Any

from ..._kube.errors import ApiError, HubspokeError
from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey, dig
from ..._manifest.paths import Path, counterpart, value_at
from .managed_fields import managed_entries

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|cannot change roleRef|pod updates may not change"
    r"|updates to .* (is|are) forbidden|may not be changed in an update|failed rule: self == oldSelf"
)
_EXCLUDED = re.compile(r"may not be specified when|only allowed for|may only be (used|set)|must be empty when")
_UNCONVERTIBLE = re.compile(r"failed to convert|convert CR to an invalid group/version|field not declared in schema")
_ONE_OF = re.compile(r"may not specify more than 1|may not be specified when `value`|may not have more than one")


def is_immutability(error: ApiError) -> bool:
    """Tell whether an error is about an immutable field. It must be exact: with `recreate`, True deletes the object."""
    return error.code == 422 and any(_IMMUTABLE.search(cause.message) for cause in error.causes)


def is_lost_race(error: ApiError) -> bool:
    return error.code == 409 and not any(cause.reason == "FieldManagerConflict" for cause in error.causes)


def is_version_clash(error: ApiError, live: Object) -> bool:
    """Tell whether an apply failed to convert the object to a manager's API version, which may be outdated."""
    has_other_version = any(entry["apiVersion"] != live["apiVersion"] for entry in managed_entries(live))
    return has_other_version and error.code == 500 and _UNCONVERTIBLE.search(str(error)) is not None


def _parse(field: str) -> Path:
    return tuple(int(index) if index else name for name, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", field))


def without_obstacles(error: ApiError, live: Object, body: Object) -> Object | None:
    """Return the live object without the old fields that the manifest's choices exclude. None if there are none.

    An apply cannot remove a field that the server defaulted, such as rollingUpdate on a switch to Recreate. The choice
    and the removal must be one write, or the default comes back.
    """
    cleared = copy.deepcopy(live)
    for cause in error.causes if error.code == 422 else ():
        path = _parse(cause.field)
        parent = value_at(cleared, path[:-1])
        desired = value_at(body, counterpart(path[:-1], live, body))
        if len(path) < 2 or not (isinstance(parent, dict) and isinstance(desired, dict)):
            continue
        if _ONE_OF.search(cause.message):
            parent.clear()
            parent.update(desired)
        elif _EXCLUDED.search(cause.message) and desired.get(path[-1]) is None and path[-1] in parent:
            del parent[path[-1]]
            parent.update((key, value) for key, value in desired.items() if isinstance(value, str))
    return cleared if cleared != live else None


def overlaid(base: Any, top: Any) -> Any:
    """Approximate the result of applying `top` to `base`, for the changes that one dry run cannot show."""
    if isinstance(base, dict) and isinstance(top, dict):
        return {**base, **{key: overlaid(base.get(key), value) for key, value in top.items()}}
    if not (isinstance(base, list) and isinstance(top, list)):
        return top
    key = next((key for key in ("mountPath", "name") if all(value_at(item, (key,)) for item in base + top)), None)
    if key is None:
        return top
    earlier: dict[str, list[Any]] = defaultdict(list)  # a key may repeat
    for item in base:
        earlier[str(item[key])].append(item)
    listed = {str(item[key]) for item in top}
    merged = [overlaid(same.pop(0) if (same := earlier[str(item[key])]) else None, item) for item in top]
    return [*merged, *(item for item in base if str(item[key]) not in listed)]


# Recognise rejected writes that are not the manifest's fault: retryable errors, and blocking resources.


_PASSING = re.compile(
    r"failed calling webhook|conversion webhook for .* failed|status unknown for quota|quota evaluation timed out"
    r"|because it is being terminated|custom resource definition is terminating|object is being deleted"
    r'|serviceaccount "default" not found'
)
_WEBHOOK = re.compile(r'webhook "([^"]+)"')
_POLICY = re.compile(r"ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?")
_QUOTA = re.compile(r"(?:exceeded|failed) quota: ([\w.-]*\w)")
_LIMIT = re.compile(r"(maximum|minimum) \S+ usage per|limit to request ratio")


def is_retryable(error: HubspokeError) -> bool:
    """Tell whether an error is retryable, such as throttling or a webhook that could not be called."""
    return isinstance(error, ApiError) and (error.code in (429, 503, 504) or _PASSING.search(str(error)) is not None)


def may_obstruct(text: str, refused: ObjectKey, other: ObjectKey, *, is_leaving: bool) -> bool:
    """Tell from its key alone whether an object that the release changes or removes may have blocked a write."""
    is_near = other.namespace == refused.namespace
    quota = _QUOTA.search(text)
    match other.plural:
        case "mutatingwebhookconfigurations" | "validatingwebhookconfigurations":
            return _WEBHOOK.search(text) is not None
        case "validatingadmissionpolicies" | "validatingadmissionpolicybindings":
            return (policy := _POLICY.search(text)) is not None and other.name in policy.groups()
        case "resourcequotas":
            return is_near and quota is not None and other.name == quota[1]
        case "limitranges":
            return is_near and _LIMIT.search(text) is not None
        case "namespaces":
            return not is_leaving and other.name == refused.namespace and "violates PodSecurity" in text
        case "storageclasses":
            return not is_leaving and "must support resize" in text
        case "priorityclasses":
            return f"PriorityClass {other.name} is already marked as default" in text
        case "services" if refused.plural == "services" and "already allocated" in text:
            return other != refused
    if other[:2] != refused[:2] or other == refused:
        return False
    # A webhook that keeps something unique, such as an Ingress's host, names the object that has it.
    name = re.escape(f"{other.namespace}/{other.name}" if other.namespace else f'"{other.name}"')
    is_named = "denied" in text and re.search(rf"(?<![\w.-]){name}(?![\w-])", text) is not None
    return is_named or (is_leaving and is_near and "exceeded quota" in text)


def obstructs(text: str, manifest: Object, other: ObjectKey, obj: Object) -> bool:
    """Tell from its live content whether an object that `may_obstruct` really blocks the write."""
    if other.plural.endswith("webhookconfigurations"):
        return any(dig(webhook, "name") in _WEBHOOK.findall(text) for webhook in obj.get("webhooks") or ())
    if other.plural == "services" and "already allocated" in text:
        return not _allocations(manifest).isdisjoint(_allocations(obj))
    return True


def _allocations(service: Object) -> set[object]:
    spec = service.get("spec") or {}
    ports = (dig(port, "nodePort") for port in spec.get("ports") or ())
    held = {spec.get("clusterIP"), spec.get("healthCheckNodePort"), *(spec.get("clusterIPs") or ()), *ports}
    return held - {None, 0, "", "None"}


def without_allocations(service: Object) -> Object:
    """Return a Service without its IPs and node ports.

    A server allocates before it validates, so only this copy shows whether all else is well.
    """
    spec = {
        key: one
        for key, one in service["spec"].items()
        if key not in ("clusterIP", "clusterIPs", "healthCheckNodePort")
    }
    ports = [{key: one for key, one in port.items() if key != "nodePort"} for port in spec.get("ports") or ()]
    return {**service, "spec": {**spec, "ports": ports}}
