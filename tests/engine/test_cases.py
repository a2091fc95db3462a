"""Inputs that other tools get wrong. Each file in tests/cases says what is right; the rest are of the same kinds."""

import copy
import json
from pathlib import Path

import pytest
import yaml

from support.site import CRDS, failure, ok, outcomes, path_of
from support.waiting import eventually

CASES = Path(__file__).parent.parent / "cases"


@pytest.fixture
def s(site):
    return site


def case(s, number):
    """With names of this test's own."""
    (path,) = CASES.glob(f"{number:02}-*")
    return path.read_text().replace(f"case-{number:02}", f"{s.namespace}-case")


def live(s, api, plural, name):
    root = "/api/v1" if api == "v1" else f"/apis/{api}"
    return s.spoke.get(f"{root}/namespaces/{s.namespace}-case/{plural}/{name}")


def settle(s, manifests):
    result = ok(s.plan_and_deploy({"app": manifests}))
    s.assert_settled({"app": manifests})
    return result


def test_01_bare_equals(s):
    settle(s, case(s, 1))
    assert '"enum": ["!=", "=", "=~"]' in json.dumps(s.spoke.get(f"{CRDS}/matchers.{s.namespace}-case.example.com"))
    assert live(s, "v1", "configmaps", "ops")["data"] == {"separator": "="}


def test_03_numbers_and_booleans(s):
    settle(s, case(s, 3))
    assert live(s, f"{s.namespace}-case.example.com/v1", "samples", "scalars")["spec"] == {
        "oldOctal": 288,
        "newOctal": 288,
        "leadingZero": 89,
        "exponent": 1000,
        "grouped": 1000,
        "shortYes": True,
        "shortNo": False,
        "switch": False,
        "country": False,
        "clock": "22:30",
        "keys": {"true": "a", "8080": "b"},
    }


def test_04_foreign_templates(s):
    settle(s, case(s, 4))
    assert live(s, "v1", "configmaps", "texts")["data"] == list(yaml.safe_load_all(case(s, 4)))[1]["data"]


def test_05_lists_and_empty_documents(s):
    assert sorted(outcomes(settle(s, case(s, 5)))) == [
        "ConfigMap/one",
        "ConfigMap/two",
        f"Namespace/{s.namespace}-case",
    ]


def test_07_preview_of_first_install(s):
    assert list(outcomes(settle(s, case(s, 7))).values()) == ["created"] * 4
    assert live(s, f"{s.namespace}-case.example.com/v1", "widgets", "first")["spec"] == {"size": 3}


def test_08_normalised_values_even_when_nothing_is_remembered(s):
    settle(s, case(s, 8))
    record = "/apis/work.open-cluster-management.io/v1/appliedmanifestworks/" + s.record("app")["metadata"]["name"]
    s.spoke.patch(record, {"metadata": {"annotations": {"hubspoke.k8s/memory": None}}})
    assert list(outcomes(settle(s, case(s, 8))).values()) == ["unchanged"] * 3
    assert live(s, "apps/v1", "deployments", "web")["metadata"]["generation"] == 1


def test_09_string_data(s):
    results = [settle(s, case(s, 9)), settle(s, case(s, 9).replace("  retired: canary-retired\n", ""))]
    assert list(live(s, "v1", "secrets", "login")["data"]) == ["current"]
    seen = json.dumps([results, s.record("app"), s.work("app")["status"], s.work("app")["metadata"]])
    assert "canary" not in seen and "Y2FuYXJ5" not in seen


def test_10_invalid_secret(s):
    message = failure(s.deploy({"app": case(s, 10)}))
    s.put_work("by-hand", list(yaml.safe_load_all(case(s, 10))))
    seen = json.dumps([message, s.apply(), s.work("by-hand")["status"]])
    assert "stringData.pin" in message and "stringData.pin" in s.status("by-hand", "Applied", 1)["message"]
    assert "73914682" not in seen and "canary" not in seen
    assert live(s, "v1", "secrets", "login") is None


def test_11_misspelt_field(s):
    assert "runAsNonroot" in failure(s.plan_and_deploy({"app": case(s, 11)}))
    assert live(s, "apps/v1", "deployments", "web") is None


def test_an_invalid_object_in_a_new_namespace_shows_in_the_plan(s):
    web = s.service("web", type="Nonsense")
    del web["metadata"]["namespace"]
    work = {"manifests": [web], "namespace": f"{s.namespace}-new", "create_namespace": True}
    assert "spec.type" in failure(s.plan_and_deploy({"app": work}))


def test_12_autoscaled_replicas(s):
    settle(s, case(s, 12))
    s.spoke.kubectl("-n", f"{s.namespace}-case", "scale", "deployment/web", "--replicas=7")
    assert not settle(s, case(s, 12))["changed"]
    settle(s, case(s, 12).replace("web:1", "web:2"))
    assert live(s, "apps/v1", "deployments", "web")["spec"]["replicas"] == 7

    settle(s, case(s, 12).rpartition("---")[0])  # with the autoscaler gone, the manifest counts again
    assert live(s, "apps/v1", "deployments", "web")["spec"]["replicas"] == 4


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_replicas_stay_when_dropped_or_left_to_someone_elses_autoscaler(s, kind):
    web = s.deployment("web", kind=kind, replicas=4)
    settle(s, [web])
    assert outcomes(settle(s, [s.deployment("web", kind=kind)])) == {f"{kind}/web": "unchanged"}
    assert s.live(web)["spec"]["replicas"] == 4

    s.spoke.kubectl("-n", s.namespace, "autoscale", f"{kind}/web", "--max=9")
    s.edit(web, {"spec": {"replicas": 7}}, "autoscaler", "/scale")
    settle(s, [web])
    assert s.live(web)["spec"]["replicas"] == 7


def test_14_aggregated_role(site):
    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{site.namespace}-case-all"
    ok(site.deploy({"app": case(site, 14)}))
    filled = eventually(lambda: (role := site.spoke.get(path))["rules"] and role)
    site.assert_settled({"app": case(site, 14)})
    assert site.spoke.get(path) == filled


def test_blanks_that_a_controller_fills_stay_filled(s):
    client = {"service": {"name": "none", "namespace": s.namespace}, "caBundle": ""}
    hook = {"name": "a.example.com", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    webhooks = {**kind, "metadata": {"name": s.namespace}, "webhooks": [hook]}
    service = s.service("web", type="NodePort", clusterIP="", ports=[{"port": 80, "nodePort": 0}])
    settle(s, [webhooks, service])
    allocated = s.live(service)["spec"]
    injection = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]
    s.spoke.request("PATCH", path_of(webhooks) + "?fieldManager=injector", injection, "application/json-patch+json")
    for one in (webhooks, service):
        one["metadata"]["labels"] = {"release": "2"}
    settle(s, [webhooks, service])
    assert (s.live(webhooks)["webhooks"][0]["clientConfig"]["caBundle"], s.live(service)["spec"]) == ("Y2E=", allocated)


def test_15_immutable_job(s):
    settle(s, case(s, 15))
    uid, changed = (
        live(s, "batch/v1", "jobs", "migrate")["metadata"]["uid"],
        case(s, 15).replace("migrate:1", "migrate:2"),
    )
    for _ in range(2):
        assert "spec.template: field is immutable" in failure(s.plan_and_deploy({"app": changed}))
        assert live(s, "v1", "configmaps", "release")["data"] == {"image": "migrate:1"}
    failure(s.plan_and_deploy({"app": {"manifests": changed, "preflight": False}}))
    assert live(s, "v1", "configmaps", "release")["data"] == {"image": "migrate:2"}
    assert live(s, "batch/v1", "jobs", "migrate")["metadata"]["uid"] == uid
    settle(s, {"manifests": changed, "recreate": True})
    assert live(s, "batch/v1", "jobs", "migrate")["metadata"]["uid"] != uid


def role_binding(s, role):
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    return s.manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "a", roleRef=reference)


IMMUTABLE = {
    "role": lambda s: (role_binding(s, "view"), role_binding(s, "edit")),
    "secret-type": lambda s: (s.secret("a", key="1"), {**s.secret("a", key="1"), "type": "example.com/other"}),
    "frozen-map": lambda s: tuple({**s.config_map("a", key=value), "immutable": True} for value in "12"),
    "stateful-set": lambda s: tuple(s.deployment("a", kind="StatefulSet", serviceName=name) for name in "ab"),
    "headless": lambda s: (s.service("a"), s.service("a", clusterIP="None")),
}


@pytest.mark.parametrize("kind", IMMUTABLE)
def test_other_immutable_fields_fail_until_recreate(site, kind):
    before, after = IMMUTABLE[kind](site)
    settle(site, [before])
    uid = site.uid(before)
    assert "`recreate`" in failure(site.plan_and_deploy({"app": [after]}))
    assert site.uid(before) == uid
    settle(site, {"manifests": [after], "recreate": True})
    assert site.uid(before) != uid


def test_recreate_deletes_nothing_for_an_invalid_manifest_or_a_claim(site):
    def claim(mode):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        return site.manifest("v1", "PersistentVolumeClaim", "disk", spec=spec)

    before = [site.job("a", suspend=True), claim("ReadWriteOnce")]
    settle(site, before)
    uids = list(map(site.uid, before))
    after = [site.job("a", "migrate:2", suspend=True, parallelism=-1), claim("ReadWriteMany")]
    message = failure(site.deploy({"app": {"manifests": after, "recreate": True, "preflight": False}}))
    assert "spec.parallelism" in message and "`delete_data`" in message
    assert list(map(site.uid, before)) == uids


def test_18_switch_to_recreate(s):
    settle(s, case(s, 18).replace("  strategy: {type: Recreate}\n", ""))
    uid = live(s, "apps/v1", "deployments", "web")["metadata"]["uid"]
    settle(s, case(s, 18))
    web = live(s, "apps/v1", "deployments", "web")
    assert (web["spec"]["strategy"], web["metadata"]["uid"]) == ({"type": "Recreate"}, uid)


def with_container(s, volumes=None, **fields):
    web = s.deployment("a")
    web["spec"]["template"]["spec"]["containers"][0] |= fields
    web["spec"]["template"]["spec"] |= {"volumes": volumes} if volumes else {}
    return web


def container(live):
    return live["spec"]["template"]["spec"]["containers"][0]


FROM_POD = {"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}
SWITCHES = {
    "on-delete": lambda s: (
        s.deployment("a", kind="StatefulSet"),
        s.deployment("a", kind="StatefulSet", updateStrategy={"type": "OnDelete"}),
        lambda live: live["spec"]["updateStrategy"] == {"type": "OnDelete"},
    ),
    "service-type": lambda s: (
        s.service("a", type="NodePort", sessionAffinity="ClientIP"),
        s.service("a", type="ClusterIP", sessionAffinity="None"),
        lambda live: "nodePort" not in live["spec"]["ports"][0],
    ),
    "probe": lambda s: (
        with_container(s, livenessProbe={"httpGet": {"port": 80}}),
        with_container(s, livenessProbe={"exec": {"command": ["true"]}}),
        lambda live: "httpGet" not in container(live)["livenessProbe"],
    ),
    "env": lambda s: (
        with_container(s, env=[{"name": "A", "value": "1"}]),
        with_container(s, env=[{"name": "A", **FROM_POD}]),
        lambda live: container(live)["env"] == [{"name": "A", **FROM_POD}],
    ),
    "volume": lambda s: (
        with_container(s, volumes=[{"name": "v"}]),
        with_container(s, volumes=[{"name": "v", "configMap": {"name": "c"}}]),
        lambda live: "emptyDir" not in live["spec"]["template"]["spec"]["volumes"][0],
    ),
}


@pytest.mark.parametrize("creator", ["us", "kubectl-create", "helm"])
@pytest.mark.parametrize("switch", SWITCHES)
def test_other_switches_between_exclusive_fields(site, switch, creator):
    before, after, has_switched = SWITCHES[switch](site)
    settle(site, [before]) if creator == "us" else site.make(before, creator)
    uid = site.uid(before)
    settle(site, [after])
    assert has_switched(site.live(after))
    assert site.uid(after) == uid


def test_20_hand_added_field(s):
    s.spoke.kubectl("apply", "-f", "-", stdin=case(s, 20))
    settle(s, case(s, 20))
    s.spoke.kubectl("-n", f"{s.namespace}-case", "set", "env", "deployment/web", "DEBUG=1")
    changed = case(s, 20).replace("            - {name: OLD, value: b}\n", "")
    plan = s.deploy({"app": changed}, check=True, diff=True)
    assert plan["diff"] == settle(s, changed)["diff"]
    assert container(live(s, "apps/v1", "deployments", "web"))["env"] == [{"name": "KEEP", "value": "a"}]
    assert not any(word in json.dumps(plan["diff"]) for word in ("managedFields", "status", "hubspoke", "ownerRef"))


@pytest.mark.parametrize("creator", [("apply",), ("apply", "--server-side"), ("create",)], ids=" ".join)
def test_adoption_drops_what_kubectl_wrote_and_the_manifest_lacks(site, creator):
    desired = with_container(site, env=[{"name": "KEEP", "value": "a"}], ports=[{"containerPort": 80}])
    old = copy.deepcopy(desired)
    container(old)["env"].append({"name": "OLD", "value": "b"})
    container(old)["ports"].append({"containerPort": 81})
    old["spec"]["template"]["spec"]["containers"].append({"name": "extra", "image": "extra"})
    site.spoke.kubectl(*creator, "-f", "-", stdin=json.dumps(old))
    settle(site, [desired])
    (only,) = site.live(desired)["spec"]["template"]["spec"]["containers"]
    assert (only["env"], [port["containerPort"] for port in only["ports"]]) == (container(desired)["env"], [80])
