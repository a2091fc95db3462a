"""Reports on the whole fleet from what this run's tasks found. It asks no server."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._kube.resources import Object
from ..plugin_utils import _output, _run_store
from ..plugin_utils._fleet import fleet_of, table_lines
from ..plugin_utils._validation import plain


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        outcomes = {host: _run_store.read("outcome", host) for host in plain(variables["ansible_play_hosts_all"])}
        if not self._is_last_word(outcomes, variables):
            return {"changed": False}
        fleet = fleet_of(outcomes)
        with _run_store.locked("reported", ""):  # without run_once, every host gets here
            if _run_store.read("reported", "") != fleet:
                _run_store.write("reported", "", fleet)
                _output.show(self._task, table_lines(fleet, is_plan=self._task.check_mode))
        return {"changed": False, "fleet": fleet}

    def _is_last_word(self, outcomes: dict[str, Object | None], variables: dict[str, Any]) -> bool:
        """Every host has finished, or this batch has failed and no other will start."""
        has_failed = any((outcomes[host] or {"failed": True})["failed"] for host in variables["ansible_play_batch"])
        has_lost_hosts = len(variables["ansible_play_hosts"]) < len(outcomes)
        is_stopping = self._task.run_once and (has_failed or has_lost_hosts)
        return is_stopping or all(outcomes[host] for host in variables["ansible_play_hosts"])
