"""`recreate` replaces an object, and neither its data nor its pods."""

import pytest

from support.applying import case, container, settle, with_env
from support.kubelet import kubelet
from support.site import failure, ok, path_of
from support.waiting import eventually


def items(site, plural):
    return site.spoke.items(f"/api/v1/namespaces/{site.namespace}/{plural}")


def uids(site, *plurals):
    found = (one["metadata"] for plural in plurals for one in items(site, plural))
    return {one["name"]: one["uid"] for one in found if "deletionTimestamp" not in one}


def await_owner(site, plural, uid, count):
    def owners():
        return [owner["uid"] for one in items(site, plural) for owner in one["metadata"].get("ownerReferences", [])]

    eventually(lambda: owners() == [uid] * count)


def test_21_recreate_keeps_claims(site):
    db = site.deployment("db", kind="StatefulSet")
    with kubelet(site.namespace, site.spoke):
        ok(site.deploy({"app": case(site, 21)}))
        await_owner(site, "persistentvolumeclaims", old := site.uid(db), 2)
        await_owner(site, "pods", old, 2)
        before, claims = uids(site, "pods", "persistentvolumeclaims"), uids(site, "persistentvolumeclaims")
        settle(site, case(site, 21).replace("1Gi", "2Gi"), recreate=True)
        assert site.uid(db) != old
        await_owner(site, "pods", site.uid(db), 2)
        await_owner(site, "persistentvolumeclaims", site.uid(db), 2)
        assert uids(site, "pods", "persistentvolumeclaims") == before

        # Pods that the new selector misses must make way, since they hold the names.
        result = settle(site, case(site, 21).replace("app: db", "app: other"), recreate=True)
        await_owner(site, "pods", site.uid(db), 2)
    assert "replaces them all at once" in result["warnings"][0]
    assert uids(site, "persistentvolumeclaims") == claims


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("is_killed", [False, True], ids=["whole", "killed"])
def test_a_scaled_and_restarted_workload_keeps_its_pods(site, kind, is_killed):
    web = site.deployment("web", kind=kind, **{"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {})
    web["metadata"]["annotations"] = {"argocd.argoproj.io/sync-options": "Force=true"}
    web["spec"]["template"]["metadata"]["labels"]["tier"] = "front"
    restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2024-01-01T00:00:00Z"}}}
    restarted = {**web["spec"]["template"], "metadata": web["spec"]["template"]["metadata"] | restart["metadata"]}
    site.make({**web, "spec": {**web["spec"], "replicas": 3, "template": restarted}}, "kubectl-create")
    ok(site.deploy({"app": [web]}))
    eventually(lambda: site.live(web)["status"].get("updatedReplicas") == 3)
    pods, old = uids(site, "pods"), site.uid(web)

    web["spec"]["selector"]["matchLabels"]["tier"] = "front"
    if is_killed:  # all that such a run has done to the spoke
        site.spoke.request("DELETE", path_of(web), {"propagationPolicy": "Orphan"})
        eventually(lambda: site.live(web) is None)
    ok(site.plan_and_deploy({"app": [web]}))
    web["metadata"]["labels"] = {"release": "next"}
    settle(site, [web])
    eventually(lambda: site.live(web)["status"].get("updatedReplicas") == 3)
    assert (site.uid(web) != old, site.live(web)["spec"]["replicas"], uids(site, "pods")) == (True, 3, pods)


def test_a_secret_with_keys_of_others_holds_data(site):
    site.make(site.secret("a", theirs="1"))
    changed = {**site.secret("a", ours="2"), "type": "example.com/other"}
    assert "`delete_data`" in failure(site.plan_and_deploy({"app": {"manifests": [changed], "recreate": True}}))
    assert list(site.live(changed)["data"]) == ["theirs"]


def test_a_job_with_repeats_is_recreated_too(site):
    jobs = [with_env(site.job("a", image, suspend=True), "A=1", "A=$(A)") for image in ("migrate:1", "migrate:2")]
    for job in jobs:
        settle(site, [job], recreate=True)
    assert container(site.live(jobs[1])).items() >= container(jobs[1]).items()


def test_a_recreated_custom_resource_leaves_what_it_owns(site):
    crd, child = site.crd(), site.config_map("child")
    size = {"type": "integer", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]}
    spec = {"type": "object", "properties": {"size": size}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"spec": spec}
    first, second = site.widget("a", size=1), site.widget("a", size=2)
    settle(site, [crd, first], recreate=True)
    owner = {"apiVersion": first["apiVersion"], "kind": "Widget", "name": "a", "uid": site.uid(first)}
    child["metadata"]["ownerReferences"] = [owner]
    site.make(child)
    settle(site, [crd, second], recreate=True)
    assert site.uid(second) != owner["uid"]
    assert "ownerReferences" not in site.live(child)["metadata"]
