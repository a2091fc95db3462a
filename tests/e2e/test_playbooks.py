"""The playbooks, run as a user runs them."""

import socket
import subprocess
import sys
import tarfile
from contextlib import ExitStack

import pytest
import yaml

from support.ansible import PROGRAMS, ROOT, clean_environment, run_playbook
from support.site import CLAIM, CLUSTERS, CRDS, RECORDS, WORK_API, Site, condition, works_path


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def inline_work(name, **options):
    return {"name": name, "manifests": [config_map(name, cluster="{{ inventory_hostname }}")], **options}


def data_of(spoke, name):
    return (spoke.get(f"/api/v1/namespaces/default/configmaps/{name}") or {}).get("data")


def play(name, inventory, *args, rc=0, **options):
    run = run_playbook(f"hubspoke.k8s.{name}", *args, inventory=inventory, **options)
    assert run.rc == rc
    assert "Traceback" not in run.output
    return run


def test_boutique_on_three_spokes(new_fleet, shared, name, tmp_path):
    fleet, spokes = new_fleet, new_fleet.spokes[:3]
    manifests = [one for one in yaml.safe_load_all((shared / "workloads/boutique.yaml").read_text()) if one]
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(manifests))
    works = [{"name": "shop", "namespace": name, "create_namespace": True, "src": "shop.yaml"}]
    inventory = fleet.inventory(spokes, hubspoke_works=works)
    deployments, services = f"/apis/apps/v1/namespaces/{name}/deployments", f"/api/v1/namespaces/{name}/services"

    first = play("deploy", inventory, cwd=tmp_path)
    assert "WARNING" not in first.output
    assert "cluster3: 36 created" in first.output
    assert [len(spoke.items(deployments)) for spoke in spokes] == [12, 12, 12]

    with ExitStack() as stack:
        logs = [stack.enter_context(server.recording()) for server in (fleet.hub, *spokes)]
        second = play("deploy", inventory, cwd=tmp_path)
    assert [host["changed"] for host in second.recap.values()] == [0, 0, 0]
    assert [write for log in logs for write in log.writes] == []

    image = spokes[0].get(f"{deployments}/frontend")["spec"]["template"]["spec"]["containers"][0]["image"]
    spokes[0].kubectl("-n", name, "set", "image", "deployment/frontend", "server=edited")
    spokes[1].delete(f"{services}/cartservice")
    kept = [one for one in manifests if one["metadata"]["name"] != "frontend-external"]
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(kept))
    play("deploy", inventory, cwd=tmp_path)
    assert spokes[0].get(f"{deployments}/frontend")["spec"]["template"]["spec"]["containers"][0]["image"] == image
    assert [len(spoke.items(services)) for spoke in spokes] == [11, 11, 11]

    play("undeploy", inventory)
    for spoke in spokes:
        assert spoke.items(deployments) + spoke.items(services) + spoke.items(RECORDS) == []
        assert spoke.get(f"/api/v1/namespaces/{name}")["status"]["phase"] == "Active"
    assert fleet.hub.items(f"{WORK_API}/manifestworks") == []


def test_reconcile_serves_a_work_made_with_kubectl(site, fleet):
    inventory, hello = fleet.inventory([site.spoke]), site.deployment("hello")
    site.put_work("hello-work", [hello])
    play("reconcile", inventory)
    assert site.live(hello)
    assert "hello-work" in play("status", inventory).output
    site.hub.kubectl("-n", "cluster1", "delete", "manifestwork", "hello-work", "--wait=false")
    play("reconcile", inventory)
    assert (site.live(hello), site.work("hello-work")) == (None, None)


def test_undeploy_of_one_spoke_or_project_harms_no_other(new_fleet, name):
    first, second = new_fleet.spokes[:2]
    blue, green = (
        new_fleet.inventory(
            [first, second], hubspoke_project=project, hubspoke_works=[inline_work(f"{name}-{project}")]
        )
        for project in ("blue", "green")
    )
    play("deploy", blue)
    play("deploy", green)
    play(
        "undeploy",
        blue,
        "--limit",
        "cluster1",
        extra_vars={"hubspoke_remove_spokes": True, "hubspoke_remove_hub": True},
    )
    found = [bool(data_of(spoke, f"{name}-{project}")) for spoke in (first, second) for project in ("blue", "green")]
    assert found == [False, True, True, True]
    assert len(new_fleet.hub.items(CLUSTERS)) == 2


def test_placement_and_the_pruning_of_works(new_fleet, name):
    first, second = new_fleet.spokes[:2]

    def deploy(clusters, *args, **variables):
        work = {"name": name, "clusters": clusters, "manifests": [config_map(name, region="{{ region }}")]}
        inventory = new_fleet.inventory(
            [first, second], hubspoke_works="{{ base + apps }}", base=[], apps=[work], **variables
        )
        inventory["prod"] = {"hosts": {"cluster1": {}, "cluster2": {}}}
        inventory["eu"] = {"hosts": {"cluster1": {"region": "west"}}}
        return run_playbook("hubspoke.k8s.deploy", *args, inventory=inventory)

    assert deploy("prod:&eu").rc == 0  # cluster2 has no `region`, and needs none
    assert (data_of(first, name), data_of(second, name)) == ({"region": "west"}, None)
    assert "differs between AWX slices" in deploy("prod[0]").output
    assert "no longer declared" in deploy("!prod").output
    assert "neither the inventory nor the hub knows" in " ".join(
        deploy("porod", hubspoke_prune_works=True).output.split()
    )
    assert data_of(first, name)
    assert deploy("!prod", hubspoke_prune_works=True).rc == 0
    assert data_of(first, name) is None


def test_a_failing_or_dead_spoke_fails_alone(new_fleet, name):
    inventory = new_fleet.inventory(new_fleet.spokes[:2], hubspoke_works=[inline_work(name, namespace="{{ target }}")])
    hosts = inventory["spokes"]["hosts"]
    hosts["cluster1"]["target"], hosts["cluster2"]["target"] = "no-such-namespace", "default"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts["silent"] = {"hubspoke_spoke": {"host": f"https://127.0.0.1:{silent.getsockname()[1]}", "timeout": 1}}
        hosts["silent"]["target"] = "default"
        run = play("deploy", inventory, rc=2)
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {"cluster1": 1, "cluster2": 0, "silent": 1}
    assert data_of(new_fleet.spokes[1], name) == {"cluster": "cluster2"}
    assert "(unreachable)" in run.output
    availability = condition(new_fleet.hub.get(f"{CLUSTERS}/silent")["status"], "ManagedClusterConditionAvailable")
    assert availability["reason"] == "ManagedClusterUnreachable"


def test_a_kubeconfig_for_another_cluster_is_refused_until_reclaimed(new_fleet, name):
    first, second = new_fleet.spokes[:2]
    inventory = new_fleet.inventory([first], hubspoke_works=[inline_work(name)])
    play("deploy", inventory)
    inventory["spokes"]["hosts"]["cluster1"]["hubspoke_spoke"] = second.options
    with new_fleet.hub.recording() as hub, second.recording() as spoke:
        for playbook in ("deploy", "undeploy"):
            assert "hubspoke_reclaim" in play(playbook, inventory, rc=2).output
    assert hub.writes + spoke.writes == []
    assert "1 created" in play("deploy", inventory, "--check", "-e", "hubspoke_reclaim=true").output
    play("deploy", inventory, "-e", "hubspoke_reclaim=true")
    assert data_of(second, name)


def test_from_check_mode_on_a_bare_server_to_a_full_undeploy(empty_server, name):
    server = empty_server
    works = [inline_work(name, namespace=name, create_namespace=True)]
    variables = {"hubspoke_hub": server.options, "hubspoke_spoke": server.options, "hubspoke_works": works}
    inventory = {"spokes": {"hosts": {"cluster1": variables}}}
    with server.recording() as log:
        run = play("deploy", inventory, "--check", "--diff")
    assert f"cluster1: created ConfigMap {name}/{name}" in run.output
    assert [write for write in log.writes if "dryRun=All" not in write.uri] == []
    assert server.items(CRDS) == []

    play("deploy", inventory)
    everything = {"hubspoke_remove_spokes": True, "hubspoke_remove_hub": True}
    play("undeploy", inventory, extra_vars=everything)
    assert play("undeploy", inventory, extra_vars=everything).recap["cluster1"]["changed"] == 0
    assert (server.items(CRDS), server.get(CLAIM)) == ([], None)


@pytest.mark.parametrize("example", ["one-cluster", "two-contexts", "two-kubeconfigs"])
def test_example_inventories(new_fleet, name, example):
    hub, spoke = new_fleet.hub, new_fleet.hub if example == "one-cluster" else new_fleet.spokes[0]
    environment = {
        "one-cluster": {"KUBECONFIG": hub.kubeconfig},
        "two-contexts": {
            "KUBECONFIG": new_fleet.dir / "fleet.kubeconfig",
            "HUB_KUBECONFIG_CONTEXT": "hub",
            "SPOKE_KUBECONFIG_CONTEXT": "cluster1",
        },
        "two-kubeconfigs": {"HUB_KUBECONFIG": hub.kubeconfig, "SPOKE_KUBECONFIG": spoke.kubeconfig},
    }[example]
    inventory = ROOT / f"examples/inventories/{example}.yml"
    play("deploy", inventory, extra_vars={"hubspoke_works": [inline_work(name)]}, env=environment)
    assert data_of(spoke, name) == {"cluster": "cluster1"}
    assert hub.get(works_path("cluster1", name))
    if example == "one-cluster":  # its hub is that of KUBECONFIG
        assert f"deleted ConfigMap default/{name}" in play("undeploy", inventory, "--check", env=environment).output


def test_sources_resolve_beside_the_users_playbook_and_only_templates_are_templated(new_fleet, name, tmp_path):
    project = tmp_path / "project"
    (project / "templates").mkdir(parents=True)
    (project / "plain.YML").write_text(yaml.safe_dump(config_map(f"{name}-file", sum="{{ 6 * 7 }}")))
    (project / "templates/map.j2").write_text(yaml.safe_dump(config_map(name, sum="{{ 6 * 7 }}")))
    (project / "brackets.j2").write_text(yaml.safe_dump(config_map(f"{name}-brackets", sum="[[ 6 * 7 ]] {{ a }}")))
    templates = ["map.j2", {"path": "brackets.j2", "variable_start_string": "[[", "variable_end_string": "]]"}]
    (project / "site.yml").write_text("- import_playbook: hubspoke.k8s.deploy\n")
    (tmp_path / "spoke.kubeconfig").symlink_to(new_fleet.spokes[0].kubeconfig)
    inventory = new_fleet.inventory([], hubspoke_works=[{"name": name, "src": "plain.YML", "template": templates}])
    inventory["spokes"]["hosts"]["cluster1"] = {"hubspoke_spoke": {"kubeconfig": "spoke.kubeconfig"}}
    assert run_playbook(project / "site.yml", inventory=inventory, cwd=tmp_path).rc == 0
    assert data_of(new_fleet.spokes[0], name) == {"sum": "42"}
    assert data_of(new_fleet.spokes[0], f"{name}-brackets") == {"sum": "42 {{ a }}"}
    assert data_of(new_fleet.spokes[0], f"{name}-file") == {"sum": "{{ 6 * 7 }}"}


@pytest.fixture
def other_python(tmp_path):
    """Another interpreter, as far as Ansible can tell, that leaves a trace of each use."""
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\necho >> "{tmp_path}/uses"\nexec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


@pytest.mark.parametrize("way", ["direct", "interpreter", "async"])
def test_modules_in_a_users_playbook(new_fleet, name, tmp_path, other_python, way):
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(config_map(name, key="value")))
    keywords = {"async": 60, "poll": 1} if way == "async" else {}

    def step(module, changed, **options):
        return {
            f"hubspoke.k8s.{module}": options,
            "register": "r",
            "failed_when": f"r is failed or r.changed != {changed}",
        }

    tasks = [
        step("managed_cluster", True),
        step("manifestwork", True, name=name, src="map.yaml"),
        step("work_apply", True) | keywords,
        step("work_status", True, wait="available"),
        step("manifestwork_info", False, wait="available"),
        step("manifestwork", True, name=name, state="absent"),
        step("work_apply", True),
    ]
    defaults = {"group/hubspoke.k8s.k8s": {"cluster": "cluster1", "spoke": new_fleet.spokes[0].options}}
    plays = [
        {
            "hosts": "localhost",
            "gather_facts": False,
            "module_defaults": defaults,
            "environment": {"K8S_AUTH_KUBECONFIG": new_fleet.hub.kubeconfig},
            "vars": {"ansible_python_interpreter": other_python} if way == "interpreter" else {},
            "tasks": [{"hubspoke.k8s.hub": {}}, *tasks],
        }
    ]
    assert run_playbook(plays, cwd=tmp_path).rc == 0
    assert (tmp_path / "uses").exists() == (way == "interpreter")
    assert Site(new_fleet.hub, new_fleet.spokes[0], "default").work(name) is None


@pytest.mark.parametrize("origin", ["tarball", "git"])
def test_it_runs_installed_outside_the_checkout(new_fleet, name, tmp_path, other_python, origin):
    def galaxy(*args):
        environment = clean_environment(tmp_path) | {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed")}
        command = [PROGRAMS / "ansible-galaxy", "collection", *args]
        subprocess.run(
            command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )

    source = f"git+file://{ROOT}"
    if origin == "tarball":
        galaxy("build", ROOT)
        (source,) = tmp_path.glob("*.tar.gz")
        with tarfile.open(source) as archive:
            assert not [path for path in archive.getnames() if path.startswith((".", "tests")) or "__pycache__" in path]
    galaxy("install", source)
    inventory = new_fleet.inventory(new_fleet.spokes[:2], hubspoke_works=[inline_work(name)])
    inventory["spokes"]["hosts"]["cluster2"]["ansible_python_interpreter"] = other_python
    play("deploy", inventory, env={"ANSIBLE_COLLECTIONS_PATH": tmp_path / "installed"})
    assert [data_of(spoke, name) for spoke in new_fleet.spokes[:2]] == [
        {"cluster": "cluster1"},
        {"cluster": "cluster2"},
    ]
    assert (tmp_path / "uses").read_text().count("\n") >= 1
