"""Rollouts in stages, through the fleet runner."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from support.proxy import Answer, FaultProxy
from support.shop import BROKEN, DEAD, STAGES, WHOLE_FLEET, Shop, order_of, soaking
from support.site import Site, ok, path_of
from support.waiting import eventually

PROD = ["cluster2", "cluster3", "cluster4"]


def test_a_release_is_held_gated_and_rolled_back_everywhere(shop):
    held = shop.run("2", hubspoke_hold="eu")
    assert (held.failed, shop.versions()) == ([], "2 1 1 1")
    assert "held before stage eu" in held.results["cluster2"]["rollout"]["stop"]
    assert (held.results["cluster2"]["skipped"], "stopped" in held.results["cluster2"]) == (True, False)

    other = shop.run("3", limit=PROD)  # the canary has proved 2, and nothing else
    assert (other.failed, shop.versions()) == (["cluster2"], "2 1 1 1")
    assert "Nothing was published for cluster2: stage canary has not proved this release on cluster1" in other.output
    assert (shop.run("2", limit=["cluster2"]).failed, shop.versions()) == ([], "2 2 1 1")

    broken = shop.run("2", hosts={"cluster4": BROKEN}, **WHOLE_FLEET)
    assert (broken.failed, shop.versions(), order_of(broken)[-1]) == (["cluster4"], "1 1 1 1", "cluster1")
    assert broken.phases == ["taken-back"] * 3 + ["failed"]
    assert shop.run("2", "status", hosts={"cluster2": DEAD}).phases == broken.phases

    # The same sources are held everywhere, and other works go on.
    again = shop.run("2", hosts={"cluster4": BROKEN}, other="2", **WHOLE_FLEET)
    assert (len(again.failed), shop.versions(), shop.versions("other")) == (4, "1 1 1 1", "2 2 2 2")
    # A correction for one cluster makes it another release for all.
    done = shop.run("2", other="2")
    assert (done.failed, order_of(done)) == ([], ["cluster1", *PROD])
    with shop.fleet.hub.recording() as hub:
        assert shop.run("2", other="2").changed == []
    assert hub.writes == []
    # That rollout has ended, so a failure of the next rolls only the next back.
    shop.run("2", other="2", hosts={"cluster2": {"version": "3"}, "cluster3": BROKEN}, **WHOLE_FLEET)
    assert shop.versions() == "2 2 2 2"


def test_failures_within_the_allowance_stop_nothing_and_one_more_rolls_the_stage_back(shop):
    stages = [STAGES[0], STAGES[1] | {"max_failures": "50%"}, STAGES[2]]
    run = shop.run("2", hubspoke_stages=stages, hosts={"cluster2": DEAD})
    assert (run.failed, shop.versions()) == (["cluster2"], "2 1 2 2")
    assert (shop.run("3", limit=["cluster1", "cluster3"]).failed, shop.versions()) == ([], "3 1 3 2")
    run = shop.run("3", hosts={"cluster3": DEAD}, hubspoke_rollback=True, hubspoke_rollback_scope="stage")
    assert (run.failed, shop.versions()) == (["cluster3"], "3 1 3 2")
    assert "it is put back on the hub" in run.output
    assert (shop.run("3", "reconcile").failed, shop.versions()) == ([], "3 1 2 2")


def test_stages_can_be_skipped_and_history_says_so(shop):
    run = shop.run("2", limit=["cluster4"], hubspoke_skip_stages=True, **soaking("1h"))
    assert (run.failed, shop.versions()) == ([], "1 1 1 2")
    assert Site(shop.fleet.hub, shop.fleet.spokes[3], "", "cluster4").history()[0]["skipped_stages"] is True
    assert (shop.run("2", "undeploy", limit=["cluster4"]).failed, shop.status("cluster4")) == ([], {})


def test_a_rollback_that_was_cut_short_is_finished_by_the_next_run(shop, tmp_path):
    def cut(request):
        return Answer(403) if request.is_write and "/cluster1/" in request.path and "leases" in request.path else None

    shop.run("2", hubspoke_hold="eu")
    slip = shop.run("2", hosts={"cluster4": {"hubspoke_history": "many"}}, **WHOLE_FLEET)
    assert (slip.failed, shop.versions()) == (["cluster4"], "2 1 1 1")
    with FaultProxy(shop.fleet.hub, tmp_path, cut) as hub:
        run = shop.run("2", limit=PROD, hosts={"cluster3": BROKEN}, hubspoke_hub=hub.options, **WHOLE_FLEET)
    assert (shop.versions(), "could not be rolled back on cluster1" in run.output) == ("2 1 1 1", True)
    run = shop.run("2")
    assert (bool(run.failed), shop.versions(), order_of(run)) == (True, "1 1 1 1", ["cluster1"])


def test_a_slice_waits_for_the_others_and_a_new_cluster_can_join(shop):
    def in_slices(version, **of_the_later):
        info = {"hubspoke_release_info": {"version": version}, **WHOLE_FLEET}
        late = shop.start(version, sliced=["cluster3", "cluster4"], **info, **of_the_later)
        eventually(lambda: shop.status("cluster4"))
        return shop.run(version, sliced=["cluster1", "cluster2"], **info), late()

    assert shop.run("1").failed == []
    early, late = in_slices("2")
    assert (early.failed, late.failed, shop.versions()) == ([], [], "2 2 2 2")
    _, late = in_slices("3", hosts={"cluster4": BROKEN})
    assert "cluster1 is not in this run. It is put back on the hub" in " ".join(late.results["cluster4"]["warnings"])
    assert (shop.run("3", "reconcile").failed, shop.versions()) == ([], "2 2 2 2")
    assert shop.run("2", "undeploy", limit=["cluster4"]).failed == []
    assert (shop.run("2", limit=["cluster4"]).failed, shop.versions()) == ([], "2 2 2 2")


def test_a_stage_soaks_once_and_its_watchers_must_hold_throughout(shop):
    run = shop.run("2", hubspoke_hold="eu", **soaking(2))
    assert (run.changed, run.phases[0], run.results["cluster1"]["works"][0]["synced"]) == (["cluster1"], "proved", True)
    assert datetime.now(UTC) - datetime.fromisoformat(shop.status("cluster1")["since"]) > timedelta(seconds=2)
    assert (shop.run("2", **soaking("1h")).failed, shop.versions()) == ([], "2 2 2 2")

    site, flag = shop.canary, shop.canary.config_map("flag")
    site.spoke.create(path_of(flag).rpartition("/")[0], flag)
    checks = {"configmaps": [{"name": "flag", "namespace": site.namespace}]}
    watcher = site.manifest("k1.kubefirst.io/v1beta1", "Watcher", "flag", spec=checks)
    (source := shop.write("3")).write_text(f"{source.read_text()}---\n{json.dumps(watcher)}\n")
    running = shop.in_soak(source, hubspoke_rollback=True)
    site.spoke.delete(path_of(flag))
    assert re.search(r"during the soak: work app, Watcher \S+/flag: .* it does not exist", running().output)
    assert shop.versions() == "2 2 2 2"


def test_a_rollback_of_the_canary_ends_its_soak_and_holds(shop):
    running = shop.in_soak("2", **WHOLE_FLEET)
    assert shop.run("2", "rollback", limit=["cluster1"]).failed == []
    assert "during the soak: another run has rolled the release back" in running().output
    for options in ({}, {"limit": PROD}, {"limit": PROD, "hubspoke_skip_stages": True}):
        assert (bool(shop.run("2", **options).failed), shop.versions()) == (True, "1 1 1 1")
    assert (shop.run("2", hubspoke_redeploy=True).failed, shop.versions()) == ([], "2 2 2 2")


@pytest.mark.parametrize(("limit", "versions"), [(None, "3 3 3 3"), (["cluster2"], "2 3 1 1")])
def test_an_older_run_does_not_replace_what_a_newer_one_has_delivered(shop, limit, versions):
    running = shop.in_soak("2", 5, **WHOLE_FLEET)
    assert shop.run("3", limit=limit, hubspoke_skip_stages=True).failed == []
    older = running()
    assert (len(older.failed), "another run has" in older.output, shop.versions()) == (1, True, versions)


def test_a_file_that_is_edited_during_a_soak_reaches_no_cluster(shop):
    running = shop.in_soak(shop.write("2"), 2)
    shop.write("3")
    assert (running().failed, shop.versions()) == ([], "2 2 2 2")


def test_a_work_that_is_paused_during_its_soak_is_not_proved(shop):
    running = shop.in_soak("2", 4)
    ok(shop.canary.pause("app"))
    run = running()
    assert (run.phases[0], shop.versions()) == ("paused", "2 1 1 1")
    assert "stage canary has proved nothing" in run.results["cluster2"]["rollout"]["stop"]
    shop.run("2", **soaking(1))
    assert shop.versions() == "2 1 1 1"


@pytest.mark.parametrize("stages", [STAGES, None])
def test_a_hotfix_of_one_work_does_not_end_the_soak_of_another(shop, stages):
    shop.run("2", hubspoke_skip_stages=True, limit=["cluster1"], **soaking("1h"))  # which leaves it unsoaked
    assert shop.run("2", other="2", hubspoke_only="other", hubspoke_stages=stages).failed == []
    assert (shop.versions(), shop.versions("other")) == ("2 1 1 1", "2 2 2 2")
    assert shop.run("2", other="2", limit=PROD, **soaking("1h")).failed == ["cluster2"]
    assert "-- Soak stage canary" in shop.run("2", other="2", **soaking(1)).output


def test_a_change_that_only_later_stages_get_is_flagged_and_not_called_proved(shop):
    only_later = {"hosts": {"cluster4": {"other": "2"}}}
    plan = shop.run("2", check=True, **only_later)
    assert {host: one["warnings"] for host, one in plan.results.items() if "warnings" in one} == {
        "cluster4": ["No earlier stage gets this change to work other, so none of them proves it."]
    }
    assert shop.run("1", **only_later).phases == ["nothing new"] * 3 + ["proved"]


def test_a_closed_window_defers_the_release_but_not_a_repair(shop):
    opening = (datetime.now(UTC) + timedelta(hours=5)).replace(minute=0, second=0, microsecond=0)
    closed = {"hubspoke_windows": [{"schedule": f"0 {opening.hour} * * *", "duration": "1h"}]}
    shop.canary.spoke.delete(path_of(shop.canary.config_map("app")))
    run = shop.run("2", hosts={"cluster1": closed})
    canary = run.results["cluster1"]
    assert (run.failed, shop.versions(), canary["deferred"]) == ([], "1 1 1 1", opening.isoformat())
    assert (
        canary["rollout"]["stop"]
        == "Stage eu waits, because stage canary has proved nothing: its clusters are deferred."
    )
    assert (shop.run("2", hosts={"cluster2": closed}).failed, shop.versions()) == ([], "2 1 2 2")
    run = shop.run("3", hosts={"cluster2": closed}, hubspoke_stages=None)
    assert (run.failed, shop.versions(), shop.status("cluster4")) == ([], "3 1 3 3", {})
    assert f"cluster2: the release is deferred until {opening.isoformat()}" in run.output
    assert (shop.run("3", "rollback", limit=["cluster4"], **closed).failed, shop.versions()) == ([], "3 1 3 2")


def test_batches_stop_at_the_first_failure_and_touch_no_later_cluster(shop):
    batches = {"hubspoke_stages": None, "hubspoke_serial": "2, 100%", "hubspoke_rollback": True}
    with shop.fleet.spokes[2].recording() as later:
        run = shop.run("2", hosts={"cluster1": BROKEN}, **batches)
    assert (run.failed, shop.versions(), later.requests) == (["cluster1"], "1 2 1 1", [])
    assert [result.get("stopped") for result in run.results.values()] == [None, None, True, True]
    assert (shop.run("3", **batches).failed, shop.versions()) == ([], "3 3 3 3")


def test_a_slip_is_refused_before_any_write(new_fleet, name, tmp_path):
    shop = Shop(new_fleet, name, tmp_path)
    shop.canary.set_up()

    def of_the_last(**variables):
        return {"hosts": {"cluster4": variables}}

    slips = {
        "No stage selects cluster4.": {"hubspoke_stages": STAGES[:2]},
        "entry 1: `clusters` names canray": {"hubspoke_stages": [{"name": "a", "clusters": "canray"}, {"name": "b"}]},
        "hubspoke_stages or hubspoke_serial, not both": of_the_last(hubspoke_serial=1),
        "hubspoke_hold is 'us'. Name one of: canary, eu, rest.": {"hubspoke_hold": "us"},
        "hubspoke_windows of cluster4": of_the_last(hubspoke_windows=[{"schedule": 1320, "duration": 1}]),
        "hubspoke_hold differs between cluster1 and cluster4": of_the_last(hubspoke_hold="rest")
        | {"limit": ["cluster1"]},
        "hubspoke_skip_stages differs": of_the_last(hubspoke_skip_stages=True),
        "hubspoke_rollback_scope (with hubspoke_rollback) differs": of_the_last(**WHOLE_FLEET),
        "hubspoke_serial is 1,half. Give whole numbers": {"hubspoke_stages": None, "hubspoke_serial": "1,half"},
        "hubspoke_parallel is 'many'": {"hubspoke_parallel": "many"},
    }
    for told, variables in slips.items():
        with new_fleet.hub.recording() as hub:
            run = shop.run("1", **variables)
        assert (run.failed, hub.writes, run.output.count(told)) == (list(run.results), [], 1)


def test_a_new_cluster_gets_what_its_stage_runs_while_a_release_is_unproved(new_fleet, name, tmp_path):
    shop, stages = Shop(new_fleet, name, tmp_path), {"hubspoke_stages": STAGES[:2], "sliced": ["cluster1", *PROD[:2]]}
    new = {**stages, "limit": ["cluster3"], "hubspoke_match_stage": True}
    assert "no other cluster of stage eu has verified" in shop.run("1", **new).output
    assert shop.run("1", **stages, limit=["cluster1", "cluster2"]).failed == []
    assert (shop.run("2", **stages, limit=["cluster3"]).failed, shop.versions()) == (["cluster3"], "1 1 - -")
    assert "differs by cluster" in shop.run("2", **new, hosts={"cluster3": {"version": "9"}}).output
    assert (shop.run("2", **new, check=True).changed, shop.versions()) == (["cluster3"], "1 1 - -")
    assert (shop.run("2", **new).failed, shop.versions(), shop.versions("other")) == ([], "1 1 1 -", "1 1 1 -")
    assert shop.run("2", **new).changed == []
    assert shop.run("1", **stages).changed == []
    assert (shop.run("2", **stages).failed, shop.versions()) == ([], "2 2 2 -")
