"""Find the live objects that promoted objects need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError, InputError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.changes import Change, Outcome, Report
from .._manifest.identity import GENERATED, Identity, describe, group_kind, identify
from .._manifest.references import SERVICE_ACCOUNT, Reference
from .interpreters import Interpreters

_SKIPPED = "optional, and missing on the spoke: skipped"


@dataclass
class _Need:
    holders: set[Identity] = field(default_factory=set)
    required_by: set[Identity] = field(default_factory=set)


def find_dependencies(
    objects: list[Object],
    spoke: Client,
    discovery: Discovery,
    hub: Client,
    declared: list[Object],
    report: Report,
    environ: Mapping[str, str],
) -> list[Object]:
    """Return the other objects that these need, sorted. It looks one level deep, plus a ServiceAccount's own needs."""
    interpreters = Interpreters(hub, declared, environ)
    given = set(map(identify, objects))
    needs: dict[Reference, _Need] = {}
    matches: dict[Reference, list[Object]] = {}
    found: dict[Identity, Object] = {}
    holders = objects
    while holders:
        for holder in holders:
            for reference in _references(holder, interpreters, discovery, report):
                target = _identity(reference)
                if target not in given and not _is_generated(target):
                    need = needs.setdefault(reference._replace(optional=False), _Need())
                    need.holders.add(identify(holder))
                    if not reference.optional:
                        need.required_by.add(identify(holder))
        unread = sorted(needs.keys() - matches.keys())
        matches.update(zip(unread, parallel_map(partial(_read, spoke, discovery), unread), strict=True))
        new = {
            identity: obj
            for reference in unread
            for obj in matches[reference]
            if (identity := identify(obj)) not in given and identity not in found and not _is_generated(identity)
        }
        found |= new
        holders = [obj for obj in new.values() if group_kind(obj) == SERVICE_ACCOUNT]
    missing = {reference: needs[reference] for reference in sorted(needs) if reference.name and not matches[reference]}
    _report_missing(missing, spoke, discovery, report)
    return [found[identity] for identity in sorted(found)]


def _references(holder: Object, interpreters: Interpreters, discovery: Discovery, report: Report) -> list[Reference]:
    references = interpreters.references(holder)
    if references is None:
        report.warn(
            f"No rule gives the dependencies of {holder['kind']} ({holder['apiVersion']}), so none are promoted. "
            "Karmada's bundled third-party scripts are not reproduced: declare the kind's references, "
            "or add a ResourceInterpreterCustomization to the hub."
        )
    return [_placed(reference, identify(holder), discovery) for reference in references or ()]


def _placed(reference: Reference, holder: Identity, discovery: Discovery) -> Reference:
    resource = discovery.by_kind(reference.api_version, reference.kind)
    if resource and not resource.namespaced:
        return reference._replace(namespace="")
    namespace = reference.namespace or holder.namespace
    if resource and not namespace:
        raise HubspokeError(f"{holder} refers to a {reference.kind} without a namespace. Make its rule give one.")
    return reference._replace(namespace=namespace)


def _identity(reference: Reference) -> Identity:
    return Identity(reference.api_version.rpartition("/")[0], reference.kind, reference.namespace, reference.name)


def _is_generated(identity: Identity) -> bool:
    return (identity.group, identity.kind, identity.name) in GENERATED


def _read(spoke: Client, discovery: Discovery, reference: Reference) -> list[Object]:
    subject = describe(reference.kind, reference.namespace, reference.name or f"[{reference.selector}]")
    failure = f"Cannot read the dependency {subject} on {spoke.label}"
    resource = discovery.by_kind(reference.api_version, reference.kind)
    if resource is None:
        if discovery.is_stale(_identity(reference).group):
            raise HubspokeError(f"{failure}: {reference.api_version} is unavailable. Check its APIService.")
        if not reference.name:
            raise HubspokeError(f"{failure}: {reference.api_version} does not serve that kind. Correct the rule.")
        return []
    try:
        if not reference.name:
            return spoke.list(resource.path(reference.namespace), label_selector=reference.selector)
        live = spoke.get(resource.path(reference.namespace, reference.name))
    except (ApiError, InputError) as error:
        raise HubspokeError(f"{failure}: {error}") from None
    return [live] if live else []


def _report_missing(missing: dict[Reference, _Need], spoke: Client, discovery: Discovery, report: Report) -> None:
    required = []
    for reference, need in missing.items():
        api_version, kind, namespace, name = reference[:4]
        subject = describe(kind, namespace, name)
        if discovery.by_kind(api_version, kind) is None:
            subject += f" (not served as {api_version})"
        holders = ", ".join(map(str, sorted(need.required_by or need.holders)))
        if need.required_by:
            required.append(f"{subject}, needed by {holders}")
        else:
            report.changes.append(Change(api_version, kind, namespace, name, Outcome.KEPT, _SKIPPED))
            report.warn(f"{subject}, named by {holders}, is {_SKIPPED}.")
    if required:
        raise HubspokeError(
            f"Dependencies are missing on {spoke.label}: {'; '.join(required)}. "
            "Create them, or promote without dependencies."
        )
