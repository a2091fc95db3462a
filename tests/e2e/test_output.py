"""What a person reads in a run, and what a program still gets."""

import json

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import free_port, url
from support.ansible import run_playbook

CAUSE = 'work app, ConfigMap missing/lost: namespaces "missing" not found'
CALLBACK = """
import json, os
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "{kind}"

    def v2_runner_on_failed(self, result, ignore_errors=False):
        outcome = result.result if hasattr(result, "result") else result._result
        print("heard:", json.dumps(outcome["msg"]))
"""


def lost(site):
    return {**site.config_map("lost"), "metadata": {"name": "lost", "namespace": "missing"}}


def lines_of(run, cluster="cluster1"):
    return [line for line in run.output.splitlines() if line.startswith(f"{cluster}: ")]


def test_a_clean_run_has_a_line_for_each_change_and_a_failed_one_tells_its_cause_once(site, fleet):
    def play(playbook, *manifests, **variables):
        works = [{"name": "app", "manifests": manifests, "preflight": False}]
        inventory = fleet.inventory([site.spoke], hubspoke_works=works, **variables)
        return run_playbook(f"hubspoke.k8s.{playbook}", inventory=inventory)

    same, place = site.config_map("same"), f"ConfigMap {site.namespace}"
    assert not site.deploy({"app": [same, site.config_map("edited"), site.config_map("old")]}).get("failed")
    clean = play("deploy", same, site.config_map("edited", key="other"), site.config_map("new"))
    *changes, summary = lines_of(clean)
    assert sorted(line.partition(" (")[0] for line in changes) == [
        f"cluster1: configured {place}/edited",
        "cluster1: configured ManifestWork cluster1/app",
        f"cluster1: created {place}/new",
        f"cluster1: deleted {place}/old",
    ]
    assert sorted(summary.partition(": ")[2].split(", ")) == ["1 configured", "1 created", "1 deleted", "1 unchanged"]
    assert [noise for noise in ("WARNING", "ERROR", "{") if noise in clean.output] == []

    failed = play("deploy", same, lost(site))
    assert (failed.rc, failed.output.count("not found"), f"cluster1: {CAUSE}" in lines_of(failed)) == (2, 1, True)
    assert "Failed: cluster1." in failed.output


def test_promote_prints_no_entry(site, fleet):
    site.make(site.config_map("running"))
    spoke = {"host": site.spoke.url, "ca_cert": site.spoke.ca_file, "api_key": site.spoke.token}
    entries = [{"kind": "cm", "name": one, "namespace": site.namespace, "spoke": spoke} for one in ("none", "running")]
    run = run_playbook(
        "hubspoke.k8s.promote", "-vvv", inventory=fleet.inventory([site.spoke], hubspoke_promote=entries)
    )
    assert (run.rc, run.output.count("has no cm none"), site.spoke.token in run.output) == (2, 1, False)
    assert f"cluster1: promoted ConfigMap {site.namespace}/running" in run.output


@pytest.mark.parametrize("reader", ["rescue", "stdout", "notification"])
def test_a_program_gets_the_whole_message(site, fleet, tmp_path, reader):
    site.put_work("app", [lost(site)])
    task, environment = {"ansible.builtin.include_role": {"name": "hubspoke.k8s.spoke_apply"}}, {}
    if reader == "rescue":
        content = "heard: {{ ansible_failed_result.msg | to_json }}"
        save = {"ansible.builtin.copy": {"content": content, "dest": tmp_path / "heard"}, "connection": "local"}
        task = {"block": [task], "rescue": [save]}
    else:
        (tmp_path / "reader.py").write_text(CALLBACK.format(kind=reader))
        environment["ANSIBLE_CALLBACK_PLUGINS"] = tmp_path
        environment["ANSIBLE_STDOUT_CALLBACK"] = "reader" if reader == "stdout" else None
    inventory = fleet.inventory([site.spoke], ansible_python_interpreter="{{ ansible_playbook_python }}")
    run = run_playbook([{"hosts": "all", "gather_facts": False, "tasks": [task]}], inventory=inventory, env=environment)
    heard = (tmp_path / "heard").read_text() if reader == "rescue" else run.output
    assert f"heard: {json.dumps(f'cluster1: {CAUSE}')}" in heard


def test_deploy_refuses_a_report_of_no_known_format_before_any_request(site, fleet):
    with site.hub.recording() as hub:
        run = run_playbook("hubspoke.k8s.deploy", inventory=fleet.inventory([site.spoke], hubspoke_report="fleet.txt"))
    assert (run.rc, run.output.count("in .json or .html"), hub.requests) == (2, 1, [])


@pytest.mark.parametrize("playbook", ["deploy", "reconcile"])
def test_a_dead_hub_replaces_the_last_report_and_makes_no_cluster_unreachable(tmp_path, playbook):
    variables = {"hubspoke_hub": {"host": url(free_port(())), "timeout": 1}, "hubspoke_report": tmp_path / "fleet.json"}
    inventory = {"spokes": {"hosts": {"a": {}, "b": {}}, "vars": variables}}
    run = run_playbook(f"hubspoke.k8s.{playbook}", inventory=inventory)
    clusters = json.loads((tmp_path / "fleet.json").read_text())["clusters"]
    assert (run.rc, [cluster["state"] for cluster in clusters]) == (2, ["failed"] * 2)
    assert all("Cannot reach the hub" in cluster["error"] for cluster in clusters)
    assert f"a, b: {clusters[0]['error']}" in run.output
