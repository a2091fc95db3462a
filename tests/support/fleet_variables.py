"""Find the variables that action plugins read. No YAML names them, so this watches the fleet runner prepare a job."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import fleet
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.module_action import FROM_VARIABLES


def variables_read_by(task):
    """Return the variables that a task reads without naming them, other than the list of works."""
    for module in (key.removeprefix("hubspoke.k8s.") for key in task if str(key).startswith("hubspoke.k8s.")):
        names, given = _spec_of(module).keys() & FROM_VARIABLES, task[f"hubspoke.k8s.{module}"] or {}
        if names and names.isdisjoint(given):  # the releases' tasks passed them
            return frozenset(f"hubspoke_{name}" for name in names)
    options, variables = task.get("hubspoke.k8s.fleet_prepare", {}), task.get("vars", {})
    operation = options.get("operation") or variables.get("_hubspoke_operation")
    return _variables_of(operation) if operation not in (None, "{{ _hubspoke_operation }}") else frozenset()


def _spec_of(module):
    """Return a module's options. One that only a release had has none."""
    name = f"ansible_collections.hubspoke.k8s.plugins.modules.{module}"
    return getattr(import_module(name), "ARGUMENT_SPEC", {}) if find_spec(name) else {}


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
