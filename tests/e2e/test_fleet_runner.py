"""The whole fleet is served at once, whatever `forks` is."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from support.ansible import PROGRAMS, Run, clean_environment, report_states, run_playbook
from support.proxy import FaultProxy, Silence
from support.site import Site, path_of, works_path
from support.waiting import eventually

LEASES = "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3Dhubspoke"


@pytest.fixture
def maker(new_fleet, name):
    return Site(new_fleet.hub, new_fleet.spokes[0], name)


def inventory_of(fleet, maker, manifests, **variables):
    works = [{"name": "app", "namespace": maker.namespace, "create_namespace": True, "manifests": manifests}]
    return fleet.inventory(hubspoke_works=works, **variables)


def test_a_cluster_that_waits_takes_no_slot_and_each_host_has_its_own_recap(new_fleet, maker):
    web = maker.deployment("web", replicas="{{ replicas }}")
    inventory = inventory_of(new_fleet, maker, [web], hubspoke_wait="healthy", hubspoke_wait_timeout=11, replicas=1)
    inventory["spokes"]["hosts"]["cluster4"]["replicas"] = 0
    started = time.monotonic()
    run = run_playbook("hubspoke.k8s.deploy", "--forks=1", "-e", "hubspoke_parallel=1", inventory=inventory)
    assert time.monotonic() - started < 2 * 11
    assert [(run.recap[one.name]["failed"], run.recap[one.name]["changed"]) for one in new_fleet.spokes[1:]] == [
        (1, 0),
        (1, 0),
        (0, 1),
    ]
    assert run.output.index("cluster4: created") < run.output.index("1 of 4 clusters done") < run.output.index("fatal:")


def test_silent_spokes_cost_one_timeout_and_hold_no_other_up(new_fleet, maker, tmp_path):
    inventory = inventory_of(new_fleet, maker, [maker.config_map("one")])
    asked = []
    with FaultProxy(maker.spoke, tmp_path, lambda _: asked.append(time.monotonic()) or Silence()) as proxy:
        for host in list(inventory["spokes"]["hosts"].values())[:3]:
            host["hubspoke_spoke"] = proxy.options | {"timeout": 4}
        run = run_playbook("hubspoke.k8s.deploy", "--forks=1", inventory=inventory)
    assert time.monotonic() - asked[0] < 2 * 4
    assert ([counts["failed"] for counts in run.recap.values()], run.output.count("(unreachable)")) == ([1, 1, 1, 0], 3)


@contextmanager
def stalled_deploy(new_fleet, maker, tmp_path, path):
    """One that every spoke keeps waiting at a request for this path, and the event that lets it go on."""
    arrived, goes_on = set(), threading.Event()

    def stall(cluster, request):
        if path in request.path and (request.is_write or "map" not in path):
            arrived.add(cluster)
            goes_on.wait(60)

    inventory = inventory_of(new_fleet, maker, [maker.config_map("map")])
    with ExitStack() as stack:
        for spoke in new_fleet.spokes:
            (tmp_path / spoke.name).mkdir()
            proxy = FaultProxy(spoke, tmp_path / spoke.name, partial(stall, spoke.name))
            inventory["spokes"]["hosts"][spoke.name]["hubspoke_spoke"] = stack.enter_context(proxy).options
        (tmp_path / "hosts.json").write_text(json.dumps(inventory, default=str))
        run = subprocess.Popen(
            [PROGRAMS / "ansible-playbook", "hubspoke.k8s.deploy", "--forks=1", "--inventory", "hosts.json"],
            cwd=tmp_path,
            env=clean_environment(tmp_path),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a test run in the background ignores it
        )
        stack.callback(run.wait)
        stack.callback(run.kill)
        stack.callback(goes_on.set)
        eventually(lambda: len(arrived) == len(new_fleet.spokes), timeout=60)
        yield run, goes_on


def test_ctrl_c_stops_within_two_seconds_and_releases_the_leases(new_fleet, maker, tmp_path):
    with stalled_deploy(new_fleet, maker, tmp_path, "/configmaps/map") as (run, _):
        assert len(new_fleet.hub.items(LEASES)) == len(new_fleet.spokes)
        os.killpg(run.pid, signal.SIGINT)
        interrupted = time.monotonic()
        output, _ = run.communicate(timeout=2)
        eventually(lambda: not new_fleet.hub.items(LEASES))
    assert (time.monotonic() - interrupted < 2, "Traceback" in output) == (True, False)


def pool_processes(directory):
    """Map the children of this run's fleet runner, which is the one that works in this directory, to its own pid."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"_fleet.main" in (process / "cmdline").read_bytes() and (process / "cwd").resolve() == directory:
                found[int(process.name)] = int((process / "stat").read_text().rpartition(")")[2].split()[1])
    return {pid: parent for pid, parent in found.items() if parent in found}


def test_the_clusters_of_a_process_that_dies_are_served_again(new_fleet, maker, tmp_path):
    with stalled_deploy(new_fleet, maker, tmp_path, "/namespaces/kube-system") as (run, goes_on):
        os.kill(max(pool_processes(tmp_path)), signal.SIGKILL)
        goes_on.set()
        output, _ = run.communicate(timeout=120)
    assert "They are served again" in " ".join(output.split())
    assert (run.returncode, [counts["changed"] > 0 for counts in Run(0, output).recap.values()]) == (0, [True] * 4)


def test_a_runner_that_dies_fails_every_cluster_and_leaves_no_lease(new_fleet, maker, tmp_path):
    with stalled_deploy(new_fleet, maker, tmp_path, "/configmaps/map") as (run, _):
        os.kill(max(pool_processes(tmp_path).values()), signal.SIGKILL)
        output, _ = run.communicate(timeout=30)
        eventually(lambda: not new_fleet.hub.items(LEASES), timeout=5)  # long before they expire
    assert (run.returncode, [counts["failed"] for counts in Run(0, output).recap.values()]) == (2, [1] * 4)
    assert "The fleet runner has died" in output


def test_a_task_that_times_out_leaves_no_cluster_green_in_the_report(site, fleet, tmp_path):
    (report := tmp_path / "fleet.json").write_text('{"clusters": [{"name": "cluster1", "state": "ok"}]}')
    with FaultProxy(site.spoke, tmp_path, lambda _: Silence()) as proxy:
        inventory = fleet.inventory([], hubspoke_works=[], hubspoke_spoke=proxy.options, hubspoke_report=report)
        inventory["spokes"]["hosts"] = {"cluster1": {}, "cluster2": {}}
        run = run_playbook("hubspoke.k8s.reconcile", inventory=inventory, env={"ANSIBLE_TASK_TIMEOUT": 3})
    assert (run.rc, report_states(report)) == (2, {"cluster1": "failed", "cluster2": "failed"})


def test_each_host_keeps_its_own_options(new_fleet, maker):
    variables = {"hubspoke_project": "of-{{ inventory_hostname }}", "hubspoke_release_info": {"version": "v1"}}
    inventory = inventory_of(new_fleet, maker, [maker.config_map("one")], hubspoke_parallel=1, **variables)
    inventory["spokes"]["hosts"]["cluster2"] |= {"hubspoke_project": "own", "hubspoke_release_info": {"version": "v2"}}
    inventory["spokes"]["hosts"]["cluster3"]["hubspoke_release_info"] = {"version": "{{ inventory_hostname }}"}
    assert run_playbook("hubspoke.k8s.deploy", inventory=inventory).rc == 0
    stored = [new_fleet.hub.get(works_path(one.name, "app"))["metadata"] for one in new_fleet.spokes]
    assert [(one["labels"]["hubspoke.k8s/project"], one["annotations"]["hubspoke.k8s/version"]) for one in stored] == [
        ("of-cluster1", "v1"),
        ("own", "v2"),
        ("of-cluster3", "cluster3"),
        ("of-cluster4", "v1"),
    ]


def test_one_task_reads_each_hosts_variables_as_its_own_would(new_fleet, maker, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/colour").write_text("green")
    told = "{{ ansible_host }} {{ ansible_connection }} {{ of_import }} {{ lookup('file', colour) }}"
    told += " {{ ansible_search_path is truthy }}"
    inventory = inventory_of(new_fleet, maker, [maker.config_map("one", told=told)], colour=tmp_path / "files/colour")
    imported = {"import_playbook": "hubspoke.k8s.deploy", "vars": {"of_import": "given"}}

    def delivered():
        found = (spoke.get(path_of(maker.config_map("one"))) for spoke in new_fleet.spokes)
        return [one and one["data"]["told"] for one in found]

    def read_alone(run):
        return re.findall(r"ok: \[(\w+)\]", run.output.partition("Read each cluster's")[2].partition("TASK")[0])

    expected = [f"{spoke.name} local given green True" for spoke in new_fleet.spokes]
    run = run_playbook([imported | {"when": "inventory_hostname != 'cluster2'"}], inventory=inventory)
    assert (run.rc, len(read_alone(run)), delivered()) == (0, 3, [expected[0], None, *expected[2:]])
    run = run_playbook([imported], inventory=inventory)
    assert (run.rc, read_alone(run), delivered()) == (0, [], expected)
    assert [counts["changed"] for counts in run.recap.values()] == [0, 1, 0, 0]


@pytest.mark.parametrize("host", ["cluster1", "cluster3"])
def test_a_host_whose_connection_is_wrong_fails_alone(new_fleet, maker, host):
    inventory = inventory_of(new_fleet, maker, [maker.config_map("one")], ansible_connection="{{ way }}", way="local")
    inventory["spokes"]["hosts"][host]["way"] = "misspelt"
    run = run_playbook("hubspoke.k8s.deploy", inventory=inventory)
    assert {name: (one["failed"], one["changed"]) for name, one in run.recap.items()} == {
        spoke.name: (1, 0) if spoke.name == host else (0, 1) for spoke in new_fleet.spokes
    }


def test_slow_lookups_are_left_to_the_hosts_own_tasks(site, fleet):
    inventory = fleet.inventory([site.spoke], hubspoke_project="{{ lookup('pipe', 'sleep 2.1; echo default') }}")
    run = run_playbook("hubspoke.k8s.status", inventory=inventory)
    assert run.rc == 0
    assert "ok: [cluster1]" in run.output.partition("Read each cluster's")[2].partition("TASK")[0]
