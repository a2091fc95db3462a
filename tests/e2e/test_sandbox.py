"""The sandbox, through its playbook and its engine."""

import json
import os
import signal
import ssl
import stat
import subprocess
import time
from pathlib import Path

import pytest
import urllib3
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import HubspokeError, InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import access, binaries
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.process import Process
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.sandbox import Sandbox, Settings
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.servers import Server
from support.ansible import PROGRAMS, ROOT, clean_environment, run_playbook
from support.cluster import Cluster
from support.waiting import eventually

CONFIGMAPS = "/api/v1/namespaces/default/configmaps"


@pytest.fixture
def sandbox(tmp_path):
    sandbox = Sandbox(tmp_path / "my box, new")
    yield sandbox
    sandbox.remove()


def pids(sandbox):
    records = sandbox.directory.glob(".servers/*/*.process")
    processes = [Process(record.parent, record.stem) for record in records]
    return {process.label: process.pid for process in processes if process.pid}


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def test_playbook_previews_starts_repeats_grows_and_removes(sandbox):
    def changed(*args, **variables):
        variables = {"sandbox_dir": sandbox.directory.name, "sandbox_spokes": 0, **variables}
        run = run_playbook(
            "hubspoke.k8s.sandbox",
            "-vv",
            *args,
            inventory="localhost,",
            extra_vars=variables,
            cwd=sandbox.directory.parent,
        )
        assert run.rc == 0
        assert "WARNING" not in run.output
        assert not any(server.token in run.output for server in sandbox.servers().values())
        return run.recap["localhost"]["changed"]

    assert changed("--check")
    assert not sandbox.directory.exists()

    assert changed()
    first = pids(sandbox)
    assert set(first) == {"etcd/etcd", "hub/kube-apiserver", "hub/kube-controller-manager"}
    assert not changed()
    assert not changed("--check")

    assert changed(sandbox_spokes=1)
    grown = pids(sandbox)
    assert first.items() < grown.items()
    assert list(yaml.safe_load(sandbox.inventory.read_text())["spokes"]["hosts"]) == ["cluster1"]

    assert changed("--check", sandbox_state="absent")
    assert pids(sandbox) == grown
    assert changed(sandbox_state="absent")
    assert not sandbox.directory.exists()
    assert not any(map(is_running, grown.values()))
    assert not changed(sandbox_state="absent")


def test_playbook_reports_an_unusable_directory_without_a_traceback(tmp_path):
    (tmp_path / "file").touch()
    run = run_playbook("hubspoke.k8s.sandbox", extra_vars={"sandbox_dir": tmp_path / "file"})
    assert run.rc != 0
    assert f"Cannot use {tmp_path / 'file'} for a sandbox" in run.output
    assert "Traceback" not in run.output


def test_dead_servers_return_with_their_data_and_removal_spares_the_users_files(sandbox):
    settings = Settings(spokes=0, controllers=False)
    sandbox.start(settings)
    hub = Cluster(sandbox, "hub")
    uid = hub.create(CONFIGMAPS, {"metadata": {"name": "kept"}})["metadata"]["uid"]
    for pid in pids(sandbox).values():
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not pids(sandbox))

    assert sandbox.start(settings) == ["start etcd/etcd", "start hub/kube-apiserver"]
    assert hub.get(f"{CONFIGMAPS}/kept")["metadata"]["uid"] == uid

    hub.stop()
    with pytest.raises(urllib3.exceptions.NewConnectionError):
        hub.get("/version")
    hub.start()
    assert hub.get(f"{CONFIGMAPS}/kept")

    (sandbox.directory / "notes.txt").touch()
    sandbox.remove()
    assert [path.name for path in sandbox.directory.iterdir()] == ["notes.txt"]


def test_a_process_that_reuses_a_recorded_pid_is_left_alone(tmp_path):
    ours = Process(tmp_path, "sleep")
    ours.start(["/bin/sleep", "60"])
    record = json.loads((tmp_path / "sleep.process").read_text())
    ours.stop()
    time.sleep(0.05)  # start times have a resolution of 10 ms
    with subprocess.Popen(["/bin/sleep", "60"]) as stranger:
        try:
            (tmp_path / "sleep.process").write_text(json.dumps(record | {"pid": stranger.pid}))
            ours.stop()
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_a_server_that_exits_is_reported_with_the_end_of_its_log(tmp_path):
    process = Process(tmp_path, "server")
    process.start(["/bin/sh", "-c", "echo address already in use >&2"])
    with pytest.raises(HubspokeError, match=r"(?s)server exited.*address already in use"):
        process.wait_until(lambda: False)


def test_a_users_file_is_never_overwritten_or_removed(sandbox):
    sandbox.directory.mkdir()
    sandbox.inventory.write_text("mine")
    with pytest.raises(InputError, match=r"inventory\.yml was not written by a sandbox"):
        sandbox.start(Settings())
    assert sandbox.remove() == []
    assert sandbox.inventory.read_text() == "mine"


@pytest.mark.parametrize(
    "settings", [Settings(spokes=-1), Settings(spokes=51), Settings(version="1.3"), Settings(version="../1.34")]
)
def test_bad_settings_are_refused_before_anything_is_written(sandbox, settings):
    with pytest.raises(InputError):
        sandbox.start(settings)
    assert not sandbox.directory.exists()


def test_programs_in_kubebuilder_assets_need_no_download(tmp_path, monkeypatch):
    (tmp_path / "etcd").touch(mode=0o700)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert binaries.provide("1.34", ["etcd"]) == {"etcd": tmp_path / "etcd"}
    assert not (tmp_path / "cache").exists()


def test_braces_in_the_directory_name_are_not_evaluated(tmp_path):
    directory = tmp_path / "{{ 6 * 7 }}"
    spoke = Server(tmp_path / "cluster1", 1)
    spoke.create()
    (tmp_path / "hosts.yml").write_text(access.render(directory, [spoke])[directory / "inventory.yml"])
    play = {"hosts": "spokes", "gather_facts": False, "tasks": [{"debug": {"var": "hubspoke_spoke.kubeconfig"}}]}
    assert f"{directory}/cluster1.kubeconfig" in run_playbook([play], inventory=tmp_path / "hosts.yml").output


def test_credentials_are_private_and_servers_listen_on_loopback_only(fleet):
    for path in (*fleet.dir.glob("*.kubeconfig"), fleet.dir / ".servers"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    ours = set()
    for pid in pids(Sandbox(fleet.dir)).values():
        ours |= {os.path.realpath(fd).rpartition("/")[2] for fd in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    listening = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in ours}
    assert listening == {"0100007F"}


def test_etcd_serves_only_its_owner(fleet):
    etcd = fleet.dir / ".servers" / "etcd"
    assert ([one.is_socket() for one in etcd.glob("socket*")], stat.S_IMODE(etcd.stat().st_mode)) == ([True], 0o700)
    (port,) = json.loads((fleet.dir / ".servers" / "sandbox.json").read_text())["etcd_ports"]
    url, trust = f"https://127.0.0.1:{port}/version", {"ca_certs": str(etcd / "ca.crt"), "retries": False}
    identity = {"cert_file": str(etcd / "tls.crt"), "key_file": str(etcd / "tls.key")}
    assert urllib3.PoolManager(**trust, **identity).request("GET", url).status == 200
    with pytest.raises((urllib3.exceptions.HTTPError, ssl.SSLError)):
        urllib3.PoolManager(**trust).request("GET", url)


def test_each_context_of_the_fleet_kubeconfig_is_its_own_cluster(fleet):
    def identity(cluster):
        options = (f"--kubeconfig={fleet.dir}/fleet.kubeconfig", f"--context={cluster.name}")
        return fleet.hub.kubectl(*options, "get", "namespace/kube-system", "--output=jsonpath={.metadata.uid}").stdout

    clusters = [fleet.hub, *fleet.spokes]
    expected = [cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"] for cluster in clusters]
    assert list(map(identity, clusters)) == expected
    assert len(set(expected)) == len(clusters)


def test_controllers_collect_garbage(fleet, name):
    owner = fleet.hub.create(CONFIGMAPS, {"metadata": {"name": name}})["metadata"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": owner["uid"]}
    fleet.hub.create(CONFIGMAPS, {"metadata": {"name": f"{name}-child", "ownerReferences": [reference]}})
    fleet.hub.delete(f"{CONFIGMAPS}/{name}")
    eventually(lambda: fleet.hub.get(f"{CONFIGMAPS}/{name}-child") is None)


def test_role_defaults_agree_with_its_argument_spec_and_the_module(tmp_path):
    role = ROOT / "roles" / "sandbox"
    defaults = yaml.safe_load((role / "defaults" / "main.yml").read_text())
    spec = yaml.safe_load((role / "meta" / "argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert defaults == {name: option["default"] for name, option in spec.items()}

    command = [PROGRAMS / "ansible-doc", "--json", "hubspoke.k8s.sandbox"]
    page = subprocess.run(command, env=clean_environment(tmp_path), input=b"", capture_output=True, check=True).stdout
    options = json.loads(page)["hubspoke.k8s.sandbox"]["doc"]["options"]
    documented = {f"sandbox_{name}": option["default"] for name, option in options.items() if name != "path"}
    assert documented | {"sandbox_dir": ".sandbox"} == defaults
    assert defaults["sandbox_kubernetes_version"] == binaries.DEFAULT_VERSION
