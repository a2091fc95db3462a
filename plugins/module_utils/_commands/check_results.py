"""Add the last results of the current releases' checks to a module's result."""

from __future__ import annotations

from .._call import Call
from .._kube.resources import Object
from .._model.request import ClusterRequest
from .._model.result import ClusterResult
from .._releases.checks import checked_projects
from .._releases.history import ReleaseHistories


def report_checks(call: Call, request: ClusterRequest, cluster_result: ClusterResult) -> None:
    """Report them from the release history. A cluster that has never had checks costs no request."""
    cluster, expected = call.cluster, request.run.checks and not cluster_result.failures
    projects = list(filter(request.scope.includes, checked_projects(cluster.known_registration)))
    if cluster_result.works is None or cluster.hub.is_unreachable or not (projects or expected):
        return
    histories, found = ReleaseHistories(cluster), list[Object]()
    if expected or cluster_result.changed:
        histories.read()
    if expected:
        histories.of(call["project"])  # a history that cannot be read must not pass for one with nothing to check
    for project, release_history in sorted(histories.readable.items()):
        if (top := release_history.top) and request.scope.includes(project):
            found += [one.as_result(project, top.number) for one in top.checks]
    if found:
        call.report.values["checks"] = found
