"""Checks decide whether a rollout goes on."""

import pytest

from support.prometheus import ERROR_RATE, scraped_service
from support.shop import STAGES, WHOLE_FLEET
from support.waiting import eventually


@pytest.fixture
def service(tmp_path):
    """It comes before `shop`, so that Prometheus starts while the fleet is set up."""
    with scraped_service(tmp_path) as running:
        yield running


def test_errors_that_rise_in_mid_soak_stop_the_rollout_and_take_it_back(service, shop):
    eventually(service.has_data)
    check = {"name": "errors", "prometheus": {"url": service.url, "query": ERROR_RATE, "max": 0.01}}
    stages = [STAGES[0] | {"soak": 1}, {"name": "eu", "clusters": "eu", "soak": 100}, STAGES[2]]
    running = shop.start("2", hubspoke_stages=stages, hubspoke_checks=[check], **WHOLE_FLEET)
    eventually(lambda: [shop.status(name).get("phase") for name in ("cluster2", "cluster3")] == ["soaking"] * 2, 60)
    assert (shop.versions(), shop.status("cluster1")["phase"]) == ("2 2 2 1", "proved")
    service.errors = 40
    outcome = running()
    assert (outcome.phases, shop.versions()) == (["taken-back", "failed", "failed", "pending"], "1 1 1 1")
    assert [(one["state"], one["value"]) for one in outcome.results["cluster1"]["checks"]] == [("passed", "0")]
    cause = shop.run("2", "status").results["cluster2"]["rollbacks"][0]["cause"]
    assert cause.startswith("during the soak: check errors failed: 0.")
    assert cause in outcome.results["cluster2"]["msg"]


def test_a_failed_check_keeps_the_gate_shut_and_stops_batches(shop, tmp_path):
    def fails_on(cluster, **more):
        return [{"name": "smoke", "command": ["sh", "-c", f'test "$HUBSPOKE_CLUSTER" != {cluster}'], **more}]

    on_canary = fails_on("cluster1", stages=["canary"])
    for _ in range(2):
        assert (shop.run("2", hubspoke_checks=on_canary).failed, shop.versions()) == (["cluster1"], "2 1 1 1")
    shop.run("2", "reconcile", limit=["cluster1"], hubspoke_wait="healthy")
    refused = shop.run("2", limit=["cluster2"], hubspoke_checks=on_canary)
    assert (refused.failed, shop.versions()) == (["cluster2"], "2 1 1 1")
    done = shop.run("2", hubspoke_checks=fails_on("cluster4", stages=["canary", "eu"]))
    assert (done.phases, shop.versions()) == (["proved"] * 4, "2 2 2 2")

    batches = {"hubspoke_stages": None, "hubspoke_serial": 1, "hubspoke_rollback": True}
    stopped = shop.run("3", hubspoke_checks=fails_on("cluster2"), **batches)
    assert (stopped.failed, shop.versions()) == (["cluster2"], "3 2 2 2")

    # Each waits for all the others, although only one is served at a time.
    meeting = f'cd "{tmp_path}"; touch "$HUBSPOKE_CLUSTER.met"; until [ $(ls *.met | wc -l) = 4 ]; do sleep 0.1; done'
    checks = [{"name": "meet", "command": ["sh", "-c", meeting], "timeout": 20}]
    assert shop.run("4", hubspoke_stages=None, hubspoke_parallel=1, hubspoke_checks=checks).failed == []
