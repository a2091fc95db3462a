"""Evaluate checks against a cluster once. Checks of the same objects share a request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..._expressions import cel, jsonpath
from ..._expressions.errors import ExpressionError
from ..._expressions.go_json import go_json
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import ApiError, InputError
from ..._kube.resources import Object, Resource
from ..._manifest.conditions import find, is_true, status_count
from ..._manifest.identity import dig, text_at
from ..._manifest.secrets import hide_secrets
from .checks import JOB_PHASES, RUNNING, Check
from .model import SATISFIED, WATCHERS, watcher_state

_EXISTENCE_ONLY = ("configmaps", "secrets", "services")


@dataclass(frozen=True)
class Unmet:
    """This pairs a check that is not met with the reason."""

    check: Check
    cause: str
    is_unknown: bool = False

    def __str__(self) -> str:
        return f"{self.check}: {self.cause}"


class CheckEvaluator:
    """Find which checks a cluster does not meet, reading each set of objects once."""

    def __init__(
        self, client: Client, discovery: Discovery, *, sees_secrets: bool, watchers: list[Object] | None = None
    ) -> None:
        self._client = client
        self._discovery = discovery
        self._sees_secrets = sees_secrets
        self._watchers = watchers
        self._read: dict[tuple[str, bool], list[Object]] = {}
        self._has_rediscovered = False

    def unmet(self, checks: Iterable[Check]) -> list[Unmet]:
        return [one for one in map(self._judge, checks) if one.cause]

    def _judge(self, check: Check) -> Unmet:
        try:
            resource = check.resource or self._discover(check)
            if resource is None:
                is_stale = self._discovery.is_stale(check.api_version.rpartition("/")[0])
                return Unmet(check, f"the cluster does not serve this kind in {check.api_version}", is_stale)
            candidates = [one for one in self._objects(resource, check) if _is_selected(check, resource, one)]
        except ApiError as error:
            return Unmet(check, f"it cannot be read: {error}", is_unknown=True)
        except InputError as error:
            return Unmet(check, str(error))
        cause = "it does not exist"
        for obj in candidates:
            if not (cause := shortfall(check, obj if self._sees_secrets else hide_secrets(obj))):
                break
        return Unmet(check, cause)

    def _discover(self, check: Check) -> Resource | None:
        if not self._has_rediscovered and not self._discovery.by_kind(check.api_version, check.kind):
            self._has_rediscovered = True
            self._discovery.refresh()
        return self._discovery.by_kind(check.api_version, check.kind)

    def _objects(self, resource: Resource, check: Check) -> list[Object]:
        if resource == WATCHERS and self._watchers is not None:
            return self._watchers
        name = check.name if check.namespace or not resource.namespaced else ""
        key = resource.path(check.namespace, name), check.list_name in _EXISTENCE_ONLY
        if key not in self._read:
            self._read[key] = self._fetch(*key, is_single=bool(name))
        return self._read[key]

    def _fetch(self, path: str, metadata_only: bool, *, is_single: bool) -> list[Object]:
        if is_single:
            found = self._client.get(path, metadata_only=metadata_only)
            return [found] if found else []
        try:
            return self._client.list(path, metadata_only=metadata_only)
        except ApiError as error:
            if error.code != 404:
                raise
            return []


def _is_selected(check: Check, resource: Resource, obj: Object) -> bool:
    return (
        check.name in ("", text_at(obj, "metadata", "name"))
        and (not resource.namespaced or check.namespace in ("", text_at(obj, "metadata", "namespace")))
        and check.labels.items() <= (dig(obj, "metadata", "labels") or {}).items()
    )


# Say why one object does not meet a check. No reason quotes a Secret's values, or what they are compared with.


def shortfall(check: Check, obj: Object) -> str:
    """Say why an object does not meet a check, or return "" if it does."""
    rule = _RULES.get(check.list_name)
    return next(rule(check.desired, obj), "") if rule else ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else go_json(value)


def _pod(desired: Object, obj: Object) -> Iterator[str]:
    phase = text_at(obj, "status", "phase")
    if desired.get("phase") and phase != desired["phase"]:
        yield f"its phase is {phase or 'not set'}, not {desired['phase']}"


def _job(desired: Object, obj: Object) -> Iterator[str]:
    # These two only grow, and may pass the wanted number between two polls.
    for name in ("succeeded", "failed"):
        if status_count(obj, name) < desired.get(name, 0):
            yield f"{status_count(obj, name)} of {desired[name]} pods have {name}"
    if desired.get("active") and status_count(obj, "active") != desired["active"]:
        yield f"{status_count(obj, 'active')} pods are active, not {desired['active']}"
    if phase := desired.get("phase"):
        reached = status_count(obj, "active") if phase == RUNNING else is_true(obj.get("status"), JOB_PHASES[phase])
        if not reached:
            yield f"it is not {phase}"


def _rollout(desired: Object, obj: Object) -> Iterator[str]:
    if "ready" in desired:
        unready = next(_unreadiness(obj), "")
        if str(desired["ready"]).lower() == "false":
            yield from () if unready else ("it is ready",)
        elif unready:
            yield unready
    if desired.get("replicas") and status_count(obj, "replicas") != desired["replicas"]:
        yield f"it has {status_count(obj, 'replicas')} replicas, not {desired['replicas']}"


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


def _watcher(desired: Object, obj: Object) -> Iterator[str]:
    status, awaited = watcher_state(obj), desired.get("status") or SATISFIED
    if status != awaited:
        yield f"it is {status or 'not evaluated yet'}, not {awaited}"


def _any_kind(desired: Object, obj: Object) -> Iterator[str]:
    if desired.get("condition"):
        yield from _condition_shortfall(desired["condition"], _text(desired.get("status", True)), obj)
    try:
        if path := desired.get("jsonPath"):
            found = [value for value in jsonpath.find(path, obj) if value not in (None, "", [], {})]
            if not found:
                yield f"{path} selects nothing"
            elif "value" in desired and any(_text(value) != _text(desired["value"]) for value in found):
                yield f"{path} has another value"
        if desired.get("cel") and (result := cel.evaluate(desired["cel"], {"object": obj})) is not True:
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
