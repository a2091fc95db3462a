"""Rollouts in named stages, with real controllers and a stand-in for the kubelet."""

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from support.ansible import run_playbook
from support.kubelet import kubelet
from support.proxy import Answer, FaultProxy
from support.site import CLUSTERS, Site, condition, path_of
from support.waiting import eventually

STAGES = [
    {"name": "canary", "clusters": "canary"},
    {"name": "eu", "clusters": "prod:&eu", "serial": 1},
    {"name": "rest"},
]
GROUPS = {
    "canary": ["cluster3"],
    "prod": ["cluster1", "cluster2", "cluster4"],
    "eu": ["cluster2", "cluster3", "cluster4"],
}
DEAD = {"host": "https://127.0.0.1:1", "api_key": "any"}


class Shop:
    """cluster3 is the canary, cluster2 and cluster4 are eu, and cluster1 is the rest."""

    def __init__(self, fleet, name):
        self.fleet, self.maker = fleet, Site(fleet.hub, fleet.spokes[0], name)
        self.manifests = [self.maker.deployment("web", "{{ image }}")]

    def run(self, image, *args, hosts=None, sliced=None, playbook="deploy", **variables):
        works = [
            {"name": "app", "namespace": self.maker.namespace, "create_namespace": True, "manifests": self.manifests}
        ]
        spokes = [one for one in self.fleet.spokes if one.name in (sliced or one.name)]
        settings = {"hubspoke_works": works, "hubspoke_stages": STAGES, "image": image, "hubspoke_wait_timeout": 30}
        inventory = self.fleet.inventory(spokes, **settings | variables)
        for group, members in GROUPS.items():
            inventory[group] = {"hosts": {one.name: {} for one in spokes if one.name in members}}
        for host, own in (hosts or {}).items():
            inventory["spokes"]["hosts"][host] |= own
        run = run_playbook(f"hubspoke.k8s.{playbook}", *args, inventory=inventory)
        assert "Traceback" not in run.output
        return run

    @property
    def images(self):
        found = (spoke.get(path_of(self.manifests[0])) for spoke in self.fleet.spokes)
        return " ".join(one["spec"]["template"]["spec"]["containers"][0]["image"].rpartition("/")[2] for one in found)

    def ticket(self, cluster):
        found = condition(self.fleet.hub.get(f"{CLUSTERS}/{cluster}")["status"], "hubspoke.k8s/Rollout")
        return found and json.loads(found["message"])["projects"]["default"]


@pytest.fixture
def shop(new_fleet, name):
    """It runs v1, which was deployed without stages."""
    made = Shop(new_fleet, name)
    with kubelet(name, *new_fleet.spokes):
        assert made.run("v1", hubspoke_stages=None, hubspoke_wait="healthy").rc == 0
        yield made


def order_of(run, words):
    return re.findall(rf"(?m)^(cluster\d): {words} Deployment", run.output)


def failing():
    return {"image": "never", "hubspoke_wait_timeout": 3}


def test_a_release_is_planned_held_gated_and_rolled_back_everywhere(shop, tmp_path):
    plan = shop.run("v2", "--check", hubspoke_plan=tmp_path / "plan.md")
    assert "Stage canary: cluster3\nStage eu: cluster2, cluster4\nStage rest: cluster1\n" in plan.output
    assert "1. canary: cluster3\n2. eu: cluster2, cluster4\n3. rest: cluster1" in (tmp_path / "plan.md").read_text()

    held = shop.run("v2", hubspoke_hold="eu")
    assert (held.rc, shop.images) == (0, "v1 v1 v2 v1")
    assert "held before stage eu. To go on, run the same again without hubspoke_hold" in held.output

    # The canary has proved v2, and nothing else.
    other = shop.run("v3", "--limit", "prod")
    assert (other.rc, shop.images) == (2, "v1 v1 v2 v1")
    assert "Nothing was published for cluster2: stage canary has not proved this release on cluster3" in other.output
    assert (shop.run("v2", "--limit", "cluster2").rc, shop.images) == (0, "v1 v2 v2 v1")

    back = {"hubspoke_rollback": True, "hubspoke_rollback_scope": "fleet", "hubspoke_report": tmp_path / "fleet.html"}
    broken = shop.run("v2", hosts={"cluster1": failing()}, **back)
    assert (broken.rc, shop.images) == (2, "v1 v1 v1 v1")
    assert {host: counts["failed"] for host, counts in broken.recap.items() if counts["failed"]} == {"cluster1": 1}
    assert order_of(broken, "configured")[-1] == "cluster3"
    status = shop.run("v2", playbook="status", hubspoke_stages=None, hosts={"cluster2": {"hubspoke_spoke": DEAD}})
    for text in (broken.output, status.output, back["hubspoke_report"].read_text()):
        assert re.search("(?s)Stage canary: 1 taken-back.*Stage eu: 2 taken-back.*Stage rest: 1 failed", text)
        assert "The rollout stopped: stage rest failed on cluster1." in text

    done = shop.run("v2")
    assert (done.rc, order_of(done, "configured")) == (0, ["cluster3", "cluster2", "cluster4", "cluster1"])
    with shop.fleet.hub.recording() as hub:
        assert shop.run("v2").rc == 0
    assert hub.writes == []
    # That rollout has ended, so a failure of the next takes only the next back.
    again = shop.run("v2", hosts={"cluster2": {"image": "v3"}, "cluster4": failing()}, **back)
    assert (again.rc, shop.images) == (2, "v2 v2 v2 v2")


@pytest.mark.heavy  # each question starts a Python
def test_the_gate_is_asked_through_a_module_as_on_a_bastion(shop, tmp_path):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert shop.run("v2", hubspoke_hold="eu").rc == 0
    run = shop.run("v2", "--limit", "cluster2", ansible_python_interpreter=str(python))
    assert (run.rc, shop.images) == (0, "v1 v2 v2 v1")


@pytest.mark.heavy
def test_failures_within_the_allowance_stop_nothing_and_one_more_takes_the_stage_back(shop):
    stages = [STAGES[0], STAGES[1] | {"max_failures": "50%"}, STAGES[2]]
    run = shop.run("v2", hubspoke_stages=stages, hosts={"cluster2": {"hubspoke_spoke": DEAD}})
    assert (run.rc, shop.images, run.recap["cluster2"]["failed"]) == (2, "v2 v1 v2 v2", 1)
    back = {"hubspoke_rollback": True, "hubspoke_rollback_scope": "stage"}
    assert (shop.run("v3", "--limit", "canary:cluster4").rc, shop.images) == (0, "v2 v1 v3 v3")
    run = shop.run("v3", hosts={"cluster4": {"hubspoke_spoke": DEAD}}, **back)
    assert (run.rc, shop.images) == (2, "v2 v1 v3 v3")
    assert "it is put back on the hub, and its next sync follows" in run.output
    assert (shop.run("v3", playbook="reconcile").rc, shop.images) == (0, "v2 v1 v3 v2")

    assert (shop.run("v4", "--limit", "cluster1", hubspoke_skip_stages=True).rc, shop.images) == (0, "v4 v1 v3 v2")
    assert re.search(r"cluster1: \d+\* .*\(stages skipped\)", shop.run("v4", playbook="history").output)
    assert (shop.run("v4", "--limit", "cluster1", playbook="undeploy").rc, shop.ticket("cluster1")) == (0, None)


@pytest.mark.heavy
def test_a_withdrawal_that_was_cut_short_is_finished_by_the_next_run(shop, tmp_path):
    def cut(request):
        return Answer(403) if request.is_write and "/cluster3/" in request.path and "leases" in request.path else None

    assert shop.run("v2", hubspoke_hold="eu").rc == 0
    back = {"hubspoke_rollback": True, "hubspoke_rollback_scope": "fleet"}
    slip = shop.run("v2", hosts={"cluster1": {"hubspoke_history": "many"}}, **back)
    assert (slip.rc, shop.images, "Stage rest: 1 failed" in slip.output) == (2, "v1 v1 v2 v1", True)
    with FaultProxy(shop.fleet.hub, tmp_path, cut) as hub:
        run = shop.run("v2", "--limit", "prod", hosts={"cluster4": failing()}, hubspoke_hub=hub.options, **back)
    assert (run.rc, shop.images) == (2, "v1 v1 v2 v1")
    assert "could not be taken back from cluster3" in run.output
    run = shop.run("v2")
    assert (run.rc, shop.images, order_of(run, "configured")) == (2, "v1 v1 v1 v1", ["cluster3"])
    assert "The release is taken back. To try it again, run deploy once more." in run.output


def test_a_stage_must_stay_healthy_and_soaks_only_once(shop):
    def soaked(seconds):
        return {"hubspoke_stages": [STAGES[0] | {"soak": seconds}, {"name": "rest"}], "hubspoke_rollback": True}

    def lapse(image, harm):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(shop.run, image, **soaked("5m"))
            eventually(lambda: (shop.ticket("cluster3") or {}).get("phase") == "soaking")
            harm()
            return running.result()

    canary, pods = shop.fleet.spokes[2], f"/api/v1/namespaces/{shop.maker.namespace}/pods"

    def crash():
        unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        for pod in canary.items(pods):
            if pod["spec"]["containers"][0]["image"].endswith("v2"):
                canary.patch(f"{pods}/{pod['metadata']['name']}/status", unready, "kubelet")

    run = lapse("v2", crash)
    assert (run.rc, shop.images) == (2, "v1 v1 v1 v1")
    assert re.search(r"during the soak: work app, Deployment \S+/web: 0 of 1 replicas are ready", run.output)

    started = time.monotonic()
    run = shop.run("v3", hubspoke_hold="rest", **soaked(4))
    assert (run.rc, shop.images) == (0, "v1 v1 v3 v1")
    assert re.search(r"(?m)^cluster3 +app .* yes$", run.output), "it is synced"
    since = datetime.fromisoformat(shop.ticket("cluster3")["since"])
    assert datetime.now(UTC) - since > timedelta(seconds=4)
    assert (shop.run("v3", **soaked("1h")).rc, shop.images) == (0, "v3 v3 v3 v3")
    assert time.monotonic() - started < 120

    flag = shop.maker.config_map("flag")
    canary.create(path_of(flag).rpartition("/")[0], flag)
    checks = {"configmaps": [{"name": "flag", "namespace": shop.maker.namespace}]}
    shop.manifests.append(shop.maker.manifest("k1.kubefirst.io/v1beta1", "Watcher", "flag", spec=checks))
    run = lapse("v4", lambda: canary.delete(path_of(flag)))
    assert (run.rc, shop.images) == (2, "v3 v3 v3 v3")
    assert re.search(r"during the soak: work app, Watcher \S+/flag: .* it does not exist", run.output)


@pytest.mark.heavy
def test_a_slice_waits_for_the_others_and_a_new_cluster_can_join(shop):
    def in_slices(image, **first):
        info = {
            "hubspoke_release_info": {"version": image},
            "hubspoke_rollback": True,
            "hubspoke_rollback_scope": "fleet",
        }
        with ThreadPoolExecutor() as pool:
            late = pool.submit(shop.run, image, sliced=["cluster1", "cluster2"], **info, **first)
            time.sleep(5)
            assert image not in shop.images
            return shop.run(image, sliced=["cluster3", "cluster4"], **info), late.result()

    early, late = in_slices("v2")
    assert (early.rc, late.rc, shop.images) == (0, 0, "v2 v2 v2 v2")
    assert "stage canary has" in late.output

    _, late = in_slices("v3", hosts={"cluster1": failing()})
    assert late.rc == 2
    assert "cluster3 is not in this run. It is put back on the hub" in " ".join(late.output.split())
    assert (shop.run("v3", playbook="reconcile", hubspoke_wait="healthy").rc, shop.images) == (0, "v2 v2 v2 v2")

    assert shop.run("v2", "--limit", "cluster1", playbook="undeploy").rc == 0
    assert (shop.run("v2", "--limit", "cluster1").rc, shop.images) == (0, "v2 v2 v2 v2")


def test_a_closed_window_defers_the_release_but_not_a_repair(shop, tmp_path):
    opening = (datetime.now(UTC) + timedelta(hours=5)).replace(minute=0, second=0, microsecond=0)
    closed = {"hubspoke_windows": [{"schedule": f"0 {opening.hour} * * *", "duration": "1h"}]}
    shop.fleet.spokes[2].delete(path_of(shop.manifests[0]))
    run = shop.run("v2", hosts={"cluster3": closed}, hubspoke_report=tmp_path / "fleet.json")
    assert (run.rc, shop.images) == (0, "v1 v1 v1 v1")
    assert "Stage eu waits, because stage canary has proved nothing: its clusters are deferred." in run.output
    canary = json.loads((tmp_path / "fleet.json").read_text())["clusters"][2]
    assert (canary["deferred"], canary["rollout"]["phase"]) == (opening.isoformat(), "deferred")
    assert (shop.run("v2", hosts={"cluster2": closed}).rc, shop.images) == (0, "v2 v1 v2 v2")
    run = shop.run("v3", hosts={"cluster2": closed}, hubspoke_stages=None)
    assert (run.rc, shop.images, shop.ticket("cluster1")) == (0, "v3 v1 v3 v3", None)
    assert f"cluster2: the release is deferred until {opening.isoformat()}" in run.output
    assert (shop.run("v3", "--limit", "cluster1", playbook="rollback", **closed).rc, shop.images) == (0, "v2 v1 v3 v3")


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({"hubspoke_stages": STAGES[:2]}, "No stage selects cluster1."),
        ({"hubspoke_stages": [{"name": "a", "clusters": "canray"}, {"name": "b"}]}, "entry 1: `clusters` names canray"),
        ({"hosts": {"cluster4": {"hubspoke_serial": 1}}}, "hubspoke_stages or hubspoke_serial, not both"),
        ({"hubspoke_hold": "us"}, "hubspoke_hold is 'us'. Name one of: canary, eu, rest."),
        (
            {"hosts": {"cluster4": {"hubspoke_windows": [{"schedule": 1320, "duration": 1}]}}},
            "hubspoke_windows of cluster4",
        ),
    ],
)
def test_a_slip_is_refused_before_any_write(new_fleet, name, variables, told):
    Site(new_fleet.hub, new_fleet.spokes[0], name).set_up()
    with new_fleet.hub.recording() as hub:
        run = Shop(new_fleet, name).run("v1", **variables)
    assert (run.rc, hub.writes, told in run.output) == (2, [], True)
