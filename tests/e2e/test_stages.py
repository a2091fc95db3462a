"""The role deploy with stages, in a user's play: Ansible's keywords keep their meaning, and Ansible stays as it is."""

import json
import re
import shutil
from pathlib import Path

from support.ansible import report_states, run_playbook
from support.shop import BROKEN, WHOLE_FLEET, soaking

TELL = "{{ inventory_hostname }} goes on, changed={{ hubspoke_result.changed }}"


def run_role(shop, version, *args, play=None, role=None, env=None, **variables):
    post_tasks = [{"ansible.builtin.debug": {"msg": TELL}}]
    roles = [{"role": "hubspoke.k8s.deploy", **(role or {})}]
    plays = [{"hosts": "spokes", "gather_facts": False, "roles": roles, "post_tasks": post_tasks, **(play or {})}]
    return run_playbook(plays, *args, inventory=shop.inventory(version, **variables), env=env)


def going_on(run):
    return dict(re.findall(r"(cluster\d) goes on, changed=(\w+)", run.output))


def test_when_leaves_out_one_host_and_nothing_of_ansibles_is_replaced(shop, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "support/inspecting_callback.py", tmp_path)
    options = {"env": {"ANSIBLE_CALLBACK_PLUGINS": tmp_path}, "hubspoke_report": tmp_path / "fleet.json"}
    # The play's first host is cluster4, and its variables outrank the inventory's.
    play = {"order": "reverse_sorted", "vars": soaking(1)}
    run = run_role(shop, "2", play=play, role={"when": "inventory_hostname != 'cluster4'"}, **options)
    assert (run.rc, shop.versions(), "-- Soak stage canary" in run.output) == (0, "2 2 2 1", True)
    assert going_on(run) == {"cluster1": "True", "cluster2": "True", "cluster3": "True", "cluster4": "False"}
    assert (run.output.count("Waited for: "), run.output.count("Stage eu: 2 proved")) == (1, 1)
    assert report_states(options["hubspoke_report"]) == {f"cluster{n}": "ok" for n in "123"} | {"cluster4": "skipped"}
    found = json.loads((tmp_path / "inspection.json").read_text())
    assert (found["ours"], found["inspected"] > 5000) == ([], True)


def test_a_failed_rollout_ends_the_play_for_hosts_without_the_release(shop, tmp_path):
    run = run_role(shop, "2", hosts={"cluster2": BROKEN}, hubspoke_report=tmp_path / "fleet.html", **WHOLE_FLEET)
    assert (run.rc, shop.versions(), going_on(run)) == (2, "1 1 1 1", {})
    assert [host for host, counts in run.recap.items() if counts["failed"]] == ["cluster2"]
    for text in (run.output, (tmp_path / "fleet.html").read_text()):
        assert re.search("(?s)Stage canary: 1 taken-back.*Stage eu: 1 pending, 1 failed.*Stage rest: 1 pending", text)
        assert "The rollout stopped: stage eu failed on cluster2." in text


def test_batches_are_refused_under_the_free_strategy(shop):
    run = run_role(shop, "2", "--limit", "eu", play={"strategy": "free"}, hubspoke_stages=None, hubspoke_serial=1)
    assert (run.rc, shop.versions()) == (2, "1 1 1 1")
    assert "hubspoke_serial needs a play with the linear strategy" in run.output


def test_a_plan_lists_the_stages_and_the_gate_reads_hosts_outside_the_limit(shop, tmp_path):
    plan = run_playbook("hubspoke.k8s.plan", inventory=shop.inventory("2", hubspoke_plan=tmp_path / "plan.md"))
    assert "Stage canary: cluster1\nStage eu: cluster2, cluster3\nStage rest: cluster4\n" in plan.output
    assert "1. canary: cluster1\n2. eu: cluster2, cluster3\n3. rest: cluster4" in (tmp_path / "plan.md").read_text()
    shop.run("2", hubspoke_hold="eu")
    for wanted, rc, versions in (("3", 2, "2 1 1 1"), ("2", 0, "2 2 1 1")):
        run = run_role(shop, "{{ wanted }}", "--limit", "cluster2", play={"vars": {"wanted": wanted}})
        assert (run.rc, shop.versions()) == (rc, versions)
