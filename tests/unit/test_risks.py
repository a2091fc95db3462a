"""What counts as a risk in a change to one object."""

import itertools
import random

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Change, Outcome
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.decrypted import with_mark
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.rbac import new_grants
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.risks import risks_of


def risks(before, after, **facts):
    return risks_of(Change("v1", "", "", "", Outcome.CONFIGURED, "", "app", **facts).showing(before, after))


def workload(kind="Deployment", group="apps", image="a:1", note="1", status=None, **spec):
    template = {"metadata": {"labels": {"note": note}}, "spec": {"containers": [{"name": "main", "image": image}]}}
    head = {"apiVersion": f"{group}/v1", "kind": kind, "metadata": {"name": "web"}}
    return head | {"spec": {"replicas": 2, "template": template, **spec}, "status": status}


def rbac(kind="ClusterRole", **fields):
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"namespace": "x"}, **fields}


def rule(verbs, resources, groups="", names=""):
    fields = {"verbs": verbs.split(), "resources": resources.split(), "resourceNames": names.split()}
    return fields | {"apiGroups": groups.split(" ")}


def partition(number):
    return {"kind": "StatefulSet", "updateStrategy": {"rollingUpdate": {"partition": number}}}


BEHIND = {"status": {"replicas": 2, "updatedReplicas": 1}}


@pytest.mark.parametrize(
    ("before", "after", "restarts"),
    [
        ({}, {"note": "2"}, True),
        ({}, {"replicas": 5}, False),
        (BEHIND, {"replicas": 5}, False),
        ({"replicas": 0}, {"note": "2"}, False),
        ({}, {"note": "2", "paused": True}, False),
        ({"paused": True, **BEHIND}, {}, True),
        ({"paused": True}, {}, False),
        ({"kind": "DaemonSet"}, {"kind": "DaemonSet", "note": "2", "updateStrategy": {"type": "OnDelete"}}, False),
        (partition(2), partition(2) | {"note": "2"}, False),
        (partition(1) | BEHIND, partition(0), True),
        ({"kind": "ReplicaSet"}, {"kind": "ReplicaSet", "note": "2"}, False),
        ({"kind": "Rollout", "group": "argoproj.io"}, {"kind": "Rollout", "group": "argoproj.io", "note": "2"}, True),
    ],
)
def test_a_restart_is_pods_being_replaced(before, after, restarts):
    assert risks(workload(**before), workload(**after)) == [{"risk": "restarts"}] * restarts


def test_images_are_matched_by_container_in_any_kind():
    def cron_job(**images):
        pod = {"initContainers": [{"name": name, "image": image} for name, image in images.items()]}
        return {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}},
        }

    def images(before, after):
        return [(one["container"], one["from"], one["to"]) for one in risks(before, after)]

    assert images(cron_job(a="1", b="2", c="3"), cron_job(b="2", a="1")) == []
    assert images(cron_job(a="1"), cron_job(b="3", a="2")) == [("b", "", "3"), ("a", "1", "2")]
    before, after = ({"apiVersion": "x.io/v1", "kind": "Prometheus", "spec": {"image": one}} for one in "12")
    assert images(before, after) == [("", "1", "2")]


@pytest.mark.parametrize("marked", [0, 1])
def test_a_decrypted_object_shows_that_it_is_risky_and_no_value(marked):
    for sides in (
        [workload(image="canary:1"), workload(image="canary:2")],
        [rbac(), rbac(rules=[rule("get", "secrets", names="canary")])],
    ):
        sides[marked] = with_mark(sides[marked])
        found = str(risks(*sides))
        assert ("(hidden)" in found, "canary" in found) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "grants"),
    [
        ([rule("get", "pods")], [rule("get list", "pods secrets")], ["get, list on secrets", "list on pods"]),
        ([rule("*", "*", "*")], [rule("get", "pods/log", "apps")], []),
        ([rule("get", "pods"), rule("list", "pods")], [rule("get list", "pods")], []),
        ([rule("get list watch", "pods")], [rule("*", "pods")], ["* on pods"]),
        ([rule("get", "pods")], [rule("get", "pods/exec")], ["get on pods/exec"]),
        ([rule("get", "*/scale", "apps")], [rule("get", "sets/scale sets", "apps")], ["get on sets.apps"]),
        ([rule("get", "secrets", names="a")], [rule("get", "secrets", names="a b")], ["get on secrets (named b)"]),
        ([rule("get", "secrets", names="*")], [rule("get", "secrets")], ["get on secrets"]),
        (
            [{"verbs": ["get"], "nonResourceURLs": ["/logs/*"]}],
            [{"verbs": ["get"], "nonResourceURLs": ["/logs/a", "/logs"]}],
            ["get on the URL /logs"],
        ),
        ([], ["nonsense", {"verbs": "get", "resources": 1}], []),
    ],
)
def test_only_what_no_old_rule_covers_is_a_grant(old, new, grants):
    assert new_grants(rbac(rules=old), rbac(rules=new)) == grants


def test_rules_grant_more_exactly_if_some_request_is_newly_allowed():
    chance = random.Random(1)
    requests = list(itertools.product(("get", "put", "z"), ("a", "b", "z"), ("", "/s", "/z"), "ghz", "mnz"))

    def some(words, fewest=1):
        return " ".join(chance.sample(words.split(), chance.randint(fewest, 2)))

    def rules(count):
        return [rule(some("get put *"), some("a b a/s */s *"), some("g h *"), some("m n", 0)) for _ in range(count)]

    def allowed(own):
        return {
            (verb, plural, sub, group, name)
            for verb, plural, sub, group, name in requests
            for one in own
            if {verb, "*"} & {*one["verbs"]} and {group, "*"} & {*one["apiGroups"]}
            if {plural + sub, f"*{sub}", "*"} & {*one["resources"]} and name in (one["resourceNames"] or [name])
        }

    answers = []
    for _ in range(300):
        old, new = rules(4), rules(1)
        answers.append(bool(new_grants(rbac(rules=old), rbac(rules=new))))
        assert answers[-1] == bool(allowed(new) - allowed(old)), (old, new)
    assert 30 < sum(answers) < 270


def test_a_binding_grants_more_with_a_new_subject_or_role():
    def binding(role, *subjects):
        return rbac("RoleBinding", roleRef={"kind": "Role", "name": role}, subjects=list(subjects))

    account, group = {"kind": "ServiceAccount", "name": "a"}, {"kind": "Group", "name": "a"}
    assert new_grants(binding("r", account, group), binding("r", account | {"namespace": "x"})) == []
    assert new_grants(binding("r", account), binding("r", group, account)) == ["Role r to Group a"]
    assert new_grants(binding("r", account), binding("s", account)) == ["Role s to ServiceAccount x/a"]


def test_an_aggregation_rule_grants_more_unless_it_narrows():
    one, both = (
        rbac(aggregationRule={"clusterRoleSelectors": [{"matchLabels": dict.fromkeys(keys, "y")}]})
        for keys in ("a", "ab")
    )
    assert (new_grants(one, both), new_grants(both, one)) == ([], ["the rules of every ClusterRole with a=y"])


def test_what_could_not_be_asked_is_unknown_beside_what_the_manifest_shows():
    assert risks(rbac(), rbac(), aggregated_into=None) == [{"risk": "unknown", "cause": "aggregation"}]
    found = risks(workload(), workload(image="a:2"), is_unverified=True)
    assert [one["risk"] for one in found] == ["unknown", "restarts", "images"]
