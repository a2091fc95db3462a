"""Clusters behind a bastion, over real SSH."""

import base64
import re
import sys

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import free_port
from support.ansible import report_states, run_playbook
from support.site import Site, ok
from support.sources import write
from support.sshd import conda_programs, running_bastion

PASSWORD = "canary-behind-the-bastion"
PIPELINING = {"ANSIBLE_PIPELINING": "true"}


@pytest.fixture(scope="module")
def bastion(tmp_path_factory):
    with running_bastion(tmp_path_factory.mktemp("sshd")) as running:
        yield running


def test_plan_deploy_repeat_and_fail_without_showing_a_secret(site, bastion, tmp_path):
    host = {
        **bastion.variables,
        "hubspoke_hub": site.hub.options,
        "hubspoke_spoke": {"host": site.spoke.url, "ca_cert": site.spoke.ca_file, "api_key": site.spoke.token},
        # An SSH session starts in another directory.
        "hubspoke_works": [{"name": "app", "src": "{{ files }}"}],
        "hubspoke_health_scripts": "checks",
    }
    secret, judged = site.secret("login", password=PASSWORD), site.config_map("a", key="told by the script")
    manifests = {"secret": secret, "immutable": {**secret, "type": "example.com/other"}, "judged": judged}
    write(tmp_path, {f"{name}.yaml": yaml.safe_dump(one) for name, one in manifests.items()})
    write(tmp_path, {"checks/ConfigMap/health.lua": "return {status = 'Degraded', message = obj.data.key}"})

    def play(*files, **variables):
        role = {"ansible.builtin.import_role": {"name": "hubspoke.k8s.deploy", "rolespec_validate": False}}
        given = {"files": [f"{one}.yaml" for one in files], "ansible_pipelining": True, **variables}
        return {"hosts": "spokes", "gather_facts": False, "ignore_errors": True, "vars": given, "tasks": [role]}

    # One run, because Ansible packs each module anew for every run.
    plays = [
        {"import_playbook": "hubspoke.k8s.plan", "vars": play("secret")["vars"]},
        play("secret", ansible_pipelining=False),
        play("secret"),
        play("secret", "judged", hubspoke_wait="healthy"),
        play("immutable"),
    ]
    run = run_playbook(plays, "-vvv", "--diff", inventory={"spokes": {"hosts": {"cluster1": host}}}, cwd=tmp_path)
    for hidden in (PASSWORD, base64.b64encode(PASSWORD.encode()).decode(), site.hub.token, site.spoke.token):
        assert hidden not in run.output
    planned, deployed, again, unhealthy, refused = run.output.split("\nPLAY [")[1:]
    assert (run.recap["cluster1"]["ignored"], "WARNING" in run.output) == (2, False)
    # A plan that wrote would leave the deploy nothing to create.
    for created in ("ManifestWork cluster1/app", f"Secret {site.namespace}/login"):
        assert [f"cluster1: created {created}" in one for one in (planned, deployed)] == [True, True]
    assert ("cluster1: 1 unchanged" in again, "changed: [" in again) == (True, False)
    assert f"ConfigMap {site.namespace}/a: told by the script" in unhealthy
    assert "is immutable" in refused
    assert base64.b64decode(site.live(secret)["data"]["password"]).decode() == PASSWORD
    assert list(bastion.home.glob("tmp/*")) == []
    assert "Accepted publickey" in bastion.log.read_text()


def test_an_unusable_bastion_fails_its_own_clusters_with_the_remedy(site, fleet, bastion, name, tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    faults = {
        "down": ({"ansible_port": free_port(())}, "If that is a bastion, check it"),
        "bare": ({"ansible_python_interpreter": bare}, "has no urllib3 and has no PyYAML. Modules need Python 3.11"),
        "old": (
            {"ansible_python_interpreter": conda_programs("python-3.10", "python=3.10") / "python"},
            "is Python 3.10. Modules need Python 3.11",
        ),
        "missing": ({"ansible_python_interpreter": tmp_path / "none"}, "cannot be started. Modules need Python 3.11"),
    }
    report = tmp_path / "fleet.json"
    work = {"name": name, "manifests": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}]}
    inventory = fleet.inventory([site.spoke], hubspoke_works=[work], hubspoke_report=report)
    healthy = inventory["spokes"]["hosts"]
    # The first host's connection also serves to set up the hub.
    inventory["spokes"]["hosts"] = {host: bastion.variables | fault for host, (fault, _) in faults.items()} | healthy

    run = run_playbook("hubspoke.k8s.deploy", inventory=inventory, env=PIPELINING)
    assert run.rc == 2
    assert report_states(report) == dict.fromkeys(faults, "failed") | {"down": "unreachable", "cluster1": "ok"}
    assert site.spoke.get(f"/api/v1/namespaces/default/configmaps/{name}")
    assert [run.output.count(remedy) for _, remedy in faults.values()] == [1] * len(faults)
    assert "Traceback" not in run.output

    # With no host left, the last run's report must not stay.
    assert run_playbook("hubspoke.k8s.deploy", "--limit", "down", inventory=inventory).rc == 2
    assert report_states(report) == {"down": "unreachable"}


def test_a_role_shows_a_wait_both_through_the_inventorys_bastion_and_without_one(site, fleet, bastion):
    direct = Site(fleet.hub, fleet.spokes[1], "default", "cluster2")
    ok(direct.call("managed_cluster"))
    for one in (site, direct):
        one.put_work("slow", [one.deployment(site.namespace)])
    inventory = fleet.inventory(fleet.spokes[:2], hubspoke_wait="healthy", hubspoke_wait_timeout=11)
    inventory["spokes"]["hosts"]["cluster1"] |= bastion.variables
    play = {"hosts": "all", "gather_facts": False, "roles": ["hubspoke.k8s.spoke_apply"]}
    run = run_playbook([play], inventory=inventory, env=PIPELINING)
    assert "cluster1: still running on 127.0.0.1, 10 s" in run.output
    assert re.search(r"cluster2: waiting, \d+ of 11 s: work slow, Deployment", run.output)
    assert run.output.count("not healthy after 11 s") == 2
