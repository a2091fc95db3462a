"""Run the jobs of all hosts once, and give each host its own result."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from ..modules.fleet_run import ARGUMENT_SPEC
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.fleet import run, run_all
from ..plugin_utils._ansible.operations import operation_of


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Object:
        operation, is_for_all = operation_of(self.task, ARGUMENT_SPEC)
        if not is_for_all:
            return run(self.task, operation)
        run_all(self.task, operation)
        return {"changed": False}
