"""Move a project's store to another namespace of the hub. A run that is killed at any write is finished by the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from .._hub.api import CLUSTERS, PROJECT, VALUES, annotation
from .._hub.cluster import Cluster
from .._hub.store import CLUSTER, LOCATION, VALUES_TYPE, Store
from .._kube.errors import ApiError, HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.validation import is_dns_label
from .._model.work import Work
from .._releases.history import RELEASES_TYPE
from .._releases.revisions import REVISION_TYPE


class StoreMove:
    """Copy a project's releases and revisions, note the new store on the hub, and empty the old one."""

    def __init__(self, cluster: Cluster, project: str, namespace: str) -> None:
        if not is_dns_label(namespace):
            raise InputError(f"`hubspoke_store_namespace` is {namespace[:70]!r}, which cannot name a namespace.")
        self._cluster, self._project = cluster, project
        self.old, self.new = cluster.store_of(project), cluster.store_at(namespace, project)

    def require_possible(self, works: Iterable[Work]) -> None:
        cluster, namespace = self._cluster, self.new.namespace
        _ = self.old.listed  # for its refusal
        if self.old.refusal and any(work.project == self._project for work in works):
            raise HubspokeError(
                f"Project {self._project} has its store for {cluster.name} in namespace {self.old.namespace}, which "
                f"this account may not read. To move it to {namespace}, run this deploy once with an account that may."
            )
        with suppress(ApiError):
            if not self.new.is_shared and cluster.hub.get(CLUSTERS.path(name=namespace), metadata_only=True):
                raise InputError(f"`hubspoke_store_namespace` is {namespace}, another cluster's. Name a new one.")
        try:
            cluster.hub.create(self.new.path(), self.new.secret("hubspoke-probe"), dry_run=True, metadata_only=True)
        except ApiError as error:
            raise HubspokeError(
                f"Namespace {namespace} of the hub cannot be the store of project {self._project}: {error}. "
                "Create it, and let this account manage Secrets there."
            ) from None

    def carry_out(self, guard: Callable[[], None], *, has_works: bool) -> None:
        """Make the new store the project's. Its Secret values follow as each work is written again."""
        records = {} if self.old.refusal else _history_in(self.old, self._project)
        for record, secret in records.items():
            copy, metadata = self.new.secret(record, type=secret["type"], data=secret["data"]), secret["metadata"]
            labels = {key: text for key, text in metadata["labels"].items() if key != CLUSTER}
            copy["metadata"]["labels"] |= labels
            copy["metadata"]["annotations"] = metadata["annotations"]
            guard()
            self.new.hub.apply(self.new.path(record), copy, metadata_only=True)
        location = {"namespace": self.new.namespace} | (
            {"previous": self.old.namespace} if records or has_works else {}
        )
        guard()
        LOCATION.update(self._cluster, self._project, lambda _: location)
        self.new.known = None


def is_moving(cluster: Cluster, project: str) -> bool:
    return "previous" in (LOCATION.read(cluster.registration, project) or {})


def finish_move(cluster: Cluster, project: str, works: Iterable[Work]) -> None:
    """Delete what the project has left in the old store, and forget that once no work has values there."""
    location = LOCATION.read(cluster.registration, project) or {}
    old = cluster.store_at(location["previous"], project)
    for record in _history_in(old, project):
        old.hub.delete(old.path(record))
    holders = [work for work in works if annotation(work.body, VALUES)]
    places = {work: cluster.store_of_values(annotation(work.body, VALUES), work.project) for work in holders}
    for record, secret in old.read().items():
        if secret["type"] == VALUES_TYPE and (old, record) not in places.values():
            old.hub.delete(old.path(record))
    if not any(store is old for work, (store, _) in places.items() if work.project == project):
        is_shared = location["namespace"] == cluster.name
        LOCATION.update(cluster, project, lambda _: None if is_shared else {"namespace": location["namespace"]})


def _history_in(store: Store, project: str) -> dict[str, Object]:
    found = store.select(f"{PROJECT}={project}")
    return {record: one for record, one in found.items() if one["type"] in (RELEASES_TYPE, REVISION_TYPE)}
