"""Whose fields are taken over, which repeats are idle, and which pods and Secrets are someone's to keep."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.drift import Drift, fingerprint
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.fallbacks import without_idle_items
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.foreign_fields import foreign_fields
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.manager_migration import ManagerMigration
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.ownership import Ownership
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.recreate import adopts_pods, predecessor
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.jobs import JobHistory
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import ApiError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import Identity
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote.clean import rotator
from support.applying import env
from support.live_states import applied_work, live, live_state, manifest, work

NOTE = {"f:metadata": {"f:annotations": {"f:note": {}}}}
POD_EDIT = {"f:spec": {"f:template": {"f:spec": {"f:hostNetwork": {}}}}}
WEB = manifest("web", "Deployment", spec={"paused": True})
OURS = {"manager": "work-agent", "operation": "Apply", "fieldsV1": {"f:spec": {"f:paused": {}}}}


def by(manager, fields=NOTE, **more):
    return {"manager": manager, "operation": "Update", "fieldsV1": fields, **more}


def is_taken(resources, identity=("apps", "Deployment", "ns", "web"), named=None):
    return bool(ManagerMigration({"metadata": {"managedFields": resources}}, Identity(*identity), named).fields)


@pytest.mark.parametrize(
    ("manager", "named", "at_adoption", "later"),
    [
        *((one, None, True, True) for one in ("kubectl-edit", "k9s", "node-fetch", "dashboard", "Mozilla")),
        *((one, None, True, False) for one in ("OpenAPI-Generator", "helm", "argocd-controller", "helm-controller")),
        *((one, None, True, False) for one in ("Terraform", "HashiCorp", "terraform-provider-helm_v2.13.0_x5")),
        ("portal", None, False, False),
        ("portal", ("known", "port*"), True, True),
        ("helm", ("known", "port*"), True, False),
        ("helm", ("known", "helm"), True, True),
        ("k9s", ("portal",), False, False),
        *((one, ("*",), False, False) for one in ("kube-controller-manager", "work-agent-other")),
    ],
)
def test_whose_fields_are_taken_over(manager, named, at_adoption, later):
    assert (is_taken([by(manager)], named=named), is_taken([OURS, by(manager)], named=named)) == (at_adoption, later)


@pytest.mark.parametrize(
    ("kind", "name", "is_shared"),
    [
        ("Namespace", "a", True),
        ("Node", "a", True),
        ("ServiceAccount", "default", True),
        ("ConfigMap", "kube-root-ca.crt", True),
        ("ConfigMap", "aws-auth", True),
        ("ServiceAccount", "a", False),
        ("ConfigMap", "a", False),
    ],
)
def test_shared_objects_are_not_taken_over(kind, name, is_shared):
    assert is_taken([by("kubectl-annotate")], ("", kind, "kube-system", name)) is not is_shared


def test_an_upgrade_leaves_a_consoles_edit_of_pods_until_the_next_edit():
    def after_sync(fingerprints, *edits):
        found = live_state([work("app", WEB)], [], [applied_work("app", memory={"fingerprints": fingerprints})])
        drift, obj = Drift(found.applied_works.values(), JobHistory([]), lambda *_: False), applied(*edits)
        (resource,) = found.active_resources
        return drift.needs_write(resource, obj, Ownership(found, {})), drift.marks(resource, obj, obj)

    def applied(*edits):
        return live(WEB, "app", managedFields=[OURS, *edits])

    released = [fingerprint(live_state([work("app", WEB)]).active_resources[0], applied(), autoscaled=False)]
    edit, another = by("k9s", POD_EDIT), by("dashboard", POD_EDIT)
    is_written, with_edit = after_sync(released, edit)
    assert (is_written, after_sync(with_edit, edit)) == (False, (False, with_edit))
    assert after_sync(with_edit, edit, another)[0]
    assert after_sync(after_sync(released)[1], edit)[0]
    assert after_sync(released, by("k9s"))[0]
    assert not after_sync(released, by("helm", POD_EDIT))[0]


def test_foreign_fields_are_paths_without_values_or_routine():
    item = {'k:{"name":"X"}': {".": {}, "f:value": {}}}
    theirs = {"f:spec": {"f:paused": {}, "f:replicas": {}, "f:env": item, "f:set": {'v:"canary"': {}}}, "f:status": {}}
    others = [by("portal", theirs), by("kube-controller-manager"), by("scaler", subresource="scale")]
    (resource,) = live_state([work("app", WEB)]).active_resources
    assert foreign_fields(resource, live(WEB, managedFields=[OURS, *others]), None) == [
        {"object": "Deployment ns/web", "manager": "portal", "fields": ["spec.env[name=X]", "spec.set"]}
    ]


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("A=1 B=2 A=3", "B=2 A=3"),
        ("A=1 A=2 B=$(A)", "A=2 B=$(A)"),
        ("A=1 B=$(A) A=2", "A=1 B=$(A) A=2"),
        ("A=1 A=$(A):2", "A=1 A=$(A):2"),
        ("A=0 A=1 A=$(A):2", "A=1 A=$(A):2"),
    ],
)
def test_only_a_variable_that_nothing_reads_is_left_out(given, sent):
    refusal = ApiError('.spec.env: duplicate entries for key [name="A"]', 500)
    assert without_idle_items({"env": env(*given.split())}, refusal) == {"env": env(*sent.split())}


@pytest.mark.parametrize(
    ("selector", "updated", "adopts"),
    [
        ({"matchLabels": {"app": "a"}}, 1, True),
        ({"matchLabels": {"app": "a", "tier": "b"}}, 2, True),
        ({"matchLabels": {"app": "a", "tier": "b"}}, 1, False),
        ({"matchLabels": {"app": "other"}}, 2, False),
        ({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["b"]}]}, 2, True),
        ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, 2, False),
    ],
)
def test_pods_are_orphaned_only_for_a_successor_that_finds_them(selector, updated, adopts):
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": {"app": "a", "tier": "b"}}}}
    old = manifest("a", "Deployment", spec=spec, status={"replicas": 2, "updatedReplicas": updated})
    assert adopts_pods(old, manifest("a", "Deployment", spec={"selector": selector})) is adopts


def test_a_stateful_set_is_as_large_as_its_last_orphan_says():
    pods = [{"metadata": {"name": f"db-{n}", "creationTimestamp": ""}} for n in (0, 2, 7)]
    pods[2]["metadata"]["ownerReferences"] = [{"controller": True}]
    assert predecessor(manifest("db", "StatefulSet"), pods)["spec"]["replicas"] == 3


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"labels": {"reconcile.external-secrets.io/managed": "true"}}, "External Secrets"),
        ({"ownerReferences": [{"kind": "SealedSecret", "name": "a"}]}, "SealedSecret a"),
        ({"ownerReferences": [{"kind": "AppliedManifestWork", "name": "a"}]}, ""),
        ({"managedFields": [by("db-operator", {"f:data": {"f:key": {}}})]}, "db-operator"),
        ({"managedFields": [by("db-operator")]}, ""),
        ({"managedFields": [by("kustomize-controller", {"f:data": {"f:key": {}}})]}, ""),
    ],
)
def test_who_rotates_a_secret(metadata, expected):
    assert rotator({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}) == expected
