"""Format the fleet's status as lines for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._kube.terminal import some_of
from .causes import Shared, bounded, shared, shared_causes, shared_notes
from .fleet import Cluster, Unlisted, waited_for
from .lines import aligned
from .rows import CLUSTERS_IN_SIGHT, HEADINGS, columns_of, rows_of
from .stages import by_stage, stops

_FOREIGN_LINES = 10
_LONGEST_CAUSE = 1000


def table_lines(fleet: list[Cluster], unlisted: Sequence[Unlisted] = ()) -> list[str]:
    rows = [HEADINGS, *rows_of(fleet, unlisted)]
    columns = columns_of(fleet)
    cells = iter(aligned([columns(row) for row in rows if not isinstance(row, str)]))
    table = [f"-- {row}" if isinstance(row, str) else next(cells) for row in rows]
    notes = [*map(_line, shared_notes(fleet)), *_foreign_lines(fleet)]
    return [*_cause_lines(fleet), *table, *notes, *stops(fleet), f"Waited for: {waited_for(fleet)}."]


def plan_lines(fleet: list[Cluster]) -> list[str]:
    stages = (
        f"Stage {one.name}: {some_of([cluster.name for cluster in one.clusters], CLUSTERS_IN_SIGHT)}"
        for one in by_stage(fleet)
    )
    return [*stages, "Check mode: nothing was written."]


def _cause_lines(fleet: list[Cluster]) -> list[str]:
    """List the fleet's problems. On a small fleet, one cluster's failure is still on screen and is not repeated."""
    causes = shared_causes(fleet)
    told = [one for one in causes if one.is_failure and len(one.clusters) == 1 and len(fleet) <= CLUSTERS_IN_SIGHT]
    failed = list(dict.fromkeys(one.clusters[0] for one in told))
    lines = [f"Failed: {', '.join(failed)}. The causes are printed above."] if failed else []
    return lines + list(map(_line, bounded([one for one in causes if one not in told])))


def _foreign_lines(fleet: list[Cluster]) -> list[str]:
    found = shared(
        (cluster.name, Shared(f"work {work['name']}, {one['object']}: {one['manager']} added {some_of(one['fields'])}"))
        for cluster in fleet
        for work in cluster.works
        for one in work.get("foreign_fields", ())
    )
    lines = list(map(_line, found[:_FOREIGN_LINES]))
    if len(found) > _FOREIGN_LINES:
        lines.append(f"... and {len(found) - _FOREIGN_LINES} more; set hubspoke_report to a .json file to get them.")
    return (
        [*lines, "Added fields stay. To revert them, name their manager in hubspoke_field_managers."] if lines else []
    )


def _line(one: Shared) -> str:
    text = one.text if len(one.text) <= _LONGEST_CAUSE else f"{one.text[:_LONGEST_CAUSE]}..."
    return f"{some_of(one.clusters)}: {text}" if one.clusters else text
