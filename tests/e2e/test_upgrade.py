"""A fleet that a released collection delivered is carried on by this one."""

import json
import os
from functools import partial

import pytest

from support.ansible import Run, run_playbook
from support.kubelet import kubelet
from support.released import RELEASES, run_released
from support.runs import run_fleet
from support.shop import Shop

WORKS = "/apis/work.open-cluster-management.io/v1/namespaces/cluster1/manifestworks"
API = {"configmaps": "/api/v1", "secrets": "/api/v1", "pods": "/api/v1"}
API |= {"deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(name, value):
    return manifest("v1", "ConfigMap", name, data={"value": str(value)})


def pod_template(name, **spec):
    containers = [{"name": "main", "image": f"registry.example.com/{name}:1"}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **spec}}


def deployment(name):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name)}
    return manifest("apps/v1", "Deployment", name, spec=spec)


def job(name):
    return manifest("batch/v1", "Job", name, spec={"template": pod_template(name, restartPolicy="Never")})


def write_chart(directory):
    hook, seed = job("hook"), job("seed")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    seed["metadata"]["annotations"] = {"helm.sh/hook": "post-install"}
    (directory / "templates").mkdir(parents=True)
    (directory / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": "site", "version": "1.0.0"}))
    (directory / "templates/hook.yaml").write_text(json.dumps(hook))
    (directory / "templates/seed.yaml").write_text(json.dumps(seed))
    login = manifest("v1", "Secret", "login", stringData={"password": "not-a-real-one"})
    (directory / "templates/login.yaml").write_text(json.dumps(login))
    (directory / "templates/server.yaml").write_text(json.dumps(deployment("charted")))
    return directory


class Cluster:
    """One spoke. Works a and b change from release to release, and the others never do."""

    def __init__(self, fleet, namespace, directory):
        self.fleet, self.hub, self.spoke, self.namespace = fleet, fleet.hub, fleet.spokes[0], namespace
        self.directory = directory
        secret = manifest("v1", "Secret", "password", stringData={"password": "not-a-real-one"})
        self.steady_works = [
            {"name": "big", "size_limit": 20_000, "manifests": [config_map(f"big-{n}", "x" * 8000) for n in range(4)]},
            {"name": "app", "manifests": [secret, deployment("web"), job("migrate"), job("cleaned-up")]},
            {"name": "chart", "helm": {"chart": write_chart(directory / "chart")}},
        ]
        # An upgraded controller may lack this package, and an ordinary run has no time for its import.
        (directory / "kubernetes.py").write_text("raise RuntimeError('an ordinary run imported kubernetes')")
        self.environment = {"PATH": f"{fleet.bin}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": directory}

    def path(self, plural):
        return f"{API[plural]}/namespaces/{self.namespace}/{plural}"

    def play(self, runner, playbook, **variables):
        inventory = self.fleet.inventory([self.spoke], hubspoke_wait="healthy", hubspoke_wait_timeout=90, **variables)
        run = runner(f"hubspoke.k8s.{playbook}", inventory=inventory, env=self.environment)
        assert run.rc == 0
        return run

    def through_engine(self, playbook, inventory, env):
        """Stand in for `run_playbook`, once the playbook has shown that it takes over."""
        outcome = run_fleet(playbook.rpartition(".")[2], inventory, self.directory, environ={"PATH": env["PATH"]})
        return Run(len(outcome.failed), outcome.output)

    def deploy(self, runner, **versions):
        changing = [{"name": name, "manifests": [config_map(name, value)]} for name, value in versions.items()]
        works = [{**work, "namespace": self.namespace} for work in self.steady_works + changing]
        return self.play(runner, "deploy", hubspoke_works=works)

    def roll_back(self):
        """Returns the versions of a and b that run afterwards."""
        self.play(self.through_engine, "rollback")
        return tuple(int(self.spoke.get(f"{self.path('configmaps')}/{name}")["data"]["value"]) for name in "ab")

    def steady_objects(self):
        """Pods included, so that a restart or a rerun shows."""
        return {
            f"{plural}/{one['metadata']['name']}": [*map(one["metadata"].get, ("uid", "generation")), one.get("data")]
            for plural in API
            for one in self.spoke.items(self.path(plural))
            if one["metadata"]["name"] not in ("a", "b")
        }

    def works(self):
        return {one["metadata"]["name"]: one["metadata"]["uid"] for one in self.hub.items(WORKS)}


@pytest.fixture(params=RELEASES)
def released(request):
    return partial(run_released, version=request.param)


@pytest.fixture
def old(new_fleet, name, tmp_path, released):
    """As the released collection leaves it, after four releases and a promotion."""
    old = Cluster(new_fleet, name, tmp_path)
    deploy = partial(old.deploy, released)
    old.spoke.create("/api/v1/namespaces", {"metadata": {"name": name}})
    old.spoke.create(old.path("deployments"), deployment("legacy"))
    with kubelet(name, old.spoke):
        deploy(a=1, b=1)
        deploy(a=2, b=1)
        old.play(released, "promote", hubspoke_promote=[{"kind": "deploy", "name": "legacy", "namespace": name}])
        deploy(a=2, b=2)
        # Only the spoke's record now says that this Job has run.
        old.spoke.kubectl("delete", "job", "cleaned-up", "--namespace", name, "--cascade=foreground")
        deploy(a=3, b=2)
        assert old.works().keys() >= {"big.part-2", f"deployment-{name}-legacy"}
        promoted = old.spoke.get(f"{old.path('deployments')}/legacy")
        assert "work-agent" in {one["manager"] for one in promoted["metadata"]["managedFields"]}
        jobs = {one["metadata"]["name"]: one["status"].get("succeeded") for one in old.spoke.items(old.path("jobs"))}
        assert jobs == {"hook": 1, "seed": 1, "migrate": 1}
        yield old


def test_an_upgrade_disturbs_nothing_and_keeps_the_history(old, released):
    objects, works = old.steady_objects(), old.works()

    with old.spoke.recording() as spoke:
        old.deploy(run_playbook, a=3, b=2)
    assert [one for one in spoke.writes if f"/namespaces/{old.namespace}" in one.uri and "dryRun" not in one.uri] == []
    assert (old.steady_objects(), old.works()) == (objects, works)
    assert "not-a-real-one" not in json.dumps(old.hub.items(WORKS))

    if released.keywords["version"] == "0.1.0":  # it cannot read the values that have just moved
        with old.spoke.recording() as spoke:
            refused = released("hubspoke.k8s.reconcile", inventory=old.fleet.inventory([old.spoke]))
        assert ("has format 2" in refused.output, refused.rc, spoke.writes) == (True, 2, [])

    with old.hub.recording() as hub, old.spoke.recording() as spoke:
        second = old.deploy(run_playbook, a=3, b=2)
    assert spoke.requests
    assert (second.recap["cluster1"]["changed"], hub.writes, spoke.writes) == (0, [], [])

    assert old.roll_back() == (2, 2)
    assert old.roll_back() == (2, 1)

    old.deploy(old.through_engine, a=4, b=3)
    assert old.roll_back() == (2, 1)
    assert old.roll_back() == (1, 1)
    assert (old.steady_objects(), old.works()) == (objects, works)

    # Only a change to the chart makes hooks of what was delivered as ordinary objects.
    chart = old.steady_works[-1]["helm"]["chart"]
    (chart / "templates/a.yaml").write_text(json.dumps(config_map("new", 1)))
    old.deploy(old.through_engine, a=1, b=1)
    after = old.steady_objects()
    changed = {key for key, one in objects.items() if after.get(key) != one}
    assert {key for key in changed if not key.startswith("pods/hook-")} == {"jobs/hook"}


def test_a_rollout_and_a_pause_that_the_last_release_left_go_on(new_fleet, name, tmp_path):
    shop, released = Shop(new_fleet, name, tmp_path), partial(run_released, version="0.2.0")

    def play(playbook, version, *args, **variables):
        info = {"hubspoke_release_info": {"version": f"v{version}"}}
        return released(f"hubspoke.k8s.{playbook}", *args, inventory=shop.inventory(version, **info, **variables)).rc

    assert play("deploy", "1", hubspoke_stages=[]) == 0
    assert play("deploy", "2", hubspoke_hold="eu") == 0
    assert play("pause", "2", "--limit=cluster4", hubspoke_only="app", hubspoke_reason="a hotfix") == 0
    assert shop.versions() == "2 1 1 1"

    # The canary's proof counts, although it is outside this run.
    outcome = shop.run("2", limit=["cluster2", "cluster3", "cluster4"], hubspoke_release_info={"version": "v2"})
    assert (outcome.failed, shop.versions()) == ([], "2 2 2 1")
    assert [one["reason"] for one in outcome.results["cluster4"]["pauses"]] == ["a hotfix"]
    assert (shop.run(operation="rollback").failed, shop.versions()) == ([], "1 1 1 1")
