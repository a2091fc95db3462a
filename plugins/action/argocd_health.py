"""Run the module argocd_health."""

from __future__ import annotations

from ..modules import argocd_health
from ..plugin_utils._ansible.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = argocd_health
