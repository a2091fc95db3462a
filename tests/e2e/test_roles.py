"""The roles in other people's plays: no `connection`, no facts, no group named spokes, arguments validated."""

import json

import pytest

from support.ansible import report_states, run_playbook
from support.site import CLUSTERS, works_path

MAPS = "/api/v1/namespaces/default/configmaps"
# A role that leaves the controller fails here, before it can look up a host's name.
NO_SSH = {"ANSIBLE_SSH_EXECUTABLE": "false"}


def config_map(name, namespace="default", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data}


def work(name, *manifests, **data):
    return {"name": name, "manifests": list(manifests) or [config_map(name, **data)]}


def role(name, how="include_role", **variables):
    return {f"ansible.builtin.{how}": {"name": f"hubspoke.k8s.{name}"}, "vars": variables}


def play(**keywords):
    return {"hosts": "edge", "gather_facts": False, **keywords}


def run(plays, fleet, *args, spokes=2, **options):
    inventory = fleet.inventory(fleet.spokes[:spokes])
    inventory["edge"] = inventory.pop("spokes")
    return run_playbook(plays, *args, inventory=inventory, env=NO_SSH, **options)


@pytest.mark.parametrize(
    ("how", "strategy"), [("include_role", "free"), ("import_role", "linear"), ("roles", "host_pinned")]
)
def test_every_role_with_module_defaults_and_a_limit(new_fleet, name, tmp_path, how, strategy):
    used, spared = new_fleet.spokes[:2], "left-out"
    for spoke in used:
        spoke.create("/api/v1/namespaces", {"metadata": {"name": name}})
        for existing in ("argocd-cm", "running"):
            spoke.create(f"/api/v1/namespaces/{name}/configmaps", {"metadata": {"name": existing}})
    roles = {
        "sandbox": {"sandbox_dir": tmp_path / "box", "sandbox_state": "absent"},
        "hub_setup": {},
        "register": {},
        "hub_validate": {"hubspoke_works": [work(name, cluster="{{ inventory_hostname }}")]},
        "spoke_apply": {},
        "promote": {"hubspoke_promote": [{"kind": "cm", "name": "running", "namespace": name, "work_name": "taken"}]},
        "argocd_health": {"hubspoke_argocd_namespace": name},
        "status_collect": {"hubspoke_report": tmp_path / "fleet.json"},
    }
    steps = {
        "roles": [{"role": f"hubspoke.k8s.{one}", "vars": given} for one, given in roles.items() if how == "roles"],
        "tasks": [role(one, how, **given) for one, given in roles.items() if how != "roles"],
    }
    spoke = {"kubeconfig": f"{new_fleet.dir}/{{{{ inventory_hostname }}}}.kubeconfig"}
    defaults = {"group/hubspoke.k8s.k8s": {"hub": new_fleet.hub.options, "spoke": spoke}}
    # localhost has run nothing, so what a host has beyond it has leaked.
    leaks = "hostvars[inventory_hostname] | list | difference(hostvars.localhost | list) + ansible_facts | list"
    plays = [
        play(strategy=strategy, module_defaults=defaults, **steps),
        play(tasks=[{"ansible.builtin.debug": {"msg": f"leaks: <{{{{ ({leaks}) | join(',') }}}}>"}}]),
    ]
    inventory = {
        "edge": {"hosts": dict.fromkeys(["cluster1", "cluster2", spared])},
        "all": {"hosts": {"localhost": {}}},
    }
    done = run_playbook(plays, "--limit", f"!{spared}", inventory=inventory, env=NO_SSH)

    assert (done.rc, done.output.count("leaks: <hubspoke_result>")) == (0, 2)
    assert "WARNING" not in done.output
    assert done.output.count("Validating arguments") >= len(roles)
    assert done.output.count("Waited for: ") == (1 if strategy == "linear" else 2)
    assert report_states(tmp_path / "fleet.json") == {"cluster1": "ok", "cluster2": "ok"}
    assert len(new_fleet.hub.items(CLUSTERS)) == 2
    for spoke in used:
        assert spoke.get(f"{MAPS}/{name}")["data"] == {"cluster": spoke.name}
        assert spoke.get(f"/api/v1/namespaces/{name}/configmaps/argocd-cm")["data"]
        assert new_fleet.hub.get(works_path(spoke.name, "taken"))


def test_hosts_plan_and_set_up_a_new_hub_at_once(empty_server, new_fleet, name):
    roles = [f"hubspoke.k8s.{one}" for one in ("hub_setup", "hub_validate", "spoke_apply", "status_collect")]
    plays = [play(strategy="free", roles=roles, vars={"hubspoke_hub": empty_server.options})]
    for args in (["--check"], []):
        done = run(plays, new_fleet, *args, spokes=3, extra_vars={"hubspoke_works": [work(name)]})
        assert (done.rc, done.output.count("hub: created ConfigMap"), done.output.count(": 1 created")) == (0, 1, 3)
        assert len(empty_server.items(CLUSTERS)) == (0 if args else 3)


def test_tags_select_roles(new_fleet, name, tmp_path):
    roles = ("sandbox", "hub_setup", "register", "hub_validate", "spoke_apply", "promote", "argocd_health")
    variables = {"hubspoke_works": [work(name)], "sandbox_dir": tmp_path / "box", "sandbox_spokes": 99}
    plays = [play(vars=variables, roles=[f"hubspoke.k8s.{one}" for one in (*roles, "status_collect")])]
    done = run(plays, new_fleet, "--tags", "hubspoke_setup,hubspoke_publish", spokes=1)
    assert (done.rc, "Waited for" in done.output) == (0, False)
    assert new_fleet.hub.get(works_path("cluster1", name))
    assert new_fleet.spokes[0].get(f"{MAPS}/{name}") is None
    done = run(plays, new_fleet, "--tags", "hubspoke", "--skip-tags", "hubspoke_sandbox,hubspoke_argocd", spokes=1)
    assert (done.rc, "Waited for" in done.output) == (0, True)
    assert new_fleet.spokes[0].get(f"{MAPS}/{name}")


def test_no_tag_lets_a_rollout_pass_a_failed_batch(new_fleet, name):
    broken = work(name, config_map(name, "{{ 'missing' if inventory_hostname == 'cluster1' else 'default' }}"))
    inventory = new_fleet.inventory(
        new_fleet.spokes[:3], hubspoke_works=[broken], hubspoke_serial=2, hubspoke_wait="applied"
    )
    done = run_playbook("hubspoke.k8s.deploy", "--tags", "hubspoke_setup,hubspoke_deploy", inventory=inventory)
    assert done.rc == 2
    assert [bool(spoke.get(f"{MAPS}/{name}")) for spoke in new_fleet.spokes[:3]] == [False, True, False]


def test_the_role_deploy_reports_and_stops_after_a_failed_batch(new_fleet, name, tmp_path):
    broken = work(name, config_map(name, "{{ 'missing' if inventory_hostname == 'cluster1' else 'default' }}"))
    variables = {"hubspoke_works": [broken], "hubspoke_report": tmp_path / "fleet.json"}
    tell = {"ansible.builtin.debug": {"msg": "{{ inventory_hostname }} made {{ hubspoke_result.works[0].name }}"}}
    plays = [play(serial=2, vars=variables, roles=["hubspoke.k8s.deploy"], post_tasks=[tell])]
    done = run(plays, new_fleet, spokes=3)
    assert (done.rc, done.output.count("Waited for: "), done.output.count(" made ")) == (2, 1, 1)
    assert f"cluster2 made {name}" in done.output
    assert report_states(tmp_path / "fleet.json") == {"cluster1": "failed", "cluster2": "ok", "cluster3": "skipped"}
    assert [bool(spoke.get(f"{MAPS}/{name}")) for spoke in new_fleet.spokes[:3]] == [False, True, False]


def test_a_play_reads_the_result_of_a_failure_that_it_survives(site, fleet, tmp_path):
    def save(file):
        content = "{{ hubspoke_result | to_json }}"
        return {"ansible.builtin.copy": {"content": content, "dest": tmp_path / file}, "connection": "local"}

    manifests = [site.secret("login", password="canary-value"), config_map("lost", "missing")]
    variables = {"hubspoke_works": [{**work("app", *manifests), "preflight": False}]}
    variables["ansible_python_interpreter"] = "{{ ansible_playbook_python }}"
    tasks = [{"block": [role("deploy", "import_role")], "rescue": [save("rescued")]}]
    tasks.append(role("spoke_apply", "import_role") | {"ignore_errors": True})
    assert run([play(vars=variables, tasks=tasks, post_tasks=[save("ignored")])], fleet, "--diff", spokes=1).rc == 0
    for text in ((tmp_path / file).read_text() for file in ("rescued", "ignored")):
        result = json.loads(text)
        assert (result["failed"], result["counts"]["failed"], result["works"][0]["name"]) == (True, 1, "app")
        assert 'namespaces "missing" not found' in result["failures"][0]["text"]
        assert result["failures"][0]["text"] in result["msg"]
        assert "canary-value" not in text and "Y2FuYXJ5LXZhbHVl" not in text


def test_validating_needs_no_cluster_and_tells_every_fault():
    works = [work("good"), {"name": "lost", "clusters": "b", "src": "none.yaml"}, {**work("Bad"), "clusters": "b"}]
    entry = {"ansible.builtin.import_role": {"name": "hubspoke.k8s.hub_validate", "tasks_from": "validate"}}
    tell = {"ansible.builtin.debug": {"msg": "good has {{ hubspoke_result.validated.good }}"}}
    hosts = {"a": {"ansible_connection": "ssh"}, "b": {}}
    inventory = {"edge": {"hosts": hosts, "vars": {"hubspoke_works": works}}}
    done = run_playbook([play(tasks=[entry, tell])], inventory=inventory, env=NO_SSH)
    assert [(done.recap[host]["changed"], done.recap[host]["failed"]) for host in hosts] == [(0, 0), (0, 1)]
    for told in ("a: work good is valid", "good has 1", "none.yaml", "work name 'Bad' must be"):
        assert told in done.output


def test_a_serial_of_zero_from_the_command_line_stages_nothing(site, fleet):
    never_healthy = work("slow", site.deployment("slow"))
    inventory = fleet.inventory([site.spoke], hubspoke_works=[never_healthy], hubspoke_wait_timeout=10)
    done = run_playbook("hubspoke.k8s.deploy", "-e", "hubspoke_serial=0", inventory=inventory)
    assert (done.rc, "Waited for: available" in done.output) == (0, True)


def test_roles_used_again_see_nothing_stale(new_fleet, name, tmp_path):
    def version(number):
        return {"hubspoke_works": [work(name, version=str(number))]}

    deploy = {"hubspoke.k8s.work_deploy": {"hub": "{{ hubspoke_hub }}", "spoke": "{{ hubspoke_spoke }}"}}
    first = [
        role("hub_setup"),
        # What was published here is out of date by the time of the pass.
        role("hub_validate", **version(1)),
        {**deploy, "vars": version(2), "connection": "local"},
        role("spoke_apply"),
        role("status_collect"),
        role("status_collect"),
    ]
    # The second batch never runs, and must not be reported as the first play left it.
    second = [role("status_collect", hubspoke_spoke={"kubeconfig": "none"}, hubspoke_report=tmp_path / "fleet.json")]
    plays = [play(tasks=first), play(serial=1, roles=["hubspoke.k8s.status_collect"]), play(serial=1, tasks=second)]
    done = run(plays, new_fleet)
    assert new_fleet.spokes[1].get(f"{MAPS}/{name}")["data"] == {"version": "2"}
    assert done.output.count("Waited for: ") == 4
    assert report_states(tmp_path / "fleet.json") == {"cluster1": "failed", "cluster2": "skipped"}


def test_a_sync_waits_for_everything_published_before_it(site, fleet):
    tasks = [
        role("hub_validate", hubspoke_project="blue", hubspoke_works=[work("slow", site.deployment("slow"))]),
        role("hub_validate", hubspoke_project="green", hubspoke_works=[work("quick", site.config_map("quick"))]),
        role("spoke_apply", hubspoke_wait="healthy", hubspoke_wait_timeout=1),
    ]
    done = run([play(tasks=tasks)], fleet, spokes=1)
    assert done.rc == 2
    assert "not healthy after 1 s: work slow" in done.output


def test_a_module_in_a_play_without_a_connection_names_the_remedy(fleet, tmp_path):
    (ssh := tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")  # as for a name that does not resolve
    ssh.chmod(0o755)
    tasks = [{"hubspoke.k8s.work_status": {}}]
    done = run([play(tasks=tasks, vars={"ansible_ssh_executable": str(ssh)})], fleet, spokes=1)
    assert done.recap["cluster1"]["unreachable"] == 1
    assert "give the play `connection: local`" in done.output


def test_a_connection_that_cannot_be_templated_shows_no_credential():
    broken = {"host": "https://{{ no_such_variable }}", "api_key": "made-up-token"}
    inventory = {"spokes": {"hosts": {"cluster1": {"hubspoke_hub": broken, "hubspoke_spoke": broken}}}}
    play = {"hosts": "spokes", "connection": "local", "gather_facts": False, "ignore_errors": True}
    roles = [f"hubspoke.k8s.{role}" for role in ("hub_setup", "hub_validate", "spoke_apply", "deploy")]
    output = run_playbook([play | {"roles": roles}], inventory=inventory).output
    assert ("no_such_variable" in output, "made-up-token" in output) == (True, False)
