"""What `status` and `history` alone tell someone who did not see the run that failed."""

import json

import pytest

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.fleet import fleet_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.lines import result_lines
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.metrics import metrics_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.table import table_lines
from support.kubelet import kubelet
from support.site import facts_of, failure, ok, run_of
from support.waiting import eventually

PASSWORD = "not-in-any-cause"


def fleet_seen(site):
    return fleet_of({"cluster1": ok(site.call("work_status"))}, is_status=True)


def status(site):
    return "\n".join(table_lines(fleet_seen(site)))


def history(site):
    return "\n".join(result_lines("cluster1", ok(site.on_hub("work_history"))))


def missing_image(site):
    return site.deployment("web", "missing"), "image registry.example.com/missing cannot be pulled"


def quota(site):
    site.make(none := site.manifest("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    eventually(lambda: site.live(none)["status"].get("used"))
    return site.deployment("web"), "exceeded quota: none"


def failed_hook(site):
    job = site.job("migrate", "crash", backoffLimit=0)
    job["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    return job, "BackoffLimitExceeded"


@pytest.mark.parametrize("fault", [missing_image, quota, failed_hook])
def test_the_cause_shows_while_a_release_runs_and_after_it_is_rolled_back(site, fault):
    good, other = [site.secret("login", password=PASSWORD)], [site.config_map("other")]
    ok(site.deploy({"app": good, "other": other}, wait="healthy"))
    manifest, cause = fault(site)
    works = {"app": [*good, manifest], "other": other}
    with kubelet(site.namespace, site.spoke):
        site.deploy(works, wait="none")
        eventually(lambda: (site.apply(), cause in status(site))[1])
        failure(site.deploy(works, rollback=True, wait="healthy", wait_timeout=2, **run_of("timer", by="a-timer")))
    told, kept = status(site), history(site)
    assert [word for word in ("release 2 was rolled back", "by a-timer", cause) if word not in told] == []
    assert [word for word in ("rolled back release 2: it failed", "a-timer", cause) if word not in kept] == []
    assert PASSWORD not in told + kept + json.dumps(site.releases())
    assert 'hubspoke_release_rolled_back{cluster="cluster1",project="default"} 1' in metrics_of(
        1, fleet_seen(site), [], ""
    )


def test_status_history_and_rollback_share_one_numbering(site):
    def deploy(app, other):
        ok(site.deploy({"app": [site.config_map("app", key=app)], "other": [site.config_map("other", key=other)]}))

    for versions in ("11", "12", "13", "23", "33"):
        deploy(*versions)
    ok(site.roll_back(reason="too slow", **run_of("by-hand", by="an-operator")))
    assert facts_of(ok(site.call("work_status")), "release") == {"app": 4, "other": 3}
    assert "an-operator" in next(line for line in history(site).splitlines() if "release 5: too slow" in line)
    ok(site.roll_back(to="release/2"))
    assert [site.live(site.config_map(name))["data"]["key"] for name in ("app", "other")] == ["1", "2"]
    assert [one["number"] for one in site.history() if one["current"]] == [2]
    deploy("4", "4")
    assert "rolled back" not in status(site)


def test_status_names_each_object_and_field_that_has_drifted_and_no_value(site):
    web, login, gone = site.deployment("web", replicas=1), site.secret("login", password="a"), site.config_map("gone")
    ok(site.deploy({"app": [web, login, gone, site.config_map("same")]}))
    site.spoke.kubectl("-n", site.namespace, "set", "image", "deployment/web", "main=registry.example.com/other")
    site.spoke.kubectl("-n", site.namespace, "scale", "deployment/web", "--replicas=3")
    site.edit(login, {"stringData": {"password": PASSWORD}})
    site.spoke.delete(f"/api/v1/namespaces/{site.namespace}/configmaps/gone")
    (work,) = ok(site.call("work_status"))["works"]
    assert {one["object"].split("/")[1]: one["missing"] or one["fields"] for one in work["drift"]} == {
        "web": ["spec.replicas", "spec.template.spec.containers[name=main].image"],
        "login": ["data.password"],
        "gone": True,
    }
