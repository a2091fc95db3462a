"""One work at a time, and whether the hub holds what the sources say."""

import pytest

from support import klusterlet
from support.charts import KEPT_PASSWORD
from support.site import facts_of, failure, ok, outcomes, run_of

BROKEN = {"name": "other", "src": "missing/"}


def work(name, *manifests, **options):
    return {"name": name, "manifests": list(manifests), **options}


def test_only_the_named_work_is_read_published_repaired_and_pruned(site, controller):
    a, b, old = site.config_map("a"), site.config_map("b"), site.config_map("old")
    ok(controller.deploy(work("app", a, old), work("other", b), work("undeclared", site.config_map("c"))))
    site.edit(b, {"data": {"key": "by hand"}})
    sources = work("app", site.config_map("a", key="2"), old), BROKEN

    assert outcomes(ok(controller.deploy(*sources, only=["app"], check=True)))["ConfigMap/a"] == "configured"
    result = ok(controller.deploy(*sources, only=["app"]))
    assert (outcomes(result), facts_of(result, "synced")) == (
        {"ConfigMap/a": "configured", "ConfigMap/old": "unchanged"},
        {"app": True},
    )
    assert not ok(controller.deploy(*sources, only=["app"]))["changed"]
    assert not ok(site.apply(only=["app", "for-other-clusters"], wait="available"))["changed"]
    assert site.live(b)["data"] == {"key": "by hand"}
    assert [site.history()[0][key] for key in ("works", "state")] == [["app"], "succeeded"]

    assert outcomes(ok(controller.deploy(work("app", a), work("other", b), only=["app"])))["ConfigMap/old"] == "deleted"
    ok(site.undeploy(only=["app"]))
    assert (site.live(a), bool(site.work("other") and site.work("undeclared"))) == (None, True)
    ok(site.roll_back())
    assert site.live(a)


@pytest.mark.parametrize("leaves_with_its_work", [False, True])
def test_an_object_that_leaves_for_a_work_that_is_not_named_survives(site, controller, leaves_with_its_work):
    a, b, moving = map(site.config_map, ("a", "b", "moving"))
    ok(controller.deploy(work("app", a, moving), work("other", b)))
    uid, sources = site.uid(moving), [work("app", a)] * (not leaves_with_its_work) + [work("other", b, moving)]
    assert outcomes(ok(controller.deploy(*sources, only=["app"], max_deletions=1)))["ConfigMap/moving"] == "kept"
    assert not ok(controller.deploy(*sources, only=["app"]))["changed"]
    ok(site.apply())
    ok(controller.deploy(*sources))
    assert (site.uid(moving), site.owners(moving)) == (uid, ["other"])
    assert not ok(controller.deploy(*sources))["changed"]


def test_a_dropped_object_waits_until_the_other_sources_can_be_read(site, controller):
    a, b, dropped = map(site.config_map, ("a", "b", "dropped"))
    ok(controller.deploy(work("app", a, dropped), work("other", b)))
    assert "missing" in ok(controller.deploy(work("app", a), BROKEN, only=["app"]))["warnings"][0]
    before = site.work("app")["metadata"]["annotations"]
    assert site.live(dropped)
    assert (
        outcomes(ok(controller.deploy(work("app", a), work("other", site.config_map("b", key="2")))))[
            "ConfigMap/dropped"
        ]
        == "deleted"
    )
    after = site.work("app")["metadata"]["annotations"]
    assert [after[f"hubspoke.k8s/{key}"] == before[f"hubspoke.k8s/{key}"] for key in ("release", "revision")] == [
        True
    ] * 2


def test_a_klusterlet_is_not_left_to_delete_a_moving_object(site, controller):
    klusterlet.join(site)
    a, moving = site.config_map("a"), site.config_map("moving")
    ok(controller.deploy(work("app", a, moving), module="work_publish"))
    refusal = failure(controller.deploy(work("app", a), work("other", moving), only=["app"], module="work_publish"))
    assert "Publish both works together" in refusal


def test_a_kind_keeps_the_scope_that_another_work_defines(site, controller):
    widget = site.widget(site.namespace)
    del widget["metadata"]["namespace"]
    sources = work("app", widget), work("other", site.crd(scope="Cluster"))
    ok(controller.deploy(*sources))
    assert not ok(controller.deploy(*sources, only=["app"]))["changed"]


def test_a_rollback_rolls_back_the_named_work_alone(site):
    a, b, moving = map(site.config_map, ("a", "b", "moving"))
    ok(site.deploy({"app": [a], "other": [b, moving]}))
    ok(site.deploy({"app": [site.config_map("a", key="2"), moving], "other": [site.config_map("b", key="2")]}))
    assert not ok(site.roll_back(only=["for-other-clusters"]))["changed"]
    assert ok(site.roll_back(only=["app"]))["rolled_back"] == {"app": 1}
    assert [site.live(one)["data"]["key"] for one in (a, b, moving)] == ["value", "2", "value"]


def test_an_automatic_rollback_stays_within_the_named_works(site, controller):
    a, b = site.config_map("a"), site.config_map("b")
    ok(controller.deploy(work("app", a), work("other", b)))
    ok(
        controller.deploy(
            work("app", a), work("other", site.config_map("b", key="2")), wait="applied", module="work_publish"
        )
    )
    refused = work("app", site.config_map("a", **{"no spaces": ""}))
    assert failure(controller.deploy(refused, BROKEN, only=["app"], rollback=True)).endswith("app to release 1")
    assert site.work("other")["spec"]["workload"]["manifests"][0]["data"] == {"key": "2"}


def test_status_tells_what_is_synced_and_renders_no_unchanged_chart(site, controller):
    chart = {"name": "chart", "helm": {"chart": controller.chart(KEPT_PASSWORD)}}
    same, names = work("same", site.config_map("same")), ("edited", "dropped", "other", "invalid")
    ok(controller.deploy(chart, same, *(work(name, site.config_map(name)) for name in names), **run_of("a")))
    edited, new = work("edited", site.config_map("edited", key="2")), work("new", site.config_map("new"))
    result = ok(controller.status(chart, same, edited, new, BROKEN, work("invalid", {"kind": "ConfigMap"})))
    expected = {"chart": True, "same": True, "edited": False, "dropped": False, "other": None, "invalid": None}
    assert (facts_of(result, "synced"), result["unpublished"], controller.renders) == (expected, ["new"], 0)
    assert (len(result["warnings"]), set(facts_of(result, "version").values())) == (2, {"v1"})
    assert facts_of(ok(controller.status(edited, BROKEN, only=["edited"])), "synced") == {"edited": False}


def test_a_refused_change_has_one_cause_and_leaves_the_work_available(site):
    def release(value):
        return [site.config_map(f"map-{number}", key=value) for number in range(40)]

    ok(site.deploy({"app": release("1")}))
    refused = release("2")
    refused[20]["dtaa"] = {}
    result = site.deploy({"app": refused})
    cause, effects = result["works"][0]["problems"]
    assert ("dtaa" in cause, len(result["failures"])) == (True, 1)
    assert effects.startswith("work app: 39 more not written, because preflight refused ConfigMap")
    assert [one["code"] for one in result["objects"]].count("withheld") == 39
    assert [result["works"][0][fact] for fact in ("applied", "available")] == [False, True]
    assert "not available" in failure(site.on_hub("manifestwork_info", wait="available", wait_timeout=0))
    site.spoke.delete(f"/api/v1/namespaces/{site.namespace}/configmaps/map-0")
    assert facts_of(ok(site.call("work_status")), "available") == {"app": False}
