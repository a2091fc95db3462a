"""Pausing a cluster, or some of its works."""

import threading

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._hub import pauses
from support import klusterlet
from support.charts import KEPT_PASSWORD
from support.proxy import FaultProxy
from support.site import CLUSTERS, condition, facts_of, failure, ok, outcomes

CONDITION = "hubspoke.k8s/Paused"


def release(site, value):
    return {name: [site.config_map(name, key=value)] for name in ("app", "other")}


def values(site):
    return [site.live(site.config_map(name))["data"]["key"] for name in ("app", "other")]


def test_the_ladder_of_a_pause(site):
    with site.hub.recording() as hub:
        assert ok(site.pause("app", check=True))["changed"]
        for bad in ({"reason": " "}, {"duration": "soon"}, {"duration": 0}, {"duration": True}):
            assert "`hubspoke_" in failure(site.pause(**bad))
    assert hub.writes == []
    assert [ok(site.pause("app"))["changed"] for _ in range(2)] == [True, False]
    _, whole = ok(site.pause(duration="2h"))["pauses"]
    assert (whole["work"], whole["by"], whole["until"] > whole["since"]) == ("*", "tester", True)
    assert ok(site.resume(check=True))["resumed"] == ["app", "*"]
    assert "stays paused as a whole" in ok(site.resume("app"))["warnings"][0]
    assert [ok(site.resume())["changed"] for _ in range(2)] == [True, False]
    assert condition(site.hub.get(f"{CLUSTERS}/cluster1")["status"], CONDITION)["status"] == "False"


def test_a_paused_cluster_gets_nothing_and_need_not_answer(site, controller):
    ok(site.deploy(release(site, "1")))
    ok(site.deploy(release(site, "2")))
    site.edit(site.config_map("app"), {"data": {"key": "hotfix"}})
    ok(site.pause())
    lost = {"spoke": {"host": site.spoke.url, "api_key": "not-a-token"}}
    with site.hub.recording() as hub:
        results = [
            site.deploy(release(site, "3"), **lost),
            controller.deploy({"helm": {"chart": controller.chart(KEPT_PASSWORD)}}, **lost),
            site.publish({}, **lost),
            site.apply(**lost),
            site.roll_back(**lost),
            site.undeploy(**lost),
            site.call("managed_cluster", **lost),
        ]
        assert outcomes(ok(site.call("managed_cluster", state="absent"))) == {"ManagedCluster/cluster1": "kept"}
        promoted = site.call("promote", kind="cm", name="app", namespace=site.namespace, target="manifestwork")
        assert "paused by tester" in ok(promoted)["warnings"][0]
    assert hub.writes == []
    assert {(ok(one)["changed"], one["pauses"][0]["reason"]) for one in results} == {(False, "a hotfix")}
    assert (facts_of(results[0], "paused"), facts_of(results[0], "synced")["app"]) == (
        {"app": True, "other": True},
        False,
    )
    assert facts_of(ok(site.call("work_status")), "drifted") == {
        "app": [f"ConfigMap {site.namespace}/app"],
        "other": [],
    }
    ok(site.resume())
    assert values(site) == ["hotfix", "2"]
    ok(site.apply())
    assert values(site) == ["2", "2"]


def test_the_other_works_go_on_while_one_is_paused(site, monkeypatch):
    ok(site.deploy(release(site, "1")))
    ok(site.deploy(release(site, "2")))
    ok(site.pause("app", duration="1h"))
    site.edit(site.config_map("app"), {"data": {"key": "hotfix"}})
    assert ok(site.roll_back())["rolled_back"] == {"other": 1}
    assert facts_of(ok(site.plan_and_deploy(release(site, "3"))), "paused") == {"other": False, "app": True}
    assert values(site) == ["hotfix", "3"]
    ok(site.deploy({"other": release(site, "3")["other"]}))
    ok(site.undeploy())
    assert (site.live(site.config_map("app"))["data"]["key"], site.work("other"), bool(site.releases())) == (
        "hotfix",
        None,
        True,
    )

    monkeypatch.setattr(pauses, "seconds_since", lambda moment: 1)
    assert "pauses" not in ok(site.deploy(release(site, "4")))
    assert values(site) == ["4", "4"]


def test_what_a_paused_work_shares_or_is_to_get_is_left_alone(site):
    a, b, shared, moving = map(site.config_map, ("a", "b", "shared", "moving"))
    ok(site.deploy({"app": [a, shared], "other": [b, shared, moving]}))
    ok(site.pause("app"))
    site.edit(shared, {"data": {"key": "hotfix"}})
    uid, moved = site.uid(moving), {"app": [a, shared, moving], "other": [b, shared]}
    result = outcomes(ok(site.plan_and_deploy(moved)))
    assert (result["ConfigMap/shared"], result["ConfigMap/moving"]) == ("kept", "kept")
    assert site.live(shared)["data"] == {"key": "hotfix"}
    ok(site.resume())
    ok(site.deploy(moved))
    assert (site.uid(moving), site.owners(moving), site.live(shared)["data"]) == (uid, ["app"], {"key": "value"})


@pytest.mark.parametrize("works", [(), ("app",)], ids=["cluster", "work"])
@pytest.mark.parametrize("run", ["deploy", "apply"])
def test_a_run_that_has_already_looked_obeys_a_new_pause(site, tmp_path, run, works):
    ok(site.deploy(release(site, "1")))
    site.edit(site.config_map("app"), {"data": {"key": "hotfix"}})
    first = threading.Lock()

    def pause_before_the_lease(request):
        if request.is_write and "/leases" in request.path and first.acquire(blocking=False):
            ok(site.pause(*works))

    with FaultProxy(site.hub, tmp_path, pause_before_the_lease) as hub:
        result = site.deploy(release(site, "2"), hub=hub.options) if run == "deploy" else site.apply(hub=hub.options)
    assert (ok(result)["pauses"][0]["reason"], values(site)[0]) == ("a hotfix", "hotfix")


def test_on_an_agent_cluster_only_publishing_stops(site):
    klusterlet.join(site)
    assert "only publishing stops" in ok(site.pause())["warnings"][0]
    assert (ok(site.publish(release(site, "1")))["changed"], site.work("app")) == (False, None)


def test_a_pause_that_cannot_be_read_stops_a_run_until_resume(site):
    ok(site.pause())
    status = site.hub.get(f"{CLUSTERS}/cluster1")["status"]
    condition(status, CONDITION)["message"] = "{}"
    site.hub.patch(f"{CLUSTERS}/cluster1/status", {"status": status})
    assert "is damaged. Run resume" in failure(site.deploy(release(site, "1")))
    assert ok(site.resume())["changed"]
    ok(site.deploy(release(site, "1")))
