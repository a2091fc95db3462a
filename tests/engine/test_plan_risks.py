"""The risks in a plan, as real servers' dry runs show them."""

import json

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.plan import plan_of
from support import klusterlet
from support.site import Site, ok

RBAC = "rbac.authorization.k8s.io/v1"


def plan_for(works, *sites, **options):
    return plan_of(
        "", {one.cluster: one.deploy(works, check=True, plan=True, wait="applied", **options) for one in sites}
    )


def named(plan):
    return {risk: [one["name"] for one in own] for risk, own in plan["risks"].items() if own}


def deploy(site, works):
    ok(site.deploy(works, wait="applied"))


def reader(site, name):
    workload = site.deployment(name)
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "db"}}]
    return workload


def test_each_risk_is_found_and_harmless_changes_are_none(site):
    def role(name, *verbs):
        return site.manifest(RBAC, "Role", name, rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}])

    def works(*manifests):
        return {"app": {"manifests": json.loads(json.dumps(manifests)), "restart_on_change": True, "recreate": True}}

    same = [site.deployment("edited"), reader(site, "reader")]
    before = [site.deployment("web"), site.deployment("scaled"), role("wider", "get"), role("narrower", "*")]
    deploy(site, works(*same, *before, site.secret("db", key="canary1"), site.config_map("old"), site.job("job")))
    site.make(site.config_map("found"))
    site.edit(same[0], {"spec": {"template": {"metadata": {"labels": {"debug": "on"}}}}})
    hook, scaled = site.job("migrate"), site.deployment("scaled", replicas=3)
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync,PostSync"}
    scaled["metadata"]["labels"] = {"tier": "front"}
    after = [site.deployment("web", "web:2"), scaled, role("wider", "get", "delete"), role("narrower", "get"), hook]
    after += [site.secret("db", key="canary2"), site.config_map("found"), site.job("job", "migrate:2")]
    plan = plan_for(works(*same, *after), site)
    assert named(plan) == {
        "deletions": ["old"],
        "adoptions": ["found"],
        "recreations": ["job"],
        "restarts": ["edited", "reader", "web"],
        "images": ["web", "job"],
        "rbac": ["wider"],
        "hooks": ["migrate"],
    }
    image, grant, hook = (plan["risks"][risk][0] for risk in ("images", "rbac", "hooks"))
    assert (image["from"], image["to"]) == ("registry.example.com/web:1", "registry.example.com/web:2")
    assert (grant["grants"], hook["events"]) == (["delete on pods"], ["PreSync", "PostSync"])
    assert not [text for text in ("canary", "Y2FuYXJ5") if text in json.dumps(plan)]


def test_a_recreated_workload_restarts_only_if_its_pods_change(site):
    def works(service, **pod):
        store = site.deployment("store", kind="StatefulSet", serviceName=service)
        store["spec"]["template"]["spec"] |= pod
        return {"app": {"manifests": [store], "recreate": True}}

    deploy(site, works("a", hostname="one"))
    assert named(plan_for(works("b", hostname="one"), site)) == {"recreations": ["store"]}
    assert named(plan_for(works("b"), site)) == {"recreations": ["store"], "restarts": ["store"]}


def test_a_label_is_a_grant_if_an_aggregation_rule_selects_it(site, name):
    def cluster_role(suffix, labels, **fields):
        return {
            "apiVersion": RBAC,
            "kind": "ClusterRole",
            "metadata": {"name": name + suffix, "labels": labels},
            **fields,
        }

    def works(**labels):
        rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
        return {"app": [cluster_role("", labels, rules=rules)]}

    site.make(cluster_role("-all", {}, aggregationRule={"clusterRoleSelectors": [{"matchLabels": {name: "a"}}]}))
    deploy(site, works())
    assert named(plan_for(works(**{name: "b"}), site)) == {}
    [risk] = plan_for(works(**{name: "a"}), site)["risks"]["rbac"]
    assert risk["grants"] == [f"its rules to ClusterRole {name}-all"]


def test_an_object_without_a_dry_run_is_unknown(site, name):
    elsewhere = site.config_map("page")
    elsewhere["metadata"]["namespace"] = f"{name}-new"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{name}-new"}}
    plan = plan_for({"app": [site.crd(), site.widget("one"), namespace, elsewhere]}, site)
    assert (named(plan), plan["risks"]["unknown"][0]["cause"]) == ({"unknown": ["one"]}, "no-dry-run")


def test_clusters_are_folded_across_our_digests_and_an_agents_risks_are_unknown(site, fleet):
    other = Site(fleet.hub, fleet.spokes[1], site.namespace, "cluster2")
    ok(other.call("managed_cluster"))
    other.spoke.create("/api/v1/namespaces", {"metadata": {"name": site.namespace}})

    def works(key):
        return {"app": {"manifests": [site.secret("db", key=key), reader(site, "web")], "restart_on_change": True}}

    def folded(plan):
        return [(one["name"], len(one["clusters"])) for one in plan["changes"]]

    assert folded(plan_for(works("1"), site, other)) == [("web", 2), ("db", 2)]
    for one in (site, other):
        deploy(one, works("1"))
    assert len({str(one.live(reader(site, "web"))["spec"]["template"]) for one in (site, other)}) == 2
    plan = plan_for(works("2"), site, other)
    assert (folded(plan), plan["risk_counts"]["restarts"]) == ([("web", 2), ("db", 2)], 2)
    assert "(digest, changed)" in plan["changes"][0]["diff"]

    ok(site.deploy(works("2"), wait="applied"))
    for one in (site, other):
        klusterlet.join(one)
    plan = plan_for(works("3") | {"new": [site.config_map("a")]}, site, other, secrets="inline")
    assert folded(plan) == [("app", 2), ("new", 2)]
    assert (plan["risk_counts"]["unknown"], {one["cause"] for one in plan["risks"]["unknown"]}) == (4, {"agent"})
    undone = plan_of("", {"cluster1": ok(site.roll_back(check=True, plan=True, wait="none", secrets="inline"))})
    assert undone["risk_counts"]["unknown"] == 1
