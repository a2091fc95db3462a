"""After any fault one more run converges, and no object is leaked, lost or recreated."""

import itertools
import json
import os
import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._hub import lease
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import client, retry
from support.ansible import PROGRAMS, clean_environment, run_playbook
from support.proxy import Answer, DropReply, FaultProxy, Reset, Silence
from support.site import CLAIM, CLUSTERS, RECORDS, Site, condition, failure, ok, reset, works_path
from support.waiting import eventually

LEASE = "/apis/coordination.k8s.io/v1/namespaces/cluster1/leases/hubspoke"
PATIENCE = 120


def name_of(obj):
    return obj["metadata"]["name"]


def config_maps(spoke, namespace):
    found = spoke.items(f"/api/v1/namespaces/{namespace}/configmaps")
    return {name_of(one): one for one in found if name_of(one) != "kube-root-ca.crt"}


def is_object_write(request):
    return request.is_write and "/configmaps" in request.path


class Releases:
    """Each release adds, changes, moves and prunes an object, and adds and removes a work."""

    def __init__(self, site, hub, spoke):
        self.site, self.hub, self.spoke = site, hub, spoke
        self.number = 0
        ok(site.deploy(self.works))
        self.uids = self.live_uids()

    @property
    def works(self):
        make, number = self.site.config_map, self.number
        works = {
            "left": [make("changing", release=str(number)), make(f"added-{number}")],
            "right": [make("steady")],
            f"brief-{number}": [make(f"brief-{number}")],
        }
        works["right" if number % 2 else "left"].append(make("moving"))
        return works

    def live_uids(self):
        return {name: one["metadata"]["uid"] for name, one in config_maps(self.site.spoke, self.site.namespace).items()}

    def deploy_next(self, hook, **options):
        self.number += 1
        self.hub.hook = self.spoke.hook = hook
        return self.deploy_through(self.hub, self.spoke, **options)

    def deploy_through(self, hub_proxy, spoke_proxy, **options):
        site = Site(hub_proxy, spoke_proxy, self.site.namespace)
        for server in ("hub", "spoke"):
            site.connections[server]["timeout"] = PATIENCE
        return site.deploy(self.works, **options)

    def assert_converges(self):
        before = self.live_uids()
        ok(self.site.deploy(self.works))
        self.assert_delivered()
        assert [name for name, uid in self.uids.items() if before.get(name, uid) != uid] == []

    def assert_delivered(self):
        site, works = self.site, self.works
        live, uids = config_maps(site.spoke, site.namespace), self.live_uids()
        assert {name: one["data"] for name, one in live.items()} == {
            name_of(one): one["data"] for manifests in works.values() for one in manifests
        }
        assert [name for name, uid in uids.items() if self.uids.get(name, uid) != uid] == []
        records = {one["spec"]["manifestWorkName"]: one for one in site.spoke.items(RECORDS)}
        assert sorted(records) == sorted(map(name_of, site.hub.items(works_path(site.cluster)))) == sorted(works)
        for work, record in records.items():
            held = {one["name"]: one["uid"] for one in record["status"]["appliedResources"]}
            assert held == {name_of(one): uids[name_of(one)] for one in works[work]}
            for name in held:
                assert [one["uid"] for one in live[name]["metadata"]["ownerReferences"]] == [record["metadata"]["uid"]]
        assert site.hub.get(LEASE) is None
        assert not ok(site.deploy(works))["changed"]
        self.uids = uids


class AtWrite:
    """A hook that gives `fault` to the write of that number, from 1, and `then` to every request after it."""

    def __init__(self, number, fault, then=None):
        self._left, self._fault, self._then = number, fault, then
        self._lock = threading.Lock()
        self.struck = None

    def __call__(self, request):
        with self._lock:
            if self.struck:
                return self._then
            self._left -= request.is_write
            if self._left:
                return None
            self.struck = f"{request.method} {request.path}"
            print("fault at", self.struck)
            return self._fault


@pytest.fixture
def releases(site, tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,) * 3)
    with FaultProxy(site.hub, tmp_path) as hub, FaultProxy(site.spoke, tmp_path) as spoke:
        yield Releases(site, hub, spoke)


@pytest.mark.parametrize("last", [Reset(), DropReply()], ids=["write-lost", "write-done"])
def test_a_controller_may_die_at_any_write(releases, last):
    site, chance = releases.site, random.Random(type(last).__name__)
    for number in itertools.count(1):
        death = AtWrite(number, last, then=Reset())
        releases.deploy_next(death)
        site.hub.delete(LEASE)
        if chance.random() < 0.5:
            ok(site.apply())
        releases.assert_converges()
        if not death.struck:
            break
    assert number > 20


def test_a_run_succeeds_though_the_first_reply_to_each_write_is_lost(releases):
    lost = set()

    def lose_first_reply(request):
        # A write that the run makes again over a newer version is the same write.
        content = json.loads(request.body) if request.is_write else {}
        for volatile in ("resourceVersion", "managedFields", "generation"):
            content.get("metadata", {}).pop(volatile, None)
        write = (request.method, request.path, "" if "/leases" in request.path else json.dumps(content))
        if not request.is_write or write in lost or (request.method == "PUT" and write[:2] in lost):
            return None
        lost.update((write, write[:2]))
        return DropReply()

    ok(releases.deploy_next(lose_first_reply))
    releases.assert_delivered()


@pytest.mark.parametrize(
    "fault",
    [Answer(429, headers={"Retry-After": "0"}), Answer(500), Answer(503), Answer(502, "Bad Gateway"), Reset()],
    ids=["429", "500", "503", "502", "reset"],
)
def test_a_run_succeeds_though_every_request_fails_once(releases, fault):
    attempts = {}

    def fail_every_other(request):
        count = attempts.setdefault((request.method, request.path, request.body), itertools.count())
        return None if next(count) % 2 else fault

    ok(releases.deploy_next(fail_every_other))
    releases.assert_delivered()


@pytest.mark.parametrize("code", [409, 500])
def test_writes_that_are_refused_for_good_are_made_by_the_next_run(releases, code):
    refusal = {"kind": "Status", "code": code, "reason": "Conflict" if code == 409 else "", "message": "refused"}
    for number in random.Random(code).sample(range(2, 36), 3):
        releases.deploy_next(AtWrite(number, Answer(code, refusal)))
        releases.site.hub.delete(LEASE)
        releases.assert_converges()


def test_listings_may_come_a_page_at_a_time(releases, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 1)
    ok(releases.deploy_next(None))
    releases.assert_delivered()
    assert all(any("continue" in one.query for one in proxy.requests) for proxy in (releases.hub, releases.spoke))


def test_a_token_that_expires_mid_run_is_read_again(releases, tmp_path):
    token, kubeconfig, proxy = tmp_path / "token", tmp_path / "kubeconfig", releases.spoke
    token.write_text("first")
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": proxy.url, "certificate-authority": proxy.ca_file}}],
        "users": [{"name": "it", "user": {"tokenFile": str(token)}}],
    }
    kubeconfig.write_text(json.dumps(config))
    lock, expired = threading.Lock(), threading.Event()

    def expire_at_first_object(request):
        with lock:
            if is_object_write(request) and not expired.is_set():
                token.write_text(proxy.cluster.token)
                expired.set()
        if request.headers["Authorization"] == "Bearer first" and not expired.is_set():
            request.headers.replace_header("Authorization", f"Bearer {proxy.cluster.token}")

    ok(releases.deploy_next(expire_at_first_object, spoke={"kubeconfig": str(kubeconfig)}))
    assert expired.is_set()
    releases.assert_delivered()


@pytest.mark.parametrize("which", ["hub", "spoke"])
def test_a_server_may_restart_mid_run(releases, which):
    server, lock, stopped = getattr(releases.site, which), threading.Lock(), threading.Event()

    def stop_at_first_object(request):
        with lock:
            if is_object_write(request) and not stopped.is_set():
                stopped.set()
                server.stop()

    try:
        result = releases.deploy_next(stop_at_first_object)
    finally:
        with lock:
            server.start()
    failure(result)
    releases.site.hub.delete(LEASE)
    releases.assert_converges()


def test_a_second_run_writes_nothing_until_the_first_has_finished(releases, tmp_path):
    site, writers = releases.site, []
    first_is_writing, second_is_waiting = threading.Event(), threading.Event()

    def first(request):
        if is_object_write(request):
            first_is_writing.set()
            second_is_waiting.wait(PATIENCE)
        if request.is_write and "/leases" not in request.path:
            writers.append("first")

    def second(request):
        if sum(one.path == LEASE for one in hub.requests) > 2:
            second_is_waiting.set()
        if request.is_write and "/leases" not in request.path:
            writers.append("second")

    with (
        FaultProxy(site.hub, tmp_path, second) as hub,
        FaultProxy(site.spoke, tmp_path, second) as spoke,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(releases.deploy_next, first)
        assert first_is_writing.wait(PATIENCE)
        releases.number += 1
        ok(releases.deploy_through(hub, spoke))
        ok(running.result())
    assert second_is_waiting.is_set()
    assert [run for run, _ in itertools.groupby(writers)] == ["first", "second"]
    releases.assert_delivered()


def test_a_run_whose_content_was_replaced_before_its_pass_fails(releases):
    site = releases.site
    ours = ok(site.publish({**releases.works, "right": [site.config_map("steady", release="ours")]}))
    ok(site.publish(releases.works))
    notes = {name: ours[name] for name in ("generations", "removed", "replaced")} | {"project": "default", "history": 5}
    assert "another run has changed it" in failure(site.apply(wait="available", _published=notes))
    releases.assert_converges()


def test_the_lease_of_a_dead_run_is_waited_out(releases):
    site = releases.site
    failure(releases.deploy_next(AtWrite(3, Reset(), then=Reset())))
    site.hub.patch(LEASE, {"spec": {"leaseDurationSeconds": 1}})
    releases.assert_converges()


def test_a_run_that_loses_its_lease_stops_writing(releases, monkeypatch):
    site, leases, late = releases.site, [], []
    hold = lease.Lease.hold
    monkeypatch.setattr(lease.Lease, "hold", lambda self: leases.append(self) or hold(self))

    def take_over_at_first_record(request):
        if not request.is_write or "/leases" in request.path:
            return
        if not leases[-1]._renewer.is_alive():
            late.append(request.path)
        elif RECORDS in request.path:
            site.hub.patch(LEASE, {"spec": {"holderIdentity": "another-run"}})
            leases[-1]._renewer.join(PATIENCE)  # it ends once it has noticed

    assert "stopped writing" in failure(releases.deploy_next(take_over_at_first_record))
    assert late == []
    assert site.hub.get(LEASE)["spec"]["holderIdentity"] == "another-run"
    site.hub.delete(LEASE)
    releases.assert_converges()


def test_a_lost_reply_to_a_renewal_does_not_leave_the_lease_behind(releases):
    renewals = []

    def lose_first_renewal(request):
        if is_object_write(request):
            eventually(lambda: len(renewals) > 1, PATIENCE)
        elif request.method == "PUT" and request.path == LEASE:
            renewals.append(request)
            return DropReply() if len(renewals) == 1 else None
        return None

    ok(releases.deploy_next(lose_first_renewal))
    releases.assert_delivered()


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


@pytest.mark.parametrize(("fault", "attempts"), [(Silence(), 1), (Reset(), 6)], ids=["silent", "dead"])
def test_a_lost_third_of_the_fleet_costs_one_timeout_and_holds_nobody_back(new_fleet, name, tmp_path, fault, attempts):
    lost, *rest = spokes = new_fleet.spokes[:3]
    inventory = new_fleet.inventory(spokes, hubspoke_works=fleet_works(name))
    with FaultProxy(lost, tmp_path, lambda request: fault) as proxy:
        inventory["spokes"]["hosts"][lost.name]["hubspoke_spoke"] = {**proxy.options, "timeout": 3}
        run = run_playbook("hubspoke.k8s.deploy", inventory=inventory)
    # The two reads of its identity start together, and each has one deadline for all its retries.
    paths = [one.path for one in proxy.requests]
    assert set(paths) == {"/api/v1/namespaces/kube-system", CLAIM}
    assert max(map(paths.count, paths)) <= attempts
    assert [host for host, counts in run.recap.items() if counts["failed"] or counts["unreachable"]] == [lost.name]
    assert [config_maps(one, name)["settings"]["data"] for one in rest] == [{"cluster": one.name} for one in rest]
    status = new_fleet.hub.get(f"{CLUSTERS}/{lost.name}")["status"]
    assert condition(status, "ManagedClusterConditionAvailable")["status"] == "Unknown"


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
