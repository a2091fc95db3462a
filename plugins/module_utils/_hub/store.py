"""Reach a store: the hub namespace whose Secrets hold a cluster's Secret values, revisions and releases."""

from __future__ import annotations

import hashlib

from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.resources import SECRETS, Object
from .api import COLLECTION, HISTORY, MANAGED_BY, PROJECT, own_object
from .project_conditions import ProjectCondition

VALUES_TYPE = "hubspoke.k8s/values"
# A project has this only if its store is not the cluster's own namespace.
LOCATION = ProjectCondition("hubspoke.k8s/Store", "Stored", ("1",), "Delete it, and deploy again.")
CLUSTER = "hubspoke.k8s/cluster"
_LONGEST_NAME = 253


class Store:
    """Name, build and list the Secrets of one cluster in one namespace of the hub.

    All projects share the cluster's own namespace. Any other can serve several clusters and projects, so there a store
    is of one project, and its Secrets carry the cluster's name.
    """

    def __init__(self, hub: Client, cluster: str, namespace: str, project: str) -> None:
        self.hub, self._cluster, self.namespace = hub, cluster, namespace
        self.is_shared = namespace == cluster
        self._labels = {} if self.is_shared else {CLUSTER: cluster, PROJECT: project}
        self.known: dict[str, Object] | None = None
        self.refusal: ApiError | None = None  # an account that only reconciles may not read Secrets

    def name_of(self, record: str) -> str:
        """Return the name of the Secret that holds a record."""
        if self.is_shared:
            return record
        fits = len(self._cluster) + len(record) < _LONGEST_NAME
        return f"{self._cluster if fits else hashlib.sha256(self._cluster.encode()).hexdigest()[:12]}.{record}"

    def path(self, record: str = "") -> str:
        return SECRETS.path(self.namespace, record and self.name_of(record))

    def secret(self, record: str, **fields: object) -> Object:
        secret = own_object(SECRETS, self.namespace, self.name_of(record), **fields)
        secret["metadata"]["labels"] |= self._labels
        return secret

    def select(self, *terms: str, metadata_only: bool = False) -> dict[str, Object]:
        """List the Secrets that match these label selectors, by the names of their records."""
        own = [f"{key}={value}" for key, value in self._labels.items()] or [f"!{CLUSTER}"]
        found = self.hub.list(self.path(), metadata_only=metadata_only, label_selector=",".join([*terms, *own]))
        by_name = {secret["metadata"]["name"]: secret for secret in found}
        return by_name if self.is_shared else {name.partition(".")[2]: one for name, one in by_name.items()}

    @property
    def listed(self) -> dict[str, Object]:
        """Return all records but the revisions, from one listing that all readers share."""
        return self.read() if self.known is None else self.known

    def read(self) -> dict[str, Object]:
        try:
            self.known = self.select(f"{MANAGED_BY}={COLLECTION}", f"!{HISTORY}")
        except ApiError as error:
            if error.code != 403:
                raise
            self.known, self.refusal = {}, error
        return self.known

    def erase(self) -> None:
        """Delete every record, of whichever project."""
        for record in self.select(f"{MANAGED_BY}={COLLECTION}", metadata_only=True):
            self.hub.delete(self.path(record))
