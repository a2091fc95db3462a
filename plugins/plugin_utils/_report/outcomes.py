"""Record each host's outcome in this run, for the fleet report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import HUB_IS_DOWN, UNLISTED, Failure, folded
from ...module_utils._model.approval import PLANNED
from .. import _run_store

_FACTS = (
    *("changed", "failed", "msg", "failures", "warnings", "reachable"),
    *("works", "checked", "rolled_back", "pauses", "unpublished", "plan", "deferred", "rollout", UNLISTED),
    *("rollbacks", "held", "stopped_rollouts", "compared_project", "checks", "pins", PLANNED),
)


@dataclass(frozen=True)
class Origin:
    """Identify the task that an outcome comes from."""

    play: str
    task: str
    module: str


def failures_of(result: Object) -> list[Object]:
    """List a result's failures. One that names no work, such as a wrong option or a dead bastion, is the cluster's."""
    if result.get("failures") or not (result.get("failed") or result.get("unreachable")):
        return list(result.get("failures") or ())
    return [{"work": "", "object": "", "text": str(result.get("msg") or "The task failed.")}]


def causes_of(result: Object) -> list[Failure]:
    return folded(Failure(one["text"], one["work"], one["object"]) for one in failures_of(result))


def completed(result: Object, *, is_ours: bool) -> Object:
    """Give a job's result the form that a task returns."""
    result = {name: value for name, value in result.items() if name != "has_started"}
    if failures := failures_of(result):
        result["failures"] = failures
    if is_ours and result.pop("unreachable", False):  # Ansible would drop the host, and skip the report in `always`
        result.update(failed=True, reachable=False)
    return result


def record(origin: Origin, host: str, result: Object) -> None:
    if result.get("failed") or not result.keys().isdisjoint(("works", "checked", "rollout", "skipped")):
        # A hub that is down makes no cluster unreachable.
        facts = {name: result.get(name) for name in _FACTS} | ({"reachable": None} if result.get(HUB_IS_DOWN) else {})
        _run_store.write("outcome", host, facts | asdict(origin))
        return
    # A second try mends a failure. The next item of a loop does not.
    earlier = _run_store.read("outcome", host)
    if earlier and earlier["module"] == origin.module and earlier["task"] != origin.task:
        _run_store.take("outcome", host)


def of_hosts(play: str, hosts: Iterable[str]) -> dict[str, Object | None]:
    """Return this play's outcomes. Only a play that has looked at nothing gets those of earlier plays."""
    found = {host: _run_store.read("outcome", host) for host in hosts}
    fresh = {host: one for host, one in found.items() if one and one["play"] == play}
    return {host: (fresh or found).get(host) for host in found}
