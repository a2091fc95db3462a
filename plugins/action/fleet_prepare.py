"""Template a host's variables into its job for the fleet runner."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from ..modules.fleet_prepare import ARGUMENT_SPEC
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.fleet import prepare, prepare_all
from ..plugin_utils._ansible.operations import operation_of


class ActionModule(Action):
    def act(self) -> Object:
        operation, is_for_all = operation_of(self.task, ARGUMENT_SPEC)
        if is_for_all:
            return {"changed": False, "prepared": prepare_all(self, operation)}
        prepare(self, operation)
        return {"changed": False}
