"""Reports on the whole fleet from what this run's tasks found. It asks no server."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._kube.errors import HubspokeError, InputError
from ..module_utils._kube.resources import Object
from ..modules.fleet_report import ARGUMENT_SPEC
from ..plugin_utils import _outcomes, _output, _run_store
from ..plugin_utils._audience import is_our_task
from ..plugin_utils._fleet import check_extension, fleet_of, stats_of
from ..plugin_utils._fleet_table import table_lines
from ..plugin_utils._paths import UserPaths
from ..plugin_utils._validation import plain, validated

_UNORDERED_STRATEGIES = ("free", "host_pinned")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        try:
            return self._report(validated(ARGUMENT_SPEC, self._task.args), task_vars or {})
        except HubspokeError as error:
            failure = {"changed": False, "failed": True, "msg": str(error)}
            return _output.told_failure(self._task, "report", failure) if is_our_task(self._task) else failure

    def _report(self, params: Object, variables: dict[str, Any]) -> Object:
        # Without run_once, every host gets here.
        with _run_store.locked("report", ""):
            outcomes = _outcomes.of_hosts(self._task, plain(variables["ansible_play_hosts_all"]))
            is_status = any(outcome["module"] == "work_status" for outcome in outcomes.values() if outcome)
            fleet = fleet_of(outcomes, is_status=is_status)
            is_plan = self._task.check_mode and not is_status
            finished = self._finished(fleet, variables)
            key = [self._task._uuid, params, finished or fleet]
            if not _run_store.read("reported", key):
                if finished:
                    _output.show(self._task, ["Check mode: nothing was written."] if is_plan else table_lines(finished))
                # Also before the end, so that a run that is cut short leaves no earlier run's report.
                if params["path"]:
                    with nullcontext() if finished else suppress(InputError):  # a report stops no rollout
                        self._write(params["path"], fleet)
                _run_store.write("reported", key, "done")
        if not finished:
            return {"changed": False}
        return {"changed": False, "fleet": fleet, **({} if is_plan else {"ansible_stats": stats_of(finished)})}

    def _write(self, given: str, fleet: list[Object]) -> None:
        from ..plugin_utils._fleet_file import write_report  # most runs write no file

        path = Path(UserPaths.of_task(self._task, self._loader).destination(given))
        check_extension(path)
        if not self._task.check_mode:
            write_report(path, fleet)

    def _finished(self, fleet: list[Object], variables: dict[str, Any]) -> list[Object]:
        """The clusters to report on now: all of them after the last batch, and none before."""
        play = self._task.get_play()
        if play.strategy.endswith(_UNORDERED_STRATEGIES):  # nothing tells which host will be the last to get here
            return [cluster for cluster in fleet if cluster["name"] == variables["inventory_hostname"]]
        # Failed hosts have left both lists.
        batch, remaining = plain(variables["ansible_play_batch"]), plain(variables["ansible_play_hosts"])
        seen = {*batch, *(_run_store.read("batches", play._uuid) or ())}
        _run_store.write("batches", play._uuid, list(seen))
        is_stopping = not batch or (self._task.run_once and len(remaining) < len(fleet))
        return fleet if is_stopping or seen.issuperset(remaining) else []
