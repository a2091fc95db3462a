"""Argo CD's hooks and sync options."""

import itertools
import json
from functools import partial

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support.kubelet import kubelet
from support.proxy import AtWrite, DropReply, FaultProxy, Reset
from support.site import LEASE, failure, in_wave, ok, outcomes


def marked(manifest, **marks):
    notes = {f"argocd.argoproj.io/{key.replace('_', '-')}": text for key, text in marks.items()}
    manifest["metadata"].setdefault("annotations", {}).update(notes)
    return manifest


def hook(site, name, event, image="task:1", **marks):
    return marked(site.job(name, image, backoffLimit=0), hook=event, **marks)


@pytest.fixture
def s(site, tmp_path):
    with kubelet(site.namespace, site.spoke), FaultProxy(site.spoke, tmp_path) as site.proxy:
        site.connections["spoke"] = site.proxy.options
        yield site


def traced(s, action):
    """Also returns the writes (+) and deletions (-) of the test's objects, in order."""
    s.proxy.requests.clear()
    result = action()
    writes = (one for one in s.proxy.requests if one.is_write and f"/namespaces/{s.namespace}/" in one.path)
    return result, [
        f"-{one.path.rpartition('/')[2]}" if one.method == "DELETE" else f"+{json.loads(one.body)['metadata']['name']}"
        for one in writes
        if b"dryRun" not in one.body
    ]


def test_each_hook_runs_at_its_event_and_once_per_release(s):
    def release(value):
        events = ("PostSync", "PreSync", "SyncFail", "PreDelete", "PostDelete")
        skipped = marked(s.config_map("skipped"), hook="Skip")
        return {"app": [*(hook(s, event.lower(), event) for event in events), skipped, s.config_map("app", key=value)]}

    result, writes = traced(s, lambda: s.plan_and_deploy(release("1")))
    assert (ok(result)["changed"], writes) == (True, ["+presync", "+app", "+postsync"])
    s.assert_settled(release("1"))
    s.spoke.delete(f"/apis/batch/v1/namespaces/{s.namespace}/jobs/postsync?propagationPolicy=Background")
    assert traced(s, lambda: ok(s.apply()))[1] == []
    assert traced(s, lambda: ok(s.deploy(release("2"))))[1] == ["-presync", "+presync", "+app", "+postsync"]
    assert traced(s, lambda: ok(s.roll_back()))[1] == ["+app"]
    writes = traced(s, lambda: ok(s.undeploy()))[1]
    assert (writes[0], writes[-1]) == ("+predelete", "+postdelete")
    assert sorted(writes[1:-1]) == ["-app", "-postsync", "-presync"]


def test_a_failed_hook_stops_the_release_until_it_is_deleted_or_the_work_changes(s):
    def release(image):
        return {"app": [hook(s, "migrate", "PreSync", image), hook(s, "alert", "SyncFail"), s.config_map("app")]}

    result, writes = traced(s, lambda: s.deploy(release("crash:1")))
    assert "the PreSync hook failed" in failure(result)
    assert writes == ["+migrate", "+alert"]
    result, writes = traced(s, lambda: s.deploy(release("crash:1")))
    assert ("the PreSync hook failed" in failure(result), writes) == (True, [])
    s.spoke.delete(f"/apis/batch/v1/namespaces/{s.namespace}/jobs/migrate?propagationPolicy=Background")
    assert traced(s, lambda: failure(s.deploy(release("crash:1"))))[1] == ["+migrate"]
    assert traced(s, lambda: ok(s.deploy(release("task:2"))))[1] == ["-migrate", "+migrate", "+app"]


def test_delete_policies_waves_and_a_generated_name(s):
    settings = marked(s.config_map("settings"), hook="PreSync", hook_delete_policy="HookSucceeded")
    generated = marked(in_wave(1, s.job("x")), hook="PreSync", hook_delete_policy="HookSucceeded")
    generated["metadata"]["generateName"] = generated["metadata"].pop("name") + "-"
    works = {"app": [generated, settings, s.config_map("app")]}
    writes = traced(s, lambda: ok(s.deploy(works)))[1]
    job = writes[1][1:]
    assert (job.startswith("x"), writes[:3]) == (True, ["+settings", f"+{job}", "+app"])
    assert sorted(writes[3:]) == ["-settings", f"-{job}"]
    s.assert_settled(works)


def test_a_hook_that_never_ends_is_no_success_and_nothing_is_pruned(s):
    ok(s.deploy({"app": [s.config_map("old")]}))
    works = {"app": [hook(s, "migrate", "PreSync", "never:1"), s.config_map("new")]}
    assert "migrate" in failure(s.deploy(works, wait_timeout=1))
    assert (bool(s.live(s.config_map("old"))), bool(s.live(s.config_map("new")))) == (True, False)


def test_a_hook_replaces_no_object_of_someone_else(s):
    s.make(s.config_map("settings", key="theirs"))
    assert "is no hook" in failure(s.deploy({"app": [marked(s.config_map("settings"), hook="PreSync")]}))
    assert s.live(s.config_map("settings"))["data"] == {"key": "theirs"}


def test_a_failed_hook_of_a_removal_keeps_the_work(s):
    ok(s.deploy({"app": [hook(s, "backup", "PreDelete", "crash:1"), s.config_map("app")]}))
    assert "the PreDelete hook failed" in failure(s.undeploy())
    assert s.live(s.config_map("app"))


def test_a_hook_runs_once_wherever_the_controller_dies(s, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", ())
    once = marked(s.config_map("once"), hook="PreSync", hook_delete_policy="HookSucceeded")

    def die_and_reconcile(number):
        s.proxy.hook = death = AtWrite(number, DropReply(), then=Reset())
        s.deploy({"app": [once, s.config_map("app", key=str(number))]})
        s.proxy.hook = None
        s.hub.delete(LEASE)
        ok(s.apply(wait="available"))
        return death.struck

    for number in itertools.count(1):
        struck, writes = traced(s, partial(die_and_reconcile, number))
        assert (writes.count("+once"), writes.index("+once") < writes.index("+app")) == (1, True), (number, writes)
        assert not s.live(once)
        if not struck:
            break
    assert number > 4


def test_sync_options(s):
    unpruned = marked(s.config_map("unpruned"), sync_options="Prune=false")
    undeleted = marked(s.config_map("undeleted"), sync_options="Delete=false,Validate=false")

    def frozen(name, value, **marks):
        return marked(s.config_map(name, key=value) | {"immutable": True}, **marks)

    result = ok(s.deploy({"app": [unpruned, undeleted, frozen("a", "1", sync_options="Force=true"), frozen("b", "1")]}))
    (warning,) = result["warnings"]
    assert ("Validate=false" in warning, "undeleted" in warning, "Delete=false" in warning) == (True, True, False)
    forced = frozen("a", "2", sync_options="Force=true")
    assert "immutable" in failure(s.deploy({"app": [undeleted, forced, frozen("b", "2")]}))
    result = ok(s.plan_and_deploy({"app": [undeleted, forced, frozen("b", "1")]}))
    assert (outcomes(result)["ConfigMap/unpruned"], s.live(forced)["data"]) == ("kept", {"key": "2"})
    ok(s.undeploy())
    assert [bool(s.live(one)) for one in (unpruned, undeleted, forced)] == [True, True, False]


def test_a_hook_whose_end_nobody_saw_has_not_succeeded(site):
    migrate = marked(site.job("migrate", ttlSecondsAfterFinished=0), hook="PreSync")
    works = {"app": [migrate, site.config_map("app")]}
    ok(site.deploy(works, wait="none"))
    site.spoke.delete(f"/apis/batch/v1/namespaces/{site.namespace}/jobs/migrate?propagationPolicy=Background")
    assert "before any sync saw how it ended" in failure(site.apply(wait="applied"))
    assert not site.live(works["app"][1])
    with kubelet(site.namespace, site.spoke):
        ok(site.deploy(works))
    assert site.live(works["app"][1])


def test_a_hook_for_an_unknown_event_never_runs_and_is_warned_of(site):
    manifest = marked(site.config_map("a"), hook="PreSink")
    result = ok(site.deploy({"app": [manifest, site.config_map("b")]}))
    assert not site.live(manifest)
    assert "'PreSink', which is ignored" in result["warnings"][0]
