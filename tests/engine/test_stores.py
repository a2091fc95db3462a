"""Moving a project's Secret values, revisions and releases to another namespace of the hub."""

from itertools import count

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support.proxy import AtWrite, DropReply, FaultProxy, Reset
from support.site import LEASE, failure, ok


def release(site, number):
    return {"app": [site.secret("login", password=number), site.deployment("web", f"web:{number}"), site.job("job")]}


def stored(site, namespace):
    found = site.hub.items(f"/api/v1/namespaces/{namespace}/secrets")
    return sorted(one["type"].removeprefix("hubspoke.k8s/") for one in found)


@pytest.fixture
def store(site):
    """An empty namespace of the hub, beside a project that has had two releases."""
    site.hub.create("/api/v1/namespaces", {"metadata": {"name": site.namespace}})
    for number in "12":
        ok(site.deploy(release(site, number), project="us"))
    return site.namespace


def test_a_move_keeps_the_history_and_writes_to_no_workload(site, store):
    ok(site.deploy({"other": [site.secret("other", password="x")]}, project="them"))
    works, history, shared = release(site, "2"), site.history(project="us"), stored(site, "cluster1")
    assert ok(site.deploy(works, project="us", store_namespace=store, check=True))["changed"]
    assert stored(site, store) == []
    with site.spoke.recording() as spoke:
        assert ok(site.deploy(works, project="us", store_namespace=store))["changed"]
    assert [one.uri for one in spoke.writes if f"/namespaces/{store}" in one.uri and "dryRun" not in one.uri] == []
    assert (stored(site, store), stored(site, "cluster1")) == (
        ["releases", "revision", "values"],
        ["releases", "values"],
    )
    assert site.history(project="us") == history
    for options in ({"store_namespace": store}, {}):
        assert not ok(site.deploy(works, project="us", **options))["changed"]

    ok(site.deploy(works, project="us", store_namespace="cluster1"))
    assert (stored(site, store), stored(site, "cluster1")) == ([], shared)
    ok(site.deploy(works, project="us", store_namespace=store))
    ok(site.roll_back(project="us"))
    assert site.live(works["app"][0])["data"] == {"password": "MQ=="}


def test_a_move_that_is_killed_at_any_write_is_finished_by_the_next(site, store, tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,) * 3)
    works, history, (source, target) = release(site, "2"), site.history(project="us"), ("cluster1", store)
    with FaultProxy(site.hub, tmp_path) as proxy, site.spoke.recording() as spoke:
        for write in count(1):
            proxy.hook = hook = AtWrite(write, DropReply(), then=Reset())
            site.deploy(works, project="us", store_namespace=target, hub=proxy.options)
            site.hub.delete(LEASE)
            assert site.history(project="us") == history
            ok(site.apply())
            ok(site.deploy(works, project="us", store_namespace=target))
            assert (stored(site, source), stored(site, target)) == ([], ["releases", "revision", "values"])
            source, target = target, source
            if not hook.struck:
                break
    assert write > 8
    assert [one.uri for one in spoke.writes if f"/namespaces/{store}" in one.uri and "dryRun" not in one.uri] == []
    ok(site.roll_back(project="us"))
    assert site.live(works["app"][0])["data"] == {"password": "MQ=="}


@pytest.mark.parametrize(("namespace", "told"), [("missing", "Create it"), ("Not_One", "cannot name a namespace")])
def test_a_store_that_cannot_be_used_is_refused_before_anything_is_published(site, store, namespace, told):
    before = site.work("app")
    assert told in failure(site.deploy(release(site, "3"), project="us", store_namespace=namespace))
    assert site.work("app") == before
