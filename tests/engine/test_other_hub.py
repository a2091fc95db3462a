"""A hub that was restored from a backup, or replaced."""

import shutil

import pytest

from support.site import RECORDS, Site, call, failure, force_delete, ok, outcomes, works_path

SECRETS = "/api/v1/namespaces/cluster1/secrets"


def backup(site):
    """Returns a function that restores it object by object, with new uids, as Velero does."""
    saved = {path: site.hub.items(path) for path in (works_path("cluster1"), SECRETS)}

    def restore():
        for path, objects in saved.items():
            for one in site.hub.items(path):
                force_delete(site.hub, f"{path}/{one['metadata']['name']}")
            for one in objects:
                kept = {key: one["metadata"][key] for key in ("name", "labels", "annotations")}
                site.hub.create(f"{path}?fieldManager=hubspoke", {**one, "metadata": kept})

    return restore


def later_releases(site):
    a, b = site.config_map("a", version="1"), site.config_map("b")
    return {"a": [a], "b": [b]}, {
        "changes": {"a": [site.config_map("a", version="2"), site.config_map("added")], "b": [b]},
        "removes": {"a": [a]},
        "adds": {"a": [a], "b": [b], "c": [site.config_map("added")]},
    }


@pytest.mark.parametrize("later", ["changes", "removes", "adds"])
def test_a_spoke_that_has_seen_a_later_release_refuses_until_reclaimed(site, later):
    first, choices = later_releases(site)
    ok(site.deploy(first))
    restore = backup(site)
    ok(site.deploy(choices[later]))
    restore()
    with site.spoke.recording() as log:
        for result in (site.apply(evict_after=0), site.apply(check=True), site.deploy({}), site.roll_back()):
            assert "has seen release 2" in failure(result) and "hubspoke_reclaim=true" in result["msg"]
    assert (log.writes, site.work("a")["metadata"].get("deletionTimestamp")) == ([], None)
    plan, run = (ok(site.deploy(choices[later], reclaim=True, check=check)) for check in (True, False))
    assert set(outcomes(plan).values()) == set(outcomes(run).values()) == {"unchanged"}
    site.assert_settled(choices[later])


def test_a_snapshot_of_etcd_is_noticed_for_a_work_made_with_kubectl_too(new_fleet, empty_server, name, tmp_path):
    site = Site(empty_server, new_fleet.spokes[0], name).set_up()
    site.put_work("app", [site.config_map("a")])
    ok(site.apply())
    with empty_server.storage_stopped() as data:
        shutil.copytree(data, tmp_path / "snapshot")
    site.put_work("app", [site.config_map("b")])
    ok(site.apply())
    with empty_server.storage_stopped() as data:
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "snapshot", data)
    assert "has seen generation 2 of work app, and the hub has 1" in failure(site.apply())
    assert ok(site.call("managed_cluster", reclaim=True))["changed"]
    assert outcomes(ok(site.apply())) == {"ConfigMap/a": "created", "ConfigMap/b": "deleted"}


def test_the_former_hubs_records_block_neither_pruning_nor_undeploy(site, upstream_server):
    kept, dropped, later, renamed = map(site.config_map, ("kept", "dropped", "later", "renamed"))
    job = site.job("once", completions=0, ttlSecondsAfterFinished=0)
    ok(site.deploy({"app": [kept, dropped, later, job], "old-name": [renamed]}, wait="healthy"))
    uid = site.uid(kept)

    new = Site(upstream_server, site.spoke, site.namespace, cluster=site.namespace)
    ok(call("hub", hub=upstream_server.options))
    result = ok(new.plan_and_deploy({"app": [kept, later, job], "new-name": [renamed]}, reclaim=True))
    assert (outcomes(result)["ConfigMap/dropped"], outcomes(result)["Job/once"]) == ("deleted", "unchanged")
    assert (site.uid(kept), site.owners(kept), site.owners(renamed)) == (uid, ["app"], ["new-name"])
    assert outcomes(ok(new.deploy({"app": [kept], "new-name": [renamed]})))["ConfigMap/later"] == "deleted"
    assert "warnings" not in ok(new.undeploy())
    assert (site.live(kept), site.live(renamed), site.spoke.items(RECORDS)) == (None, None, [])
