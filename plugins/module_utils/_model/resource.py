"""Describe a managed resource: one manifest of one work, resolved against a spoke's API discovery."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from .._kube.resources import Object, Resource
from .._manifest.argo import FORCE, sync_options
from .._manifest.builtin import is_built_in
from .._manifest.changes import Change, Code, Outcome
from .._manifest.hooks import Hook, hook_of
from .._manifest.identity import CRD, SECRET, Identity, ObjectKey, dig, group_kind, text_at
from .._manifest.secrets import without_string_data
from .._manifest.validation import SERVER_METADATA
from .._memo import cached_property
from .annotations import RECREATE
from .chart import Render
from .work import Strategy, Work


@dataclass(frozen=True, eq=False)
class ManagedResource:
    """A managed resource pairs one manifest of a work with its API resource and update strategy on a spoke."""

    work: Work
    ordinal: int
    manifest: Object
    identity: Identity
    api_resource: Resource | None
    key: ObjectKey
    strategy: Strategy
    complete: bool = False
    fault: str = ""  # what is wrong with the manifest itself
    has_unknown_kind: bool = False  # and the manifest has no other fault
    render: Render | None = None  # the chart render that produced it
    is_chart_crd: bool = False  # from the chart's crds/
    is_borrowed: bool = False  # a CRD from crds/ that someone else manages
    has_twin: bool = False  # a hook whose object is also one of the work's ordinary ones
    paused_with: str = ""  # a paused work that lists its object too

    @property
    def served(self) -> Resource:
        if self.api_resource is None:
            raise LookupError(f"{self.identity} has no resource")
        return self.api_resource

    @property
    def path(self) -> str:
        return self.served.path(self.key.namespace, self.key.name)

    @cached_property
    def hook(self) -> Hook | None:
        return hook_of(self.manifest)

    @property
    def is_helm_hook(self) -> bool:
        return self.hook is not None and self.hook.is_helms

    @property
    def listed_name(self) -> str:
        """Return the name that the work lists: the object's own, or a hook's alias."""
        return text_at(self.work.manifests[self.ordinal], "metadata", "name") if self.hook else self.key.name

    @property
    def is_writable(self) -> bool:
        return self.holds_object and not self.paused_with

    @property
    def holds_object(self) -> bool:
        """Tell whether syncs keep the object in line with this manifest.

        A hook only runs at its events, so it is not.
        """
        is_passive = self.complete or self.hook or self.is_borrowed or self.strategy.type == "ReadOnly"
        return not (self.fault or is_passive or self.api_resource is None)

    @property
    def may_recreate(self) -> bool:
        """Tell whether the object may be deleted and created again when an immutable field changes."""
        is_asked = self.work.asks_for(RECREATE) or FORCE in sync_options(self.manifest)
        return is_asked and not is_built_in(self.identity)

    @property
    def has_rules(self) -> bool:
        return any(self.work.setting(self.key, rules) for rules in ("feedbackRules", "conditionRules"))

    @cached_property
    def body(self) -> Object:
        return request_body(self.manifest, self.served, self.strategy)

    @cached_property
    def content(self) -> str:
        """Return an unkeyed hash of the apply body. It must never be stored for a Secret."""
        hashes, key = self.work.hashes, (self.ordinal, self.api_resource, self.strategy.type)
        if key not in hashes:
            hashes[key] = hashlib.sha256(json.dumps(self.body, sort_keys=True).encode()).hexdigest()
        return hashes[key]

    @cached_property
    def resource_meta(self) -> Object:
        return {
            "ordinal": self.ordinal,
            "group": self.key.group,
            "version": text_at(self.manifest, "apiVersion").rpartition("/")[2],
            "kind": self.identity.kind,
            "resource": self.key.plural,
            "namespace": self.key.namespace,
            "name": self.listed_name,
        }

    def change(self, outcome: Outcome, reason: str, code: Code = Code.NONE) -> Change:
        api_version = text_at(self.manifest, "apiVersion")
        return Change(
            api_version, self.identity.kind, self.key.namespace, self.key.name, outcome, reason, self.work.name, code
        )


# Turn a manifest into the body of a server-side apply that causes no change when it is repeated.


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
