"""One cluster's steps in a rollout, and what the hub then shows to other runs."""

import hashlib
import json

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._commands.rollout import TakeStep
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.model import Action, RolloutStatus, StepRequest
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.phase import Phase
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.queries import AmendStatuses, Observe, ReadStatuses
from support.site import CLUSTERS, condition, failure, ok, run_of

COMPARED = {"unread": [], "faulty": [], "incomplete": ""}
ROLL_BACK = TakeStep(StepRequest(Action.ROLL_BACK))


def release(site, number):
    return {"app": [site.config_map("app", release=number)], "other": [site.config_map("other")]}


def staged(site, number, soaks=False):
    step = TakeStep(StepRequest(stage="canary", soaks=soaks))
    return site.deploy(release(site, number), query=step, **run_of(number, version=number))


def ask(site, query, **options):
    return ok(site.call("work_deploy", query=query, **options))["answer"]


def observed(site, works):
    return ask(site, Observe({"cluster1": site.desired_state(works) | COMPARED}))["cluster1"]


def running(site):
    return site.live(site.config_map("app"))["data"]["release"]


def store(site, message):
    status = site.hub.get(f"{CLUSTERS}/cluster1")["status"]
    condition(status, "hubspoke.k8s/Rollout")["message"] = message
    site.hub.patch(f"{CLUSTERS}/cluster1/status", {"status": status}, "someone")


def test_a_failed_rollout_undoes_its_own_releases_and_no_earlier_one(site):
    for number in "12":
        ok(site.deploy(release(site, number)))
    for number in "34":
        assert ok(staged(site, number))["answer"].phase is Phase.PROVED
    for is_first in (True, False):
        result = ok(site.call("work_deploy", wait="auto", query=ROLL_BACK))
        assert (result["changed"], result["answer"].phase, running(site)) == (is_first, Phase.ROLLED_BACK, "2")


def test_a_rollout_that_an_earlier_version_began_is_still_soaked_and_rolled_back(site):
    ok(site.deploy(release(site, "1")))
    digest = ok(staged(site, "2", soaks=True))["answer"].status.digest
    stored = {"stage": "canary", "position": 0, "phase": "soaking", "since": "2026-01-01T00:00:00+00:00", "until": ""}
    stored |= {"version": "2", "commit": "", "digest": digest, "base": 1, "is_widespread": False}
    store(site, json.dumps({"format": "1", "projects": {"default": stored | {"stop": "", "withdrawal": []}}}))
    status = ok(staged(site, "2", soaks=True))["answer"].status
    assert (status.phase, status.since) == (Phase.SOAKING, stored["since"])
    ok(site.call("work_deploy", wait="auto", query=ROLL_BACK))
    assert running(site) == "1"


def test_a_first_release_has_nothing_to_go_back_to(site):
    ok(staged(site, "1"))
    result = ok(site.call("work_deploy", wait="auto", query=ROLL_BACK))
    assert (running(site), result["warnings"]) == (
        "1",
        ["cluster1 keeps the release, because the hub has no earlier one for it."],
    )


@pytest.mark.parametrize("paused", [(), ("app",)])
def test_what_is_paused_proves_nothing_and_is_excused(site, paused):
    ok(staged(site, "1"))
    ok(site.pause(*paused))
    assert (ok(staged(site, "2"))["answer"].phase, running(site)) == (Phase.PAUSED, "1")
    seen = observed(site, release(site, "2"))
    assert (seen.is_synced, seen.is_paused) == (False, True)


def test_a_cluster_has_the_release_while_the_hub_holds_what_the_sources_say(site):
    ok(staged(site, "1"))
    seen = observed(site, release(site, "1"))
    assert (seen.is_healthy, seen.is_synced, seen.is_paused) == (True, True, False)
    assert observed(site, {"app": release(site, "1")["app"]}).is_synced  # an unlisted work is not pruned
    assert observed(site, release(site, "2")).is_synced is False
    assert seen.digest == ask(site, ReadStatuses([]))["cluster1"].digest


def test_each_project_has_a_condition_for_its_status(site):
    status = RolloutStatus("canary", works=tuple(f"{number:060}" for number in range(100)))
    projects = [f"project-{number}" for number in range(12)]
    for project in projects:
        ask(site, AmendStatuses({"cluster1": (RolloutStatus(), status)}), project=project)
    sizes = [len(one["message"]) for one in site.hub.get(f"{CLUSTERS}/cluster1")["status"]["conditions"]]
    assert max(sizes) <= 32768 < sum(sizes) / 2
    assert {ask(site, ReadStatuses([]), project=project)["cluster1"] for project in projects} == {status}


@pytest.mark.parametrize(
    ("message", "told"), [("{", "is damaged. Deploy"), ('{"format": "9"}', "Upgrade hubspoke.k8s")]
)
def test_a_status_that_cannot_be_read_stops_a_rollout(site, message, told):
    ok(staged(site, "1"))
    store(site, message)
    assert (told in failure(staged(site, "2")), running(site)) == (True, "1")
    assert told in ok(site.call("work_status", compare_project="default"))["warnings"][0]
    if "damaged" in told:
        ok(site.deploy(release(site, "1")))
        ok(staged(site, "2"))


def test_the_status_confirms_no_guess_at_a_secret_and_an_earlier_versions_is_migrated(site):
    def deploy(password):
        step = TakeStep(StepRequest(stage="canary", soaks=True))
        return ok(site.deploy({"app": [site.secret("login", password=password)]}, query=step))["answer"].status

    def stored():
        return condition(site.hub.get(f"{CLUSTERS}/cluster1")["status"], "hubspoke.k8s/Rollout")["message"]

    first = deploy("guess")
    unkeyed = hashlib.sha256(json.dumps({"app": site.releases()[0]["works"]["app"][1]}).encode()).hexdigest()[:16]
    assert first.digest != unkeyed
    store(site, stored().replace(first.digest, unkeyed))
    assert ask(site, Observe({"cluster1": None}))["cluster1"].digest == unkeyed
    assert (deploy("guess"), unkeyed in stored()) == (first, False)
    assert deploy("another").digest != first.digest
