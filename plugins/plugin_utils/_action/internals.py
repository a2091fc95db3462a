"""The only file that touches Ansible's private names. The rest of the collection gets them through these classes."""

from __future__ import annotations

import copy
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from types import SimpleNamespace
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.executor.process.worker import WorkerProcess
from ansible.inventory.manager import IGNORED
from ansible.plugins import strategy as strategies
from ansible.plugins.action import ActionBase
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable
from ansible.plugins.loader import PluginLoader, strategy_loader
from ansible.release import __version__ as core_version
from ansible.template import Templar
from ansible.utils.display import Display
from ansible.utils.path import unfrackpath
from ansible.utils.unsafe_proxy import wrap_var
from ansible.utils.vars import load_extra_vars

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._memo import cached_property
from .._input.extra_vars import restore_survey_text
from .._input.paths import UserPaths, is_inside_collection
from .._input.serial import batch_sizes
from .._input.templating import templating_fault
from .._input.validation import plain
from .templates import evaluated_once

ANSIBLE_PRINTS_ERRORS = hasattr(ActionBase, "finalize_task_arg")  # as text, from ansible-core 2.19
_NEWEST_TESTED = (2, 22)
_AT_ONCE = "hubspoke_at_once"  # a variable of the tasks that crews may serve
_UNTEMPLATED = "hubspoke.k8s/untemplated"
# Before 2.19 the lookup turns text that looks like a Python literal into one; since then the option is deprecated.
_NO_CONVERSION = {"convert_data": False} if core_version.startswith("2.18.") else {}


def _fault(error: Exception) -> str:
    # From ansible-core 2.19, an error knows its place. The lines that follow the place are the source itself.
    place = re.match(r"Origin: (/.+:\d+:\d+)\n", getattr(error, "_formatted_source_context", None) or "")
    return templating_fault(error) + (f", at {place[1]}" if place else "")


def _extra_arguments() -> Sequence[str]:
    return context.CLIARGS.get("extra_vars") or ()


def _inventory_files(source: str) -> Iterator[str]:
    """What Ansible tries to parse of one source."""
    if not os.path.isdir(source):
        yield source
        return
    for name in sorted(os.listdir(source)):
        if not IGNORED.search(os.fsencode(name) if isinstance(IGNORED.pattern, bytes) else name):
            yield from _inventory_files(os.path.join(source, name))


class Task:
    """One task for one host, as the controller sees it."""

    def __init__(self, action: Any, variables: dict[str, Any] | None) -> None:
        self._action, self._task = action, action._task
        self.loader: Any = action._loader
        self.variables = variables or {}
        restore_survey_text(self.variables, _extra_arguments())
        self.id: str = self._task._uuid
        self.check_mode = bool(self._task.check_mode)
        self.diff = bool(self._task.diff)
        self.no_log = bool(self._task.no_log)
        self.run_once = bool(self._task.run_once)
        self.is_async = bool(self._task.async_val)

    @property
    def host(self) -> str:
        return str(plain(self.variables["inventory_hostname"]))

    @property
    def extra_variables(self) -> Mapping[str, Any]:
        """Return the variables that `-e` or a survey has set, not yet templated."""
        variables: Mapping[str, Any] = load_extra_vars(self.loader)
        return variables

    @property
    def play_id(self) -> str:
        return str(self._task.get_play()._uuid)

    @property
    def is_in_checking_play(self) -> bool:
        """Return whether the whole play is in check mode. `ansible_check_mode` tells only of `--check`."""
        return bool(self.variables.get("ansible_check_mode") or (self.check_mode and self._task.get_play().check_mode))

    @property
    def is_in_lockstep(self) -> bool:
        """Otherwise hosts overtake each other, and `run_once` has no effect."""
        return not self._task.get_play().strategy.endswith(("free", "host_pinned"))

    @property
    def can_make_batches(self) -> bool:
        """A play with `serial` makes its own."""
        return self.is_in_lockstep and not any(map(batch_sizes, self._task.get_play().serial or ()))

    @property
    def play_hosts_without_limit(self) -> list[str]:
        play = self._task.get_play()
        found = play.get_variable_manager()._inventory.get_hosts(
            play.hosts, ignore_limits=True, ignore_restrictions=True
        )
        return [str(plain(host.name)) for host in found]

    def values_by_host(self, hosts: Iterable[str], names: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Of each variable, for this host and for those others whose inventory sets it."""
        own = {name: self.variables.get(name) for name in names}
        found = {name: {self.host: self.templated(value, name)} for name, value in own.items()}
        hostvars = self.variables["hostvars"]
        # A variable of the play or a role's parameter outranks the inventory, for every host.
        inherited = [name for name in names if own[name] is None or own[name] == hostvars.raw_get(self.host).get(name)]
        for host in hosts:
            raw = hostvars.raw_get(host)
            for name in (name for name in inherited if name in raw and host != self.host):
                with suppress(AnsibleError):  # that host's own task tells what is wrong
                    found[name][host] = plain(hostvars[host][name])
        return found

    def for_host(self, host: str) -> Task:
        """As it would be for a host that the play does not serve."""
        play, action = self._task.get_play(), copy.copy(self._action)
        manager = play.get_variable_manager()
        variables = manager.get_vars(play=play, host=manager._inventory.get_host(host), task=self._task)
        action._templar = Templar(loader=self.loader, variables=variables)
        return Task(action, variables)

    def options(self, ignored: Container[str] = ()) -> Object:
        args = {name: value for name, value in self._task.args.items() if name not in ignored}
        if faults := [one[_UNTEMPLATED] for one in args.values() if isinstance(one, dict) and _UNTEMPLATED in one]:
            raise InputError("; ".join(faults))
        return args

    @property
    def module_defaults(self) -> Object:
        """By module or group, not yet templated."""
        return {scope: options for one in self._task.module_defaults or () for scope, options in one.items()}

    @cached_property
    def is_ours(self) -> bool:
        """One in the collection's roles or playbooks. Those talk to people; a user's own task returns data."""
        return is_inside_collection(self._task.get_path().rpartition(":")[0])

    @property
    def survives_failure(self) -> bool:
        """Through `ignore_errors` or a `rescue`."""
        step = self._task
        while step is not None and not getattr(step, "rescue", None):
            step = step._parent
        return step is not None or bool(self._task.ignore_errors)

    @cached_property
    def playbook_directories(self) -> list[str]:
        """Once our playbook is imported, only the command line still knows the user's own."""
        playbooks = filter(os.path.isfile, context.CLIARGS.get("args") or ())
        return [os.path.dirname(os.path.abspath(path)) for path in playbooks]

    @cached_property
    def paths(self) -> UserPaths:
        return UserPaths([*self._task.get_search_path(), self.loader.get_basedir(), *self.playbook_directories])

    @cached_property
    def environment_keyword(self) -> dict[str, str]:
        keyword: dict[str, object] = {}
        self._action._compute_environment_string(keyword)
        return {name: str(value) for name, value in plain(keyword).items()}

    @cached_property
    def environ(self) -> dict[str, str]:
        """The process's environment with the task's `environment` keyword over it."""
        return {**os.environ, **self.environment_keyword}

    def unparsed_inventory(self) -> list[str]:
        """The sources that Ansible has skipped, with no more than a warning."""
        manager = self._task.get_play().get_variable_manager()._inventory
        given = (one if "," in one else unfrackpath(one, follow=False) for one in manager._sources if one)
        return [
            str(plain(source))
            for one in given
            for source in _inventory_files(one)
            if source not in manager._inventory.processed_sources
            and (source != "/etc/ansible/hosts" or os.path.exists(source))
        ]

    def names_listed_for(self, host: str, variable: str) -> Iterator[str]:
        """Of the works of another host, as far as they can be templated."""
        hostvars = self.variables["hostvars"]
        for variables in (hostvars.raw_get(host), hostvars[host]):
            with suppress(Exception):  # that host's own task tells what is wrong
                for entry in variables[variable]:
                    with suppress(Exception):
                        yield str(plain(entry["name"]))

    def is_empty_default(self, variable: str) -> bool:
        """Whether the variable is `[]` only because a role's defaults say so: then it is that very list."""
        value, task = self.variables.get(variable), self._task
        if not isinstance(value, list) or value:
            return False
        defaults = [role.get_default_vars() for role in task.get_play().get_roles()]
        if task._role:
            defaults.append(task._role.get_default_vars(dep_chain=task.get_dep_chain()))
        return any(one.get(variable) is value for one in defaults)

    def withdraw_environment(self, names: re.Pattern[str]) -> dict[str, str]:
        """Take these variables out of the `environment` keyword."""
        keyword = self.environment_keyword
        # Kept on the task, because each attempt of an `until` loop gets a new action.
        withdrawn: dict[str, str] = self._task.__dict__.setdefault("_hubspoke_withdrawn", {})
        withdrawn.update((name, text) for name, text in keyword.items() if names.search(name))
        if withdrawn:
            self._task.environment = [{name: text for name, text in keyword.items() if name not in withdrawn}]
        return withdrawn

    def templated(self, value: Any, what: str) -> Any:
        try:
            templated = self._action._templar.template(value)
        except Exception as error:  # ansible-core 2.18 lets a filter's own exception through
            raise InputError(f"{what} cannot be templated: {_fault(error)}") from None
        return plain(templated)

    def rendered(self, path: str, options: Mapping[str, str], what: str) -> Any:
        action = self._action
        lookup = action._shared_loader_obj.lookup_loader.get(
            "ansible.builtin.template", loader=self.loader, templar=action._templar
        )
        variables = {**self.variables, "ansible_search_path": self.paths.directories}
        try:
            (text,) = lookup.run([path], variables=variables, **options, **_NO_CONVERSION)
        except Exception as error:  # as above
            raise InputError(f"{what}: cannot be rendered: {_fault(error)}") from None
        return text

    def decrypted(self, path: str) -> bytes:
        try:
            return bytes(self.loader._get_file_contents(path)[0])  # `get_real_file` would decrypt it to the disk
        except AnsibleError:
            raise InputError(f"{path}: cannot be decrypted. Give the run its vault password.") from None

    def hide_source(self) -> None:
        """From 2.19, a failure prints the task's first line and the two above it, whatever they hold."""
        if ANSIBLE_PRINTS_ERRORS:
            self._task._ds = None


class Machine:
    """Where the task's connection leads: the controller itself, or a bastion."""

    def __init__(self, action: Any, task: Task) -> None:
        self._action, self._task = action, task
        self.is_local = bool(action._connection.transport == "local")
        self.becomes = bool(action._connection.become)

    @property
    def name(self) -> str:
        return "the controller" if self.is_local else str(self._action._play_context.remote_addr)

    @property
    def variables(self) -> dict[str, Any]:
        delegate, own = self._action._task.delegate_to, self._task.variables
        variables: dict[str, Any] = own["ansible_delegated_vars"][delegate] if delegate else own
        return variables

    @cached_property
    def chosen_python(self) -> str:
        """Empty when the user has left it to discovery, which may pick a Python without our libraries."""
        configured = constants.config.get_config_value("INTERPRETER_PYTHON", variables=self.variables)
        chosen = str(self._task.templated(configured, "ansible_python_interpreter"))
        return "" if chosen.startswith("auto") else chosen

    @property
    def used_python(self) -> str:
        """Empty until a module has been sent."""
        return str(self._action._used_interpreter or "").removeprefix("#!")

    @contextmanager
    def in_confidence(self) -> Iterator[None]:
        """At -vvv, a connection would print all that a module returns."""
        settings = self._action._connection._play_context
        before, settings.no_log = settings.no_log, True
        try:
            yield
        finally:
            settings.no_log = before

    def run_module(self, name: str, options: Object, *, is_async: bool) -> Object:
        action = self._action
        is_async = is_async and not action._connection.has_native_async
        if action._connection.has_pipelining and not self.becomes:  # so that the options are never in a file
            action._connection.always_pipeline_modules = not is_async
        result: Object = action._execute_module(
            module_name=name, module_args=options, task_vars=self._task.variables, wrap_async=is_async
        )
        if not is_async:
            action._remove_tmp_path(action._connection._shell.tmpdir)
        return result

    def run_command(self, command: str) -> tuple[int, str]:
        answer = self._action._low_level_execute_command(command)
        return answer["rc"], answer["stdout"]


class Action(ActionBase):
    """A subclass implements `act`."""

    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Object:
        super().run(tmp, task_vars)
        self.task = Task(self, task_vars)
        return self.act()

    def act(self) -> Object:
        raise NotImplementedError

    @cached_property
    def machine(self) -> Machine:
        return Machine(self, self.task)

    @classmethod
    def finalize_task_arg(cls, name: str, value: Any, templar: Any, context: Any) -> Any:
        """Called from ansible-core 2.19, which would quote the source of a failed option. The Task reports it."""
        finalize = super().finalize_task_arg
        restore_survey_text(templar.available_variables, _extra_arguments())

        def evaluate() -> Any:
            try:
                return finalize(name, value, templar, context)
            except AnsibleError as error:
                if type(error).__name__ == "AnsibleValueOmittedError":
                    return type(error)
                return {_UNTEMPLATED: f"`{name}` cannot be templated: {_fault(error)}"}

        if isinstance(result := evaluated_once(value, templar.available_variables, evaluate), type):
            raise result
        return result


class ControllerAction(Action):
    """One that never uses the host's connection."""

    _supports_async = False
    _requires_connection = False


class ConstructedInventory(BaseInventoryPlugin, Constructable, Cacheable):
    def read_options(self, path: str) -> None:
        self._read_config_data(path)

    def composed(self, expression: str, variables: Object) -> Any:
        return self._compose(expression, variables)

    def construct(self, host: str, variables: Object) -> None:
        """Apply `compose`, `groups` and `keyed_groups`."""
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)

    def _compose(self, *args: Any, **kwargs: Any) -> Any:
        """What is made from a cluster's text is no template either."""
        return wrap_var(super()._compose(*args, **kwargs))


class Job:
    """What Ansible would have given to one worker."""

    def __init__(self, queued: tuple[Any, ...], args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.queued, self._args, self._options = queued, args, options

    def prepare_process(self) -> None:
        """As a worker does for itself, but for a process in which many run as threads."""
        getattr(WorkerProcess(*self._args, **self._options), "_detach", _nothing)()
        set_handler, loading, load = signal.signal, threading.RLock(), PluginLoader.get_with_context

        def in_main_thread(number: Any, handler: Any) -> Any:
            return set_handler(number, handler) if threading.current_thread() is threading.main_thread() else None

        def one_at_a_time(*args: Any, **options: Any) -> Any:  # or a thread may get a half-imported plugin
            with loading:
                return load(*args, **options)

        signal.signal, PluginLoader.get_with_context = in_main_thread, one_at_a_time  # type: ignore[assignment]

    def run(self) -> None:
        """Ansible's own worker, with its own copy of all that it changes."""
        worker = WorkerProcess(*self._args, **self._options)
        task = worker._task.copy(exclude_parent=True)
        task._parent = worker._task._parent
        worker._task, worker._host = task, copy.copy(worker._host)
        worker._detach, worker._new_stdin = _nothing, None
        worker.run()


def _nothing() -> None:
    """In place of what a process does once."""


class Queueing:
    """The hosts of one task that wait for a crew, in Ansible's main process."""

    def __init__(self, strategy: Any, parallel: int) -> None:
        self._strategy, self.parallel = strategy, parallel
        self.iterator: Any = None
        self.jobs: list[Job] = []
        self.results: list[Any] = []

    def add(self, *queued: Any) -> None:
        """Ansible books the host as it always does, but what it starts is no process."""

        def note(*args: Any, **options: Any) -> object:
            self.jobs.append(Job(queued, args, options))
            return SimpleNamespace(start=_nothing, close=_nothing, is_alive=_nothing, exitcode=0, pid=None)

        strategies.WorkerProcess = note
        try:
            strategies.StrategyBase._queue_task(self._strategy, *queued)
        finally:
            strategies.WorkerProcess = WorkerProcess

    def start(self, process: BaseProcess) -> None:
        with Display()._lock:  # or it may be held in the child for ever
            process.start()

    def take_results(self) -> bool:
        """False once Ansible wants to end."""
        self.results += self._strategy._process_pending_results(self.iterator)
        return not self._strategy._tqm._terminated

    @property
    def done(self) -> int:
        return len(self.jobs) - len(self.unreported(self.jobs))

    @property
    def failed(self) -> int:
        return sum(one.utr.failed if hasattr(one, "utr") else one.is_failed() for one in self.results)

    def unreported(self, jobs: Sequence[Job]) -> list[Job]:
        return [job for job in jobs if job.queued[0].name in self._strategy._blocked_hosts]

    def hand_to_workers(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._strategy._pending_results -= 1
            strategies.StrategyBase._queue_task(self._strategy, *job.queued)


def _parallel(task: Any, variables: Object, loader: Any) -> int:
    """How many clusters a crew may serve at once. 0 if this host needs a worker, which also tells of any fault."""
    is_plain = not (task.delegate_to or task.become or task.throttle or task.timeout or task.run_once or task.loop)
    if not (is_plain and _AT_ONCE in variables and task.action.startswith("hubspoke.k8s.work_")):
        return 0
    chosen = constants.config.get_config_value("INTERPRETER_PYTHON", variables=variables)
    given = [variables[_AT_ONCE], variables.get("ansible_connection", task.connection), variables.get("ansible_become")]
    try:
        parallel, connection, becomes, python = Templar(loader=loader, variables=variables).template([*given, chosen])
        is_here = connection in ("local", "ansible.builtin.local") and not becomes and is_this_python(str(python))
        return max(int(parallel), 0) if is_here else 0
    except Exception:
        return 0


def is_this_python(chosen: str) -> bool:
    # Two virtual environments link to one binary, so the directory counts as well.
    is_same = all(name(chosen) == name(sys.executable) for name in (os.path.dirname, os.path.realpath))
    return not chosen or chosen.startswith("auto") or is_same


_idle: dict[str, Callable[[str, str], bool]] = {}
_meanwhile: list[Callable[[], object]] = []


def drop_tasks(variable: str, is_idle: Callable[[str, str], bool]) -> None:
    """A task with this variable gets no worker and no line for a host that is idle at its value. It would only skip."""
    _idle[variable] = is_idle


def while_workers_run(prepare: Callable[[], object]) -> None:
    """Give the main process something to do, once, in place of waiting."""
    _meanwhile.append(prepare)


def intercept_workers(serve: Callable[[Queueing], None]) -> None:
    """The linear strategy queues a task for each host, and then waits for all. Between the two, `serve` runs.

    Ansible has no other way to give each host its own result without a process for each. Under a release that this
    was not tested with, or another strategy, every host gets a worker.
    """
    linear: Any = strategy_loader.get("ansible.builtin.linear", class_only=True)
    if tuple(map(int, core_version.split(".")[:2])) > _NEWEST_TESTED or linear is None:
        return
    waiting: dict[int, Queueing] = {}

    def queue_task(strategy: Any, host: Any, task: Any, variables: Object, play_context: Any) -> None:
        if any(name in variables and is_idle(host.name, str(variables[name])) for name, is_idle in _idle.items()):
            strategy._blocked_hosts.pop(host.name, None)
        elif type(strategy) is linear and (parallel := _parallel(task, variables, strategy._loader)):
            queueing = waiting.setdefault(id(strategy), Queueing(strategy, parallel))
            queueing.parallel = min(queueing.parallel, parallel)
            queueing.add(host, task, variables, play_context)
        else:
            strategies.StrategyBase._queue_task(strategy, host, task, variables, play_context)

    def wait(strategy: Any, iterator: Any) -> list[Any]:
        if queueing := waiting.pop(id(strategy), None):
            queueing.iterator = iterator
            serve(queueing)
        while _meanwhile:
            _meanwhile.pop()()
        return [
            *(queueing.results if queueing else ()),
            *strategies.StrategyBase._wait_on_pending_results(strategy, iterator),
        ]

    linear._queue_task, linear._wait_on_pending_results = queue_task, wait
