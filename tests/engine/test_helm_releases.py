"""A release is its name, its namespace and its chart, and its revisions count on."""

from pathlib import Path

import pytest

from support.charts import Controller, as_hook
from support.helms import MAJORS
from support.proxy import Answer, FaultProxy
from support.site import failure, ok, outcomes

FORBIDDEN = Answer(403, {"kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden", "message": "no"})


@pytest.fixture
def c(site, tmp_path, monkeypatch, request):
    return Controller(site, tmp_path, monkeypatch, getattr(request, "param", 4))


def case(number):
    return next((Path(__file__).parents[1] / "cases").glob(f"{number}-*")).read_text()


def names(site, plural, namespace=None):
    api = "apis/batch/v1" if plural == "jobs" else "api/v1"
    found = site.spoke.items(f"/{api}/namespaces/{namespace or site.namespace}/{plural}")
    return sorted(one["metadata"]["name"] for one in found if "deletionTimestamp" not in one["metadata"])


def other_namespace(site, suffix):
    name = f"{site.namespace}-{suffix}"
    site.spoke.create("/api/v1/namespaces", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


def install_like_flux(c, site):
    """Install a chart that makes up a password, and move Helm's record to another namespace."""
    chart, storage = c.chart(site.secret("key", token="{{ randAlphaNum 20 }}")), other_namespace(site, "flux")
    c.helm("install", "app", chart)
    path = f"/api/v1/namespaces/{site.namespace}/secrets/sh.helm.release.v1.app.v1"
    record = site.spoke.get(path)
    metadata = {key: record["metadata"][key] for key in ("name", "labels")}
    site.spoke.create(f"/api/v1/namespaces/{storage}/secrets", {**record, "metadata": metadata})
    site.spoke.delete(path)
    return chart, storage, site.live(site.secret("key"))["data"]


def test_38_a_chart_in_another_namespace_is_an_install(c, site):
    role = site.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", site.namespace)
    facts = site.config_map("facts", seen="{{ .Release.IsInstall }} {{ .Release.Revision }}")
    work, there = {"helm": c.chart(case(38), role, facts)}, other_namespace(site, "new")
    ok(c.deploy(work))
    ok(c.deploy({**work, "namespace": there}, wait_timeout=5))
    assert (names(site, "secrets", there), names(site, "jobs", there)) == (["seed"], [])
    assert site.spoke.get(f"/api/v1/namespaces/{there}/configmaps/facts")["data"] == {"seen": "true 1"}
    assert not ok(c.deploy({**work, "namespace": there}))["changed"]


def test_39_the_release_of_another_chart_is_refused(c, site):
    c.helm("install", "app", c.chart(case(39), name="ledger"))
    before = site.live(site.secret("ledger"))
    message = failure(c.deploy({"helm": c.chart(site.config_map("a"), name="shop")}))
    assert "is of the chart ledger, not shop" in message
    assert (site.live(site.secret("ledger")), site.work("app")) == (before, None)

    message = failure(c.deploy({"helm": {"chart": c.chart(case(39), name="ledger"), "name": "other"}}))
    assert f"belongs to the Helm release {site.namespace}/app" in message
    ok(c.deploy({"helm": c.chart(case(39), name="fork")}))


def test_records_in_another_namespace_are_found_promoted_and_forgotten(c, site):
    chart, storage, key = install_like_flux(c, site)
    assert ok(site.call("promote", check=True, kind="helm", name="app", namespace=site.namespace))["changed"]
    ok(c.deploy({"helm": chart}))
    assert (site.live(site.secret("key"))["data"], len(names(site, "secrets", storage))) == (key, 1)
    ok(c.deploy({"helm": {"chart": chart, "forget_release": True}}))
    assert (site.live(site.secret("key"))["data"], names(site, "secrets", storage)) == (key, [])


def test_records_that_may_be_out_of_sight_need_storage_namespace(c, site, tmp_path):
    chart, storage, key = install_like_flux(c, site)
    with FaultProxy(site.spoke, tmp_path, lambda one: FORBIDDEN if one.path == "/api/v1/secrets" else None) as proxy:
        assert "Set `storage_namespace`" in failure(c.deploy({"helm": chart}, spoke=proxy.options))
        selection = {"kind": "helm", "name": "app", "namespace": site.namespace, "storage_namespace": storage}
        assert ok(site.call("promote", check=True, spoke=proxy.options, **selection))["changed"]
        ok(c.deploy({"helm": {"chart": chart, "storage_namespace": storage}}, spoke=proxy.options))
    assert site.live(site.secret("key"))["data"] == key


def test_a_release_without_records_and_a_secret_that_stayed_keep_their_values(c, site):
    key, facts = site.secret("key", token="{{ randAlphaNum 20 }}"), site.config_map("a", up="{{ .Release.IsUpgrade }}")
    c.helm("install", "app", c.chart(key, facts))
    site.spoke.delete(f"/api/v1/namespaces/{site.namespace}/secrets/sh.helm.release.v1.app.v1")
    site.make(site.secret("stayed", token="old"))
    before = [site.live(site.secret(name))["data"] for name in ("key", "stayed")]
    other = {"name": "other", "helm": c.chart(site.secret("stayed", token="{{ randAlpha 9 }}"), name="other")}
    ok(c.deploy({"helm": c.chart(key, facts)}, other))
    assert [site.live(site.secret(name))["data"] for name in ("key", "stayed")] == before
    assert site.live(facts)["data"] == {"up": "true"}


@pytest.mark.parametrize("c", MAJORS, indirect=True)
def test_41_revisions_count_on_from_helms_and_past_a_rollback(c, site):
    chart = c.chart(site.config_map("a"))
    inner = c.chart(case(41), name="app/charts/inner")  # a subchart is rendered before its parent

    def deploy(tag):
        return ok(c.deploy({"helm": {"chart": chart, "values": {Path(inner).name: {"tag": tag}}}}))

    c.helm("install", "app", chart, "--set=inner.tag=a")
    deploy("b")
    assert names(site, "jobs") == ["schema-2"]
    deploy("c")
    assert names(site, "jobs") == ["schema-3"]
    assert (deploy("c")["changed"], c.renders) == (False, 0)
    ok(site.roll_back())
    deploy("d")
    assert names(site, "jobs") == ["schema-5"]


def test_42_what_helm_takes_is_delivered(c, site):
    first, last = site.config_map("twice", one="1"), site.config_map("twice", two="2")
    last["metadata"] |= {"misplaced": "label", "generateName": "twice-"}
    test = as_hook(site.config_map("test"), "test")
    synced = as_hook(site.config_map("synced"), "test")
    synced["metadata"]["annotations"]["argocd.argoproj.io/hook"] = "PostSync"
    ok(c.deploy({"helm": c.chart(case(42), first, last, test, synced)}))
    labels = site.live(site.manifest("v1", "ServiceAccount", "cache"))["metadata"]["labels"]
    assert (labels, site.live(last)["data"]) == ({"part": "cache", "team": "a"}, {"two": "2"})
    assert (bool(site.live(test)), bool(site.live(synced))) == (False, True)


def test_sources_of_one_work_may_ship_the_same_object(c, site):
    shared = site.config_map("shared")
    blank = {**shared, "metadata": {"name": "shared", "annotations": None}}
    work = {"manifests": [shared], "helm": [c.chart(blank), c.chart(shared, site.config_map("b"), name="other")]}
    ok(c.deploy(work))
    assert (ok(c.deploy(work))["changed"], c.renders) == (False, 0)
    work["manifests"] = [site.config_map("shared", key="differs")]
    assert "duplicate manifest" in failure(c.deploy(work))


def test_hooks_with_one_generate_name_all_run(site):
    hook = site.config_map("")
    hook["metadata"] = {"generateName": "step-", "annotations": {"argocd.argoproj.io/hook": "PreSync"}}
    ok(site.deploy({"app": [hook, hook, site.config_map("a")]}))
    assert {"step", "step-2"} <= set(names(site, "configmaps"))


def test_an_object_over_the_size_limit_gets_a_part_of_its_own(site):
    works = {"app": [site.config_map("a"), site.config_map("large", text="<" * 249_000), site.config_map("b")]}
    assert outcomes(ok(site.deploy(works)))["ConfigMap/large"] == "created"
    parts = [site.work(name)["spec"]["workload"]["manifests"] for name in ("app", "app.part-2")]
    assert [[one["metadata"]["name"] for one in part] for part in parts] == [["a", "b"], ["large"]]
    site.assert_settled(works)


def test_an_old_helm_is_named(c, site):
    (c.directory / "bin" / "helm").write_text("#!/bin/sh\necho v3.12.3+g3a31588\n")
    assert "is Helm 3.12, which cannot" in failure(c.deploy({"helm": c.chart(site.config_map("a"))}))


def test_a_secret_that_was_let_go_keeps_what_the_chart_made_up(c, site):
    key = site.secret("key", token="{{ randAlphaNum 20 }}")
    work = {"helm": c.chart(key)}
    ok(c.deploy(work))
    before = site.live(key)["data"]
    ok(site.undeploy(orphan=True))
    ok(c.deploy(work))
    assert site.live(key)["data"] == before
