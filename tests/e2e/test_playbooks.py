"""The playbooks, run as a user runs them."""

import subprocess
import sys
import tarfile

import pytest
import yaml

from support.ansible import PROGRAMS, ROOT, clean_environment, run_playbook
from support.runs import run_fleet
from support.site import CLAIM, CLUSTERS, CRDS, Site, works_path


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


def test_reconcile_serves_a_work_made_with_kubectl(site, fleet):
    inventory, hello = fleet.inventory([site.spoke]), site.deployment("hello")
    site.put_work("hello-work", [hello])
    play("reconcile", inventory)
    assert site.live(hello)
    assert "hello-work" in play("status", inventory).output
    site.hub.kubectl("-n", "cluster1", "delete", "manifestwork", "hello-work", "--wait=false")
    play("reconcile", inventory)
    assert (site.live(hello), site.work("hello-work")) == (None, None)


def test_undeploy_of_one_spoke_or_project_harms_no_other(new_fleet, name, tmp_path):
    first, second = new_fleet.spokes[:2]
    blue, green = (
        new_fleet.inventory(
            [first, second], hubspoke_project=project, hubspoke_works=[inline_work(f"{name}-{project}")]
        )
        for project in ("blue", "green")
    )
    assert [run_fleet("deploy", one, tmp_path).failed for one in (blue, green)] == [[], []]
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


def test_a_work_is_templated_only_for_the_hosts_that_it_selects(new_fleet, name):
    first, second = new_fleet.spokes[:2]
    work = {"name": name, "clusters": "prod:&eu", "manifests": [config_map(name, region="{{ region }}")]}
    inventory = new_fleet.inventory([first, second], hubspoke_works="{{ base + apps }}", base=[], apps=[work])
    inventory["prod"] = {"hosts": {"cluster1": {}, "cluster2": {}}}
    inventory["eu"] = {"hosts": {"cluster1": {"region": "west"}}}  # cluster2 has no `region`, and needs none
    assert "WARNING" not in play("deploy", inventory).output
    assert (data_of(first, name), data_of(second, name)) == ({"region": "west"}, None)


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


@pytest.mark.parametrize("way", ["direct", "interpreter"])
def test_modules_in_a_users_playbook(new_fleet, name, tmp_path, other_python, way):
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(config_map(name, key="value")))

    def step(module, changed, **options):
        return {
            f"hubspoke.k8s.{module}": options,
            "register": "r",
            "failed_when": f"r is failed or r.changed != {changed}",
        }

    tasks = [
        step("managed_cluster", True),
        step("manifestwork", True, name=name, src="map.yaml"),
        step("work_apply", True) | ({"async": 60, "poll": 1} if way == "direct" else {}),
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
    if origin == "tarball":  # git installs the same files, and packing a module takes long
        inventory["spokes"]["hosts"]["cluster2"]["ansible_python_interpreter"] = other_python
    play("deploy", inventory, env={"ANSIBLE_COLLECTIONS_PATH": tmp_path / "installed"})
    assert [data_of(spoke, name) for spoke in new_fleet.spokes[:2]] == [
        {"cluster": "cluster1"},
        {"cluster": "cluster2"},
    ]
    assert (tmp_path / "uses").exists() == (origin == "tarball")
