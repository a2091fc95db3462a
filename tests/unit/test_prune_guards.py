"""What becomes of an object that work "app" has recorded and no longer lists."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._work.rules.ownership import Ownership, adoptions
from ansible_collections.hubspoke.k8s.plugins.module_utils._work.rules.pruning import Fate, Holder, PruneGuards
from support.surveys import key_of, live, manifest, record, survey, work

X, NAMESPACE = manifest("x"), manifest("ns", "Namespace")
OURS = live(X, "app")
ORPHAN = {"propagationPolicy": "Orphan"}
MOVING = {"handing-over": '[["", "ConfigMap", "ns", "x"]]'}
ADOPTED = {"adopted": {"uid-x": 3}}


def with_option(text):
    return live(X, "app", annotations={"argocd.argoproj.io/sync-options": text})


def fate(obj=OURS, app=None, others=(), recorded_uid=None, seen=None, **more):
    app = app or work("app")
    found = survey([app, *others], [obj], [record("app", obj, seen=seen or {})], **more)
    holder = Holder(found.records["app"], app, is_final=app.deleting)
    uid = obj["metadata"]["uid"] if recorded_uid is None else recorded_uid
    return PruneGuards(found, Ownership(found, {})).decide(holder, key_of(obj), obj["kind"], obj, uid)


CASES = {
    "dropped": ({}, Fate.DELETE, "no longer listed"),
    "its work goes": ({"app": work("app", X, deleting=True)}, Fate.DELETE, "its work was deleted"),
    "recorded before it was made": ({"recorded_uid": ""}, Fate.DELETE, "no longer listed"),
    "terminating": ({"obj": live(X, "app", deletionTimestamp="now")}, Fate.AWAIT, ""),
    "not owned": ({"obj": live(X)}, Fate.FORGET, "does not own"),
    "replaced, owner copied": ({"recorded_uid": "another"}, Fate.LET_GO, "replaced"),
    "orphaned": ({"app": work("app", deleteOption=ORPHAN)}, Fate.LET_GO, "orphaned"),
    "data": (
        {"obj": live(NAMESPACE, "app"), "app": work("app", notes={"delete-data": "false"})},
        Fate.LET_GO,
        "orphaned",
    ),
    "kept for Helm": ({"obj": live(X, "app", annotations={"helm.sh/resource-policy": "keep"})}, Fate.LET_GO, "keep"),
    "kept, in capitals": (
        {"obj": live(X, "app", annotations={"helm.sh/resource-policy": " Keep"})},
        Fate.LET_GO,
        "keep",
    ),
    "kept for Flux": (
        {"obj": live(X, "app", labels={"kustomize.toolkit.fluxcd.io/prune": "disabled"})},
        Fate.LET_GO,
        "disabled",
    ),
    "Prune=false": ({"obj": with_option("Prune=false")}, Fate.LET_GO, "Prune=false"),
    "Prune=false, and its work goes": (
        {"obj": with_option("Prune=false"), "app": work("app", X, deleting=True)},
        Fate.DELETE,
        "deleted",
    ),
    "Delete=false": ({"obj": with_option("Delete=false")}, Fate.DELETE, "no longer"),
    "Delete=false, and its work goes": (
        {"obj": with_option("Validate=false, Delete=false"), "app": work("app", X, deleting=True)},
        Fate.LET_GO,
        "Delete=false",
    ),
    "the cluster's own": ({"obj": live(manifest("kube-root-ca.crt"), "app")}, Fate.LET_GO, "for itself"),
    "moved": ({"others": [work("heir", X)]}, Fate.LET_GO, "work heir lists it"),
    "its heir is not served": ({"outside": [work("heir", X)]}, Fate.HOLD, "work heir lists it"),
    "its heir orphans it": ({"outside": [work("heir", X, deleteOption=ORPHAN)]}, Fate.LET_GO, "work heir lists it"),
    "its heir is not published": ({"app": work("app", notes=MOVING)}, Fate.HOLD, "moving"),
    "moving, and its work goes": ({"app": work("app", notes=MOVING, deleting=True)}, Fate.LET_GO, "moving"),
    "mistyped": ({"app": work("app", X | {"apiVersion": "unknown"})}, Fate.HOLD, "work app lists it"),
    "shared": ({"obj": live(X, "app", "other"), "others": [work("other")]}, Fate.LET_GO, "work other also owns"),
    "shared with a record that is gone": ({"obj": live(X, "app", "gone")}, Fate.DELETE, "no longer"),
    "shared with a former hub": ({"obj": live(X, "app", "old"), "former": [record("old")]}, Fate.DELETE, "no longer"),
    "another work lives in it": (
        {"obj": live(NAMESPACE, "app"), "outside": [work("b", X)]},
        Fate.LET_GO,
        "work b needs",
    ),
    "adopted, and dropped": ({"seen": ADOPTED}, Fate.DELETE, "no longer"),
    "adopted, and taken back": (
        {"seen": ADOPTED, "app": work("app", notes={"takes-back": "2-3"})},
        Fate.LET_GO,
        "adopted",
    ),
    "adopted before that": (
        {"seen": ADOPTED, "app": work("app", notes={"takes-back": "4-5"})},
        Fate.DELETE,
        "no longer",
    ),
    "made, and taken back": ({"app": work("app", notes={"takes-back": "0-9"})}, Fate.DELETE, "no longer"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fate_of_a_dropped_object(case):
    scene, expected, reason = CASES[case]
    decision = fate(**scene)
    assert decision.fate is expected
    assert reason in decision.reason


@pytest.mark.parametrize(
    ("objects", "records", "expected"),
    [
        ([], [], {}),
        ([live(X)], [], {"uid-x": 7}),
        ([live(X)], [record("app", live(X))], {}),
        ([live(X)], [record("app", live(X, uid=""))], {}),
        ([live(X)], [record("app", live(X, uid="replaced"))], {"uid-x": 7}),
        ([live(X, "other")], [record("other")], {}),
        ([live(X, "other")], [record("other", OURS, seen=ADOPTED)], {"uid-x": 3}),
    ],
)
def test_an_object_is_adopted_if_no_work_of_ours_made_it(objects, records, expected):
    assert adoptions(survey([work("app", X, notes={"release": "7"})], objects, records)) == {"app": expected}
