"""Keep the last results of every row, and write them into the docs."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

_START, _END = "<!-- bench:start -->", "<!-- bench:end -->"
HEADER = "| Work | hubspoke.k8s | kubernetes.core | kubectl or helm | Target | Result |\n|---|---|---|---|---|---|"
_SIZINGS = ((3500, 1), (3500, 4), (3500, 7))


@dataclass(frozen=True)
class Row:
    """A row is one measurement of the table, with its target."""

    work: str
    ours: str
    target: str = ""
    met: bool | None = None
    kubernetes_core: str = ""
    kubectl: str = ""
    cluster_cost: tuple[str, float] | None = None  # the kind of run, and its seconds for each added spoke
    profile: Sequence[float] = ()  # the seconds that the target allows, and a Timing

    def __str__(self) -> str:
        readiness = {True: "met", False: "**MISSED**", None: ""}[self.met]
        return f"| {' | '.join((self.work, self.ours, self.kubernetes_core, self.kubectl, self.target, readiness))} |"


class Report:
    """Cache the results of each row, and rewrite the table in the docs once every row has some."""

    def __init__(self, page: Path, cache: Path, order: Iterable[str]) -> None:
        self._page, self._cache, self._order = page, cache, list(order)
        self._results = json.loads(cache.read_bytes()) if cache.exists() else {}

    def record(self, name: str, rows: list[Row], method: str) -> None:
        self._results[name] = {"method": method, "rows": [asdict(row) for row in rows]}
        self._cache.write_text(json.dumps(self._results, indent=1))
        if not self._results.keys() >= set(self._order):
            return  # the page would lose the rows that this checkout has not measured
        before, _, rest = self._page.read_text(encoding="utf-8").partition(_START)
        lines = [before + _START, "", *self._lines(), "", _END + rest.partition(_END)[2]]
        self._page.write_text("\n".join(lines), encoding="utf-8")

    def _lines(self) -> Iterator[str]:
        rows = [Row(**row) for name in self._order for row in self._results[name]["rows"]]
        yield from (HEADER, *map(str, rows))
        methods = defaultdict(list)
        for name in self._order:
            methods[self._results[name]["method"]].append(f"`{name}`")
        for method, measured in methods.items():
            yield f"\nRows {', '.join(measured)}: {method}"
        yield from _profiles([row for row in rows if row.profile])
        if costs := dict(row.cluster_cost for row in rows if row.cluster_cost):
            yield from _sizing(costs)


def _profiles(rows: Sequence[Row]) -> Iterator[str]:
    yield "\n## Profiles\n"
    yield "In seconds, of the median sample. From the fourth column on it is processor time.\n"
    yield "| `deploy` | The target allows | On the clock | Ansible and us | Hub | Spokes | etcd | Relay or replay |"
    yield "|---" * 8 + "|"
    for row in rows:
        yield f"| *{row.work.replace('**', '')}* | {' | '.join(f'{seconds:.1f}' for seconds in row.profile)} |"


def _sizing(costs: dict[str, float]) -> Iterator[str]:
    measured = " and ".join(f"{seconds * 1000:.0f} ms ({step})" for step, seconds in costs.items())
    yield "\n## Sizing: an estimate\n"
    yield f"From 100 to 1,000 replayed clusters, each added one cost {measured}, the hub's share included."
    yield "The table multiplies that out; no fleet of this size was run. It assumes that AWX runs all slices at once,"
    yield "each on a machine like the one above, and that the hub keeps up.\n"
    yield f"| Clusters | Job slices | Clusters per slice | {' | '.join(f'Estimate, {step}' for step in costs)} |"
    yield "|---" * (3 + len(costs)) + "|"
    for clusters, slices in _SIZINGS:
        share = math.ceil(clusters / slices)
        times = " | ".join(f"{share * seconds / 60:.1f} min" for seconds in costs.values())
        yield f"| {clusters:,} | {slices} | {share:,} | {times} |"
