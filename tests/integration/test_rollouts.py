"""Health, order, staged rollouts and rollback, with real controllers and a stand-in for the kubelet."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support import klusterlet
from support.ansible import run_playbook
from support.kubelet import kubelet
from support.site import CRDS, Site, failure, ok, outcomes, path_of
from support.waiting import eventually


@pytest.fixture
def s(site):
    with kubelet(site.namespace, site.spoke):
        yield site


def in_wave(number, manifest):
    manifest["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": str(number)}
    return manifest


def image_of(live):
    return live["spec"]["template"]["spec"]["containers"][0]["image"].rpartition("/")[2]


def revisions(s):
    return sorted(one["metadata"]["name"] for one in s.hub.items("/api/v1/namespaces/cluster1/secrets"))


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
    assert "left for a later pass" in ok(site.deploy(works, wait="none"))["warnings"][0]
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


def test_history_is_bounded_and_a_rollback_restores_a_revision(site, fleet):
    def release(number):
        return {
            "app": [site.config_map("a", release=str(number)), site.secret(f"only-{number}", key="1")],
            "other": [site.config_map("b")],
        }

    ok(site.deploy(release(1)))
    assert "no earlier revision" in failure(site.call("work_rollback"))
    for number in (2, 3, 4):
        ok(site.publish(release(number), history=2))
    ok(site.apply())
    assert revisions(site) == ["hubspoke.app.v2", "hubspoke.app.v3"]
    assert "It keeps: 2, 3" in failure(site.call("work_rollback", works=["app"], revision=1))

    assert outcomes(ok(site.call("work_rollback", check=True)))["Secret/only-4"] == "deleted"
    assert site.live(site.config_map("a"))["data"] == {"release": "4"}
    assert run_playbook("hubspoke.k8s.rollback", inventory=fleet.inventory([site.spoke])).rc == 0
    assert (site.live(site.config_map("a"))["data"], site.live(site.secret("only-4"))) == ({"release": "3"}, None)
    site.assert_settled(release(3))

    assert ok(site.call("work_rollback", revision=2, wait="available"))["works"][0]["revision"] == 6
    assert site.live(site.config_map("a"))["data"] == {"release": "2"}
    assert not ok(site.call("work_rollback", works=["app"], revision=6))["changed"]
    ok(site.deploy({}))
    assert revisions(site) == []


def test_a_rollback_never_returns_to_a_release_that_was_taken_back(site):
    def deploy(release):
        ok(site.deploy({"app": [site.config_map("a", release=release)], "b": [site.config_map("b", release=release)]}))

    def rolled_back():
        ok(site.call("work_rollback", works="b, app"))
        return site.live(site.config_map("a"))["data"]["release"]

    for release in ("first", "second", "bad"):
        deploy(release)
    assert rolled_back() == "second"
    deploy("third")
    assert [rolled_back(), rolled_back()] == ["second", "first"]
    assert "no earlier revision" in failure(site.call("work_rollback"))


def test_a_rollback_undoes_added_and_removed_works_but_deletes_nothing_adopted(s):
    s.make(s.config_map("theirs"))
    ok(s.deploy({"app": [s.config_map("a")], "old": [s.config_map("old")]}))
    bad = {
        "app": [s.job("bad", "crash", backoffLimit=0)],
        "new": [s.config_map("new")],
        "adopter": [s.config_map("theirs")],
    }
    result = s.deploy(bad, wait="auto", rollback=True)
    assert "rolled back" in failure(result)
    assert result["rolled_back"] == {"app": 1, "old": 1}
    assert [bool(s.live(s.config_map(name))) for name in ("a", "old", "new", "theirs")] == [True, True, False, True]
    assert s.live(s.job("bad")) is None


@pytest.fixture
def staged(new_fleet, name):
    """Four spokes that run release 1, and a function that deploys with the given images."""
    maker = Site(new_fleet.hub, new_fleet.spokes[0], name)

    def deploy(images, *args, extra=(), **variables):
        manifests = [maker.deployment("web", "{{ image }}"), *extra]
        works = [{"name": "app", "namespace": name, "create_namespace": True, "manifests": manifests}]
        inventory = new_fleet.inventory(hubspoke_works=works, **variables)
        for host, image in zip(inventory["spokes"]["hosts"].values(), images, strict=True):
            host["image"] = image
        run = run_playbook("hubspoke.k8s.deploy", *args, inventory=inventory)
        return run, [image_of(spoke.get(path_of(manifests[0]))) for spoke in new_fleet.spokes]

    with kubelet(name, *new_fleet.spokes):
        assert deploy(["v1"] * 4, hubspoke_wait="healthy")[0].rc == 0
        yield maker, deploy


def test_a_bad_release_stops_at_the_canary_and_is_rolled_back(staged, new_fleet, tmp_path):
    maker, deploy = staged
    settings = {"hubspoke_rollback": True, "hubspoke_wait_timeout": 6, "hubspoke_report": tmp_path / "fleet.json"}
    for args, serial in (((), {"hubspoke_serial": [1, "25%", "100%"]}), (("-e", "hubspoke_serial='1, 100%'"), {})):
        with ExitStack() as stack:
            hub, *others = (
                stack.enter_context(server.recording()) for server in (new_fleet.hub, *new_fleet.spokes[1:])
            )
            run, images = deploy(["never"] * 4, *args, extra=[maker.config_map("added")], **settings, **serial)
        assert (run.rc, images) == (2, ["v1"] * 4)
        assert maker.live(maker.config_map("added")) is None
        assert [request for log in others for request in log.requests] == []
        assert [write.uri for write in hub.writes if "/cluster1" not in write.uri] == []
        assert "Waited for: healthy" in run.output and "rolled back app to revision" in run.output
        assert "cluster4" in json.dumps(json.loads(settings["hubspoke_report"].read_text()))


def test_batch_sizes_that_are_no_numbers_are_refused_before_any_request(new_fleet):
    with new_fleet.hub.recording() as hub:
        run = run_playbook("hubspoke.k8s.deploy", "-e", "hubspoke_serial=1,half", inventory=new_fleet.inventory())
    assert (run.rc, hub.requests) == (2, [])
    assert "hubspoke_serial is 1,half. Give whole numbers" in run.output and "Traceback" not in run.output


def test_a_half_failed_batch_finishes_its_healthy_hosts_and_stops_the_next(staged):
    _, deploy = staged
    timeout = "{{ 1 if image == 'never' else 60 }}"
    run, images = deploy(["never", "v2", "v2", "v2"], hubspoke_serial=2, hubspoke_wait_timeout=timeout)
    assert (run.rc, images) == (2, ["never", "v2", "v1", "v1"])
    assert (run.recap["cluster2"]["failed"], run.output.count("Waited for: ")) == (0, 1)
    run, images = deploy(["v3"] * 4, "-e", "hubspoke_serial=50%")
    assert (run.rc, images, run.output.count("Waited for: ")) == (0, ["v3"] * 4, 1)
