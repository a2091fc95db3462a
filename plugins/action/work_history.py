"""Run the module work_history."""

from __future__ import annotations

from ..modules import work_history
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_history
    writes = False
