"""One work's fault stops only what depends on it."""

import pytest

from support.kubelet import kubelet
from support.proxy import Answer, FaultProxy
from support.site import RECORDS, call, failure, in_wave, ok, outcomes, path_of, works_path


def invalid(site):
    return site.config_map("invalid", **{"no spaces": ""})


def test_each_work_is_waited_for_and_the_host_fails_at_the_end(site):
    works = {
        "broken": [invalid(site)],
        "behind": {"manifests": [site.config_map("behind")], "depends_on": ["broken"]},
        "waves": [site.job("first"), in_wave(1, site.job("second")), in_wave(2, site.config_map("last"))],
    }
    with kubelet(site.namespace, site.spoke):
        result = site.deploy(works, wait="healthy", wait_timeout=60)
    assert [(one["work"], one["object"]) for one in result["failures"]] == [
        ("broken", f"ConfigMap {site.namespace}/invalid"),
        ("behind", ""),
    ]
    assert {work["name"]: work["healthy"] for work in result["works"]} == {
        "broken": False,
        "behind": False,
        "waves": True,
    }
    assert site.live(site.config_map("behind")) is None


@pytest.mark.parametrize("refused", ["/manifestworks/a/status", "-a"])
def test_a_refusal_of_one_works_bookkeeping_stops_no_other(site, tmp_path, refused):
    def refuse(request):
        return Answer(403) if request.path.endswith(refused) else None

    with FaultProxy(site.hub, tmp_path, refuse) as hub, FaultProxy(site.spoke, tmp_path, refuse) as spoke:
        result = site.deploy({name: [site.config_map(name)] for name in "ab"}, hub=hub.options, spoke=spoke.options)
    assert {one["work"] for one in result["failures"]} == {"a"}
    assert site.status("b", "Available")["status"] == "True"
    assert bool(site.live(site.config_map("a"))) == refused.endswith("status"), "no object exists without its record"


@pytest.mark.parametrize("size_limit", [512_000, 200])
def test_the_last_applied_revision_is_enforced_while_preflight_refuses_the_next(site, size_limit):
    def release(*manifests):
        return {"app": {"manifests": list(manifests), "size_limit": size_limit}}

    changed, dropped, steady = (site.config_map(name, version="1") for name in ("changed", "dropped", "steady"))
    ok(site.deploy(release(changed, dropped, steady)))
    for version in "234":  # more than the history keeps
        refused = release(site.config_map("changed", version=version), steady, invalid(site))
        result = site.deploy(refused, history=1)
        assert [one["object"] for one in result["failures"]] == [f"ConfigMap {site.namespace}/invalid"]
    assert (result["works"][0]["revision"], result["works"][0]["running"]) == (4, 1)
    assert site.status("app", "EarlierRevision")["reason"] == "Revision1"

    site.edit(changed, {"data": {"version": "by hand"}})
    site.edit(steady, {"data": {"version": "by hand"}})
    site.spoke.delete(path_of(dropped))
    assert len(ok(site.call("work_status"))["works"][0]["drifted"]) == 3
    plan, run = site.apply(check=True), site.apply()
    assert (failure(plan), outcomes(plan)) == (failure(run), outcomes(run))
    assert [site.live(one)["data"] for one in (changed, dropped, steady)] == [{"version": "1"}] * 3
    with site.spoke.recording() as log:
        assert not site.apply()["changed"]
    assert [write for write in log.writes if "dryRun" not in write.uri] == []

    assert ok(site.deploy(release(site.config_map("changed", version="5"), steady)))["works"][0]["running"] == 5
    assert (site.status("app", "EarlierRevision"), site.live(dropped)) == (None, None)


def test_a_record_that_names_no_revision_still_tells_which_one_runs(site):
    one = site.config_map("a")
    ok(site.deploy({"app": [one]}))
    path = f"{RECORDS}/{site.record('app')['metadata']['name']}"
    site.spoke.patch(path, {"metadata": {"annotations": {"hubspoke.k8s/seen": None}}})
    site.spoke.delete(path_of(one))
    plan, run = (site.deploy({"app": [invalid(site)]}, check=check) for check in (True, False))
    assert (outcomes(plan), run["works"][0]["running"], bool(site.live(one))) == (outcomes(run), 1, True)


MALFORMED = [
    ("handing-over", "not json"),
    ("handing-over", '[["too", "short"]]'),
    ("release", "many"),
    ("revision", "9" * 5000),
    ("takes-back", "3"),
    ("restores", "-1"),
]


def test_a_malformed_annotation_fails_its_work_by_name_and_no_other(site):
    works = {name: [site.config_map(name)] for name in ("bad", "good")}
    ok(site.deploy(works))
    for key, text in MALFORMED:
        before = site.work("bad")["metadata"]["annotations"].get(f"hubspoke.k8s/{key}")
        site.hub.patch(works_path("cluster1", "bad"), {"metadata": {"annotations": {f"hubspoke.k8s/{key}": text}}})
        site.spoke.delete(path_of(site.config_map("good")))
        for result in (site.deploy(works), site.apply(check=True), site.call("work_status")):
            assert "work bad: it" in failure(result) and key in result["msg"]
        assert site.live(site.config_map("good"))
        assert ok(call("manifestwork_info", hub=site.hub.options, name="bad"))["works"][0]["health"] == "failed"
        assert "no earlier revision" in failure(site.roll_back())
        site.hub.patch(works_path("cluster1", "bad"), {"metadata": {"annotations": {f"hubspoke.k8s/{key}": before}}})
    site.assert_settled(works)


@pytest.mark.parametrize(("key", "text"), [("memory", "{"), ("memory", '{"jobs": {"a": 1}}'), ("seen", "[]")])
def test_a_malformed_record_fails_its_work_and_loses_nothing(site, key, text):
    ok(site.deploy({name: [site.config_map(name)] for name in ("bad", "good")}))
    path = f"{RECORDS}/{site.record('bad')['metadata']['name']}"
    site.spoke.patch(path, {"metadata": {"annotations": {f"hubspoke.k8s/{key}": text}}})
    cause = f"work bad: the annotation hubspoke.k8s/{key} of its AppliedManifestWork is malformed"
    assert cause in failure(site.undeploy())
    assert [bool(site.live(site.config_map(name))) for name in ("bad", "good")] == [True, False]
    site.spoke.patch(path, {"metadata": {"annotations": {f"hubspoke.k8s/{key}": None}}})
    assert outcomes(ok(site.undeploy())) == {"ConfigMap/bad": "deleted"}
