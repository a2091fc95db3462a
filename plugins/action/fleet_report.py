"""Report on the whole fleet from what this run's tasks have found."""

from __future__ import annotations

from ..module_utils._kube.errors import HubspokeError
from ..module_utils._kube.resources import Object
from ..modules.fleet_report import ARGUMENT_SPEC
from ..plugin_utils._ansible import console
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.report import report_fleet
from ..plugin_utils._input.validation import validated
from ..plugin_utils._jobs.model import failure_result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Object:
        try:
            return report_fleet(self.task, validated(ARGUMENT_SPEC, self.task.options()))
        except HubspokeError as error:
            return console.failure(self.task, "report", str(error)) if self.task.is_ours else failure_result(str(error))
