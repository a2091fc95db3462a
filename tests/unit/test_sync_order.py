"""Whose turn it is."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.drift import Drift
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.jobs import JobHistory
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.objects import HEALTHY, failed, progressing
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.readiness import Readiness, apart
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Failure
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.plan import SkipReason
from ansible_collections.hubspoke.k8s.plugins.module_utils._reconcile.rules import SyncOrder, plan_iteration
from support.live_states import live_state, manifest, work


def wave(number, name, kind="ConfigMap"):
    return manifest(name, kind, {"argocd.argoproj.io/sync-wave": str(number)})


def after(needs, name, *manifests):
    return work(name, *manifests, notes={"depends-on": needs})


A, B, UNKNOWN = manifest("a"), manifest("b"), manifest("u") | {"apiVersion": "unknown"}
WAVES = [work("app", wave(-1, "a"), wave(0, "b"), wave(5, "c"))]
CHAIN = [work("base", A), after("base", "app", B)]
SLOW, BROKEN = progressing("slow"), failed("broken")
WAIT, FAIL = SkipReason.WAITING, SkipReason.FAILED

# The works; which objects need a write; the health of the others; who is held.
CASES = {
    "one wave": ([work("app", A, B)], "a b", {}, {}),
    "the first wave goes": (WAVES, "a b c", {}, {"b": WAIT, "c": WAIT}),
    "the next follows": (WAVES, "b c", {}, {"c": WAIT}),
    "a slow wave": (WAVES, "c", {"a": SLOW}, {"c": WAIT}),
    "a failed wave": (WAVES, "b c", {"a": BROKEN}, {"b": FAIL, "c": FAIL}),
    "a later wave holds no earlier one": (WAVES, "a", {"c": BROKEN}, {}),
    "a namespace goes with its first user": ([work("app", wave(3, "ns", "Namespace"), wave(-1, "a"))], "ns a", {}, {}),
    "a dependency being applied": (CHAIN, "a b", {}, {"b": WAIT}),
    "a healthy dependency": (CHAIN, "b", {}, {}),
    "a failed dependency": (CHAIN, "b", {"a": BROKEN}, {"b": FAIL}),
    "nothing to write": (CHAIN, "", {"a": BROKEN}, {}),
    "an unknown kind may yet come": ([CHAIN[0], after("base", "app", UNKNOWN)], "a", {}, {"u": WAIT}),
    "an unknown dependency": ([after("none", "base", A), CHAIN[1]], "b", {}, {"a": FAIL, "b": FAIL}),
    "a cycle": ([after("app", "base", A), CHAIN[1]], "", {}, {"a": FAIL, "b": FAIL}),
    "a missing part": ([work("base", A, notes={"parts": "base base.part-2"}), CHAIN[1]], "b", {}, {"b": WAIT}),
}


def held(found, outdated, healths):
    due = [resource for resource in found.active_resources if resource.key.name in outdated.split()]
    sync_order = SyncOrder(found, due, [], lambda resource: healths.get(resource.key.name, HEALTHY))
    return {resource.key.name: skip.why for resource, skip in sync_order.skips()}


@pytest.mark.parametrize("case", CASES)
def test_gates(case):
    works, outdated, healths, expected = CASES[case]
    assert held(live_state(works), outdated, healths) == expected


def test_a_dependency_outside_the_iteration_is_judged_by_its_status():
    assert held(live_state(CHAIN[1:], outside=CHAIN[:1]), "b", {}) == {"b": WAIT}
    assert held(live_state(CHAIN[1:], outside=[work("base", A, notes={"release": "x"})]), "b", {}) == {"b": FAIL}


def test_a_dry_run_opens_the_gates_of_the_same_plan():
    found = live_state([*WAVES, after("app", "gone", UNKNOWN), work("typo", UNKNOWN)])
    plan = plan_iteration(found, Drift([], JobHistory([]), lambda *_: False), lambda _: HEALTHY)
    assert sorted((resource.work.name, resource.key.name) for resource in plan.skips) == [
        ("app", "b"),
        ("app", "c"),
        ("gone", "u"),
        ("typo", "u"),
    ]
    assert [resource.work.name for resource in plan.with_order_ignored().skips] == ["typo"]


def test_a_failure_ends_the_wait_only_for_its_work_and_those_behind_it():
    works = [*CHAIN, after("app", "top"), after("base", "done"), work("free")]
    readiness = apart(
        Readiness([Failure("", name) for name in ("base", "app", "top", "free")], [Failure("", "base")]), works
    )
    assert [[one.work for one in causes] for causes in (readiness.waiting, readiness.failed)] == [
        ["free"],
        ["base", "app", "top"],
    ]
