"""The values of Secrets stay out of the works on the hub."""

import base64
import itertools
import json
import re

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support import klusterlet
from support.canaries import assert_clean, encoded
from support.charts import KEPT_PASSWORD, as_hook
from support.kubelet import kubelet
from support.proxy import Answer, AtWrite, DropReply, FaultProxy, Reset
from support.site import LEASE, facts_of, failure, ok, outcomes, works_path

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def password(site, name="db"):
    return base64.b64decode(site.live(site.secret(name))["data"]["password"]).decode()


def release(site, value, **options):
    return {"app": {"manifests": [site.secret("db", password=f"canary-{value}"), site.config_map("a")], **options}}


def works(site):
    return site.hub.items(works_path(site.cluster))


def test_the_ladder_of_an_externalized_work(any_site):
    site = any_site
    secret = site.secret("db", password="canary-1") | {"type": "Opaque"}
    secret["metadata"] |= {"labels": {"team": "shop"}, "annotations": {LAST_APPLIED: "canary-0", "helm.sh/x": "y"}}
    ok(site.plan_and_deploy({"app": [secret]}))
    (stub,) = site.work("app")["spec"]["workload"]["manifests"]
    assert (stub["type"], stub["metadata"]["labels"], list(stub["data"])) == ("Opaque", {"team": "shop"}, ["password"])
    assert site.live(secret)["metadata"]["annotations"] == secret["metadata"]["annotations"]
    assert_clean(works(site))
    site.assert_settled({"app": [secret]})
    assert not ok(site.publish({"app": [secret]}))["changed"]

    ok(site.plan_and_deploy(release(site, 2)))
    site.edit(secret, {"data": {"password": encoded("by hand")}})
    ok(site.apply())
    assert (password(site), len(site.values())) == ("canary-2", 1)
    assert_clean(works(site))
    ok(site.undeploy())
    assert site.hub.items("/api/v1/namespaces/cluster1/secrets") == []


def test_nothing_in_a_work_confirms_a_guess(site, controller):
    """Whatever is made from the values alone is the same each time, and differs for other values."""
    web = site.deployment("web")
    web["spec"]["template"]["spec"]["volumes"] = [{"name": "db", "secret": {"secretName": "db"}}]
    chart = controller.chart(site.secret("db", password="{{ .Values.password }}"), web)

    def published(value):
        patch = {"target": {"kind": "Secret"}, "patch": {"stringData": {"more": value}}}
        work = {"helm": {"chart": chart, "values": {"password": value}}, "restart_on_change": True, "patches": [patch]}
        ok(controller.deploy(work))
        digests = set(re.findall("[0-9a-f]{16,}", json.dumps(site.work("app"))))
        ok(site.undeploy())
        return digests

    assert len(first := published("one")) > 3
    assert first & published("one") <= published("two")


def test_an_unchanged_sync_makes_no_more_requests_than_an_inline_one(site):
    counts = []
    for secrets in ("inline", "auto"):
        ok(site.deploy(release(site, 1), secrets=secrets))
        with site.hub.recording() as hub, site.spoke.recording() as spoke:
            assert not ok(site.deploy(release(site, 1), secrets=secrets))["changed"]
        counts.append(len(hub.requests + spoke.requests))
    assert counts[0] == counts[1]


def test_moving_the_values_either_way_writes_to_no_workload_and_runs_nothing(site):
    hook = site.job("hook")
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    rule = {"condition": "Complete", "type": "WellKnownConditions"}
    config = {"resourceIdentifier": {"group": "batch", "resource": "jobs", "namespace": "*", "name": "*"}}
    done = {"manifests": [site.job("once"), site.secret("other", key="canary")]}
    declared = {
        "app": [site.secret("db", password="canary"), site.deployment("web", replicas=0), hook],
        "done": done | {"manifest_configs": [config | {"conditionRules": [rule]}]},
    }
    site.make(site.secret("found", key="canary"))
    ok(site.call("promote", kind="secret", name="found", namespace=site.namespace, secrets="inline"))
    with kubelet(site.namespace, site.spoke):
        ok(site.deploy(declared, secrets="inline", wait="healthy"))
    assert site.status("done", "Complete")["status"] == "True"
    for secrets, count in (("auto", 3), ("inline", 0), ("auto", 3)):
        assert ok(site.deploy(declared, secrets=secrets, check=True))["changed"]
        with site.spoke.recording() as spoke:
            result = ok(site.deploy(declared, secrets=secrets, wait="healthy"))
        # Without their key, the fingerprints of Secrets are made anew.
        writes = (one for one in spoke.writes if not (secrets == "inline" and "/secrets/" in one.uri))
        assert [one for one in writes if f"/namespaces/{site.namespace}" in one.uri] == []
        assert (len(site.values()), len(site.releases()), set(facts_of(result, "revision").values())) == (count, 1, {1})
        assert not ok(site.deploy(declared, secrets=secrets))["changed"]
        assert site.status("done", "Applied")["observedGeneration"] == site.work("done")["metadata"]["generation"]
    assert_clean(works(site))


@pytest.mark.parametrize("fate", ["deleted", "replaced", "forbidden"])
def test_without_its_values_a_secret_fails_and_is_left_alone(site, tmp_path, fate):
    ok(site.deploy(release(site, 1)))
    (stored,), before = site.values(), site.live(site.secret("db"))
    path = "/api/v1/namespaces/cluster1/secrets"
    if fate != "forbidden":
        site.hub.delete(f"{path}/{stored['metadata']['name']}")
    if fate == "replaced":
        text = base64.b64decode(stored["data"]["values.json"]).decode().replace("canary-1", "")
        metadata = {key: stored["metadata"][key] for key in ("name", "labels")}
        site.hub.create(path, stored | {"metadata": metadata, "data": {"values.json": encoded(text)}})
    site.spoke.delete(f"/api/v1/namespaces/{site.namespace}/configmaps/a")
    refusal = Answer(403, {"kind": "Status", "code": 403, "message": "forbidden"}) if fate == "forbidden" else None
    with FaultProxy(site.hub, tmp_path, lambda request: refusal if "/secrets" in request.path else None) as hub:
        result = site.apply(hub=hub.options)
    assert "its values are missing on the hub" in failure(result)
    assert (outcomes(result), site.live(site.secret("db"))) == (
        {"Secret/db": "failed", "ConfigMap/a": "created"},
        before,
    )
    assert facts_of(ok(site.deploy(release(site, 1))), "revision") == {"app": 1}
    assert (password(site), len(site.values())) == ("canary-1", 1)


def test_a_chart_keeps_its_password_and_its_hooks_secret_is_externalized(site, controller):
    hook = as_hook(site.secret("hook", password="canary"), "pre-install,pre-upgrade")
    work = {"helm": {"chart": controller.chart(KEPT_PASSWORD, hook)}}
    ok(controller.deploy(work))
    made = site.live(site.secret("login"))["data"]["password"]
    assert_clean(works(site), made)
    assert (ok(controller.deploy(work))["changed"], controller.renders, password(site, "hook")) == (False, 0, "canary")
    site.hub.delete("/api/v1/namespaces/cluster1/secrets?fieldSelector=type%3Dhubspoke.k8s/values")
    ok(controller.deploy(work))
    assert site.live(site.secret("login"))["data"]["password"] == made


def test_a_controller_may_die_at_any_write_of_a_rotation(site, tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,) * 3)
    ok(site.deploy(release(site, 0)))
    with FaultProxy(site.hub, tmp_path) as hub:
        for number in itertools.count(1):
            hub.hook = death = AtWrite(number, DropReply(), then=Reset())
            site.deploy(release(site, number), hub=hub.options, history=1)
            site.hub.delete(LEASE)
            ok(site.apply())
            assert password(site) in (f"canary-{number - 1}", f"canary-{number}")
            ok(site.deploy(release(site, number), history=1))
            assert (password(site), len(site.values())) == (f"canary-{number}", 1)
            if not death.struck:
                break
    assert number > 6
    assert len(site.hub.items("/api/v1/namespaces/cluster1/secrets")) == 3  # the values, the stack and one revision


def test_a_sync_follows_a_rotation_between_its_two_listings(site, tmp_path):
    ok(site.deploy(release(site, 1)))
    rotations = [release(site, 2)]

    def rotate(request):
        if "/secrets" in request.path and rotations:
            ok(site.publish(rotations.pop()))

    with FaultProxy(site.hub, tmp_path, rotate) as hub:
        ok(site.apply(hub=hub.options))
    assert password(site) == "canary-2"


def test_an_agent_cluster_gets_the_values_only_when_asked(site):
    ok(site.deploy(release(site, 1)))
    assert site.work("app")["spec"]["manifestConfigs"][0]["updateStrategy"] == {"type": "ReadOnly"}
    klusterlet.join(site)
    for value, check in itertools.product((1, 2), (True, False)):
        message = failure(site.publish(release(site, value), check=check))
        assert re.search("work app of cluster1 .* a klusterlet serves it.*`hubspoke_secrets: inline`", message)
    assert_clean(works(site))
    assert len(site.releases()) == 1
    assert "warnings" not in ok(site.publish(release(site, 1), secrets="inline"))
    spec = site.work("app")["spec"]
    assert (spec, site.values()) == ({"workload": {"manifests": release(site, 1)["app"]["manifests"]}}, [])


def test_an_inline_work_is_served_but_gets_no_new_value_unasked(site):
    klusterlet.join(site)
    for value in (1, 2):
        ok(site.publish(release(site, value), secrets="inline"))
    assert not ok(site.publish(release(site, 2)))["changed"]
    assert "hubspoke_secrets: inline" in failure(site.publish(release(site, 3)))
    ok(site.roll_back(wait="none"))
    assert site.work("app")["spec"]["workload"]["manifests"] == release(site, 1)["app"]["manifests"]
    result = ok(site.publish({"app": [site.secret("db", password="canary-1"), site.config_map("b")]}))
    assert (result["changed"], "can read the values" in result["warnings"][0]) == (True, True)


def test_an_account_without_rights_on_secrets_gets_them_inline_only_when_asked(site, name):
    rules = [
        {"apiGroups": ["*"], "resources": ["manifestworks", "managedclusters", "leases", "namespaces"], "verbs": ["*"]}
    ]
    rules += [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]
    site.hub.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", {"metadata": {"name": name}, "rules": rules})
    site.hub.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={name}")
    options = {"hub": site.hub.options | {"impersonate_user": name}, "history": 0}
    assert "may not list and create Secrets" in failure(site.publish(release(site, 1), **options))
    assert works(site) == []
    ok(site.publish(release(site, 1), secrets="inline", **options))
    assert not ok(site.publish(release(site, 1), **options))["changed"]
    ok(site.apply())
    assert password(site) == "canary-1"


def test_an_externalized_work_is_split_and_renamed(site):
    manifests = [site.secret(f"s{number}", password="canary" + "x" * 600) for number in range(4)]
    ok(site.deploy({"old": {"manifests": manifests, "size_limit": 2000}}))
    renamed = {"new": {"manifests": manifests, "size_limit": 2000, "renamed_from": "old"}}
    assert facts_of(ok(site.plan_and_deploy(renamed)), "revision") == {"new": 1}
    site.assert_settled(renamed)
    assert (len(works(site)), len(site.values())) == (2, 2)
    assert_clean(works(site))


def test_a_rollback_names_the_secrets_that_it_restores(site):
    steady = site.secret("steady", key="same")
    for value in (1, 2):
        ok(site.deploy({"app": [site.secret("db", password=f"canary-{value}"), steady]}))
    for check in (True, False):
        (warning,) = ok(site.roll_back(check=check))["warnings"]
        assert f"earlier values into Secret {site.namespace}/db of work app" in warning
    assert password(site) == "canary-1"
    assert_clean(works(site))


def test_rollback_secrets_keep_holds_for_every_further_rollback(site):
    def version(number, **options):
        secret = site.secret("db", password=f"canary-{number}", **({"gone": "canary"} if number == 1 else {}))
        return {"app": {"manifests": [secret, site.config_map("a", key=str(number))], **options}}

    for declared in (version(1), version(2), version(3, rollback_secrets="keep")):
        ok(site.deploy(declared))
    assert "warnings" not in ok(site.roll_back())
    assert "earlier values" in ok(site.roll_back())["warnings"][0]
    assert (password(site), site.live(site.config_map("a"))["data"]) == ("canary-3", {"key": "1"})
    ok(site.deploy(version(1)))
    assert password(site) == "canary-1"
