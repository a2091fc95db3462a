"""Refuses slips in a host's variables before a task of our roles or playbooks does anything."""

from __future__ import annotations

from .._input.extra_vars import require_check_mode_for_plan
from .._input.variable_names import require_no_near_miss
from .files import require_writable_files
from .internals import Task


def refuse_slips(task: Task, *, writes: bool) -> None:
    """Raise an InputError for the first slip. `writes` says whether the task's module can change a cluster."""
    require_no_near_miss(task.variables)
    if writes and not task.check_mode and (plan := task.extra_variables.get("hubspoke_plan")):
        require_check_mode_for_plan(task.templated(plan, "hubspoke_plan"))
    require_writable_files(task)
