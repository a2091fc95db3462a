"""Killed playbooks and parallel slices."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from support.ansible import PROGRAMS, clean_environment, run_playbook
from support.proxy import Silence
from support.series import PATIENCE, config_maps, name_of
from support.site import CLUSTERS, LEASE, RECORDS, reset, works_path
from support.waiting import eventually


def descendants(pid):
    """Ansible's workers leave its process group."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False).stdout.split()
    return [one for child in map(int, children) for one in (child, *descendants(child))]


def test_a_killed_playbook_is_finished_by_the_next_run(releases, fleet, tmp_path):
    site, writing = releases.site, threading.Event()
    releases.number += 1
    releases.spoke.hook = lambda request: (writing.set() or Silence()) if request.method == "DELETE" else None
    works = [{"name": name, "namespace": site.namespace, "manifests": one} for name, one in releases.works.items()]
    inventory = fleet.inventory([site.spoke], hubspoke_works=works, hubspoke_prune_works=True)
    inventory["spokes"]["hosts"][site.cluster]["hubspoke_spoke"] = releases.spoke.options
    (tmp_path / "inventory.json").write_text(json.dumps(inventory))
    command = [PROGRAMS / "ansible-playbook", "hubspoke.k8s.deploy", "--inventory", "inventory.json"]
    with subprocess.Popen(command, cwd=tmp_path, env=clean_environment(tmp_path), stdin=subprocess.DEVNULL) as run:
        try:
            eventually(lambda: writing.is_set() or run.poll() is not None, PATIENCE)
            assert writing.is_set()
        finally:
            for pid in [run.pid, *descendants(run.pid)] if run.poll() is None else []:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
    assert run.returncode == -signal.SIGKILL
    site.hub.patch(LEASE, {"spec": {"leaseDurationSeconds": 1}})
    releases.assert_converges()


def fleet_works(namespace):
    metadata, data = {"name": "settings"}, {"cluster": "{{ inventory_hostname }}"}
    manifests = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}]
    return [{"name": "app", "namespace": namespace, "create_namespace": True, "manifests": manifests}]


def delivered(hub, spoke, namespace):
    """What a run leaves for one cluster, less uids, times and the hub's identity."""

    def conditions(obj):
        return [(one["type"], one["status"], one["reason"]) for one in obj["status"]["conditions"]]

    registration = hub.get(f"{CLUSTERS}/{spoke.name}")
    hub_hash = hub.get("/api/v1/namespaces/kube-system/configmaps/hubspoke-hub")["data"]["hubHash"]
    return {
        "registration": (registration["spec"], registration["metadata"]["annotations"], conditions(registration)),
        "works": [
            (name_of(one), one["metadata"]["labels"], one["spec"], conditions(one))
            for one in hub.items(works_path(spoke.name))
        ],
        "records": [
            (name_of(one).removeprefix(hub_hash), [{**held, "uid": ""} for held in one["status"]["appliedResources"]])
            for one in spoke.items(RECORDS)
        ],
        "objects": [
            (name, one["data"], [owner["name"].removeprefix(hub_hash) for owner in one["metadata"]["ownerReferences"]])
            for name, one in config_maps(spoke, namespace).items()
        ],
    }


def test_parallel_slices_on_a_new_hub_equal_one_run(new_fleet, empty_server, name):
    spokes = new_fleet.spokes[:3]
    inventory = new_fleet.inventory(spokes, hubspoke_works=fleet_works(name))
    sliced = new_fleet.inventory(spokes, hubspoke_works=fleet_works(name), hubspoke_hub=empty_server.options)
    with ThreadPoolExecutor(len(spokes)) as pool:
        runs = pool.map(lambda one: run_playbook("hubspoke.k8s.deploy", "--limit", one.name, inventory=sliced), spokes)
    assert [run.rc for run in runs] == [0] * len(spokes)
    by_slices = [delivered(empty_server, spoke, name) for spoke in spokes]
    assert all(all(one.values()) for one in by_slices)

    for spoke in spokes:
        spoke.delete(f"/api/v1/namespaces/{name}/configmaps/settings")
        spoke.patch(f"/api/v1/namespaces/{name}", {"metadata": {"ownerReferences": None}})
    reset(new_fleet.hub, spokes)
    assert run_playbook("hubspoke.k8s.deploy", inventory=inventory).rc == 0
    assert [delivered(new_fleet.hub, spoke, name) for spoke in spokes] == by_slices
