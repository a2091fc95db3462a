"""Format lines for the person who watches a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from ...module_utils._hub.pauses import WHOLE_CLUSTER, Pause
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import Code
from ...module_utils._manifest.identity import describe
from ...module_utils._model.release import WorkPin
from .outcomes import causes_of, failures_of

_MOST_FAILURES = 30


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def failure_lines(place: str, result: Object) -> list[str]:
    texts = [one.text for one in causes_of(result)]
    if len(texts) == 1:
        return f"{place}: {texts[0]}".splitlines()
    more = [f"and {len(texts) - _MOST_FAILURES} more"] if len(texts) > _MOST_FAILURES else []
    return "\n- ".join([f"{place} failed:", *texts[:_MOST_FAILURES], *more]).splitlines()


def result_lines(place: str, result: Object) -> list[str]:
    """Return a line for each object that did not stay as it was, and after a sync a summary."""
    told = {one["object"] for one in failures_of(result)}
    lines = [f"{place}: {text}" for one in result.get("objects", ()) if (text := _change(one, told))]
    lines += [f"{place}: {text}" for text in _pin_lines(result.get("pins", ()), result.get("replaced", ()))]
    if result.get("waiting_for") and not result.get("failed"):
        lines.append(f"{place}: Waiting: {result['waiting_for']}")
    lines += [f"{place}: work {name} is valid" for name in result.get("validated", ())]
    lines += [f"{place}: {Pause(**one)}" for one in result.get("pauses", ())]
    lines += [f"{place}: resumed{f' work {name}' * (name != WHOLE_CLUSTER)}" for name in result.get("resumed", ())]
    if result.get("deferred"):
        lines.append(f"{place}: the release is deferred until {result['deferred']}")
    if "releases" in result:
        lines += [f"{place}: {line}" for line in _history_lines(result)]
    if "rendered" in result:
        files = sum(result["rendered"].values())
        lines.append(f"{place}: {files} files, {len(result['written'])} written, {len(result['deleted'])} deleted")
    counts = Counter(
        "withheld" if one["code"] == Code.WITHHELD else one["outcome"]
        for one in result.get("objects", ())
        if one["work"]
    )
    if counts and "checked" in result:
        lines.append(f"{place}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return lines


def _history_lines(result: Object) -> list[str]:
    """Return a row for each event of the timeline. Under a release come its pins, and why it failed."""
    releases, events = {one["number"]: one for one in result["releases"]}, result["timeline"]
    rows = [_release_row(releases[one["release"]]) if one["event"] == "release" else _event_row(one) for one in events]
    headings, *table = aligned([("RELEASE", "WHEN", "BY", "VERSION", "COMMIT", "ENDED", "WORKS", "MESSAGE"), *rows])
    lines = [headings]
    for line, event in zip(table, events, strict=True):
        causes = event["reason"].splitlines() if event["event"] == "release" else ()
        pins = releases[event["release"]]["pins"] if event["event"] == "release" else ()
        lines += [line, *(f"  {text}" for text in _pin_lines(pins, event["works"]))]
        lines += [f"  cause: {cause}" for cause in causes]
    return lines if rows else ["no releases"]


def _pin_lines(pins: Sequence[Object], changed: Collection[str]) -> list[str]:
    """Say where the changed works come from. An entry without a name may stand for any of them."""
    shown = (WorkPin(**pin) for pin in pins if changed and pin["work"] in ("", *changed))
    return [f"{f'work {pin.work}' if pin.work else 'a work'} from {pin.repository} at {pin.content}" for pin in shown]


def lock_lines(sources: Sequence[Object]) -> list[str]:
    """Return a line for each pin that changes or could, and a summary for each lock file."""
    lines = []
    for path in dict.fromkeys(one["path"] for one in sources):
        own = [one for one in sources if one["path"] == path]
        for one in own:
            if one["outcome"] != "unchanged" or one["beyond"]:
                contents = " -> ".join(dict.fromkeys(filter(None, (one["before"], one["after"]))))
                beyond = f"; beyond it, {one['beyond']}" * bool(one["beyond"])
                lines.append(f"{path}: {one['outcome']} {one['source']}: {contents}{beyond}")
        counts = Counter(one["outcome"] for one in own)
        lines.append(f"{path}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return lines


def _release_row(one: Object) -> tuple[str, ...]:
    notes = ("(stages skipped)" * one["skipped_stages"], one["message"].partition("\n")[0], one["url"])
    return (
        f"{one['number']}{'*' * one['current']}",
        *(text or "-" for text in (one["started"], one["by"], one["version"], one["commit"][:12])),
        f"{one['state']}, {one['reached']}" if one["state"] == "succeeded" else one["state"],
        ",".join(one["works"]) or "-",
        " ".join(filter(None, notes)),
    )


def _event_row(one: Object) -> tuple[str, ...]:
    what = {"rollback": f"rolled back release {one['release']}", "pause": "paused", "resume": "resumed"}[one["event"]]
    message = ": ".join(filter(None, (what, one["reason"].partition("\n")[0])))
    return "-", one["at"], one["by"] or "-", "-", "-", "-", ",".join(one["works"]), message


def _change(change: Object, told: set[str]) -> str:
    outcome, code = change["outcome"], change["code"]
    if outcome == "unchanged" or code in (Code.FOREIGN, Code.WITHHELD):
        return ""
    subject = describe(change["kind"], change["namespace"], change["name"])
    if outcome == "failed":
        return "" if subject in told else f"failed {subject}"
    if outcome == "created":  # on the hub, for a promoted object: the spoke's own is untouched
        return f"{'promoted' if code == Code.PROMOTED else outcome} {subject}"
    return f"{outcome} {subject} ({change['reason']})"
