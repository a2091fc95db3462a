"""Write Markdown in which text from users and clusters stays text: it neither formats, links nor mentions anyone."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...module_utils._kube.terminal import printable, some_of
from .causes import Shared, bounded, shared_causes, shared_notes
from .fleet import Cluster, Unlisted, waited_for
from .rows import HEADINGS, columns_of, rows_of
from .stages import stops

_LONGEST_TEXT = 500


def inline(text: str) -> str:
    text = printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")
    if re.fullmatch(r"-|[A-Za-z(][A-Za-z0-9 ,()-]*|[0-9]*( clusters)?", text):
        return text
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def fenced(text: str, language: str) -> str:
    fence = _ticks(text, 3)
    return "\n".join([fence + language, *map(printable, text.split("\n")), fence])


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def bullet(one: Shared) -> str:
    return f"- {inline(some_of(one.clusters))}: {inline(one.text)}" if one.clusters else f"- {inline(one.text)}"


def _cells(row: Sequence[str], width: int) -> list[str]:
    cells = [inline(cell).replace("|", r"\|") for cell in ([row] if isinstance(row, str) else row)]
    return [f"**{cells[0]}**", *[""] * (width - 1)] if isinstance(row, str) else cells


def markdown_report(generated: str, fleet: list[Cluster], unlisted: Sequence[Unlisted]) -> str:
    columns = columns_of(fleet)
    width = len(columns(HEADINGS))
    body = (_cells(row if isinstance(row, str) else columns(row), width) for row in rows_of(fleet, unlisted))
    rows = [columns(HEADINGS), *body]
    headings, *lines = (f"| {' | '.join(row)} |" for row in rows)
    sections = (
        ["## Fleet status"],
        list(map(bullet, bounded(shared_causes(fleet)))),
        [headings, "|---" * width + "|", *lines],
        list(map(bullet, shared_notes(fleet))),
        list(map(inline, stops(fleet))),
        [f"Waited for: {waited_for(fleet)}. Written {generated}."],
    )
    return "\n\n".join("\n".join(section) for section in sections if section)
