"""Which refusals pass, what can be behind one, and which pods still need an object."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.errors import may_obstruct
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import ObjectKey
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.bundle import removal_needs
from ansible_collections.hubspoke.k8s.plugins.module_utils._prune.rules.in_use import has_old_pods, old_user
from support.live_states import manifest, resources_of, work

INGRESS = ObjectKey("networking.k8s.io", "ingresses", "ns", "new")
POLICY = "ValidatingAdmissionPolicy 'strict' with binding 'everywhere' denied request"
TAKEN = 'admission webhook "v.example.com" denied the request: already defined in ingress ns/old-2'


@pytest.mark.parametrize(
    ("text", "other", "is_leaving", "expected"),
    [
        (POLICY, ("admissionregistration.k8s.io", "validatingadmissionpolicies", "", "strict"), False, True),
        (POLICY, ("admissionregistration.k8s.io", "validatingadmissionpolicybindings", "", "everywhere"), True, True),
        (POLICY, ("admissionregistration.k8s.io", "validatingadmissionpolicies", "", "other"), True, False),
        (TAKEN, INGRESS._replace(name="old-2"), True, True),
        (TAKEN, INGRESS._replace(name="old"), True, False),
        (TAKEN, ("", "configmaps", "ns", "old-2"), True, False),
        ("exceeded quota: few, requested", ("", "resourcequotas", "ns", "few"), False, True),
        ("exceeded quota: few, requested", ("", "resourcequotas", "elsewhere", "few"), False, False),
        ("exceeded quota: few, requested", INGRESS._replace(name="old"), True, True),
        ("exceeded quota: few, requested", INGRESS._replace(name="old"), False, False),
        ("violates PodSecurity", ("", "namespaces", "", "ns"), False, True),
        ("violates PodSecurity", ("", "namespaces", "", "ns"), True, False),
        ("spec.rules: Invalid value", INGRESS._replace(name="old"), True, False),
    ],
)
def test_what_can_be_behind_a_refusal(text, other, is_leaving, expected):
    assert may_obstruct(text, INGRESS, ObjectKey(*other), is_leaving=is_leaving) is expected


def pod_spec(config_map):
    return {"containers": [{"name": "main", "envFrom": [{"configMapRef": {"name": config_map}}]}]}


@pytest.mark.parametrize(
    ("owner", "phase", "listed", "is_needed"),
    [
        (("ReplicaSet", "web-5f7c"), "Running", "new", True),
        (("Deployment", "web"), "Pending", "new", True),
        (("ReplicaSet", "web-5f7c"), "Succeeded", "new", False),
        (("ReplicaSet", "web-5f7c"), "Running", "old", False),  # no rollout would ever end the wait
        (("ReplicaSet", "other-5f7c"), "Running", "new", False),
    ],
)
def test_only_a_pod_that_a_rollout_will_replace_holds_an_object(owner, phase, listed, is_needed):
    resources = list(
        resources_of(work("app", manifest("web", "Deployment", spec={"template": {"spec": pod_spec(listed)}})))
    )
    metadata = {"ownerReferences": [{"kind": owner[0], "name": owner[1]}]}
    pod = {"kind": "Pod", "metadata": metadata, "spec": pod_spec("old"), "status": {"phase": phase}}
    assert (old_user("ConfigMap", "old", [pod], resources) is not None) is is_needed


@pytest.mark.parametrize(
    ("seen", "updated", "expected"), [(2, 3, False), (2, 2, True), (1, 3, True)], ids=["ended", "rolling", "unseen"]
)
def test_old_pods_by_status_alone(seen, updated, expected):
    status = {"observedGeneration": seen, "replicas": 3, "updatedReplicas": updated}
    assert has_old_pods({"metadata": {"generation": 2}, "status": status}) is expected


def test_an_operator_is_known_by_its_rights_when_another_work_has_the_definitions():
    role = manifest("operator", "ClusterRole", rules=[{"apiGroups": ["", "apps", "example.com"]}])
    queue = manifest("orders", "Queue") | {"apiVersion": "example.com/v1"}
    works = [work("operator", role), work("queue", queue), work("plain", manifest("web", "Deployment"))]
    assert removal_needs(works) == {"operator": set(), "queue": {"operator"}, "plain": set()}
