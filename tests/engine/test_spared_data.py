"""A claim that is spared keeps the Secrets that open its data."""

import pytest

from support.applying import case, container, pod_spec
from support.charts import Controller
from support.site import ok, outcomes

CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def claim(site, name="data"):
    return site.manifest("v1", "PersistentVolumeClaim", name, spec=CLAIM_SPEC)


def database(site, secret="login"):
    workload = site.deployment("db", replicas=0)
    pod_spec(workload)["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    container(workload)["envFrom"] = [{"secretRef": {"name": secret}}]
    return workload


def test_37_a_reinstall_finds_the_password_of_the_spared_claim(site, tmp_path, monkeypatch):
    controller, secret = Controller(site, tmp_path, monkeypatch), site.secret("db")
    work = {"helm": {"chart_ref": controller.chart(case(site, 37))}}
    ok(controller.deploy(work))
    before = site.live(secret)["data"]
    assert outcomes(ok(site.undeploy()))["Secret/db"] == "kept"
    ok(controller.deploy(work))
    assert site.live(secret)["data"] == before


def test_a_dropped_stateful_set_leaves_the_secrets_that_its_pods_read(site):
    templates = [{"metadata": {"name": "data"}, "spec": CLAIM_SPEC}]
    workload = site.deployment("db", kind="StatefulSet", replicas=0, volumeClaimTemplates=templates)
    container(workload)["env"] = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "env", "key": "key"}}}]
    container(workload)["envFrom"] = [{"secretRef": {"name": "env-from"}}]
    pod_spec(workload)["volumes"] = [{"name": "keys", "projected": {"sources": [{"secret": {"name": "projected"}}]}}]
    pod_spec(workload)["imagePullSecrets"] = [{"name": "pull"}]
    secrets = {name: site.secret(name, key="value") for name in ("env", "env-from", "projected", "pull", "other")}
    ok(site.deploy({"app": [workload, *secrets.values()]}))
    site.make(claim(site, "data-db-0"))
    ok(site.plan_and_deploy({"app": [site.config_map("rest")]}))
    site.assert_settled({"app": [site.config_map("rest")]})
    assert [name for name, one in secrets.items() if site.live(one)] == ["env", "env-from", "projected"]
    assert not site.live(workload)


@pytest.mark.parametrize("delete_data", [False, True])
def test_a_secret_of_another_work_shares_the_fate_of_the_claim(site, delete_data):
    login = site.secret("login", key="value")
    works = {"a": [login], "b": {"manifests": [claim(site), database(site)], "delete_data": delete_data}}
    ok(site.deploy(works))
    ok(site.undeploy())
    assert (bool(site.live(claim(site))), bool(site.live(login))) == (not delete_data, not delete_data)


def test_a_replaced_secret_is_pruned_and_one_that_is_still_read_is_not(site):
    first, second = site.secret("first", key="1"), site.secret("second", key="2")
    ok(site.deploy({"app": [claim(site), first, database(site, "first")]}))
    ok(site.deploy({"app": [claim(site), second, database(site, "second")]}))
    ok(site.deploy({"app": [claim(site), database(site, "second")]}))
    assert (site.live(first), site.owners(second)) == (None, [])


def test_a_bound_claim_whose_workload_went_earlier_keeps_the_secrets_that_leave_with_it(site):
    login, data = site.secret("login", key="value"), claim(site)
    volume = site.manifest("v1", "PersistentVolume", site.namespace)
    del volume["metadata"]["namespace"]
    volume["spec"] = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    site.make(volume | {"spec": volume["spec"] | {"claimRef": data["metadata"]}})
    data["spec"] = {**CLAIM_SPEC, "volumeName": site.namespace}
    ok(site.deploy({"app": [data, login]}))
    site.edit(data, {"status": {"phase": "Bound"}}, subresource="/status")
    ok(site.undeploy())
    assert site.owners(login) == []
