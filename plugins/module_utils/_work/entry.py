"""One manifest of one work, resolved against a spoke."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from .._kube.discovery import Discovery
from .._kube.resources import Object, Resource
from .._manifest.changes import Change, Outcome
from .._manifest.conditions import is_true
from .._manifest.identity import Identity, ObjectKey, identify, text_at
from .._manifest.validation import duplicate_fault, manifest_faults
from .condition_rules import rule_faults
from .request import request_body
from .work import Strategy, Work, key_of


@dataclass(eq=False)
class Entry:
    work: Work
    ordinal: int
    manifest: Object
    identity: Identity
    resource: Resource | None
    key: ObjectKey
    strategy: Strategy
    complete: bool = False
    fault: str = ""  # why it cannot be applied
    fault_reason: str = "AppliedManifestFailed"
    withheld: bool = False  # the fault is another manifest's
    waiting: str = ""  # why it is not applied yet
    is_gated: bool = False  # an earlier wave or work comes first
    has_unknown_kind: bool = False  # and no other fault

    @property
    def served(self) -> Resource:
        if self.resource is None:
            raise LookupError(f"{self.identity} has no resource")
        return self.resource

    @property
    def path(self) -> str:
        return self.served.path(self.key.namespace, self.key.name)

    @property
    def is_writable(self) -> bool:
        return not (self.fault or self.complete or self.resource is None or self.strategy.type == "ReadOnly")

    @property
    def has_rules(self) -> bool:
        return any(self.work.setting(self.key, rules) for rules in ("feedbackRules", "conditionRules"))

    @cached_property
    def body(self) -> Object:
        return request_body(self.manifest, self.served, self.strategy)

    @cached_property
    def content(self) -> str:
        """A plain hash of the body. It must never be stored for a Secret."""
        return hashlib.sha256(json.dumps(self.body, sort_keys=True).encode()).hexdigest()

    @property
    def resource_meta(self) -> Object:
        return {
            "ordinal": self.ordinal,
            "group": self.key.group,
            "version": text_at(self.manifest, "apiVersion").rpartition("/")[2],
            "kind": self.identity.kind,
            "resource": self.key.plural,
            "namespace": self.key.namespace,
            "name": self.key.name,
        }

    def change(self, outcome: Outcome, reason: str) -> Change:
        api_version = text_at(self.manifest, "apiVersion")
        return Change(
            api_version, self.identity.kind, self.key.namespace, self.key.name, outcome, reason, self.work.name
        )


def entries_of(work: Work, discovery: Discovery, coming: Mapping[tuple[str, str], Resource]) -> Iterator[Entry]:
    """`coming` holds the kinds that CRDs in this very pass define."""
    complete = {key_of(one["resourceMeta"]) for one in work.manifest_statuses if is_true(one, "Complete")}
    seen = set()
    for ordinal, manifest in enumerate(work.manifests):
        identity = identify(manifest)
        api_version = text_at(manifest, "apiVersion")
        resource = discovery.by_kind(api_version, identity.kind) or coming.get((api_version, identity.kind))
        if resource and not resource.namespaced:
            identity = identity._replace(namespace="")
        faults = list(manifest_faults(manifest))
        is_addressable = resource is not None and not any("name" in fault for fault in faults)
        if resource is None:
            faults.append(_unknown_kind(identity, api_version, discovery))
        elif resource.namespaced and not identity.namespace:
            faults.append("metadata.namespace must be set in manifest")
            is_addressable = False
        key = identity.key(resource.plural if resource else "")
        if identity in seen:
            faults.append(duplicate_fault(manifest))
        seen.add(identity)
        faults += rule_faults(work.setting(key, "conditionRules") or [])
        faults += [
            f"this release cannot honour {path}; remove it, or upgrade hubspoke.k8s"
            for path in work.unknown_fields(key)
        ]
        yield Entry(
            work,
            ordinal,
            manifest,
            identity,
            resource if is_addressable else None,
            key,
            work.strategy(key),
            complete=work.complete or key in complete,
            fault="; ".join(faults),
            has_unknown_kind=resource is None and len(faults) == 1,
        )


def _unknown_kind(identity: Identity, api_version: str, discovery: Discovery) -> str:
    if discovery.is_stale(identity.group):
        return f"the server's {api_version} API does not answer; check its APIService"
    return f'the server doesn\'t have a resource type "{identity.kind}"'


def fail_rivals(entries: Iterable[Entry]) -> None:
    """Works that apply different content to one object as one field manager would undo each other on every run."""
    claims: dict[tuple[ObjectKey, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.is_writable and entry.strategy.updates:
            claims[entry.key, entry.strategy.manager].append(entry)
    for rivals in claims.values():
        if len(rivals) > 1 and len({entry.content for entry in rivals}) > 1:
            for entry in rivals:
                others = ", ".join(rival.work.name for rival in rivals if rival is not entry)
                entry.fault = (
                    f"works {entry.work.name} and {others} list this object with different content; "
                    "keep it in one of them, or give each its own fieldManager"
                )
