"""Pushing a registration to a real spoke, through Cluster API and a stand-in for Rancher."""

import base64
import json

import pytest
import yaml

from support.ansible import run_playbook
from support.rancher import RancherStandIn
from support.site import CLAIM, CLUSTERS, CRDS, call, condition, failure, ok, outcomes, reset
from support.waiting import eventually

CAPI = "/apis/cluster.x-k8s.io/v1beta2"
VERRAZZANO = "/apis/clusters.verrazzano.io/v1alpha1"
VALUE = "a-very-private-value"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def real_writes(recording):
    return [one for one in recording.writes if "dryRun" not in one.uri]


@pytest.fixture(scope="module")
def crds(fleet, shared):
    files = [f"--filename={shared}/crds/{one}.yaml" for one in ("capi-clusters", "verrazzano-managedclusters")]
    fleet.hub.kubectl("apply", "--server-side", *files)
    eventually(lambda: fleet.hub.get(f"{CAPI}/clusters") and fleet.hub.get(f"{VERRAZZANO}/verrazzanomanagedclusters"))
    yield
    fleet.hub.kubectl("delete", *files)


class Scene:
    def __init__(self, fleet, namespace):
        self.hub, self.spoke, self.namespace = fleet.hub, fleet.spokes[0], namespace
        self.secrets = f"/api/v1/namespaces/{namespace}/secrets"
        self.managed = f"{VERRAZZANO}/namespaces/{namespace}/verrazzanomanagedclusters/edge"
        self.hub.create("/api/v1/namespaces", {"metadata": {"name": namespace}})

    def put(self, path, api_version, kind, **fields):
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": path.rpartition("/")[2]}, **fields}
        code, answer = self.hub.request("PATCH", f"{path}?fieldManager=test", body, "application/apply-patch+yaml")
        assert code < 300, answer

    def secret(self, name, **values):
        self.put(f"{self.secrets}/{name}", "v1", "Secret", data={key: encoded(one) for key, one in values.items()})

    def capi(self):
        path = f"{CAPI}/namespaces/{self.namespace}/clusters/edge"
        self.put(path, "cluster.x-k8s.io/v1beta2", "Cluster", spec={"paused": False})
        self.secret("edge-kubeconfig", value=self.spoke.kubectl("config", "view", "--raw", "--flatten").stdout)

    def manage(self, **status):
        self.put(self.managed, "clusters.verrazzano.io/v1alpha1", "VerrazzanoManagedCluster", spec={})
        self.hub.patch(f"{self.managed}/status", {"status": {"state": "Active", **status}})

    def manifest(self):
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
        metadata = {"name": "import", "namespace": self.namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": VALUE}}
        self.secret("verrazzano-cluster-edge-manifest", yaml=yaml.safe_dump_all([namespace, secret]))

    def status(self):
        return self.hub.get(self.managed)["status"]

    def push(self, **options):
        return call("push_registration", hub=self.hub.options, cluster="edge", namespace=self.namespace, **options)

    def assert_settled(self, **options):
        with self.hub.recording() as hub, self.spoke.recording() as spoke:
            result = ok(self.push(**options))
        assert not result["changed"]
        assert real_writes(hub) + real_writes(spoke) == []
        return result


@pytest.fixture
def scene(fleet, crds, name):
    reset(fleet.hub, fleet.spokes[:1])
    yield Scene(fleet, name)
    reset(fleet.hub, fleet.spokes[:1])


@pytest.fixture
def rancher(scene, tmp_path):
    with RancherStandIn(tmp_path, {"c-abc": scene.spoke}) as stand_in:
        yield stand_in


def test_cluster_api_route_waits_then_applies_once(scene):
    reference = {"name": "edge", "namespace": scene.namespace}
    scene.manage(clusterRef=reference, rancherRegistration={"status": "Completed"})
    assert ok(scene.push())["outcome"] == "waiting"
    assert condition(scene.status(), "ManifestPushed")["status"] == "False"
    scene.capi()
    assert "Still waiting after 1 s" in failure(scene.push(wait_timeout=1))
    assert "verrazzano-cluster-edge-manifest" in scene.assert_settled()["waiting_for"]

    scene.manifest()
    with scene.hub.recording() as hub, scene.spoke.recording() as spoke:
        plan = ok(scene.push(check=True, diff=True))
    assert real_writes(hub) + real_writes(spoke) == []
    result = ok(scene.push(diff=True, spoke=scene.hub.options))
    assert (result["route"], result["outcome"], outcomes(result)) == ("capi", "pushed", outcomes(plan))
    assert not any(text in json.dumps([plan, result]) for text in (VALUE, encoded(VALUE)))
    assert scene.spoke.get(f"{scene.secrets}/import")["data"] == {"token": encoded(VALUE)}
    assert "verrazzano.io/namespace" in scene.spoke.get("/api/v1/namespaces/cattle-system")["metadata"]["labels"]
    assert scene.status()["rancherRegistration"]["status"] == "Applied"
    assert condition(scene.status(), "ManifestPushed")["status"] == "True"

    scene.spoke.delete(f"{scene.secrets}/import")
    assert scene.assert_settled()["outcome"] == "unchanged"


def test_rancher_route_waits_until_active_and_rotates(scene, rancher):
    scene.manage(rancherRegistration={"status": "Completed", "clusterID": "c-abc"})
    for role in ("agent", "registration"):
        scene.secret(f"verrazzano-cluster-edge-{role}", old=VALUE)
    scene.spoke.request("POST", "/api/v1/namespaces", {"metadata": {"name": "verrazzano-system"}})
    image, rancher.clusters["c-abc"]["agentImage"] = rancher.clusters["c-abc"]["agentImage"], ""
    assert "c-abc" in ok(scene.push(rancher=rancher.options))["waiting_for"]
    rancher.clusters["c-abc"]["agentImage"] = image
    result = ok(scene.push(rancher=rancher.options))
    assert (result["route"], result["outcome"]) == ("rancher", "pushed")
    assert scene.assert_settled(rancher=rancher.options)["outcome"] == "unchanged"

    scene.secret("verrazzano-cluster-edge-agent", new="rotated")
    assert ok(scene.push(rancher=rancher.options))["counts"]["configured"] == 1
    copy = scene.spoke.get("/api/v1/namespaces/verrazzano-system/secrets/verrazzano-cluster-agent")
    assert copy["data"] == {"new": encoded("rotated")}


def test_rancher_takes_over_once_cluster_api_has_nothing_to_push(scene, rancher):
    reference = {"name": "edge", "namespace": scene.namespace}
    scene.manage(clusterRef=reference, rancherRegistration={"status": "Completed", "clusterID": "c-abc"})
    scene.capi()
    scene.manifest()
    for role in ("agent", "registration"):
        scene.secret(f"verrazzano-cluster-edge-{role}", key=scene.namespace)
    scene.spoke.request("POST", "/api/v1/namespaces", {"metadata": {"name": "verrazzano-system"}})
    pushes = [ok(scene.push(rancher=rancher.options)) for _ in range(2)]
    assert [(one["route"], one["outcome"]) for one in pushes] == [("capi", "pushed"), ("rancher", "pushed")]
    copy = scene.spoke.get("/api/v1/namespaces/verrazzano-system/secrets/verrazzano-cluster-agent")
    assert copy["data"] == {"key": encoded(scene.namespace)}
    assert scene.assert_settled(rancher=rancher.options)["outcome"] == "unchanged"
    scene.spoke.delete("/api/v1/namespaces/verrazzano-system/secrets")


def test_ranchers_display_name_names_the_manifest_secret(scene):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "management.cattle.io",
        "scope": "Cluster",
        "names": {"kind": "Cluster", "plural": "clusters"},
        "versions": [{"name": "v3", "served": True, "storage": True, "schema": schema}],
    }
    definition, clusters = f"{CRDS}/clusters.management.cattle.io", "/apis/management.cattle.io/v3/clusters"
    scene.put(definition, "apiextensions.k8s.io/v1", "CustomResourceDefinition", spec=spec)
    try:
        eventually(lambda: scene.hub.get(clusters))
        scene.put(f"{clusters}/edge", "management.cattle.io/v3", "Cluster", spec={"displayName": "shown"})
        scene.manage(clusterRef={"name": "edge", "namespace": scene.namespace})
        scene.capi()
        assert "verrazzano-cluster-shown-manifest" in ok(scene.push())["waiting_for"]
    finally:
        scene.hub.kubectl("delete", "crd", "clusters.management.cattle.io")


def test_named_secrets_reach_a_plain_spoke_unless_it_is_claimed(scene):
    scene.manifest()
    scene.secret("registry", password=VALUE)
    options = {"spoke": scene.spoke.options, "copy_secrets": [{"src": "registry", "name": "pull"}]}
    assert f"Namespace {scene.namespace}" in ok(scene.push(**options))["waiting_for"]
    assert "Entry 1 of `apply_secrets`" in failure(scene.push(**options, apply_secrets=[{"name": "registry"}]))
    options["apply_secrets"] = [{"src": f"{scene.namespace}/verrazzano-cluster-edge-manifest"}]

    claim = {"metadata": {"name": "hubspoke-claim"}, "data": {"cluster": "other", "hubID": "elsewhere"}}
    scene.spoke.create(CLAIM.rpartition("/")[0], claim)
    with scene.spoke.recording() as spoke:
        assert "belongs to another hub" in failure(scene.push(**options))
    assert spoke.writes == []

    scene.spoke.delete(CLAIM)
    assert ok(scene.push(**options))["route"] == "direct"
    assert scene.spoke.get(f"{scene.secrets}/pull")["data"] == {"password": encoded(VALUE)}
    assert scene.assert_settled(**options)["outcome"] == "unchanged"


@pytest.mark.parametrize("route", ["capi", "rancher"])
def test_playbook_binds_a_ready_host_and_lets_another_wait(scene, rancher, route):
    scene.capi()
    routes = {
        "capi": {"capi_cluster": f"{scene.namespace}/edge"},
        "rancher": {"rancher": {**rancher.options, "cluster_id": "c-abc"}},
    }
    hosts = {"edge": routes[route], "late": {"capi_cluster": f"{scene.namespace}/late"}}
    inventory = {
        "all": {"vars": {"hubspoke_hub": scene.hub.options}},
        "spokes": {"hosts": {host: {"hubspoke_spoke": spoke} for host, spoke in hosts.items()}},
    }
    run = run_playbook("hubspoke.k8s.register", inventory=inventory)
    assert run.rc == 0, run.output
    assert run.output.count("Waiting: ") == 1
    assert scene.spoke.get(CLAIM)["data"]["cluster"] == "edge"
    assert [one["metadata"]["name"] for one in scene.hub.items(CLUSTERS)] == ["edge"]
