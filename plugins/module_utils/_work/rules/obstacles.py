"""Recognise rejected writes that are not the manifest's fault: retryable errors, and blocking resources."""

from __future__ import annotations

import re

from ..._kube.errors import ApiError, HubspokeError
from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey, dig

_PASSING = re.compile(
    r"failed calling webhook|conversion webhook for .* failed|status unknown for quota|quota evaluation timed out"
    r"|because it is being terminated|custom resource definition is terminating|object is being deleted"
    r'|serviceaccount "default" not found'
)
_WEBHOOK = re.compile(r'webhook "([^"]+)"')
_POLICY = re.compile(r"ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?")
_QUOTA = re.compile(r"(?:exceeded|failed) quota: ([\w.-]*\w)")
_LIMIT = re.compile(r"(maximum|minimum) \S+ usage per|limit to request ratio")


def passes_with_time(error: HubspokeError) -> bool:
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
