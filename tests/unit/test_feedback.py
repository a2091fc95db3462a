"""Status feedback."""

import json

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._status.feedback import feedback

WELL_KNOWN = {"type": "WellKnownStatus"}
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "db", "annotations": {LAST_APPLIED: "hunter2"}},
    "data": {"password": "aHVudGVyMg=="},
    "stringData": {"plain": "hunter2"},
}


def paths(**named):
    return {"type": "JSONPaths", "jsonPaths": [{"name": name, "path": path} for name, path in named.items()]}


def thing(api_version="example.com/v1", kind="Thing", **status):
    return {"apiVersion": api_version, "kind": kind, "status": status}


def plain(values):
    return [(one["name"], *one["fieldValue"].values()) for one in values]


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (
            thing("apps/v1", "Deployment", replicas=3, readyReplicas=0),
            [("ReadyReplicas", "Integer", 0), ("Replicas", "Integer", 3)],
        ),
        (thing("apps/v1", "DaemonSet", numberAvailable=2), [("NumberAvailable", "Integer", 2)]),
        (
            thing("batch/v1", "Job", succeeded=1, conditions=[{"type": "Complete", "status": "True"}]),
            [("JobComplete", "String", "True"), ("JobSucceeded", "Integer", 1)],
        ),
        (thing("v1", "Pod", phase="Pending"), [("PodPhase", "String", "Pending")]),
    ],
)
def test_well_known_values_have_ocms_names_and_order(obj, expected):
    values, synced = feedback([WELL_KNOWN], obj)
    assert plain(values) == expected
    assert synced == {"type": "StatusFeedbackSynced", "status": "True", "reason": "StatusFeedbackSynced", "message": ""}


def test_each_value_gets_its_type_and_missing_ones_are_left_out():
    obj = thing(on=False, ratio=0.5, items=[{"b": 1, "a": "<"}, {"b": 2}], nothing=None)
    rule = paths(on=".status.on", ratio=".status.ratio", one=".status.items[0]", many=".status.items[*].b")
    values, synced = feedback([rule, paths(null=".status.nothing", missing=".status.missing")], obj)
    assert values[0] == {"name": "on", "fieldValue": {"type": "Boolean", "boolean": False}}
    assert plain(values[1:]) == [
        ("ratio", "JsonRaw", "0.5"),
        ("one", "JsonRaw", '{"a":"\\u003c","b":1}'),
        ("many", "JsonRaw", "[1,2]"),
    ]
    assert synced["status"] == "True"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (WELL_KNOWN, "cannot find the wellknown statuses for resource with gvk example.com/v1, Kind=Thing"),
        (paths(bad=".status["), "failed to parse json path .status[ of bad"),
        (paths(bad=".status.large[1]"), "failed to find value for bad with error: array index out of bounds"),
        (paths(bad=".status.large"), "json raw string for name bad is larger than the maximum length 1024"),
        (paths(bad=".status.long"), "string for name bad is larger than the maximum length 32768"),
        (paths(bad=".status.large" + "[0,0]" * 3), "needs a list, but meets a string"),
        (paths(good=".kind"), "the name good is used for two values"),
        ({"type": "JSONPaths", "jsonPaths": [{"name": "bad", "path": ".kind", "version": "v2"}]}, "is not matched"),
    ],
)
def test_a_failure_keeps_the_other_values(rule, message):
    obj = thing(fits=["é" * 510], large=["é" * 510 + "e"], long="e" * 32_769)
    values, synced = feedback([paths(good=".status.fits"), rule], obj)
    assert [one["name"] for one in values] == ["good"]
    assert (synced["status"], synced["reason"]) == ("False", "StatusFeedbackSyncFailed")
    assert synced["message"].startswith("Sync status feedback failed with error ")
    assert message in synced["message"]


def test_a_path_that_multiplies_its_matches_is_stopped():
    nested = [0]
    for _ in range(40):
        nested = [nested]
    _, synced = feedback([paths(bad=".status.nested" + "[0,0]" * 40)], thing(nested=nested))
    assert "more than 500000 steps" in synced["message"]


@pytest.mark.parametrize("path", ["", ".data", ".data.password", ".stringData.*", "..password", ".*", ".metadata"])
@pytest.mark.parametrize(("obj", "prefix"), [(SECRET, "$"), (thing(items=[SECRET]), ".status.items[0]")])
def test_a_secrets_values_never_reach_the_hub(obj, prefix, path):
    values, synced = feedback([paths(leak=prefix + path, name=f"{prefix}.metadata.name")], obj)
    assert plain(values) == [("name", "String", "db")]
    assert "never copied to the hub" in synced["message"]
    assert "hunter2" not in json.dumps(synced)


def test_a_filter_cannot_confirm_a_guess_at_a_secret():
    right, wrong = (
        feedback([paths(guess=f'.status.items[?(@.stringData.plain=="{guess}")].kind')], thing(items=[SECRET]))
        for guess in ("hunter2", "other")
    )
    assert right == wrong
