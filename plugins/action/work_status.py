"""Run the module work_status."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from ..modules import work_status
from ..plugin_utils._ansible.module_action import ModuleAction
from ..plugin_utils._sources.entries import WorkList


class ActionModule(ModuleAction):
    module = work_status
    writes = False

    def works(self, params: Object) -> WorkList | None:
        return super().works(params) if params["compare_project"] else None
