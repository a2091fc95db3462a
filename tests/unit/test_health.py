import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules.objects import HEALTHY, health_of

H, P, F = "Healthy", "Progressing", "Failed"


def conditions(**given):
    pairs = ((kind, value.partition(" ")) for kind, value in given.items())
    return [{"type": kind, "status": status, "reason": reason} for kind, (status, _, reason) in pairs]


def thing(kind, spec=None, **status):
    api_version, _, kind = kind.rpartition(" ")
    metadata = {"generation": 2, "creationTimestamp": "2024-01-01T00:00:00Z"}
    seen = {"observedGeneration": 2} if api_version == "apps/v1" else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec or {}, "status": seen | status}


def deployment(**changes):
    counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
    done = conditions(Available="True", Progressing="True NewReplicaSetAvailable")
    return thing(
        "apps/v1 Deployment",
        {"replicas": 2, "progressDeadlineSeconds": 600},
        **{**counts, "conditions": done, **changes},
    )


def stateful(strategy, **status):
    return thing(
        "apps/v1 StatefulSet", {"replicas": 2, "updateStrategy": strategy}, replicas=2, readyReplicas=2, **status
    )


DAEMONS = dict.fromkeys(("desiredNumberScheduled", "currentNumberScheduled", "numberAvailable", "numberReady"), 2)
CRASHING = [{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
CRD = "apiextensions.k8s.io/v1 CustomResourceDefinition"
OVERDUE = conditions(Progressing="False ProgressDeadlineExceeded")


@pytest.mark.parametrize(
    ("expected", "obj"),
    [
        (H, deployment()),
        (P, deployment(observedGeneration=1)),
        (P, deployment(updatedReplicas=1)),
        (P, deployment(replicas=3)),
        (P, deployment(conditions=conditions(Available="True", Progressing="True ReplicaSetUpdated"))),
        (F, deployment(conditions=OVERDUE)),
        (P, deployment(conditions=OVERDUE, observedGeneration=1)),
        (H, stateful({"type": "OnDelete"})),
        (P, thing("apps/v1 StatefulSet", {"replicas": 3, "updateStrategy": {"type": "OnDelete"}}, replicas=3)),
        (P, thing("apps/v1 StatefulSet", {"minReadySeconds": 9}, readyReplicas=1, currentReplicas=1)),
        (P, thing("apps/v1 Deployment", {"paused": True}, replicas=1, readyReplicas=1, availableReplicas=1)),
        (P, thing("v1 ReplicationController", {"replicas": 0})),
        (F, thing("v1 PersistentVolumeClaim", phase="Lost")),
        (H, stateful({"rollingUpdate": {"partition": 1}}, updatedReplicas=1)),
        (P, stateful({"rollingUpdate": {"partition": 0}}, updatedReplicas=1)),
        (P, stateful({}, currentReplicas=2, currentRevision="a", updateRevision="b")),
        (H, stateful({}, currentReplicas=2, currentRevision="b", updateRevision="b")),
        (H, thing("apps/v1 DaemonSet", **DAEMONS, updatedNumberScheduled=2)),
        (P, thing("apps/v1 DaemonSet", **DAEMONS, updatedNumberScheduled=1)),
        (P, thing("apps/v1 DaemonSet", observedGeneration=None)),
        (H, thing("apps/v1 ReplicaSet", replicas=1, readyReplicas=1, availableReplicas=1, fullyLabeledReplicas=1)),
        (P, thing("apps/v1 ReplicaSet", conditions=conditions(ReplicaFailure="True"))),
        (H, thing("v1 Pod", phase="Running", conditions=conditions(Ready="True"))),
        (H, thing("v1 Pod", phase="Succeeded")),
        (F, thing("v1 Pod", phase="Failed")),
        (F, thing("v1 Pod", phase="Running", containerStatuses=CRASHING)),
        (F, thing("v1 Pod", phase="Pending", conditions=conditions(PodScheduled="False Unschedulable"))),
        (P, thing("v1 Pod", phase="Unknown")),
        (P, thing("batch/v1 Job", startTime="2024-01-01T00:00:00Z")),
        (H, thing("batch/v1 Job", conditions=conditions(Complete="True"))),
        (F, thing("batch/v1 Job", conditions=conditions(Failed="True BackoffLimitExceeded"))),
        (P, thing("v1 PersistentVolumeClaim", phase="Pending")),
        (H, thing("v1 PersistentVolumeClaim", phase="Bound")),
        (P, thing("v1 Service", {"type": "LoadBalancer", "clusterIP": "10.0.0.1"})),
        (H, thing("v1 Service", {"type": "LoadBalancer"}, loadBalancer={"ingress": [{"hostname": "lb"}]})),
        (H, thing(CRD, conditions=conditions(Established="True"))),
        (P, thing(CRD, conditions=conditions(Established="False Installing"))),
        (F, thing(CRD, conditions=conditions(NamesAccepted="False Conflict"))),
        (H, thing("example.com/v1 Job")),
        (H, thing("example.com/v1 Widget", conditions="not a list")),
        (P, thing("example.com/v1 Widget", conditions=conditions(Ready="Unknown"))),
        (P, thing("example.com/v1 Widget", conditions=[{"type": "Ready", "status": "True", "observedGeneration": 1}])),
        (P, thing("example.com/v1 Widget", conditions=conditions(Reconciling="True", Ready="True"))),
        (F, thing("example.com/v1 Widget", conditions=conditions(Stalled="True"))),
    ],
)
def test_rules(expected, obj):
    assert health_of(obj).state == expected


def test_a_users_rule_cannot_vouch_for_a_stale_or_terminating_object():
    assert health_of(deployment(readyReplicas=0), HEALTHY).state == H
    assert health_of(deployment(observedGeneration=1), HEALTHY).state == P
    assert health_of({**deployment(), "metadata": {"deletionTimestamp": "now"}}, HEALTHY).state == P
