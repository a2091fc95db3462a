"""Build the fleet's status: the one structure behind the table, the report files and AWX's artifacts."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._hub.api import DEFAULT_PROJECT
from ...module_utils._hub.pauses import WHOLE_CLUSTER
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.changes import UNLISTED
from ...module_utils._model.check import CheckState
from .outcomes import causes_of, failures_of

_DNS_LABEL = re.compile(r"[a-z0-9-]+")


@dataclass(frozen=True)
class Cause:
    """A cause is one problem of a cluster or of one of its works."""

    work: str  # empty for the cluster's own
    text: str
    is_failure: bool  # it failed the host, so the host's task has printed it


@dataclass(frozen=True)
class Cluster:
    """This holds one cluster's status as the reports show it."""

    name: str
    state: str
    checked: str
    error: str
    works: list[Object]
    rolled_back: dict[str, int]
    causes: list[Cause]
    pauses: list[Object]
    unpublished: list[str]
    deferred: str
    rollout: Object
    rollbacks: list[Object]
    held: list[str]
    stopped_rollouts: dict[str, str]
    compared_project: str
    checks: list[Object]

    def as_data(self) -> Object:
        return {**vars(self), "causes": [{"work": one.work, "text": one.text} for one in self.causes]}

    def blames(self, work: Object) -> bool:
        is_named = any(cause.work == work["name"] and cause.is_failure for cause in self.causes)
        return self.state == "failed" and is_named

    def checks_note(self, work: Object) -> str:
        """Say that the release which a work is in has not passed its checks."""
        own = {one["state"] for one in self.checks if one["project"] == project_of(work)}
        if self.rolled_back or own <= {CheckState.PASSED}:
            return ""
        return "check failed" if CheckState.FAILED in own else "not checked"

    @property
    def is_paused(self) -> bool:
        return any(pause["work"] == WHOLE_CLUSTER and not pause.get("own_works_only") for pause in self.pauses)


@dataclass(frozen=True)
class Unlisted:
    """This names a cluster that the hub has and the inventory does not, with its works."""

    name: str
    works: list[str]


def unlisted_of(outcomes: Mapping[str, Object | None]) -> list[Unlisted]:
    found = {
        one["name"]: Unlisted(**one) for outcome in outcomes.values() for one in (outcome or {}).get(UNLISTED) or ()
    }
    return list(found.values())


def fleet_of(outcomes: Mapping[str, Object | None], *, is_status: bool) -> list[Cluster]:
    return [_cluster(name, outcome or {}, is_status) for name, outcome in outcomes.items()]


def _cluster(name: str, outcome: Object, is_status: bool) -> Cluster:
    is_served = any(outcome.get(name) is not None for name in ("works", "checked"))
    state = "failed" if outcome.get("failed") else "ok" if is_served else "skipped"
    checked, works = outcome.get("checked") or "none", outcome.get("works") or []
    failures = [Cause(one.work, one.text, is_failure=True) for one in causes_of(outcome)]
    told = [one["text"] for one in failures_of(outcome)] + [one.text for one in failures]
    minds_health, rollbacks = is_status or checked == "healthy", outcome.get("rollbacks") or []
    return Cluster(
        name=name,
        state="unreachable" if outcome.get("reachable") is False else state,
        checked=checked,
        error=outcome.get("msg") or "",
        works=works,
        rolled_back=outcome.get("rolled_back") or {},
        causes=failures + [cause for work in works for cause in _other_causes(work, told, minds_health)],
        pauses=outcome.get("pauses") or [],
        unpublished=outcome.get("unpublished") or [],
        deferred=outcome.get("deferred") or "",
        rollout=outcome.get("rollout") or {},
        rollbacks=rollbacks,
        held=sorted({*(outcome.get("held") or ()), *(name for one in rollbacks for name in one["held"])}),
        stopped_rollouts=outcome.get("stopped_rollouts") or {},
        compared_project=outcome.get("compared_project") or DEFAULT_PROJECT,
        checks=outcome.get("checks") or [],
    )


def _other_causes(work: Object, told: list[str], minds_health: bool) -> list[Cause]:
    """List a work's problems that are not reported yet. Its status may repeat a failure of the sync."""
    untold = [problem for problem in work["problems"] if not any(problem in text for text in told)]
    if untold and work["applied"] and work["available"] and work.get("health") != "failed":
        is_desired = minds_health and untold == work["problems"]
        more = f" (and {len(untold) - 1} more)" if len(untold) > 1 else ""
        untold = [f"not healthy yet: {untold[0]}{more}"] if is_desired else []
    return [Cause(work["name"], text, is_failure=False) for text in untold]


def project_of(work: Object) -> str:
    return work.get("project") or DEFAULT_PROJECT


def running_note(work: Object) -> str:
    """Say that the spoke runs an earlier release, or return "" if it runs the one published."""
    running = work.get("running")
    return "the earlier release runs" if running and running != work.get("revision") else ""


def rollback_note(cluster: Cluster, work: Object) -> str:
    """Say that this run has rolled a work back, or that an earlier one has."""
    if work["name"] in cluster.rolled_back:
        return f"rolled back to release {work['release']}" if work.get("release") else "rolled back"
    undone = [one["release"] for one in cluster.rollbacks if work["name"] in one["works"]]
    return f"release {undone[-1]} was rolled back" if undone else ""


def waited_for(fleet: list[Cluster]) -> str:
    return ", ".join(sorted({cluster.checked for cluster in fleet if cluster.works}) or ["none"])


def stats_of(fleet: list[Cluster]) -> Object:
    """Return the fleet's status as set_stats does: a key per cluster, since AWX's job slices overwrite equal keys."""
    return {"data": {_variable(one.name): one.as_data() for one in fleet}, "per_host": False, "aggregate": False}


def _variable(cluster: str) -> str:
    """Make a valid variable name that no other cluster has."""
    suffix = "" if _DNS_LABEL.fullmatch(cluster) else "_" + hashlib.sha256(cluster.encode()).hexdigest()[:8]
    return f"hubspoke_fleet_{re.sub(r'[^A-Za-z0-9]', '_', cluster)}{suffix}"
