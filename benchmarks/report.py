"""Keep the last results of every row, and write them into the docs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

_START, _END = "<!-- bench:start -->", "<!-- bench:end -->"
HEADER = (
    "| Work | hubspoke.k8s | Its last release | kubernetes.core | kubectl or helm | Target | Result |\n"
    "|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True)
class Row:
    """A row is one measurement of the table, with its target."""

    work: str
    ours: str
    target: str = ""
    met: bool | None = None
    kubernetes_core: str = ""
    kubectl: str = ""
    released: str = ""

    def __str__(self) -> str:
        result = {True: "met", False: "**MISSED**", None: ""}[self.met]
        cells = self.work, self.ours, self.released, self.kubernetes_core, self.kubectl, self.target, result
        return f"| {' | '.join(cells)} |"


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
