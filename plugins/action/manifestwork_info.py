"""Run the module manifestwork_info."""

from __future__ import annotations

from ..modules import manifestwork_info
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = manifestwork_info
    needs_cluster = False
