"""Run the module promote."""

from __future__ import annotations

from ..modules import promote
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = promote
