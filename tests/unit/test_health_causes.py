import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._health.rules import causes as causes

EARLY, LATE = "2024-01-01T00:00:00Z", "2024-01-01T00:05:00Z"


def pod(field="containerStatuses", **container):
    return {"status": {field: [{"name": "main", "image": "web:2", **container}]}}


def waiting(reason, message="hunter2", **more):
    return pod(state={"waiting": {"reason": reason, "message": message}}, **more)


KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "hunter2"}}


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        (waiting("ContainerCreating"), ""),
        (pod(state={"terminated": {"exitCode": 0}}), ""),
        (
            waiting("ErrImagePull", "hunter2: 401 Unauthorized"),
            "image web:2 cannot be pulled (ErrImagePull): Unauthorized",
        ),
        (
            waiting("CrashLoopBackOff", lastState=KILLED, field="initContainerStatuses"),
            "container main is in CrashLoopBackOff after exit code 137 (OOMKilled)",
        ),
        (pod(state=KILLED), "container main ended with exit code 137 (OOMKilled)"),
        (
            waiting("CreateContainerConfigError", "couldn't find key url in ConfigMap shop/db"),
            "container main cannot start (CreateContainerConfigError): couldn't find key url in ConfigMap shop/db",
        ),
        (
            waiting("RunContainerError", 'invalid variable "A=hunter2"'),
            "container main cannot start (RunContainerError)",
        ),
        ({"status": {"reason": "Evicted"}}, "it is Evicted"),
    ],
)
def test_a_pods_status(obj, cause):
    assert causes.cause_in_status(obj) == cause


@pytest.mark.parametrize(
    ("reason", "message", "cause"),
    [
        ("FailedMount", 'volume "v" : secret "db" not found', 'a volume cannot be mounted: secret "db" not found'),
        ("Unhealthy", 'Readiness probe failed: secret "hunter2" not found', "a probe fails"),
        ("Pulled", "", ""),
    ],
)
def test_a_pods_events(reason, message, cause):
    assert causes.cause_in_events([{"reason": reason, "message": message}]) == cause


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (
            'admission webhook "a.b" denied the request: is forbidden: exceeded quota: hunter2',
            'admission webhook "a.b"',
        ),
        (
            "is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied: hunter2",
            "ValidatingAdmissionPolicy 'p'",
        ),
        ('Pod "a" is invalid: spec.volumes[0].name: Invalid value: "hunter2"', "spec.volumes[0].name: Invalid value"),
        ("is forbidden: hunter2", "see its FailedCreate events"),
    ],
)
def test_a_refusal_keeps_only_known_words_and_ends_with_the_next_pod(message, cause):
    events = [{"reason": "FailedCreate", "message": message, "lastTimestamp": EARLY}]
    assert causes.refusal_in_events(events, []) == f"its pods are refused: {cause}"
    assert causes.refusal_in_events(events, [{"metadata": {"creationTimestamp": LATE}}]) == ""
