"""Health and order, with real controllers and a stand-in for the kubelet."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import klusterlet
from support.kubelet import kubelet
from support.site import CRDS, failure, in_wave, ok, outcomes
from support.waiting import eventually


@pytest.fixture
def s(site):
    with kubelet(site.namespace, site.spoke):
        yield site


def test_healthy_follows_the_current_generation(s):
    assert (
        ok(s.deploy({"app": [s.deployment("web"), s.job("once")]}, wait="healthy"))["works"][0]["health"] == "healthy"
    )
    assert s.status("app", "Healthy")["status"] == "True"
    stuck = {"app": [s.deployment("web", "never"), s.service("lb", type="LoadBalancer")]}
    ok(s.deploy(stuck))
    eventually(lambda: s.live(s.deployment("web"))["status"]["replicas"] == 2)
    message = failure(s.deploy(stuck, wait="healthy", wait_timeout=1))
    assert f"Deployment {s.namespace}/web: 1 old replicas are still running" in message
    assert f"Service {s.namespace}/lb: the load balancer has no address" in message
    assert (s.status("app", "Healthy")["reason"], s.status("app", "Healthy")["observedGeneration"]) == (
        "Progressing",
        2,
    )


@pytest.mark.parametrize("ttl", [None, 0])
def test_a_failed_job_ends_the_wait_early_even_if_its_ttl_removed_it_unseen(s, ttl):
    job = s.job("migrate", "crash", backoffLimit=0, ttlSecondsAfterFinished=ttl)
    if ttl == 0:
        ok(s.deploy({"app": [job]}, wait="none"))
        eventually(lambda: s.live(job) is None)
    started = time.monotonic()
    assert f"Job {s.namespace}/migrate" in failure(s.deploy({"app": [job]}, wait="healthy", wait_timeout=60))
    assert time.monotonic() - started < 20
    assert s.status("app", "Healthy")["reason"] == "Failed"


def test_users_give_rules_for_their_own_kinds(site):
    rules = [
        {"type": "CEL", "condition": kind, "celExpressions": [f"object.status.phase == '{phase}'"]}
        for kind, phase in (("Healthy", "Up"), ("Degraded", "Broken"))
    ]
    identifier = {"group": f"{site.namespace}.example.com", "resource": "widgets", "namespace": "*", "name": "*"}
    config = {"resourceIdentifier": identifier, "conditionRules": rules}
    ok(site.deploy({"app": {"manifests": [site.crd(), site.widget("a")], "manifest_configs": [config]}}))
    for phase, health in (("Starting", "progressing"), ("Up", "healthy"), ("Broken", "failed")):
        site.edit(site.widget("a"), {"status": {"phase": phase}}, "operator", "/status")
        assert ok(site.call("work_status"))["works"][0]["health"] == health


def test_waves_go_in_order_and_prune_in_reverse(s):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{s.namespace}-new"}}
    early = s.config_map("early")
    early["metadata"]["namespace"] = namespace["metadata"]["name"]
    works = {"app": [in_wave(1, s.config_map("late")), s.job("middle"), in_wave(-1, early), namespace]}
    with s.spoke.recording() as log:
        ok(s.plan_and_deploy(works))
        assert s.live(s.job("middle"))["status"]["succeeded"] == 1
        s.assert_settled(works)
        ok(s.deploy({}))
    names = [(one.verb, one.uri.partition("?")[0].rpartition("/")[2]) for one in log.writes if "dryRun" not in one.uri]
    order = [f"{verb} {name}" for verb, name in names if name in ("early", "middle", "late")]
    assert order == ["patch early", "patch middle", "patch late", "delete late", "delete middle", "delete early"]


def test_a_failed_wave_stops_the_next_and_nothing_is_pruned(s):
    ok(s.deploy({"app": [s.config_map("old")]}))
    message = failure(s.deploy({"app": [s.job("migrate", "crash", backoffLimit=0), in_wave(1, s.config_map("new"))]}))
    assert "not applied after a failure in wave 0" in message
    assert (bool(s.live(s.config_map("old"))), s.live(s.config_map("new"))) == (True, None)


def test_a_wave_behind_a_watcher_is_applied_once_the_secret_appears(site):
    site.spoke.delete(f"{CRDS}/watchers.k1.kubefirst.io")
    eventually(lambda: site.spoke.get(f"{CRDS}/watchers.k1.kubefirst.io") is None)
    spec = {"exit": 0, "timeout": 60, "secrets": [{"namespace": site.namespace, "name": "awaited"}]}
    watcher, late = (
        site.manifest("k1.kubefirst.io/v1beta1", "Watcher", "gate", spec=spec),
        in_wave(1, site.config_map("late")),
    )
    works = {"app": [watcher, late]}
    assert outcomes(ok(site.deploy(works, check=True)))["ConfigMap/late"] == "created"
    assert "left for a later sync" in ok(site.deploy(works, wait="none"))["warnings"][0]
    assert site.live(watcher)["status"]["status"] == "Started"
    with ThreadPoolExecutor() as pool:
        run = pool.submit(site.deploy, works, wait="healthy")
        time.sleep(1)
        assert site.live(late) is None
        site.make(site.secret("awaited", key="1"))
        ok(run.result())
    assert (site.live(watcher)["status"]["status"], bool(site.live(late))) == ("Satisfied", True)
    site.assert_settled(works)
    site.spoke.delete(f"{CRDS}/watchers.k1.kubefirst.io")


def test_depends_on_waits_for_health_and_for_a_kind_that_the_dependency_installs(s):
    works = {
        "app": {"manifests": [s.widget("a")], "depends_on": ["operator"]},
        "operator": [s.deployment("operator", "never")],
    }
    assert outcomes(ok(s.deploy(works, check=True)))["Widget/a"] == "created"
    assert "waiting for work operator" in failure(s.deploy(works, wait_timeout=1))
    s.make(s.crd())
    ok(s.deploy({**works, "operator": [s.deployment("operator")]}))
    assert s.live(s.widget("a"))

    s.edit(s.widget("a"), {"metadata": {"finalizers": ["example.com/operator"]}}, "operator")
    ok(s.deploy({}, wait="none"))
    assert s.live(s.deployment("operator"))
    s.edit(s.widget("a"), {"metadata": {"finalizers": None}}, "operator")
    ok(s.apply())
    assert s.live(s.deployment("operator")) is None


def test_a_cycle_or_an_unknown_dependency_is_refused(site):
    def needing(name, other):
        return {name: {"manifests": [site.config_map(name)], "depends_on": [other]}}

    assert "cycle" in failure(site.publish(needing("a", "b") | needing("b", "a")))
    assert "depends on nothing, which" in failure(site.publish(needing("a", "nothing")))
    ok(site.publish(needing("a", "b") | {"b": [site.config_map("b")]}))
    assert "depends on b" in failure(site.publish({"b": {"state": "absent"}}, prune=False))


def test_an_agent_cluster_refuses_order_and_health_without_rules(site):
    klusterlet.join(site)
    web = site.deployment("web")
    assert "sync waves" in failure(site.publish({"app": [web, in_wave(1, site.config_map("a"))]}))
    assert "`depends_on`" in failure(site.publish({"app": {"manifests": [web], "depends_on": ["other"]}}))
    assert "no Healthy rule" in failure(site.publish({"app": [web]}, wait="auto", staged=True))
    identifier = {"group": "apps", "resource": "deployments", "namespace": "*", "name": "*"}
    config = {"resourceIdentifier": identifier, "conditionRules": [{"type": "CEL", "condition": "Healthy"}]}
    ok(site.publish({"app": {"manifests": [web, site.config_map("a")], "manifest_configs": [config]}}, wait="healthy"))
