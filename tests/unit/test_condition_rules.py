"""Condition rules and their aggregation."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._health import conditions as condition_rules
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.conditions import (
    aggregate,
    rule_conditions,
    rule_faults,
    without_stale,
)

COMPLETE = {"type": "WellKnownConditions", "condition": "Complete"}
THING = {"apiVersion": "example.com/v1", "kind": "Thing", "status": {"ready": 2}}


def cel(*expressions, condition="Ready", **rest):
    return {"type": "CEL", "condition": condition, "celExpressions": list(expressions), **rest}


def job(**ends):
    conditions = [{"type": kind, "status": status} for kind, status in ends.items()]
    return {"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": conditions}}


def pod(phase):
    return {"apiVersion": "v1", "kind": "Pod", "status": {"phase": phase}}


def carrying(kind, status, reason="ConditionRuleEvaluated", generation=7):
    one = {"type": kind, "status": status, "reason": reason, "message": "own", "observedGeneration": generation}
    return {"conditions": [one]}


@pytest.mark.parametrize(
    ("rule", "obj", "status", "message"),
    [
        (COMPLETE, job(Complete="True"), "True", "Job is finished"),
        (COMPLETE, job(Failed="True"), "True", "Job is finished"),
        (COMPLETE, job(Complete="False", Suspended="True"), "False", "Job is not finished"),
        (COMPLETE, pod("Failed"), "True", "Pod is in phase Failed"),
        (COMPLETE, pod("Running"), "False", "Pod is in phase Running"),
        ({**COMPLETE, "message": "mine"}, job(), "False", "mine"),
        (cel(), THING, "True", "Manifest is Ready"),
        (cel("true", "object.status.ready > 2", "never evaluated"), THING, "False", "Manifest is not Ready"),
        (cel("true", message="fixed", messageExpression="''"), THING, "True", "fixed"),
        (cel("false", message="fixed", messageExpression="result ? 'up' : object.kind"), THING, "False", "Thing"),
        (cel("true", messageExpression="1"), THING, "True", "messageExpression failed: expected str result, got int"),
    ],
)
def test_a_rule_gives_a_condition_at_the_works_generation(rule, obj, status, message):
    expected = {"status": status, "reason": "ConditionRuleEvaluated", "message": message, "observedGeneration": 7}
    assert rule_conditions([rule], obj, 7) == [{"type": rule["condition"], **expected}]


def test_an_unknown_well_known_condition_gives_nothing():
    assert rule_conditions([COMPLETE], THING, 1) == []
    assert rule_conditions([{**COMPLETE, "condition": "Ready"}], job(), 1) == []


@pytest.mark.parametrize("expression", ["1 +", "object.spec.missing", "object.status.ready", "unknown(object)"])
def test_a_broken_expression_is_false_and_spares_other_rules(expression):
    broken, sound = rule_conditions([cel(expression), cel("true", condition="Other")], THING, 1)
    assert (broken["status"], broken["reason"], sound["status"]) == ("False", "ConditionRuleExpressionError", "True")


def test_a_manifests_rules_share_a_deadline(monkeypatch):
    monkeypatch.setattr(condition_rules, "_SECONDS_PER_MANIFEST", -1)
    assert "rules take more than" in rule_conditions([cel("true")], THING, 1)[0]["message"]


def test_expressions_see_a_secrets_keys_but_not_its_values():
    secret = {"apiVersion": "v1", "kind": "Secret", "data": {"password": "aHVudGVyMg=="}}
    [one] = rule_conditions([cel("has(object.data.password)", messageExpression="object.data.password")], secret, 1)
    assert (one["status"], one["message"]) == ("True", "(hidden)")


@pytest.mark.parametrize(
    "kind", ["Applied", "Available", "StatusFeedbackSynced", "Deleting", "", "Not ready", "Ready\n", "A/b", "a" * 317]
)
def test_a_reserved_or_invalid_type_is_a_fault_and_never_set(kind):
    rules = [cel(condition=kind), cel(condition="example.com/Ready")]
    assert len(rule_faults(rules)) == 1
    assert [one["type"] for one in rule_conditions(rules, THING, 1)] == ["example.com/Ready"]


@pytest.mark.parametrize(
    ("kind", "statuses", "expected"),
    [
        ("Complete", "True True", "True"),
        ("Complete", "True Unknown", "Unknown"),
        ("Complete", "Unknown False True", "False"),
        ("Progressing", "False Unknown True", "True"),
        ("Progressing", "False Unknown", "Unknown"),
    ],
)
def test_the_worst_status_wins(kind, statuses, expected):
    manifests = [carrying(kind, status) for status in statuses.split()]
    message = f"Aggregated from {len(manifests)} manifest conditions"
    common = {"type": kind, "reason": "ConditionRulesAggregated", "observedGeneration": 7}
    assert aggregate(manifests, 7) == [{**common, "status": expected, "message": message}]


def test_only_current_rule_conditions_are_aggregated():
    others = [carrying("Complete", "False", generation=6), carrying("Healthy", "False", reason="Other"), {}]
    [one] = aggregate([carrying("Complete", "True"), *others], 7)
    assert (one["type"], one["status"], one["message"]) == ("Complete", "True", "own")


def test_only_rule_conditions_go_stale():
    stale, applied = (carrying("A", "True", reason, 6)["conditions"][0] for reason in ("ConditionRuleEvaluated", "B"))
    assert without_stale([stale, applied], 7) == [applied]
