"""The base of every action plugin: run the module's job inside Ansible's worker where that is safe."""

from __future__ import annotations

import gc
import json
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

from ansible import constants

from ...module_utils._call import HUB_IS_DOWN, Call, perform
from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import Report
from ...module_utils._memo import shared
from ...module_utils._watchdog import stopping_when
from ...module_utils._work.inquiry import Inquiry
from ...module_utils._work.unlisted import UNLISTED
from .._input.validation import validated
from .._inventory.connections import resolved
from .._report import outcomes
from .._report.lines import result_lines
from . import console
from .crews import is_orphan
from .guards import refuse_slips
from .internals import Action, is_this_python

if TYPE_CHECKING:
    from .ordinary import OrdinaryModule

_CONNECTIONS = ("hub", "spoke", "rancher")
_ONLY_READING = ("work_history", "work_render", "work_status", "work_validate")


def as_outcome(result: Object) -> Object:
    """Return a result for the fleet's report, in which a hub that is down makes no cluster unreachable."""
    return result | {"reachable": None} if result.get(HUB_IS_DOWN) else result


class DirectAction(Action):
    """A subclass names its module, and may `prepare` on the controller."""

    module: ModuleType
    needs_cluster = True
    adds_to_outcome = False  # of the host's earlier tasks, in the fleet's report
    _is_for_another_host = False

    def act(self) -> Object:
        with stopping_when(is_orphan):
            return self._act()

    def _act(self) -> Object:
        if not shared.clusters:
            gc.freeze()  # a collection would otherwise copy every page that this worker shares with its parent
        params: Object = {}
        try:
            params = self._params()
            if self._is_for_another_host:
                return {"changed": False, "skipped": True, "skip_reason": "The entry is for another cluster"}
            if self.task.is_ours:
                refuse_slips(self.task, writes=self.name not in _ONLY_READING)
            self.prepare(params)
            result = self.execute(params)
        except HubspokeError as error:
            result = {"changed": False, "failed": True, "msg": str(error)}
        except BaseException:  # such as the task's `timeout`; an earlier outcome must not stand for this one
            if self.task.is_ours:
                self._record({"failed": True, "msg": "The task did not finish."})
            raise
        result.pop("has_started", None)
        self.finish(result)
        if failures := outcomes.failures_of(result):
            result["failures"] = failures
        presented = self._presented(self._place(params), result) if self.task.is_ours else result
        presented.pop(HUB_IS_DOWN, None)
        self.task.hide_source()
        return presented

    def prepare(self, params: Object) -> None:
        """Add to the options whatever must be read on the controller."""

    def complete(self, params: Object, ask: Callable[[Object], Object]) -> None:
        """Add to the options whatever the controller must ask the cluster for."""

    def finish(self, result: Object) -> None:
        """Add to the result, however the task has ended."""

    def ask(self, params: Object, question: Object) -> Object:
        """Have the module answer, apart from the task's own job."""
        asked = {**params, "_question": question}
        if self._can_run_here():
            result = perform(self.module.run, Call(asked, self.task.check_mode, False, self.task.environ, print))
        else:
            with self.machine.in_confidence():
                result = self._ordinary().run(asked, lambda _: None)
        if "answer" not in result:
            raise HubspokeError(str(result.get("msg")))
        answer: Object = json.loads(result["answer"])
        return answer

    def _ordinary(self) -> OrdinaryModule:
        from .ordinary import OrdinaryModule  # most runs need none

        if self.machine.is_local and not self.machine.chosen_python:
            self.machine.variables["ansible_python_interpreter"] = sys.executable
        return OrdinaryModule(self.name, self.task, self.machine)

    def execute(self, params: Object) -> Object:
        if self._can_run_here():
            return self.execute_here(params)
        from .ordinary import UnansweredError

        module = self._ordinary()
        try:
            self.complete(params, partial(module.ask, params))
        except UnansweredError as error:
            return error.result
        return module.run(params, self._progress(params))

    def execute_here(self, params: Object) -> Object:
        call = Call(params, self.task.check_mode, self.task.diff, self.task.environ, self._progress(params))

        def job(call: Call, report: Report) -> None:
            self.complete(params, Inquiry(call).answer)
            self.module.run(call, report)

        return perform(job, call)

    @property
    def name(self) -> str:
        return self.module.__name__.rpartition(".")[2]

    def _params(self) -> Object:
        spec = self.module.ARGUMENT_SPEC
        # The action group hands the same module_defaults to every module, whether it touches a spoke or not.
        given = self.task.options(ignored={"cluster", "spoke"} - spec.keys())
        if self.task.is_ours:
            given = self._default_connections(spec.keys() - given.keys()) | given
        given = resolved(self.task.loader, given)
        params = validated(spec, given)
        if params.get("entry"):
            params = validated(spec, {**given, **params["entry"], "entry": None})
            self._is_for_another_host = self._belongs_elsewhere(params["cluster"])
            if params["cluster"] not in (None, self.task.host):
                params["spoke"] = params["spoke"] if "spoke" in given["entry"] else None  # this host's is not its own
        if self.needs_cluster and not params["cluster"]:
            params["cluster"] = self.task.host
            if params["cluster"] in constants.LOCALHOST:
                raise InputError("Set `cluster` to the name of the spoke.")
        if self.machine.is_local:
            for name in filter(params.get, _CONNECTIONS):
                params[name] = self.task.paths.in_connection(params[name])
        return params

    def _default_connections(self, omitted: set[str]) -> Object:
        """A role omits a connection whose variable is unset, and Ansible then drops its module_defaults as well."""
        defaults: Object = {}
        for scope in ("group/hubspoke.k8s.k8s", f"hubspoke.k8s.{self.name}"):
            options = self.task.module_defaults.get(scope) or {}
            options = self.task.templated(options, "`module_defaults`") if isinstance(options, str) else options
            wanted = {name: options[name] for name in _CONNECTIONS if name in omitted and name in options}
            defaults.update(self.task.templated(wanted, "`module_defaults`") if wanted else {})
        return defaults

    def _belongs_elsewhere(self, cluster: str | None) -> bool:
        """An entry for a cluster that is no host is run by the first host, not dropped."""
        host = self.task.variables["inventory_hostname"]
        if cluster in (None, host):
            return False
        return bool(
            cluster in self.task.variables["groups"]["all"] or host != self.task.variables["ansible_play_batch"][0]
        )

    def _can_run_here(self) -> bool:
        if not self.machine.is_local or self.machine.becomes or self.task.is_async:
            return False
        return is_this_python(self.machine.chosen_python)

    def _place(self, params: Object) -> str:
        return params.get("cluster") or (self.task.host if self.needs_cluster else "hub")

    def _progress(self, params: Object) -> Callable[[str], None]:
        return partial(console.show_progress, self.task, self._place(params))

    def _record(self, result: Object) -> None:
        origin = outcomes.Origin(self.task.play_id, self.task.id, self.name)
        (outcomes.amend if self.adds_to_outcome else outcomes.record)(origin, self.task.host, as_outcome(result))

    def _presented(self, place: str, result: Object) -> Object:
        """Our own roles talk to people: lines of text, and no wall of JSON after a failure."""
        if result.pop("unreachable", False):  # Ansible would drop the host without running the report in `always`
            result.update(failed=True, reachable=False)
        console.show(self.task, result_lines(place, result))
        self._record(result)
        result.pop(UNLISTED, None)
        return console.told_failure(self.task, place, result) if result.get("failed") else result
