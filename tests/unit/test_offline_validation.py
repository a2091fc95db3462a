"""Without a hub, validation still finds what a hub or a pass would refuse."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents
from support.site import call, failure, ok

LONG = "x" * 16_385


def validate(module, directory, cluster="east", metadata=None, config=None, **options):
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", **(metadata or {})}}
    configs = [{"resourceIdentifier": {"resource": "configmaps", "name": "a"}, **(config or {})}]
    work = {"name": "app", "documents": [("a.yaml", manifest)], "manifest_configs": configs, **options}
    prepared = {"declarations": [work], "project": "default", "faults": [], "warnings": [], "incomplete": ""}
    dest = {"dest": str(directory)} if module == "work_render" else {}
    return call(module, cluster=cluster, _desired_state=prepared, **dest)


def rule(**fields):
    return {"condition": "Ready", "type": "CEL", **fields}


@pytest.mark.parametrize("module", ["work_validate", "work_render"])
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"cluster": "c" * 64}, "cannot name a cluster"),
        ({"config": {"conditionRules": [rule(celExpressions=[LONG])]}}, "celExpressions[0]: the expression is longer"),
        ({"config": {"feedbackRules": [{"type": "JSONPaths", "jsonPaths": [{"name": "a", "path": LONG}]}]}}, "longer"),
        ({"config": {"conditionRules": [rule(), rule()]}}, "two items whose condition is Ready"),
        ({"config": {"conditionRules": [rule(condition="Applied")]}}, "cannot set Applied"),
        ({"config": {"updateStrategy": {"type": "Replace"}}}, "must be one of Update,"),
        ({"config": {"updateStrategy": {"serverSideApply": {"fieldManager": "me"}}}}, "must match ^work-agent"),
        ({"delete_option": {"propagationPolicey": "Orphan"}}, "did you mean propagationPolicy?"),
        ({"labels": {"team": "a b"}}, "work app: the value of label team"),
        ({"metadata": {"labels": {"a/b/c": "d"}}}, "ConfigMap default/a: the label key"),
        ({"metadata": {"annotations": {"a": "x" * 262_144}}}, "annotations have more than"),
        ({"metadata": {"namespace": "Shop"}}, "metadata.namespace must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_found(module, tmp_path, given, cause):
    assert cause in failure(validate(module, tmp_path, **given))


def test_values_at_their_limits_and_newer_fields_pass(tmp_path):
    config = {"conditionRules": [rule(celExpressions=[LONG[1:]])], "somethingNewer": True}
    metadata = {"labels": {"example.com/a": ""}, "annotations": {"Example.com/B": None}}
    assert ok(validate("work_validate", tmp_path, "c" * 63, metadata, config))["validated"] == {"app": 1}


@pytest.mark.parametrize(
    ("text", "is_third_party"),
    [
        ("---\n# Source: web/templates/a.yaml\nkind: A\nkind: B\n", False),
        ("kind: A\nkind: B\n...\nignored: true\n", True),
        ('{"kind": "A", "kind": "B"}', True),
    ],
)
def test_the_last_of_a_repeated_key_wins_in_what_the_user_cannot_mend(text, is_third_party):
    assert [one.body for one in read_documents(text, "a", is_third_party=is_third_party)] == [{"kind": "B"}]
