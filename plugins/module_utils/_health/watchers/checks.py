"""Read the checks of a Watcher's spec, or of the module's options."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._expressions.errors import ExpressionError, refuse_oversized
from ..._expressions.jsonpath_syntax import parse
from ..._kube.errors import InputError
from ..._kube.resources import Object, Resource
from ..._manifest.identity import describe
from .model import LISTS

_TYPES = {"string": str, "integer": int, "object": dict}
_SELECTORS = ("id", "apiVersion", "kind", "namespace", "name", "labels")
JOB_PHASES = {"Complete": "Complete", "Succeeded": "Complete", "Failed": "Failed", "Suspended": "Suspended"}
RUNNING = "Running"


@dataclass(frozen=True)
class Check:
    """A check selects objects, and says what one of them must show."""

    list_name: str
    position: int
    resource: Resource | None
    api_version: str
    kind: str
    namespace: str
    name: str
    labels: dict[str, str]
    desired: Object

    @property
    def key(self) -> str:
        return f"{self.list_name}[{self.position}]"

    def __str__(self) -> str:
        labels = ",".join(f"{key}={value}" for key, value in self.labels.items())
        return describe(self.kind, self.namespace, self.name or "*") + (f" with labels {labels}" if labels else "")


def read_checks(spec: Object, namespace: str) -> list[Check]:
    """Parse and validate a spec's checks.

    `namespace` is for those that name none; an empty one in a check means any.
    """
    return [
        _check(name, position, entry, namespace)
        for name in LISTS
        for position, entry in enumerate(spec.get(name) or ())
    ]


def _check(list_name: str, position: int, entry: Object, namespace: str) -> Check:
    resource, known = LISTS[list_name]
    given = {name: _typed(value, known.get(name, {})) for name, value in entry.items() if value is not None}
    if fault := _field_fault(given, known) or _meaning_fault(list_name, given):
        raise InputError(f"{list_name}[{position}] {fault}.")
    return Check(
        list_name,
        position,
        resource,
        resource.api_version if resource else given["apiVersion"],
        resource.kind if resource else given["kind"],
        given.get("namespace", namespace),
        given.get("name", ""),
        given.get("labels", {}),
        {name: value for name, value in given.items() if name not in _SELECTORS},
    )


def _typed(value: Any, schema: Object) -> Any:
    """Convert text to an integer where the schema wants one, since before ansible-core 2.19 templates give text."""
    return int(value) if schema.get("type") == "integer" and isinstance(value, str) and value.isdecimal() else value


def _field_fault(given: Object, known: Object) -> str:
    for name, value in given.items():
        if name not in known:
            return f"has the unknown field `{name}`; use {', '.join(known)}"
        kind = known[name].get("type")
        if kind and not isinstance(value, _TYPES[kind]):
            return f"needs `{name}` to be of type {kind}"
        if value not in known[name].get("enum", [value]):
            return f"needs `{name}` to be true or false"
    if not all(isinstance(value, str) for value in given.get("labels", {}).values()):
        return "needs the values of `labels` to be text; quote them"
    return ""


def _meaning_fault(list_name: str, given: Object) -> str:
    if list_name == "jobs" and given.get("phase", "") not in ("", RUNNING, *JOB_PHASES):
        return f"needs `phase` to be one of {', '.join((RUNNING, *JOB_PHASES))}"
    if list_name != "conditions":
        return ""
    if not (given.get("apiVersion") and given.get("kind")):
        return "needs `apiVersion` and `kind`"
    for detail, test in (("status", "condition"), ("value", "jsonPath")):
        if detail in given and not given.get(test):
            return f"has `{detail}`, which needs `{test}`"
    try:
        refuse_oversized(given.get("cel", ""))
        if given.get("jsonPath"):
            parse(given["jsonPath"])
    except ExpressionError as error:
        return f"has a wrong expression: {error}"
    return ""
