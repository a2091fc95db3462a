"""Describe a managed resource: one manifest of one work, resolved against a spoke's API discovery."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from ..._kube.resources import Object, Resource
from ..._manifest.argo import FORCE, sync_options
from ..._manifest.builtin import is_built_in
from ..._manifest.changes import Change, Code, Outcome
from ..._manifest.hooks import Hook, hook_of
from ..._manifest.identity import Identity, ObjectKey, text_at
from ..._memo import cached_property
from .annotations import RECREATE
from .body import request_body
from .render import Render
from .work import Strategy, Work


@dataclass(frozen=True, eq=False)
class Entry:
    """A managed resource pairs one manifest of a work with its API resource and update strategy on a spoke."""

    work: Work
    ordinal: int
    manifest: Object
    identity: Identity
    resource: Resource | None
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
        if self.resource is None:
            raise LookupError(f"{self.identity} has no resource")
        return self.resource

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
        return not (self.fault or is_passive or self.resource is None)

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
        hashes, key = self.work.hashes, (self.ordinal, self.resource, self.strategy.type)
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
