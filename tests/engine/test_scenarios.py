"""Open Cluster Management's own integration scenarios, on our CRDs and on the upstream ones."""

import json
import time

import pytest

from support.site import CRDS, RECORDS, WORK_API, call, failure, force_delete, ok, outcomes, path_of, works_path
from support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
HOLD = {"metadata": {"finalizers": ["example.com/hold"]}}
RELEASE = {"metadata": {"finalizers": None}}


@pytest.fixture
def s(any_site):
    return any_site


def config(s, resource, name="*", group="", **settings):
    identifier = {"group": group, "resource": resource, "namespace": s.namespace, "name": name}
    return {"resourceIdentifier": identifier, **settings}


def on_deployments(s, name="*", **settings):
    return config(s, "deployments", name, "apps", **settings)


def ssa(**options):
    return {"type": "ServerSideApply", "serverSideApply": options}


def serve(s, manifests, *configs, name="app", **spec):
    s.put_work(name, manifests, **({"manifestConfigs": list(configs)} if configs else {}), **spec)
    return s.apply()


def state(s, kind, manifest=None):
    found = s.status("app", kind, manifest)
    return found and (found["status"], found["reason"])


def feedback(s, manifest=0):
    values = s.work("app")["status"]["resourceStatus"]["manifests"][manifest]["statusFeedback"].get("values", [])
    return {one["name"]: next(v for k, v in one["fieldValue"].items() if k != "type") for one in values}


def paths(**named):
    return [{"type": "JSONPaths", "jsonPaths": [{"name": name, "path": path} for name, path in named.items()]}]


def role(s, name, *verbs, resource="configmaps", group=""):
    return s.manifest(
        f"{RBAC}/v1", "Role", name, rules=[{"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}]
    )


def binding(s, name, account="runner"):
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": s.namespace}]
    reference = {"apiGroup": RBAC, "kind": "Role", "name": name}
    return s.manifest(f"{RBAC}/v1", "RoleBinding", name, subjects=subjects, roleRef=reference)


def account(s, name):
    return s.manifest("v1", "ServiceAccount", name)


def unmanaged_job(s, name, **spec):
    """No controller touches it, so a test can set its status."""
    return s.job(name, managedBy="example.com/test", **spec)


def finish(s, job, outcome="Complete"):
    now = "2024-01-01T00:00:00Z"
    before = "SuccessCriteriaMet" if outcome == "Complete" else "FailureTarget"
    kinds = (outcome,) if s.spoke.get("/version")["minor"] == "30" else (before, outcome)
    status = {"startTime": now, "conditions": [{"type": kind, "status": "True"} for kind in kinds]}
    s.edit(
        job,
        {"status": status | ({"completionTime": now, "succeeded": 1} if outcome == "Complete" else {})},
        "job",
        "/status",
    )


def completion(s):
    return config(s, "jobs", group="batch", conditionRules=[{"type": "WellKnownConditions", "condition": "Complete"}])


LIFE_CYCLES = {
    "one-configmap": lambda s: ([s.config_map("a")], [s.config_map("b")]),
    "several": lambda s: ([s.config_map("a"), s.config_map("b")], [s.config_map("b"), s.config_map("c")]),
    "crd-with-instance": lambda s: ([s.widget("a"), s.crd()], [s.crd(), s.widget("b")]),
    "rbac-reordered-and-renamed": lambda s: (
        [account(s, "old"), role(s, "r", "get"), binding(s, "r", "old"), s.deployment("web")],
        [s.deployment("web", "web:2"), binding(s, "r", "new"), role(s, "r", "get"), account(s, "new")],
    ),
    "cluster-role": lambda s: tuple(
        [{"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": s.namespace + end}}] for end in "ab"
    ),
}


@pytest.mark.parametrize("scenario", LIFE_CYCLES)
def test_created_edited_and_deleted(either_site, scenario):
    s = either_site
    first, second = LIFE_CYCLES[scenario](s)
    for generation, manifests in enumerate((first, second), start=1):
        s.put_work("app", manifests, labels={"early": "label"})
        ok(s.apply())
        for kind in ("Applied", "Available"):
            assert (state(s, kind)[0], s.status("app", kind)["observedGeneration"]) == ("True", generation)
        assert s.recorded("app") == sorted(one["metadata"]["name"] for one in manifests)
        for one in manifests:
            assert "work-agent" in [entry["manager"] for entry in s.live(one)["metadata"]["managedFields"]]
    assert s.record("app")["metadata"]["labels"] == {"early": "label"}
    assert [s.live(one) for one in first if path_of(one) not in map(path_of, second)] == [None]
    s.delete_work("app")
    ok(s.apply(wait="applied"))
    assert [s.live(one) for one in second] + [s.work("app"), s.record("app")] == [None] * (len(second) + 2)


def test_a_missing_namespace_fails_one_manifest_until_corrected(s):
    lost = s.config_map("a")
    lost["metadata"]["namespace"] = "missing"
    failure(serve(s, [lost, s.config_map("b"), s.config_map("c")]))
    assert [state(s, "Applied", n)[0] for n in range(3)] == ["False", "True", "True"]
    assert (state(s, "Applied")[0], state(s, "Available")[0]) == ("False", "False")
    ok(serve(s, [s.config_map("a"), s.config_map("b"), s.config_map("d")]))
    assert (state(s, "Available")[0], s.recorded("app")) == ("True", ["a", "b", "d"])


def test_what_a_controller_adds_survives_an_update_and_conditions_stay_put(s):
    one = s.config_map("a")
    ok(serve(s, [one]))
    status = s.work("app")["status"]
    s.edit(
        one, {"metadata": {"annotations": {"theirs": "1"}, **HOLD["metadata"]}, "data": {"key": "edited"}}, "controller"
    )
    ok(s.apply())
    assert s.work("app")["status"] == status
    one["metadata"]["annotations"] = {"ours": "2"}
    ok(serve(s, [one]))
    metadata = s.live(one)["metadata"]
    assert (metadata["annotations"], metadata["finalizers"]) == ({"theirs": "1", "ours": "2"}, ["example.com/hold"])
    s.edit(one, RELEASE)


def test_finalizers_hold_the_record_and_the_work(s):
    a, b = s.config_map("a"), s.config_map("b")
    ok(serve(s, [a, b]))
    s.edit(a, HOLD), s.edit(b, HOLD)
    ok(serve(s, [b]))
    assert s.recorded("app") == ["a", "b"]
    s.edit(a, RELEASE)
    ok(s.apply())
    assert s.recorded("app") == ["b"]

    s.delete_work("app")
    assert "held by example.com/hold" in ok(s.apply())["warnings"][0]
    assert state(s, "Deleting") == ("True", "WorkDeleting")
    s.edit(b, RELEASE)
    ok(s.apply())
    assert (s.work("app"), s.record("app")) == (None, None)


def test_a_shared_object_lasts_as_long_as_one_of_its_works(s):
    one = s.config_map("a")
    s.put_work("other", [one])
    ok(serve(s, [one]))
    uid = s.uid(one)
    assert s.owners(one) == ["app", "other"]
    s.delete_work("other")
    ok(s.apply())
    assert (s.uid(one), s.owners(one)) == (uid, ["app"])
    with s.spoke.recording() as log:
        ok(s.apply())
    assert log.writes == []
    s.delete_work("app")
    ok(s.apply())
    assert s.live(one) is None


@pytest.mark.parametrize("when", ["from the start", "just before deletion", "as it is dropped"])
@pytest.mark.parametrize(("policy", "survivors"), [("Foreground", ""), ("Orphan", "ab"), ("SelectivelyOrphan", "a")])
def test_delete_policies(either_site, policy, survivors, when):
    s = either_site
    manifests = [s.config_map("a"), s.config_map("b")]
    rules = [{"resource": "configmaps", "namespace": s.namespace, "name": name} for name in ("a", "*")]
    option = {"propagationPolicy": policy, "selectivelyOrphans": {"orphaningRules": rules}}
    ok(serve(s, manifests, **({"deleteOption": option} if when == "from the start" else {})))
    if when == "as it is dropped":
        s.put_work("app", [s.config_map("c")], deleteOption=option)
    else:
        s.put_work("app", manifests, deleteOption=option)
        s.delete_work("app")
    ok(s.apply())
    assert "".join(one["metadata"]["name"] for one in manifests if s.live(one)) == survivors
    assert not any(s.owners(one) for one in manifests if s.live(one))


def test_create_only_creates_and_never_updates(s):
    strategy = on_deployments(s, updateStrategy={"type": "CreateOnly"})
    ok(serve(s, [s.deployment("web", replicas=1)], strategy))
    web = s.deployment("web", replicas=3)
    ok(serve(s, [web], strategy))
    assert (s.live(web)["spec"]["replicas"], s.owners(web)) == (1, ["app"])
    s.spoke.delete(path_of(web))
    ok(s.apply())
    assert s.live(web)["spec"]["replicas"] == 3


def test_read_only_reports_and_each_setting_comes_from_its_first_match(s):
    one = s.config_map("abc")
    configs = [
        config(s, "configmaps", "a*c", feedbackRules=paths(first=".data.key")),
        config(s, "configmaps", "*", feedbackRules=paths(second=".data.key"), updateStrategy={"type": "ReadOnly"}),
    ]
    ok(serve(s, [one], *configs))
    assert (state(s, "Applied")[0], state(s, "Available")[0], s.live(one)) == ("True", "False", None)
    s.make(s.config_map("abc", key="theirs"))
    ok(s.apply())
    assert (feedback(s), s.owners(one)) == ({"first": "theirs"}, [])

    since = s.status("app", "StatusFeedbackSynced", 0)["lastTransitionTime"]
    time.sleep(1)
    s.edit(one, {"data": {"key": "edited"}})
    ok(s.call("work_status"))
    assert feedback(s) == {"first": "edited"}
    assert s.status("app", "StatusFeedbackSynced", 0)["lastTransitionTime"] > since
    s.delete_work("app")
    ok(s.apply())
    assert s.live(one)


def test_server_side_apply_yields_to_another_manager_unless_forced(s):
    web, strategy = s.deployment("web", replicas=1), on_deployments(s, updateStrategy=ssa())
    ok(serve(s, [web], strategy))
    s.edit(web, {"spec": {"replicas": 5}}, "scaler")
    assert 'conflict with "scaler"' in failure(serve(s, [s.deployment("web", "web:2", replicas=2)], strategy))
    assert state(s, "Applied", 0) == ("False", "AppliedManifestFailed")
    ok(serve(s, [s.deployment("web", "web:2")], strategy))
    spec = s.live(web)["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"][-5:]) == (5, "web:2")
    ok(serve(s, [web], on_deployments(s, updateStrategy=ssa(force=True))))
    assert s.live(web)["spec"]["replicas"] == 1


def test_two_field_managers_share_an_object_and_one_orphans_it(s):
    def strategy(manager):
        return config(s, "configmaps", updateStrategy=ssa(fieldManager=manager))

    ours, theirs = s.config_map("a", ours="1"), s.config_map("a", theirs="2")
    s.put_work("other", [theirs], manifestConfigs=[strategy("work-agent-other")])
    ok(serve(s, [ours], strategy("work-agent-app")))
    assert (s.live(ours)["data"], s.owners(ours)) == ({"ours": "1", "theirs": "2"}, ["app", "other"])
    ok(serve(s, [ours], strategy("work-agent-app"), deleteOption={"propagationPolicy": "Orphan"}))
    assert s.owners(ours) == ["other"]
    with s.spoke.recording() as log:
        ok(s.apply())
    assert log.writes == []


@pytest.mark.parametrize(
    "selector",
    [
        {"jsonPaths": [".spec.replicas", '.spec.template.spec.containers[?(@.name=="main")].image', ".spec.missing"]},
        {"jsonPointers": ["/spec/replicas", "/spec/template/spec/containers/0/image"]},
        {
            "jqPathExpressions": [
                ".spec.replicas",
                '.spec.template.spec.containers[] | select(.name == "main") | .image',
            ]
        },
    ],
    ids=["path", "pointer", "jq"],
)
def test_ignored_fields_follow_the_spoke_and_all_others_are_repaired(either_site, selector):
    s = either_site

    def facts():
        spec = s.live(web)["spec"]
        return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"][-5:], spec["minReadySeconds"]

    strategy = on_deployments(
        s, updateStrategy=ssa(force=True, ignoreFields=[{"condition": "OnSpokePresent", **selector}])
    )
    web = s.deployment("web", replicas=2, minReadySeconds=1)
    ok(serve(s, [web], strategy))
    s.edit(web, {"spec": {"replicas": 5, "minReadySeconds": 9}})
    ok(s.apply())
    assert facts() == (5, "web:1", 1)
    ok(serve(s, [s.deployment("web", "web:2", replicas=3, minReadySeconds=2)], strategy))
    assert facts() == (5, "web:1", 2)


def test_on_spoke_change_ignores_drift_until_the_manifest_changes(s):
    rule = {"condition": "OnSpokeChange", "jsonPaths": [".data.tuned"]}
    strategy = config(s, "configmaps", updateStrategy=ssa(force=True, ignoreFields=[rule]))
    one = s.config_map("a", tuned="1", fixed="1")
    ok(serve(s, [one], strategy))
    s.edit(one, {"data": {"tuned": "edited", "fixed": "edited"}})
    ok(s.apply())
    assert s.live(one)["data"] == {"tuned": "edited", "fixed": "1"}
    ok(serve(s, [s.config_map("a", tuned="2", fixed="1")], strategy))
    assert s.live(one)["data"] == {"tuned": "2", "fixed": "1"}


def test_invalid_jq_has_its_own_reason(s):
    rule = {"condition": "OnSpokePresent", "jqPathExpressions": [".data | ["]}
    failure(serve(s, [s.config_map("a")], config(s, "configmaps", updateStrategy=ssa(ignoreFields=[rule]))))
    assert state(s, "Applied", 0) == ("False", "AppliedManifestSSAIgnoreFieldError")
    assert s.status("app", "Applied", 0)["message"].startswith("Failed to process ignoreFields: ")


def test_a_nested_work_stays_at_its_first_generation(upstream_site):
    s = upstream_site
    inner = s.config_map("inner")
    inner["metadata"]["creationTimestamp"] = None
    group = "work.open-cluster-management.io"
    nested = s.manifest(f"{group}/v1", "ManifestWork", "nested", spec={"workload": {"manifests": [inner]}})
    for neighbour in "ab":
        nested["metadata"]["labels"] = {"round": neighbour}
        ok(serve(s, [nested], config(s, "manifestworks", group=group, updateStrategy=ssa())))
    assert s.live(nested)["metadata"]["generation"] == 1


@pytest.mark.parametrize("scrape", ["Poll", "Watch"])
@pytest.mark.parametrize(
    ("kind", "status", "expected"),
    [
        ("Deployment", {"replicas": 3, "readyReplicas": 2}, {"ReadyReplicas": 2, "Replicas": 3}),
        ("DaemonSet", {"numberReady": 2, "desiredNumberScheduled": 3}, {"NumberReady": 2, "DesiredNumberScheduled": 3}),
    ],
)
def test_well_known_status_follows_the_object(upstream_site, kind, status, expected, scrape):
    s, rules = upstream_site, [{"type": "WellKnownStatus"}]
    workloads = [s.deployment(name, kind=kind) for name in "ab"]
    configs = [
        config(s, f"{kind.lower()}s", group="apps", feedbackRules=rules, feedbackScrapeType=scrape),
        config(s, "serviceaccounts", feedbackRules=rules),
    ]
    result = ok(serve(s, [*workloads, account(s, "other")], *configs))
    assert bool(result.get("warnings")) == (scrape == "Watch")
    for workload in workloads:
        s.edit(workload, {"status": status}, "controller", "/status")
    ok(s.call("work_status"))
    assert [feedback(s, 0), feedback(s, 1)] == [expected, expected]
    assert [state(s, "StatusFeedbackSynced", n)[0] for n in range(3)] == ["True", "True", "False"]


def test_json_paths_give_scalars_raw_json_and_errors(s):
    rules = paths(
        port=".spec.ports[?(@.port==80)].protocol", selector=".spec.selector", missing=".spec.no", bad=".spec["
    )
    ok(serve(s, [s.service("web")], config(s, "services", feedbackRules=rules)))
    assert feedback(s) == {"port": "TCP", "selector": '{"app":"web"}'}
    assert state(s, "StatusFeedbackSynced", 0) == ("False", "StatusFeedbackSyncFailed")


def test_a_work_completes_with_its_last_job_and_is_then_left_alone(s):
    jobs, one = [unmanaged_job(s, name) for name in "ab"], s.config_map("c")
    ok(serve(s, [*jobs, one], completion(s)))
    finish(s, jobs[0])
    ok(s.apply())
    assert [state(s, "Complete", n)[0] for n in (0, 1, None)] == ["True", "False", "False"]
    finish(s, jobs[1], "Failed")
    ok(s.apply())
    assert state(s, "Complete") == ("True", "ConditionRulesAggregated")

    s.spoke.delete(path_of(jobs[1]) + "?propagationPolicy=Background"), s.spoke.delete(path_of(one))
    ok(s.apply())
    assert (s.live(jobs[1]), s.live(one), state(s, "Complete")[0]) == (None, None, "True")


def test_a_change_to_a_complete_work_is_not_green(s):
    job = unmanaged_job(s, "a")
    ok(s.deploy({"app": {"manifests": [job], "manifest_configs": [completion(s)]}}))
    finish(s, job)
    ok(s.apply())
    changed = {"manifests": [job, s.config_map("late")], "manifest_configs": [completion(s)]}
    assert "is Complete" in failure(s.deploy({"app": changed}, check=True))
    assert "is Complete" in failure(s.deploy({"app": changed}))
    ok(s.deploy({"app": changed["manifests"]}))
    assert s.live(s.config_map("late"))


def test_condition_rules_flip_with_the_object(s):
    rules = [
        {
            "type": "CEL",
            "condition": "Ready",
            "celExpressions": ["object.data.key == 'ready'"],
            "messageExpression": "result ? 'all set' : 'still ' + object.data.key",
        },
        {"type": "CEL", "condition": "Odd", "celExpressions": ["object.data.key.noSuchFunction()"]},
        {"type": "WellKnownConditions", "condition": "Unheard"},
    ]
    for value, expected in (("starting", ("False", "still starting")), ("ready", ("True", "all set"))):
        ok(serve(s, [s.config_map("a", key=value)], config(s, "configmaps", conditionRules=rules)))
        assert (s.status("app", "Ready")["status"], s.status("app", "Ready")["message"]) == expected
    assert (state(s, "Odd", 0), state(s, "Unheard", 0)) == (("False", "ConditionRuleExpressionError"), None)
    ok(serve(s, [s.config_map("a")]))
    assert (state(s, "Ready"), state(s, "Ready", 0)) == (None, None)


@pytest.mark.parametrize(
    ("ttl", "labels", "is_finished", "deleted_at"),
    [
        (0, {}, True, 0),
        (4, {}, True, 1),
        (None, {}, True, None),
        (0, {}, False, None),
        (0, {"work.open-cluster-management.io/manifestworkreplicaset": "set"}, True, None),
    ],
)
def test_ttl_after_completion(either_site, ttl, labels, is_finished, deleted_at):
    s = either_site
    job, option = unmanaged_job(s, "a"), {} if ttl is None else {"ttlSecondsAfterFinished": ttl}
    s.put_work("app", [job], labels=labels, manifestConfigs=[completion(s)], deleteOption=option)
    ok(s.apply())
    if is_finished:
        finish(s, job)
    for moment in (0, 1):
        ok(s.apply(wait="applied"))
        is_deleted = deleted_at is not None and moment >= deleted_at
        assert (s.work("app") is None, s.live(job) is None) == (is_deleted, is_deleted)
        time.sleep(0 if moment else ttl or 0)


WRITE = ("create", "update", "patch", "get")


def executor(s):
    return {"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": s.namespace, "name": "runner"}}}


def grant(s, name, *verbs, resource="configmaps", group="", names=None):
    granted = role(s, name, *verbs, resource=resource, group=group)
    granted["rules"][0]["resourceNames"] = names
    s.make(granted), s.make(binding(s, name))
    # The authorizer reads from a cache.
    asked = {"namespace": s.namespace, "verb": verbs[0], "group": group, "resource": resource}
    user = f"system:serviceaccount:{s.namespace}:runner"
    review = {"spec": {"user": user, "resourceAttributes": {**asked, "name": names and names[0]}}}
    eventually(
        lambda: s.spoke.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
    )


@pytest.mark.parametrize(
    ("verbs", "names", "policy", "applied"),
    [
        ((), None, "Foreground", ""),
        ((*WRITE, "delete"), ["a"], "Foreground", "a"),
        ((*WRITE, "delete"), None, "Foreground", "ab"),
        (WRITE, None, "Foreground", ""),
        (WRITE, None, "Orphan", "ab"),
    ],
)
def test_an_executors_rights_limit_the_work(either_site, verbs, names, policy, applied):
    s = either_site
    if verbs:
        grant(s, "rights", *verbs, names=names)
    manifests = [s.config_map("a"), s.config_map("b")]
    result = serve(s, manifests, executor=executor(s), deleteOption={"propagationPolicy": policy})
    assert "".join(one["metadata"]["name"] for one in manifests if s.live(one)) == applied
    if applied != "ab":
        assert f"not allowed to apply the resource  configmaps, {s.namespace} b, will try again" in failure(result)


def test_revoked_rights_fail_the_work_and_leave_its_objects(s):
    grant(s, "rights", *WRITE, "delete")
    ok(serve(s, [s.config_map("a")], executor=executor(s)))
    s.spoke.delete(path_of(binding(s, "rights")))
    eventually(lambda: s.apply().get("failed"))
    assert (state(s, "Applied")[0], s.owners(s.config_map("a"))) == ("False", ["app"])


@pytest.mark.parametrize("exists", [False, True])
def test_an_executor_cannot_escalate(s, exists):
    manifests = [role(s, "strong", "get", resource="secrets"), binding(s, "strong", "other")]
    if exists:
        s.make(role(s, "strong", "get", resource="pods"))
    for resource in ("roles", "rolebindings"):
        grant(s, resource, *WRITE, "delete", resource=resource, group=RBAC)
    assert "error: permission escalation" in failure(serve(s, manifests, executor=executor(s)))
    assert s.live(manifests[1]) is None
    grant(s, "escalate", "escalate", "bind", resource="roles", group=RBAC)
    ok(s.apply())
    assert s.live(manifests[0])["rules"] == manifests[0]["rules"]


def test_naming_an_executor_takes_execute_as_on_the_hub(site, name):
    s, hub = site, {**site.hub.options, "impersonate_user": name}
    everything = {
        "apiGroups": ["*"],
        "resources": ["*"],
        "verbs": ["get", "list", "create", "update", "patch", "delete"],
    }
    s.hub.create(f"/apis/{RBAC}/v1/clusterroles", {"metadata": {"name": name}, "rules": [everything]})
    s.hub.kubectl("create", "clusterrolebinding", name, "--clusterrole", name, "--user", name)
    works = {"app": {"manifests": [s.config_map("a")], "executor": executor(s)}}
    assert "execute-as" in failure(s.publish(works, hub=hub))

    ok(s.publish({"app": [s.config_map("a")]}))
    patch = ("-n", "cluster1", "--as", name, "patch", "manifestwork", "app", "--type=merge", "-p")
    refused = s.hub.kubectl(*patch, json.dumps({"spec": {"executor": executor(s)}}), check=False)
    assert f"user {name} cannot manipulate the Manifestwork with executor {s.namespace}/runner" in refused.stderr

    right = {**everything, "verbs": ["execute-as"], "resourceNames": [f"system:serviceaccount:{s.namespace}:runner"]}
    s.hub.patch(f"/apis/{RBAC}/v1/clusterroles/{name}", {"rules": [everything, right]})
    eventually(lambda: not s.publish(works, hub=hub).get("failed"))
    s.hub.delete(f"/apis/{RBAC}/v1/clusterroles/{name}")


def test_a_vanished_work_is_evicted_only_on_request_and_after_the_grace_period(s):
    one = s.config_map("a")
    ok(serve(s, [one]))
    force_delete(s.hub, works_path("cluster1", "app"))
    assert "hubspoke_evict_after" in ok(s.apply())["warnings"][0]
    ok(s.apply(evict_after=3600))
    assert s.record("app")["status"]["evictionStartTime"]
    ok(serve(s, [one]))
    assert "evictionStartTime" not in s.record("app")["status"]

    force_delete(s.hub, works_path("cluster1", "app"))
    ok(s.apply(evict_after=1))
    assert s.live(one)
    time.sleep(1)
    assert outcomes(ok(s.apply(evict_after=1))) == {"ConfigMap/a": "deleted"}
    assert s.record("app") is None


@pytest.mark.parametrize("is_our_agent", [True, False])
def test_a_new_hub_succeeds_only_our_own_old_records(site, upstream_server, is_our_agent):
    s, one = site, site.config_map("a")
    ok(serve(s, [one]))
    if not is_our_agent:
        s.spoke.patch(f"{RECORDS}/{s.record('app')['metadata']['name']}", {"spec": {"agentID": "a-klusterlet"}})
    s.hub = upstream_server
    s.connections |= {"hub": upstream_server.options, "cluster": s.namespace}
    s.cluster = s.namespace
    ok(call("hub", hub=s.hub.options))
    ok(s.call("managed_cluster", reclaim=True))
    ok(s.apply())
    assert s.live(one), "a hub that starts empty must not wipe the spoke"
    ok(serve(s, [one]))
    ok(s.apply(evict_after=0))
    assert s.owners(one) == ["app"] * (1 if is_our_agent else 2)


def test_a_field_from_a_newer_api_fails_the_manifests_it_concerns(upstream_site):
    s, path = upstream_site, f"{CRDS}/manifestworks.work.open-cluster-management.io"
    place = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/manifestConfigs/items/properties/novel"

    def amend(**operation):
        assert s.hub.request("PATCH", path, [{"path": place, **operation}], "application/json-patch+json")[0] == 200

    def is_served():
        spec = {
            "manifestConfigs": [config(s, "configmaps", "a", novel="x")],
            "workload": {"manifests": [s.config_map("a")]},
        }
        probe = {
            "apiVersion": WORK_API.removeprefix("/apis/"),
            "kind": "ManifestWork",
            "metadata": {"name": "probe"},
            "spec": spec,
        }
        return "novel" in s.hub.create(works_path(s.cluster) + "?dryRun=All", probe)["spec"]["manifestConfigs"][0]

    amend(op="add", value={"type": "string"})
    try:
        eventually(is_served)
        message = failure(serve(s, [s.config_map("a"), s.config_map("b")], config(s, "configmaps", "a", novel="x")))
    finally:
        amend(op="remove")
    assert "cannot honour spec.manifestConfigs[0].novel" in message
    assert s.recorded("app") == ["b"]
