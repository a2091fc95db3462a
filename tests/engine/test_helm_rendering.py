"""What a chart sees of its cluster, and when it is rendered at all."""

import base64
import json

import pytest

from support import klusterlet
from support.charts import KEPT_PASSWORD, Controller, as_hook
from support.helms import MAJORS
from support.kubeconfigs import kubeconfig
from support.proxy import Answer, FaultProxy
from support.rancher import RancherStandIn
from support.site import CLUSTERS, Site, failure, ok, outcomes, path_of, works_path


@pytest.fixture
def c(site, tmp_path, monkeypatch, request):
    return Controller(site, tmp_path, monkeypatch, getattr(request, "param", 4))


def facts(site, **more):
    seen = {
        "version": "{{ .Capabilities.KubeVersion.Version }}",
        "old": '{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}',
        "kind": '{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}',
        "widgets": f'{{{{ .Capabilities.APIVersions.Has "{site.namespace}.example.com/v1/Widget" }}}}',
        "upgrade": "{{ .Release.IsUpgrade }}",
        "uid": '{{ (lookup "v1" "Namespace" "" "kube-system" | dig "metadata" "uid" "") }}',
        "accounts": '{{ lookup "v1" "ServiceAccount" "kube-public" "" | dig "items" list | len }}',
        "absent": '{{ lookup "apps/v1" "Deployment" "kube-public" "none" | len }}',
        "size": "{{ .Values.size }}",
    }
    return site.config_map("facts", **seen, **more)


def data(site, name="facts", kind="configmaps", namespace=None):
    return site.spoke.get(f"/api/v1/namespaces/{namespace or site.namespace}/{kind}/{name}")["data"]


def stored(site, name):
    return next(one for one in site.work("app")["spec"]["workload"]["manifests"] if one["metadata"]["name"] == name)


@pytest.mark.parametrize("c", MAJORS, indirect=True)
def test_a_chart_sees_what_it_sees_under_helm(c, site):
    chart, twin = c.chart(facts(site), KEPT_PASSWORD, site.widget("one"), crds=[site.crd()]), f"{site.namespace}-helm"
    ours = []
    for size in (1, 2):
        work = {"helm": {"chart": chart, "values": {"size": size}}}
        plan = ok(c.deploy(work, check=True))
        assert outcomes(plan) == outcomes(ok(c.deploy(work)))
        ours.append((data(site), data(site, "login", "secrets")))
    assert ours[0][1] == ours[1][1]
    assert (ours[0][0]["widgets"], ours[0][0]["old"], ours[1][0]["upgrade"]) == ("true", "false", "true")
    for size, (seen, _) in enumerate(ours, start=1):
        c.helm("upgrade", "--install", "app", chart, "--create-namespace", f"--set=size={size}", namespace=twin)
        assert seen == data(site, namespace=twin)


def test_the_same_input_is_not_rendered_again_and_no_value_is_shared(c, site, fleet):
    random = site.config_map("random", made="{{ randAlphaNum 12 }}", filler="x" * 3000)
    large = site.config_map("large", filler="y" * 3000)
    work = {"helm": c.chart(random, large, facts(site), KEPT_PASSWORD), "size_limit": 4500}
    other = Site(site.hub, fleet.spokes[1], site.namespace, "cluster2")
    for one in (site, other):
        ok(c.deploy({**work, "create_namespace": True}, site=one))
    made = data(site, "random")
    assert made != data(other, "random")
    assert data(site, "login", "secrets") != data(other, "login", "secrets")

    site.make(site.crd())
    with site.hub.recording() as hub, site.spoke.recording() as spoke:
        assert not ok(c.deploy({**work, "create_namespace": True}))["changed"]
    assert (c.renders, hub.writes, spoke.writes) == (0, [], [])
    work["manifests"] = [site.config_map("extra")]
    assert (outcomes(ok(c.deploy(work)))["ConfigMap/extra"], c.renders) == ("created", 0)
    work["patches"] = [{"patch": site.config_map("random", patched="yes")}]
    ok(c.deploy(work))
    assert data(site, "random") == {**made, "patched": "yes"}
    assert (ok(c.deploy(work))["changed"], c.renders) == (False, 0)

    ok(c.deploy(work, rerender=True))
    assert (data(site)["widgets"], data(site, "random")["made"] != made["made"]) == ("true", True)
    ok(site.roll_back())
    assert (ok(c.deploy(work))["changed"], data(site, "random")["made"]) == (False, made["made"])


def test_a_work_that_was_edited_on_the_hub_is_rendered_again(c, site):
    work = {"helm": c.chart(site.config_map("a"))}
    ok(c.deploy(work))
    site.hub.patch(
        works_path(site.cluster, "app"), {"spec": {"workload": {"manifests": [site.config_map("a", key="x")]}}}
    )
    ok(c.deploy(work))
    assert data(site, "a") == {"key": "value"}


def test_a_chart_sees_the_apis_of_its_dependencies_and_of_its_options(c, site):
    options = {"kube_version": "1.29", "api_versions": ["a.example.com/v1", "b.example.com/v2/Thing"]}
    has = {
        f"has{n}": f'{{{{ .Capabilities.APIVersions.Has "{one}" }}}}' for n, one in enumerate(options["api_versions"])
    }
    app = {"helm": {"chart": c.chart(facts(site, **has)), **options}, "depends_on": ["middle"]}
    middle = {"name": "middle", "manifests": [site.config_map("middle")], "depends_on": ["operator"]}
    ok(c.deploy(app, middle, {"name": "operator", "helm": c.chart(site.crd(), name="operator")}))
    seen = data(site)
    assert [seen[key] for key in ("widgets", "kind", "has0", "has1", "version")] == ["true"] * 4 + ["v1.29.0"]


def test_helm_reads_through_rancher_and_sends_only_reads(c, site, tmp_path):
    work = {"helm": c.chart(facts(site))}
    with RancherStandIn(tmp_path, {"c-abc": site.spoke}) as rancher:
        route = {"rancher": {**rancher.options, "cluster_id": "c-abc"}}
        with site.spoke.recording() as spoke:
            ok(c.deploy(work, module="work_publish", spoke=route))
    assert stored(site, "facts")["data"]["uid"] == site.spoke.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert (spoke.writes, {one.user_agent for one in spoke.requests}) == ([], {"hubspoke.k8s"})


def test_helm_reads_through_an_exec_plugin(c, site, tmp_path):
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": site.spoke.token}})
    plugin = {"apiVersion": version, "command": "/bin/echo", "args": [credential], "interactiveMode": "Never"}
    ok(c.deploy({"helm": c.chart(facts(site))}, spoke={"kubeconfig": kubeconfig(site.spoke, {"exec": plugin})}))
    assert stored(site, "facts")["data"]["uid"] == site.spoke.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]


def test_a_refused_lookup_or_the_wrong_cluster_publishes_nothing(c, site, fleet, tmp_path):
    work = {"helm": c.chart(KEPT_PASSWORD)}
    refusal = Answer(403, {"kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden", "message": "no"})
    with FaultProxy(site.spoke, tmp_path, lambda one: refusal if one.path.endswith("/login") else None) as proxy:
        assert "`lookup` was refused on cluster1" in failure(c.deploy(work, spoke=proxy.options))
    assert "Refusing to touch" in failure(c.deploy(work, spoke=fleet.spokes[1].options))
    assert (site.work("app"), c.renders) == (None, 0)


def test_of_two_first_runs_only_one_sets_the_password(c, site, tmp_path, monkeypatch):
    work = {"helm": c.chart(KEPT_PASSWORD)}
    (tmp_path / "rival").mkdir()
    rival, firsts, once = Controller(site, tmp_path / "rival", monkeypatch), [], iter([True])

    def overtake(request):
        if request.path == "/version" and next(once, False):  # after the hub was read
            ok(rival.deploy(work))
            firsts.append(data(site, "login", "secrets"))

    with FaultProxy(site.spoke, tmp_path, overtake) as proxy:
        assert "Another run has published work app" in failure(c.deploy(work, spoke=proxy.options))
    assert [data(site, "login", "secrets")] == firsts


@pytest.mark.parametrize("c", MAJORS, indirect=True)
def test_an_agent_cluster_gets_what_is_known_and_keeps_its_values(c, site):
    klusterlet.join(site)
    site.hub.patch(f"{CLUSTERS}/{site.cluster}/status", {"status": {"version": {"kubernetes": "v1.31.4+k3s1"}}})
    derived = site.config_map("derived", id='{{ lookup "v1" "ConfigMap" "x" "y" | dig "data" "id" (randAlpha 9) }}')
    with_policy = as_hook(site.job("parting"), "pre-delete")
    chart, values = c.chart(facts(site), KEPT_PASSWORD, derived, with_policy, crds=[site.crd()]), []
    for size in (1, 2):
        result = ok(
            c.deploy({"helm": {"chart": chart, "values": {"size": size}}}, module="work_publish", secrets="inline")
        )
        assert "cannot be asked, because a klusterlet serves it" in json.dumps(result["warnings"])
        values.append([stored(site, name)["data"] for name in ("login", "derived")])
    assert values[0] == values[1]
    assert [stored(site, "facts")["data"][key] for key in ("version", "upgrade", "size")] == [
        "v1.31.4+k3s1",
        "true",
        "2",
    ]
    spec = site.work("app")["spec"]
    strategies = {one["resourceIdentifier"]["resource"]: one["updateStrategy"] for one in spec["manifestConfigs"]}
    assert strategies["secrets"]["type"] == "CreateOnly"
    assert strategies["customresourcedefinitions"] == {"type": "ServerSideApply"}
    assert "parting" not in json.dumps(spec)


def test_a_live_password_outlives_a_render_that_could_not_look(c, site):
    site.make(site.secret("login", password="live"))
    ok(c.deploy({"helm": c.chart(KEPT_PASSWORD)}, module="work_publish", verify_spoke=False))
    ok(site.apply())
    assert base64.b64decode(data(site, "login", "secrets")["password"]) == b"live"


def test_crds_of_someone_else_are_left_alone(c, site):
    theirs = site.make(site.crd(("v2", "v1")), "kubectl-create")
    work = {"helm": c.chart(site.widget("one"), crds=[site.crd()]), "delete_data": True}
    ok(c.deploy(work))
    assert not ok(c.deploy(work))["changed"]
    ok(site.undeploy())
    after = site.live(site.crd())
    assert (after["spec"], after["metadata"].get("ownerReferences")) == (theirs["spec"], None)


def test_our_own_crds_are_upgraded_but_keep_a_stored_version(c, site):
    def versions():
        return [(one["name"], one["storage"]) for one in site.live(site.crd())["spec"]["versions"]]

    def works(*served):
        rival = {"name": "a-rival", "helm": c.chart(site.config_map("b"), name="rival", crds=[site.crd(("v0",))])}
        return {"helm": c.chart(site.config_map("a"), crds=[site.crd(served)])}, {**rival, "depends_on": ["app"]}

    ok(c.deploy(*works("v1", "v1beta1")))
    result = ok(c.deploy(*works("v2")))
    assert versions() == [("v2", True), ("v1", False)]
    assert "drops version v1, which stays" in result["warnings"][0]
    assert not ok(c.deploy(*works("v2")))["changed"]
    site.spoke.delete(path_of(site.crd()))
