"""Reports on the whole fleet from what this run's tasks found. It asks no server."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._kube.errors import HubspokeError
from ..module_utils._kube.resources import Object
from ..modules.fleet_report import ARGUMENT_SPEC
from ..plugin_utils import _output, _run_store
from ..plugin_utils._fleet import fleet_of, stats_of
from ..plugin_utils._fleet_table import table_lines
from ..plugin_utils._paths import UserPaths
from ..plugin_utils._validation import plain, validated

# The action group hands these module_defaults to every module.
_GROUP_DEFAULTS = ("hub", "spoke", "cluster")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        given = {name: value for name, value in self._task.args.items() if name not in _GROUP_DEFAULTS}
        try:
            return self._report(validated(ARGUMENT_SPEC, given), task_vars or {})
        except HubspokeError as error:
            return {"changed": False, "failed": True, "msg": str(error)}

    def _report(self, params: Object, variables: dict[str, Any]) -> Object:
        outcomes = {host: _run_store.read("outcome", host) for host in plain(variables["ansible_play_hosts_all"])}
        if not self._is_last_word(outcomes, variables):
            return {"changed": False}
        is_status = any(outcome["is_status"] for outcome in outcomes.values() if outcome)
        fleet = fleet_of(outcomes, is_status=is_status)
        is_plan = self._task.check_mode and not is_status
        with _run_store.locked("reported", ""):  # without run_once, every host gets here
            if _run_store.read("reported", "") != fleet:
                _run_store.write("reported", "", fleet)
                _output.show(self._task, ["Check mode: nothing was written."] if is_plan else table_lines(fleet))
        if params["path"]:
            self._write(params["path"], fleet)
        return {"changed": False, "fleet": fleet, **({} if is_plan else {"ansible_stats": stats_of(fleet)})}

    def _write(self, given: str, fleet: list[Object]) -> None:
        from ..plugin_utils._fleet_file import check_extension, write_report  # most runs write no file

        path = Path(UserPaths.of_task(self._task, self._loader).destination(given))
        check_extension(path)
        if not self._task.check_mode:
            write_report(path, fleet)

    def _is_last_word(self, outcomes: dict[str, Object | None], variables: dict[str, Any]) -> bool:
        """Every host has finished, or this batch has failed and no other will start."""
        has_failed = any((outcomes[host] or {"failed": True})["failed"] for host in variables["ansible_play_batch"])
        has_lost_hosts = len(variables["ansible_play_hosts"]) < len(outcomes)
        is_stopping = self._task.run_once and (has_failed or has_lost_hosts)
        return is_stopping or all(outcomes[host] for host in variables["ansible_play_hosts"])
