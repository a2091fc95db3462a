"""Find what is risky about a change, from what was recorded with it and from the whole objects."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from .._kube.resources import Object
from .changes import Change, Code, Outcome
from .conditions import status_count
from .decrypted import is_marked
from .identity import CRD, dig, group_kind, maps_at, text_at
from .rbac import new_grants
from .references import POD_SPECS
from .secrets import HIDDEN

_ROLLING = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_CONTAINERS = ("initContainers", "containers")


class Risk(StrEnum):
    """These are the kinds of risk, in the order in which a plan shows them."""

    UNKNOWN = "unknown"
    DELETIONS = "deletions"
    ADOPTIONS = "adoptions"
    RECREATIONS = "recreations"
    RESTARTS = "restarts"
    IMAGES = "images"
    RBAC = "rbac"
    HOOKS = "hooks"


class Doubt(StrEnum):
    """These are the causes of a risk that is unknown."""

    AGENT = "agent"
    NO_DRY_RUN = "no-dry-run"
    AGGREGATION = "aggregation"
    NOT_PLANNED = "not-planned"
    NOT_SHOWN = "not-shown"


def risks_of(change: Change, *, has_agent: bool = False) -> list[Object]:
    """List the risks of a write. Each has its kind in `risk`, and that kind's details."""
    return [{"risk": risk.value, **details} for risk, details in _risks(change, has_agent)]


def _risks(change: Change, has_agent: bool) -> Iterator[tuple[Risk, Object]]:
    before, after = change.before, change.after
    if change.outcome is Outcome.DELETED:
        yield Risk.DELETIONS, {"adopted": change.code is Code.ADOPTED}
    elif change.code is Code.ADOPTED:
        yield Risk.ADOPTIONS, {}
    if change.is_recreated:
        yield Risk.RECREATIONS, {}
    if change.events:
        yield Risk.HOOKS, {"events": list(change.events)}
    if not change.work:  # such as a ManifestWork, whose objects have changes of their own unless an agent applies them
        if has_agent:
            yield Risk.UNKNOWN, {"cause": Doubt.AGENT.value}
        return
    if change.is_unverified or (change.outcome is Outcome.CREATED and not after):
        yield Risk.UNKNOWN, {"cause": Doubt.NO_DRY_RUN.value}
    if change.aggregated_into is None:
        yield Risk.UNKNOWN, {"cause": Doubt.AGGREGATION.value}
    if after:
        yield from _of_content(change, before, after)


def _of_content(change: Change, before: Object | None, after: Object) -> Iterator[tuple[Risk, Object]]:
    is_hidden = is_marked(before) or is_marked(after)
    old = _images(before)
    images = [(place[-1], old.get(place, ""), new) for place, new in _images(after).items() if old.get(place) != new]
    if before and _restarts(change, before, after, has_new_image=any(earlier for _, earlier, _ in images)):
        yield Risk.RESTARTS, {}
    for texts in () if change.events else images:
        shown = (HIDDEN if is_hidden and text else text for text in texts)
        yield Risk.IMAGES, dict(zip(("container", "from", "to"), shown, strict=True))
    joined = (f"its rules to ClusterRole {name}" for name in change.aggregated_into or ())
    if grants := [*new_grants(before, after), *joined]:
        yield Risk.RBAC, {"grants": [HIDDEN] if is_hidden else grants}


def _images(obj: Object | None) -> dict[tuple[str, ...], str]:
    """Map each container to its image, wherever in the object it is, so that custom kinds count too."""
    if not obj or group_kind(obj) == CRD:
        return {}
    own = text_at(obj, "spec", "image")  # as many operators take it
    return ({("",): own} if own else {}) | dict(_containers({key: obj.get(key) for key in ("spec", "template")}, ()))


def _containers(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _containers(item, (*path, text_at(item, "name") or str(number)))
    elif isinstance(value, dict):
        if path[-2:-1] and path[-2] in _CONTAINERS and (image := text_at(value, "image")):
            yield path, image
        for key, item in value.items():
            yield from _containers(item, (*path, key))


def _restarts(change: Change, before: Object, after: Object, *, has_new_image: bool) -> bool:
    kind = group_kind(after)
    if dig(before, "spec", "replicas") == 0 or dig(after, "spec", "replicas") == 0:
        return False
    if change.replaces_pods or (kind == ("", "Pod") and (has_new_image or change.is_recreated)):
        return True
    is_custom_workload = kind not in POD_SPECS and maps_at(after, "spec", "template", "spec", "containers")
    if not (kind in _ROLLING or is_custom_workload) or _is_held(after):
        return False
    if change.is_unverified:  # the manifest lacks the server's defaults, so the templates always differ
        return has_new_image
    is_released = _is_held(before) or _partition(after) < _partition(before)
    return dig(before, "spec", "template") != dig(after, "spec", "template") or (is_released and _is_behind(before))


def _partition(workload: Object) -> int:
    found = dig(workload, "spec", "updateStrategy", "rollingUpdate", "partition")
    return found if isinstance(found, int) else 0


def _is_held(workload: Object) -> bool:
    """Tell whether a workload's controller leaves its pods alone when their template changes."""
    replicas = dig(workload, "spec", "replicas")
    return (
        dig(workload, "spec", "paused") is True
        or text_at(workload, "spec", "updateStrategy", "type") == "OnDelete"
        or (isinstance(replicas, int) and _partition(workload) >= replicas)
    )


def _is_behind(workload: Object) -> bool:
    counts = (("updatedReplicas", "replicas"), ("updatedNumberScheduled", "currentNumberScheduled"))
    return any(status_count(workload, updated) < status_count(workload, pods) for updated, pods in counts)
