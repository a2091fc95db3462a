"""Resolve a work's manifests against the kinds that a spoke serves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._kube.discovery import Discovery
from ..._kube.resources import Resource
from ..._manifest.conditions import is_true
from ..._manifest.hooks import without_alias
from ..._manifest.identity import CRD, Identity, identify, text_at
from ..._manifest.validation import duplicate_fault, has_address, manifest_faults
from ..model.entry import Entry
from ..model.render import member_mark
from ..model.sealing import is_placeholder
from ..model.work import Work, key_of
from ..rules.condition_rules import rule_faults

_NO_VALUES = (
    "its values are missing on the hub, or this account may not list Secrets there, so it is left as it is. "
    "Run deploy to store them again"
)


def resolved(work: Work, discovery: Discovery, coming: Mapping[tuple[str, str], Resource]) -> Iterator[Entry]:
    """Yield each manifest of a work as a managed resource. `coming` holds the kinds that this sync's CRDs define."""
    complete = {key_of(one["resourceMeta"]) for one in work.manifest_statuses if is_true(one, "Complete")}
    seen = set()
    origins = {
        mark: (render, position < render.crd_count)
        for render in work.renders
        for position, mark in enumerate(render.members.split())
    }
    for ordinal, listed in enumerate(work.manifests):
        manifest = without_alias(listed)
        render, is_chart_crd = origins.get(member_mark(listed), (None, False)) if origins else (None, False)
        identity = identify(manifest)
        api_version = text_at(manifest, "apiVersion")
        resource = discovery.by_kind(api_version, identity.kind) or coming.get((api_version, identity.kind))
        if resource and not resource.namespaced:
            identity = identity._replace(namespace="")
        faults = list(manifest_faults(manifest))
        faults += [_NO_VALUES] * is_placeholder(manifest)
        is_addressable = resource is not None and has_address(manifest)
        if resource is None:
            faults.append(_unknown_kind(identity, api_version, discovery))
        elif resource.namespaced and not identity.namespace:
            faults.append("metadata.namespace must be set in manifest")
            is_addressable = False
        key = identity.key(resource.plural if resource else "")
        if manifest is listed:
            faults += [duplicate_fault(manifest)] * (identity in seen)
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
            render=render,
            is_chart_crd=is_chart_crd and identity[:2] == CRD,
        )


def _unknown_kind(identity: Identity, api_version: str, discovery: Discovery) -> str:
    if discovery.is_stale(identity.group):
        return f"the server's {api_version} API does not answer; check its APIService"
    return f'the server doesn\'t have a resource type "{identity.kind}"'
