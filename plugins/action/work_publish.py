"""Run the module work_publish."""

from __future__ import annotations

from ..modules import work_publish
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_publish
