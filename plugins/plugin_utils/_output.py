"""Lines for the person who watches a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._kube.resources import Object
from ..module_utils._manifest.identity import describe


def printable(text: str) -> str:
    """Text from a cluster must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def show(task: Any, lines: Sequence[str]) -> None:
    # Under a JSON or XML callback, standard output is a document.
    is_for_people = not any(word in constants.DEFAULT_STDOUT_CALLBACK for word in ("json", "junit", "null"))
    if lines and is_for_people and not task.no_log:
        Display().display("\n".join(map(printable, lines)))


def result_lines(place: str, result: Object) -> list[str]:
    """A line for each object that did not simply stay as it was, and after a pass a summary."""
    lines = [
        f"{place}: {one['outcome']} {describe(one['kind'], one['namespace'], one['name'])}"
        + ("" if one["outcome"] in ("created", "failed") else f" ({one['reason']})")
        for one in result.get("objects", ())
        if one["outcome"] != "unchanged" and one["reason"] != "installed by someone else"
    ]
    if result.get("waiting_for") and not result.get("failed"):
        lines.append(f"{place}: Waiting: {result['waiting_for']}")
    counts = Counter(one["outcome"] for one in result.get("objects", ()) if one["work"])
    if counts and "checked" in result:
        lines.append(f"{place}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return lines
