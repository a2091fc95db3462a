"""Keep a cluster's approval in its project's store, where only those can read it who can read its Secret values."""

from __future__ import annotations

from contextlib import suppress

from .._hub.api import PROJECT
from .._hub.cluster import Cluster
from .._hub.install import ensure_namespace
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import NAMESPACES
from .._model.approval import Approval
from .._releases.history import RELEASES_TYPE
from .._releases.storage import packed, unpacked
from .formats import as_stored, from_stored
from .rules import hashed

APPROVAL_TYPE = "hubspoke.k8s/approval"
_KEY = "approval.json.gz"


class ApprovalStore:
    """Read and replace the one approval that a project has on a cluster."""

    def __init__(self, cluster: Cluster, project: str, namespace: str) -> None:
        """Use the store in `namespace`, which the project may have yet to move to, or else the one on record."""
        self._cluster, self._project = cluster, project
        self._store = cluster.store_at(namespace, project) if namespace else cluster.store_of(project)
        self._record = f"hubspoke-approval-{hashed(project, 12)}"

    def read(self) -> Approval | None:
        """Return the approval. A damaged one counts as none, so that the plan is verified anew."""
        if secret := self._store.listed.get(self._record):
            with suppress(ValueError, TypeError, LookupError):
                stored = unpacked(secret, _KEY)
                parts = from_stored(stored["planned"]), from_stored(stored["left"])
                return Approval(str(stored["id"]), str(stored["key"]), *parts, tuple(map(str, stored["runs"])))
        return None

    def write(self, approval: Approval) -> None:
        hub, store = self._cluster.hub, self._store
        parts = {"planned": as_stored(approval.planned), "left": as_stored(approval.left)}
        stored = {"id": approval.id, "key": approval.key, **parts, "runs": approval.runs}
        secret = store.secret(self._record, type=APPROVAL_TYPE, data={_KEY: packed(stored)})
        secret["metadata"]["labels"] |= {PROJECT: self._project} if self._project else {}
        try:
            if store.is_shared and self._cluster.registration is None:
                ensure_namespace(hub, store.namespace, check=False)
            hub.apply(store.path(self._record), secret, metadata_only=True)
        except ApiError as error:
            raise HubspokeError(
                f"Cannot note the approval for {self._cluster.name} on the hub: {error}. "
                f"Let this account manage Secrets in namespace {store.namespace}."
            ) from None
        store.listed[self._record] = secret

    def private_uids(self) -> list[str]:
        """Return uids that other teams cannot read: of the project's history, or before that of its own store."""
        listed = self._cluster.store_of(self._project).listed.values()
        histories = (one["metadata"] for one in listed if one["type"] == RELEASES_TYPE)
        uids = sorted(one["uid"] for one in histories if self._project in ("", one["labels"].get(PROJECT)))
        if uids or self._store.is_shared:
            return uids
        try:
            namespace = self._cluster.hub.get(NAMESPACES.path(name=self._store.namespace), metadata_only=True)
        except ApiError as error:
            if error.code != 403:
                raise
            return []
        return [namespace["metadata"]["uid"]] if namespace else []
