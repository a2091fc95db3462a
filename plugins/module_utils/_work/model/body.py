"""Turn a manifest into the body of a server-side apply that causes no change when it is repeated."""

from __future__ import annotations

from typing import Any

from ..._kube.resources import Object, Resource
from ..._manifest.identity import CRD, SECRET, dig, group_kind
from ..._manifest.secrets import without_string_data
from ..._manifest.validation import SERVER_METADATA
from .work import Strategy

_EMPTY: tuple[object, ...] = (None, "", [])
_NO_CERTIFICATE = (None, "", "Cg==")
_WEBHOOK_CA = (("webhooks", "*", "clientConfig", "caBundle"), _NO_CERTIFICATE)
# Blanks left for a server or controller to fill. Sent, they would wipe what it wrote on every run.
_BLANKS: dict[tuple[str, str], list[tuple[tuple[str, ...], tuple[object, ...]]]] = {
    ("", "Service"): [
        (("spec", "clusterIP"), _EMPTY),
        (("spec", "clusterIPs"), _EMPTY),
        (("spec", "healthCheckNodePort"), (None, 0)),
        (("spec", "ports", "*", "nodePort"), (None, 0)),
    ],
    ("", "ServiceAccount"): [(("secrets",), _EMPTY), (("imagePullSecrets",), _EMPTY)],
    ("", "PersistentVolumeClaim"): [(("spec", "volumeName"), _EMPTY), (("spec", "storageClassName"), (None,))],
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): [_WEBHOOK_CA],
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): [_WEBHOOK_CA],
    ("apiregistration.k8s.io", "APIService"): [(("spec", "caBundle"), _NO_CERTIFICATE)],
    CRD: [(("spec", "conversion", "webhook", "clientConfig", "caBundle"), _NO_CERTIFICATE)],
}


def request_body(manifest: Object, resource: Resource, strategy: Strategy) -> Object:
    kind = group_kind(manifest)
    # A CRD is large, and in its schema creationTimestamp is only a name.
    body: Object = dict(manifest) if kind == CRD else _without_null_timestamps(manifest)
    dropped = set(SERVER_METADATA)
    if not resource.namespaced:
        dropped.add("namespace")
    if strategy.type == "Update":
        dropped.add("ownerReferences")
    body["metadata"] = {key: value for key, value in body["metadata"].items() if value and key not in dropped}
    if resource.has_status:
        body.pop("status", None)
    if kind == SECRET:
        body = without_string_data(body)
    if kind == ("rbac.authorization.k8s.io", "ClusterRole") and dig(body, "aggregationRule"):
        body.pop("rules", None)
    for path, blanks in [*_BLANKS.get(kind, ()), (("spec", "replicas"), (None,))]:
        body = _without_blank(body, path, blanks)
    return body


def _without_null_timestamps(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_null_timestamps(item) for item in value]
    if isinstance(value, dict):
        return {
            key: _without_null_timestamps(item)
            for key, item in value.items()
            if not (item is None and key == "creationTimestamp")
        }
    return value


def _without_blank(value: Any, path: tuple[str, ...], blanks: tuple[object, ...]) -> Any:
    step, rest = path[0], path[1:]
    if step == "*" and isinstance(value, list):
        return [_without_blank(item, rest, blanks) for item in value]
    if not isinstance(value, dict) or step not in value:
        return value
    if rest:
        return {**value, step: _without_blank(value[step], rest, blanks)}
    return {key: item for key, item in value.items() if key != step or item not in blanks}
