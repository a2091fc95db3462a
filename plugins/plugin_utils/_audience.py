"""Who reads a task's result: a person at a terminal, a program, or both."""

from __future__ import annotations

from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

from ._paths import is_inside_collection


def is_our_task(task: Any) -> bool:
    """One in the collection's roles or playbooks. Those talk to people; a user's own task returns data."""
    return is_inside_collection(task.get_path().rpartition(":")[0])


def has_person(task: Any) -> bool:
    # Under a JSON or XML callback, standard output is a document.
    return not task.no_log and not any(word in constants.DEFAULT_STDOUT_CALLBACK for word in ("json", "junit", "null"))


def has_program(task: Any) -> bool:
    """A `rescue`, or any callback but Ansible's default one, such as AWX's."""
    return bool(
        constants.DEFAULT_STDOUT_CALLBACK.removeprefix("ansible.builtin.") != "default"
        or constants.CALLBACKS_ENABLED
        or any(map(_loads_by_itself, CallbackBase.__subclasses__()))
        or _can_be_rescued(task)
    )


def _loads_by_itself(callback: type) -> bool:
    return getattr(callback, "CALLBACK_TYPE", "") != "stdout" and not getattr(callback, "CALLBACK_NEEDS_ENABLED", False)


def _can_be_rescued(step: Any) -> bool:
    return step is not None and (bool(getattr(step, "rescue", None)) or _can_be_rescued(step._parent))
