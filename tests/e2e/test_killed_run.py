"""A run whose ansible-playbook is killed, and nothing else of it."""

import json
import subprocess
import sys
import time

import pytest

from support.ansible import PROGRAMS, clean_environment
from support.proxy import Delay, FaultProxy
from support.sshd import running_bastion
from support.waiting import eventually

LEASE = "/apis/coordination.k8s.io/v1/namespaces/cluster1/leases/hubspoke"
OBJECTS = 150


@pytest.fixture(params=["worker", "module", "ssh"])
def way(request, tmp_path):
    """The host variables that decide where the job runs."""
    if request.param == "ssh":
        with running_bastion(tmp_path) as bastion:
            yield bastion.variables
        return
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    yield {"ansible_python_interpreter": str(python)} if request.param == "module" else {}


def test_the_job_stops_writing_and_releases_its_lease(site, way, tmp_path):
    writes = []

    def slowly(request):
        if request.is_write and "/configmaps" in request.path:
            writes.append(time.monotonic())
            return Delay(0.15)
        return None

    site.put_work("many", [site.config_map(f"map-{number}") for number in range(OBJECTS)])
    with FaultProxy(site.spoke, tmp_path, slowly) as proxy:
        host = {**way, "hubspoke_hub": site.hub.options, "hubspoke_spoke": proxy.options}
        (tmp_path / "hosts.json").write_text(json.dumps({"spokes": {"hosts": {"cluster1": host}}}, default=str))
        command = [PROGRAMS / "ansible-playbook", "hubspoke.k8s.reconcile", "--inventory", "hosts.json"]
        run = subprocess.Popen(command, cwd=tmp_path, env=clean_environment(tmp_path), stdin=subprocess.DEVNULL)
        try:
            eventually(lambda: writes, timeout=60)
            assert site.hub.get(LEASE)
        finally:
            run.kill()
            run.wait()
        killed = time.monotonic()
        eventually(lambda: site.hub.get(LEASE) is None)
        time.sleep(max(0, killed + 1.5 - time.monotonic()))  # long enough to see a late write
    assert max(writes) < killed + 1
    assert len(writes) < OBJECTS
