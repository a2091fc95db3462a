"""Run the module watcher."""

from __future__ import annotations

from ..modules import watcher
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = watcher
