"""What the clusters of one process share saves requests, and changes no result."""

import time

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._hub import list_cache
from support.proxy import Delay, FaultProxy, Silence
from support.site import CLUSTERS, Site, call, failure, ok, outcomes


@pytest.fixture
def sites(new_fleet, name):
    """Each runs the work `app`."""
    ok(call("hub", hub=new_fleet.hub.options))
    made = [Site(new_fleet.hub, spoke, name, spoke.name) for spoke in new_fleet.spokes[:3]]
    for site in made:
        ok(site.deploy(works(site)))
    return made


def works(site, **data):
    return {"app": {"manifests": [site.config_map("one", **data)], "create_namespace": True}}


def test_an_unchanged_fleet_asks_the_hub_only_for_each_clusters_own_works_and_releases(sites, many_clusters):
    many_clusters()
    with sites[0].hub.recording() as hub:
        assert [ok(site.deploy(works(site)))["changed"] for site in sites] == [False] * 3
    asked = sorted(one.uri.partition("?")[0].rpartition("/")[2] for one in hub.requests)
    assert asked == ["managedclusters", *["manifestworks"] * 3, *["namespaces"] * 2, *["secrets"] * 3]


@pytest.mark.parametrize(("namespaces", "connections"), [(1, 1), (8, 3)])
def test_an_unchanged_spoke_gets_a_connection_for_every_four_reads(
    site, many_clusters, tmp_path, namespaces, connections
):
    homes = [f"{site.namespace}-{number}" for number in range(namespaces)]
    manifests = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}} for home in homes]
    for home in homes:
        manifests.append(site.config_map("one") | {"metadata": {"name": "one", "namespace": home}})
    ok(site.deploy({"app": {"manifests": manifests}}))
    many_clusters()
    with FaultProxy(site.spoke, tmp_path, lambda _: Delay(0.05)) as spoke:
        assert not ok(site.deploy({"app": {"manifests": manifests}}, spoke=spoke.options))["changed"]
    assert len({one.client_port for one in spoke.requests}) == connections


def test_a_spoke_among_many_gets_a_connection_for_every_four_writes(site, many_clusters, tmp_path):
    def connections(prefix):
        works = {prefix: [site.config_map(f"{prefix}-{number}") for number in range(12)]}
        with FaultProxy(site.spoke, tmp_path, lambda one: Delay(0.3) if "/configmaps/" in one.path else None) as spoke:
            ok(site.deploy(works, spoke=spoke.options, prune=False))
        return len({one.client_port for one in spoke.requests if one.method == "PATCH" and "/configmaps/" in one.path})

    assert connections("alone") > 4
    many_clusters()
    assert connections("among-many") == 3


def test_what_happens_after_the_listing_is_obeyed(sites, many_clusters, new_fleet):
    first, paused, impostor = sites
    many_clusters()
    ok(first.deploy(works(first)))
    ok(paused.pause())
    result = ok(paused.deploy(works(paused, key="new")))
    assert (result["changed"], paused.live(paused.config_map("one"))["data"]) == (False, {"key": "value"})
    assert result["pauses"][0]["reason"] == "a hotfix"
    assert "Refusing to touch" in failure(impostor.deploy(works(impostor, key="new"), spoke=first.spoke.options))

    late = Site(first.hub, new_fleet.spokes[3], first.namespace, "cluster4")
    assert outcomes(ok(late.deploy(works(late))))["ConfigMap/one"] == "created"
    assert not ok(late.deploy(works(late)))["changed"]


def test_a_pause_that_follows_the_listing_stops_a_repair(sites, many_clusters):
    first, paused, _ = sites
    paused.edit(paused.config_map("one"), {"data": {"key": "hotfix"}})
    many_clusters()
    ok(first.apply())
    ok(paused.pause())
    ok(paused.apply())
    assert paused.live(paused.config_map("one"))["data"] == {"key": "hotfix"}


def test_a_listing_goes_stale(sites, many_clusters, monkeypatch):
    first, resumed, _ = sites
    ok(resumed.pause())
    many_clusters()
    ok(first.apply())
    ok(resumed.resume())
    monkeypatch.setattr(list_cache, "_FRESH_SECONDS", 0.5)
    time.sleep(0.5)
    assert ok(resumed.deploy(works(resumed, key="new")))["changed"]


def test_a_listing_that_never_comes_holds_nobody_up(sites, many_clusters, tmp_path):
    many_clusters()
    with FaultProxy(sites[0].hub, tmp_path, lambda one: Silence() if one.path == CLUSTERS else None) as hub:
        started = time.monotonic()
        assert [ok(site.apply(hub=hub.options | {"timeout": 60}))["changed"] for site in sites] == [False] * 3
        assert time.monotonic() - started < 20


def test_works_of_one_name_keep_their_own_content(sites, many_clusters):
    many_clusters()
    for number, site in enumerate(sites):
        ok(site.deploy(works(site, key="value" if number == 0 else site.cluster)))
    assert [site.live(site.config_map("one"))["data"]["key"] for site in sites] == ["value", "cluster2", "cluster3"]
    # An edit on the hub leaves the annotations as they were.
    sites[1].put_work("app", [sites[1].config_map("one", key="edited")])
    many_clusters()
    assert [ok(site.apply())["changed"] for site in sites] == [False, True, False]
