"""Format a plan as a pull request comment, within the size that a code host takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import some_of
from ...module_utils._manifest.identity import describe
from .causes import Shared
from .markdown import bullet, fenced, inline
from .plan import headline, identity_notes, source_notes
from .plan_risks import Section, sections, summary

_MOST_BYTES = 64_500  # of 65,536 characters, which leaves room for headings and to say what was cut
_MOST_DIFF_LINES = 200
_LONGEST_LINE = 400
_MOST_NOTES = 20
_RISK_BYTES = 48_000
_MOST_DETAILS = 8
_NAMES = 8
_VERBS = {"created": "Create", "configured": "Change"}


class Block(NamedTuple):
    """A block is one item in a section of the comment, with an optional diff."""

    section: str
    text: str
    diff: str = ""


def markdown_plan(plan: Object) -> str:
    """Render a plan as Markdown that fits a comment. Every change is named before any diff gets room."""
    blocks, cut = list(_blocks(plan)), Counter[str]()
    head = f"## Plan\n\n{headline(plan)}\n\n**{summary(plan)}**"
    if notes := identity_notes(plan):
        head += "\n\n" + ", ".join(f"{name} {inline(text)}" for name, text in notes)
    room, kept = _MOST_BYTES - len(head.encode()), []
    for block in blocks:
        if (size := len(block.text.encode()) + 2) <= room:
            kept.append(block)
            room -= size
        else:
            cut[block.section.lower()] += 1
    parts, section = [head], ""
    for block in kept:
        if block.section != section:
            section = block.section
            parts.append(f"\n\n### {section}\n")
        parts.append(f"\n{block.text}")
        if (size := len(block.diff.encode()) + 3) <= room and block.diff:
            parts.append(f"\n\n{block.diff}\n")
            room -= size
        elif block.diff:
            cut["diffs"] += 1
    if cut:
        counts = ", ".join(f"{count} of the {what}" for what, count in cut.items())
        parts.append(f"\n\n**Cut to fit a comment:** {counts}. A plan in `.html` or `.json` has everything.")
    return "".join(parts).rstrip()


def _blocks(plan: Object) -> Iterator[Block]:
    risks = sections(plan)
    for section in risks:
        yield from _risks(section, _RISK_BYTES // len(risks))
    yield from _notes(plan, "failures")
    for number, stage in enumerate(plan["stages"], start=1):
        yield Block("Stages", f"{number}. {inline(stage['name'])}: {inline(some_of(stage['clusters'], _NAMES))}")
    yield from _notes(plan, "pauses")
    yield from _notes(plan, "deferrals")
    yield from _notes(plan, "warnings")
    yield from (Block("Sources", bullet(Shared(**one))) for one in source_notes(plan))
    for one in (one for one in plan["changes"] if one["outcome"] != "deleted"):
        reason = "" if one["diff"] else f": {inline(one['reason'])}"
        yield Block("Changes", f"- **{_VERBS[one['outcome']]}** {_subject(one)}{reason}", _shortened(one["diff"]))
    digests = [f"- {inline(name)}: {inline(digest)}" for name, digest in plan["digests"].items()]
    yield from _first_few("Digests", digests)


def _risks(section: Section, room: int) -> Iterator[Block]:
    """Yield as many risks of one kind as fit their share, so that a long list crowds out no other."""
    for number, line in enumerate(section.lines):
        work = f" of work {inline(line.work)}" if line.work else ""
        text = f"- {f'{inline(line.subject)}{work} on ' * bool(line.subject)}{inline(some_of(line.clusters, _NAMES))}"
        details = list(map(inline, line.details[:_MOST_DETAILS]))
        details += [f"{len(line.details) - _MOST_DETAILS} more are cut"] * (len(line.details) > _MOST_DETAILS)
        text += f": {details[0]}" if len(details) == 1 else "".join(f"\n  - {one}" for one in details)
        room -= len(text.encode()) + 2
        if room < 0:
            yield Block(section.title, f"- {len(section.lines) - number} more are cut")
            return
        yield Block(section.title, text)


def _notes(plan: Object, kind: str) -> Iterator[Block]:
    return _first_few(kind.title(), [bullet(Shared(**one)) for one in plan[kind]])


def _first_few(section: str, texts: list[str]) -> Iterator[Block]:
    yield from (Block(section, text) for text in texts[:_MOST_NOTES])
    if len(texts) > _MOST_NOTES:
        yield Block(section, f"- {len(texts) - _MOST_NOTES} more are cut")


def _subject(change: Object) -> str:
    work = f" of work {inline(change['work'])}" if change["work"] else ""
    subject = describe(change["kind"], change["namespace"], change["name"])
    return f"{inline(subject)}{work} on {inline(some_of(change['clusters'], _NAMES))}"


def _shortened(diff: str) -> str:
    lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} (cut)" for line in diff.split("\n")]
    more = [f"... {len(lines) - _MOST_DIFF_LINES} more lines are cut"] if len(lines) > _MOST_DIFF_LINES else []
    return fenced("\n".join([*lines[:_MOST_DIFF_LINES], *more]), "diff") if diff else ""
