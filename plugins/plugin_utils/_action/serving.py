"""The base of the action plugins whose modules call `serve`."""

from __future__ import annotations

from dataclasses import asdict

from ...module_utils._kube.resources import Object
from ...module_utils._work.model.rehearsed import HUB_ID, Rehearsed
from .. import _run_store
from .._input.health_scripts import read_health_scripts
from .._input.paths import UserPaths
from .crews import require_parallel, use_crews
from .direct import DirectAction
from .identity import run_identity


class ServingAction(DirectAction):
    """In a real run, tasks share nothing but the hub. Check mode alone leaves its plan in the run's directory."""

    def execute(self, params: Object) -> Object:
        if self.task.is_ours:
            require_parallel(self.task)
        params["_run"] = self.identity(params)
        if params.get("health_scripts"):
            path = self.task.paths.find(params["health_scripts"])
            params["_health_scripts"] = _run_store.once("health-scripts", path, lambda: read_health_scripts(path))
        if not self.task.check_mode:
            return super().execute(params)
        by_hub = params["_rehearsed"] = _run_store.read("rehearsed", params["cluster"]) or {}
        result = super().execute(params)
        if (hub := result.pop(HUB_ID, None)) and not result.get("failed"):
            before = Rehearsed(**by_hub.get(hub, {}))
            if (after := self.rehearsed(before, params, result)) != before:
                _run_store.write("rehearsed", params["cluster"], {**by_hub, hub: asdict(after)})
        return result

    def identity(self, params: Object) -> Object:
        given = params.get("release_info") or {"by": params.get("by")}
        return run_identity(self.task.variables, self.source_directories, given, self.source_directories[1:])

    @property
    def source_directories(self) -> list[str]:
        return UserPaths(self.task.playbook_directories).directories[:1]

    def rehearsed(self, before: Rehearsed, params: Object, result: Object) -> Rehearsed:
        """The plan, after this task in check mode."""
        return before

    @property
    def is_step_of_a_plan(self) -> bool:
        """`check_mode` on one task alone asks a question, and the real tasks around it go their own way."""
        return self.task.is_in_checking_play


use_crews()  # Ansible imports an action in its main process, just before it queues the task
