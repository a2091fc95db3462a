"""Lines for the person who watches a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._kube.resources import Object
from ..module_utils._manifest.identity import describe
from ._audience import has_person, has_program

_BRIEF_RESULT = ("changed", "failed", "msg", "diff", "warnings")
_ANSIBLE_PRINTS_ERRORS = hasattr(ActionBase, "finalize_task_arg")  # as text, from ansible-core 2.19


def printable(text: str) -> str:
    """Text from a cluster must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def show(task: Any, lines: Sequence[str], color: str | None = None) -> None:
    if lines and has_person(task):
        Display().display("\n".join(map(printable, lines)), color=color)


def show_progress(task: Any, place: str, text: str) -> None:
    show(task, [f"{place}: {text}"])


def hide_source(task: Any) -> None:
    """From 2.19, a failure prints the task's first line and the two above it, whatever they hold."""
    if _ANSIBLE_PRINTS_ERRORS:
        task._ds = None


def told_failure(task: Any, place: str, result: Object) -> Object:
    """Print the cause once, as text. Ansible repeats `msg` as JSON, so it stays whole only if a program may read it."""
    brief = {name: value for name, value in result.items() if name in _BRIEF_RESULT or name.startswith("_")}
    if "module_stderr" in result:
        return result  # a module has crashed, and Ansible's own account is the only one
    lines = str(result.get("msg", "")).splitlines() or ["The task failed."]
    if not lines[0].startswith(place):
        lines[0] = f"{place}: {lines[0]}"
    if has_program(task) or not has_person(task):
        if not _ANSIBLE_PRINTS_ERRORS:
            show(task, lines, constants.COLOR_ERROR)
        return brief
    show(task, lines, constants.COLOR_ERROR)
    return {**brief, "msg": "The cause is printed above."}


def result_lines(place: str, result: Object) -> list[str]:
    """A line for each object that did not simply stay as it was, and after a pass a summary."""
    lines = [f"{place}: {text}" for one in result.get("objects", ()) if (text := _change(one, result.get("msg", "")))]
    if result.get("waiting_for") and not result.get("failed"):
        lines.append(f"{place}: Waiting: {result['waiting_for']}")
    counts = Counter(one["outcome"] for one in result.get("objects", ()) if one["work"])
    if counts and "checked" in result:
        lines.append(f"{place}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return lines


def _change(change: Object, failure: str) -> str:
    outcome, reason = change["outcome"], change["reason"]
    if outcome == "unchanged" or reason == "installed by someone else":
        return ""
    subject = describe(change["kind"], change["namespace"], change["name"])
    if outcome == "failed":
        return "" if f"{subject}: " in failure else f"failed {subject}"
    if outcome == "created":  # on the hub, for a promoted object: the spoke's own is untouched
        return f"{'promoted' if reason == 'promoted' else outcome} {subject}"
    return f"{outcome} {subject} ({reason})"
