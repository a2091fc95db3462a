"""Read and write what keeps a release that was rolled back from being deployed again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial

from .._hub.api import CLUSTERS
from .._hub.cluster import Cluster
from .._hub.install import list_if_served
from .._hub.project_conditions import ProjectCondition
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._manifest.identity import is_terminating
from .._manifest.validation import is_dns_label
from .._model.release import Hold, RollbackRecord
from .history import ReleaseHistories
from .model import ReleaseHistory
from .rules.holds import without_records

# The records hold digests that would confirm a guess at a Secret's value, so the ManagedCluster only points to them.
_MARKER = ProjectCondition("hubspoke.k8s/RolledBack", "RolledBack", ("1",), "Delete it from the status.")


def registrations(hub: Client, known: Collection[str] = ()) -> dict[str, Object]:
    """Return every ManagedCluster by name. An account that may not list them gets those of `known` that it may read."""
    try:
        found = list_if_served(hub, CLUSTERS.path())
    except ApiError as error:
        if error.code != 403:
            raise
        found = list(filter(None, parallel_map(partial(_readable, hub), filter(is_dns_label, known))))
    return {one["metadata"]["name"]: one for one in found if not is_terminating(one)}


def _readable(hub: Client, name: str) -> Object | None:
    try:
        return hub.get(CLUSTERS.path(name=name))
    except ApiError as error:
        if error.code != 403:
            raise
        return None


def on_hub(hub: Client, name: str, project: str, *, check: bool = False) -> Cluster:
    """Return a cluster of which only the hub's side can be reached."""

    def out_of_reach() -> Client:
        raise HubspokeError(f"This run has no connection to {name}.")

    return Cluster(name, hub, out_of_reach, check=check, project=project)


def read_histories(hub: Client, project: str, registered: Mapping[str, Object]) -> dict[str, ReleaseHistory]:
    """Read the project's releases on each of these ManagedClusters, as far as the account may."""

    def read(name: str) -> ReleaseHistory | None:
        cluster = on_hub(hub, name, project)
        cluster.registration = registered[name]
        return ReleaseHistories(cluster).readable.get(project)

    return {name: found for name, found in zip(registered, parallel_map(read, registered), strict=True) if found}


def read_holds(hub: Client, project: str, registered: Mapping[str, Object]) -> list[Hold]:
    marked = {name: one for name, one in registered.items() if _MARKER.may_have(one, project)}
    return [
        Hold(name, record)
        for name, release_history in read_histories(hub, project, marked).items()
        for record in release_history.rollbacks
    ]


def mark(cluster: Cluster, project: str) -> None:
    """Tell the runs for other clusters to read this one's records."""
    _MARKER.update(cluster, project, lambda _: {})


def marked_projects(registration: Object | None) -> list[str]:
    return list(_MARKER.read_all(registration))


def unmark(cluster: Cluster, project: str) -> None:
    _MARKER.erase(cluster, project)


def lift(cluster: Cluster, histories: ReleaseHistories, project: str, records: Collection[RollbackRecord]) -> None:
    """Delete these records, so that their changes may be deployed again."""
    if records and not cluster.check:
        histories.update(project, lambda release_history: release_history and without_records(release_history, records))
        if not (histories.of(project) or ReleaseHistory()).rollbacks:
            unmark(cluster, project)
