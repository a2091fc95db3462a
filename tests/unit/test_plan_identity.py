"""A plan's id, the comparison with a run, and the reading of `hubspoke_approved`."""

import json
from dataclasses import fields, replace

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._approval.formats import as_stored
from ansible_collections.hubspoke.k8s.plugins.module_utils._approval.rules import (
    differences,
    id_of,
    is_id,
    mismatch,
    removal_mark,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.approval import PLANNED, ClusterPlan
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.approved import read_approved
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.identity import identity_of

CONTENT = {"app": "new", "db": "same", "old": removal_mark({})}
PLAN = ClusterPlan(
    *("deploy", "shop", "hub", "spoke", {"shop": (3, 3)}, 1, {"app": "a", "db": "b", "old": "c"}, CONTENT, "settings"),
    *(("app", "old"), ("Service shop/web",), ("ConfigMap shop/old",), "writes"),
)
OUTCOME = {PLANNED: {"plan": as_stored(PLAN), "commit": "4f2a9c1", "version": "v2"}}
BEYOND = {
    "operation": ("undeploy", "the plan is for deploy, not undeploy", "another operation"),
    "project": ("mail", "for project shop, not mail", "another operation, project"),
    "hub": ("other", "another hub", "project or hub"),
    "spoke": ("other", "another cluster of this name", "other clusters"),
    "releases": ({"shop": (4, 3)}, "a release, a rollback or a removal", "someone has released"),
    "approvals": (2, "a release, a rollback or a removal", "someone has released"),
    "running": ({"app": "z", "db": "b", "old": "c"}, "changed work app meanwhile", "someone has released"),
    "content": (CONTENT | {"db": removal_mark({})}, "work db would be removed", "other content"),
    "settings": ("other", "hubspoke_secrets", "other content"),
    "changing": (("app", "db", "old"), "work db would be published", "other content"),
    "adopts": (("Secret shop/login",), "Secret shop/login would be adopted", "would be adopted"),
    "deletes": (("Secret shop/login",), "Secret shop/login would be deleted", "deleted or recreated"),
}


@pytest.mark.parametrize("field", BEYOND)
def test_the_file_and_the_id_each_say_what_differs(field):
    value, with_file, with_id = BEYOND[field]
    now = replace(PLAN, **{field: value})
    assert with_file in "".join(differences(PLAN, now))
    assert with_id in mismatch(id_of({"one": PLAN}), {"one": now})


def test_every_field_is_in_the_id_and_only_drift_may_differ():
    assert {one.name for one in fields(ClusterPlan)} == {*BEYOND, "writes", "is_paused"}
    approved, drifted = id_of({"one": PLAN}), replace(PLAN, writes="more")
    assert id_of({"one": drifted}) != approved
    assert (mismatch(approved, {"one": drifted}), differences(PLAN, drifted)) == ("", [])
    assert "other clusters" in mismatch(approved, {"one": PLAN, "two": PLAN})


def test_to_do_less_is_no_difference_but_a_deploy_keeps_all_its_works():
    less = replace(PLAN, content={"app": "new", "db": "same"}, changing=(), adopts=(), deletes=())
    paused = replace(PLAN, content={}, changing=(), is_paused=True)
    assert differences(PLAN, less) == differences(PLAN, paused) == []
    assert differences(paused, PLAN) == ["it was paused, so the plan shows nothing of it"]
    assert differences(PLAN, replace(less, content={"db": "same"})) == ["work app is in the plan, and not in this run"]


def test_no_mistyped_id_passes():
    text = id_of({"one": PLAN})
    assert is_id(text)
    assert not any(is_id(text[:at] + "01"[text[at] == "0"] + text[at + 1 :]) for at in range(len(text)))


def plan_file(outcomes=None, **changes):
    return json.dumps(identity_of(outcomes or {"one": OUTCOME}).as_data() | {"complete": True} | changes, indent=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_back_whatever_its_encoding(tmp_path, encoding):
    (tmp_path / "plan.json").write_text(plan_file(), encoding, newline="\r\n")
    approved = read_approved(" plan.json\n", UserPaths([str(tmp_path)]))
    assert (approved.id, approved.plans) == (id_of({"one": PLAN}), {"one": PLAN})


@pytest.mark.parametrize(
    ("given", "content", "cause"),
    [
        (" ", "", "is blank"),
        ("incomplete", "", "is incomplete"),
        ("plan.md", "", "neither a plan's id nor a .json file"),
        (id_of({"one": PLAN})[:-1], "", "Copy the whole id"),
        ("missing.json", "", "is no file"),
        ("plan.json", plan_file()[:-40], "damaged"),
        ("plan.json", "[" * 100_000, "damaged"),
        ("plan.json", '{"format_version": 1}', "no plan with an id"),
        ("plan.json", plan_file({"one": OUTCOME, "two": None}), "is incomplete"),
        ("plan.json", plan_file({"one": OUTCOME | {"failed": True}}), "is incomplete"),
        ("plan.json", plan_file({"one": {"changed": True}}), "cannot be approved"),
        ("plan.json", plan_file().replace("shop/old", "shop/db"), "has been edited"),
        ("plan.json", plan_file(approval={"format": 2}), "another version"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_approval_is_refused(tmp_path, given, content, cause):
    (tmp_path / "plan.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_approved(given, UserPaths([str(tmp_path)]))
