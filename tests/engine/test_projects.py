"""Projects that share a cluster: whose works a run touches, whose object it is, and whose pause."""

import json

import pytest

from support.site import CLUSTERS, condition, facts_of, failure, ok, run_of, works_path

TYPO = {"apiVersion": "v1", "kind": "ConfigMapp", "metadata": {"name": "typo"}}


def test_a_run_neither_repairs_nor_reports_nor_fails_on_another_project(site):
    theirs, ours = site.config_map("theirs"), site.config_map("ours")
    failure(site.deploy({"theirs": [theirs], "broken": [TYPO]}, project="them", wait_timeout=0))
    site.put_work("by-hand", [by_hand := site.config_map("by-hand")])
    site.edit(theirs, {"data": {"key": "hotfix"}})
    before = site.work("theirs"), site.work("broken"), site.work("by-hand")
    for value in "12":
        result = ok(site.deploy({"ours": [site.config_map("ours", key=value)]}, project="us", wait="healthy"))
        assert facts_of(result, "release") == {"ours": int(value)}
    assert list(facts_of(ok(site.roll_back(project="us")), "applied")) == ["ours"]
    ok(site.undeploy("us"))
    assert (site.live(ours), site.live(by_hand), site.live(theirs)["data"]) == (None, None, {"key": "hotfix"})
    assert (site.work("theirs"), site.work("broken"), site.work("by-hand")) == before

    assert list(facts_of(ok(site.deploy({})), "applied")) == ["by-hand"]
    assert (bool(site.live(by_hand)), site.live(theirs)["data"]) == (True, {"key": "hotfix"})
    assert "ConfigMapp" in failure(site.apply())
    assert site.live(theirs)["data"] == {"key": "value"}


def test_a_dependency_in_another_project_is_judged_by_its_live_objects(site):
    ok(site.deploy({"database": [web := site.deployment("database", "never")]}, project="them"))
    works = {"app": {"manifests": [app := site.config_map("app")], "depends_on": ["database"]}}
    assert "database" in failure(site.deploy(works, project="us", wait_timeout=0))
    site.edit(web, {"spec": {"replicas": 0}})
    ok(site.deploy(works, project="us"))
    assert site.live(app)


def test_the_first_owner_keeps_an_object_and_may_change_it(site):
    shared, changed = site.config_map("shared"), site.config_map("shared", key="other")
    ok(site.deploy({"zebra": [shared]}, project="first"))
    for check in (True, False):
        message = failure(site.deploy({"ant": [changed]}, project="second", check=check))
        assert f"work ant lists ConfigMap {site.namespace}/shared, which work zebra of project first has" in message
    assert site.work("ant") is None

    ok(site.deploy({"ant": [shared]}, project="second"))
    assert "of project first" in failure(site.deploy({"ant": [changed]}, project="second"))
    ok(site.deploy({"zebra": [changed]}, project="first", rollback=True))
    assert "work zebra of project first has this object" in failure(site.apply())
    assert (site.live(shared)["data"], site.status("zebra", "Applied")["status"]) == ({"key": "other"}, "True")
    ok(site.deploy({"ant": [changed]}, project="second"))


def test_a_work_that_kubectl_adds_cannot_take_or_fail_an_owners_object(site):
    ok(site.deploy({"owner": [site.config_map("shared")]}, project="first"))
    site.put_work("rival", [site.config_map("shared", key="rival")])
    failure(site.apply())
    ok(site.deploy({"owner": [mine := site.config_map("shared", key="2")]}, project="first"))
    failure(site.apply())
    assert site.live(mine)["data"] == {"key": "2"}


def test_an_object_moves_between_projects_without_a_restart(site):
    web = site.deployment("web")
    ok(site.deploy({"old": [web]}, project="old"))
    before = site.live(web)["metadata"]
    ok(site.deploy({"new": [web]}, project="new"))
    ok(site.deploy({}, project="old"))
    after = site.live(web)["metadata"]
    assert (after["uid"], after["generation"], site.owners(web)) == (before["uid"], before["generation"], ["new"])
    ok(site.deploy({"new": [site.deployment("web", "web:2")]}, project="new"))


@pytest.mark.parametrize("need", ["depends_on", "crd", "namespace"])
def test_what_another_project_needs_is_not_removed(site, need):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{site.namespace}-x"}}
    inside = {**site.config_map("inside"), "metadata": {"name": "inside", "namespace": f"{site.namespace}-x"}}
    provided, user = {
        "depends_on": (site.config_map("base"), {"manifests": [site.config_map("app")], "depends_on": ["base"]}),
        "crd": (site.crd(), [site.widget("one")]),
        "namespace": (namespace, [inside]),
    }[need]
    ok(site.deploy({"base": [provided]}, project="platform"))
    ok(site.deploy({"app": user}, project="team"))
    for removal in (site.undeploy("platform"), site.deploy({}, project="platform")):
        assert "work base cannot be removed: work app of project team" in failure(removal)
    assert "deletionTimestamp" not in site.work("base")["metadata"]
    ok(site.undeploy("team"))
    ok(site.undeploy("platform", wait="none"))


def test_a_pause_is_ended_only_by_the_project_that_set_it(site):
    ok(site.deploy({"app": [app := site.config_map("app")]}, project="us"))
    ok(site.pause("app", project="us"))
    ok(site.pause(project="them", reason="an upgrade"))
    site.edit(app, {"data": {"key": "hotfix"}})
    result = ok(site.resume(project="them"))
    assert (result["resumed"], len(result["warnings"])) == (["*"], 1)
    assert "work app stays paused. Only project us can end that" in result["warnings"][0]
    assert not ok(site.resume("app"))["changed"]
    ok(site.apply())
    assert site.live(app)["data"] == {"key": "hotfix"}
    assert ok(site.resume(project="us"))["resumed"] == ["app"]
    timeline = ok(site.on_hub("work_history", project="us"))["timeline"]
    assert [(one["event"], one["works"]) for one in timeline if one["works"] != ["*"]] == [
        ("resume", ["app"]),
        ("pause", ["app"]),
        ("release", ["app"]),
    ]


def test_any_project_ends_a_pause_of_the_last_release(site):
    pause = {"work": "*", "by": "someone", "reason": "why", "since": "2026-01-01T00:00:00Z", "until": ""}
    ok(site.pause())
    status = site.hub.get(f"{CLUSTERS}/cluster1")["status"]
    condition(status, "hubspoke.k8s/Paused")["message"] = json.dumps({"format": "1", "pauses": [pause]})
    site.hub.patch(f"{CLUSTERS}/cluster1/status", {"status": status})
    assert ok(site.resume(project="us"))["resumed"] == ["*"]


def test_retiring_removes_every_project_whatever_they_need_of_each_other(site):
    def retire(**options):
        return site.undeploy(all_projects=True, state="absent", **options)

    objects = [site.config_map(name) for name in ("base", "app", "by-hand")]
    ok(site.deploy({"base": objects[:1]}, project="platform"))
    ok(site.deploy({"app": {"manifests": objects[1:2], "depends_on": ["base"]}}, project="team", **run_of("a")))
    site.put_work("by-hand", objects[2:])
    ok(site.apply())
    plan = ok(retire(check=True))
    deleted = {one["name"] for one in plan["objects"] if (one["kind"], one["outcome"]) == ("ConfigMap", "deleted")}
    assert (deleted, all(map(site.live, objects))) == ({"base", "app", "by-hand"}, True)
    ok(site.pause("app", project="team"))
    assert "is not retired, because work app is paused" in failure(retire())
    ok(site.resume(project="team"))
    ok(retire())
    assert (list(map(site.live, objects)), site.hub.items(works_path("cluster1"))) == ([None] * 3, [])
    assert site.hub.items("/api/v1/namespaces/cluster1/secrets") == []
    assert not ok(retire())["changed"]
