"""Confine the uses of Ansible's private state to one file. Each function says why no public name will do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ansible import context
from ansible.inventory.manager import IGNORED
from ansible.utils.path import unfrackpath


def command_line(option: str) -> Sequence[str]:
    """Return the values of an option of ansible-playbook. No variable tells the playbook's path or an `-e` file."""
    return context.CLIARGS.get(option) or ()


def identity_of(task_or_play: Any) -> str:
    """Return what tells one task or play from another of the same name, and is the same for all hosts."""
    return str(task_or_play._uuid)


def _inventory(task: Any) -> Any:
    return task.get_play().get_variable_manager()._inventory


def hosts_without_limit(task: Any) -> list[str]:
    """List the play's hosts whatever `--limit` is. The gate must know the stages that this run leaves out."""
    found = _inventory(task).get_hosts(task.get_play().hosts, ignore_limits=True, ignore_restrictions=True)
    return [host.name for host in found]


def variables_of(task: Any, host: str) -> dict[str, Any]:
    """Return the task's variables for another host. `hostvars` lacks those of the play and the role."""
    play = task.get_play()
    return dict(play.get_variable_manager().get_vars(play=play, host=_inventory(task).get_host(host), task=task))


def unparsed_inventory(task: Any) -> list[str]:
    """List the inventory sources that Ansible has skipped with a warning. Pruning would delete what they declare."""
    manager = _inventory(task)
    given = (one if "," in one else unfrackpath(one, follow=False) for one in manager._sources if one)
    return [
        source
        for one in given
        for source in _inventory_files(one)
        if source not in manager._inventory.processed_sources
        and (source != "/etc/ansible/hosts" or os.path.exists(source))
    ]


def _inventory_files(source: str) -> Iterator[str]:
    if not os.path.isdir(source):
        yield source
        return
    for name in sorted(os.listdir(source)):
        if not IGNORED.search(os.fsencode(name) if isinstance(IGNORED.pattern, bytes) else name):
            yield from _inventory_files(os.path.join(source, name))


def role_defaults(task: Any) -> list[dict[str, Any]]:
    """Return the defaults of the roles around a task. A default `[]` must not read as "prune every work"."""
    own = [task._role.get_default_vars(dep_chain=task.get_dep_chain())] if task._role else []
    return [*(role.get_default_vars() for role in task.get_play().get_roles()), *own]


def has_rescue(task: Any) -> bool:
    """Tell whether a block around the task rescues it. Then the play may read the whole failure."""
    while task is not None and not getattr(task, "rescue", None):
        task = task._parent
    return task is not None


def place_of(error: Exception) -> str:
    """Return the file, line and column of an error. Its public text quotes those lines, which may hold a Secret."""
    place = re.match(r"Origin: (/.+:\d+:\d+)\n", getattr(error, "_formatted_source_context", None) or "")
    return place[1] if place else ""


def hide_source(task: Any) -> None:
    """Keep Ansible from quoting the lines around a task that fails, which may hold a Secret."""
    task._ds = None


def decrypted(loader: Any, path: str) -> bytes:
    """Open a vault in memory. The public `get_real_file` would write it to the disk."""
    return bytes(loader._get_file_contents(path)[0])


def used_python(action: Any) -> str:
    """Return the Python that the action's last module was started with. A module that crashes does not tell."""
    return str(action._used_interpreter or "").removeprefix("#!")


@contextmanager
def in_confidence(connection: Any) -> Iterator[None]:
    """Keep a connection from printing what a module returns at -vvv. A chart's `lookup` returns Secrets."""
    settings = connection._play_context
    before, settings.no_log = settings.no_log, True
    try:
        yield
    finally:
        settings.no_log = before
