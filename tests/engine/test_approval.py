"""An approval through the fleet runner: how long it lasts, and what it stops after the first check."""

import json
import os
from itertools import count

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._approval.rules import differences
from ansible_collections.hubspoke.k8s.plugins.module_utils._commands.approval import DraftPlan, NoteApproval
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.approval import Approval
from support.approvals import Pipeline
from support.proxy import Answer, AtWrite, FaultProxy
from support.site import failure, ok, run_of
from support.teams import Team, executor, release_team

STAGES = [{"name": "canary", "clusters": "cluster1"}, {"name": "rest"}]


@pytest.fixture
def pipeline(fleet, name, tmp_path):
    return Pipeline(fleet, name, tmp_path)


@pytest.fixture
def single(fleet, name, tmp_path):
    return Pipeline(fleet, name, tmp_path, clusters=1)


def version(pipeline, text, *more):
    site = pipeline.sites[0]
    return {"app": [site.config_map("app", version=text), site.secret("login", password=f"pw-{text}"), *more]}


def versions(pipeline):
    found = (site.live(site.config_map("app")) for site in pipeline.sites)
    return " ".join(one["data"]["version"] if one else "-" for one in found)


def test_an_id_lasts_over_a_hold_and_slices_and_is_not_replayed(pipeline):
    pipeline.preload(version(pipeline, "1"))
    two, staged = version(pipeline, "2"), {"stages": STAGES, "release_info": {"version": "v2"}}
    approved = pipeline.plan(two, **staged)["id"]
    assert "only with all of its clusters" in pipeline.refusal(two, approved, limit=["cluster1"], **staged)
    assert (pipeline.run(two, approved, hold="rest", **staged).failed, versions(pipeline)) == ([], "2 1")
    assert "work app would get other content" in pipeline.refusal(version(pipeline, "3"), approved, **staged)
    assert (pipeline.run(two, approved, limit=["cluster2"], **staged).failed, versions(pipeline)) == ([], "2 2")
    ok(pipeline.sites[0].roll_back())
    assert "cluster1: someone has released, rolled back" in pipeline.refusal(two, approved, redeploy=True, **staged)


def test_rollback_and_undeploy_are_approved_once(single):
    for text in "123":
        single.preload(version(single, text))
    approved = single.plan({}, "rollback")["id"]
    assert "the plan is for rollback, not undeploy" in single.refusal({}, single.file, "undeploy")
    assert (single.run({}, approved, "rollback").failed, versions(single)) == ([], "2")
    assert "work app would get other content" in single.refusal({}, approved, "rollback")
    single.plan({}, "undeploy")
    assert "work app would be removed in another way" in single.refusal({}, single.file, "undeploy", orphan=True)
    assert (single.run({}, single.file, "undeploy").failed, versions(single)) == ([], "-")


@pytest.mark.parametrize("moment", ["leases", "manifestworks"], ids=["before-publishing", "after-publishing"])
def test_what_appears_after_the_first_check_is_not_adopted(single, tmp_path, moment):
    site = single.sites[0]
    single.preload(version(single, "1"))
    late, two = site.config_map("late", owner="theirs"), version(single, "2", site.config_map("late"))
    approved = single.plan(two)["id"]

    def interfere(request):
        if request.is_write and f"/{moment}" in request.path and not site.live(late):
            site.make(late)

    with FaultProxy(site.hub, tmp_path) as hub:
        hub.hook = interfere
        outcome = single.run(two, approved, hub=hub.options)
    assert (outcome.failed, site.live(late)["data"], site.owners(late)) == (["cluster1"], {"owner": "theirs"}, [])
    assert f"ConfigMap {site.namespace}/late {'would be' if moment == 'leases' else 'is not'} adopted" in outcome.output
    assert len(site.releases()) == (1 if moment == "leases" else 2)


def test_a_deletion_that_the_plan_did_not_show_is_stopped_in_the_sync(single, tmp_path):
    site, keep = single.sites[0], "argocd.argoproj.io/sync-options"
    single.preload(version(single, "1", old := site.config_map("old")))
    site.edit(old, {"metadata": {"annotations": {keep: "Prune=false"}}})
    approved = single.plan(two := version(single, "2"))["id"]

    def interfere(request):
        if request.is_write and "/manifestworks" in request.path:
            site.edit(old, {"metadata": {"annotations": {keep: None}}})

    with FaultProxy(site.hub, tmp_path) as hub:
        hub.hook = interfere
        assert "/old is not deleted" in single.run(two, approved, hub=hub.options).output
    assert site.live(old)


@pytest.mark.parametrize("operation", ["deploy", "roll_back", "undeploy"])
def test_a_run_that_is_cut_off_at_a_write_to_the_hub_is_finished(site, tmp_path, operation):
    def works(text):
        return {name: [site.config_map(name, version=text)] for name in ("app", "db")}

    def act(**options):
        state = {"state": "absent"} if operation == "undeploy" else {}
        return getattr(site, operation)(*[works("3")] * (operation == "deploy"), **state, **options)

    def draft(approved):
        query = DraftPlan(approved, operation == "roll_back")
        return act(check=True, query=query, _dry_run_result={})["answer"]

    def is_counted(request):
        return "/leases" not in request.path and "/status" not in request.path

    with FaultProxy(site.hub, tmp_path) as hub:
        for number in count(1, 1 if "HUBSPOKE_TEST_SEEDS" in os.environ else 3):
            for text in "12":
                ok(site.deploy(works(text), redeploy=True))
            first, cut = draft(""), AtWrite(number, Answer(403), Answer(403))
            approval = Approval(f"id-{number}", first.key, first.plan, first.plan)
            ok(act(query=NoteApproval(), _approval=approval))
            hub.hook = lambda request, cut=cut: cut(request) if is_counted(request) else None
            act(hub=hub.options, _approval=approval, **run_of("first"))
            if not cut.struck:
                break
            again = draft(approval.id)
            assert differences(again.noted.left, again.plan) == [], (number, cut.struck)
            ok(act(_approval=again.noted, **run_of("second")))
            found = [(site.live(one[0]) or {}).get("data") for one in works("").values()]
            assert found == [{"deploy": {"version": "3"}, "roll_back": {"version": "1"}}.get(operation)] * 2
    assert number > 4


def test_a_failed_release_is_still_rolled_back(single):
    single.preload(version(single, "1"))
    broken = version(single, "2", single.sites[0].deployment("web", "never"))
    outcome = single.run(broken, single.plan(broken)["id"], rollback=True, wait_timeout=1)
    assert (outcome.results["cluster1"]["rolled_back"], versions(single)) == ({"app": 1}, "1")


def test_a_confined_team_s_first_plan_is_keyed_with_its_own_store(site, fleet, name, tmp_path):
    single = Pipeline(fleet, f"{name}-x", tmp_path, clusters=1)
    single.preload({})
    team = single.sites[0] = Team(fleet.hub, fleet.spokes[0], name)
    try:
        team.await_policies()
        works = {name: {"manifests": [team.secret("login", password="guess-me")], "executor": executor(name)}}
        options = {"project": name, "store_namespace": team.store}
        with fleet.hub.recording() as hub:
            plan = single.plan(works, **options)
        assert any(one.uri == f"/api/v1/namespaces/{team.store}" for one in hub.requests)
        assert team.refusal(fleet.hub, "GET", f"/api/v1/namespaces/{team.store}") == ""
        assert "guess-me" not in json.dumps(plan)
        assert single.run(works, plan["id"], **options).failed == []
        assert fleet.hub.items("/api/v1/namespaces/cluster1/secrets") == []
    finally:
        release_team(name, fleet.hub, fleet.spokes[:1])


def test_a_null_approval_and_one_for_reconcile_are_refused(single):
    assert "hubspoke_approved is blank" in single.refusal(version(single, "1"), None)
    assert "cannot keep to hubspoke_approved" in single.refusal({}, "plan.json", "reconcile")


def test_a_module_alone_refuses_an_approval(site):
    assert "Use the playbook deploy" in failure(site.deploy({"app": [site.config_map("app")]}, approved="plan.json"))
    assert site.work("app") is None
