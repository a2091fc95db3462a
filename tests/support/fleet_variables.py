"""Find the variables that the fleet runner reads. No YAML names them, so this watches it prepare a job."""

from functools import cache
from unittest import mock

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import fleet


def variables_read_by(task):
    """Return the variables that a task reads if it is `fleet_prepare`, other than the list of works."""
    options = task.get("hubspoke.k8s.fleet_prepare")
    return _variables_of(options["operation"]) if options else frozenset()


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
