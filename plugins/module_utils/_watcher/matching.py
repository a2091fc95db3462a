"""Say why one object does not meet a check. No reason quotes a Secret's values, or what they are compared with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._expressions import cel, jsonpath
from .._expressions.errors import ExpressionError
from .._expressions.go_json import go_json
from .._kube.resources import Object
from .._manifest.conditions import find, is_true, status_count
from .._manifest.identity import dig, text_at
from .checks import JOB_PHASES, RUNNING, Check
from .state import SATISFIED, watcher_state


def shortfall(check: Check, obj: Object) -> str:
    """Say why an object does not meet a check, or return "" if it does."""
    rule = _RULES.get(check.list_name)
    return next(rule(check.wanted, obj), "") if rule else ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else go_json(value)


def _pod(wanted: Object, obj: Object) -> Iterator[str]:
    phase = text_at(obj, "status", "phase")
    if wanted.get("phase") and phase != wanted["phase"]:
        yield f"its phase is {phase or 'not set'}, not {wanted['phase']}"


def _job(wanted: Object, obj: Object) -> Iterator[str]:
    # These two only grow, and may pass the wanted number between two polls.
    for name in ("succeeded", "failed"):
        if status_count(obj, name) < wanted.get(name, 0):
            yield f"{status_count(obj, name)} of {wanted[name]} pods have {name}"
    if wanted.get("active") and status_count(obj, "active") != wanted["active"]:
        yield f"{status_count(obj, 'active')} pods are active, not {wanted['active']}"
    if phase := wanted.get("phase"):
        reached = status_count(obj, "active") if phase == RUNNING else is_true(obj.get("status"), JOB_PHASES[phase])
        if not reached:
            yield f"it is not {phase}"


def _rollout(wanted: Object, obj: Object) -> Iterator[str]:
    if "ready" in wanted:
        unready = next(_unreadiness(obj), "")
        if str(wanted["ready"]).lower() == "false":
            yield from () if unready else ("it is ready",)
        elif unready:
            yield unready
    if wanted.get("replicas") and status_count(obj, "replicas") != wanted["replicas"]:
        yield f"it has {status_count(obj, 'replicas')} replicas, not {wanted['replicas']}"


def _unreadiness(obj: Object) -> Iterator[str]:
    replicas = obj["spec"].get("replicas", 1)
    strategy = obj["spec"].get("updateStrategy", {})
    held_back = replicas if strategy.get("type") == "OnDelete" else dig(strategy, "rollingUpdate", "partition") or 0
    if status_count(obj, "observedGeneration") < obj["metadata"]["generation"]:
        yield "its controller has not seen the latest spec"
    if status_count(obj, "updatedReplicas") < replicas - held_back:
        yield f"{status_count(obj, 'updatedReplicas')} of {replicas - held_back} replicas are updated"
    if status_count(obj, "readyReplicas") < replicas:
        yield f"{status_count(obj, 'readyReplicas')} of {replicas} replicas are ready"
    if status_count(obj, "replicas") > replicas:
        yield f"{status_count(obj, 'replicas') - replicas} old replicas remain"


def _watcher(wanted: Object, obj: Object) -> Iterator[str]:
    status, awaited = watcher_state(obj), wanted.get("status") or SATISFIED
    if status != awaited:
        yield f"it is {status or 'not evaluated yet'}, not {awaited}"


def _any_kind(wanted: Object, obj: Object) -> Iterator[str]:
    if wanted.get("condition"):
        yield from _condition_shortfall(wanted["condition"], _text(wanted.get("status", True)), obj)
    try:
        if path := wanted.get("jsonPath"):
            found = [value for value in jsonpath.find(path, obj) if value not in (None, "", [], {})]
            if not found:
                yield f"{path} selects nothing"
            elif "value" in wanted and any(_text(value) != _text(wanted["value"]) for value in found):
                yield f"{path} has another value"
        if wanted.get("cel") and (result := cel.evaluate(wanted["cel"], {"object": obj})) is not True:
            yield f"the CEL expression is {'false' if result is False else 'not a boolean'}"
    except ExpressionError as error:
        # An evaluator's error can quote the value that it stumbled over.
        yield "the expression cannot be evaluated" + ("" if obj.get("kind") == "Secret" else f": {error}")


def _condition_shortfall(kind: str, status: str, obj: Object) -> Iterator[str]:
    found, generation = find(obj.get("status"), kind), dig(obj, "metadata", "generation")
    observed = found.get("observedGeneration", dig(obj, "status", "observedGeneration"))
    if not found:
        yield f"it has no condition {kind}"
    elif isinstance(observed, int) and generation and observed < generation:
        yield f"its condition {kind} is about an earlier spec"
    elif str(found.get("status")).lower() != status.lower():
        yield f"its condition {kind} is {found.get('status')}"


_RULES = {
    "pods": _pod,
    "jobs": _job,
    "deployments": _rollout,
    "statefulSets": _rollout,
    "statefulsets": _rollout,
    "watchers": _watcher,
    "conditions": _any_kind,
}
