import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions import lua
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.errors import ExpressionError
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote.interpreters import pod_dependencies


def run(body, obj=None):
    return lua.get_dependencies(f"function GetDependencies(o) {body} end", obj or {}, pod_dependencies)


def test_a_script_sees_no_files_system_or_python():
    names = "io, os, python, debug, package, load, loadstring, loadfile, dofile, getfenv"
    assert run(f"return {{{names}}}") == []


def test_the_pod_helper_answers_each_call():
    body = "local get = require('kube').getPodDependencies; return {get(o.a, 'x')[1].name, get(o.b)[1].namespace}"
    pod = {"spec": {"serviceAccountName": "runner"}}
    assert run(body, {"a": pod, "b": pod}) == ["runner", "default"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("while true do end", "more than 1 second"),
        ("return string.rep('x', 2^28)", "64 MiB"),
        ("local t = {}; t[1] = t; return t", "nested too deeply"),
        ("return o.spec.name", "script:1: attempt to index field 'spec'"),
        ("return (", "unexpected symbol"),
        ("require('os')", "raises an error"),
        ("error(o.password)", r"raises an error \(script:1\)$"),
    ],
)
def test_a_bad_script_is_stopped_with_a_reason(body, complaint):
    with pytest.raises(ExpressionError, match=complaint):
        run(body, {"password": "hunter2"})
