"""Setting up the hub, registering clusters, and the guard against the wrong one."""

import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._hub import install
from support.site import CLAIM, CLUSTERS, CRDS, Site, call, condition, failure, ok, outcomes, works_path
from support.waiting import eventually


def test_hub_and_cluster_ladder(empty_server):
    server, hub = empty_server, {"hub": empty_server.options}
    cluster = {**hub, "spoke": server.options, "cluster": "edge"}
    with server.recording() as log:
        assert ok(call("hub", check=True, **hub))["changed"]
        assert ok(call("managed_cluster", check=True, **cluster))["changed"]
    assert log.writes == []
    assert "is not set up as a hub" in failure(call("managed_cluster", **cluster))

    assert ok(call("hub", **hub))["hub_hash"] == hashlib.sha256(server.url.encode()).hexdigest()
    assert ok(call("managed_cluster", **cluster))["changed"]
    assert server.get(f"{CLUSTERS}/edge")["spec"]["hubAcceptsClient"] is True
    other_url = {**server.options, "host": server.url.replace("127.0.0.1", "localhost")}
    with server.recording() as log:
        assert ok(call("hub", hub=other_url))["hub_hash"] == hashlib.sha256(server.url.encode()).hexdigest()
        assert not ok(call("managed_cluster", **{**cluster, "hub": other_url}))["changed"]
    assert log.writes == []
    assert "is fixed" in failure(call("hub", hub_hash="0" * 64, **hub))

    site = Site(server, server, "default", "edge")
    ok(site.deploy({"app": [site.config_map("one")]}))
    assert not ok(call("managed_cluster", state="absent", **cluster))["changed"]
    assert set(outcomes(ok(call("hub", state="absent", **hub))).values()) == {"kept"}

    ok(site.deploy({}))
    for module, options in (("managed_cluster", cluster), ("hub", hub)):
        with server.recording() as log:
            assert ok(call(module, state="absent", check=True, **options))["changed"]
        assert log.writes == []
        assert ok(call(module, state="absent", **options))["changed"]
        assert not ok(call(module, state="absent", **options))["changed"]
    assert server.get(CLAIM) is None
    eventually(lambda: server.items(CRDS) == [])


def test_what_is_still_being_deleted_is_neither_deleted_again_nor_relied_on(empty_server, monkeypatch):
    server, hub = empty_server, {"hub": empty_server.options}
    cluster = {**hub, "cluster": "edge"}
    crd, namespace = f"{CRDS}/manifestworks.work.open-cluster-management.io", "/api/v1/namespaces/edge"

    def release(path):
        server.patch(path, {"metadata": {"finalizers": None}})
        if path == namespace:  # no controller will do it here
            server.request("PUT", f"{path}/finalize", {**server.get(path), "spec": {}})

    ok(call("hub", **hub))
    for module, options, paths in (("hub", hub, [crd]), ("managed_cluster", cluster, [f"{CLUSTERS}/edge", namespace])):
        ok(call(module, **options))
        uids = {
            server.patch(path, {"metadata": {"finalizers": ["example.com/hold"]}})["metadata"]["uid"] for path in paths
        }
        assert ok(call(module, state="absent", **options))["changed"]
        with server.recording() as log:
            assert not ok(call(module, state="absent", **options))["changed"]
            assert ok(call(module, check=True, **options))["changed"]
        assert log.writes == []

        with monkeypatch.context() as impatient:
            impatient.setattr(install, "_DELETION_SECONDS", 0.2)
            assert "held by example.com/hold" in failure(call(module, **options))
        with ThreadPoolExecutor() as pool:
            again = pool.submit(call, module, **options)
            for path in paths:
                time.sleep(0.3)
                assert not again.done(), again.result()
                release(path)
            assert ok(again.result())["changed"]
        assert uids.isdisjoint(server.get(path)["metadata"]["uid"] for path in paths)


def test_a_cluster_namespace_deleted_by_hand_takes_no_object_with_it(new_fleet, name):
    site = Site(new_fleet.hub, new_fleet.spokes[0], name, cluster=name).set_up()
    one = site.config_map("one")
    ok(site.deploy({"app": [one]}))
    uid = site.uid(one)
    site.hub.delete(f"/api/v1/namespaces/{name}")
    eventually(lambda: site.work("app")["metadata"].get("deletionTimestamp"))

    assert "is being deleted on the hub" in failure(site.apply())
    assert "was deleted on the hub" in ok(site.deploy({"app": [one]}))["warnings"][0]
    assert (site.uid(one), site.recorded("app")) == (uid, ["one"])


def test_crds_that_someone_else_installed_are_never_written(upstream_server, name):
    with upstream_server.recording() as log:
        # A cluster of its own, because no controller will finish deleting its namespace here.
        site = Site(upstream_server, upstream_server, name, f"{name}-spoke").set_up()
        ok(site.deploy({"app": [site.config_map("one")]}))
        ok(site.deploy({}))
        ok(site.call("managed_cluster", state="absent"))
        ok(call("hub", hub=upstream_server.options, state="absent"))
    assert log.writes
    assert [write for write in log.writes if write.uri.startswith(CRDS)] == []
    crds = [crd["metadata"] for crd in upstream_server.items(CRDS) if "open-cluster" in crd["metadata"]["name"]]
    assert [crd.get("labels") for crd in crds] == [None] * 3


@pytest.mark.parametrize("is_ours", [True, False])
def test_unregistering_keeps_a_namespace_with_other_peoples_things(site, name, is_ours):
    if not is_ours:
        site.hub.create("/api/v1/namespaces", {"metadata": {"name": name}})
    ok(call("managed_cluster", hub=site.hub.options, cluster=name))
    if is_ours:
        site.hub.create(f"/api/v1/namespaces/{name}/secrets", {"metadata": {"name": "theirs"}})
    result = ok(call("managed_cluster", hub=site.hub.options, cluster=name, state="absent"))
    assert outcomes(result) == {f"Namespace/{name}": "kept", f"ManagedCluster/{name}": "deleted"}


@pytest.mark.parametrize(
    ("manifests", "message"),
    [
        ([], "manifests should not be empty"),
        ([{}], "name must be set in manifest"),
        ([{"name": "a", "generateName": "a-"}], "generateName must not be set"),
        ([{"name": "a", "namespace": "n"}] * 2, "duplicate manifest for resource n/a with resource type v1.ConfigMap"),
    ],
)
def test_the_hub_refuses_a_bad_work_from_plain_kubectl(any_site, manifests, message):
    embedded = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata} for metadata in manifests]
    work = {
        "apiVersion": "work.open-cluster-management.io/v1",
        "kind": "ManifestWork",
        "metadata": {"name": "bad"},
        "spec": {"workload": {"manifests": embedded}},
    }
    eventually(lambda: message in str(any_site.hub.request("POST", works_path("cluster1") + "?dryRun=All", work)))


@pytest.mark.parametrize(("count", "length"), [(110, 240), (200, 240), (245, 1), (500, 1), (2000, 40)])
def test_the_policy_admits_long_lists_of_long_names(site, count, length):
    site.put_work("long", [site.config_map(f"{'x' * length}-{n}") for n in range(count)])
    assert len(site.work("long")["spec"]["workload"]["manifests"]) == count


def refusal(site, other, **connections):
    """The message with which each module refuses, having checked that none wrote anything."""
    with site.hub.recording() as hub, site.spoke.recording() as spoke, other.recording() as elsewhere:
        messages = {
            failure(site.call("managed_cluster", **connections)),
            failure(site.publish({"app": [site.config_map("changed")]}, **connections)),
        }
        assert failure(site.apply(**connections))
        assert failure(site.call("work_status", **connections))
    assert hub.writes + spoke.writes + elsewhere.writes == []
    (message,) = messages
    assert "hubspoke_reclaim" in message
    return message


def test_another_spoke_is_refused_until_reclaimed(site, fleet):
    other = fleet.spokes[1]
    assert "is not the cluster that the hub knows as cluster1" in refusal(site, other, spoke=other.options)
    assert ok(site.call("managed_cluster", spoke=other.options, reclaim=True))["changed"]
    ok(site.apply(spoke=other.options))
    assert failure(site.apply())


def test_another_hub_is_refused(site, upstream_server):
    ok(call("hub", hub=upstream_server.options))
    upstream_server.delete(f"{CLUSTERS}/cluster1")
    assert "belongs to another hub" in refusal(site, upstream_server, hub=upstream_server.options)


def test_a_second_name_is_refused(site):
    assert "already registered as cluster1" in refusal(site, site.spoke, cluster="alias")


def test_of_names_that_race_for_one_spoke_exactly_one_wins(site):
    site.spoke.delete(CLAIM)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda n: site.call("managed_cluster", cluster=f"racer{n}"), range(4)))
    assert [bool(result.get("failed")) for result in results].count(False) == 1


def test_a_silent_spoke_costs_one_timeout_and_is_marked(site):
    def availability():
        return condition(site.hub.get(f"{CLUSTERS}/cluster1")["status"], "ManagedClusterConditionAvailable")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        spoke = {**site.spoke.options, "host": f"https://127.0.0.1:{silent.getsockname()[1]}", "timeout": 2}
        started = time.monotonic()
        assert "Cannot reach cluster cluster1" in failure(site.apply(spoke=spoke))
        assert time.monotonic() - started < 4
    assert (availability()["status"], availability()["reason"]) == ("Unknown", "ManagedClusterUnreachable")
    ok(site.apply())
    assert availability()["status"] == "True"
