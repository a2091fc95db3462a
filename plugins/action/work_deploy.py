"""Run the module work_deploy."""

from __future__ import annotations

from ..modules import work_deploy
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_deploy
