"""Run the module push_registration."""

from __future__ import annotations

from ..modules import push_registration
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = push_registration
