"""Implement the task that updates lock files: it templates the variables of every host, whatever the limit."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from .._input.validation import only_names
from .._input.variable_names import require_no_near_miss
from .._jobs.lock import LockedHost, update_locks
from .action import Action
from .controller import TaskController, run_forked
from .task import Task
from .works import list_works, source_settings


def lock_sources(action: Action, params: Object) -> Object:
    task, only = action.task, only_names(params["only"])
    if unparsed := task.unparsed_inventory():
        raise InputError(f"The inventory source {', '.join(unparsed)} could not be parsed. Repair it, and run again.")
    hosts = list(_hosts(task))
    if not any(host.is_in_play for host in hosts):
        raise InputError("Set `hubspoke_lock` to the path of the lock file.")
    job = action.job(action.task, "fleet_lock", {}, may_be_remote=False)
    result: Object = run_forked(task, partial(update_locks, job, hosts, only), "the lock file")
    return result


def _hosts(task: Task) -> Iterator[LockedHost]:
    """Yield the hosts that have a lock file. Those outside the play may share one with it, and must keep their pins."""
    in_play = dict.fromkeys(task.hosts_without_limit)
    for name in dict.fromkeys([*in_play, *TaskController(task).inventory()]):
        own = task.for_host(name)
        try:
            if name in in_play:
                require_no_near_miss(own.variables)
            given = source_settings(own)
            if given["lock"]:
                path, works = task.paths.find(given["lock"]), list_works(own, "hubspoke_works")
                yield LockedHost(name, path, works, given["repositories"] or (), name in in_play)
        except InputError as error:
            if name in in_play:
                raise InputError(f"{name}: {error}") from None
