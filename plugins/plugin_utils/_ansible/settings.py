"""Read the variables that describe a whole rollout, and check that all hosts agree on them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._kube.errors import InputError
from ...module_utils._options import Spec, names_in
from .._input.serial import are_sizes, batch_sizes
from .._input.validation import validated
from .task import Task

_SPEC: Spec = {
    "hubspoke_hold": {"type": "str", "default": ""},
    "hubspoke_skip_stages": {"type": "bool", "default": False},
    "hubspoke_match_stage": {"type": "bool", "default": False},
    "hubspoke_rollback": {"type": "bool", "default": False},
    "hubspoke_rollback_scope": {"type": "str", "choices": ["cluster", "stage", "fleet"], "default": "cluster"},
    "hubspoke_project": {"type": "str", "default": "default"},
    "hubspoke_only": {"type": "list", "elements": "str"},
}


@dataclass
class Settings:
    """Carry one host's rollout variables, or those that all hosts agree on."""

    stages: Any = None
    serial: list[int | str] = field(default_factory=list)
    hold: str = ""
    skip_stages: bool = False
    match_stage: bool = False
    rollback_scope: str = "cluster"  # without hubspoke_rollback, no other cluster is rolled back
    project: str = "default"
    only: frozenset[str] | None = None


def read_settings(task: Task) -> Settings:
    given = validated(_SPEC, {name: task.value(name) for name in _SPEC})
    if windows := task.value("hubspoke_windows"):
        from .._input.windows import windows_of

        windows_of(windows, task.host)
    return Settings(
        stages=task.value("hubspoke_stages") or None,
        serial=checked_sizes(task.value("hubspoke_serial"), "hubspoke_serial"),
        hold=given["hubspoke_hold"].strip(),
        skip_stages=given["hubspoke_skip_stages"],
        match_stage=given["hubspoke_match_stage"],
        rollback_scope=given["hubspoke_rollback_scope"] if given["hubspoke_rollback"] else "cluster",
        project=given["hubspoke_project"],
        only=names_in(given["hubspoke_only"]),
    )


def checked_sizes(serial: object, what: str) -> list[int | str]:
    if not are_sizes(sizes := batch_sizes(serial)):
        raise InputError(f"{what} is {serial}. Give whole numbers or percentages, such as [1, 25%, 100%].")
    return sizes


def agreed_settings(by_host: Mapping[str, Settings], served: Collection[str]) -> Settings:
    """Return the settings of the rollout. Stages and batches that only some hosts set are for all."""
    stages = _agreed("stages", {host: one for host, one in by_host.items() if one.stages})
    serial = _agreed("serial", {host: one for host, one in by_host.items() if one.serial}) or []
    if stages and serial:
        raise InputError("Set hubspoke_stages or hubspoke_serial, not both. Each stage has a `serial` of its own.")
    own = {host: by_host[host] for host in served}
    if not stages:
        for name in ("hold", "rollback_scope", "match_stage"):
            if any(getattr(one, name) != getattr(Settings, name) for one in own.values()):
                raise InputError(f"hubspoke_{name} needs hubspoke_stages. One stage will do: [{{name: all}}].")
        return Settings(serial=serial)
    whole = {name: _agreed(name, by_host) for name in ("hold", "skip_stages", "rollback_scope")}
    return Settings(stages, **whole, **{name: _agreed(name, own) for name in ("project", "only", "match_stage")})


def _agreed(name: str, by_host: Mapping[str, Settings]) -> Any:
    (first, value), *others = [(host, getattr(one, name)) for host, one in by_host.items()] or [("", None)]
    if other := next((host for host, found in others if found != value), None):
        variables = f"hubspoke_{name}" + " (with hubspoke_rollback)" * (name == "rollback_scope")
        raise InputError(f"{variables} differs between {first} and {other}. Set it once, for the group all.")
    return value
