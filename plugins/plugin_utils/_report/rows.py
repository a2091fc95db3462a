"""Build the rows of the fleet's table. On a large fleet, equal ones are merged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import some_of
from .fleet import Cluster, Unlisted, project_of, rollback_note, running_note
from .stages import by_stage, phase_note

# A task prints why it failed, and a row for each work fits on a screen, up to so many clusters.
CLUSTERS_IN_SIGHT = 10
_FEW = 3
_HEALTH = {"healthy": "yes", "failed": "FAILED", "progressing": "not yet"}


class Row(NamedTuple):
    """A row shows one work on one cluster, or on several that are alike."""

    cluster: str
    project: str
    work: str
    applied: str = "-"
    available: str = "-"
    healthy: str = "-"
    drifted: str = "-"
    release: str = "-"
    version: str = "-"
    synced: str = "-"
    note: str = ""


HEADINGS = Row(*map(str.upper, Row._fields))


def columns_of(fleet: Sequence[Cluster]) -> Callable[[Row], list[str]]:
    """Return a function that gives a row's cells. The project has a column only where there are several."""
    is_shared = len({project_of(work) for cluster in fleet for work in cluster.works}) > 1
    return lambda row: [cell for name, cell in row._asdict().items() if is_shared or name != "project"]


def rows_of(fleet: Sequence[Cluster], unlisted: Sequence[Unlisted]) -> list[Row | str]:
    """Return the table's rows. A plain string among them is the heading of a stage."""
    rows: list[Row | str] = []
    is_large, groups = len(fleet) + len(unlisted) > CLUSTERS_IN_SIGHT, by_stage(fleet)
    strays = [
        Row(one.name, "-", work, note="(not in the inventory)") for one in unlisted for work in one.works or ["-"]
    ]
    for group in groups:
        own = [row for cluster in group.clusters for row in _of_cluster(cluster)]
        rows += [group.heading, *(_folded(own) if is_large else own)]
    rest = strays if groups else [*(row for cluster in fleet for row in _of_cluster(cluster)), *strays]
    return [*rows, *(["Not in the inventory"] if groups and strays else []), *(_folded(rest) if is_large else rest)]


def _of_cluster(cluster: Cluster) -> list[Row]:
    state, phase = "" if cluster.state == "ok" else f"({cluster.state})", phase_note(cluster)
    marked = [work for work in cluster.works if cluster.state != "failed" or cluster.blames(work)]
    rows = [_of_work(cluster, work, f"{state * (work in marked)} {phase}".strip()) for work in cluster.works]
    rows += [
        Row(cluster.name, cluster.compared_project, name, synced="NO", note="not published")
        for name in cluster.unpublished
    ]
    if (state and not marked) or not rows:  # a failure that is no work's is the cluster's
        note = f"{state} {phase}".strip() or ("paused" if cluster.is_paused else "(no works)")
        rows.append(Row(cluster.name, "-", "-", note=note))
    return rows


def _of_work(cluster: Cluster, work: Object, state: str) -> Row:
    words = (word for word in ("paused", "deleting") if work.get(word))
    held = "held back" * (work["name"] in cluster.held)
    notes = (*words, rollback_note(cluster, work), held, running_note(work), cluster.checks_note(work))
    return Row(
        cluster.name,
        project_of(work),
        work["name"],
        _yes_or_no(work["applied"]),
        _yes_or_no(work["available"]),
        _HEALTH.get(work.get("health", ""), "-"),
        str(len(work["drifted"]) or "no") if "drifted" in work else "-",
        str(work.get("release") or "-"),
        work.get("version") or "-",
        _yes_or_no(work["synced"]) if "synced" in work else "-",
        f"{state} {', '.join(filter(None, notes))}".strip(),
    )


def _yes_or_no(fact: bool) -> str:
    return "yes" if fact else "NO"


def _folded(rows: list[Row]) -> Iterator[Row]:
    """Merge each work's equal rows, the most common first. Releases may differ, since each cluster numbers its own."""
    groups: dict[str, dict[Row, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row.work][row._replace(cluster="", release="")].append(row)
    for _, equals in sorted(groups.items()):
        for rank, group in enumerate(sorted(equals.values(), key=len, reverse=True)):
            if len(group) <= _FEW:
                yield from group
                continue
            first, *others = sorted({row.release for row in group}, key=lambda number: number.zfill(9))
            is_usual = rank == 0 and group[0].applied != "-"
            names = "" if is_usual else some_of([row.cluster for row in group], 2 * _FEW)
            yield group[0]._replace(
                cluster=f"{len(group)} clusters",
                release=f"{first}..{others[-1]}" if others else first,
                note=": ".join(filter(None, (group[0].note, names))),
            )
