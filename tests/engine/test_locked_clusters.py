"""Hubs and spokes whose kube-system cannot be written."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml

from support.ansible import ROOT
from support.proxy import FaultProxy
from support.released import released_root
from support.site import CLAIM, CRDS, Site, call, failure, ok, reset
from support.waiting import eventually

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
SYSTEM_MAPS = CLAIM.rpartition("/")[0]
APPLIED_WORK_CRD = f"{CRDS}/appliedmanifestworks.work.open-cluster-management.io"
WORK_CRD = f"{CRDS}/manifestworks.work.open-cluster-management.io"


@pytest.fixture(scope="module")
def _server(bare_server):
    server = bare_server()
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "scope": "Namespaced"}
    validation = {"expression": "request.namespace != 'kube-system'", "message": "the namespace is managed"}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    server.create(f"{ADMISSION}/validatingadmissionpolicies", {"metadata": {"name": "lock"}, "spec": spec})
    return server


@pytest.fixture
def server(_server):
    """Neither a hub nor a spoke."""
    reset(_server, [])
    _server.delete(f"{SYSTEM_MAPS}/hubspoke-hub")
    for crd in filter(_server.get, (APPLIED_WORK_CRD, WORK_CRD)):
        _server.patch(crd, {"metadata": {"annotations": {"hubspoke.k8s/claim": None, "hubspoke.k8s/hub": None}}})
    return _server


@contextmanager
def locked(server):
    def is_writable():
        return server.request("POST", f"{SYSTEM_MAPS}?dryRun=All", {"metadata": {"name": "probe"}})[0] == 201

    bindings = f"{ADMISSION}/validatingadmissionpolicybindings"
    server.create(
        bindings, {"metadata": {"name": "lock"}, "spec": {"policyName": "lock", "validationActions": ["Deny"]}}
    )
    try:
        eventually(lambda: not is_writable())
        yield
    finally:
        server.delete(f"{bindings}/lock")
        eventually(is_writable)


def register(hub, spoke, cluster="cluster1", /, **options):
    return call("managed_cluster", **{"hub": hub.options, "spoke": spoke.options, "cluster": cluster, **options})


def assert_guarded(site, other_hub):
    assert "belongs to another hub" in failure(register(other_hub, site.spoke, "elsewhere"))
    assert "already registered as cluster1" in failure(register(site.hub, site.spoke, "twin"))


def account(server, name):
    token = server.kubectl("-n", "hubspoke-access", "create", "token", name).stdout.strip()
    return {"host": server.url, "ca_cert": server.ca_file, "api_key": token}


def grant(server, *paths, less_kube_system=False):
    documents = [one for path in paths for one in yaml.safe_load_all(path.read_text())]
    kept = [one for one in documents if not (less_kube_system and one["metadata"].get("namespace") == "kube-system")]
    server.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(kept))


def test_a_locked_cluster_is_hub_and_spoke_and_stays_guarded_once_unlocked(server, site):
    own = Site(server, server, "default")
    works = {"app": [own.config_map("one")]}
    with locked(server):
        assert ok(call("hub", hub=server.options, check=True))["changed"]
        ok(call("hub", hub=server.options, hub_hash="a" * 64))
        ok(own.plan_and_deploy(works, wait="applied"))
        assert own.record("app")["spec"]["hubHash"] == "a" * 64
        own.assert_settled(works)
        assert_guarded(own, site.hub)
    assert_guarded(own, site.hub)
    own.assert_settled(works)
    again = ok(call("hub", hub=server.options))
    assert (again["changed"], again["hub_hash"], server.get(CLAIM)) == (False, "a" * 64, None)

    ok(own.undeploy())
    ok(register(site.hub, server, "elsewhere", reclaim=True))
    assert "belongs to another hub" in failure(own.deploy(works))
    ok(register(site.hub, server, "elsewhere", state="absent"))
    eventually(lambda: server.get(APPLIED_WORK_CRD) is None)
    ok(own.deploy(works))
    assert server.get(CLAIM)


def test_a_lock_that_comes_later_keeps_the_binding(server, site):
    own = Site(server, server, "default")
    ok(call("hub", hub=server.options))
    ok(register(server, server))
    with locked(server):
        ok(own.deploy({"app": [own.config_map("later")]}))
        assert_guarded(own, site.hub)
        assert "cannot be changed" in failure(register(site.hub, server, "elsewhere", reclaim=True))
        with server.recording() as log:
            ok(own.deploy({"app": [own.config_map("later")]}))
        assert [one.uri for one in log.requests if "customresourcedefinitions" in one.uri] == []


def test_the_released_accounts_serve_a_tenant_and_a_refusal_is_no_absence(server, site):
    released = released_root() / "examples/rbac"
    setup = [released / f"{name}.yaml" for name in ("accounts", "hub-setup", "spoke-setup")]
    grant(server, *setup, less_kube_system=True)
    admin = account(server, "setup")
    assert "Cannot tell whether" in failure(call("hub", hub=admin))
    assert "Cannot tell whether" in failure(register(site.hub, server, "elsewhere", spoke=admin))

    grant(server, ROOT / "examples/rbac/locked-kube-system.yaml")
    eventually(lambda: not call("hub", hub=admin).get("failed"))
    ok(register(server, server, hub=admin, spoke=admin))
    assert server.get(CLAIM) is None
    server.request("POST", "/api/v1/namespaces", {"metadata": {"name": "shop"}})
    daily = [released / f"{name}.yaml" for name in ("hub-deploy", "spoke-deploy", "spoke-workload")]
    grant(server, *daily, less_kube_system=True)
    own, deploy = Site(server, server, "shop"), account(server, "deploy")
    assert not ok(call("hub", hub=deploy))["changed"]
    ok(own.deploy({"app": [own.config_map("one")]}, hub=deploy, spoke=deploy))
    ok(own.undeploy())

    # With all that was released, and no more, the record is where it always was.
    ok(register(server, server, state="absent"))
    server.delete(f"{RBAC}/clusterrolebindings/hubspoke-locked-kube-system")
    grant(server, *setup)
    ok(register(site.hub, server, "elsewhere", spoke=admin))
    assert server.get(CLAIM)["data"]["cluster"] == "elsewhere"


@pytest.mark.parametrize("tenants", [("one", "two"), ("one",)], ids=["both-locked-out", "one-locked-out"])
def test_of_two_racing_first_runs_one_wins(server, site, tmp_path, tenants):
    read_only = [{"apiGroups": [""], "resources": ["configmaps", "namespaces"], "verbs": ["get"]}]
    rules = [*read_only, {"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["*"]}]
    server.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": "tenant"}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": "tenant"}, "subjects": [{"kind": "User", "name": "tenant"}]}
    server.request("POST", f"{RBAC}/clusterrolebindings", {"metadata": {"name": "tenant"}, **binding})
    both_have_looked, met = threading.Barrier(2, timeout=30), []

    def hook(request):
        """Holds the write that would claim the spoke, of each run."""
        is_tenant = "Impersonate-User" in request.headers
        is_claim = b"hubspoke.k8s/claim" in request.body if is_tenant else b"hubspoke-claim" in request.body
        if is_claim and len(met) < 2:
            met.append(request)
            both_have_looked.wait()

    def run(name):
        spoke = proxy.options | ({"impersonate_user": "tenant"} if name in tenants else {})
        return register(site.hub, server, name, spoke=spoke)

    with FaultProxy(server, tmp_path, hook) as proxy, ThreadPoolExecutor(2) as pool:
        results = dict(zip(("one", "two"), pool.map(run, ("one", "two")), strict=True))
        (winner,) = (name for name, result in results.items() if not result.get("failed"))
        (loser,) = results.keys() - {winner}
        assert len(met) == 2
        assert f"already registered as {winner}" in results[loser]["msg"]
        assert f"already registered as {winner}" in failure(run(loser))
        assert not ok(run(winner))["changed"]
