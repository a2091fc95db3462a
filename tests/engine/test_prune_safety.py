"""Pruning deletes only what a work owns, and never takes unknown for gone."""

import copy
import os
import random
import time

import pytest

from support.proxy import Answer, FaultProxy
from support.site import CRDS, failure, ok, outcomes, path_of
from support.waiting import eventually


@pytest.mark.parametrize("copies_owner", [False, True])
def test_an_object_that_someone_replaced_is_not_ours(site, copies_owner):
    one = site.config_map("a")
    ok(site.deploy({"app": [one]}))
    theirs = copy.deepcopy(one)
    if copies_owner:
        theirs["metadata"]["ownerReferences"] = site.live(one)["metadata"]["ownerReferences"]
    site.spoke.delete(path_of(one))
    site.make(theirs)
    assert outcomes(ok(site.plan_and_deploy({}))) == {"ConfigMap/a": "kept"}
    assert site.owners(one) == []


def test_objects_keep_their_uids_when_works_swap_them_wherever_publishing_stops(site, tmp_path):
    a, b = site.config_map("a"), site.config_map("b")
    ok(site.deploy({"left": [a], "right": [b]}))
    uids = site.uid(a), site.uid(b)
    for allowed in range(4):
        a, b = b, a
        works, writes = {"left": [a], "right": [b]}, []

        def refuse_later_writes(request, writes=writes, allowed=allowed):
            if request.is_write and "/manifestworks/" in request.path:
                writes.append(request)
                return Answer(403) if len(writes) > allowed else None
            return None

        with FaultProxy(site.hub, tmp_path) as proxy:
            proxy.hook = refuse_later_writes
            assert bool(site.publish(works, hub=proxy.options).get("failed")) == (allowed < 3)
        ok(site.apply())
        ok(site.deploy(works))
        assert {site.uid(a), site.uid(b)} == set(uids)
        assert (site.owners(a), site.owners(b)) == (["left"], ["right"])
        site.assert_settled(works)


def test_an_object_waits_for_the_work_that_it_moves_to(site):
    a, b = site.config_map("a"), site.config_map("b")
    ok(site.deploy({"old": [a, b]}))
    ok(site.publish({"old": [b], "new": [a]}))
    assert outcomes(ok(site.apply(works=["old"])))["ConfigMap/a"] == "kept"
    assert site.owners(a) == ["old"]
    ok(site.apply())
    assert (site.owners(a), site.recorded("old")) == (["new"], ["b"])


def test_an_object_keeps_its_uid_in_a_new_api_version(site):
    ok(site.deploy({"app": [site.crd(), site.widget("a")]}))
    uid, works = site.uid(site.widget("a")), {"app": [site.crd(("v1", "v2")), site.widget("a", "v2", size=2)]}
    ok(site.plan_and_deploy(works))
    assert (site.uid(site.widget("a", "v2")), site.live(site.widget("a"))["spec"]) == (uid, {"size": 2})
    site.assert_settled(works)


def test_a_mistyped_api_version_does_not_prune_the_object(site):
    web, old = site.deployment("web"), site.config_map("old")
    ok(site.deploy({"app": {"manifests": [web, old], "preflight": False}}))
    failure(site.deploy({"app": {"manifests": [{**web, "apiVersion": "app/v1"}], "preflight": False}}))
    assert (site.owners(web), site.live(old), site.recorded("app")) == (["app"], None, ["web"])


def test_a_kind_that_is_no_longer_served_stays_recorded_and_blocks_nothing_else(site):
    crd, widget, old = site.crd(), site.widget("a"), site.config_map("old")
    site.make(crd)
    eventually(lambda: not site.deploy({"app": [widget, old]}).get("failed"))

    def serve(served):
        site.edit(crd, {"spec": {"versions": [{**crd["spec"]["versions"][0], "served": served}]}})
        eventually(lambda: bool(site.spoke.get(path_of(widget).rpartition("/")[0])) == served)
        time.sleep(0.3)

    serve(False)
    assert "cannot tell whether it is gone" in failure(site.deploy({"app": [site.config_map("new")]}))
    assert (site.live(old), site.recorded("app")) == (None, ["a", "new"])
    serve(True)
    assert outcomes(ok(site.apply()))["Widget/a"] == "deleted"


def test_a_work_can_be_deleted_after_its_crd_was(site):
    site.make(site.crd())
    eventually(lambda: not site.deploy({"app": [site.widget("a")]}).get("failed"))
    site.spoke.delete(path_of(site.crd()))
    eventually(lambda: site.spoke.get(f"{CRDS}/{site.crd()['metadata']['name']}") is None)
    eventually(lambda: not site.deploy({}).get("failed"))
    assert site.work("app") is None


def test_a_broken_aggregated_api_is_not_gone_and_blocks_nothing_else(site):
    group = f"{site.namespace}.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"name": "none", "namespace": site.namespace}, "insecureSkipTLSVerify": True}
    backend = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": f"v1.{group}"}}
    ok(site.deploy({"app": [site.config_map("old")]}))
    record = site.record("app")
    served = {
        "group": group,
        "version": "v1",
        "resource": "widgets",
        "namespace": site.namespace,
        "name": "a",
        "uid": "1",
    }
    record["status"]["appliedResources"].append(served)
    site.edit(record, {"status": record["status"]}, "test", "/status")
    site.make({**backend, "spec": spec})
    try:
        assert "APIService" in failure(site.deploy({"app": [site.config_map("new")]}))
        assert site.recorded("app") == ["a", "new"]
    finally:
        site.spoke.delete(path_of(backend))


def test_a_forbidden_kind_is_not_gone_and_blocks_nothing_else(site, tmp_path):
    secrets = [site.secret(name, key="1") for name in "ab"]
    ok(site.deploy({"app": [*secrets, site.config_map("old")]}))
    with FaultProxy(site.spoke, tmp_path) as proxy:
        proxy.hook = lambda request: Answer(403) if "/secrets" in request.path else None
        works = {"app": {"manifests": [secrets[0], site.config_map("new")], "preflight": False}}
        result = site.deploy(works, spoke=proxy.options)
    assert failure(result)
    assert sorted(outcomes(result).values()) == ["created", "deleted", "failed", "failed"]
    assert site.recorded("app") == ["a", "b", "new"]
    # This account gives no verdict, so the hub does not have the new content as applied.
    assert (site.status("app", "Applied")["observedGeneration"], site.work("app")["metadata"]["generation"]) == (1, 2)


def test_two_works_that_fight_both_fail_and_name_each_other(site):
    ok(site.deploy({"first": [site.config_map("a", key="1")]}))
    failure(site.plan_and_deploy({"first": [site.config_map("a", key="1")], "second": [site.config_map("a", key="2")]}))
    assert "first and second" in site.status("first", "Applied", 0)["message"]
    assert "second and first" in site.status("second", "Applied", 0)["message"]
    assert site.live(site.config_map("a"))["data"] == {"key": "1"}


def test_a_failed_preflight_prunes_nothing(site):
    ok(site.deploy({"app": [site.service("old")]}))
    failure(site.plan_and_deploy({"app": [site.service("new", type="Nonsense")]}))
    assert site.owners(site.service("old")) == ["app"]


def test_a_namespace_that_another_work_lives_in_is_not_deleted(site):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": site.namespace}}
    tenant = {"tenant": [site.config_map("a")]}
    ok(site.deploy({"base": {"manifests": [namespace], "delete_data": True}, **tenant}))
    assert outcomes(ok(site.deploy(tenant)))[f"Namespace/{site.namespace}"] == "kept"


def test_a_job_that_its_ttl_removed_runs_again_only_when_it_changes(site):
    job = site.job("migrate", completions=0, ttlSecondsAfterFinished=0)  # it completes at once, with no pod
    ok(site.deploy({"app": [job]}))
    eventually(lambda: site.live(job) is None)
    for works in (
        {"app": [job]},
        {"app": [job, site.config_map("a")]},
        {"app": [site.config_map("a")], "moved": [job]},
    ):
        assert outcomes(ok(site.plan_and_deploy(works)))["Job/migrate"] == "unchanged"
    site.assert_settled(works)
    changed = site.job("migrate", "migrate:2", completions=0, ttlSecondsAfterFinished=0)
    assert outcomes(ok(site.deploy({"moved": [changed]})))["Job/migrate"] == "created"


def test_an_unfinished_job_deleted_by_hand_is_repaired(site):
    job = site.job("migrate", ttlSecondsAfterFinished=3600)
    ok(site.deploy({"app": [job]}))
    site.spoke.delete(path_of(job))
    assert outcomes(ok(site.apply())) == {"Job/migrate": "created"}


@pytest.mark.parametrize(("seed", "fixture"), [(0, "site"), (1, "site"), (2, "upstream_site")])
def test_random_edits_converge_in_one_sync_as_planned_and_touch_nothing_foreign(request, seed, fixture):
    site, dice = request.getfixturevalue(fixture), random.Random(seed)
    makers = {
        "map": lambda name, n: site.config_map(name, **{f"key{n % 3}": str(n)}),
        "secret": lambda name, n: site.secret(name, key=str(n)),
        "web": lambda name, n: site.deployment(name, f"web:{n}", paused=True),
    }
    names = [f"{kind}-{n}" for kind in makers for n in range(3)]
    foreign = [site.make(make("foreign", 0)) for make in (makers["map"], makers["secret"])]
    manifests, homes, orphans, uids, released = {}, {}, set(), {}, {}
    for step in range(14 if "HUBSPOKE_TEST_SEEDS" in os.environ else 9):
        touched = set()
        for name in dice.sample(names, 3):
            edit = dice.choice(["add", "add", "drop", "move", "share", "orphan", "hand-edit", "delete"])
            if name not in homes or edit == "add":
                manifests[name] = makers[name.partition("-")[0]](name, step)
                homes.setdefault(name, {dice.choice("abc")})
            elif edit == "drop":
                del homes[name]
                released[name] = name in orphans
            elif edit in ("move", "share"):
                homes[name] = {dice.choice("abc")} | (homes[name] if edit == "share" else set())
            elif edit == "orphan":
                orphans ^= {name}
            elif edit == "hand-edit":
                site.edit(manifests[name], {"metadata": {"labels": {"edited": "by-hand"}}})
            else:
                site.spoke.delete(path_of(manifests[name]))
                touched.add(name)
        rules = [
            {"group": "apps" if "web" in name else "", "resource": path_of(manifests[name]).split("/")[-2]}
            | {"namespace": site.namespace, "name": name}
            for name in sorted(orphans)
        ]
        option = {"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": rules}}
        works = {
            work: {"manifests": listed, "delete_option": option}
            for work in "abc"
            if (listed := [manifests[name] for name in names if work in homes.get(name, ())])
        }
        ok(site.plan_and_deploy(works))
        site.assert_settled(works)
        for name, manifest in manifests.items():
            live = site.live(manifest)
            if name not in homes:
                assert bool(live) == released[name], name
                uids.pop(name, None)
                continue
            assert site.owners(manifest) == ([] if name in orphans else sorted(homes[name])), name
            assert "labels" not in live["metadata"]
            assert name in touched or uids.get(name, live["metadata"]["uid"]) == live["metadata"]["uid"], name
            assert live["kind"] != "ConfigMap" or live["data"] == manifest["data"]
            uids[name] = live["metadata"]["uid"]
    assert list(map(site.live, foreign)) == foreign
