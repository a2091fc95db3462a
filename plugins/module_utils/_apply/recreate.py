"""Delete an object for `recreate` in such a way that its data and its pods outlive it."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import PODS, Object, Resource
from .._manifest.identity import ADOPTING_KINDS, dig
from .._model.resource import ManagedResource
from .rules.recreate import STATEFUL_SET, predecessor

_DELETION_SECONDS = 60
_CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced=True)
_REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet", namespaced=True)


def require_creatable(spoke: Client, resource: ManagedResource, body: Object) -> None:
    """Raise unless a dry run could create the object. AlreadyExists passes, since a server validates first."""
    try:
        spoke.create(resource.served.path(resource.key.namespace), body, dry_run=True)
    except ApiError as error:
        if error.reason != "AlreadyExists" and "already allocated" not in str(error):
            raise


def is_valid_if_new(spoke: Client, resource: ManagedResource, body: Object) -> bool:
    """Tell whether the manifest is valid in itself, so that a refusal of it is down to the object's present state."""
    try:
        require_creatable(spoke, resource, body)
    except ApiError as error:
        return error.code == 403  # such as a quota, which is asked after validation
    return True


def delete_and_await(spoke: Client, resource: ManagedResource, live: Object, *, orphans: bool) -> None:
    uid = live["metadata"]["uid"]
    if not orphans and resource.identity[:2] == STATEFUL_SET:
        _release_claims(spoke, resource, live)
    if spoke.delete(resource.path, uid=uid, orphans=orphans):
        _await(
            lambda: dig(spoke.get(resource.path, metadata_only=True), "metadata", "uid") != uid,
            "deleted for `recreate`, but still terminating",
        )


def vanished_predecessor(spoke: Client, resource: ManagedResource) -> Object:
    """Infer the state of a workload that a killed run deleted for `recreate` and did not create again."""
    if resource.identity[:2] not in ADOPTING_KINDS or not resource.may_recreate:
        return {}
    api_resource = _REPLICA_SETS if resource.identity.kind == "Deployment" else PODS
    labels = dig(resource.body, "spec", "selector", "matchLabels")
    selector = ",".join(f"{key}={value}" for key, value in labels.items()) if isinstance(labels, dict) else ""
    try:
        found = spoke.list(
            api_resource.path(resource.key.namespace), label_selector=selector, metadata_only=api_resource is PODS
        )
    except ApiError as error:
        if error.code not in (400, 403):  # the creation tells of a bad selector, and needs no right to list
            raise
        return {}
    if found:  # so that only a valid selector is evaluated
        require_creatable(spoke, resource, resource.body)
    return predecessor(resource.body, found)


def _release_claims(spoke: Client, resource: ManagedResource, live: Object) -> None:
    """Remove a StatefulSet's ownership of its claims, so that they survive its deletion.

    Its controller must do that first, since it would put back any reference that we removed.
    """
    if dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
        patch = {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}}
        spoke.merge_patch(resource.path, patch, manager=resource.strategy.manager)

    def owned_claims() -> list[Object]:
        claims = spoke.list(_CLAIMS.path(resource.key.namespace), metadata_only=True)
        return [claim for claim in claims if _other_owners(claim, live) != claim["metadata"].get("ownerReferences", [])]

    def has_noticed() -> bool:
        current = spoke.get(resource.path)
        return not current or dig(current, "status", "observedGeneration") == current["metadata"]["generation"]

    if owned_claims():
        _await(has_noticed, "not deleted for `recreate`, because its controller has not let go of its claims")
    for claim in owned_claims():  # those without a pod, which the controller does not visit
        metadata = {"uid": claim["metadata"]["uid"], "ownerReferences": _other_owners(claim, live) or None}
        spoke.merge_patch(_CLAIMS.path(resource.key.namespace, claim["metadata"]["name"]), {"metadata": metadata})


def _other_owners(claim: Object, owner: Object) -> list[Object]:
    return [one for one in claim["metadata"].get("ownerReferences", []) if one["uid"] != owner["metadata"]["uid"]]


def _await(is_met: Callable[[], bool], complaint: str) -> None:
    deadline = time.monotonic() + _DELETION_SECONDS
    while not is_met():
        if time.monotonic() > deadline:
            raise HubspokeError(f"{complaint} after {_DELETION_SECONDS} s")
        time.sleep(0.2)
