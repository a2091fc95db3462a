"""Install the rule by which Argo CD reads a Watcher's health."""

from __future__ import annotations

from ..._kube.client import Client
from ..._kube.errors import HubspokeError
from ..._kube.resources import CONFIG_MAPS, Object
from ..._manifest.changes import Change, Outcome
from ..._manifest.identity import dig
from .model import WATCHERS

_CONFIG_MAP = "argocd-cm"
_KEY = f"resource.customizations.health.{WATCHERS.group}_{WATCHERS.kind}"
_RULE = """\
local reported = obj.status and obj.status.status
local finished = {Satisfied = "Healthy", Timeout = "Degraded"}
if reported and finished[reported] then
  return {status = finished[reported], message = reported}
end
return {status = "Progressing", message = "Waiting for Watcher"}
"""


def set_health_rule(spoke: Client, namespace: str, *, present: bool, check: bool) -> Change:
    path = CONFIG_MAPS.path(namespace, _CONFIG_MAP)
    live = spoke.get(path)
    if live is None and present:
        raise HubspokeError(
            f"There is no ConfigMap {namespace}/{_CONFIG_MAP} on {spoke.label}. "
            "Install Argo CD first, or name the namespace that it runs in."
        )
    found, desired = dig(live, "data", _KEY), _RULE if present else None
    verb = "has" if present else "lacks"
    if found == desired:
        return Change.of(CONFIG_MAPS, namespace, _CONFIG_MAP, Outcome.UNCHANGED, f"{verb} the rule for Watchers")
    if not check:
        spoke.merge_patch(path, {"data": {_KEY: desired}}, manager="hubspoke-argocd-health")
    change = Change.of(CONFIG_MAPS, namespace, _CONFIG_MAP, Outcome.CONFIGURED, f"now {verb} the rule for Watchers")
    return change.showing(_excerpt(namespace, found), _excerpt(namespace, desired))


def _excerpt(namespace: str, rule: str | None) -> Object:
    """Return the ConfigMap with our key alone, for a diff, since the others may hold a login provider's secrets."""
    metadata = {"name": _CONFIG_MAP, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {_KEY: rule} if rule else {}}
