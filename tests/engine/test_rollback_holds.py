"""What was rolled back stays out until its sources change, and so does a commit older than the one that runs."""

import base64
import gzip
import json

import pytest

from support.site import CLUSTERS, Site, condition, failure, ok, run_of


def works(site, **values):
    return {name: [site.config_map(name, value=str(value))] for name, value in values.items()}


def running(site, *names):
    found = (site.live(site.config_map(name)) for name in names)
    return tuple(one and int(one["data"]["value"]) for one in found)


@pytest.fixture
def rolled_back(site):
    """Release 2 changed a and b, added one work and removed another."""
    ok(site.deploy(works(site, a=1, b=1, other=1, removed=1), **run_of("one", version="v1")))
    ok(site.deploy(works(site, a=2, b=2, other=1, added=2), **run_of("two", version="v2")))
    ok(site.roll_back(reason="errors rose", **run_of("back")))
    return site


def test_only_the_works_of_the_release_are_held_and_drift_is_repaired(rolled_back):
    site = rolled_back
    site.edit(site.config_map("a"), {"data": {"value": "9"}})
    sources = works(site, a=2, b=2, other=3, added=2)
    for check in (True, False):
        result = site.deploy(sources, check=check, rollback=True, **run_of("timer"))
        assert [one["work"] for one in result["failures"]] == ["a", "added", "b", "removed"]
    assert "release v2 was rolled back by tester" in failure(result)
    assert "(errors rose). Correct the sources, or set hubspoke_redeploy=true" in failure(result)
    assert running(site, "a", "b", "other", "added", "removed") == (1, 1, 3, None, 1)
    with site.hub.recording() as hub, site.spoke.recording() as spoke:
        assert not site.deploy(sources)["changed"]
    assert hub.writes + spoke.writes == []
    narrowed = site.desired_state(works(site, b=2)) | {"only": ["b"]}
    assert "work b is held back" in failure(site.call("work_deploy", _desired_state=narrowed, only=["b"]))


@pytest.mark.parametrize(("a", "options"), [(3, {}), (2, {"redeploy": True})])
def test_new_content_or_redeploy_ends_the_hold(rolled_back, a, options):
    site = rolled_back
    ok(site.deploy(works(site, a=a, b=2, other=1, added=2), **options))
    assert running(site, "a", "b", "added", "removed") == (a, 2, 2, None)
    assert condition(site.hub.get(f"{CLUSTERS}/cluster1")["status"], "hubspoke.k8s/RolledBack") is None
    ok(site.deploy(works(site, a=2, b=2, other=1, added=2)))


@pytest.mark.parametrize("how", [{"works": ["a"]}, {"works": ["a"], "revision": 1}, {"to": "v1"}])
def test_every_kind_of_rollback_holds(site, how):
    for number in (1, 2):
        ok(site.deploy(works(site, a=number, b=number), **run_of(str(number), version=f"v{number}")))
    ok(site.roll_back(**how))
    assert "work a is held back" in failure(site.deploy(works(site, a=2, b=2)))
    assert running(site, "a") == (1,)


def test_an_automatic_rollback_holds(site):
    ok(site.deploy(works(site, a=1)))
    bad = {"a": [site.config_map("a", value="2"), site.config_map("bad", **{"no spaces": ""})]}
    assert "rolled back a" in failure(site.deploy(bad, rollback=True))
    again = site.deploy(bad, rollback=True)
    assert ("(it failed)" in failure(again), again["changed"], len(again["failures"])) == (True, False, 1)


def test_a_cluster_that_never_had_the_release_does_not_get_it(site, fleet):
    other = Site(site.hub, fleet.spokes[1], site.namespace, "cluster2")
    other.spoke.create("/api/v1/namespaces", {"metadata": {"name": site.namespace}})
    other.spoke.delete("/api/v1/namespaces/kube-system/configmaps/hubspoke-claim")
    for one, number in ((site, 1), (other, 1), (site, 2)):
        ok(one.deploy(works(site, a=number), **run_of(f"run-{number}", version=f"v{number}")))
    ok(site.roll_back())
    assert "release v2 was rolled back on cluster1" in failure(other.deploy(works(site, a=2)))

    # Version v3 changes nothing on the second cluster.
    ok(site.deploy(works(site, a=3), **run_of("run-3", version="v3")))
    ok(other.deploy(works(site, a=4), **run_of("run-4", version="v4")))
    ok(other.roll_back(to="v3"))
    assert running(other, "a") == (1,)
    assert "has no release of version or commit v9" in failure(other.roll_back(to="v9"))


def test_a_rollback_from_before_there_were_records_holds(rolled_back):
    site = rolled_back
    (secret,) = site.hub.items("/api/v1/namespaces/cluster1/secrets?labelSelector=hubspoke.k8s/releases")
    release_history = json.loads(gzip.decompress(base64.b64decode(secret["data"]["releases.json.gz"])))
    del release_history["rollbacks"]
    for release in release_history["releases"]:
        del release["lineage"], release["fingerprints"]
    data = {"releases.json.gz": base64.b64encode(gzip.compress(json.dumps(release_history).encode())).decode()}
    site.hub.patch(f"/api/v1/namespaces/cluster1/secrets/{secret['metadata']['name']}", {"data": data})
    assert "release v2 was rolled back" in failure(site.deploy(works(site, a=2, b=2, other=1, added=2)))


def test_an_old_job_that_is_started_again_downgrades_nothing(site):
    old, new = "a" * 40, "b" * 40
    ok(site.deploy(works(site, a=2), **run_of("new", commit=new, ancestors=old[:10])))
    again = run_of("old", commit=old)
    assert f"commit {old[:12]} is older than {new[:12]}" in failure(site.deploy(works(site, a=1, b=1), **again))
    assert running(site, "a", "b") == (2, None)
    ok(site.deploy(works(site, a=1), redeploy=True, **again))
    ok(site.deploy(works(site, a=2), **run_of("newer", commit=new, ancestors=old[:10])))
