"""Write a registration's payload to a spoke, touching only what differs."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .._hub.cluster import Cluster
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import NAMESPACES, SECRETS, Object, Resource
from .._manifest.changes import Change, Outcome
from .._manifest.diff import essence
from .._manifest.identity import NAMESPACE, defined_resources, dig, group_kind, identify
from .._routes.connection import NotReadyError
from .payload import Payload

# Not the manager of works, or each would remove the other's fields from an object that they share.
_MANAGER = "hubspoke-registration"
_ESTABLISH_SECONDS = 30


def deliver(cluster: Cluster, payload: Payload) -> Iterator[Change]:
    """Apply the manifests in their order and then copy the Secrets, stopping at the first error."""
    discovery = Discovery(cluster.spoke)
    defined = defined_resources(payload.manifests)
    for manifest in payload.manifests:
        try:
            yield _apply(cluster, _resource(cluster, discovery, defined, manifest), manifest)
        except ApiError as error:
            raise HubspokeError(f"Cannot apply {identify(manifest)} to {cluster.name}: {error}") from None
    brought = {one["metadata"]["name"] for one in payload.manifests if group_kind(one) == NAMESPACE}
    for namespace in sorted({secret["metadata"]["namespace"] for secret in payload.secrets} - brought):
        if not cluster.spoke.get(NAMESPACES.path(name=namespace), metadata_only=True):
            raise NotReadyError(f"Namespace {namespace} is not on {cluster.name} yet.")
    for secret in payload.secrets:
        try:
            yield _copy(cluster, secret)
        except ApiError as error:
            raise HubspokeError(f"Cannot write {identify(secret)} to {cluster.name}: {error}") from None


def label_namespace(cluster: Cluster, name: str, labels: dict[str, str]) -> Change:
    path = NAMESPACES.path(name=name)
    live = cluster.spoke.get(path)
    before = live or {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    metadata = {**before["metadata"], "labels": {**(dig(before, "metadata", "labels") or {}), **labels}}
    change = _change(NAMESPACES, "", live, {**before, "metadata": metadata})
    if change.is_write and not cluster.check:
        if live:
            cluster.spoke.merge_patch(path, {"metadata": {"labels": labels}})
        else:
            cluster.spoke.create(NAMESPACES.path(), {**before, "metadata": metadata})
    return change


def _resource(
    cluster: Cluster, discovery: Discovery, defined: dict[tuple[str, str], Resource], manifest: Object
) -> Resource:
    kind = manifest["apiVersion"], manifest["kind"]
    deadline = time.monotonic() + _ESTABLISH_SECONDS
    while (resource := discovery.by_kind(*kind)) is None:
        if kind not in defined or time.monotonic() > deadline:
            raise HubspokeError(f"{cluster.name} does not serve {identify(manifest)} at {kind[0]}. Install its CRD.")
        if cluster.check:
            return defined[kind]
        time.sleep(0.2)
        discovery.refresh()
    return resource


def _apply(cluster: Cluster, resource: Resource, manifest: Object) -> Change:
    namespace = (manifest["metadata"].get("namespace") or "default") if resource.namespaced else ""
    path = resource.path(namespace, manifest["metadata"]["name"])
    live = cluster.spoke.get(path)
    desired = cluster.spoke.apply(path, manifest, manager=_MANAGER, dry_run=True) if live else manifest
    change = _change(resource, namespace, live, desired)
    if change.is_write and not cluster.check:
        cluster.spoke.apply(path, manifest, manager=_MANAGER)
    return change


def _copy(cluster: Cluster, secret: Object) -> Change:
    """Copy a Secret to the spoke. Its data is replaced whole, so that a dropped key goes; the rest of it stays."""
    namespace, name = secret["metadata"]["namespace"], secret["metadata"]["name"]
    live = cluster.spoke.get(SECRETS.path(namespace, name))
    desired = live or secret
    if live and live.get("data") != secret.get("data"):
        desired = {**live, "data": secret.get("data") or {}}
    change = _change(SECRETS, namespace, live, desired)
    if change.is_write and not cluster.check:
        if live:
            cluster.spoke.replace(SECRETS.path(namespace, name), desired, manager=_MANAGER)
        else:
            cluster.spoke.create(SECRETS.path(namespace), desired, manager=_MANAGER)
    return change


def _change(resource: Resource, namespace: str, live: Object | None, desired: Object) -> Change:
    if live is None:
        outcome, reason = Outcome.CREATED, "was missing"
    elif essence(live) == essence(desired):
        outcome, reason = Outcome.UNCHANGED, "up to date"
    else:
        outcome, reason = Outcome.CONFIGURED, "differed from the hub"
    return Change.of(resource, namespace, desired["metadata"]["name"], outcome, reason).showing(live, desired)
