"""Run the module managed_cluster."""

from __future__ import annotations

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.resources import Object
from ..modules import managed_cluster
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = managed_cluster

    def execute(self, params: Object) -> Object:
        if params["forget"] and self.task.is_ours and self.task.variables.get("hubspoke_only"):
            raise InputError("hubspoke_forget drops a cluster with all its works. Unset it, or hubspoke_only.")
        return super().execute(params)
