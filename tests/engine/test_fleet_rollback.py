"""A rollback is of one release of the fleet, and it holds."""

from support.shop import DEAD

AT_ONCE = {"hubspoke_stages": None}


def test_only_the_clusters_that_got_the_latest_release_go_back(shop):
    shop.run("2", **AT_ONCE)
    shop.run("2", hosts={"cluster1": {"version": "3"}, "cluster3": {"version": "3b"}}, **AT_ONCE)
    run = shop.run("2", "rollback")
    assert (run.failed, run.changed, shop.versions()) == ([], ["cluster1", "cluster3"], "2 2 2 2")


def test_a_rollback_that_missed_a_cluster_is_finished_and_goes_no_further(shop):
    for version in "23":
        shop.run(version, **AT_ONCE)
    assert (shop.run("3", "rollback", hosts={"cluster2": DEAD}).failed, shop.versions()) == (["cluster2"], "2 3 2 2")
    run = shop.run("3", "rollback")
    assert (run.failed, run.changed, shop.versions()) == ([], ["cluster2"], "2 2 2 2")


def test_a_release_that_went_out_in_two_runs_goes_back_as_one(shop):
    shop.run("2", hubspoke_hold="eu")
    shop.run("2")
    assert (shop.run("2", "rollback").failed, shop.versions()) == ([], "1 1 1 1")


def test_a_version_that_changed_nothing_on_a_cluster_stands_for_what_that_ran_then(shop):
    shop.run("1", hosts={"cluster1": {"version": "2"}}, hubspoke_release_info={"version": "v2"}, **AT_ONCE)
    shop.run("3", hubspoke_release_info={"version": "v3"}, **AT_ONCE)
    assert (shop.run("3", "rollback", hubspoke_rollback_to="v2").failed, shop.versions()) == ([], "2 1 1 1")


def test_a_release_that_differs_by_cluster_is_held_on_those_that_never_had_it(shop):
    own = {f"cluster{number}": {"version": f"2.{number}"} for number in range(1, 5)}
    shop.run(hosts=own, limit=["cluster1"], **AT_ONCE)
    shop.run("2", "rollback", limit=["cluster1"], hubspoke_reason="slow")
    for limit in (None, ["cluster2"]):
        run = shop.run(hosts=own, limit=limit, **AT_ONCE)
        assert (run.failed, shop.versions()) == (list(run.results), "1 1 1 1")
        assert "was rolled back on cluster1" in run.results["cluster2"]["msg"]
    assert (shop.run("3", **AT_ONCE).failed, shop.versions()) == ([], "3 3 3 3")
