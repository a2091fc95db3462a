"""Runs the sandbox module, and tells the person who started it what it does."""

from __future__ import annotations

import shlex
from contextlib import suppress

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.resources import Object
from ..module_utils._sandbox import binaries
from ..plugin_utils._ansible import console
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._input.variable_names import SANDBOX_SETTINGS, require_no_near_miss


class ActionModule(Action):
    _supports_async = True

    def act(self) -> Object:
        task = self.task
        try:
            options = task.options()
            if not task.is_ours:
                return self.run_module("sandbox", options, is_async=task.is_async)
            require_no_near_miss(task.variables, SANDBOX_SETTINGS)
        except InputError as error:
            return console.failure(task, "sandbox", str(error)) if task.is_ours else {"failed": True, "msg": str(error)}
        is_starting = options["state"] == "present" and not task.check_mode
        with suppress(InputError):  # the module reports a bad version
            if is_starting and not binaries.find(str(options["kubernetes_version"])):
                console.show(task, ["sandbox: installing Kubernetes from conda-forge, which happens once"])
        result = self.run_module("sandbox", options, is_async=task.is_async)
        if result.get("failed"):
            return result if "module_stderr" in result else console.failure(task, "sandbox", result["msg"])
        lines = [f"sandbox: {change}" for change in result["changes"]]
        if is_starting:
            lines.append(f"Pass --inventory {shlex.quote(result['inventory'])} to ansible-playbook.")
        console.show(task, lines)
        return result
