"""Run the module work_validate, always on the controller."""

from __future__ import annotations

from ..modules import work_validate
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = work_validate
    writes = False
    _supports_async = _requires_connection = False
