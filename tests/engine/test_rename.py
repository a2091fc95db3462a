"""Renaming a work, and letting go of all."""

import itertools

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support import klusterlet
from support.charts import KEPT_PASSWORD, as_hook
from support.kubelet import kubelet
from support.proxy import AtWrite, DropReply, FaultProxy, Reset
from support.site import LEASE, RECORDS, facts_of, failure, ok, outcomes, path_of, run_of, works_path


def renamed(manifests, old="old", new="new", **options):
    return {new: {"manifests": manifests, "renamed_from": old, **options}}


def names_on_hub(site):
    return sorted(one["metadata"]["name"] for one in site.hub.items(works_path(site.cluster)))


def argo_hook(site, name, event):
    job = site.job(name)
    return job | {"metadata": job["metadata"] | {"annotations": {"argocd.argoproj.io/hook": event}}}


def test_a_rename_alone_moves_objects_and_history_and_runs_nothing(site):
    web, job, hook = site.deployment("web", replicas=0), site.job("once"), argo_hook(site, "hook", "PreSync")
    user = [site.config_map("user"), argo_hook(site, "users-hook", "PostSync")]

    def manifests(value):
        return [site.config_map("a", key=value), web, job, hook, argo_hook(site, "farewell", "PreDelete")]

    def traces():
        return [(site.uid(one), site.live(one)["metadata"]["generation"]) for one in (web, hook, user[1])]

    with kubelet(site.namespace, site.spoke):
        for value in "12":
            works = {"old": manifests(value), "user": {"manifests": user, "depends_on": ["old"]}}
            ok(site.deploy(works, wait="healthy", **run_of(value, version=f"v{value}")))
        site.spoke.delete(path_of(job) + "?propagationPolicy=Background")
        before = traces()
        works = renamed(manifests("2")) | {"user": {"manifests": user, "depends_on": ["new"]}}
        result = ok(site.plan_and_deploy(works, prune=False, max_deletions=0, **run_of("3", version="v3")))
        assert (facts_of(result, "revision"), facts_of(result, "version")["new"]) == ({"new": 2, "user": 1}, "v2")
        assert (traces(), site.live(job), site.live(site.job("farewell"))) == (before, None, None)
        assert (names_on_hub(site), site.owners(web), site.record("old")) == (["new", "user"], ["new"], None)
        assert [one["works"] for one in site.history()] == [["new"], ["new", "user"]]
        site.assert_settled(works)
        site.assert_settled(works | {"new": manifests("2")})
        assert ok(site.roll_back())["rolled_back"] == {"new": 1}
    assert (site.live(site.config_map("a"))["data"], names_on_hub(site)) == ({"key": "1"}, ["new", "user"])


def test_a_rename_with_a_change_has_a_preflight_and_prunes_afterwards(site):
    a, dropped = site.config_map("a"), site.config_map("dropped")
    ok(site.deploy({"old": [a, dropped]}))
    uid, changed = site.uid(a), site.config_map("a", key="2")
    assert "no spaces" in failure(site.deploy(renamed([changed, site.config_map("b", **{"no spaces": ""})])))
    assert (site.live(a)["data"], bool(site.live(dropped))) == ({"key": "value"}, True)
    assert facts_of(ok(site.deploy(renamed([changed]))), "revision") == {"new": 3}
    assert (site.uid(a), site.owners(a), site.live(dropped), names_on_hub(site)) == (uid, ["new"], None, ["new"])


def test_a_large_work_is_renamed_part_by_part(site):
    manifests = [site.config_map(f"map-{number}", key="x" * 600) for number in range(4)]
    ok(site.deploy({"old": {"manifests": manifests, "size_limit": 2000}}))
    uids = list(map(site.uid, manifests))
    assert facts_of(ok(site.deploy(renamed(manifests, size_limit=2000))), "revision") == {"new": 1}
    assert (list(map(site.uid, manifests)), names_on_hub(site)) == (uids, ["new", "new.part-2"])


def test_a_renamed_chart_keeps_its_passwords_and_runs_no_hook(site, controller):
    hook = as_hook(site.config_map("hook"), "pre-install,pre-upgrade,pre-delete")
    helm = {"chart": controller.chart(KEPT_PASSWORD, hook)}
    ok(controller.deploy({"name": "old", "helm": helm}))
    before = site.live(site.secret("login"))["data"], site.uid(hook)
    work = {"name": "new", "renamed_from": "old", "helm": helm}
    assert "Set `release_name: old`" in failure(controller.deploy(work))
    result = ok(controller.deploy(work | {"helm": helm | {"release_name": "old"}}, only=["new"]))
    assert (facts_of(result, "revision"), controller.renders, names_on_hub(site)) == ({"new": 1}, 0, ["new"])
    assert (site.live(site.secret("login"))["data"], site.uid(hook)) == before


def test_a_rename_that_would_clash_is_refused(site):
    a, b = [site.config_map("a")], [site.config_map("b")]
    ok(site.deploy({"old": a, "new": b}))
    ok(site.deploy({"theirs": [site.config_map("c")]}, project="other"))
    assert "the hub has both" in failure(site.deploy(renamed(a)))
    assert "still in use" in failure(site.deploy(renamed(a, new="third") | {"old": b}))
    assert "not a declared work of project default" in failure(site.deploy(renamed(a, "theirs", "third")))
    ok(site.pause("old"))
    assert not ok(site.deploy(renamed(a, new="third") | {"new": b}))["changed"]


def test_a_klusterlet_lets_go_before_the_old_work_is_deleted(site):
    klusterlet.join(site)
    ok(site.publish({"old": [site.config_map("a")]}))
    klusterlet.serve(site, "old")
    assert "has not applied" in failure(site.deploy(renamed([site.config_map("a")]), wait="none", wait_timeout=0))
    assert site.work("old")["spec"]["deleteOption"]["propagationPolicy"] == "Orphan"
    klusterlet.serve(site, "old")
    ok(site.publish(renamed([site.config_map("a")])))
    assert (names_on_hub(site), "deleteOption" in site.work("new")["spec"]) == (["new"], False)


def test_a_controller_may_die_at_any_write_of_a_rename(site, tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,) * 3)
    manifests = [site.config_map("a", key="2")]
    ok(site.deploy({"name-0": [site.config_map("a")]}))
    ok(site.deploy({"name-0": manifests}))
    uid = site.uid(manifests[0])
    with FaultProxy(site.hub, tmp_path) as hub, FaultProxy(site.spoke, tmp_path) as spoke:
        for number in itertools.count(1):
            name = f"name-{number}"
            works = renamed(manifests, f"name-{number - 1}", name)
            hub.hook = spoke.hook = death = AtWrite(number, DropReply(), then=Reset())
            site.deploy(works, hub=hub.options, spoke=spoke.options)
            site.hub.delete(LEASE)
            if number % 2:
                ok(site.apply())
            assert facts_of(ok(site.deploy(works)), "revision") == {name: 2}, number
            assert (site.uid(manifests[0]), site.owners(manifests[0]), names_on_hub(site)) == (uid, [name], [name])
            assert [one["works"] for one in site.history()] == [[name], [name]], number
            if not death.struck:
                break
    assert number > 10
    assert ok(site.roll_back())["rolled_back"] == {name: 1}


@pytest.mark.parametrize("only", [None, ["app", "data"]])
def test_orphaning_lets_go_of_everything_and_can_be_rolled_back(site, only):
    kept = [site.config_map("a"), site.deployment("web", replicas=0), site.crd(), site.widget("one")]
    works = {
        "app": [*kept[:2], argo_hook(site, "farewell", "PreDelete")],
        "data": {"manifests": kept[2:], "delete_data": True},
    }
    ok(site.deploy(works))
    uids = list(map(site.uid, kept))
    assert set(outcomes(ok(site.undeploy(orphan=True, only=only, check=True))).values()) == {"kept"}
    assert set(outcomes(ok(site.undeploy(orphan=True, only=only))).values()) == {"kept"}
    assert not ok(site.undeploy(orphan=True, only=only))["changed"]
    assert (list(map(site.owners, kept)), names_on_hub(site), site.spoke.items(RECORDS)) == ([[]] * 4, [], [])
    ok(site.deploy(works))
    assert (list(map(site.uid, kept)), site.live(site.job("farewell"))) == (uids, None)
