"""What survives of a server's error."""

import random

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.redaction import (
    MASK,
    api_error,
    may_quote_secret,
    scrub,
)

WORK = "/apis/work.open-cluster-management.io/v1/namespaces/a/manifestworks/b"
FRAMES = (
    "{}",
    'admission webhook "a.example.com" denied the request: {}',
    'Secret "a" is invalid: type: Invalid value: "{}": field is immutable',
    'secrets "a" is forbidden: {}',
    'namespaces "a" not found {}',
    "failed to create typed patch object (a/b; /v1, Kind=Secret): .data.k: expected string, got {}",
    "Internal error occurred: {}",
)


def test_no_value_survives_near_a_secret():
    generator = random.Random(1)
    pieces = ("canary", " ", "\n", '"', ": ", "{", "}", "\\", "immutable", "not found", ".")
    for _ in range(2000):
        text = generator.choice(FRAMES).format("".join(generator.choices(pieces, k=6)))
        causes = [{"field": "data", "reason": "FieldValueInvalid", "message": text}][: generator.randrange(2)]
        error = api_error(422, {"message": text, "reason": "Invalid", "details": {"causes": causes}}, sensitive=True)
        assert "canary" not in f"{error} {error.causes}"


def test_a_webhook_is_named_and_its_causes_are_not_trusted():
    status = {"message": FRAMES[1].format("no"), "details": {"causes": [{"field": "canary"}]}}
    error = api_error(400, status, sensitive=True)
    assert 'webhook "a.example.com"' in str(error)
    assert not error.causes


@pytest.mark.parametrize(
    ("method", "path", "body", "sensitive"),
    [
        ("GET", "/api/v1/secrets", None, True),
        ("PATCH", "/api/v1/namespaces/a/secrets/b", [], True),
        ("PATCH", "/api/v1/namespaces/secrets/configmaps/secrets", {}, False),
        ("PUT", WORK, {"spec": {"workload": {"manifests": [{"kind": "Secret", "data": {}}]}}}, True),
        ("PUT", WORK, {"spec": {"workload": {"manifests": [{"ref": {"kind": "Secret", "name": "a"}}]}}}, False),
        ("PATCH", WORK, {"metadata": {"finalizers": []}}, True),
        ("PATCH", WORK, {"spec": {"deleteOption": None}}, True),
    ],
)
def test_requests_that_touch_a_secret_are_recognised(method, path, body, sensitive):
    assert may_quote_secret(method, path, body) is sensitive


@pytest.mark.parametrize(
    ("value", "shown"),
    [('core.Pod{Name:"}: ", Ports:[]int{1}}', False), ('{"a":{"b":1}}', False), ('"a: b"', True), ("-1", True)],
)
def test_a_dump_is_dropped_and_a_short_value_kept(value, shown):
    cause = f"Invalid value: {value}: not allowed: ever"
    error = api_error(422, {"message": f"spec: {cause}", "details": {"causes": [{"message": cause}]}}, sensitive=False)
    assert str(error) == (f"spec: {cause}" if shown else "spec: not allowed: ever")


def test_scrub_masks_the_longest_match_and_ignores_empty_strings():
    assert scrub("a.b a.bc axb", ["", "a.b", "a.bc"]) == f"{MASK} {MASK} axb"
