"""Implement the fleet runner's two steps: prepare each host's job, and run them all at once."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from ansible import constants

from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.resources import Object
from ...module_utils._options import ONLY, names_in
from .. import _run_store
from .._input.validation import plain, validated
from .._jobs.model import FleetRequest, Job, failure_result
from .._report import outcomes
from . import console
from .action import Action
from .controller import run_fleet, start_runner
from .guards import file_of, refuse_slips, require_writable_report
from .operations import OPERATIONS, options_of
from .settings import Settings, agreed_settings, read_settings
from .task import Task
from .works import list_works

_DEFAULT_PARALLEL = 50
_UNFINISHED = "The task did not finish."
_DEPLOYS = ("deploy", "doctor")
_SETS_HUB_UP = (*_DEPLOYS, "take_over")
_WARM_UP_SECONDS = 2
_WORKER_SECONDS = 0.05  # about what Ansible spends on one host's task


@dataclass
class _Host:
    """Carry the job and settings that one host's prepare task has templated."""

    job: Job | None = None
    fault: str = ""  # that fails this host alone
    slips: list[str] = field(default_factory=list)  # mistakes that stop the whole run
    parallel: int = _DEFAULT_PARALLEL
    hub_hash: str = ""
    settings: Settings = field(default_factory=Settings)


def prepare(action: Action, operation: str) -> None:
    """Store this host's job."""
    _run_store.once("runner", _fleet_of(action.task), start_runner)
    _store(action.task, _read(action, action.task, operation))


def prepare_all(action: Action, operation: str) -> bool:
    """Store every host's job, which spares Ansible a worker for each. Return False if they need their own after all."""
    _run_store.once("runner", _fleet_of(action.task), start_runner)
    if not action.can_run_here or not (tasks := action.task.for_batch()):
        return False
    hosts, deadline = [], time.monotonic() + _WARM_UP_SECONDS
    for task in tasks:
        hosts.append(_read(action, task, operation))
        deadline += _WORKER_SECONDS
        if time.monotonic() > deadline:  # slow lookups, which workers would make side by side
            return False
    for task, host in zip(tasks, hosts, strict=True):
        _store(task, host)
    return True


def _store(task: Task, host: _Host) -> None:
    _run_store.delete("result", task.host)
    _run_store.write_bytes("job", [task.play_id, task.host], pickle.dumps(host))


def _read(action: Action, task: Task, operation: str) -> _Host:
    """Template a host's variables. A fault is kept too, so that the runner sees all hosts, and its task reports it."""
    host = _Host()
    is_doctor = operation == "doctor" and task.check_mode
    with _noting(host.slips):
        if operation == "doctor" and not is_doctor:
            raise InputError("The operation doctor needs `check_mode: true`, so that it can write nothing.")
        refuse_slips(task, writes=OPERATIONS[operation].writes)
    with _noting(host.slips):
        host.parallel = _parallel(task)
    with _noting(host.slips):
        if operation in _DEPLOYS:
            host.settings = read_settings(task)
        if operation in _SETS_HUB_UP:
            host.hub_hash = task.value("hubspoke_hub_hash") or ""
        if is_doctor:
            require_writable_report(task)
    try:
        host.job = None if host.slips and not is_doctor else _job(action, task, operation)
    except InputError as error:
        host.fault = str(error)
    return host


@contextmanager
def _noting(slips: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        slips.append(str(error))


def _fleet_of(task: Task) -> str:
    """Name the hosts that one runner serves. Under the free strategy, each has its own."""
    return task.play_id if task.is_in_lockstep else f"{task.play_id} {task.host}"


def _parallel(task: Task) -> int:
    given = task.value("hubspoke_parallel")
    if given is not None and not str(given).isdecimal():
        raise InputError(f"hubspoke_parallel is {str(given)[:40]!r}. Give a whole number of clusters, such as 50.")
    return _DEFAULT_PARALLEL if given is None else int(given)


def _job(action: Action, task: Task, operation: str) -> Job:
    works = None
    if task.host in constants.LOCALHOST:
        raise InputError("Each host must be a cluster. Leave localhost out of the play.")
    options = options_of(task, operation)
    if OPERATIONS[operation].reads_works:
        only = None if options.get("only") is None else validated(ONLY, {"only": options["only"]})["only"]
        works = list_works(task, "hubspoke_works", names_in(only))
    job = action.job(task, OPERATIONS[operation].module, plain(options))
    job.works = works
    return job


def run_all(task: Task, operation: str) -> None:
    """Run the jobs that are stored, and store a result for each of their hosts."""
    hosts: dict[str, _Host] = {}
    with ExitStack() as held:
        try:
            held.enter_context(_run_store.locked("fleet", _fleet_of(task)))
            if hosts := _take_hosts(task):
                request = _request(task, operation, hosts)
                run_fleet(task, _run_store.take("runner", _fleet_of(task))["value"], request)
        except HubspokeError as error:
            console.show_failure(task, f"hub: {error}".splitlines())
            _fail(task, operation, hosts, str(error))
        except BaseException:  # such as the task's `timeout`, perhaps while another host runs the fleet
            _fail(task, operation, hosts or [task.host], _UNFINISHED)
            raise
        finally:
            for job in (one.job for one in hosts.values() if one.job):
                job.close()


def _take_hosts(task: Task) -> dict[str, _Host]:
    """Take the jobs of the task's batch out of the store. There are none if its own host's is gone."""
    hosts: dict[str, _Host] = {}
    if _run_store.read_bytes("job", [task.play_id, task.host]):
        for name in task.batch if task.is_in_lockstep else [task.host]:
            if stored := _run_store.read_bytes("job", [task.play_id, name]):
                hosts[name] = pickle.loads(stored)
                _run_store.delete("job", [task.play_id, name])
    return hosts


def _fail(task: Task, operation: str, hosts: Iterable[str], message: str) -> None:
    """Store a failure for these hosts, so that no earlier outcome stands for this one."""
    origin, failure = outcomes.Origin(task.play_id, task.id, OPERATIONS[operation].module), failure_result(message)
    for host in hosts:
        outcomes.record(origin, host, failure)
        _run_store.write("result", host, {"result": failure, "reports": False})


def run(task: Task, operation: str) -> Object:
    """Return this host's result, having first run the fleet unless another task or host has."""
    run_all(task, operation)
    if not (stored := _run_store.take("result", task.host)):
        _fail(task, operation, [task.host], _UNFINISHED)
        return console.failure(task, task.host, _UNFINISHED)
    result: Object = stored["result"]
    if stored["reports"]:
        result |= _report(task)
    return console.brief_failure(task, result) if result.get("failed") else result


def _report(task: Task) -> Object:
    """Report on the fleet. The role's own task for that is skipped when `when` is false for the first host."""
    from .report import report_fleet

    try:
        report = report_fleet(task, {"path": task.value("hubspoke_report"), "plan": task.value("hubspoke_plan")})
    except HubspokeError as error:
        return console.failure(task, "report", str(error))
    return {name: report[name] for name in report.keys() & {"ansible_stats"}}


def _request(task: Task, operation: str, hosts: dict[str, _Host]) -> FleetRequest:
    forks, is_doctor = int(task.variables["ansible_forks"]), operation == "doctor"
    parallel = min(one.parallel or forks for one in hosts.values())
    request = FleetRequest(
        origin=(task.play_id, task.id, OPERATIONS[operation].module),
        hosts=list(hosts),
        jobs={name: one.job for name, one in hosts.items() if one.job},
        faults={name: one.fault for name, one in hosts.items() if one.fault},
        refusal="" if is_doctor else next((slip for one in hosts.values() for slip in one.slips), ""),
        is_doctor=is_doctor,
        slips={name: one.slips for name, one in hosts.items() if one.slips},
        parallel=parallel,
        throttle=min(task.throttle, parallel),
        forks=forks,
        play_hosts=plain(task.variables["ansible_play_hosts_all"]),
        reports=operation == "deploy" and task.is_in_lockstep and task.batch[0] not in hosts,
    )
    if operation in _SETS_HUB_UP:
        request.hub_hash = next(iter(hosts.values())).hub_hash
    if operation in _DEPLOYS and not request.refusal:
        request.report = None if is_doctor else file_of(task)
        try:
            _plan_rollout(task, request, {name: one.settings for name, one in hosts.items()})
        except InputError as error:
            request.refusal = str(error)
    if is_doctor and not all(job.check_mode for job in request.jobs.values()):
        raise HubspokeError("Both tasks must have the operation doctor, and `check_mode: true`.")
    return request


def _plan_rollout(task: Task, request: FleetRequest, by_host: dict[str, Settings]) -> None:
    """Add stages or batches to the request.

    Hosts outside `--limit` have a say in the settings, so that a limit cannot get around a hold or a stage.
    """
    makes_batches = task.is_in_lockstep and not task.is_in_serial_play
    inventory, batch = task.hosts_without_limit, set(task.batch)
    for host in inventory if makes_batches else ():
        if host not in batch:
            with suppress(InputError):  # that host's own run tells what is wrong
                by_host[host] = read_settings(task.for_host(host))
    settings = agreed_settings(by_host, request.hosts)
    if settings.stages and not makes_batches:
        raise InputError("hubspoke_stages needs a play with the linear strategy and without `serial`.")
    if settings.serial and not (makes_batches or task.is_in_serial_play):
        raise InputError("hubspoke_serial needs a play with the linear strategy, or one that has `serial` itself.")
    if settings.stages or (settings.serial and makes_batches):
        from .stages import plan_rollout  # most runs have none

        plan_rollout(request, settings, inventory, plain(task.variables["groups"]), batch.difference(request.hosts))
