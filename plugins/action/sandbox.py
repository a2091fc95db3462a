"""Runs the sandbox module, and tells the person who started it what it does."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import Any

from ansible.plugins.action.normal import ActionModule as NormalAction

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.resources import Object
from ..module_utils._sandbox import binaries
from ..plugin_utils import _output
from ..plugin_utils._audience import is_our_task


class ActionModule(NormalAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        if not is_our_task(self._task):
            plain_result: Object = super().run(tmp, task_vars)
            return plain_result
        is_starting = self._task.args["state"] == "present" and not self._task.check_mode
        with suppress(InputError):  # the module reports a bad version
            if is_starting and not binaries.find(str(self._task.args["kubernetes_version"])):
                _output.show(self._task, ["sandbox: installing Kubernetes from conda-forge, which happens once"])
        result: Object = super().run(tmp, task_vars)
        if result.get("failed"):
            _output.hide_source(self._task)
            return _output.told_failure(self._task, "sandbox", result)
        lines = [f"sandbox: {change}" for change in result["changes"]]
        if is_starting:
            lines.append(f"Pass --inventory {shlex.quote(result['inventory'])} to ansible-playbook.")
        _output.show(self._task, lines)
        return result
