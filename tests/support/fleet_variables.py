"""Find the variables that the fleet runner reads. No YAML names them, so this watches it prepare a job."""

from functools import cache
from unittest import mock

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import fleet


def variables_read_by(task):
    """Return the variables, other than the list of works, that a task reads if it is or imports `fleet_prepare`."""
    options, variables = task.get("hubspoke.k8s.fleet_prepare", {}), task.get("vars", {})
    operation = options.get("operation") or variables.get("_hubspoke_operation")
    return _variables_of(operation) if operation not in (None, "{{ _hubspoke_operation }}") else frozenset()


@cache
def _variables_of(operation):
    action = mock.Mock()
    action.task.value.return_value = None
    action.task.default_connections.return_value = {}
    action.task.variables = {}
    action.task.host = "cluster1"
    with mock.patch.multiple(
        fleet, **dict.fromkeys(("_run_store", "pickle", "refuse_slips", "list_works"), mock.DEFAULT)
    ):
        fleet.prepare(action, operation)
    action.job.assert_called_once()
    return frozenset(call.args[0] for call in action.task.value.call_args_list)
