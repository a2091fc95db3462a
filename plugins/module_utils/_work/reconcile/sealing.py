"""Keep Secret values where they belong on the hub, and nowhere else."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._hub.api import annotation
from ..._kube.errors import ApiError
from ..._kube.resources import SECRETS
from ..model.annotations import PUBLISHED
from ..model.receipt import Published
from ..model.sealing import holds_values
from ..model.wanted import Publication, Unlisted
from ..model.work import Work
from ..publish.listing import list_works
from ..publish.values import unnamed_values
from .session import Session


def misplaced(
    session: Session, publication: Publication, works: Mapping[str, Work], published: Published
) -> list[Work]:
    """List the works whose Secret values must be externalized or inlined.

    A whole project's desired state also covers its promoted works. `works` may be metadata alone.
    """
    declared = {wanted.name: wanted for wanted in publication.works.present}
    scope = publication.avoiding(session.paused).scope

    def is_ours(work: Work) -> bool:
        is_staying = not (work.deleting or work.fault or work.name in published.removed)
        is_meant = work.project == publication.project and (
            work.bundle in declared or publication.unlisted is not Unlisted.KEEP
        )
        return is_staying and is_meant and scope.covers(work) and bool(annotation(work.body, PUBLISHED))

    def is_unknown(work: Work) -> bool:
        may_hold_values = work.bundle not in declared or any(map(holds_values, declared[work.bundle].manifests))
        return not (work.manifests or work.is_sealed) and may_hold_values

    ours = list(filter(is_ours, works.values()))
    if any(map(is_unknown, ours)):
        ours = list(filter(is_ours, list_works(session.cluster).values()))
    return list(filter(session.sealer.is_misplaced, ours))


def remove_unnamed_values(session: Session, staying: Iterable[Work]) -> None:
    """Delete values Secrets that no work refers to.

    This takes the Lease, because a run that publishes stores values before the work that names them.
    """
    cluster = session.cluster

    def unnamed() -> list[str]:
        return unnamed_values(cluster, list_works(cluster, metadata_only=True).values())

    if unnamed_values(cluster, staying) and unnamed():
        session.lease.hold()
        for name in unnamed():
            try:
                cluster.hub.delete(SECRETS.path(cluster.name, name))
            except ApiError as error:
                session.report.warn(f"Secret values that no work needs stay on the hub: {error}")
