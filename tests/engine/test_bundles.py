"""Works that are split into parts."""

import random
from functools import partial

from support.proxy import Answer, FaultProxy
from support.runs import run_fleet
from support.site import CRDS, call, failure, ok, works_path


def bundle(site, sizes, **options):
    manifests = [site.config_map(name, text="x" * size) for name, size in sizes.items()]
    return {"big": {"manifests": manifests, "size_limit": 5000, **options}}


def homes(site):
    works = site.hub.items(works_path("cluster1"))
    return {
        one["metadata"]["name"]: work["metadata"]["name"]
        for work in works
        for one in work["spec"]["workload"]["manifests"]
    }


def test_parts_act_as_one_work_and_objects_keep_theirs(any_site):
    site, sizes = any_site, dict.fromkeys("bcdef", 2000)
    (work,) = ok(site.plan_and_deploy(bundle(site, sizes)))["works"]
    assert (work["name"], work["parts"], work["manifests"]) == ("big", ["big", "big.part-2", "big.part-3"], 5)
    site.assert_settled(bundle(site, sizes))
    before = homes(site)

    sizes = {"a": 2000, "b": 2000, "c": 2000, "f": 2000}
    ok(site.plan_and_deploy(bundle(site, sizes), prune=False))
    assert {name: homes(site)[name] for name in "bcf"} == {name: before[name] for name in "bcf"}
    ok(site.plan_and_deploy(bundle(site, {"f": 10}), prune=False))
    assert homes(site) == {"f": before["f"]}
    site.assert_settled(bundle(site, {"f": 10}))
    assert (
        ok(call("manifestwork_info", hub=site.hub.options, name="big", wait="available"))["works"][0]["name"] == "big"
    )

    ok(site.deploy({"big": {"state": "absent"}}, prune=False))
    assert (homes(site), site.live(site.config_map("f"))) == ({}, None)


def test_preflight_covers_all_parts(site):
    ok(site.deploy(bundle(site, dict.fromkeys("abc", 4000))))
    works = bundle(site, dict.fromkeys("ab", 4001))
    works["big"]["manifests"].append(site.service("bad", type="Nonsense"))
    failure(site.plan_and_deploy(works))
    assert [len(site.live(site.config_map(name))["data"]["text"]) for name in "abc"] == [4000] * 3


def test_no_object_is_recreated_when_a_run_dies_between_parts(site, tmp_path):
    dice, uids, interruptions = random.Random(4), {}, 0
    with FaultProxy(site.hub, tmp_path) as proxy:
        for _ in range(10):
            sizes = {name: dice.choice([100, 1500, 4000]) for name in dice.sample("abcdefgh", dice.randint(2, 8))}
            budget = iter(range(dice.randint(1, 2)))
            proxy.hook = lambda request, budget=budget: (
                Answer(403)
                if request.is_write and "/manifestworks/" in request.path and next(budget, None) is None
                else None
            )
            interruptions += bool(site.publish(bundle(site, sizes), hub=proxy.options).get("failed"))
            site.apply()
            ok(site.deploy(bundle(site, sizes)))
            maps = site.spoke.items(f"/api/v1/namespaces/{site.namespace}/configmaps")
            live = {
                one["metadata"]["name"]: one["metadata"]["uid"] for one in maps if len(one["metadata"]["name"]) == 1
            }
            assert live == {name: uids.get(name, live[name]) for name in sizes}
            uids = live
    assert interruptions >= 5


def test_a_bundle_that_lacks_a_part_is_not_green(site):
    ok(site.publish(bundle(site, dict.fromkeys("ab", 4000))))
    site.delete_work("big.part-2")
    assert "lacks its part big.part-2" in failure(site.apply(wait="applied"))


def test_kube_prometheus_is_split_and_delivered_in_one_run(new_fleet, shared, tmp_path):
    spoke = new_fleet.spokes[0]
    work = {"name": "monitoring", "src": shared / "workloads/kube-prometheus", "delete_data": True}
    patient = {"timeout": 60}  # the servers share two cores with other tests
    connections = {"hubspoke_hub": new_fleet.hub.options | patient, "hubspoke_spoke": spoke.options | patient}
    run = partial(run_fleet, inventory=new_fleet.inventory([spoke], hubspoke_works=[work]), directory=tmp_path)
    try:
        first = run("deploy", **connections)
        assert (first.failed, "cluster1: 131 created" in first.output) == ([], True)
        assert len(new_fleet.hub.items(works_path("cluster1"))) > 1
        assert spoke.get(f"{CRDS}/prometheuses.monitoring.coreos.com")
        with spoke.recording() as log:
            second = run("deploy", **connections)
        assert (second.failed, second.changed, log.writes) == ([], [], [])
    finally:  # its APIService would stall the deletion of every namespace
        removal = run("undeploy", **connections)
    assert (removal.failed, spoke.get("/api/v1/namespaces/monitoring")) == ([], None)
