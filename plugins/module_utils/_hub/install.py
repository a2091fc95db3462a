"""Install and remove our own CRDs, policies and namespaces without touching anyone else's."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import CRDS, NAMESPACES, Object, Resource
from .._manifest.changes import Change, Code, Outcome
from .._manifest.conditions import is_true
from .._manifest.identity import defined_resources, dig, is_terminating
from .api import annotation, is_ours, own_object, require_known_format

_DIGEST = "hubspoke.k8s/published"
_MANAGER = "hubspoke"
_ESTABLISH_SECONDS = 30
_DELETION_SECONDS = 30


def _is_only_ours(live: Object) -> bool:
    """Tell whether only we have written an object's spec.

    Our label alone survives an upstream CRD applied over ours.
    """
    writers = {
        entry["manager"]
        for entry in live["metadata"].get("managedFields", [])
        if "f:spec" in entry.get("fieldsV1", {}) and not entry.get("subresource")
    }
    return is_ours(live) and writers <= {_MANAGER}


def unless_terminating(client: Client, resource: Resource, live: Object | None, *, check: bool) -> Object | None:
    """Return a cluster-scoped object, or wait for it to go and return None if it is being deleted."""
    deadline = time.monotonic() + _DELETION_SECONDS
    while live and is_terminating(live):
        if check:
            return None
        metadata = live["metadata"]
        if time.monotonic() > deadline:
            holders = ", ".join(metadata.get("finalizers", [])) or "the finalizers of its contents"
            raise HubspokeError(
                f"{resource.kind} {metadata['name']} on {client.server} is still terminating after "
                f"{_DELETION_SECONDS} s, held by {holders}. Wait, or remove those finalizers, and run again."
            )
        time.sleep(0.1)
        live = client.get(resource.path(name=metadata["name"]))
    return live


def install(client: Client, resource: Resource, desired: Object, *, check: bool) -> Change:
    name = desired["metadata"]["name"]
    path = resource.path(name=name)
    digest = hashlib.sha256(json.dumps(desired, sort_keys=True).encode()).hexdigest()[:16]
    live = unless_terminating(client, resource, client.get(path, metadata_only=True), check=check)
    if live and not _is_only_ours(live):
        return Change.of(resource, "", name, Outcome.KEPT, "installed by someone else", Code.FOREIGN)
    require_known_format(live)
    if annotation(live, _DIGEST) == digest:
        return Change.of(resource, "", name, Outcome.UNCHANGED, "up to date")
    if not check:
        annotations = {**desired["metadata"]["annotations"], _DIGEST: digest}
        client.apply(
            path, {**desired, "metadata": {**desired["metadata"], "annotations": annotations}}, manager=_MANAGER
        )
        if resource == CRDS:
            _wait_until_established(client, name)
    if live:
        return Change.of(resource, "", name, Outcome.CONFIGURED, "upgraded")
    return Change.of(resource, "", name, Outcome.CREATED, "was missing")


def _wait_until_established(client: Client, name: str) -> None:
    deadline = time.monotonic() + _ESTABLISH_SECONDS
    while not is_true(dig(client.get(CRDS.path(name=name)), "status"), "Established"):
        if time.monotonic() > deadline:
            raise HubspokeError(f"CRD {name} is not established after {_ESTABLISH_SECONDS} s. See its conditions.")
        time.sleep(0.05)


def list_if_served(client: Client, path: str, *, metadata_only: bool = False, selector: str = "") -> list[Object]:
    """List the objects of one of our own kinds, which has none for as long as its CRD is not installed."""
    try:
        return client.list(path, metadata_only=metadata_only, label_selector=selector)
    except ApiError as error:
        if error.code == 404:
            return []
        raise


def uninstall(client: Client, resource: Resource, desired: Object, *, check: bool) -> Change:
    name = desired["metadata"]["name"]
    live = client.get(resource.path(name=name), metadata_only=True)
    if live is None or is_terminating(live):
        return Change.of(resource, "", name, Outcome.UNCHANGED, "already absent")
    if not _is_only_ours(live):
        return Change.of(resource, "", name, Outcome.KEPT, "installed by someone else", Code.FOREIGN)
    for served in defined_resources([desired]).values():
        if list_if_served(client, served.path(), metadata_only=True):
            return Change.of(resource, "", name, Outcome.KEPT, "it still has instances")
    if not check:
        client.delete(resource.path(name=name), uid=live["metadata"]["uid"])
    return Change.of(resource, "", name, Outcome.DELETED, "no longer needed")


def create_once(client: Client, resource: Resource, desired: Object) -> Object:
    """Create an object, or return the one that another run created first."""
    namespace, name = desired["metadata"].get("namespace", ""), desired["metadata"]["name"]
    try:
        return client.create(resource.path(namespace), desired)
    except ApiError as error:
        existing = client.get(resource.path(namespace, name)) if error.reason == "AlreadyExists" else None
        if existing is None:
            raise
        return existing


def create_custom(client: Client, resource: Resource, desired: Object, *, dry_run: bool = False) -> Object:
    """Create a custom resource by an unforced apply, because a server delays each POST by 2 s while the CRD is new."""
    path = resource.path(desired["metadata"].get("namespace", ""), desired["metadata"]["name"])
    return client.apply(path, desired, manager=_MANAGER, force=False, dry_run=dry_run)


def ensure_namespace(
    client: Client, name: str, *, check: bool, if_deleted: Callable[[], None] = lambda: None
) -> Change:
    """Create a namespace unless it exists. If it is terminating, call `if_deleted` and wait for it to go first."""
    live = client.get(NAMESPACES.path(name=name), metadata_only=True)
    if is_terminating(live):
        if_deleted()
    if unless_terminating(client, NAMESPACES, live, check=check):
        return Change.of(NAMESPACES, "", name, Outcome.UNCHANGED, "exists")
    if not check:
        create_once(client, NAMESPACES, own_object(NAMESPACES, "", name))
    return Change.of(NAMESPACES, "", name, Outcome.CREATED, "was missing")
