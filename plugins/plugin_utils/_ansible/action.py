"""Provide the base class of every action plugin."""

from __future__ import annotations

import hmac
import multiprocessing
import os
import sys
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._kube.resources import Object
from ...module_utils._memo import cached_property
from .. import _run_store
from .._input.extra_vars import restore_survey_text
from .._input.paths import UserPaths
from .._input.validation import plain
from .._jobs.model import Job
from . import compat
from .task import UNTEMPLATED, Task, fault_of

_AWX_VARIABLES = ("awx_job_id", "awx_user_name", "awx_project_revision", "awx_job_scm_branch", "awx_project_scm_branch")


class Action(ActionBase):
    """Attach an action to the run store and describe its job. A subclass implements `act`."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        # Python draws `authkey` at random in Ansible's main process, and every worker inherits it.
        key = hmac.digest(bytes(multiprocessing.current_process().authkey), b"hubspoke", "sha256")
        _run_store.attach(_run_store.Access(os.path.join(plain(constants.DEFAULT_LOCAL_TMP), "hubspoke"), key))
        self.task = Task(self._task, self._loader, self._templar, task_vars or {})
        result = self.act()
        compat.hide_source(self._task)  # `async`, `until` and `failed_when` can fail a task after this
        return result

    def act(self) -> Object:
        raise NotImplementedError

    def job(self, task: Task, module: str, options: Object, *, may_be_remote: bool = True) -> Job:
        """Describe a module's job for the task's host. Where it cannot run on the controller, start the relay."""
        job = Job(
            module=module,
            host=task.host,
            options=options,
            check_mode=task.check_mode,
            diff=task.diff,
            environment=self.environment,
            paths=task.paths,
            project_directory=UserPaths(task.playbook_directories).directories[0],
            awx={name: str(plain(task.variables[name])) for name in _AWX_VARIABLES if task.variables.get(name)},
            task_id=task.id,
            play_id=task.play_id,
            is_ours=task.is_ours,
            is_in_checking_play=task.is_in_checking_play,
        )
        if may_be_remote and not self.can_run_here:
            from .relay import start_relay  # most runs need none

            job.relay = start_relay(self)
        return job

    def run_module(self, module: str, options: Object, *, is_async: bool) -> Object:
        """Run one of the collection's modules through the host's connection."""
        is_async = is_async and not self._connection.has_native_async
        result: Object = self._execute_module(
            module_name=f"hubspoke.k8s.{module}",
            module_args=options,
            task_vars=self.task.variables,
            wrap_async=is_async,
        )
        if not is_async:
            self.cleanup(force=True)
        return result

    @cached_property
    def environment(self) -> dict[str, str]:
        """Return the task's `environment` keyword."""
        keyword: dict[str, object] = {}
        self._compute_environment_string(keyword)
        return {name: str(value) for name, value in plain(keyword).items()}

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    @property
    def connection_variables(self) -> dict[str, Any]:
        delegate, own = self._task.delegate_to, self.task.variables
        variables: dict[str, Any] = own["ansible_delegated_vars"][delegate] if delegate else own
        return variables

    @cached_property
    def chosen_python(self) -> str:
        """Return the host's Python, or nothing if that is left to discovery, which may pick one that lacks PyYAML."""
        configured = constants.config.get_config_value("INTERPRETER_PYTHON", variables=self.connection_variables)
        chosen = str(self.task.templated(configured, "ansible_python_interpreter"))
        return "" if chosen.startswith("auto") else chosen

    @cached_property
    def can_run_here(self) -> bool:
        if not self.is_local or self._connection.become or self.task.is_async:
            return False
        # Two virtual environments link to one binary, so the directory counts as well.
        chosen = self.chosen_python
        return not chosen or all(name(chosen) == name(sys.executable) for name in (os.path.dirname, os.path.realpath))

    @classmethod
    def finalize_task_arg(cls, name: str, value: Any, templar: Any, context: Any) -> Any:
        """Template an option. Ansible's own report of a failure would quote its source, which may hold a Secret."""
        restore_survey_text(templar.available_variables, compat.command_line("extra_vars"))
        try:
            return super().finalize_task_arg(name, value, templar, context)
        except AnsibleError as error:
            if type(error).__name__ == "AnsibleValueOmittedError":
                raise
            return {UNTEMPLATED: f"`{name}` cannot be templated: {fault_of(error)}"}
