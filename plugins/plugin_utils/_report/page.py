"""Render self-contained HTML pages: the fleet's status as a grid of clusters by works, worst first, and a plan."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import printable
from ...module_utils._manifest.identity import describe
from .causes import drift_text, shared_causes, shared_checks, shared_deferrals, shared_pauses, shared_rollbacks
from .fleet import Cluster, Unlisted, rollback_note, running_note, waited_for
from .plan import headline, identity_notes, source_notes
from .plan_risks import sections, summary
from .rows import CLUSTERS_IN_SIGHT
from .stages import by_stage, phase_note, stops

# The worst first. Each has a sign and a word, so that colour is never the only clue.
_SIGNS = {
    "failed": "✕",
    "unreachable": "?",
    "unlisted": "!",
    "pending": "…",
    "drifted": "≠",
    "outdated": "↑",
    "paused": "‖",
    "skipped": "»",
    "ok": "✓",
}
_RANK = list(_SIGNS)


def status_page(generated: str, fleet: list[Cluster], unlisted: Sequence[Unlisted]) -> str:
    strays = list(map(_unlisted_row, unlisted))
    groups = {group.heading: list(map(_row, group.clusters)) for group in by_stage(fleet)}
    groups |= {"Not in the inventory": strays} if groups else {"": [*map(_row, fleet), *strays]}
    groups = {heading: sorted(own, key=_order) for heading, own in groups.items() if own}
    rows = sorted((row for own in groups.values() for row in own), key=_order)
    return _rendered(
        "status",
        generated=generated,
        waited_for=waited_for(fleet),
        causes=[*shared_causes(fleet), *shared_rollbacks(fleet)],
        checks=shared_checks(fleet),
        pauses=shared_pauses(fleet),
        deferrals=shared_deferrals(fleet),
        stops=stops(fleet),
        groups={heading: _folded(own) if len(rows) > CLUSTERS_IN_SIGHT else own for heading, own in groups.items()},
        works=_columns(rows),
        totals=Counter(row["grade"] for row in rows),
        signs=_SIGNS,
    )


def plan_page(plan: Object) -> str:
    return _rendered(
        "plan",
        plan=plan,
        headline=headline(plan),
        identity=identity_notes(plan),
        summary=summary(plan),
        risks=sections(plan),
        sources=source_notes(plan),
        describe=describe,
    )


def _rendered(name: str, **values: object) -> str:
    loader = FileSystemLoader(Path(__file__).with_name("pages"))
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["printable"] = printable
    return pages.get_template(f"{name}.html.j2").render(values)


def _folded(rows: list[Object]) -> list[Object]:
    """Merge the rows that are equal but for their releases, which each cluster numbers on its own."""
    groups: dict[object, Object] = {}
    for row in rows:
        cells = {name: cell | {"release": 0} for name, cell in sorted(row["cells"].items())}
        key = repr((row["grade"], cells, row["notes"]))
        groups[key] = {**row, "cells": cells, "names": groups[key]["names"] + row["names"]} if key in groups else row
    return list(groups.values())


def _columns(rows: list[Object]) -> list[str]:
    """Order the works' columns with those in trouble first, so that none is scrolled out of sight."""
    ranked = sorted({(_RANK.index(cell["grade"]), name) for row in rows for name, cell in row["cells"].items()})
    return list(dict.fromkeys(name for _, name in ranked))


def _order(row: Object) -> tuple[int, str]:
    """Return a row's sort key: by grade, then by name with cluster2 before cluster10."""
    return _RANK.index(row["grade"]), re.sub(r"\d+", lambda digits: digits[0].zfill(12), row["names"][0])


def _row(cluster: Cluster) -> Object:
    cells = {work["name"]: _cell(work, cluster) for work in cluster.works}
    cells |= {name: _unseen("outdated", "not published") for name in cluster.unpublished}
    grades = [cell["grade"] for cell in cells.values()] or ["paused" if cluster.is_paused else "ok"]
    grades += {"soaking": ["pending"], "taken-back": ["outdated"]}.get(phase_note(cluster), [])
    worst = min(grades, key=_RANK.index)
    told = ((work, note) for work in cluster.works for note in (rollback_note(cluster, work), running_note(work)))
    notes = [f"work {work['name']}: {note}" for work, note in told if note]
    notes += [drift_text(work, one) for work in cluster.works for one in work.get("drift", ())]
    notes += filter(None, [phase_note(cluster)])
    grade = worst if cluster.state == "ok" else cluster.state
    return {"names": [cluster.name], "grade": grade, "cells": cells, "notes": notes}


def _unlisted_row(cluster: Unlisted) -> Object:
    cells = {name: _unseen("unlisted", "") for name in cluster.works}
    notes = ["The hub has it, and the inventory does not. Its works run on, and nothing serves them."]
    return {"names": [cluster.name], "grade": "unlisted", "cells": cells, "notes": notes}


def _unseen(grade: str, word: str) -> Object:
    return {"grade": grade, "word": word, "release": 0, "version": ""}


def _cell(work: Object, cluster: Cluster) -> Object:
    findings = (
        (work["name"] in cluster.rolled_back, "failed", "rolled back"),
        (work["deleting"], "pending", "deleting"),
        (cluster.blames(work) or work.get("health") == "failed", "failed", "failed"),
        (cluster.checks_note(work) == "check failed", "failed", "check failed"),
        (not work["applied"], "pending", "not applied"),
        (not work["available"], "pending", "unavailable"),
        (work.get("health") == "progressing", "pending", "progressing"),
        (cluster.checks_note(work), "pending", "not checked"),
        (work.get("drifted"), "drifted", "drifted"),
        (rollback_note(cluster, work), "outdated", "rolled back"),
        (work.get("synced") is False, "outdated", "not synced"),
        (work.get("paused"), "paused", "paused"),
        (work.get("healthy"), "ok", ""),  # the sign alone keeps the grid narrow
    )
    grade, word = next(((grade, word) for holds, grade, word in findings if holds), ("ok", "available"))
    word += ", paused" * (grade != "paused" and bool(work.get("paused")))
    return {"grade": grade, "word": word, "release": work.get("release"), "version": work.get("version")}
