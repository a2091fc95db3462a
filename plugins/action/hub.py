"""Run the module hub."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from ..modules import hub
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = hub
    needs_cluster = False

    def execute(self, params: Object) -> Object:
        result, task = super().execute(params), self.task
        is_for_the_fleet = task.is_ours and task.run_once and params["state"] == "present" and len(task.batch) > 1
        if is_for_the_fleet and result.get("has_started") is False:  # a failure here would fail every host
            warning = (
                f"The hub's set-up was not checked: it runs through {task.host}'s bastion, which cannot be used. "
                f"If the hub is new, run again with --limit '!{task.host}'."
            )
            return {"changed": False, "warnings": [warning]}
        return result
