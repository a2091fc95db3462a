"""Convert a cluster's part of a plan to and from the JSON that plan files and the hub hold."""

from __future__ import annotations

from typing import Any

from .._kube.resources import Object
from .._model.approval import ClusterPlan

FORMAT = 1


def as_stored(plan: ClusterPlan) -> Object:
    return {
        "operation": plan.operation,
        "project": plan.project,
        "hub": plan.hub,
        "spoke": plan.spoke,
        "releases": {project: list(numbers) for project, numbers in plan.releases.items()},
        "approvals": plan.approvals,
        "running": dict(plan.running),
        "content": dict(plan.content),
        "settings": plan.settings,
        "changing": list(plan.changing),
        "adopts": list(plan.adopts),
        "deletes": list(plan.deletes),
        "writes": plan.writes,
        "paused": plan.is_paused,
    }


def from_stored(stored: Any) -> ClusterPlan:
    """Read a cluster's part. Raise ValueError if it is malformed."""
    try:
        return ClusterPlan(
            operation=str(stored["operation"]),
            project=str(stored["project"]),
            hub=str(stored["hub"]),
            spoke=str(stored["spoke"]),
            releases={project: (int(latest), int(top)) for project, (latest, top) in stored["releases"].items()},
            approvals=int(stored["approvals"]),
            running={name: str(mark) for name, mark in stored["running"].items()},
            content={name: str(mark) for name, mark in stored["content"].items()},
            settings=str(stored["settings"]),
            changing=tuple(map(str, stored["changing"])),
            adopts=tuple(map(str, stored["adopts"])),
            deletes=tuple(map(str, stored["deletes"])),
            writes=str(stored["writes"]),
            is_paused=bool(stored["paused"]),
        )
    except (TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError from error
