"""Choosing earlier revisions to publish again. A rollback is a new revision with old content."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._hub.api import annotation
from .._hub.cluster import Cluster
from .._kube.errors import HubspokeError
from .._manifest.changes import Change, Outcome, Report
from .bundles import bundled
from .declaration import Compiled
from .history import History, Revision
from .publication import Publication
from .publish import Published, list_works
from .work import PROMOTED, RELEASE, Work, origin_of, revision_of


def _release(parts: list[Work]) -> int:
    return max(int(annotation(part.body, RELEASE) or 0) for part in parts)


def requested(cluster: Cluster, project: str, names: Sequence[str], number: int | None, report: Report) -> Publication:
    """Without names, the works that the latest release changed."""
    works = bundled(
        work
        for work in list_works(cluster, metadata_only=True).values()
        if work.project == project and not (work.deleting or work.asks_for(PROMOTED))
    )
    if unknown := [name for name in names if name not in works]:
        raise HubspokeError(f"Project {project} has no work {', '.join(unknown)} on {cluster.name}. Check the name.")
    latest = max(map(_release, works.values()), default=0)
    chosen = names or [name for name, parts in works.items() if _release(parts) == latest]
    if number is not None and len(chosen) != 1:
        raise HubspokeError(f"Each work of {cluster.name} numbers its own revisions. Name one of: {', '.join(works)}.")
    history, targets = History(cluster, project), []
    for name in chosen:
        current = revision_of(works[name])
        # Not simply the revision before: after a rollback, that is the one which was taken back.
        earlier = [one for one in history.numbers(name) if one < origin_of(works[name])]
        if number is None and not earlier:
            report.warn(f"Work {name} has no earlier revision on {cluster.name}.")
        elif number != current:
            targets.append(Revision(name, earlier[-1] if number is None else number))
    if not targets and number is None:
        raise HubspokeError(f"Project {project} has no earlier revision on {cluster.name} to go back to.")
    report.values["rolled_back"] = dict(targets)
    return Publication(Compiled([history.load(target) for target in targets]), project)


def undoing(cluster: Cluster, published: Published, changes: Iterable[Change], report: Report) -> Publication | None:
    """What takes back the release that this run published. None if there is nothing to go back to."""
    targets = [Revision(name, number) for name, number in published.replaced.items() if number]
    works = list_works(cluster, metadata_only=True)
    is_still_ours = all(name in works and works[name].generation == one for name, one in published.generations.items())
    if not (targets and is_still_ours):
        return None
    history = History(cluster, published.project)
    restored = [history.load(target) for target in targets]
    # A new work goes too, unless that would delete something that was running before it.
    returning = {identity[1:] for wanted in restored for identity in wanted.identities}
    adopters = {
        works[one.work].bundle
        for one in changes
        if one.outcome in (Outcome.CONFIGURED, Outcome.UNCHANGED)
        and one.work in works
        and (one.kind, one.namespace, one.name) not in returning
        and one.kind != "Namespace"
    }
    added = [name for name, number in published.replaced.items() if not number and name not in adopters]
    report.values["rolled_back"] = dict(targets)
    return Publication(Compiled(restored, added), published.project, history=published.history)
