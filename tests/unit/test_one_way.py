"""The rules for CRD schemas, volumes and stuck pods, which need no server."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules import crds, one_way
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.stuck_pods import stuck_pods
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.causes import promises_status


def crd(schema, name="v1", **spec):
    version = {"name": name, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {"spec": {"versions": [version], **spec}, "status": {"storedVersions": [name]}}


def having(**properties):
    return {"type": "object", "properties": properties}


def schema_of(fillings):
    return next(fillings).value[0]["schema"]["openAPIV3Schema"]


@pytest.mark.parametrize(
    ("earlier", "live", "expected"),
    [
        ({"enum": ["a"]}, {"enum": ["b"]}, {"enum": ["a", "b"]}),
        ({"maximum": 5, "minimum": 1}, {"maximum": 9, "minimum": 2}, {"maximum": 9, "minimum": 1}),
        ({"pattern": "a", "maxLength": 3}, {}, {}),
        ({"required": ["a", "b"]}, {"required": ["b", "c"]}, {"required": ["b"]}),
        ({"type": "string"}, {"type": "integer"}, {"type": "integer"}),
        ({"items": having(a={})}, {"items": having(b={})}, {"items": having(a={}, b={})}),
    ],
)
def test_a_rollback_accepts_what_either_schema_does(earlier, live, expected):
    assert schema_of(crds.for_rollback(crd(having(x=earlier)), crd(having(x=live)))) == having(x=expected)


@pytest.mark.parametrize(("instances", "kept"), [([{"x": [{"b": 1}]}], "ab"), (None, "abc")])
def test_an_upgrade_keeps_the_fields_that_may_be_in_use(instances, kept):
    def listing(names):
        return having(x={"items": having(**{name: {} for name in names})})

    assert schema_of(crds.for_upgrade(crd(listing("a")), crd(listing("abc")), lambda _: instances)) == listing(kept)


def test_the_webhook_stays_that_reads_a_dropped_storage_version():
    live = crd({}, "v2", conversion={"strategy": "Webhook"})
    for fillings in (crds.for_rollback(crd({}), live), crds.for_upgrade(crd({}), live, lambda _: [])):
        assert [one.place[-1] for one in fillings] == ["versions", "conversion"]


@pytest.mark.parametrize(("desired", "kept"), [("1Gi", ["2Gi"]), ("2G", ["2Gi"]), ("2048Mi", []), ("1Ti", [])])
def test_a_bound_volume_does_not_shrink(desired, kept):
    def volume(size):
        spec = {"capacity": {"storage": size}, "claimRef": {"uid": "1"}}
        return {"apiVersion": "v1", "kind": "PersistentVolume", "spec": spec}

    assert [one.value for one in one_way.kept_values(volume(desired), volume("2Gi"), {}, may_recreate=False)] == kept


def unready(since):
    return {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": f"2024-01-01T{since}Z"}]}


_CRASHING = {"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}


@pytest.mark.parametrize(
    ("status", "revision", "strategy", "is_stuck"),
    [
        (unready("00:00:01"), "old", {}, True),
        (unready("09:00:00") | _CRASHING, "old", {}, True),
        (unready("09:00:00"), "old", {}, False),
        (unready("00:00:01"), "new", {}, False),
        (unready("00:00:01"), "old", {"type": "OnDelete"}, False),
        (unready("00:00:01"), "old", {"rollingUpdate": {"partition": 1}}, False),
        ({"conditions": [{"type": "Ready", "status": "True"}]}, "old", {}, False),
    ],
)
def test_only_an_outdated_pod_that_cannot_serve_is_stuck(status, revision, strategy, is_stuck):
    db = {
        "metadata": {"uid": "1", "generation": 3},
        "spec": {"updateStrategy": strategy},
        "status": {"observedGeneration": 3, "replicas": 2, "updateRevision": "new"},
    }
    metadata = {"name": "db-0", "labels": {"controller-revision-hash": revision}, "ownerReferences": [{"uid": "1"}]}
    pod = {"metadata": metadata, "status": {"startTime": "2024-01-01T00:00:00Z", **status}}
    foreign = {**pod, "metadata": {**metadata, "ownerReferences": [{"uid": "2"}]}}
    assert stuck_pods(db, [pod, foreign]) == [pod] * is_stuck


@pytest.mark.parametrize(
    ("group", "field", "expected"),
    [
        ("example.com", "conditions", True),
        ("example.com", "bindings", False),
        ("security.istio.io", "conditions", False),
    ],
)
def test_which_crds_promise_a_status(group, field, expected):
    assert promises_status(crd(having(status=having(**{field: {}})), group=group), "v1") is expected
