"""The roles in examples/rbac, with real ServiceAccount tokens and the real playbooks."""

import pytest

from support.ansible import ROOT, run_playbook
from support.kubelet import kubelet
from support.runs import run_fleet
from support.site import CLAIM, CLUSTERS, CRDS, RECORDS, Site, call, failure, ok, reset
from support.waiting import eventually

APPLIED_WORK_CRD = f"{CRDS}/appliedmanifestworks.work.open-cluster-management.io"
RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop"
DEPLOY = {"kind": "ServiceAccount", "name": "deploy", "namespace": "hubspoke-access"}


def grant(server, *files):
    server.kubectl("apply", *(f"--filename={ROOT}/examples/rbac/{file}.yaml" for file in files))


def connection(server, account):
    token = server.kubectl("-n", "hubspoke-access", "create", "token", account).stdout.strip()
    return {"host": server.url, "ca_cert": server.ca_file, "api_key": token}


def play(playbook, site, account, *args, works=(), **variables):
    host = {"hubspoke_hub": connection(site.hub, account), "hubspoke_spoke": connection(site.spoke, account)}
    inventory = {"spokes": {"hosts": {"cluster1": {**host, "hubspoke_works": list(works), **variables}}}}
    run = run_playbook(f"hubspoke.k8s.{playbook}", *args, inventory=inventory)
    assert run.rc == 0
    assert "forbidden" not in run.output
    return run


def operate(operation, site, directory, works=(), **options):
    """Run an operation as the day-to-day account, without Ansible."""
    host = {"hubspoke_hub": connection(site.hub, "deploy"), "hubspoke_spoke": connection(site.spoke, "deploy")}
    run = run_fleet(operation, {"spokes": {"hosts": {"cluster1": host}}}, directory, hubspoke_works=works, **options)
    assert (run.failed, "forbidden" in f"{run.output}{run.results}") == ([], False)
    return run


def as_account(site, account):
    narrow = Site(site.hub, site.spoke, site.namespace)
    narrow.connections.update(hub=connection(site.hub, account), spoke=connection(site.spoke, account))
    return narrow


@pytest.fixture(scope="module")
def shop(fleet, bare_server):
    """A new hub and a spoke, set up by the set-up account alone, and then given the day-to-day roles."""
    site = Site(bare_server(), fleet.spokes[0], "shop")
    reset(fleet.hub, [site.spoke])
    site.spoke.delete(APPLIED_WORK_CRD)
    eventually(lambda: site.spoke.get(APPLIED_WORK_CRD) is None)
    site.spoke.request("POST", "/api/v1/namespaces", {"metadata": {"name": "shop"}})  # a kept fleet may have it
    grant(site.hub, "accounts", "hub-setup")
    grant(site.spoke, "accounts", "spoke-setup", "spoke-deploy", "spoke-workload", "spoke-executor")
    play("deploy", site, "setup")
    grant(site.hub, "hub-deploy", "hub-read", "hub-executor")
    yield site
    reset(site.hub, [site.spoke])


def test_the_day_to_day_account_deploys_changes_repairs_and_undeploys(shop, tmp_path):
    web, login, old = shop.deployment("web"), shop.secret("login", password="one"), shop.config_map("old")
    works = [{"name": "shop", "namespace": "shop", "manifests": [web, shop.service("web"), login, old]}]
    assert "4 created" in play("deploy", shop, "deploy", "--check", "--diff", works=works).output
    operate("deploy", shop, tmp_path, works)

    shop.edit(web, {"spec": {"minReadySeconds": 5}})
    shop.spoke.delete("/api/v1/namespaces/shop/secrets/login")
    operate("reconcile", shop, tmp_path)
    assert shop.live(login)
    assert "minReadySeconds" not in shop.live(web)["spec"]

    works[0]["manifests"] = [shop.deployment("web", "web:2", strategy={"type": "Recreate"}), login]
    plan = operate("deploy", shop, tmp_path, works, check=True, hubspoke_plan=tmp_path / "plan.md")
    assert "2 deleted" in plan.output
    operate("deploy", shop, tmp_path, works)
    assert (shop.live(web)["spec"]["strategy"], shop.live(old)) == ({"type": "Recreate"}, None)
    operate("status", shop, tmp_path)

    operate("undeploy", shop, tmp_path)
    assert (shop.live(web), shop.live(login), shop.work("shop"), shop.spoke.items(RECORDS)) == (None, None, None, [])


def test_an_account_that_may_not_list_the_fleet_asks_for_its_own_cluster(shop, many_clusters):
    narrow = as_account(shop, "deploy")
    many_clusters()
    assert "warnings" not in ok(narrow.deploy({"shop": [shop.config_map("one")]}))
    ok(narrow.undeploy())


def test_an_account_that_may_not_list_pods_keeps_what_they_may_use(shop):
    narrow, unused = as_account(shop, "deploy"), shop.config_map("unused")

    def release(name, image):
        web = shop.deployment("rolling", image)
        web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": name}}]
        return [web, shop.config_map(name)]

    with kubelet("shop", shop.spoke):
        ok(narrow.deploy({"shop": [*release("first", "web:1"), unused]}, wait="healthy"))
        ok(narrow.deploy({"shop": release("second", "never:1")}))
        ok(narrow.apply())
        assert (bool(shop.live(shop.config_map("first"))), shop.live(unused)) == (True, None)
        ok(narrow.deploy({"shop": release("second", "web:2")}, wait="healthy"))
        assert shop.live(shop.config_map("first")) is None
        ok(narrow.deploy({}))


def test_the_day_to_day_account_is_refused_outside_its_scope(shop):
    narrow = as_account(shop, "deploy")
    elsewhere = {**shop.secret("stray", key="value"), "metadata": {"name": "stray", "namespace": "default"}}
    for manifest, cause in (
        (elsewhere, 'resource "secrets" in API group "" in the namespace "default"'),
        (shop.job("stray"), 'resource "jobs" in API group "batch" in the namespace "shop"'),
    ):
        message = failure(narrow.deploy({"stray": [manifest]}))
        assert all(part in message for part in ("cluster1", "stray", "hubspoke-access:deploy", cause)), message
        assert shop.live(manifest) is None
    ok(narrow.deploy({}))
    assert shop.work("stray") is None

    message = failure(narrow.publish({}, cluster="cluster2"))
    assert all(part in message for part in ("is forbidden", "hubspoke-access:deploy", "cluster2")), message
    assert "is forbidden" in failure(narrow.call("managed_cluster", state="absent"))
    assert shop.hub.get(f"{CLUSTERS}/cluster1")
    assert shop.spoke.get(CLAIM)


def test_the_day_to_day_account_uses_its_own_executor_and_no_other(shop):
    def role(name, *resources):
        verbs = ["get", "create", "update", "patch", "delete"]
        rule = {"apiGroups": ["", "rbac.authorization.k8s.io"], "resources": resources, "verbs": verbs}
        return shop.manifest("rbac.authorization.k8s.io/v1", "Role", name, rules=[rule])

    def work(account, *more):
        subject = {"type": "ServiceAccount", "serviceAccount": {"namespace": "shop", "name": account}}
        return {"run": {"manifests": [shop.secret("run", key="value"), *more], "executor": {"subject": subject}}}

    narrow = as_account(shop, "deploy")
    assert "shop/other" in failure(narrow.publish(work("other")))
    for leftover in ("roles/installer", "roles/wider", "rolebindings/deploy"):
        shop.spoke.delete(f"{RBAC}/{leftover}")
    shop.spoke.request("POST", f"{RBAC}/roles", role("installer", "secrets", "roles"))
    subjects = [{"kind": "ServiceAccount", "name": "installer", "namespace": "shop"}]
    binding = {
        "metadata": {"name": "installer"},
        "roleRef": {"kind": "Role", "name": "installer"},
        "subjects": subjects,
    }
    shop.spoke.request("POST", f"{RBAC}/rolebindings", binding)
    ok(narrow.deploy(work("installer")))
    reader = {**binding, "metadata": {"name": "deploy"}, "subjects": [DEPLOY]}
    shop.spoke.request("POST", f"{RBAC}/rolebindings", reader)  # the pass reads a role before it checks it
    # Only a dry run as the executor shows that this role grants more than the executor has.
    assert "permission escalation" in failure(narrow.deploy(work("installer", role("wider", "pods"))))
    shop.spoke.delete(f"{RBAC}/rolebindings/deploy")
    ok(narrow.deploy({}))


def test_the_reader_sees_one_clusters_works_and_writes_nothing(shop):
    ok(shop.publish({"seen": [shop.config_map("seen")]}))
    reader = as_account(shop, "read")
    hub = reader.connections["hub"]
    assert [work["name"] for work in ok(call("manifestwork_info", hub=hub, cluster="cluster1"))["works"]] == ["seen"]
    assert 'cannot list resource "manifestworks"' in failure(call("manifestwork_info", hub=hub, cluster="cluster2"))
    assert "is forbidden" in failure(reader.publish({}))
    ok(shop.deploy({}))


def test_the_set_up_account_undoes_its_set_up(shop):
    play("undeploy", shop, "setup", hubspoke_remove_spokes=True, hubspoke_remove_hub=True)
    eventually(lambda: shop.hub.items(CRDS) == [])
    assert shop.spoke.get(CLAIM) is None
    play("deploy", shop, "setup")
    assert shop.spoke.get(CLAIM)
