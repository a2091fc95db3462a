"""Runs the sandbox module, and tells the person who started it what it does."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import Any

from ansible.plugins.action.normal import ActionModule as NormalAction

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.resources import Object
from ..module_utils._sandbox import binaries
from ..plugin_utils._action import console
from ..plugin_utils._action.internals import Task
from ..plugin_utils._input.variable_names import SANDBOX_SETTINGS, require_no_near_miss


class ActionModule(NormalAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        task = Task(self, task_vars)
        if not task.is_ours:
            plain_result: Object = super().run(tmp, task_vars)
            return plain_result
        try:
            require_no_near_miss(task.variables, SANDBOX_SETTINGS)
        except InputError as error:
            task.hide_source()
            return console.told_failure(task, "sandbox", {"changed": False, "failed": True, "msg": str(error)})
        options = task.options()
        is_starting = options["state"] == "present" and not task.check_mode
        with suppress(InputError):  # the module reports a bad version
            if is_starting and not binaries.find(str(options["kubernetes_version"])):
                console.show(task, ["sandbox: installing Kubernetes from conda-forge, which happens once"])
        result: Object = super().run(tmp, task_vars)
        if result.get("failed"):
            task.hide_source()
            return console.told_failure(task, "sandbox", result)
        lines = [f"sandbox: {change}" for change in result["changes"]]
        if is_starting:
            lines.append(f"Pass --inventory {shlex.quote(result['inventory'])} to ansible-playbook.")
        console.show(task, lines)
        return result
