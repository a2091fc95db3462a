"""The base of every action plugin: run the module's job inside Ansible's worker where that is safe."""

from __future__ import annotations

import gc
import os
import sys
from functools import cached_property, partial
from types import ModuleType
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._call import Call, perform
from ..module_utils._kube.errors import HubspokeError, InputError
from ..module_utils._kube.resources import Object
from . import _handover, _outcomes, _output
from ._audience import is_our_task
from ._inventory.connections import resolved
from ._paths import UserPaths
from ._templating import templating_fault
from ._validation import plain, validated

_CONNECTIONS = ("hub", "spoke", "rancher")
_UNTEMPLATED = "hubspoke.k8s/untemplated"


class DirectAction(ActionBase):
    """A subclass names its module, and may `prepare` on the controller and `conclude` afterwards."""

    module: ModuleType
    needs_cluster = True
    _supports_async = True
    _is_for_another_host = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        gc.freeze()  # a collection would otherwise copy every page that this worker shares with its parent
        self.variables = task_vars or {}
        params: Object = {}
        try:
            params = self._options()
            if self._is_for_another_host:
                return {"changed": False, "skipped": True, "skip_reason": "The entry is for another cluster"}
            self.prepare(params)
            result = self.execute(params)
            self.conclude(params, result)
        except HubspokeError as error:
            result = {"changed": False, "failed": True, "msg": str(error)}
        except BaseException:  # such as the task's `timeout`; an earlier outcome must not stand for this one
            if self.is_ours:
                _outcomes.record(self._task, self.host, self.name, {"failed": True, "msg": "The task did not finish."})
            raise
        result.pop("has_started", None)
        presented = self._presented(self._place(params), result) if self.is_ours else result
        _output.hide_source(self._task)
        return presented

    @classmethod
    def finalize_task_arg(cls, name: str, value: Any, templar: Any, context: Any) -> Any:
        """Called from ansible-core 2.19, which would quote the source of a failed option. `run` reports it instead."""
        try:
            return super().finalize_task_arg(name, value, templar, context)
        except AnsibleError as error:
            if type(error).__name__ == "AnsibleValueOmittedError":
                raise
            return {_UNTEMPLATED: f"`{name}` cannot be templated: {templating_fault(error)}"}

    def prepare(self, params: Object) -> None:
        """Add to the options whatever must be read on the controller."""

    def execute(self, params: Object) -> Object:
        progress = partial(_output.show_progress, self._task, self._place(params))
        if self._can_run_here():
            call = Call(params, bool(self._task.check_mode), bool(self._task.diff), self.environ, progress)
            return perform(self.module.run, call)
        from ._ordinary import OrdinaryModule  # most runs need none

        if self._is_local() and not self._chosen_interpreter:
            self._host_variables()["ansible_python_interpreter"] = sys.executable
        return OrdinaryModule(self, self._environment_keyword).run(params, progress)

    def conclude(self, params: Object, result: Object) -> None:
        """Leave notes for the tasks that follow."""
        if any(one["kind"] == "ManifestWork" and one["outcome"] != "unchanged" for one in result.get("objects", ())):
            _handover.forget_published(params, check=self._task.check_mode)

    @property
    def name(self) -> str:
        return self.module.__name__.rpartition(".")[2]

    @property
    def host(self) -> str:
        return str(plain(self.variables["inventory_hostname"]))

    @cached_property
    def is_ours(self) -> bool:
        return is_our_task(self._task)

    @cached_property
    def paths(self) -> UserPaths:
        return UserPaths.of_task(self._task, self._loader)

    @cached_property
    def environ(self) -> dict[str, str]:
        """The process's environment with the task's `environment` keyword over it."""
        return {**os.environ, **self._environment_keyword}

    @cached_property
    def _environment_keyword(self) -> dict[str, str]:
        keyword: dict[str, object] = {}
        self._compute_environment_string(keyword)
        return {name: str(value) for name, value in plain(keyword).items()}

    def _options(self) -> Object:
        spec = self.module.ARGUMENT_SPEC
        # The action group hands the same module_defaults to every module, whether it touches a spoke or not.
        given = {
            name: value for name, value in self._task.args.items() if name in spec or name not in ("cluster", "spoke")
        }
        if faults := [one[_UNTEMPLATED] for one in given.values() if isinstance(one, dict) and _UNTEMPLATED in one]:
            raise InputError("; ".join(faults))
        if self.is_ours:
            given = self._default_connections(spec.keys() - given.keys()) | given
        given = resolved(self._loader, given)
        params = validated(spec, given)
        if params.get("entry"):
            params = validated(spec, {**given, **params["entry"], "entry": None})
            self._is_for_another_host = self._belongs_elsewhere(params["cluster"])
            if params["cluster"] not in (None, self.host):
                params["spoke"] = params["spoke"] if "spoke" in given["entry"] else None  # this host's is not its own
        if self.needs_cluster and not params["cluster"]:
            params["cluster"] = self.host
            if params["cluster"] in constants.LOCALHOST:
                raise InputError("Set `cluster` to the name of the spoke.")
        if self._is_local():
            params.update({name: self.paths.in_connection(params[name]) for name in _CONNECTIONS if params.get(name)})
        return params

    def _default_connections(self, omitted: set[str]) -> Object:
        """A role omits a connection whose variable is unset, and Ansible then drops its module_defaults as well."""
        scopes = {scope: options for one in self._task.module_defaults or () for scope, options in one.items()}
        defaults: Object = {}
        try:
            for scope in ("group/hubspoke.k8s.k8s", f"hubspoke.k8s.{self.name}"):
                options = scopes.get(scope) or {}
                options = self._templar.template(options) if isinstance(options, str) else options
                wanted = {name: options[name] for name in _CONNECTIONS if name in omitted and name in options}
                defaults.update(plain(self._templar.template(wanted)) if wanted else {})
        except AnsibleError as error:
            raise InputError(f"`module_defaults` cannot be templated: {templating_fault(error)}") from None
        return defaults

    def _belongs_elsewhere(self, cluster: str | None) -> bool:
        """An entry for a cluster that is no host is run by the first host, not dropped."""
        host = self.variables["inventory_hostname"]
        if cluster in (None, host):
            return False
        return bool(cluster in self.variables["groups"]["all"] or host != self.variables["ansible_play_batch"][0])

    def _is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def _host_variables(self) -> dict[str, Any]:
        delegate = self._task.delegate_to
        variables: dict[str, Any] = self.variables["ansible_delegated_vars"][delegate] if delegate else self.variables
        return variables

    @cached_property
    def _chosen_interpreter(self) -> str:
        """Empty when the user has left it to discovery, which may pick a Python without our libraries."""
        configured = constants.config.get_config_value("INTERPRETER_PYTHON", variables=self._host_variables())
        chosen = str(self._templar.template(configured))
        return "" if chosen.startswith("auto") else chosen

    def _can_run_here(self) -> bool:
        if not self._is_local() or self._connection.become or self._task.async_val:
            return False
        chosen = self._chosen_interpreter or sys.executable
        # Two virtual environments link to one binary, so the directory counts as well.
        return all(name(chosen) == name(sys.executable) for name in (os.path.dirname, os.path.realpath))

    def _place(self, params: Object) -> str:
        return params.get("cluster") or (self.host if self.needs_cluster else "hub")

    def _presented(self, place: str, result: Object) -> Object:
        """Our own roles talk to people: lines of text, and no wall of JSON after a failure."""
        if result.pop("unreachable", False):  # Ansible would drop the host without running the report in `always`
            result.update(failed=True, reachable=False)
        _output.show(self._task, _output.result_lines(place, result))
        _outcomes.record(self._task, self.host, self.name, result)
        return _output.told_failure(self._task, place, result) if result.get("failed") else result
