"""Mark the clusters whose releases have checks, so that a run reads the history of no others for them."""

from __future__ import annotations

from .._hub.cluster import Cluster
from .._hub.project_conditions import ProjectCondition
from .._kube.resources import Object

# Other projects can read a ManagedCluster, so names and values stay in the release history.
_MARKER = ProjectCondition("hubspoke.k8s/Checked", "HasChecks", ("1",), "Delete it from the status.")


def mark_checked(cluster: Cluster, project: str) -> None:
    _MARKER.update(cluster, project, lambda _: {})


def unmark_checked(cluster: Cluster, project: str) -> None:
    if has_checks(cluster.registration, project):
        _MARKER.erase(cluster, project)


def has_checks(registration: Object | None, project: str) -> bool:
    return _MARKER.may_have(registration, project)


def checked_projects(registration: Object | None) -> list[str]:
    return list(_MARKER.read_all(registration))
