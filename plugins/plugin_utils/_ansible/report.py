"""Report on the whole fleet from what this run's tasks have found. It asks no server."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from .. import _run_store
from .._input.validation import plain
from .._report.fleet import Cluster, fleet_of, stats_of, unlisted_of
from .._report.formats import PLAN, REPORT
from .._report.outcomes import of_hosts
from .._report.table import plan_lines, table_lines
from . import console
from .task import Task


def report_fleet(task: Task, params: Object) -> Object:
    """Print the table and write the files, once for all hosts that get here. Return the task's result."""
    with _run_store.locked("report", ""):
        outcomes = of_hosts(task.play_id, plain(task.variables["ansible_play_hosts_all"]))
        is_status = any(outcome["module"] == "work_status" for outcome in outcomes.values() if outcome)
        fleet = fleet_of(outcomes, is_status=is_status)
        is_plan = task.check_mode and not is_status
        finished = _finished(task, fleet)
        plan_id = _plan_id(outcomes) if is_plan and finished else ""
        key = [task.id, params, [one.as_data() for one in finished or fleet]]
        if not _run_store.read("reported", key):
            if finished:
                unlisted = unlisted_of({one.name: outcomes[one.name] for one in finished})
                console.show(task, _plan_lines(finished, outcomes) if is_plan else table_lines(finished, unlisted))
                console.show(task, [f"Plan id: {plan_id}"] * bool(plan_id))
            # Also before the end, so that a run that is cut short leaves no earlier run's report.
            if params["path"] or params["plan"]:
                try:
                    _write(task, params, outcomes, is_status=is_status)
                except InputError as error:  # a report stops no rollout, and a refused run has said why already
                    if finished and not all(one.error == str(error) for one in finished):
                        raise
            _run_store.write("reported", key, "done")
    if not finished:
        return {"changed": False}
    stats = {} if is_plan else {"ansible_stats": stats_of(finished)}
    if plan_id:
        stats = {"ansible_stats": {"data": {"hubspoke_plan_id": plan_id}, "per_host": False, "aggregate": False}}
    return {"changed": False, "fleet": [one.as_data() for one in fleet], **stats}


def _plan_lines(fleet: list[Cluster], outcomes: dict[str, Object | None]) -> list[str]:
    from .._report.plan import risk_lines  # only check mode needs it

    return [*risk_lines({one.name: outcomes[one.name] for one in fleet}), *plan_lines(fleet)]


def _plan_id(outcomes: dict[str, Object | None]) -> str:
    from .._report.identity import identity_of  # only check mode needs it

    return identity_of(outcomes).id


def _write(task: Task, params: Object, outcomes: dict[str, Object | None], *, is_status: bool) -> None:
    from .._report.files import write_file  # most runs write no file

    for kind, is_due in ((REPORT, not task.check_mode), (PLAN, task.check_mode and not is_status)):
        if params[kind.option]:
            path = Path(task.paths.destination(params[kind.option]))
            kind.require_known_format(path)
            if is_due:
                write_file(kind, path, outcomes, is_status=is_status)


def _finished(task: Task, fleet: list[Cluster]) -> list[Cluster]:
    """Return the clusters to report on now: all of them after the last batch, and none before."""
    if not task.is_in_lockstep:  # nothing tells which host will be the last to get here
        return [cluster for cluster in fleet if cluster.name == task.host]
    # Failed hosts have left both lists.
    batch, remaining = task.batch, plain(task.variables["ansible_play_hosts"])
    seen = {*batch, *(_run_store.read("batches", task.play_id) or ())}
    _run_store.write("batches", task.play_id, list(seen))
    is_stopping = not batch or (task.run_once and len(remaining) < len(fleet))
    return fleet if is_stopping or seen.issuperset(remaining) else []
