"""Keep a project's history and Secret values where they belong on the hub, and nowhere else."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._hub.api import annotation
from .._hub.store import Store
from .._kube.errors import ApiError
from .._kube.resources import NAMESPACES
from .._manifest.changes import Change, Outcome
from .._model.annotations import PUBLISHED
from .._model.desired import DesiredState, Unlisted
from .._model.result import Published
from .._model.secrets import is_confidential
from .._model.work import Work
from .._projects.stores import StoreMove, finish_move, is_moving
from .._publish.read import list_works
from .._publish.secrets import unnamed_values
from .._releases.history import ProjectHistory
from .session import Session


def move_store(session: Session, project: str) -> None:
    """Give the project the store that the request names, unless it has it already."""
    cluster, namespace = session.cluster, session.request.store_namespace
    if not namespace or cluster.store_of(project).namespace == namespace:
        return
    histories = session.histories
    if not cluster.check:
        session.hold_lease()
    move, works = StoreMove(cluster, project, namespace), list_works(cluster, metadata_only=True)
    if move.old is move.new:  # another run has moved it
        return
    move.require_possible(works.values())
    has_works = any(work.project == project for work in works.values())
    if not cluster.check:
        if has_works and session.request.history:
            histories.read()
            ProjectHistory(cluster, histories, project).prepare_copying(works)
        move.carry_out(session.lease.require_valid, has_works=has_works)
    elif not has_works:  # otherwise the plan needs the history, which stays where it is
        cluster.planned_stores[project] = namespace
    histories.read()
    reason = f"it becomes the store of project {project}" + f", in place of {move.old.namespace}" * has_works
    session.report.changes.append(Change.of(NAMESPACES, "", namespace, Outcome.CONFIGURED, reason))


def clear_old_store(session: Session, project: str) -> None:
    cluster = session.cluster
    if not cluster.check and is_moving(cluster, project):
        session.hold_lease()
        if is_moving(cluster, project):
            finish_move(cluster, project, list_works(cluster, metadata_only=True).values())


def misplaced(
    session: Session, desired_state: DesiredState, works: Mapping[str, Work], published: Published
) -> list[Work]:
    """List the works whose Secret values must be externalized or inlined.

    A whole project's desired state also covers its promoted works. `works` may be metadata alone.
    """
    declared = {desired.name: desired for desired in desired_state.works.present}
    scope = desired_state.avoiding(session.paused).scope

    def is_ours(work: Work) -> bool:
        is_staying = not (work.deleting or work.fault or work.name in published.removed)
        is_meant = work.project == desired_state.project and (
            work.bundle in declared or desired_state.unlisted is not Unlisted.KEEP
        )
        return is_staying and is_meant and scope.covers(work) and bool(annotation(work.body, PUBLISHED))

    def is_unknown(work: Work) -> bool:
        desired = declared.get(work.bundle)
        may_hold_values = desired is None or is_confidential(desired.manifests, desired.annotations)
        return not (work.manifests or work.is_externalized) and may_hold_values

    ours = list(filter(is_ours, works.values()))
    if any(map(is_unknown, ours)):
        ours = list(filter(is_ours, list_works(session.cluster).values()))
    return list(filter(session.secret_store.is_misplaced, ours))


def remove_unnamed_values(session: Session, staying: Iterable[Work]) -> None:
    """Delete values Secrets that no work refers to.

    This takes the Lease, because a run that publishes stores values before the work that names them.
    """
    cluster = session.cluster

    def unnamed() -> list[tuple[Store, str]]:
        return unnamed_values(cluster, list_works(cluster, metadata_only=True).values())

    if unnamed_values(cluster, staying) and unnamed():
        session.lease.hold()
        for store, name in unnamed():
            try:
                cluster.hub.delete(store.path(name))
            except ApiError as error:
                session.report.warn(f"Secret values that no work needs stay on the hub: {error}")
