"""The accounts of examples/rbac/team, with real tokens: what a team can do, and what the servers refuse it."""

import json
import secrets

import pytest

from support.site import CLUSTERS, RECORDS, Site, facts_of, failure, ok, works_path
from support.teams import Team, executor, release_team

PASSWORD = "only-for-their-eyes"


@pytest.fixture(scope="module")
def accounts(fleet):
    hub, spoke, suffix = fleet.hub, fleet.spokes[0], secrets.token_hex(3)
    Site(hub, spoke, f"teams-{suffix}").set_up()
    made = [Team(hub, spoke, f"{name}-{suffix}") for name in ("us", "them")]
    for team in made:
        team.await_policies()
    yield made
    for team in made:
        release_team(team.namespace, hub, [spoke])


@pytest.fixture
def teams(accounts, site):
    """Two teams, of which the second has delivered a Secret. `site` is the platform."""
    for team in accounts:
        team.hub.delete(f"/api/v1/namespaces/{team.store}/secrets")
    them = accounts[1]
    ok(them.ship([them.secret("login", password=PASSWORD), them.config_map("settings")]))
    return accounts


def test_a_team_plans_deploys_rolls_back_pauses_and_undeploys(teams, site):
    us, them = teams
    theirs = site.work(them.namespace)
    releases = [[us.secret("login", password=number), us.deployment("web", f"web:{number}")] for number in "12"]
    for manifests in releases:
        for result in (us.ship(manifests, check=True), us.ship(manifests)):
            assert (ok(result)["changed"], result.get("warnings")) == (True, None)
    assert not ok(us.ship(releases[1]))["changed"]
    ok(us.roll_back())
    assert us.live(releases[0][0])["data"] == {"password": "MQ=="}
    assert [(one["number"], one["state"]) for one in us.history()] == [(2, "rolled-back"), (1, "succeeded")]
    ok(us.pause())
    assert facts_of(ok(site.apply()), "paused") == {us.namespace: True, them.namespace: False}
    ok(us.resume())

    us.edit(releases[0][0], {"data": {"password": "eA=="}})
    ok(site.apply())
    assert us.live(releases[0][0])["data"] == {"password": "MQ=="}
    assert site.hub.items("/api/v1/namespaces/cluster1/secrets") == []
    ok(us.undeploy(us.namespace))
    assert (us.live(releases[0][1]), site.hub.items(f"/api/v1/namespaces/{us.store}/secrets")) == (None, [])
    assert site.work(them.namespace) == theirs


def test_a_team_checks_its_releases_and_shows_others_only_that_it_does(teams, site, controller):
    us = teams[0]
    own = {"site": us, "project": us.namespace, "store_namespace": us.store, "rollback": True}

    def ship(version, program):
        work = {
            "name": us.namespace,
            "manifests": [us.config_map("page", v=version)],
            "executor": executor(us.namespace),
        }
        return controller.deploy(work, checks=[{"name": "our-smoke", "command": [program]}], **own)

    ok(ship("1", "true"))
    assert "to release 1" in failure(ship("2", "false"))
    assert "our-smoke" not in json.dumps([site.hub.get(f"{CLUSTERS}/cluster1"), site.work(us.namespace)])
    ok(us.undeploy(us.namespace))
    assert "Checked" not in json.dumps(site.hub.get(f"{CLUSTERS}/cluster1")["status"])


def test_an_account_writes_no_verdict_on_what_it_may_not_see(teams, site):
    us, them = teams
    ok(site.deploy({"platform": [site.config_map("platform")]}, wait="healthy"))
    ok(us.ship([us.config_map("settings")]))
    before = site.work(them.namespace), site.work("platform")
    seen = ok(us.call("work_status"))
    assert set(facts_of(seen, "healthy").values()) == {True}
    assert "may not look at" in seen["warnings"][0]
    us.apply()
    assert (site.work(them.namespace), site.work("platform")) == before
    assert PASSWORD not in json.dumps(seen)


def test_the_servers_keep_a_team_from_what_is_anothers(teams, site):
    us, them = teams
    ok(us.ship([us.secret("login", password="ours")]))
    ok(them.pause(reason="a hotfix"))
    hub, spoke, own, other = site.hub, site.spoke, *(works_path("cluster1", one.namespace) for one in teams)
    their_values = site.work(them.namespace)["metadata"]["annotations"]["hubspoke.k8s/values"]
    conditions = hub.get(f"{CLUSTERS}/cluster1")["status"]["conditions"]
    pause = next(one for one in conditions if "Paused" in one["type"])
    record = f"{RECORDS}/{site.record(them.namespace)['metadata']['name']}"

    def with_conditions(changed):
        return hub, "PATCH", f"{CLUSTERS}/cluster1/status", {"status": {"conditions": changed}}

    def labelled(project):
        return {"metadata": {"labels": {"hubspoke.k8s/project": project}}}

    for expected, request in (
        ("is forbidden", (hub, "GET", f"/api/v1/namespaces/{them.store}/secrets")),
        ("is forbidden", (hub, "GET", "/api/v1/namespaces/cluster1/secrets")),
        ("is forbidden", (spoke, "GET", f"/api/v1/namespaces/{them.namespace}/secrets/login")),
        ("may write only", (hub, "DELETE", other)),
        ("may write only", (hub, "PATCH", other, labelled(us.namespace))),
        ("may write only", (hub, "PATCH", f"{other}/status", {"status": {"conditions": []}})),
        ("may write only", (hub, "PATCH", own, labelled("default"))),
        ("may write only", (spoke, "DELETE", record)),
        ("must have the executor", (hub, "PATCH", own, {"spec": {"executor": None}})),
        ("executor", (hub, "PATCH", own, {"spec": {"executor": executor(them.namespace)}})),
        ("must keep its", (hub, "PATCH", own, {"metadata": {"annotations": {"hubspoke.k8s/values": their_values}}})),
        ("may change only", with_conditions([one for one in conditions if one is not pause])),
        ("may change only", with_conditions([*conditions, {**pause, "type": "hubspoke.k8s/Paused"}])),
    ):
        assert expected in us.refusal(*request), request
    assert "pauses only its own works" in failure(us.pause(them.namespace))
    assert not ok(us.resume())["changed"]
    assert PASSWORD not in json.dumps(hub.items(works_path("cluster1")))


def test_the_platforms_sync_does_for_a_team_only_what_its_executor_may(teams, site):
    us, them = teams
    login, stray = them.secret("login", password=PASSWORD), them.config_map("stray")
    uid, named = them.uid(login), {"resource": "secrets", "namespace": them.namespace, "name": "login"}
    feedback = [{"type": "JSONPaths", "jsonPaths": [{"name": "loot", "path": ".data.password"}]}]
    config = {"resourceIdentifier": named, "feedbackRules": feedback, "updateStrategy": {"type": "ReadOnly"}}
    failure(us.ship([stray, them.secret("login")], {"manifest_configs": [config]}, wait_timeout=0))
    record = f"{RECORDS}/{site.record(us.namespace)['metadata']['name']}/status"
    forged = {"status": {"appliedResources": [{**named, "version": "v1", "group": "", "uid": uid}]}}
    assert "not allowed" in failure(site.apply())
    assert "loot" not in json.dumps(site.work(us.namespace)["status"])
    assert them.live(stray) is None

    # A team can write its own AppliedManifestWork, and so claim to have delivered anything.
    us.ship([us.config_map("settings")], wait="none")
    assert us.refusal(site.spoke, "PATCH", record, forged) == ""
    site.apply()
    site.undeploy(us.namespace, wait_timeout=0)
    assert (them.uid(login), site.owners(login)) == (uid, [them.namespace])


def test_a_pause_of_a_teams_own_holds_up_no_other(teams, site):
    us, them = teams
    ok(us.ship([us.config_map("settings")]))
    ok(us.pause())
    ok(them.ship([changed := them.config_map("settings", key="2")]))
    ok(site.deploy({"platform": [platform := site.config_map("platform")]}))
    assert (them.live(changed)["data"], bool(site.live(platform))) == ({"key": "2"}, True)


def test_an_applied_work_gets_the_project_of_its_work(site):
    ok(site.deploy({"app": [site.config_map("app")]}, project="us"))
    path = f"{RECORDS}/{site.record('app')['metadata']['name']}"
    site.spoke.patch(path, {"metadata": {"labels": {"hubspoke.k8s/project": "them"}}})
    ok(site.deploy({"app": [site.config_map("app", key="2")]}, project="us"))
    assert site.record("app")["metadata"]["labels"]["hubspoke.k8s/project"] == "us"


def test_a_secrets_fingerprint_needs_the_key_that_only_its_store_has(site):
    def fingerprints():
        return json.loads(site.record("app")["metadata"]["annotations"]["hubspoke.k8s/memory"])["fingerprints"]

    works = {"app": [site.secret("login", password=PASSWORD), site.config_map("settings")]}
    ok(site.deploy(works, secrets="inline"))
    guessable = fingerprints()
    with site.spoke.recording() as spoke:
        ok(site.deploy(works))
    assert [one.uri for one in spoke.writes if site.namespace in one.uri] == []
    assert (len(fingerprints()), len({*guessable} & {*fingerprints()})) == (2, 1)
    site.assert_settled(works)
