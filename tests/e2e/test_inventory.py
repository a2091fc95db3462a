"""The inventory plugin, through ansible-inventory and the real playbooks."""

import base64
import hashlib
import json
import subprocess
from pathlib import Path

import pytest
import yaml

from support.ansible import PROGRAMS, clean_environment, run_playbook
from support.rancher import RancherStandIn
from support.site import CRDS
from support.waiting import eventually

CAPI = "/apis/cluster.x-k8s.io/v1beta2"


def source(directory, extra="", **options):
    path = directory / "fleet.yml"
    path.write_text(yaml.safe_dump({"plugin": "hubspoke.k8s.clusters", **options}) + extra)
    return path


def command(program, home, *args):
    options = {"env": clean_environment(home), "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run([PROGRAMS / program, *args], cwd="/", check=False, **options)


def listed(path, *args):
    done = command("ansible-inventory", path.parent, "--list", "-i", path, *args)
    assert (done.returncode, done.stderr) == (0, "")
    inventory = json.loads(done.stdout, object_hook=lambda one: one.get("__ansible_unsafe", one))
    return inventory, inventory["_meta"]["hostvars"]


def refusal(path, *args):
    run = run_playbook("hubspoke.k8s.deploy", *args, inventory=path)
    assert run.rc == 1
    assert "PLAY" not in run.output
    return " ".join(run.output.split())


def contexts(directory, *names):
    (directory / "spokes.kubeconfig").write_text(json.dumps({"contexts": [{"name": one} for one in names]}))
    return {"source": "kubeconfig", "kubeconfig": "spokes.kubeconfig"}


def assert_delivers(path, spoke, host, name, *args):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"to": "spoke"}}
    works = {"hubspoke_works": [{"name": name, "manifests": [manifest]}]}
    playbooks = ("hubspoke.k8s.register", "hubspoke.k8s.deploy")
    run = run_playbook(*playbooks, *playbooks, *args, inventory=path, extra_vars=works)
    changes = [f"changed: [{host}]" in one for one in run.output.split("PLAY RECAP")[:-1]]
    assert (run.rc, changes[1:]) == (0, [True, False, False])
    assert spoke.get(f"/api/v1/namespaces/default/configmaps/{name}")["data"] == {"to": "spoke"}
    return run.output


@pytest.fixture(scope="module")
def add_capi_cluster(fleet, shared):
    hub = fleet.hub
    hub.kubectl("apply", "--server-side", "-f", shared / "crds/capi-clusters.yaml")
    eventually(lambda: hub.get(f"{CAPI}/clusters"))

    def add(namespace, name):
        hub.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        body = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": name}}
        hub.create(f"{CAPI}/namespaces/{namespace}/clusters", {**body, "spec": {"paused": False}})

    yield add
    hub.delete(f"{CRDS}/clusters.cluster.x-k8s.io")
    eventually(lambda: not hub.get(f"{CRDS}/clusters.cluster.x-k8s.io"))


@pytest.fixture
def rancher(fleet, tmp_path):
    with RancherStandIn(tmp_path, dict.fromkeys(("c-abc", "c-def", "c-ghi"), fleet.spokes[0])) as server:
        server.page_size = 1
        for identifier, name in (("c-abc", "edge"), ("c-def", "lab"), ("c-ghi", "local")):
            server.clusters[identifier].update(name=name, labels={"env": name})
        yield server


def test_a_new_capi_cluster_gets_its_work_with_only_the_hubs_credentials(new_fleet, add_capi_cluster, name, tmp_path):
    hub, spoke = new_fleet.hub, new_fleet.spokes[0]
    add_capi_cluster(name, "edge")
    value = base64.b64encode(spoke.kubectl("config", "view", "--flatten", "--minify").stdout.encode()).decode()
    secret = {"metadata": {"name": "edge-kubeconfig"}, "type": "cluster.x-k8s.io/secret", "data": {"value": value}}
    hub.create(f"/api/v1/namespaces/{name}/secrets", secret)
    assert_delivers(source(tmp_path, source="capi", hub=hub.options, namespaces=[name]), spoke, "edge", name)


def test_a_rancher_cluster_gets_its_work_with_credentials_that_only_the_file_holds(new_fleet, rancher, name, tmp_path):
    hub, vault = new_fleet.hub, ("--vault-password-file", tmp_path / "vault")
    (tmp_path / "vault").write_text("for this test")
    (tmp_path / "hub.token").write_text(hub.token)
    (tmp_path / "rancher.ca").write_text(Path(rancher.ca_file).read_text())
    token = command("ansible-vault", tmp_path, "encrypt_string", *vault, "--name", "token", "--", rancher.token).stdout
    path = source(
        tmp_path,
        f"rancher:\n  url: {rancher.url}\n  ca_cert: rancher.ca\n  {token}",
        source="rancher",
        hub={"host": hub.url, "ca_cert": hub.ca_file, "api_key": "{{ lookup('file', 'hub.token') }}"},
        names=["edge"],
    )
    shown = json.dumps(listed(path, *vault)) + assert_delivers(path, new_fleet.spokes[0], "edge", name, *vault, "-vvv")
    assert rancher.token not in shown
    assert hub.token not in shown
    assert "vault password" in refusal(path)


def test_capi_clusters_with_one_name_are_refused_until_told_apart(fleet, add_capi_cluster, name, tmp_path):
    spaces = [f"{name}-a", f"{name}-b"]
    for space in spaces:
        add_capi_cluster(space, "twin")
    options = {"source": "capi", "hub": fleet.hub.options, "namespaces": spaces}
    assert f"host twin: {name}-b/twin, and {name}-a/twin" in refusal(source(tmp_path, **options))
    _, hosts = listed(source(tmp_path, **options, hostname="hubspoke_cluster_id | replace('/', '-')"))
    assert {host: one["hubspoke_spoke"] for host, one in hosts.items()} == {
        f"{space}-twin": {"capi_cluster": f"{space}/twin"} for space in spaces
    }


def test_managed_clusters_are_reached_through_their_contexts(site, tmp_path):
    _, hosts = listed(source(tmp_path, source="managed_clusters", hub=site.hub.options, kubeconfig="spokes"))
    assert list(hosts) == ["cluster1"]
    assert hosts["cluster1"]["hubspoke_spoke"] == {"kubeconfig": [str(tmp_path / "spokes")], "context": "cluster1"}
    assert hosts["cluster1"]["hubspoke_hub"] == {"kubeconfig": [site.hub.kubeconfig]}


def test_contexts_become_hosts_with_stable_dns_names(tmp_path):
    inventory, hosts = listed(source(tmp_path, **contexts(tmp_path, "one", "Me@EU/1", "hub"), exclude_names=["h*"]))
    mapped = "me-eu-1-" + hashlib.sha256(b"Me@EU/1").hexdigest()[:8]
    assert inventory["spokes"]["hosts"] == [mapped, "one"]
    assert hosts[mapped]["hubspoke_spoke"]["context"] == "Me@EU/1"


def test_all_pages_are_cached_without_credentials_and_filtered_afterwards(rancher, tmp_path):
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
    options = {"source": "rancher", "rancher": rancher.options, **cache}
    inventory, _ = listed(source(tmp_path, **options, keyed_groups=[{"key": "hubspoke_cluster_labels"}]))
    assert inventory["spokes"]["hosts"] == ["edge", "lab", "local"]
    assert inventory["_env_lab"]["hosts"] == ["lab"]
    (kept,) = (tmp_path / "cache").iterdir()
    assert rancher.token not in kept.read_text() + json.dumps(inventory)

    rancher.clusters["c-def"]["name"] = "renamed"
    path = source(tmp_path, **options, label_selector="env!=edge", conditions=["hubspoke_cluster_id != 'c-ghi'"])
    assert list(listed(path)[1]) == ["lab"]
    assert "renamed" in run_playbook("hubspoke.k8s.deploy", "--list-hosts", "--flush-cache", inventory=path).output


def test_text_from_a_cluster_is_never_templated_even_from_the_cache(rancher, tmp_path):
    text = "{{ 6 * 7 }}"
    rancher.clusters["c-abc"].update(name=text, labels={"note": text})
    path = source(
        tmp_path,
        source="rancher",
        rancher=rancher.options,
        label_selector="note",
        compose={"copied": "[hubspoke_cluster_labels.note ~ '']"},
        groups={"noted": "hubspoke_cluster_labels.note | length == 11"},
        cache=True,
        cache_plugin="jsonfile",
        cache_connection=str(tmp_path / "cache"),
    )
    message = "<{{ hubspoke_cluster_name }}|{{ hubspoke_cluster_labels.note }}|{{ copied[0] }}>"
    play = {"hosts": "noted", "gather_facts": False, "tasks": [{"debug": {"msg": message}}]}
    for _ in ("listed", "cached"):
        assert f"<{text}|{text}|{text}>" in run_playbook([play], inventory=path).output


def test_a_failed_listing_fails_the_run_beside_a_good_source(rancher, tmp_path):
    options = {"url": rancher.url, "ca_cert": rancher.ca_file, "token": "an-expired-token"}
    message = refusal(source(tmp_path, source="rancher", rancher=options), "-i", "other,")
    assert rancher.url in message
    assert "an-expired-token" not in message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"label_selectr": "env=prod"}, "Unsupported option: label_selectr"),
        ({"kubeconfig": ["spokes.kubeconfig", "missing"]}, "Cannot read kubeconfig"),
        ({"conditions": ["misspelt == 1"]}, "fails for cluster one"),
    ],
)
def test_a_mistake_in_the_file_fails_the_run(tmp_path, options, expected):
    assert expected in refusal(source(tmp_path, **contexts(tmp_path, "one") | options))
