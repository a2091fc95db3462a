"""Validating works and writing them to the hub."""

from support.site import call, failure, ok, outcomes, works_path


def test_ladder(any_site):
    site = any_site
    config = {"resourceIdentifier": {"resource": "configmaps", "name": "*"}, "updateStrategy": {"type": "Update"}}
    work = {"manifests": [site.config_map("one")], "manifest_configs": [config], "labels": {"tier": "web"}}
    assert outcomes(ok(site.publish({"app": work}, check=True))) == {"ManifestWork/app": "created"}
    assert site.work("app") is None
    assert ok(site.publish({"app": work}))["generations"] == {"app": 1}
    with site.hub.recording() as log:
        assert not ok(site.publish({"app": work}))["changed"]
    assert log.writes == []

    site.hub.patch(works_path("cluster1", "app"), {"metadata": {"labels": {"theirs": "kept"}}})
    del work["labels"]
    assert ok(site.publish({"app": work}))["generations"] == {"app": 1}
    assert site.work("app")["metadata"]["labels"] == {"hubspoke.k8s/project": "default", "theirs": "kept"}
    assert not ok(site.publish({"app": work}))["changed"]

    site.hub.patch(works_path("cluster1", "app"), {"spec": {"workload": {"manifests": [site.config_map("edited")]}}})
    assert ok(site.publish({"app": work}))["generations"] == {"app": 3}
    assert site.work("app")["spec"]["workload"]["manifests"] == work["manifests"]

    assert outcomes(ok(site.publish({"app": {"state": "absent"}}, prune=False))) == {"ManifestWork/app": "deleted"}
    assert site.work("app") is None
    assert not ok(site.publish({"app": {"state": "absent"}}))["changed"]


def test_all_faults_are_reported_at_once_and_nothing_is_published(site):
    nameless = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "x-", "lables": {}}}
    works = {
        "good": [site.config_map("fine")],
        "bad": [site.config_map("twice"), nameless, site.config_map("twice")],
        "n" * 189: [site.config_map("one")],
        "empty": [],
        "large": [site.config_map("large", text="x" * 1_500_000)],
    }
    with site.hub.recording() as log:
        message = failure(site.publish(works))
    assert log.writes == []
    for expected in (
        "Nothing was published for cluster1",
        "bad.yaml, document 2: name must be set in manifest",
        "bad.yaml, document 2: generateName must not be set in manifest",
        "metadata.lables is not a metadata field, and the hub would drop it; did you mean labels?",
        f"duplicate manifest for resource {site.namespace}/twice with resource type v1.ConfigMap",
        "the limit is 188",
        "work empty: manifests should not be empty",
        f"large.yaml, document 1 (ConfigMap {site.namespace}/large): it has 15",
        "a hub stores at most 1500000 in one work",
    ):
        assert expected in message


def test_a_work_that_the_hub_refuses_leaves_the_others_unpublished(site):
    bad = {"manifests": [site.config_map("two")], "delete_option": {"propagationPolicey": "Orphan"}}
    assert "propagationPolicey" in failure(site.publish({"first": [site.config_map("one")], "second": bad}))
    assert site.hub.items(works_path("cluster1")) == []


def test_projects_neither_overwrite_nor_remove_each_others_works(site):
    ok(site.publish({"app": [site.config_map("one")]}, project="blue"))
    site.put_work("by-hand", [site.config_map("two")])
    assert "belongs to project blue" in failure(site.publish({"app": [site.config_map("three")]}))
    assert "belongs to project blue" in failure(site.publish({"app": {"state": "absent"}}))
    assert "outside any project" in failure(site.publish({"by-hand": [site.config_map("three")]}))
    assert not ok(site.publish({}))["changed"]
    assert len(site.hub.items(works_path("cluster1"))) == 2


def test_sources_of_only_works_are_published_as_they_are(site):
    def work(name, **metadata):
        spec = {"workload": {"manifests": [site.config_map(name)]}}
        kind = {"apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork"}
        return {**kind, "metadata": {"name": name, **metadata}, "spec": spec}

    works = [work("here", namespace="cluster1"), work("anywhere"), work("elsewhere", namespace="cluster2")]
    assert ok(site.publish({"files": works}))["generations"] == {"here": 1, "anywhere": 1}
    assert site.work("here")["spec"] == works[0]["spec"]
    assert sorted(ok(site.publish({"files": {"state": "absent"}}, prune=False))["removed"]) == ["anywhere", "here"]


def test_an_unregistered_cluster_gets_no_work(site):
    assert "does not know mistyped" in failure(
        site.publish({"app": [site.config_map("one")]}, cluster="mistyped", spoke=None)
    )


def test_info_filters_and_waits(site):
    ok(
        site.publish(
            {"web": {"manifests": [site.config_map("one")], "labels": {"tier": "web"}}, "db": [site.config_map("two")]}
        )
    )

    def info(**options):
        return call("manifestwork_info", hub=site.hub.options, **options)

    assert [(work["cluster"], work["name"]) for work in ok(info())["works"]] == [
        ("cluster1", "db"),
        ("cluster1", "web"),
    ]
    assert [work["name"] for work in ok(info(cluster="cluster1", label_selector="tier=web"))["works"]] == ["web"]
    assert ok(info(cluster="cluster2"))["works"] == []
    assert "generation 1 has not been applied" in failure(info(name="web", wait="applied", wait_timeout=0))
    assert "no work matches" in failure(info(name="none", wait="applied", wait_timeout=0))
    ok(site.apply())
    assert ok(info(name="web", wait="available"))["works"][0]["available"] is True
