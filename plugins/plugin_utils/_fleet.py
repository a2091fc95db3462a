"""The fleet's status: one structure, and its table."""

from __future__ import annotations

from collections.abc import Mapping

from ..module_utils._kube.resources import Object

_COLUMNS = ("CLUSTER", "WORK", "APPLIED", "AVAILABLE")


def fleet_of(outcomes: Mapping[str, Object | None]) -> list[Object]:
    return [_cluster(name, outcome) for name, outcome in outcomes.items()]


def _cluster(name: str, outcome: Object | None) -> Object:
    outcome = outcome or {}
    state = "skipped" if not outcome else "ok" if not outcome["failed"] else "failed"
    return {
        "name": name,
        "state": "unreachable" if outcome.get("reachable") is False else state,
        "checked": outcome.get("checked") or "none",
        "error": outcome.get("msg") or "",
        "works": outcome.get("works") or [],
    }


def _rows(cluster: Object) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        (cluster["name"], work["name"], *("yes" if work[fact] else "NO" for fact in ("applied", "available")))
        for work in cluster["works"]
    ]
    return rows or [(cluster["name"], "(no works)" if cluster["state"] == "ok" else f"({cluster['state']})")]


def table_lines(fleet: list[Object], *, is_plan: bool) -> list[str]:
    if is_plan:
        return ["Check mode: nothing was written."]
    rows = [_COLUMNS, *(row for cluster in fleet for row in _rows(cluster))]
    widths = [max(len(row[index]) for row in rows if index < len(row)) for index in range(len(_COLUMNS))]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip() for row in rows]
    for cluster in fleet:
        causes = cluster["error"].splitlines() or [cause for work in cluster["works"] for cause in work["problems"]]
        lines += [
            cause if cause.startswith(("- ", cluster["name"])) else f"{cluster['name']}: {cause}" for cause in causes
        ]
    levels = sorted({cluster["checked"] for cluster in fleet if cluster["works"]})
    return [*lines, f"Waited for: {', '.join(levels or ['none'])}."]
