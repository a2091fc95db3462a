"""A removal is not left stuck, and does not break what stays."""

import pytest

from support.applying import case, container, pod_spec
from support.charts import Controller, as_hook
from support.kubelet import kubelet
from support.site import failure, in_wave, ok, works_path
from support.waiting import eventually


def argo_hook(manifest, event):
    manifest["metadata"]["annotations"] = {"argocd.argoproj.io/hook": event}
    return manifest


def with_account(job):
    pod_spec(job)["serviceAccountName"] = "app"
    return job


def test_45_no_delete_hook_runs_for_a_chart_that_was_never_installed(site, tmp_path, monkeypatch):
    controller, farewell = Controller(site, tmp_path, monkeypatch), as_hook(site.config_map("bye"), "post-delete")
    chart = controller.chart(case(site, 45).replace("setup:1", "crash:1"), farewell)
    with kubelet(site.namespace, site.spoke):
        assert "the pre-install hook failed" in failure(controller.deploy({"helm": {"chart_ref": chart}}))
    ok(site.undeploy())
    assert (site.work("app"), site.live(site.job("tidy")), site.live(farewell)) == (None, None, None)


def test_half_an_install_runs_the_delete_hooks_that_can_start(site):
    tidy, farewell = (
        argo_hook(with_account(site.job("tidy")), "PreDelete"),
        argo_hook(site.config_map("bye"), "PostDelete"),
    )
    made, account = site.config_map("made"), in_wave(1, site.manifest("v1", "ServiceAccount", "app"))
    made["metadata"]["finalizers"] = ["example.com/slow"]
    ok(site.deploy({"app": [made, site.deployment("web"), account, tidy, farewell]}, wait="none"))
    ok(site.undeploy(wait="none"))
    site.edit(made, {"metadata": {"finalizers": None}})
    ok(site.undeploy())
    assert (site.work("app"), site.live(tidy), bool(site.live(farewell))) == (None, None, True)


def test_an_operator_stays_while_another_work_lists_its_instances(site):
    operator, instances = site.deployment("operator", replicas=0), {"queue": [site.widget("queue")]}
    ok(site.deploy({"operator": [site.crd(), operator], **instances}))
    assert "which work queue lists" in failure(site.plan_and_deploy(instances))
    assert site.live(operator)
    ok(site.deploy({}))
    assert (site.live(operator), site.work("operator")) == (None, None)


def test_an_operator_that_has_a_successor_goes(site):
    old, new = (site.deployment(name, replicas=0) for name in ("old", "new"))
    ok(site.deploy({"old": [site.crd(), old], "queue": [site.widget("queue")]}))
    ok(site.deploy({"new": [site.crd(), new], "queue": [site.widget("queue")]}))
    assert not site.live(old)


@pytest.mark.parametrize(("port", "is_pruned"), [(8080, True), (9090, False)])
def test_a_renamed_workload_gets_the_host_port_of_the_old_one(site, port, is_pruned):
    def listening(name, number):
        workload = site.deployment(name)
        container(workload)["ports"] = [{"containerPort": 80, "hostPort": number}]
        return workload

    old, settings = listening("old", 8080), site.config_map("settings")
    ok(site.deploy({"app": [old, settings]}))
    ok(site.deploy({"app": [listening("new", port), in_wave(1, site.config_map("later"))]}, wait="none"))
    eventually(lambda: site.spoke.items(f"/api/v1/namespaces/{site.namespace}/pods?labelSelector=app%3Dnew"))
    ok(site.apply())
    assert (site.live(old) is None, site.owners(settings)) == (is_pruned, ["app"])


def test_deleting_one_part_of_a_split_work_removes_nothing(site):
    manifests = [site.config_map(name, text="x" * 4000) for name in "ab"]
    works = {"big": {"manifests": manifests, "size_limit": 5000}}
    ok(site.deploy(works))
    uids = list(map(site.uid, manifests))
    site.delete_work("big")
    assert "only its part big was deleted" in failure(site.apply())
    ok(site.deploy(works))
    assert list(map(site.uid, manifests)) == uids
    site.delete_work("big")
    site.delete_work("big.part-2")
    ok(site.apply())
    assert (list(map(site.live, manifests)), site.hub.items(works_path(site.cluster))) == ([None, None], [])
