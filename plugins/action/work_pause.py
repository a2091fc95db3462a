"""Run the module work_pause."""

from __future__ import annotations

from ..modules import work_pause
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_pause
