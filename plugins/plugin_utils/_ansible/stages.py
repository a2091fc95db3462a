"""Turn `hubspoke_stages` or `hubspoke_serial` into a rollout. A mistake in them is refused before any write."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import some_of
from ...module_utils._manifest.durations import seconds_of
from ...module_utils._options import Spec
from ...module_utils._rollout.model import Rollout, Stage
from .._input.validation import validated
from .._jobs.model import FleetRequest
from .placement import Placement
from .settings import Settings, checked_sizes

_STAGE: Spec = {
    "name": {"type": "str", "required": True},
    **{name: {"type": "raw"} for name in ("clusters", "serial", "max_failures", "soak")},
}
_MOST_STAGES = 50


def plan_rollout(
    request: FleetRequest,
    settings: Settings,
    inventory: list[str],
    groups: dict[str, list[str]],
    skipped: Collection[str],
) -> None:
    """Add the rollout to the request. `skipped` are the hosts that the play leaves out with `when`."""
    if not settings.stages:
        request.rollout = Rollout([Stage("", request.hosts, settings.serial)], request.hosts)
        return
    stages = _stages(request, settings.stages, inventory, groups)
    if settings.hold and settings.hold not in (stage.name for stage in stages):
        names = ", ".join(stage.name for stage in stages)
        raise InputError(f"hubspoke_hold is {settings.hold[:63]!r}. Name one of: {names}.")
    if settings.match_stage and settings.only:
        raise InputError("hubspoke_match_stage gives a cluster all the works of its stage. Leave hubspoke_only unset.")
    # A skipped host need not verify the release, but some host of each stage must.
    stages = [
        replace(one, members=[host for host in one.members if host not in skipped] or one.members) for one in stages
    ]
    request.rollout = Rollout(
        stages,
        request.hosts,
        settings.hold,
        settings.skip_stages,
        settings.rollback_scope,
        skipped=frozenset(skipped),
        matches_stage=settings.match_stage,
    )


def _stages(request: FleetRequest, given: object, inventory: list[str], groups: dict[str, list[str]]) -> list[Stage]:
    if not (isinstance(given, list) and all(isinstance(one, dict) for one in given) and len(given) <= _MOST_STAGES):
        raise InputError(f"hubspoke_stages must be a list of up to {_MOST_STAGES} stages, each with a `name`.")
    left: dict[str, list[str]] = {host: [] for host in inventory}  # with their groups
    for group, members in groups.items():
        for host in filter(left.__contains__, members):
            left[host].append(group)
    stages: list[Stage] = []
    for number, entry in enumerate(given, start=1):
        place = f"hubspoke_stages, entry {number}"
        try:
            options = validated(_STAGE, entry)
            if options["name"] in (stage.name for stage in stages):
                raise InputError(f"there is a stage {options['name']} already. Rename one.")
            placement = Placement("all" if options["clusters"] is None else options["clusters"])
            stages.append(_stage(options, [host for host, names in left.items() if placement.selects(host, names)]))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        # An AWX slice has every group, but only its own hosts. So the hub has a say.
        request.unmatched += [
            (f"{place}: `clusters` names {term.name}, which neither the inventory nor the hub knows. Correct it.", term)
            for term in placement.unmatched(groups)
            if not term.is_group
        ]
        for host in stages[-1].members:
            del left[host]
    if left:
        raise InputError(f"No stage selects {some_of(list(left))}. Add a last stage without `clusters` for all others.")
    return stages


def _stage(options: Object, members: list[str]) -> Stage:
    name, failures, soak = options["name"], str(options["max_failures"] or 0).strip(), options["soak"]
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name, re.ASCII):
        raise InputError(f"`name` is {name[:70]!r}. Use up to 63 letters, digits, dots, hyphens and underscores.")
    if not re.fullmatch(r"[0-9]{1,9}|([0-9]{1,2}|100)%", failures):
        raise InputError(f"`max_failures` is {failures[:40]!r}. Give a number of clusters, or a percentage.")
    seconds = 0 if str(soak) in ("None", "0", "0s", "0m") else seconds_of(soak, "`soak`")
    return Stage(name, members, checked_sizes(options["serial"], "`serial`"), failures, seconds)
