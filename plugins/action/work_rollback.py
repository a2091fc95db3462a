"""Run the module work_rollback."""

from __future__ import annotations

from ..modules import work_rollback
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_rollback
