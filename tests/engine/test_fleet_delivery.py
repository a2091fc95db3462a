"""Deliveries to several spokes through the fleet runner, without stages."""

from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from support.proxy import FaultProxy, Reset, Silence
from support.runs import Play, run_fleet
from support.site import CLAIM, CLUSTERS, RECORDS, WORK_API, Site, condition, path_of


def work_of(site, **options):
    return {"name": "app", "namespace": site.namespace, "manifests": [site.config_map("a")], **options}


def test_boutique_on_two_spokes(new_fleet, shared, name, tmp_path):
    fleet, spokes = new_fleet, new_fleet.spokes[:2]
    manifests = [one for one in yaml.safe_load_all((shared / "workloads/boutique.yaml").read_text()) if one]
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(manifests))
    works = [{"name": "shop", "namespace": name, "create_namespace": True, "src": "shop.yaml"}]
    run = partial(run_fleet, inventory=fleet.inventory(spokes, hubspoke_works=works), directory=tmp_path)
    deployments, services = f"/apis/apps/v1/namespaces/{name}/deployments", f"/api/v1/namespaces/{name}/services"

    first = run("deploy")
    assert (first.failed, "cluster2: 36 created" in first.output) == ([], True)
    assert [result.get("warnings") or [] for result in first.results.values()] == [[], []]
    assert [len(spoke.items(deployments)) for spoke in spokes] == [12, 12]

    with ExitStack() as stack:
        logs = [stack.enter_context(server.recording()) for server in (fleet.hub, *spokes)]
        second = run("deploy")
    assert (second.failed, second.changed, [write for log in logs for write in log.writes]) == ([], [], [])

    image = spokes[0].get(f"{deployments}/frontend")["spec"]["template"]["spec"]["containers"][0]["image"]
    spokes[0].kubectl("-n", name, "set", "image", "deployment/frontend", "server=edited")
    spokes[1].delete(f"{services}/cartservice")
    kept = [one for one in manifests if one["metadata"]["name"] != "frontend-external"]
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(kept))
    assert run("deploy").failed == []
    assert spokes[0].get(f"{deployments}/frontend")["spec"]["template"]["spec"]["containers"][0]["image"] == image
    assert [len(spoke.items(services)) for spoke in spokes] == [11, 11]

    assert run("undeploy").failed == []
    for spoke in spokes:
        assert spoke.items(deployments) + spoke.items(services) + spoke.items(RECORDS) == []
        assert spoke.get(f"/api/v1/namespaces/{name}")["status"]["phase"] == "Active"
    assert fleet.hub.items(f"{WORK_API}/manifestworks") == []


def test_a_work_is_pruned_only_when_that_is_asked_for_and_its_placement_is_certain(site, tmp_path):
    def deploy(clusters, **variables):
        host = {"hubspoke_hub": site.hub.options, "hubspoke_spoke": site.spoke.options, **variables}
        hosts = {"cluster1": host | {"hubspoke_works": [work_of(site, clusters=clusters)]}}
        (result,) = Play(tmp_path, hosts, groups={"prod": ["cluster1"]}).start("deploy")().results.values()
        return " ".join([result.get("msg", ""), *result.get("warnings", ())]), bool(site.live(site.config_map("a")))

    assert deploy("prod")[1]
    for clusters, variables, told in (
        ("prod[0]", {}, "differs between AWX slices"),
        ("!prod", {}, "no longer declared"),
        ("porod", {"hubspoke_prune_works": True}, "neither the inventory nor the hub knows"),
    ):
        said, is_kept = deploy(clusters, **variables)
        assert (told in said, is_kept) == (True, True), said
    assert not deploy("!prod", hubspoke_prune_works=True)[1]


@pytest.mark.parametrize(("fault", "attempts"), [(Silence(), 1), (Reset(), 6)], ids=["silent", "dead"])
def test_a_lost_or_failing_spoke_fails_alone_and_costs_one_timeout(new_fleet, name, tmp_path, fault, attempts):
    lost, _, sound = spokes = new_fleet.spokes[:3]
    site = Site(new_fleet.hub, sound, name)
    sound.create("/api/v1/namespaces", {"metadata": {"name": name}})  # which the second spoke lacks
    inventory = new_fleet.inventory(spokes, hubspoke_works=[work_of(site)])
    with FaultProxy(lost, tmp_path, lambda request: fault) as proxy:
        inventory["spokes"]["hosts"][lost.name]["hubspoke_spoke"] = {**proxy.options, "timeout": 2}
        run = run_fleet("deploy", inventory, tmp_path)
    # The two reads of its identity start together, and each has one deadline for all its retries.
    paths = [one.path for one in proxy.requests]
    assert set(paths) == {"/api/v1/namespaces/kube-system", CLAIM}
    assert max(map(paths.count, paths)) <= attempts
    assert (run.failed, bool(site.live(site.config_map("a")))) == (["cluster1", "cluster2"], True)
    availability = condition(new_fleet.hub.get(f"{CLUSTERS}/{lost.name}")["status"], "ManagedClusterConditionAvailable")
    assert (availability["status"], availability["reason"]) == ("Unknown", "ManagedClusterUnreachable")


def test_a_kubeconfig_for_another_cluster_is_refused_until_reclaimed(site, fleet, tmp_path):
    other = fleet.spokes[1]
    inventory = fleet.inventory([site.spoke], hubspoke_works=[work_of(site, create_namespace=True)])
    run = partial(run_fleet, inventory=inventory, directory=tmp_path, hubspoke_spoke=other.options)
    assert run("deploy", hubspoke_spoke=site.spoke.options).failed == []
    with fleet.hub.recording() as hub, other.recording() as spoke:
        for refused in map(run, ("deploy", "undeploy")):
            assert (refused.failed, "hubspoke_reclaim" in refused.output) == (["cluster1"], True)
    assert hub.writes + spoke.writes == []
    assert "2 created" in run("deploy", check=True, hubspoke_reclaim=True).output
    assert run("deploy", hubspoke_reclaim=True).failed == []
    assert other.get(path_of(site.config_map("a")))
