"""The stack of releases: what is recorded, what a rollback returns to, and what it spares."""

import pytest

from support.kubelet import kubelet
from support.proxy import Answer, AtWrite, FaultProxy, Reset
from support.site import LEASE, failure, ok, outcomes, run_of
from support.waiting import eventually


@pytest.fixture
def s(site):
    with kubelet(site.namespace, site.spoke):
        yield site


def versions(site, **numbers):
    return {name: [site.config_map(name, version=str(number))] for name, number in numbers.items()}


def running(site, *names):
    found = (site.live(site.config_map(name)) for name in names)
    return tuple(one and int(one["data"]["version"]) for one in found)


def crashing(site):
    return site.job("bad", "crash", backoffLimit=0)


def revisions(s):
    secrets = s.hub.items("/api/v1/namespaces/cluster1/secrets?labelSelector=hubspoke.k8s/history")
    return sorted(one["metadata"]["name"] for one in secrets)


def test_history_is_bounded_and_a_rollback_restores_a_revision(site):
    def release(number):
        return {
            "app": [site.config_map("a", release=str(number)), site.secret(f"only-{number}", key="1")],
            "other": [site.config_map("b")],
        }

    ok(site.deploy(release(1)))
    assert "no earlier revision" in failure(site.call("work_rollback"))
    for number in (2, 3, 4):
        ok(site.publish(release(number), history=2))
    ok(site.apply())
    assert revisions(site) == ["hubspoke.app.v2", "hubspoke.app.v3"]
    assert "It keeps: 2, 3" in failure(site.call("work_rollback", works=["app"], revision=1))

    assert outcomes(ok(site.call("work_rollback", check=True)))["Secret/only-4"] == "deleted"
    assert site.live(site.config_map("a"))["data"] == {"release": "4"}
    ok(site.roll_back())
    assert (site.live(site.config_map("a"))["data"], site.live(site.secret("only-4"))) == ({"release": "3"}, None)
    site.assert_settled(release(3))

    assert ok(site.call("work_rollback", revision=2, wait="available"))["works"][0]["revision"] == 6
    assert site.live(site.config_map("a"))["data"] == {"release": "2"}
    assert not ok(site.call("work_rollback", works=["app"], revision=6))["changed"]
    ok(site.undeploy())
    assert site.hub.items("/api/v1/namespaces/cluster1/secrets") == []


def test_a_rollback_never_returns_to_a_release_that_was_rolled_back(site):
    def deploy(release):
        ok(site.deploy({"app": [site.config_map("a", release=release)], "b": [site.config_map("b", release=release)]}))

    def rolled_back():
        ok(site.call("work_rollback", works="b, app"))
        return site.live(site.config_map("a"))["data"]["release"]

    for release in ("first", "second", "bad"):
        deploy(release)
    assert rolled_back() == "second"
    deploy("third")
    assert [rolled_back(), rolled_back()] == ["second", "first"]
    assert "no earlier revision" in failure(site.call("work_rollback"))


def test_a_rollback_undoes_added_and_removed_works_but_deletes_nothing_adopted(s):
    s.make(s.config_map("theirs"))
    ok(s.deploy({"app": [s.config_map("a")], "old": [s.config_map("old")]}))
    bad = {
        "app": [s.job("bad", "crash", backoffLimit=0)],
        "new": [s.config_map("new")],
        "adopter": [s.config_map("theirs")],
    }
    result = s.deploy(bad, wait="auto", rollback=True)
    assert "rolled back" in failure(result)
    assert result["rolled_back"] == {"app": 1, "old": 1}
    assert [bool(s.live(s.config_map(name))) for name in ("a", "old", "new", "theirs")] == [True, True, False, True]
    assert s.live(s.job("bad")) is None


def test_rollbacks_retrace_whole_releases(site):
    for a, b in ((1, 1), (2, 1), (2, 2), (3, 2)):
        ok(site.deploy(versions(site, a=a, b=b), **run_of(f"run-{a}{b}")))
    last = site.releases()[-1]
    assert (last["number"], last["changed"], last["state"]) == (4, ["a"], "succeeded")
    assert {name: revision for name, (revision, _) in last["works"].items()} == {"a": 3, "b": 2}
    assert last["run"].items() >= {"id": "run-32", "by": "tester", "version": "v1"}.items()
    for expected in ((2, 2), (2, 1), (1, 1)):
        ok(site.roll_back())
        assert running(site, "a", "b") == expected
    assert [one["state"] for one in site.releases()] == ["succeeded", *["rolled-back"] * 3]
    site.assert_settled(versions(site, a=1, b=1))


def test_a_removed_work_returns_and_a_moved_object_keeps_its_uid(site):
    stays, moves = site.config_map("stays"), site.config_map("moves", home="a")
    first = {"a": [stays, moves], **versions(site, gone=1)}
    ok(site.deploy(first))
    uid = site.uid(moves)
    ok(site.deploy({"a": [stays], "b": [site.config_map("moves", home="b")]}))
    assert "has moved from work a to b" in failure(site.roll_back(works=["a"]))
    plan, run = ok(site.roll_back(check=True)), ok(site.roll_back())
    assert (outcomes(plan), run["rolled_back"]) == (outcomes(run), {"a": 1, "gone": 1})
    assert (site.uid(moves), site.owners(moves), site.live(moves)["data"]) == (uid, ["a"], {"home": "a"})
    assert (running(site, "gone"), site.work("b")) == ((1,), None)
    site.assert_settled(first)


def test_a_work_goes_back_alone_even_past_the_releases_that_are_kept(site):
    for a, b in ((1, 1), (2, 1), (2, 2), (2, 3)):
        ok(site.deploy(versions(site, a=a, b=b), history=1))
    ok(site.roll_back(works=["a"]))
    assert running(site, "a", "b") == (1, 3)
    ok(site.roll_back())
    assert running(site, "a", "b") == (1, 2)


def test_the_tasks_of_one_run_make_one_release(site):
    ok(site.deploy(versions(site, a=1, b=1)))
    for name in "ab":
        desired_state = site.desired_state(versions(site, **{name: 2})) | {"unlisted": "keep"}
        assert ok(site.call("manifestwork", _desired_state=desired_state, **run_of("one")))["release"] == 2
    ok(site.apply(**run_of("one")))
    ok(site.roll_back())
    assert running(site, "a", "b") == (1, 1)


@pytest.mark.parametrize("left", ["unawaited", "published", "killed"])
def test_a_later_run_rolls_back_what_an_earlier_one_left_unfinished(s, left, tmp_path):
    ok(s.deploy(versions(s, a=1)))
    bad = {"a": [*versions(s, a=2)["a"], crashing(s)]}
    if left == "killed":
        with FaultProxy(s.spoke, tmp_path, AtWrite(2, Reset(), then=Reset())) as spoke:
            failure(s.deploy(bad, spoke=spoke.options))
    else:
        ok(s.deploy(bad, wait="none") if left == "unawaited" else s.publish(bad))
    assert "rolled back a to release 1" in failure(s.deploy(bad, wait="auto", rollback=True))
    assert (running(s, "a"), s.live(crashing(s))) == ((1,), None)


def test_a_publish_that_fails_halfway_is_rolled_back(site, tmp_path):
    ok(site.deploy(versions(site, a=1, b=1)))

    def refuse_b(request):
        return Answer(403) if request.is_write and request.path.endswith("/manifestworks/b") else None

    with FaultProxy(site.hub, tmp_path, refuse_b) as hub:
        result = site.deploy(versions(site, a=2, b=2), hub=hub.options, rollback=True)
    assert ("The hub refused work b" in failure(result), result["rolled_back"]) == (True, {"a": 1})
    site.assert_settled(versions(site, a=1, b=1))


def test_a_sync_rolls_back_what_was_published_however_the_hub_is_spelt(s):
    ok(s.deploy(versions(s, a=1)))
    ok(s.deploy(versions(s, theirs=1), project="other"))
    ok(s.publish({"a": [crashing(s)]}, **run_of("one")))
    hub = {**s.hub.options, "timeout": 30}
    assert "rolled back a" in failure(s.apply(hub=hub, wait="auto", rollback=True, **run_of("one")))
    assert running(s, "a") == (1,)

    ok(s.publish({"a": [crashing(s)]}, redeploy=True, **run_of("two")))
    assert "not rolled back: this run has published nothing" in failure(s.apply(wait="auto", rollback=True))
    ok(s.publish({"a": [crashing(s)]}, wait="auto", rollback=True, **run_of("three")))
    assert "rolled back a" in failure(s.apply(wait="auto", rollback=True, **run_of("three")))


def test_a_sync_over_some_works_does_not_fail_over_the_rest_of_their_release(site):
    ok(site.publish(versions(site, a=1, b=1), **run_of("one")))
    ok(site.apply(works=["a"], wait="available", wait_timeout=1, **run_of("one")))
    assert (running(site, "a", "b"), site.releases()[-1]["state"]) == ((1, None), "open")
    ok(site.apply(works=["b"], wait="available", **run_of("one")))
    assert site.releases()[-1]["state"] == "succeeded"


def test_an_automatic_rollback_skips_releases_that_never_became_healthy(s):
    ok(s.deploy({"a": [s.deployment("web")]}))  # it is ready only after the run
    eventually(lambda: s.live(s.deployment("web"))["status"].get("availableReplicas"))
    eventually(lambda: "NewReplicaSetAvailable" in str(s.live(s.deployment("web"))["status"]))
    ok(s.deploy({"a": [s.deployment("web", "never")]}))
    result = s.deploy({"a": [s.deployment("web", "never"), crashing(s)]}, wait="auto", rollback=True)
    assert (failure(result).splitlines()[-1], result["works"][0]["healthy"]) == ("- rolled back a to release 1", True)


def test_a_release_is_not_rolled_back_for_what_is_not_its_fault(s):
    assert "no earlier release has become healthy" in failure(
        s.deploy({"a": [crashing(s)]}, wait="auto", rollback=True)
    )
    for number in (1, 2):
        ok(s.deploy(versions(s, a=number), wait="healthy"))
    s.put_work("foreign", [s.config_map("invalid", **{"no spaces": ""})])
    assert "had become healthy before" in failure(s.deploy(versions(s, a=2), wait="auto", rollback=True))
    assert "not rolled back" in failure(s.deploy(versions(s, a=3), wait="auto", rollback=True))
    assert running(s, "a") == (3,)


@pytest.mark.parametrize("work", ["a", "added"])
def test_taking_a_release_back_lets_go_of_what_it_adopted(s, work):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": s.namespace}}
    secret, made = s.secret("theirs", key="value"), s.config_map("made")
    s.make(secret)
    first = versions(s, a=1)
    ok(s.deploy(first))
    ok(s.deploy({**first, "mover": [secret, crashing(s)]}, wait="none"))
    bad = {**first, work: {"manifests": [namespace, secret, made, crashing(s)], "delete_data": True}}
    assert "rolled back" in failure(s.deploy(bad, wait="auto", rollback=True))
    assert [release["adopted"] for release in s.releases()[1:]] == [
        [f"/secrets/{s.namespace}/theirs"],
        [f"/namespaces//{s.namespace}"],
    ]
    assert (s.owners(secret), s.owners(namespace), s.live(made)) == ([], [], None)
    assert s.live(namespace)["status"]["phase"] == "Active"
    s.assert_settled(first)


def test_what_was_adopted_is_let_go_by_whichever_pass_finishes_the_rollback(site, tmp_path):
    secret = site.secret("theirs", key="value")
    site.make(secret)
    ok(site.deploy(versions(site, a=1)))
    ok(site.deploy({"a": [secret]}))
    with FaultProxy(site.spoke, tmp_path, AtWrite(1, Reset(), then=Reset())) as spoke:
        failure(site.roll_back(spoke=spoke.options))
    site.hub.delete(LEASE)
    assert outcomes(ok(site.apply()))["Secret/theirs"] == "kept"

    ok(site.deploy({"a": [secret]}, redeploy=True))
    assert outcomes(ok(site.deploy(versions(site, a=1))))["Secret/theirs"] == "deleted", "dropping it is no rollback"


@pytest.mark.parametrize("successor", ["renamed", "recreated", "removed"])
def test_a_rollback_does_not_run_a_finished_job_again(s, successor):
    job = s.job("migrate")
    first = {"a": {"manifests": [job], "recreate": True}}
    ok(s.deploy(first))
    eventually(lambda: s.live(job)["status"].get("completionTime"))
    later = s.job("migrate" if successor == "recreated" else "other", "migrate:2")
    ok(s.deploy({"b" if successor == "removed" else "a": {"manifests": [later], "recreate": True}}, wait="healthy"))
    ok(s.roll_back(wait="healthy"))
    assert s.spoke.items(f"/apis/batch/v1/namespaces/{s.namespace}/jobs") == []
    s.assert_settled(first)
    assert outcomes(ok(s.deploy({"a": [job, s.config_map("more")]})))["Job/migrate"] == "unchanged"


def test_a_split_work_goes_back_whole(site):
    def split(number, names):
        manifests = [site.config_map(name, version=str(number), text="x" * 3000) for name in names]
        return {"big": {"manifests": manifests, "size_limit": 5000}}

    for works in (split(1, "ab"), split(2, "abc"), split(3, "c")):
        ok(site.deploy(works))
    for expected in ((2, 2, 2), (1, 1, None)):
        ok(site.roll_back())
        assert running(site, *"abc") == expected


def test_an_account_without_secrets_deploys_with_no_history_and_reconciles(site, tmp_path):
    with FaultProxy(site.hub, tmp_path, lambda request: Answer(403) if "/secrets" in request.path else None) as hub:
        for number in (1, 2):
            assert ok(site.deploy(versions(site, a=number), hub=hub.options, history=0))["release"] == 0
        assert not [request for request in hub.requests if "/secrets" in request.path]
        assert "hubspoke_history to 0" in failure(site.deploy(versions(site, a=3), hub=hub.options))
        ok(site.publish(versions(site, a=4)))
        assert "warnings" not in ok(site.apply(hub=hub.options))
    ok(site.roll_back())
    assert running(site, "a") == (2,)


@pytest.mark.parametrize(
    ("patch", "remedy"),
    [
        ({"data": {"releases.json.gz": "AAAA"}}, "is damaged. Delete it"),
        ({"metadata": {"annotations": {"hubspoke.k8s/format": "2"}}}, "Upgrade hubspoke.k8s"),
    ],
)
def test_releases_that_cannot_be_read_are_never_overwritten(site, patch, remedy):
    for number in (1, 2):
        ok(site.deploy(versions(site, a=number)))
    (release_history,) = site.hub.items("/api/v1/namespaces/cluster1/secrets?labelSelector=hubspoke.k8s/releases")
    path = f"/api/v1/namespaces/cluster1/secrets/{release_history['metadata']['name']}"
    site.hub.patch(path, patch)
    assert remedy in failure(site.deploy(versions(site, a=3)))
    ok(site.apply())
    site.hub.delete(path)
    ok(site.roll_back())
    assert running(site, "a") == (1,)


def test_undeploy_sees_its_removals_through(site):
    one = site.config_map("a")
    ok(site.deploy({"app": [one]}))
    assert outcomes(ok(site.undeploy(check=True))) == {"ConfigMap/a": "deleted"}
    site.edit(one, {"metadata": {"finalizers": ["example.com/hold"]}})
    assert "held by example.com/hold" in failure(site.undeploy(wait_timeout=4))

    removal = site.desired_state({}) | {"unlisted": "remove"}
    ok(site.call("work_publish", _desired_state=removal, **run_of("tasks")))
    assert "held by example.com/hold" in failure(site.apply(wait="applied", wait_timeout=4, **run_of("tasks")))
    site.edit(one, {"metadata": {"finalizers": None}})
    ok(site.undeploy())
    assert (site.work("app"), site.releases()) == (None, [])
