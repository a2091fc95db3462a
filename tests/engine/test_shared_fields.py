"""Fields that a server, a controller, a person or an earlier deployer writes as well."""

import json

from support.applying import container, env, pod_spec, settle, with_env
from support.site import failure, ok, outcomes, path_of
from support.waiting import eventually


def apply_as(site, manifest, manager):
    path = f"{path_of(manifest)}?fieldManager={manager}&force=true"
    code, answer = site.spoke.request("PATCH", path, manifest, "application/apply-patch+yaml")
    assert code < 300, answer


def add_item(site, manifest, pointer, item, manager):
    patch = [{"op": "add", "path": f"{pointer}/-", "value": item}]
    path = f"{path_of(manifest)}?fieldManager={manager}"
    code, answer = site.spoke.request("PATCH", path, patch, "application/json-patch+json")
    assert code < 300, answer


def foreign_fields(site, **options):
    (work,) = ok(site.call("work_status", **options))["works"]
    return {(one["object"].split("/")[-1], one["manager"]): one["fields"] for one in work["foreign_fields"]}


def test_an_earlier_deployers_fields_go_at_adoption_and_no_pod_restarts_for_it(site):
    for name, pairs in (("same", ["KEEP=a"]), ("updated", ["KEEP=a", "OLD=b"])):
        site.make(with_env(site.deployment(name), *pairs), "helm")
    apply_as(site, with_env(site.deployment("applied"), "KEEP=a", "OLD=b"), "kustomize-controller")
    desired = [with_env(site.deployment(name), "KEEP=a") for name in ("same", "updated", "applied")]
    spec = site.live(desired[0])["spec"]
    plan = site.deploy({"app": desired}, check=True, diff=True)
    assert json.dumps(plan["diff"]).count("name: OLD") == 2
    settle(site, desired)
    assert [container(site.live(one))["env"] for one in desired] == [env("KEEP=a")] * 3
    assert (site.live(desired[0])["spec"], foreign_fields(site)) == (spec, {})


def test_later_writers_are_reverted_or_shown(site):
    web, settings = with_env(site.deployment("web"), "A=1"), site.config_map("settings", a="1", b="2")
    settle(site, [web, settings])
    pointer = "/spec/template/spec/containers/0/env"
    add_item(site, web, pointer, {"name": "DEBUG", "value": "1"}, "k9s")
    site.edit(settings, {"data": {"lens": "1"}}, "node-fetch")
    site.edit(settings, {"data": {"theirs": "canary"}}, "portal")
    apply_as(site, site.config_map("settings", b="2", later="3"), "helm")
    assert len(ok(site.call("work_status"))["works"][0]["drifted"]) == 2
    settings = site.config_map("settings", a="1")
    settle(site, [web, settings])
    assert container(site.live(web))["env"] == env("A=1")
    assert site.live(settings)["data"] == {"a": "1", "theirs": "canary", "later": "3"}
    assert foreign_fields(site) == {("settings", "helm"): ["data.later"], ("settings", "portal"): ["data.theirs"]}

    ok(site.plan_and_deploy({"app": [web, settings]}, field_managers=["known", "port*", "helm"]))
    assert (site.live(settings)["data"], foreign_fields(site)) == ({"a": "1"}, {})


def test_shared_objects_keep_what_the_manifest_does_not_mention(site):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.namespace}}
    account = site.manifest("v1", "ServiceAccount", "default", imagePullSecrets=[{"name": "ours"}])
    eventually(lambda: site.live(account))
    note = {"metadata": {"annotations": {"scheduler.alpha.kubernetes.io/node-selector": "pool=a"}}}
    site.edit(namespace, note, "kubectl-annotate")
    site.edit(account, {**note, "imagePullSecrets": [{"name": "theirs"}]}, "kubectl-patch")
    for ours in (["ours"], ["next"], []):
        account["imagePullSecrets"] = [{"name": name} for name in ours]
        settle(site, [namespace, account])
        assert [one["name"] for one in site.live(account)["imagePullSecrets"]] == [*ours, "theirs"]
    for one in (namespace, account):
        assert site.live(one)["metadata"]["annotations"].items() >= note["metadata"]["annotations"].items()


def test_lists_that_a_controller_adds_to_are_not_fought_over(site):
    def exists(key):
        return {"key": key, "operator": "Exists"}

    def manifests(*keys):
        hook = {"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"]}
        hook["clientConfig"] = {"service": {"name": "none", "namespace": site.namespace}}
        hook["namespaceSelector"] = {"matchExpressions": list(map(exists, keys))}
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        web, names = site.deployment("web"), [{"name": key} for key in keys]
        pod_spec(web)["tolerations"] = list(map(exists, keys))
        account = site.manifest("v1", "ServiceAccount", "a", imagePullSecrets=names, secrets=names)
        return [{**kind, "metadata": {"name": site.namespace}, "webhooks": [hook]}, web, account]

    def lists():
        found = [site.live(one) for one in (webhooks, web, account)]
        held = [found[0]["webhooks"][0]["namespaceSelector"]["matchExpressions"], pod_spec(found[1])["tolerations"]]
        held += [found[2]["imagePullSecrets"], found[2]["secrets"]]
        return [sorted(item.get("key") or item["name"] for item in items) for items in held]

    webhooks, web, account = manifests("a", "b")
    settle(site, [webhooks, web, account])
    add_item(site, webhooks, "/webhooks/0/namespaceSelector/matchExpressions", exists("x"), "enforcer")
    add_item(site, web, "/spec/template/spec/tolerations", exists("x"), "enforcer")
    for field in ("imagePullSecrets", "secrets"):
        add_item(site, account, f"/{field}", {"name": "x"}, "enforcer")
    assert set(outcomes(settle(site, manifests("a", "b"))).values()) == {"unchanged"}
    assert lists() == [["a", "b", "x"]] * 4
    assert foreign_fields(site)["web", "enforcer"] == ["spec.template.spec.tolerations"]

    add_item(site, web, "/spec/template/spec/tolerations", exists("by-hand"), "kubectl-edit")
    for keys in (["a", "c"], []):
        settle(site, manifests(*keys))
        assert lists() == [[*keys, "x"]] * 4


def test_a_dropped_field_goes_even_if_the_server_would_refill_it(site):
    web, service = site.deployment("web"), site.service("web", ipFamilyPolicy="PreferDualStack")
    pod_spec(web)["serviceAccountName"] = "privileged"
    settle(site, [web, service])
    settle(site, [site.deployment("web"), site.service("web")])
    assert not pod_spec(site.live(web)).keys() & {"serviceAccountName", "serviceAccount"}
    assert site.live(service)["spec"]["ipFamilyPolicy"] == "SingleStack"


def test_a_service_that_would_stay_headless_is_not_green(site):
    settle(site, [site.service("a", clusterIP="None")])
    assert "`recreate`" in failure(site.plan_and_deploy({"app": [site.service("a")]}))
    settle(site, [site.service("a")], recreate=True)
    assert site.live(site.service("a"))["spec"]["clusterIP"] != "None"


def test_what_a_cluster_chooses_once_can_leave_the_manifest(site):
    def claim(**spec):
        spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return site.manifest("v1", "PersistentVolumeClaim", "disk", spec=spec)

    settle(site, [claim(storageClassName="fast", volumeName="one")])
    assert "spec.storageClassName" in settle(site, [claim()])["warnings"][0]
    assert site.live(claim())["spec"].items() >= {"storageClassName": "fast", "volumeName": "one"}.items()
