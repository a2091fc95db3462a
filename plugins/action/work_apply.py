"""Run the module work_apply."""

from __future__ import annotations

from ..modules import work_apply
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_apply
