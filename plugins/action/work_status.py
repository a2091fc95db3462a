"""Runs the work_status module in the worker."""

from __future__ import annotations

from ..modules import work_status
from ..plugin_utils._action import DirectAction


class ActionModule(DirectAction):
    module = work_status
