"""Whether an object needs a write, from its metadata."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.drift import Drift, fingerprint
from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.rules.ownership import Ownership
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.jobs import JobHistory, job_mark
from support.live_states import applied_work, live, live_state, manifest, work

WEB = manifest("web", "Deployment", spec={"replicas": 2, "paused": True})
UNSCALED = manifest("web", "Deployment", spec={"paused": True})


def managed(manager, *fields, operation="Update", **more):
    tree = {"f:spec": {f"f:{field}": {} for field in fields}}
    return {"manager": manager, "operation": operation, "time": "then", "fieldsV1": tree, **more}


def ours(*fields):
    return managed("work-agent", *fields, operation="Apply")


def applied(**metadata):
    return live(WEB, "app", **{"generation": 1, "managedFields": [ours("replicas", "paused")], **metadata})


def strategy(kind):
    identifier = {"group": "apps", "resource": "deployments", "namespace": "*", "name": "*"}
    return {"manifestConfigs": [{"resourceIdentifier": identifier, "updateStrategy": {"type": kind}}]}


def needs_write(obj, *, was=WEB, now=None, autoscaled=(False, False), spec=None):
    """`autoscaled` is then and now."""
    (before,) = live_state([work("app", was, **spec or {})]).active_resources
    last_applied = {"fingerprints": [fingerprint(before, applied(), autoscaled=autoscaled[0])]}
    found = live_state([work("app", now or was, **spec or {})], [], [applied_work("app", memory=last_applied)])
    drift = Drift(found.applied_works.values(), JobHistory([]), lambda *_: autoscaled[1])
    return drift.needs_write(found.active_resources[0], obj, Ownership(found, {}))


def beside(resource):
    return applied(managedFields=[ours("replicas", "paused"), resource])


SCALED = applied(generation=2, managedFields=[ours("paused"), managed("hpa", "replicas", subresource="scale")])
CASES = {
    "as it was": (applied(), {}, False),
    "only its version moved": (applied(resourceVersion="9"), {}, False),
    "gone": (None, {}, True),
    "replaced": (applied(uid="other"), {}, True),
    "its manifest changed": (applied(), {"now": UNSCALED}, True),
    "its spec changed": (applied(generation=2), {}, True),
    "a field of ours was taken": (applied(managedFields=[ours("replicas")]), {}, True),
    "disowned": (applied(ownerReferences=[]), {}, True),
    "to be orphaned": (applied(), {"spec": {"deleteOption": {"propagationPolicy": "Orphan"}}}, True),
    "kubectl added a field": (beside(managed("kubectl-edit", "minReadySeconds")), {}, True),
    "a controller added a field": (beside(managed("injector", "minReadySeconds")), {}, False),
    "scaled by hand": (SCALED, {}, True),
    "scaled, and the manifest leaves that open": (SCALED, {"was": UNSCALED}, False),
    "scaled by an autoscaler": (SCALED, {"autoscaled": (True, True)}, False),
    "its autoscaler has gone": (SCALED, {"autoscaled": (True, False)}, True),
    "CreateOnly, edited": (applied(generation=2), {"spec": strategy("CreateOnly")}, False),
    "CreateOnly, gone": (None, {"spec": strategy("CreateOnly")}, True),
}


@pytest.mark.parametrize("case", CASES)
def test_drift(case):
    obj, scene, expected = CASES[case]
    assert needs_write(obj, **scene) is expected


@pytest.mark.parametrize(
    ("outcome", "ttl", "note", "has_run"),
    [
        (None, 0, None, False),
        ("Complete", None, None, True),
        ("Failed", None, None, False),
        ("Failed", 60, None, True),
        ("", 60, None, True),
        ("", 10**10, None, False),
        (None, None, "finished-jobs", True),
    ],
)
def test_a_job_that_is_gone_runs_again_only_if_it_cannot_have_ended(outcome, ttl, note, has_run):
    job = manifest("once", "Job", spec={"ttlSecondsAfterFinished": ttl})
    mark = job_mark(live_state([work("app", job)]).active_resources[0])
    runs = {} if outcome is None else {mark: {"uid": "1", "created": "2020-01-01T00:00:00Z", "outcome": outcome}}
    (resource,) = live_state([work("app", job, notes=note and {note: mark})]).active_resources
    assert JobHistory([applied_work("elsewhere", memory={"jobs": runs})]).has_run(resource) is has_run
