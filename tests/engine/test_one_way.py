"""Fields that move only one way stay as they are, and hold up nothing else."""

import pytest
import yaml

from support.applying import case, container
from support.charts import Controller
from support.kubelet import kubelet
from support.site import CRDS, failure, ok, outcomes, path_of
from support.waiting import eventually


def manifests_of(site, number):
    found = list(yaml.safe_load_all(case(site, number)))
    for one in found:
        if one["kind"] not in ("StorageClass", "CustomResourceDefinition"):
            one["metadata"]["namespace"] = site.namespace
    return found


def told(result):
    return "\n".join(result["warnings"])


def bind(site, claim):
    spec = {
        "storageClassName": site.namespace,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": site.namespace},
        "claimRef": {"namespace": site.namespace, "name": claim["metadata"]["name"]},
    }
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": site.namespace}, "spec": spec}
    site.make(volume)
    site.edit(claim, {"spec": {"volumeName": site.namespace}}, "binder")
    eventually(lambda: site.live(claim)["status"]["phase"] == "Bound")


def size(claim):
    return claim["spec"]["resources"]["requests"]["storage"]


def test_a_claim_that_grew_stays_in_a_rollback_and_in_an_upgrade(site):
    first, second = manifests_of(site, 35), manifests_of(site, 35)
    _, claim, config = first
    ok(site.deploy({"app": first}))
    bind(site, claim)
    second[1]["spec"]["resources"]["requests"]["storage"], second[2]["data"]["version"] = "2Gi", "two"
    ok(site.deploy({"app": second}))
    site.edit(claim, {"status": {"capacity": {"storage": "2Gi"}}}, "resizer", "/status")

    plan, result = ok(site.roll_back(check=True)), ok(site.roll_back())
    assert outcomes(plan) == outcomes(result)
    assert outcomes(result)["PersistentVolumeClaim/data"] == "kept"
    assert "spec.resources.requests.storage cannot shrink, so it stays at 2Gi" in told(result)
    assert (size(site.live(claim)), site.live(config)["data"]) == ("2Gi", {"version": "one"})
    site.assert_settled({"app": first})

    site.edit(claim, {"spec": {"resources": {"requests": {"storage": "5Gi"}}}}, "autoresizer")
    site.edit(claim, {"status": {"capacity": {"storage": "5Gi"}}}, "resizer", "/status")
    claim["metadata"]["labels"], config["data"]["version"] = {"tier": "db"}, "three"
    assert "stays at 5Gi" in told(ok(site.plan_and_deploy({"app": first})))
    assert (site.live(claim)["metadata"]["labels"], site.live(config)["data"]) == ({"tier": "db"}, {"version": "three"})
    site.assert_settled({"app": first})


def test_a_crd_loses_no_field_in_a_rollback_and_no_used_field_in_an_upgrade(site):
    def crd(*fields):
        (made,) = manifests_of(site, 34)
        schema = made["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        schema["properties"]["spec"]["properties"] = {name: {"type": "string"} for name in fields}
        return made

    def fields():
        version = site.live(crd())["spec"]["versions"][0]
        return sorted(version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])

    tank = site.manifest(f"{site.namespace}.example.com/v1", "Tank", "one", spec={"backup": "nightly"})
    ok(site.deploy({"app": [crd("size")]}))
    ok(site.deploy({"app": [crd("size", "backup", "spare")]}))
    path = path_of(tank).rpartition("/")[0] + "?fieldValidation=Strict"
    eventually(lambda: site.spoke.request("POST", path, tank)[0] == 201)
    ok(site.roll_back(wait="none"))
    assert fields() == ["backup", "size", "spare"]
    site.assert_settled({"app": [crd("size")]})

    works = {"app": [crd("size", "colour")]}
    assert "drops v1.spec.backup, which stays" in told(ok(site.plan_and_deploy(works)))
    assert fields() == ["backup", "colour", "size"]
    site.edit(tank, {"metadata": {"labels": {"touched": "yes"}}})
    assert site.live(tank)["spec"] == {"backup": "nightly"}
    site.assert_settled(works)


def test_a_field_of_a_charts_crd_outlives_a_rollback_and_a_redeploy(site, tmp_path, monkeypatch):
    controller, later = Controller(site, tmp_path, monkeypatch), case(site, 34)

    def deploy(crd, **options):
        made_up = site.secret("key", token="{{ randAlphaNum 20 }}")  # no two renders are equal
        return controller.deploy({"helm": controller.chart(made_up, crds=[crd])}, **options)

    ok(deploy(later.replace("backup: {type: string}", "")))
    ok(deploy(later))
    tank = site.manifest(f"{site.namespace}.example.com/v1", "Tank", "one", spec={"backup": "nightly"})
    path = path_of(tank).rpartition("/")[0] + "?fieldValidation=Strict"
    eventually(lambda: site.spoke.request("POST", path, tank)[0] == 201)
    ok(site.roll_back())
    site.edit(tank, {"metadata": {"labels": {"touched": "yes"}}})
    assert "work app is held back" in failure(deploy(later))
    ok(deploy(later, redeploy=True))
    assert site.live(tank)["spec"] == {"backup": "nightly"}


def test_a_rollback_keeps_a_crds_versions_and_where_it_stores(site):
    first = {"app": [site.crd(), site.config_map("a", key="one")]}
    ok(site.deploy(first))
    ok(site.deploy({"app": [site.crd(("v2", "v1")), site.config_map("a", key="two")]}))
    assert "stay as wide as they are" in told(ok(site.roll_back()))
    versions = site.spoke.get(f"{CRDS}/{site.crd()['metadata']['name']}")["spec"]["versions"]
    assert {one["name"]: one["storage"] for one in versions} == {"v1": False, "v2": True}
    assert site.live(site.config_map("a"))["data"] == {"key": "one"}
    site.assert_settled(first)


def test_all_but_the_immutable_fields_go_back(site):
    def works(number, **options):
        web = site.deployment("web", f"web:{number}")
        web["spec"]["selector"]["matchLabels"] = web["spec"]["template"]["metadata"]["labels"] = {"app": f"v{number}"}
        frozen = {"immutable": True} if number == 2 else {}
        secret = site.secret("login", password=f"canary-{number}") | frozen
        return {"app": {"manifests": [web, secret, site.config_map("same") | frozen], **options}}

    web, secret, config = works(1)["app"]["manifests"]
    ok(site.deploy(works(1)))
    ok(site.deploy(works(2, recreate=True)))
    plan, result = ok(site.roll_back(check=True)), ok(site.roll_back())
    expected = {"Deployment/web": "configured", "Secret/login": "kept", "ConfigMap/same": "kept"}
    assert outcomes(plan) == outcomes(result) == expected
    assert container(site.live(web))["image"].endswith("web:1")
    assert "spec.selector.matchLabels.app cannot go back" in told(result)
    assert "data.password cannot go back" in told(result)
    assert "canary" not in str(result)
    assert [site.live(one)["immutable"] for one in (secret, config)] == [True, True]
    site.assert_settled(works(1))
    assert "set `recreate`" in failure(site.deploy(works(3)))


def test_a_size_that_a_custom_resource_cannot_lower_stays(site):
    crd = site.crd()
    rule = {"type": "integer", "minimum": 1, "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]}
    spec = {"type": "object", "properties": {"size": rule, "image": {"type": "string"}}}
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    widget = site.widget("db", size=1, image="one")
    ok(site.deploy({"app": [crd, widget]}))
    site.edit(widget, {"spec": {"size": 3}}, "autoscaler")
    ok(site.plan_and_deploy({"app": [crd, site.widget("db", size=1, image="two")]}))
    assert site.live(widget)["spec"] == {"size": 3, "image": "two"}
    assert "spec.size" in failure(site.deploy({"app": [crd, site.widget("db", size=0, image="two")]}))


@pytest.mark.parametrize("way", ["rollback", "upgrade"])
def test_a_stateful_sets_pod_that_never_served_is_replaced(site, way):
    def works(image):
        (made,) = manifests_of(site, 43)
        container(made)["image"] = image
        return {"app": [made]}

    def image():
        pod = site.live(site.manifest("v1", "Pod", "db-0"))
        return pod and pod["spec"]["containers"][0]["image"]

    with kubelet(site.namespace, site.spoke):
        ok(site.deploy(works("db:1"), wait="healthy"))
        ok(site.deploy(works("db:never")))
        eventually(lambda: image() == "db:never")
        result = site.roll_back(wait="healthy") if way == "rollback" else site.deploy(works("db:3"), wait="healthy")
    assert "pod db-0 is deleted" in told(ok(result))
    assert image() == {"rollback": "db:1", "upgrade": "db:3"}[way]
    site.assert_settled(works(image()))


def test_an_automatic_rollback_of_a_stuck_stateful_set_ends_healthy(site):
    (first,), (second,) = manifests_of(site, 43), manifests_of(site, 43)
    container(second)["image"] = "db:never"
    with kubelet(site.namespace, site.spoke):
        ok(site.deploy({"app": [first]}, wait="healthy"))
        result = site.deploy({"app": [second]}, wait="healthy", wait_timeout=5, rollback=True)
    assert "rolled back app" in failure(result)
    assert site.live(site.manifest("v1", "Pod", "db-0"))["spec"]["containers"][0]["image"] == container(first)["image"]
    assert site.status("app", "Healthy")["status"] == "True"


def test_a_claim_template_that_grew_stays(site):
    def db(image, storage):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}}
        templates = [{"metadata": {"name": "data"}, "spec": spec}]
        return site.deployment("db", image, "StatefulSet", replicas=0, volumeClaimTemplates=templates)

    ok(site.deploy({"app": [db("db:1", "1Gi")]}))
    assert "stays at 1Gi" in told(ok(site.plan_and_deploy({"app": [db("db:2", "1000M")]})))
    live = site.live(db("", ""))
    assert (container(live)["image"][-4:], size(live["spec"]["volumeClaimTemplates"][0])) == ("db:2", "1Gi")
    site.assert_settled({"app": [db("db:2", "1000M")]})


def test_an_object_that_a_policy_refuses_fails_alone_in_a_rollback(site):
    def works(value):
        return {"app": [site.config_map("a", key=value), site.service("web", type=value)]}

    quota = site.manifest("v1", "ResourceQuota", "none", spec={"hard": {"services.nodeports": "0"}})
    ok(site.deploy(works("NodePort")))
    ok(site.deploy(works("ClusterIP")))
    site.make(quota)
    eventually(lambda: site.live(quota)["status"].get("used"))
    assert "exceeded quota" in failure(site.roll_back())
    assert site.live(site.config_map("a"))["data"] == {"key": "NodePort"}
