"""Read one task for one host, through the attributes that Ansible gives every action plugin."""

from __future__ import annotations

import os
from collections.abc import Collection, Container, Mapping
from itertools import pairwise
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader
from ansible.template import Templar
from ansible.utils.vars import load_extra_vars

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._memo import cached_property
from .._input.extra_vars import restore_survey_text
from .._input.paths import UserPaths, is_inside_collection
from .._input.serial import batch_sizes
from .._input.templating import templating_fault
from .._input.validation import plain
from . import compat

UNTEMPLATED = "hubspoke.k8s/untemplated"  # stands for an option that could not be templated, with the cause
_ADDRESS_VARIABLES = constants.MAGIC_VARIABLE_MAPPING["remote_addr"]
_CONNECTION_VARIABLES = {"ansible_python_interpreter"}.union(*constants.MAGIC_VARIABLE_MAPPING.values())


def fault_of(error: Exception) -> str:
    """Describe a templating error without quoting any value."""
    place = compat.place_of(error)
    return templating_fault(error) + (f", at {place}" if place else "")


class Task:
    """Give typed access to a task's keywords, variables and templating."""

    def __init__(self, task: Any, loader: Any, templar: Any, variables: dict[str, Any]) -> None:
        self._task, self.loader, self._templar, self.variables = task, loader, templar, variables
        restore_survey_text(variables, compat.command_line("extra_vars"))
        self.id, self.play_id = compat.identity_of(task), compat.identity_of(task.get_play())
        self.check_mode = bool(task.check_mode)
        self.diff = bool(task.diff)
        self.no_log = bool(task.no_log)
        self.run_once = bool(task.run_once)
        self.is_async = bool(task.async_val)

    @cached_property
    def host(self) -> str:
        return str(plain(self.variables["inventory_hostname"]))

    @property
    def batch(self) -> list[str]:
        return list(plain(self.variables["ansible_play_batch"]))

    @property
    def throttle(self) -> int:
        return int(self._task.throttle or 0)

    @property
    def extra_variables(self) -> Mapping[str, Any]:
        """Return the variables that `-e` or a survey has set, not yet templated."""
        variables: Mapping[str, Any] = load_extra_vars(self.loader)
        return variables

    @property
    def is_in_checking_play(self) -> bool:
        """Tell whether the whole play is in check mode. `ansible_check_mode` tells only of `--check`."""
        return bool(self.variables.get("ansible_check_mode") or (self.check_mode and self._task.get_play().check_mode))

    @property
    def is_in_lockstep(self) -> bool:
        """Tell whether hosts wait for each other after each task. Otherwise `run_once` has no effect."""
        return not self._task.get_play().strategy.endswith(("free", "host_pinned"))

    @property
    def is_in_serial_play(self) -> bool:
        return any(map(batch_sizes, self._task.get_play().serial or ()))

    @property
    def hosts_without_limit(self) -> list[str]:
        return list(plain(compat.hosts_without_limit(self._task)))

    def for_host(self, host: str) -> Task:
        """Return this task as it would be for another host."""
        return self if host == self.host else self._with(host, compat.variables_of(self._task, host))

    def for_batch(self) -> list[Task] | None:
        """Return this task for each host of the batch, or None if a `when` or their connections may set them apart."""
        if self._task.when:
            return None
        declared = {host: compat.variables_of(self._task, host) for host in self.batch}
        of_worker = {name: self.variables[name] for name in self.variables.keys() - declared[self.host].keys()}
        tasks = [self._with(host, variables, of_worker) for host, variables in declared.items()]
        connections = (
            {name: task.value(name) for name in _CONNECTION_VARIABLES & declared[task.host].keys()} for task in tasks
        )
        try:
            return tasks if all(one == other for one, other in pairwise(connections)) else None
        except InputError:  # that host's own task tells what is wrong
            return None

    def _with(self, host: str, declared: Object, of_worker: Object | None = None) -> Task:
        """Make the task of a host, and add to its declared variables those that its own worker would."""
        address = next((declared[name] for name in _ADDRESS_VARIABLES if name in declared), host)
        variables = (of_worker or {}) | dict.fromkeys(_ADDRESS_VARIABLES, address) | declared
        variables["ansible_search_path"] = self.variables["ansible_search_path"]
        return Task(self._task, self.loader, Templar(loader=self.loader, variables=variables), variables)

    def options(self, ignored: Container[str] = ()) -> Object:
        args = {name: value for name, value in self._task.args.items() if name not in ignored}
        if faults := [one[UNTEMPLATED] for one in args.values() if isinstance(one, dict) and UNTEMPLATED in one]:
            raise InputError("; ".join(faults))
        return args

    def default_connections(self, module: str, names: Collection[str]) -> Object:
        """Take these connections from the `module_defaults` of a module that the fleet runner stands in for."""
        by_scope = {scope: options for one in self._task.module_defaults or () for scope, options in one.items()}
        defaults: Object = {}
        for scope in ("group/hubspoke.k8s.k8s", f"hubspoke.k8s.{module}"):
            options = by_scope.get(scope) or {}
            options = self.templated(options, "`module_defaults`") if isinstance(options, str) else options
            desired = {name: options[name] for name in names if name in options}
            defaults.update(self.templated(desired, "`module_defaults`") if desired else {})
        return defaults

    @cached_property
    def is_ours(self) -> bool:
        """Tell whether the task is in the collection's roles or playbooks, which talk to people."""
        return is_inside_collection(self._task.get_path().rpartition(":")[0])

    @property
    def survives_failure(self) -> bool:
        return bool(self._task.ignore_errors) or compat.has_rescue(self._task)

    @cached_property
    def playbook_directories(self) -> list[str]:
        """List the directories of the playbooks on the command line. One that imports ours is known only there."""
        playbooks = filter(os.path.isfile, compat.command_line("args"))
        return list(plain([os.path.dirname(os.path.abspath(path)) for path in playbooks]))

    @cached_property
    def paths(self) -> UserPaths:
        return UserPaths(plain([*self._task.get_search_path(), self.loader.get_basedir(), *self.playbook_directories]))

    def unparsed_inventory(self) -> list[str]:
        return list(plain(compat.unparsed_inventory(self._task)))

    def is_empty_default(self, variable: str) -> bool:
        """Tell whether the variable is `[]` only because a role's defaults say so: then it is that very list."""
        value = self.variables.get(variable)
        is_empty = isinstance(value, list) and not value
        return is_empty and any(one.get(variable) is value for one in compat.role_defaults(self._task))

    def value(self, variable: str) -> Any:
        """Return a variable's templated value, or None if it is unset or `omit`."""
        given = self.variables.get(variable)
        if given is None or isinstance(given, bool):
            return given
        return self.templated({"value": given}, variable).get("value")

    def templated(self, value: Any, what: str) -> Any:
        try:
            return plain(self._templar.template(value))
        except InputError:
            raise
        except Exception as error:  # ansible-core 2.18 lets a filter's own exception through
            raise InputError(f"{what} cannot be templated: {fault_of(error)}") from None

    def rendered(self, path: str, options: Mapping[str, str], what: str) -> Any:
        lookup = lookup_loader.get("ansible.builtin.template", loader=self.loader, templar=self._templar)
        variables = {**self.variables, "ansible_search_path": self.paths.directories}
        # Where the lookup would turn text that looks like a Python literal into one, it has an option against that.
        option = lookup.option_definitions.get("convert_data")
        as_text = {"convert_data": False} if option and "deprecated" not in option else {}
        try:
            (text,) = lookup.run([path], variables=variables, **options, **as_text)
        except Exception as error:  # as above
            raise InputError(f"{what}: cannot be rendered: {fault_of(error)}") from None
        return plain(text)

    def decrypted(self, path: str) -> bytes:
        try:
            return compat.decrypted(self.loader, path)
        except AnsibleError:
            raise InputError(f"{path}: cannot be decrypted. Give the run its vault password.") from None
