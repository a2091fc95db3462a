"""Checks on one cluster: what they make of a release, through a Service, and a chart's tests."""

import base64
import json
import os

import pytest

from support.approvals import Pipeline
from support.charts import as_hook
from support.kubelet import kubelet
from support.proxy import Answer, FaultProxy
from support.runs import Play
from support.site import failure, ok, path_of
from support.teams import executor
from support.waiting import eventually


class Smoke:
    """A command that counts its runs, and ends as the test says."""

    def __init__(self, directory):
        self._log, self._script = directory / "runs", directory / "smoke"
        self._log.touch()
        self.does("true")
        self.checks = [{"name": "smoke", "command": ["sh", "-c", f'echo >> "{self._log}"; . "{self._script}"']}]

    def does(self, script):
        self._script.write_text(script)

    @property
    def runs(self):
        return len(self._log.read_text())


def values(result):
    return [(one["name"], one["state"], one["value"]) for one in result["checks"]]


def states(site):
    return [one["state"] for one in site.history()]


def test_a_release_is_no_success_until_its_checks_have_passed(site, controller, tmp_path):
    smoke = Smoke(tmp_path)

    def work(version):
        return {"manifests": [site.config_map("app", version=version)], "create_namespace": True}

    def deploy(version, **options):
        return controller.deploy(work(version), **{"checks": smoke.checks, **options})

    for options, words in (
        ({"checks": [smoke.checks[0] | {"stages": ["canary"]}]}, "there is no stage canary"),
        ({"checks": [{"name": "a", "helm_test": "db"}]}, "has no work db"),
        ({"checks": [{"name": "a", "helm_test": "app"}]}, "has no `helm`"),
        ({"history": 0}, "to 1 or more"),
    ):
        assert words in failure(deploy("1", **options))
    assert (ok(deploy("1", check=True))["changed"], smoke.runs, site.work("app")) == (True, 0, None)
    first = ok(deploy("1", wait="none"))
    assert (first["checked"], values(first)) == ("healthy", [("smoke", "passed", "exit status 0")])
    with site.hub.recording() as hub:
        assert (values(ok(deploy("1"))), smoke.runs) == (values(first), 1)
    assert hub.writes == []

    smoke.does("exit 3")
    for _ in range(2):
        assert failure(deploy("2")) == "cluster1: check smoke failed: exit status 3"
    assert values(ok(site.apply(wait="healthy"))) == [("smoke", "failed", "exit status 3")]
    assert values(ok(controller.status(work("2")))) == [("smoke", "failed", "exit status 3")]
    assert "has not passed its checks (smoke)" in failure(deploy("2", checks=None, rollback=True))
    assert (site.history()[0]["cause"], smoke.runs) == ("check smoke failed: exit status 3", 3)

    undone = deploy("3", rollback=True)  # past the release that is healthy, and has failed its check
    assert ("rolled back app to release 1" in failure(undone), values(undone)[0][1]) == (True, "failed")
    assert site.live(site.config_map("app"))["data"] == {"version": "1"}
    assert "check smoke failed" in ok(controller.status(work("3")))["rollbacks"][-1]["cause"]

    failure(deploy("4"))
    assert "checks" not in ok(deploy("4", checks=None, redeploy=True))
    assert states(site)[0] == "succeeded"


def test_a_run_that_is_killed_in_its_checks_verifies_nothing(site, tmp_path):
    smoke, works = Smoke(tmp_path), [{"name": "app", "manifests": [site.config_map("app")], "create_namespace": True}]
    host = {f"hubspoke_{name}": site.connections[name] for name in ("hub", "spoke")}
    host |= {"hubspoke_works": [works[0] | {"namespace": site.namespace}], "hubspoke_checks": smoke.checks}
    play = Play(tmp_path, {"cluster1": host}, {"PATH": os.defpath})
    smoke.does("kill -9 $PPID")  # the process of this run that serves the cluster
    assert "died twice" in play.start("deploy")().output
    for operation in ("reconcile", "status"):
        assert values(play.start(operation)().results["cluster1"]) == [("smoke", "pending", "")]
    assert states(site) == ["open"]
    smoke.does("true")
    assert (play.start("deploy")().failed, states(site)) == ([], ["succeeded"])


def test_one_approval_lasts_over_a_failed_check_and_its_rollback(fleet, name, tmp_path):
    smoke, pipeline = Smoke(tmp_path), Pipeline(fleet, name, tmp_path, clusters=1)
    site = pipeline.sites[0]
    old, new = ({"app": [site.config_map("app", version=one)]} for one in "12")
    pipeline.preload(old)
    approved = pipeline.plan(new, checks=smoke.checks)["id"]
    smoke.does("false")
    assert "check smoke failed" in pipeline.run(new, approved, checks=smoke.checks).output
    assert "to release 1" in pipeline.run(new, approved, checks=smoke.checks, rollback=True).output
    assert (site.live(site.config_map("app"))["data"], smoke.runs) == ({"version": "1"}, 2)


def test_a_service_is_asked_through_the_api_server(site, controller, tmp_path):
    work, service = {"manifests": [site.service("front")], "create_namespace": True}, {"namespace": site.namespace}
    proxied = f"/api/v1/namespaces/{site.namespace}/services/http:front:80/proxy"

    def deploy(name, **options):
        http = {"service": {**service, "name": name, "port": 80, "path": "/a b?deep=1"}, **options}
        return controller.deploy(work, checks=[{"name": "front", "http": http, "timeout": 2}])

    # What the API server says of a Service is not the Service's answer, whatever status is expected.
    assert "HTTP 404: there is no such Service" in failure(deploy("other", status=404))
    assert "HTTP 503: it cannot reach a ready pod" in failure(deploy("front", status=503))
    with FaultProxy(site.spoke, tmp_path) as proxy:  # no endpoint may be on loopback, so this answers for the pod
        site.connections["spoke"] = proxy.options
        proxy.hook = lambda one: Answer(200, "all is well") if one.target == f"{proxied}/a%20b?deep=1" else None
        assert values(ok(deploy("front", contains="well"))) == [("front", "passed", "HTTP 200")]


def pod(site, name, image="test:1", **container):
    spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image, **container}]}
    return site.manifest("v1", "Pod", name, spec=spec)


@pytest.fixture
def pods(site):
    eventually(lambda: site.spoke.get(f"/api/v1/namespaces/{site.namespace}/serviceaccounts/default"))
    with kubelet(site.namespace, site.spoke):
        yield


def test_a_charts_tests_run_as_under_helm(site, controller, pods, tmp_path):
    script = as_hook(site.config_map("z-script"), "test", "hook-succeeded", "-1")
    test = as_hook(pod(site, "test", "{{ .Values.image }}"), "test")
    last = as_hook(pod(site, "a-last"), "test-success", "hook-succeeded", "1")
    chart = controller.chart(site.config_map("app"), script, test, last)

    def deploy(image, **options):
        return controller.deploy({"helm": {"chart_ref": chart, "values": {"image": image}}}, **options)

    def traced(action):
        proxy.requests.clear()
        action()
        own = (one for one in proxy.requests if one.is_write and f"/namespaces/{site.namespace}/" in one.path)
        return [json.loads(one.body)["metadata"]["name"] for one in own if one.method == "POST"], left()

    def left():
        return [one["metadata"]["name"] for one in (script, test, last) if site.live(one)]

    checks = [{"name": "chart", "helm_test": "app", "timeout": 20}]
    with FaultProxy(site.spoke, tmp_path) as proxy:
        site.connections["spoke"] = proxy.options
        ours = traced(lambda: ok(deploy("test:1", checks=checks)))
        assert (ours[0][-3:], ours[1]) == (["z-script", "test", "a-last"], ["test"])
        assert not ok(deploy("test:1"))["changed"]  # the work is the same without checks
        assert traced(lambda: failure(deploy("crash", checks=checks))) == (["z-script", "test"], ["test"])
    site.connections["spoke"] = site.spoke.options
    assert site.history()[0]["cause"] == f"check chart failed: Pod {site.namespace}/test has failed"

    site.spoke.delete(path_of(test))
    theirs = site.make(as_hook(pod(site, "test"), "test"))
    assert "is no test of this work" in failure(deploy("test:2", checks=checks))
    assert site.uid(test) == theirs["metadata"]["uid"]


def test_a_test_gets_the_delivered_password_and_only_the_executors_rights(site, controller, pods):
    login = site.manifest("v1", "Secret", "login", data={"password": "{{ $made | b64enc }}"})
    test = as_hook(pod(site, "test", env=[{"name": "PASSWORD", "value": "{{ $made }}"}]), "test")
    template = "{{ $made := randAlpha 16 }}\n" + "\n---\n".join(map(json.dumps, (login, test)))
    work, checks = {"helm": {"chart_ref": controller.chart(template)}}, [{"name": "chart", "helm_test": "app"}]
    result = ok(controller.deploy(work, checks=checks))
    password = base64.b64decode(site.live(login)["data"]["password"]).decode()
    assert site.live(test)["spec"]["containers"][0]["env"][0]["value"] == password
    assert password not in json.dumps(result)

    rbac, uid = "rbac.authorization.k8s.io", site.uid(test)
    site.make(
        site.manifest(
            f"{rbac}/v1", "Role", "own", rules=[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]
        )
    )
    subjects = [{"kind": "ServiceAccount", "name": "deliverer", "namespace": site.namespace}]
    role = {"apiGroup": rbac, "kind": "Role", "name": "own"}
    site.make(site.manifest(f"{rbac}/v1", "RoleBinding", "own", subjects=subjects, roleRef=role))
    confined = controller.deploy(work | {"executor": executor(site.namespace)}, checks=checks)
    assert "check chart failed: the executor of work app may not" in failure(confined)
    assert site.uid(test) == uid
