"""Run a module for one cluster: template its options in Ansible's worker, and run its job in a child."""

from __future__ import annotations

from functools import partial
from types import ModuleType

from ansible import constants

from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import HUB_IS_DOWN, UNLISTED
from ...module_utils._model.approval import PLANNED
from ...module_utils._options import names_in
from .._input.validation import validated
from .._inventory.connections import resolved
from .._jobs.kinds import run_job
from .._jobs.model import failure_result
from .._report import outcomes
from .._report.lines import failure_lines, result_lines
from .._sources.entries import WorkList
from . import console
from .action import Action
from .controller import run_forked
from .guards import refuse_approval, refuse_slips
from .works import list_works

FROM_VARIABLES = {"hub", "spoke", "rancher", "take_over_from", "repositories"}
_SCOPES = {"project", "only", "store_namespace", "lock", "windows"}  # without these, a task would do more than is meant


class ModuleAction(Action):
    """Validate, run and print one module's task. A subclass names the module."""

    module: ModuleType
    needs_cluster = True
    writes = True  # to a cluster
    _supports_async = True

    def act(self) -> Object:
        params: Object = {}
        try:
            params = self._params()
            if self._belongs_elsewhere(params):
                return {"changed": False, "skipped": True, "skip_reason": "The entry is for another cluster"}
            if self.task.is_ours:
                refuse_slips(self.task, writes=self.writes)
                if self._would_evade_approval(params):
                    refuse_approval(self.task, f"The module {self._name} compares nothing with a plan")
            result = self.execute(params)
        except HubspokeError as error:
            result = failure_result(str(error))
        except BaseException:  # such as the task's `timeout`; an earlier outcome must not stand for this one
            if self.task.is_ours:
                outcomes.record(self._origin, self.task.host, failure_result("The task did not finish."))
            raise
        result = outcomes.completed(result, is_ours=self.task.is_ours)
        if self.task.is_ours:
            result = self._presented(params.get("cluster") or (self.task.host if self.needs_cluster else "hub"), result)
        result.pop(HUB_IS_DOWN, None)
        result.pop(PLANNED, None)
        return result

    def _would_evade_approval(self, params: Object) -> bool:
        """Tell whether the task writes what no plan shows. A pause must always work, and `retire` unregisters."""
        unregisters = self._name == "managed_cluster" and params["state"] == "absent" and not params["forget"]
        return self.writes and not (unregisters or self._name == "work_pause")

    def works(self, params: Object) -> WorkList | None:
        """Template the works that the job is to read, if it reads any."""
        if "variable" not in params or params.get("state") == "absent":
            return None
        return list_works(self.task, params["variable"], names_in(params["only"]))

    def execute(self, params: Object) -> Object:
        works = self.works(params)
        job = self.job(self.task, self._name, params, may_be_remote=self._requires_connection)
        job.works = works
        try:
            result: Object = run_forked(self.task, partial(run_job, job), params.get("cluster") or "hub")
        finally:
            job.close()
        return result

    @property
    def _name(self) -> str:
        return self.module.__name__.rpartition(".")[2]

    @property
    def _origin(self) -> outcomes.Origin:
        return outcomes.Origin(self.task.play_id, self.task.id, self._name)

    def _params(self) -> Object:
        spec, task = self.module.ARGUMENT_SPEC, self.task
        # The action group hands the same module_defaults to every module, whether it touches a spoke or not.
        given = task.options(ignored={"cluster", "spoke"} - spec.keys())
        if task.is_ours:
            given |= self._from_variables(given)
        given = resolved(task.loader, given)
        params = validated(spec, given)
        self._has_entry = bool(params.get("entry"))
        if self._has_entry:
            params = validated(spec, {**given, **params["entry"], "entry": None})
            if params["cluster"] not in (None, task.host):
                params["spoke"] = params["spoke"] if "spoke" in given["entry"] else None  # this host's is not its own
        if self.needs_cluster and not params["cluster"]:
            params["cluster"] = task.host
            if task.host in constants.LOCALHOST:
                raise InputError("Set `cluster` to the name of the spoke.")
        return params

    def _from_variables(self, given: Object) -> Object:
        """Read the options that may hold credentials, which the collection's own tasks do not pass.

        If such a variable had a wrong template, ansible-core 2.18 would print it whole. And `default(omit)` would take
        it for unset, which would aim the task at the cluster of the user's own kubeconfig.
        """
        spec, task = self.module.ARGUMENT_SPEC, self.task
        for name in spec.keys() & _SCOPES - given.keys():
            task.value(f"hubspoke_{name}")  # raises for a wrong template
        found = {
            name: task.value(f"_hubspoke_preferred_{name}") or task.value(f"hubspoke_{name}")
            for name in spec.keys() & FROM_VARIABLES
        }
        return {name: value for name, value in found.items() if value}

    def _belongs_elsewhere(self, params: Object) -> bool:
        """Tell whether another host runs this `entry`. One for a cluster that is no host is run by the first host."""
        if not self._has_entry or params["cluster"] == self.task.host:
            return False
        return params["cluster"] in self.task.variables["groups"]["all"] or self.task.host != self.task.batch[0]

    def _presented(self, place: str, result: Object) -> Object:
        """Print the result as lines of text, and return what is left for Ansible to print."""
        console.show(self.task, result_lines(place, result))
        outcomes.record(self._origin, self.task.host, result)
        result.pop(UNLISTED, None)
        if not result.get("failed"):
            return result
        console.show_failure(self.task, failure_lines(place, result))
        return console.brief_failure(self.task, result)
