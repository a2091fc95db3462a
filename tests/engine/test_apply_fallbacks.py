"""Manifests that kubectl accepts and a plain server-side apply refuses."""

import copy

import pytest

from support.applying import case, container, env, pod_spec, settle, with_env
from support.site import CRDS, failure, ok, outcomes
from support.waiting import eventually


def custom(site, kind, name, version="v1"):
    return site.manifest(f"{site.namespace}.example.com/{version}", kind, name)


def typed_crd(site, **properties):
    crd = site.crd()
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
    return crd


@pytest.fixture
def s(site):
    yield site
    for plural in ("caches", "agents"):
        site.spoke.delete(f"{CRDS}/{plural}.{site.namespace}.example.com")


def second_version(text):
    text = text.replace("      storage: true\n", "      storage: false\n", 1).replace("\n#+", "\n")
    return text.replace(".example.com/v1\nkind: Cache", ".example.com/v2\nkind: Cache")


def test_27_new_crd_version_and_field(s):
    ok(s.deploy({"app": case(s, 27)}))
    uid = s.uid(custom(s, "Cache", "pages"))
    settle(s, second_version(case(s, 27)))
    cache = s.live(custom(s, "Cache", "pages", "v2"))
    assert (cache["metadata"]["uid"], cache["spec"]) == (uid, {"size": 1, "eviction": "lru"})


@pytest.mark.parametrize("old_version", ["served", "unserved", "removed"])
def test_an_old_version_in_the_entry_of_any_manager(s, old_version):
    first, cache = case(s, 27), custom(s, "Cache", "pages", "v2")
    ok(s.deploy({"app": first}))
    s.edit(custom(s, "Cache", "pages"), {"metadata": {"labels": {"seen": "yes"}}}, "operator")
    second = second_version(first)
    if old_version != "served":
        second = second.replace("served: true", "served: false", 1)
    definitions = second.rpartition("---")[0]
    ok(s.deploy({"app": f"{definitions}---{first.rpartition('---')[2]}".replace("served: false", "served: true")}))
    eventually(lambda: s.live(cache))
    if old_version == "removed":
        crd = f"{CRDS}/caches.{s.namespace}.example.com"
        s.edit(cache, {"metadata": {"labels": {"stored": "anew"}}}, "migrator")
        s.spoke.patch(f"{crd}/status", {"status": {"storedVersions": ["v2"]}})
        second = second[: second.index("    - name: v1")] + second[second.index("    - name: v2") :]
        s.spoke.patch(crd, {"spec": {"versions": s.spoke.get(crd)["spec"]["versions"][1:]}}, "kubectl-edit")
        eventually(lambda: s.live(custom(s, "Cache", "pages")) is None)
    settle(s, second.replace("  size: 1\n", ""))
    assert (s.live(cache)["spec"], s.live(cache)["metadata"]["labels"]["seen"]) == ({"eviction": "lru"}, "yes")


def test_28_explicit_null(s):
    settle(s, case(s, 28))
    assert s.live(custom(s, "Agent", "metrics"))["spec"] == {"image": "registry.example.com/agent:1"}


def test_nulls_and_empty_values_on_a_change(site):
    text, anything = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    labels = {"type": "object", "additionalProperties": text}
    crd = typed_crd(
        site,
        args={"type": "array", "items": text},
        labels=labels,
        emptied=labels,
        nulled=labels,
        rules={"type": "array", "items": {"type": "object", "properties": {"host": text}}},
        open=anything,
        optional={**text, "nullable": True, "default": None},
        mode={**text, "default": "auto"},
    )
    full = {"args": ["a"], "labels": {"a.b/c": "1", "d": "2"}, "emptied": {"a": "1"}, "nulled": {"a": "1"}}
    ok(site.deploy({"app": [crd, site.widget("w", **full, optional="x", mode="manual")]}))
    nulls = {"args": None, "labels": {"a.b/c": None, "d": "2"}, "nulled": None, "rules": [{"host": None}]}
    for emptied in ({"a": "1"}, {}):
        changed = site.widget("w", **nulls, emptied=emptied, open={"kept": None}, optional=None, mode=None)
        settle(site, [crd, changed])
        twin = site.make({**changed, "metadata": {"name": f"twin-{len(emptied)}", "namespace": site.namespace}})
        assert site.live(changed)["spec"] == twin["spec"]


def test_29_env_name_twice(site):
    assert 'env [name="LOG_LEVEL"] is listed more than once' in settle(site, case(site, 29))["warnings"][0]
    assert container(site.live(site.deployment("web")))["env"] == env("REGION=eu", "LOG_LEVEL=debug")


def with_repeats(workload):
    """Each of these means something, so none can be left out."""
    with_env(workload, "PATH=/a", "PATH=$(PATH):/b")
    container(workload)["ports"] = [{"name": name, "containerPort": 80, "protocol": "TCP"} for name in ("a", "b")]
    pod_spec(workload)["hostAliases"] = [{"ip": "10.0.0.1", "hostnames": [name]} for name in "ab"]
    return workload


def repeats(workload):
    return container(workload).get("env"), container(workload).get("ports"), pod_spec(workload).get("hostAliases")


def test_repeats_that_mean_something_are_created_changed_and_dropped(site):
    web, job = with_repeats(site.deployment("web")), with_repeats(site.job("once", suspend=True))
    settle(site, [web, job])
    assert [repeats(site.live(one)) for one in (web, job)] == [repeats(web)] * 2

    job["metadata"]["labels"] = {"release": "2"}
    site.edit(web, {"metadata": {"labels": {"theirs": "kept"}}}, "operator")
    site.edit(web, {"spec": {"minReadySeconds": 5}})
    for changed in (
        with_env(with_repeats(site.deployment("web", "web:2")), "A=1", "B=$(A)", "A=2"),
        with_env(site.deployment("web"), "A=3"),
        web,
        site.deployment("web"),
    ):
        settle(site, [changed, job])
        live = site.live(web)
        assert (repeats(live), container(live)["image"]) == (repeats(changed), container(changed)["image"])
        assert (live["metadata"]["labels"], "minReadySeconds" in live["spec"]) == ({"theirs": "kept"}, False)


@pytest.mark.parametrize("creator", ["helm", "someone"])
def test_adopting_an_object_that_has_the_repeats_restarts_nothing(site, creator):
    manifests = [with_env(one, "A=1", "A=2") for one in (site.deployment("web"), site.job("once", suspend=True))]
    before = [site.make(one, creator)["spec"] for one in manifests]
    settle(site, manifests)
    assert [site.live(one)["spec"] for one in manifests] == before
    assert site.owners(manifests[0]) == ["app"]


def test_idle_items_and_blanks_in_any_kind(site):
    template = site.pod_template("a", restartPolicy="Never", imagePullSecrets=[{"name": "a"}, {"name": "a"}, {}])
    template["spec"]["containers"][0] |= {"ports": [{"containerPort": 80, "protocol": ""}], "env": None}
    cron = site.manifest("batch/v1", "CronJob", "a", spec={"schedule": "0 0 1 1 *"})
    cron["spec"]["jobTemplate"] = {"spec": {"template": template}}
    account = site.manifest("v1", "ServiceAccount", "a", secrets=[{"name": "a"}, {"name": "a"}])
    held = site.config_map("a")
    held["metadata"]["finalizers"] = ["example.com/hold"] * 2
    manifests = [cron, account, held, site.service("a", ports=[{"port": 80, "protocol": None}])]
    settle(site, manifests)
    for one in manifests:
        one["metadata"]["labels"] = {"release": "2"}
    assert set(outcomes(settle(site, manifests)).values()) == {"configured"}
    spec = pod_spec(site.live(cron)["spec"]["jobTemplate"])
    assert (spec["imagePullSecrets"], len(spec["containers"][0]["ports"])) == ([{"name": "a"}], 1)
    site.edit(held, {"metadata": {"finalizers": None}})


def test_repeats_that_kubectl_cannot_create_either_are_refused(site):
    web = site.deployment("web")
    pod_spec(web)["containers"].append({**copy.deepcopy(container(web)), "image": "other"})
    assert "containers[1].name: Duplicate value" in failure(site.plan_and_deploy({"app": [web]}))


def test_repeats_on_an_object_whose_fields_nobody_tracks(site):
    web = with_env(site.deployment("web"), "A=1", "A=2")
    site.make(with_env(site.deployment("web"), "A=1", "A=2", "OLD=1"))
    site.edit(web, {"metadata": {"managedFields": [{}]}})
    settle(site, [web])
    assert container(site.live(web))["env"] == container(web)["env"]
