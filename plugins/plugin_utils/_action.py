"""The base of every action plugin: run the module's job inside Ansible's worker where that is safe."""

from __future__ import annotations

import gc
import json
import os
import re
import sys
from functools import cached_property
from types import ModuleType
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._call import Call, perform
from ..module_utils._kube.errors import HubspokeError, InputError
from ..module_utils._kube.resources import Object
from . import _output, _run_store
from ._inventory.connections import resolved
from ._paths import UserPaths, is_inside_collection
from ._templating import templating_fault
from ._validation import plain, validated

_BRIEF_RESULT = ("changed", "failed", "msg", "diff", "warnings", "unreachable")
_UNTEMPLATED = "hubspoke.k8s/untemplated"
_CREDENTIAL_VARIABLE = re.compile(r"K8S_AUTH_|KEY|TOKEN|SECRET|PASSW|PROXY", re.IGNORECASE)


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
            result = self._run_here(params) if self._can_run_here() else self._run_as_module(params)
            self.conclude(params, result)
        except HubspokeError as error:
            result = {"changed": False, "failed": True, "msg": str(error)}
        presented = self._presented(params.get("cluster") or "hub", result)
        if hasattr(ActionBase, "finalize_task_arg"):
            # From 2.19, a failure prints the task's first line and the two above it, whatever they hold.
            self._task._ds = None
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

    def conclude(self, params: Object, result: Object) -> None:
        """Leave notes for the tasks that follow."""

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

    def _withdraw_credentials(self) -> dict[str, str]:
        """Take them out of the `environment` keyword, which -vvv prints with each command, async polls included."""
        keyword = self._environment_keyword
        # Kept on the task, because each attempt of an `until` loop gets a new action.
        credentials: dict[str, str] = self._task.__dict__.setdefault("_hubspoke_credentials", {})
        credentials.update((name, text) for name, text in keyword.items() if _CREDENTIAL_VARIABLE.search(name))
        if credentials:
            self._task.environment = [{name: text for name, text in keyword.items() if name not in credentials}]
        return credentials

    def _options(self) -> Object:
        spec = self.module.ARGUMENT_SPEC
        # The action group hands the same module_defaults to every module, whether it touches a spoke or not.
        given = {
            name: value for name, value in self._task.args.items() if name in spec or name not in ("cluster", "spoke")
        }
        if faults := [one[_UNTEMPLATED] for one in given.values() if isinstance(one, dict) and _UNTEMPLATED in one]:
            raise InputError("; ".join(faults))
        given = resolved(self._loader, given)
        params = validated(spec, given)
        if params.get("entry"):
            params = validated(spec, {**given, **params["entry"], "entry": None})
            self._is_for_another_host = self._belongs_elsewhere(params["cluster"])
            if params["cluster"] not in (None, self.variables["inventory_hostname"]):
                params["spoke"] = params["spoke"] if "spoke" in given["entry"] else None  # this host's is not its own
        if self.needs_cluster and not params["cluster"]:
            params["cluster"] = plain(self.variables["inventory_hostname"])
            if params["cluster"] in constants.LOCALHOST:
                raise InputError("Set `cluster` to the name of the spoke.")
        if self._is_local():
            params.update(
                {
                    name: self.paths.in_connection(params[name])
                    for name in ("hub", "spoke", "rancher")
                    if params.get(name)
                }
            )
        return params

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

    def _run_here(self, params: Object) -> Object:
        def progress(text: str) -> None:
            _output.show(self._task, [f"{params.get('cluster') or 'hub'}: {text}"])

        call = Call(params, bool(self._task.check_mode), bool(self._task.diff), self.environ, progress)
        return perform(self.module.run, call)

    def _run_as_module(self, params: Object) -> Object:
        if self._is_local() and not self._chosen_interpreter:
            self._host_variables()["ansible_python_interpreter"] = sys.executable
        request = {
            "params": params,
            "diff": bool(self._task.diff),
            "directory": self._is_local() and os.getcwd(),
            "environment": self._withdraw_credentials(),
        }
        is_async = bool(self._task.async_val) and not self._connection.has_native_async
        result: Object = self._execute_module(
            module_name=f"hubspoke.k8s.{self.module.__name__.rpartition('.')[2]}",
            module_args={"request": json.dumps(request)},
            task_vars=self.variables,
            wrap_async=is_async,
        )
        if not is_async:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        result.pop("invocation", None)
        return result

    def _presented(self, place: str, result: Object) -> Object:
        """Our own roles talk to people: lines of text, and no wall of JSON after a failure."""
        if not is_inside_collection(self._task.get_path().rpartition(":")[0]):
            return result
        _output.show(self._task, _output.result_lines(place, result))
        if result.get("failed") or "works" in result:
            outcome = {
                name: result.get(name) for name in ("failed", "msg", "reachable", "works", "checked", "rolled_back")
            }
            outcome["is_status"] = self.module.__name__.endswith(".work_status")
            _run_store.write("outcome", plain(self.variables["inventory_hostname"]), outcome)
        if result.get("failed"):
            return {name: value for name, value in result.items() if name in _BRIEF_RESULT or name.startswith("_")}
        return result
