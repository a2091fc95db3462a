"""Watcher objects, the watcher module and the rule for Argo CD."""

import json
import threading
import time

import pytest
from lupa import lua51

from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.model import (
    WATCHER_CRD,
    WATCHERS,
    watcher_state,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.status import evaluate_watchers
from ansible_collections.hubspoke.k8s.plugins.module_utils._hub.install import install
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import resources
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.client import Client
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.connection import spoke_connection
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.discovery import Discovery
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Report
from support.ansible import run_playbook
from support.site import CRDS, Site, call, failure, ok, path_of
from support.waiting import eventually

RULE = "resource.customizations.health.k1.kubefirst.io_Watcher"


def connect(server, **options):
    return Client(spoke_connection({**server.options, **options}, "cluster1", {}), "cluster cluster1")


class Place(Site):
    """A namespace on a server with no controllers, so that a test sets each status itself."""

    def __init__(self, server, namespace):
        super().__init__(server, server, namespace)
        server.create("/api/v1/namespaces", {"metadata": {"name": namespace}})

    def named(self, name, **fields):
        return {"namespace": self.namespace, "name": name, **fields}

    def watcher(self, name="gate", **spec):
        body = self.manifest(WATCHERS.api_version, "Watcher", name, spec={"exit": 0, "timeout": 600, **spec})
        self.spoke.kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(body))
        return body

    def evaluate(self, *, writes=True, **options):
        client, self.report = connect(self.spoke, **options), Report()
        found = evaluate_watchers(client, Discovery(client), self.report, lambda: writes, lambda _: True)
        client.close()
        return {one["metadata"]["name"]: watcher_state(one) for one in found}

    def wait(self, **options):
        settings = {"spoke": self.spoke.options, "cluster": "cluster1", "namespace": self.namespace, "timeout": 0}
        return call("watcher", **settings | options)


@pytest.fixture(scope="module")
def our_server(bare_server):
    server = bare_server()
    install(connect(server), resources.CRDS, WATCHER_CRD, check=False)
    eventually(lambda: Discovery(connect(server)).by_kind(WATCHERS.api_version, "Watcher"))
    return server


@pytest.fixture(scope="module")
def kubefirst_server(bare_server, shared):
    server = bare_server()
    server.kubectl("create", "-f", shared / "crds/kubefirst-watchers.yaml")
    eventually(lambda: Discovery(connect(server)).by_kind(WATCHERS.api_version, "Watcher"))
    return server


def _place(server, name):
    yield Place(server, name)
    server.delete(WATCHERS.path(name))


@pytest.fixture
def place(our_server, name):
    yield from _place(our_server, name)


@pytest.fixture(params=["our_server", "kubefirst_server"])
def anywhere(request, name):
    yield from _place(request.getfixturevalue(request.param), name)


def test_a_met_check_stays_met_and_a_finished_watcher_costs_nothing(anywhere):
    gate = anywhere.watcher(secrets=[anywhere.named("a")], configmaps=[anywhere.named("b")])
    anywhere.watcher("after", watchers=[anywhere.named("gate", status="Satisfied")])
    anywhere.make(secret := anywhere.secret("a", key="value"))
    with anywhere.spoke.recording() as plan:
        assert anywhere.evaluate(writes=False) == {"gate": "", "after": ""}
    assert anywhere.evaluate() == {"gate": "Started", "after": "Started"}
    anywhere.spoke.delete(path_of(secret))
    with anywhere.spoke.recording() as idle:
        anywhere.evaluate()
    assert plan.writes + idle.writes == []
    anywhere.make(anywhere.config_map("b"))
    assert anywhere.evaluate() == {"gate": "Satisfied", "after": "Satisfied"}
    assert anywhere.live(gate)["status"] == {"status": "Satisfied", "instanced": True}
    with anywhere.spoke.recording() as finished:
        anywhere.evaluate()
    assert [one.verb for one in finished.requests if "/v1" in one.uri] == ["list"]


def test_the_deadline_spans_passes_and_a_spec_edit_restarts_it(anywhere):
    gate = anywhere.watcher(timeout=1, secrets=[anywhere.named("a")])
    assert anywhere.evaluate() == {"gate": "Started"}
    time.sleep(1.05)
    assert anywhere.evaluate() == {"gate": "Timeout"}
    anywhere.make(anywhere.secret("a", key="value"))
    assert anywhere.evaluate() == {"gate": "Timeout"}
    anywhere.edit(gate, {"spec": {"secrets": [anywhere.named("b")]}})
    assert watcher_state(anywhere.live(gate)) == ""
    assert anywhere.evaluate() == {"gate": "Started"}


def test_what_may_not_be_read_is_a_warning_and_never_satisfies(place):
    place.watcher(secrets=[place.named("a")])
    place.make(place.secret("a", key="value"))
    assert place.evaluate(impersonate_user=place.namespace) == {}
    assert "not evaluated" in place.report.warnings[0]
    place.spoke.kubectl("create", "clusterrole", "watch", "--verb=list,patch", "--resource=watchers,watchers/status")
    place.spoke.kubectl("create", "clusterrolebinding", "watch", "--clusterrole=watch", f"--user={place.namespace}")
    assert eventually(lambda: place.evaluate(impersonate_user=place.namespace)) == {"gate": "Started"}
    assert "cannot be read" in place.report.warnings[0]


@pytest.mark.parametrize(("kind", "key"), [("Deployment", "deployments"), ("StatefulSet", "statefulsets")])
def test_ready_means_that_the_latest_spec_is_rolled_out(place, kind, key):
    place.make(web := place.deployment("web", kind=kind, replicas=2))
    checks = {key: [place.named("web", ready=True, replicas=2), place.named("web", ready="TRUE")]}
    place.watcher(**checks)
    status = {"observedGeneration": 1, "replicas": 2, "readyReplicas": 2, "updatedReplicas": 1}
    place.edit(web, {"status": status}, subresource="/status")
    assert "1 of 2 replicas are updated" in failure(place.wait(name="gate"))
    place.edit(web, {"status": {"updatedReplicas": 2}}, subresource="/status")
    assert ok(place.wait(**checks))["status"] == ok(place.wait(name="gate"))["status"] == "Satisfied"
    place.edit(web, {"spec": {"minReadySeconds": 5}})
    assert "latest spec" in failure(place.wait(**checks))
    ok(place.wait(**{key: [{"name": "web", "ready": False}]}))


def test_a_timeout_lists_only_the_unmet_checks(place):
    place.make(job := place.job("migrate"))
    place.edit(job, {"status": {"succeeded": 1}}, subresource="/status")
    place.make(place.service("web"))
    checks = {
        "jobs": [{"name": "migrate", "succeeded": 1}, {"name": "migrate", "phase": "Complete"}],
        "services": [{"namespace": "", "name": "web"}, {"labels": {"tier": "back"}}],
        "pods": [{"name": "web", "phase": "Running"}],
    }
    result = place.wait(**checks)
    assert (result["status"], result["failed"]) == ("Timeout", True)
    assert result["unmet"] == [
        f"Service {place.namespace}/* with labels tier=back: it does not exist",
        f"Pod {place.namespace}/web: it does not exist",
        f"Job {place.namespace}/migrate: it is not Complete",
    ]
    assert ok(place.wait(check=True, timeout=600, **checks))["status"] == "Started"


def test_it_waits_for_a_kind_that_is_not_defined_yet(place):
    widget = place.widget("one", size=3)

    def arrive():
        place.spoke.create(CRDS, place.crd())
        eventually(lambda: place.spoke.get(path_of(widget).rpartition("/")[0]))
        place.spoke.request("PATCH", path_of(widget) + "?fieldManager=t", widget, "application/apply-patch+yaml")
        place.edit(widget, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, subresource="/status")

    tests = {"condition": "Ready", "jsonPath": ".spec.size", "value": 3, "cel": "object.spec.size > 2"}
    check = {"apiVersion": widget["apiVersion"], "kind": "Widget", "name": "one", **tests}
    (later := threading.Timer(0.3, arrive)).start()
    assert ok(place.wait(timeout=20, conditions=[check]))["status"] == "Satisfied"
    later.join()
    for wrong in ({"status": False}, {"value": 4}, {"cel": "object.spec.size > 3"}):
        assert place.wait(conditions=[check | wrong])["status"] == "Timeout"


def test_secret_values_are_not_printed_and_a_watcher_object_cannot_guess_them(place):
    place.make(place.secret("a", key="hunter2"))
    secret = {"apiVersion": "v1", "kind": "Secret", "name": "a"}
    right = {**secret, "jsonPath": ".data.key", "value": "aHVudGVyMg=="}
    ok(place.wait(conditions=[right]))
    result = place.wait(conditions=[right | {"value": "aHVudGVy"}, {**secret, "cel": "object[object.data.key]"}])
    assert len(result["unmet"]) == 2
    assert "aHVudGVy" not in json.dumps(result)
    place.watcher(conditions=[right])
    place.watcher("key", conditions=[{**secret, "jsonPath": ".data.key"}])
    assert place.evaluate() == {"gate": "Started", "key": "Satisfied"}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "nothing to wait for"),
        ({"pods": [{"nmae": "a"}]}, "pods[0] has the unknown field `nmae`"),
        ({"deployments": [{"ready": "soon"}]}, "true or false"),
        ({"conditions": [{"kind": "Pod"}]}, "needs `apiVersion`"),
        ({"conditions": [{"apiVersion": "v1", "kind": "Pod", "jsonPath": ".a["}]}, "wrong expression"),
    ],
)
def test_wrong_checks_are_refused_before_connecting(options, complaint):
    assert complaint in failure(call("watcher", cluster="cluster1", **options))


def test_the_rule_for_argo_cd_comes_and_goes_and_leaves_other_keys(place):
    options = {"namespace": place.namespace}
    assert "Install Argo CD first" in failure(place.call("argocd_health", **options))
    place.make(settings := place.config_map("argocd-cm", other="kept"))
    plan = ok(place.call("argocd_health", check=True, diff=True, **options))
    assert RULE in plan["diff"][0]["after"]
    assert place.live(settings)["data"] == {"other": "kept"}
    assert [ok(place.call("argocd_health", **options))["changed"] for _ in range(2)] == [True, False]
    health = lua51.LuaRuntime()
    for obj, expected in {
        "{}": ("Progressing", "Waiting for Watcher"),
        "{status = {}}": ("Progressing", "Waiting for Watcher"),
        "{status = {status = 'Started'}}": ("Progressing", "Waiting for Watcher"),
        "{status = {status = 'Satisfied'}}": ("Healthy", "Satisfied"),
        "{status = {status = 'Timeout'}}": ("Degraded", "Timeout"),
    }.items():
        health.execute(f"obj = {obj}")
        readiness = health.execute(place.live(settings)["data"][RULE])
        assert (readiness["status"], readiness["message"]) == expected
    assert [ok(place.call("argocd_health", state="absent", **options))["changed"] for _ in range(2)] == [True, False]
    assert place.live(settings)["data"] == {"other": "kept"}


def test_the_rule_is_not_written_to_another_cluster_than_the_registered_one(place, kubefirst_server, name):
    Site(kubefirst_server, kubefirst_server, name).set_up()
    place.make(settings := place.config_map("argocd-cm"))
    assert "Refusing" in failure(place.call("argocd_health", hub=kubefirst_server.options, namespace=name))
    assert RULE not in place.live(settings)["data"]


def test_the_role_and_the_module_run_in_a_play_without_a_hub(place):
    place.make(place.config_map("argocd-cm"))
    check = place.named("argocd-cm", apiVersion="v1", kind="ConfigMap", cel=f"'{RULE}' in object.data")
    task = {"hubspoke.k8s.watcher": {"spoke": "{{ hubspoke_spoke }}", "timeout": 0, "conditions": [check]}}
    play = {"hosts": "all", "connection": "local", "gather_facts": False, "roles": ["hubspoke.k8s.argocd_health"]}
    host = {"hubspoke_spoke": place.spoke.options, "hubspoke_argocd_namespace": place.namespace}
    tasks = [task, {**task, "async": 30, "poll": 1}]
    run = run_playbook([{**play, "tasks": tasks}], inventory={"all": {"hosts": {"cluster1": host}}})
    assert (run.rc, run.recap["cluster1"]["changed"]) == (0, 1)
