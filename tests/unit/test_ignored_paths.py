"""What an ignoreFields entry selects."""

import time

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._apply.ignore_fields import ignored_paths
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions import jq_paths
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.errors import ExpressionError
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.isolation import Isolated

OBJECT = {
    "data": {"a/b~c": "hunter2", "0": None},
    "items": [{"name": "a"}, {"name": "b", "env": [{"name": "X"}]}, {"name": "c"}],
}


@pytest.mark.parametrize(
    ("field", "expression", "expected"),
    [
        ("jsonPaths", '.items[?(@.name=="b")].env', [("items", 1, "env")]),
        ("jsonPaths", "{$.items[-1]}", [("items", 2)]),
        ("jsonPaths", ".items[7].name", []),
        ("jsonPaths", ".missing[*].name", []),
        ("jsonPointers", "/data/a~1b~0c", [("data", "a/b~c")]),
        ("jsonPointers", "/data/0", [("data", "0")]),
        ("jsonPointers", "/items/1/name", [("items", 1, "name")]),
        *(("jsonPointers", missing, []) for missing in ("/items/3", "/items/-", "/items/01", "/items/0/name/0")),
        ("jqPathExpressions", '.items[] | select(.name == "b") | .env # note', [("items", 1, "env")]),
        ("jqPathExpressions", ".items[-1].name, .items[9], .missing.key", [("items", 2, "name")]),
        ("jqPathExpressions", ".items[1:]", [("items", 1), ("items", 2)]),
        ("jqPathExpressions", ".items[1:][0].name", [("items", 1, "name")]),
        ("jqPathExpressions", ".items[].env[].name", [("items", 1, "env", 0, "name")]),
        ("jqPathExpressions", ".missing[]", []),
    ],
)
def test_existing_places_are_selected(field, expression, expected):
    assert ignored_paths({field: [expression]}, OBJECT) == expected


def test_a_place_selected_in_every_language_is_listed_once():
    rule = {"jsonPaths": [".data"], "jsonPointers": ["/data"], "jqPathExpressions": [".data"]}
    assert ignored_paths(rule, OBJECT) == [("data",)]


@pytest.mark.parametrize(
    ("field", "expression"),
    [
        *(("jsonPaths", text) for text in ("data", ".items[", "$", ".data.*[0]", ".a" * 9000)),
        *(("jsonPointers", text) for text in ("data", "/a~2", "")),
        *(("jqPathExpressions", text) for text in (".[", "nothing", ".", ".data[][]", "error(.data[])", ".data[]+1")),
        *(("jqPathExpressions", text) for text in ("input", '"a" | modulemeta', 'import "a" as $a; .', 'include "a";')),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_named_and_no_value_is_quoted(field, expression):
    with pytest.raises(ExpressionError, match=f"^{field} entry") as caught:
        ignored_paths({field: [expression]}, OBJECT)
    assert "hunter2" not in str(caught.value)


def test_jq_sees_an_empty_environment(monkeypatch):
    monkeypatch.setenv("SAMPLE", "value")
    monkeypatch.setattr(jq_paths, "_ENGINE", Isolated(jq_paths._load))
    assert jq_paths.locate("select($ENV == {} and env == {}) | .data", OBJECT) == [("data",)]


@pytest.mark.parametrize("expression", ["until(false; .)", '.["a" | until(false; . + .)]'])
def test_endless_jq_is_stopped_and_the_next_expression_works(expression):
    started = time.monotonic()
    with pytest.raises(ExpressionError, match="simplify it"):
        jq_paths.locate(expression, OBJECT)
    assert time.monotonic() - started < 10
    assert jq_paths.locate(".data", OBJECT) == [("data",)]
