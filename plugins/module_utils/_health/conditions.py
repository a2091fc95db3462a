"""Evaluate a work's `conditionRules`, for each manifest and for the work as a whole."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from typing import Any

from .._expressions.cel import evaluate, installation_fault
from .._expressions.errors import ExpressionError
from .._kube.resources import Object
from .._manifest.conditions import condition, has_finished
from .._manifest.identity import text_at
from .._manifest.secrets import hide_secrets
from .._memo import cached_property

_RESERVED = ("Applied", "Available", "StatusFeedbackSynced", "Deleting")
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_TYPE = re.compile(rf"({_DNS_LABEL}(\.{_DNS_LABEL})*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]")
_LONGEST_TYPE = 316
_SECONDS_PER_MANIFEST = 10


def rule_faults(rules: list[Object]) -> list[str]:
    """List the faults of rules, which make the manifest fail. `rule_conditions` skips invalid rules."""
    faults = [fault for rule in rules if (fault := _fault(text_at(rule, "condition")))]
    # Otherwise its condition would be False, and a `Degraded` object would pass for healthy.
    if any(rule.get("type") == "CEL" for rule in rules) and (missing := installation_fault()):
        faults.append(missing)
    return faults


def _fault(kind: str) -> str:
    if kind in _RESERVED:
        return f"conditionRules cannot set {kind}, which reports on the delivery itself; choose another condition"
    if len(kind) > _LONGEST_TYPE or not _TYPE.fullmatch(kind):
        return (
            f"conditionRules names {kind[:80]!r}, which is no valid condition type; "
            f"use a name such as Ready or example.com/Ready, of at most {_LONGEST_TYPE} characters"
        )
    return ""


def rule_conditions(rules: list[Object], obj: Object, generation: int) -> list[Object]:
    """Evaluate one manifest's conditions, in the order of its rules."""
    judge = _Judge(obj)
    conditions: dict[str, Object] = {}
    for rule in rules:
        kind = text_at(rule, "condition")
        if kind not in conditions and not _fault(kind) and (readiness := judge.readiness(rule)):
            conditions[kind] = condition(kind, *readiness, generation)
    return list(conditions.values())


class _Judge:
    def __init__(self, obj: Object) -> None:
        self._obj = obj
        self._deadline = time.monotonic() + _SECONDS_PER_MANIFEST

    def readiness(self, rule: Object) -> tuple[bool | None, str, str] | None:
        """Return a rule's status, reason and message, or None for a well-known condition that this kind lacks."""
        if rule.get("type") == "WellKnownConditions":
            completion = _completion(self._obj) if rule["condition"] == "Complete" else None
            if completion is None:
                return None
            result, default = completion
        elif rule.get("type") == "CEL":
            try:
                result = all(self._evaluate(text, bool) for text in rule.get("celExpressions") or ())
            except ExpressionError as error:
                return False, "ConditionRuleExpressionError", str(error)
            default = f"Manifest is {'' if result else 'not '}{rule['condition']}"
        else:
            return None, "ConditionRuleInvalid", f"unrecognized condition rule type {rule.get('type')}"
        return result, "ConditionRuleEvaluated", self._message(rule, result=result) or default

    def _message(self, rule: Object, *, result: bool) -> str:
        expression = rule.get("messageExpression")
        try:
            return (expression and self._evaluate(expression, str, result=result)) or text_at(rule, "message")
        except ExpressionError as error:
            return f"messageExpression failed: {error}"

    def _evaluate(self, expression: str, expected: type, **variables: Any) -> Any:
        if time.monotonic() > self._deadline:
            raise ExpressionError(f"this manifest's rules take more than {_SECONDS_PER_MANIFEST} seconds; use fewer")
        value = evaluate(expression, {"object": self._hidden, **variables})
        if not isinstance(value, expected):
            raise ExpressionError(f"expected {expected.__name__} result, got {type(value).__name__}")
        return value

    @cached_property
    def _hidden(self) -> Any:
        return hide_secrets(self._obj)


def _completion(obj: Object) -> tuple[bool, str] | None:
    """Tell whether a Job or Pod has finished, with a message. This spares the commonest rule the CEL library."""
    kind = obj.get("apiVersion"), obj.get("kind")
    if kind == ("batch/v1", "Job"):
        return has_finished(obj), f"Job is {'' if has_finished(obj) else 'not '}finished"
    if kind == ("v1", "Pod"):
        return has_finished(obj), f"Pod is in phase {text_at(obj, 'status', 'phase')}"
    return None


def is_from_rule(one: Object) -> bool:
    return text_at(one, "reason").startswith("ConditionRule")


def without_stale(conditions: Iterable[Object], generation: int) -> list[Object]:
    """Drop the conditions that the rules of another generation set, on a manifest or on a work."""
    return [one for one in conditions if not is_from_rule(one) or one.get("observedGeneration") == generation]


def aggregate(manifests: list[Object], generation: int) -> list[Object]:
    """Aggregate the manifests' conditions into the work's.

    Each counts only manifests that have it at this generation.
    """
    by_type: dict[str, list[Object]] = {}
    for manifest in manifests:
        for one in without_stale(manifest.get("conditions") or (), generation):
            if is_from_rule(one) and not _fault(one["type"]):
                by_type.setdefault(one["type"], []).append(one)
    return [_aggregated(kind, conditions, generation) for kind, conditions in by_type.items()]


def _aggregated(kind: str, conditions: list[Object], generation: int) -> Object:
    found = {{"True": True, "False": False}.get(one["status"]) for one in conditions}
    precedence = (True, None, False) if kind == "Progressing" else (False, None, True)
    status = next(status for status in precedence if status in found)
    count = len(conditions)
    message = text_at(conditions[0], "message") if count == 1 else f"Aggregated from {count} manifest conditions"
    return condition(kind, status, "ConditionRulesAggregated", message, generation)
