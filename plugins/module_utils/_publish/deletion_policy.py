"""Set a work's deletion policy before it is deleted with orphaning, since a deletion carries no option itself."""

from __future__ import annotations

from collections.abc import Iterable

from .._hub.api import WORKS
from .._hub.cluster import Cluster
from .._kube.errors import HubspokeError
from .._kube.poll import poll
from .._kube.resources import Object
from .._manifest.conditions import find
from .._manifest.identity import dig
from .._model.desired import DesiredState
from .._model.request import ClusterRequest
from .._model.work import Work
from .._prune.rules.orphan import widened


def stored_option(work: Work) -> Object:
    return dig(work.body, "spec", "deleteOption") or {}


def new_option(desired_state: DesiredState, work: Work) -> Object | None:
    """Return the deleteOption that a work must get before it is removed, or None if it has that already."""
    option = widened(stored_option(work), desired_state.works.deletion_policy(work))
    return None if option == stored_option(work) else option


def require_not_too_late(cluster: str, desired_state: DesiredState, removed: Iterable[Work]) -> None:
    for work in removed:
        if work.deleting and new_option(desired_state, work):
            raise HubspokeError(
                f"Work {work.name} of {cluster} is already being deleted, and a klusterlet cannot orphan its objects "
                "any more. Run again when it is gone."
            )


def await_klusterlet(cluster: Cluster, request: ClusterRequest, works: Iterable[Work]) -> None:
    """Wait until a klusterlet has applied the works' orphaning.

    It orphans objects as it applies a work. When one is deleted, it deletes all that the work still owns.
    """
    touched = [work for work in works if not work.deleting and (work.status or work.body["metadata"].get("finalizers"))]

    def is_behind(work: Work) -> bool:
        body = cluster.hub.get(WORKS.path(cluster.name, work.name))
        if body is None:
            return False
        applied = find(body.get("status"), "Applied")
        return (applied.get("status"), applied.get("observedGeneration")) != ("True", body["metadata"]["generation"])

    def look() -> list[str]:
        return [f"work {work.name} to orphan its objects" for work in touched if is_behind(work)]

    if awaited := poll(look, lambda: request.timeout, request.progress):
        raise HubspokeError(
            f"No work of {cluster.name} was deleted: after {request.timeout:g} s, its klusterlet has not applied "
            f"{', '.join(awaited)}. Check the klusterlet and the work's Applied condition, and run again."
        )
