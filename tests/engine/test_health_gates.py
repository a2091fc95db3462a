"""Health that gates a rollout, and the cause that a failed wait names. The tests stand in for scheduler and kubelet."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.kubelet import kubelet
from support.site import failure, in_wave, ok
from support.waiting import eventually

KINDS = ("Deployment", "StatefulSet", "Job")


def workloads(site):
    return [site.job("job") if kind == "Job" else site.deployment(kind.lower(), kind=kind) for kind in KINDS]


def pods(site):
    return site.spoke.items(f"/api/v1/namespaces/{site.namespace}/pods")


def set_status(site, app, status):
    def find():
        return next((one for one in pods(site) if one["metadata"]["labels"]["app"] == app), None)

    eventually(find)
    name = find()["metadata"]["name"]
    site.spoke.patch(f"/api/v1/namespaces/{site.namespace}/pods/{name}/status", {"status": status})


def waiting(reason, message):
    container = {"name": "main", "image": "web:1", "imageID": "", "ready": False, "restartCount": 0}
    return {"containerStatuses": [{**container, "state": {"waiting": {"reason": reason, "message": message}}}]}


def causes(site, works, **options):
    result = site.deploy(works, **{"wait": "healthy", "wait_timeout": 0, **options})
    return {one["object"].partition(" ")[0]: one["text"] for one in result.get("failures", ())}


@pytest.fixture
def node(site):
    """So that a DaemonSet wants a pod."""
    site.spoke.create("/api/v1/nodes", {"metadata": {"name": site.namespace, "labels": {"test": site.namespace}}})
    yield {"nodeSelector": {"test": site.namespace}, "tolerations": [{"operator": "Exists"}]}
    site.spoke.delete(f"/api/v1/nodes/{site.namespace}")


def test_a_quota_is_named_for_every_kind_and_stays_out_of_the_status(site, node):
    quota = site.manifest("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}})
    site.make(quota)
    eventually(lambda: site.live(quota)["status"].get("used"))
    daemons = site.deployment("daemons", kind="DaemonSet", template=site.pod_template("daemons", **node))
    works = {"app": [*workloads(site), daemons]}
    expected = "its pods are refused: exceeded quota: none, requested: pods=1"
    eventually(lambda: [expected in text for text in causes(site, works).values()] == [True] * 4)
    assert "exceeded" not in json.dumps(site.work("app")["status"])
    ok(site.deploy(works))
    with site.hub.recording() as hub, site.spoke.recording() as spoke:
        ok(site.deploy(works))
    assert hub.writes + spoke.writes == []
    assert [one.uri for one in spoke.requests if "/pods" in one.uri or "/events" in one.uri] == []


def test_pods_tell_why_they_do_not_run(site):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    works = {"app": workloads(site)}
    works["app"][1]["spec"]["template"]["spec"]["volumes"] = volumes
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    site.make(site.manifest("v1", "PersistentVolumeClaim", "data", spec=size))
    ok(site.deploy(works))
    unschedulable = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
    set_status(site, "deployment", waiting("ImagePullBackOff", "web:1: not found"))
    set_status(site, "statefulset", {"conditions": [unschedulable]})
    set_status(site, "job", waiting("CreateContainerConfigError", 'secret "db" not found'))
    told = causes(site, works)
    assert told["Deployment"].endswith("image web:1 cannot be pulled (ImagePullBackOff): not found")
    assert told["StatefulSet"].endswith("it cannot be scheduled: 0/3 nodes are available; claim data is not bound")
    assert told["Job"].endswith('(CreateContainerConfigError): secret "db" not found')

    rights = [{"apiGroups": ["apps", "batch", "work.open-cluster-management.io"], "resources": ["*"], "verbs": ["*"]}]
    rights += [{"apiGroups": [""], "resources": ["namespaces", "configmaps"], "verbs": ["get"]}]
    rbac, name = "/apis/rbac.authorization.k8s.io/v1", {"name": site.namespace}
    site.spoke.create(f"{rbac}/clusterroles", {"metadata": name, "rules": rights})
    binding = {"roleRef": {"kind": "ClusterRole", **name}, "subjects": [{"kind": "User", **name}]}
    site.spoke.create(f"{rbac}/clusterrolebindings", {"metadata": name, **binding})
    blind = {**site.spoke.options, "impersonate_user": site.namespace}
    message = failure(site.call("work_status", spoke=blind, wait="healthy", wait_timeout=0))
    assert f"Deployment {site.namespace}/deployment: 0 of 1 replicas are ready\n" in message


@pytest.mark.parametrize("gate", ["wave", "depends_on"])
def test_the_cause_is_named_when_a_workload_only_holds_others_up(site, gate):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    site.spoke.patch(f"/api/v1/namespaces/{site.namespace}", {"metadata": {"labels": labels}})
    web, late = site.deployment("web"), [in_wave(1, site.config_map(name)) for name in "ab"]
    works = (
        {"app": [web, *late]} if gate == "wave" else {"web": [web], "app": {"manifests": late, "depends_on": ["web"]}}
    )
    expected = f"; Deployment {site.namespace}/web: its pods are refused: violates PodSecurity"
    eventually(lambda: failure(site.deploy(works, wait_timeout=0)).count(expected) == 1)


def test_workloads_that_roll_out_by_hand_are_healthy_only_with_ready_pods(site, node):
    def works(image, **paused):
        by_hand = {"updateStrategy": {"type": "OnDelete"}}
        daemons = site.pod_template("daemons", image, **node)
        controller = {"template": site.pod_template("old")}
        return {
            "app": [
                site.deployment("db", image, "StatefulSet", replicas=3, **by_hand),
                site.deployment("daemons", kind="DaemonSet", template=daemons, **by_hand),
                site.manifest("v1", "ReplicationController", "old", spec=controller),
                site.deployment("web", **paused),
                site.deployment("off", replicas=0),
            ]
        }

    unready = ["DaemonSet", "Deployment", "ReplicationController", "StatefulSet"]
    eventually(lambda: [kind for kind, text in sorted(causes(site, works("v:1")).items()) if "0 of" in text] == unready)
    with kubelet(site.namespace, site.spoke):
        ok(site.deploy(works("v:1"), wait="healthy"))
    ok(site.deploy(works("v:2", paused=True), wait="healthy"))


def test_a_new_resource_is_given_time_for_its_first_status(site):
    slow, silent, late = site.widget("slow"), site.widget("silent"), in_wave(1, site.config_map("late"))
    works = {"app": [site.crd(), slow, silent, late]}
    assert "no controller has given it a status yet" in failure(site.deploy(works, wait_timeout=1))
    site.edit(slow, {"status": {"phase": "Error"}}, "operator", "/status")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(site.deploy, works, wait="healthy")
        eventually(lambda: site.status("app", "Healthy", 1)["message"] == "its phase is Error")
        assert site.live(late) is None
        site.edit(slow, {"status": {"phase": "Running"}}, "operator", "/status")
        ok(run.result())
    assert "status" not in site.live(silent)


def test_scripts_replace_the_conventions_and_yield_to_a_works_rules(site):
    group = f"{site.namespace}.example.com"
    scripts = {
        "_.example.com/_": "return {status = obj.spec.verdict, message = 'as asked'}",
        "ConfigMap": "return {status = obj.data.key}",
    }
    maps = [site.config_map(name, key="Healthy") for name in "abc"]

    def deploy(readiness, **settings):
        work = {"manifests": [site.crd(), site.widget("a", verdict=readiness), *maps], **settings}
        return site.deploy({"app": work}, wait="healthy", wait_timeout=5, _health_scripts=scripts)

    ok(deploy("Healthy"))
    with site.spoke.recording() as log:
        assert not ok(deploy("Healthy"))["changed"]
    assert len([one for one in log.requests if f"{site.namespace}/configmaps" in one.uri]) == 1
    assert failure(deploy("Degraded")) == f"cluster1: work app, Widget {site.namespace}/a: as asked"
    identifier = {"group": group, "resource": "widgets", "namespace": "*", "name": "*"}
    rule = {"type": "CEL", "condition": "Healthy", "celExpressions": ["true"]}
    ok(deploy("Degraded", manifest_configs=[{"resourceIdentifier": identifier, "conditionRules": [rule]}]))


def test_a_failed_job_is_explained_also_when_its_release_is_rolled_back(site):
    ok(site.deploy({"app": [site.config_map("a")]}, wait="healthy"))
    works = {"app": [site.job("job", backoffLimit=0), in_wave(1, site.config_map("a", key="new"))]}
    state = {"terminated": {"exitCode": 3, "reason": "Error", "message": "canary in the log"}}
    container = {**waiting("", "")["containerStatuses"][0], "state": state}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(site.deploy, works, wait="healthy", rollback=True)
        set_status(site, "job", {"phase": "Failed", "containerStatuses": [container]})
    assert failure(run.result()).count("container main ended with exit code 3 (Error)") == 1
    assert run.result()["rolled_back"]
    assert "canary" not in json.dumps(run.result())


def test_workloads_of_a_namespace_share_one_listing_and_keep_their_own_causes(site):
    names = ["one", "two", "three"]
    works = {"app": [site.deployment(name) for name in names]}
    ok(site.deploy(works))
    for name in names:
        set_status(site, name, waiting("CreateContainerConfigError", f'secret "{name}" not found'))
    with site.spoke.recording() as spoke:
        failures = site.deploy(works, wait="healthy", wait_timeout=0)["failures"]
    told = {one["object"].rpartition("/")[2]: one["text"] for one in failures}
    assert [f"pod {name}-" in told[name] and f'secret "{name}"' in told[name] for name in names] == [True] * 3
    assert len([one for one in spoke.requests if "/pods" in one.uri]) == 1
