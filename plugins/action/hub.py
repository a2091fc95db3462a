"""Runs the hub module in the worker."""

from __future__ import annotations

from ..modules import hub
from ..plugin_utils._action import DirectAction


class ActionModule(DirectAction):
    module = hub
    needs_cluster = False
