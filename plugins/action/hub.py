"""Runs the hub module in the worker, for one host or for many that share a hub."""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module

from ..module_utils._kube.errors import InputError
from ..module_utils._kube.resources import Object
from ..module_utils._options import ONLY, RELEASE_INFO
from ..module_utils._work.model.budget import Budget
from ..modules import hub
from ..plugin_utils import _run_store
from ..plugin_utils._action.crews import require_parallel
from ..plugin_utils._action.direct import DirectAction, as_outcome
from ..plugin_utils._action.files import file_of
from ..plugin_utils._action.identity import told_info
from ..plugin_utils._action.internals import while_workers_run
from ..plugin_utils._input.validation import plain, validated
from ..plugin_utils._scheduling import scheduled
from ..plugin_utils._scoping import require_known_works
from ..plugin_utils._sources.helm.view import Ask


class ActionModule(DirectAction):
    module = hub
    needs_cluster = False

    def prepare(self, params: Object) -> None:
        """Refuse now what would otherwise fail at the end of the run, or inside Ansible with a traceback."""
        if not self._opens_playbook(params):
            return
        require_parallel(self.task)
        Budget.of(self._variable("hubspoke_max_deletions"))
        told_info(
            validated(RELEASE_INFO, {"release_info": self._variable("hubspoke_release_info")})["release_info"] or {}
        )

    def complete(self, params: Object, ask: Ask) -> None:
        if self._opens_playbook(params):
            scheduled(self.task, ask, searches=False)
            require_known_works(self.task, params | validated(ONLY, {"only": self._variable("hubspoke_only")}), ask)

    def execute(self, params: Object) -> Object:
        if self._opens_playbook(params) and self.task.is_in_lockstep:
            return self._for_the_fleet(super().execute(params))
        # One host goes first, or the others would use CRDs that it is still installing.
        key = [self.task.play_id, params, self.task.check_mode]
        with _run_store.locked("hub", key):
            if not _run_store.read("hub", key):
                _run_store.write("hub", key, "begun")
                return super().execute(params)
        result = super().execute(params)
        if self.task.check_mode and self.task.is_ours:  # the first host has shown this plan
            result.update(changed=False, objects=[], counts={}, diff=[])
        return result

    def _opens_playbook(self, params: Object) -> bool:
        return self.task.is_ours and self.task.run_once and params["state"] == "present"

    def _variable(self, name: str) -> object:
        try:
            return self.task.templated(self.task.variables.get(name), name)
        except InputError:  # it may use a variable that is set later; whatever needs it then will tell
            return None

    def _for_the_fleet(self, result: Object) -> Object:
        """If this task fails, Ansible fails every host and runs no report."""
        if result.get("has_started") is False and len(self.task.variables["ansible_play_batch"]) > 1:
            warning = (
                f"The hub's set-up was not checked: it runs through {self.task.host}'s bastion, which cannot be used. "
                f"If the hub is new, run again with --limit '!{self.task.host}'."
            )
            return {"changed": False, "warnings": [warning]}
        if (result.get("failed") or result.get("unreachable")) and (file := file_of(self.task)):
            from ..plugin_utils._report.files import write_file

            failure = result | {"failed": True} | ({"reachable": False} if result.get("unreachable") else {})
            outcomes = dict.fromkeys(plain(self.task.variables["ansible_play_hosts_all"]), as_outcome(failure))
            with suppress(InputError):  # the hub's failure stands
                write_file(*file, outcomes)
        return result


while_workers_run(lambda: import_module("..module_utils._work.commands", __package__))  # the next task needs it
