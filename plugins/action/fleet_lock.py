"""Pin the remote sources of the whole inventory in its lock files."""

from __future__ import annotations

from ..module_utils._kube.errors import HubspokeError
from ..module_utils._kube.resources import Object
from ..modules.fleet_lock import ARGUMENT_SPEC
from ..plugin_utils._ansible import console
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lock import lock_sources
from ..plugin_utils._input.validation import validated
from ..plugin_utils._jobs.model import failure_result
from ..plugin_utils._report.lines import lock_lines


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Object:
        try:
            result = lock_sources(self, validated(ARGUMENT_SPEC, self.task.options()))
        except HubspokeError as error:
            result = failure_result(str(error))
        if not self.task.is_ours or "exception" in result:
            return result
        if result.get("failed"):
            return console.failure(self.task, "lock", result["msg"])
        console.show(self.task, lock_lines(result["sources"]))
        return result
