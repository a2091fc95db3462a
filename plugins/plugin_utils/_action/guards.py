"""Refuses slips in a host's variables before a task of our roles or playbooks does anything."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._input.extra_vars import require_check_mode_for_plan
from .._input.variable_names import require_no_near_miss
from .files import require_writable_files
from .internals import Task


def refuse_slips(task: Task, *, writes: bool) -> None:
    """Raise an InputError for the first slip. `writes` says whether the task's module can change a cluster."""
    require_no_near_miss(task.variables)
    if task.run_once:  # such as a deployment's first task: a slip in one group's variables can affect the whole rollout
        for host in _one_host_of_each_group(task.variables):
            require_no_near_miss(task.variables["hostvars"][host])
    if writes and not task.check_mode and (plan := task.extra_variables.get("hubspoke_plan")):
        require_check_mode_for_plan(task.templated(plan, "hubspoke_plan"))
    require_writable_files(task)


def _one_host_of_each_group(variables: Mapping[str, Any]) -> set[str]:
    """Return enough of the play's hosts to see every group's variables. Reading those of all would be slow."""
    in_play = set(variables["ansible_play_hosts_all"])
    firsts = (next((host for host in hosts if host in in_play), "") for hosts in variables["groups"].values())
    return set(filter(None, firsts))
