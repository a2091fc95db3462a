"""Run modules through a host's connection: on a bastion, or for `become`, `async` or another interpreter.

A connection exists only in its host's own worker. So that worker forks a relay, which keeps the connection and runs
modules for the process that has the host's job, until it is told to end.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._kube.resources import Object
from ...module_utils._watchdog import stopping_when
from .. import _run_store
from .._input.validation import plain
from .._jobs import rpc
from .._jobs.model import ModuleRunner, Relay
from . import compat

if TYPE_CHECKING:
    from .action import Action

_CREDENTIAL_VARIABLE = re.compile(r"K8S_AUTH_|KEY|TOKEN|SECRET|PASSW|PROXY", re.IGNORECASE)
# Says what a Python lacks. Any Python can run it, however old.
_PROBE = """
import sys
if sys.version_info < (3, 11):
    print("lacks: is Python %d.%d" % sys.version_info[:2])
else:
    for module, package, oldest in (("urllib3", "urllib3", (2, 2)), ("yaml", "PyYAML", (6,))):
        try:
            version = __import__(module).__version__
        except ImportError:
            print("lacks: has no " + package)
        else:
            if tuple(int(part) for part in version.split(".")[:len(oldest)]) < oldest:
                print("lacks: has " + package + " " + version)
"""


def start_relay(action: Action) -> Relay:
    environment, playbook = _withdrawn_environment(action), os.getppid()
    name = "the controller" if action.is_local else str(plain(action._play_context.remote_addr))
    _run_store.directory()  # whose removal ends the relay
    if action.is_local and not action.chosen_python:  # before the fork, so that an async task's polls have it too
        action.connection_variables["ansible_python_interpreter"] = sys.executable

    def serve() -> None:
        with stopping_when(lambda: rpc.has_run_ended(playbook)):
            runner = _Runner(action, name)
            while True:
                server.answer(runner)

    with rpc.Server() as server:
        return Relay(server.address, rpc.fork(serve), name, action.is_local, action.task.is_async, environment)


def _withdrawn_environment(action: Action) -> dict[str, str]:
    """Take credentials out of the `environment` keyword, which -vvv prints with each command and each async poll."""
    keyword, key = action.environment, [action.task.id, action.task.host]
    # Each attempt of an `until` loop gets the task as the last one has left it.
    withdrawn = (_run_store.read("environment", key) or {}) if action._task.until or action._task.retries else {}
    withdrawn |= {name: text for name, text in keyword.items() if _CREDENTIAL_VARIABLE.search(name)}
    if withdrawn:
        _run_store.write("environment", key, withdrawn)
        action._task.environment = [{name: text for name, text in keyword.items() if name not in withdrawn}]
    return withdrawn


class _Runner(ModuleRunner):
    def __init__(self, action: Action, name: str) -> None:
        self._action, self._name = action, name

    def run_module(self, module: str, options: Object, *, is_async: bool, is_confidential: bool) -> Object:
        try:
            with compat.in_confidence(self._action._connection) if is_confidential else nullcontext():
                result = self._execute(module, options, is_async=is_async)
            is_crash = result.get("failed") and "objects" not in result
            return (is_crash and self._unfit_python()) or result
        except AnsibleConnectionFailure as error:
            remedy = "If that is a bastion, check it and the host's ansible_host, ansible_port and ansible_user."
            if not self._action.task.is_ours:
                remedy += " To reach the cluster from the controller, give the play `connection: local`."
            message = f"Cannot run on {self._name}: {' '.join(str(error).split()).rstrip('.')}. {remedy}"
            return {"changed": False, "unreachable": True, "has_started": False, "msg": message}
        except Exception as error:  # such as a wrong `become` password
            return {"changed": False, "failed": True, "has_started": False, "msg": f"On {self._name}: {error}"}

    def _execute(self, module: str, options: Object, *, is_async: bool) -> Object:
        connection = self._action._connection
        if connection.has_pipelining and not connection.become:  # so that the options are never in a file
            connection.always_pipeline_modules = not is_async
        result = self._action.run_module(module, options, is_async=is_async)
        # These are objects of Ansible's own. The job's warnings have another key until here.
        for name in ("invocation", "exception", "deprecations", "warnings"):
            result.pop(name, None)
        found: Object = plain(result)
        return {"warnings" if name == "job_warnings" else name: value for name, value in found.items()}

    def _unfit_python(self) -> Object | None:
        """Say what the host's Python lacks. An unfit one dies in the module's imports, before our code can say why."""
        python = compat.used_python(self._action)
        if not python:
            return None
        answer = self._action._low_level_execute_command(f"{python} -c {shlex.quote(_PROBE)}")
        faults = re.findall(r"lacks: ([\w. ]+)", answer["stdout"])
        if answer["rc"] in (126, 127):  # the shell's own codes
            faults = ["cannot be started"]
        if not faults:
            return None
        message = (
            f"{python} on {self._name} {' and '.join(faults)}. Modules need Python 3.11 or newer there, with "
            "`pip install 'urllib3>=2.2' 'PyYAML>=6'`. Name that Python in the host's ansible_python_interpreter."
        )
        return {"changed": False, "failed": True, "has_started": False, "msg": message}
