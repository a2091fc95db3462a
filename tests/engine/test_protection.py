"""Drift repair removes nothing that guards or opens data."""

import base64

import pytest

from support.applying import case
from support.site import ok, outcomes


def annotations(site, manifest):
    return site.live(manifest)["metadata"].get("annotations", {})


def test_a_mark_added_by_hand_stays_and_spares_its_object(site):
    secret, works = site.secret("signing-key"), {"app": case(site, 36)}
    marks = {"helm.sh/resource-policy": "keep", "example.com/deletion-protection": "true"}
    ok(site.deploy(works))
    site.edit(secret, {"metadata": {"annotations": {**marks, "note": "by hand"}}}, "kubectl-annotate")
    ok(site.plan_and_deploy(works))
    assert annotations(site, secret) == marks
    site.assert_settled(works)
    assert outcomes(ok(site.deploy({"app": [site.config_map("other")]})))["Secret/signing-key"] == "kept"


def test_a_mark_added_by_hand_wins_over_the_manifest_and_the_manifests_own_goes_with_it(site):
    options, config = "argocd.argoproj.io/sync-options", site.config_map("a")
    config["metadata"]["annotations"] = {options: "ServerSideApply=true", "helm.sh/resource-policy": "keep"}
    db = site.deployment("db", kind="StatefulSet", persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})
    works = {"app": [config, db]}
    site.make(config, "kubectl-create")
    ok(site.deploy(works))
    site.edit(config, {"metadata": {"annotations": {options: "Prune=false"}}})
    site.edit(db, {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}})
    del config["metadata"]["annotations"]["helm.sh/resource-policy"]
    ok(site.plan_and_deploy(works))
    assert annotations(site, config) == {options: "Prune=false"}
    assert site.live(db)["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Retain"
    site.assert_settled(works)
    site.edit(config, {"metadata": {"annotations": None}})
    ok(site.deploy(works))
    assert annotations(site, config) == {options: "ServerSideApply=true"}


@pytest.mark.parametrize("manager", ["rotator", "kubectl-edit"])
def test_a_blank_key_that_someone_has_filled_stays(site, manager):
    secret, text = site.secret("serving-cert"), case(site, 40)
    filled = dict.fromkeys(("tls.crt", "tls.key"), base64.b64encode(b"issued").decode())
    ok(site.deploy({"app": text}))
    site.edit(secret, {"data": filled}, manager)
    site.assert_settled({"app": text})
    relabelled = {"app": text.replace("metadata:", "metadata:\n  labels: {tier: web}")}
    ok(site.plan_and_deploy(relabelled))
    assert (site.live(secret)["data"], site.live(secret)["metadata"]["labels"]) == (filled, {"tier": "web"})
    site.assert_settled(relabelled)


def test_a_manifest_can_blank_its_own_value_and_undo_an_edit_of_a_config_map(site):
    secret, config = site.secret("login", password=""), site.config_map("a", filled="", edited="")
    ok(site.deploy({"app": [site.secret("login", password="old"), config]}))
    site.edit(config, {"data": {"filled": "yes"}}, "operator")
    site.edit(config, {"data": {"edited": "yes"}})
    ok(site.plan_and_deploy({"app": [secret, config]}))
    assert (site.live(secret)["data"], site.live(config)["data"]) == ({"password": ""}, {"filled": "yes", "edited": ""})


def test_a_mark_added_by_hand_outlives_recreate(site):
    def works(value):
        return {"app": {"manifests": [site.config_map("a", key=value) | {"immutable": True}], "recreate": True}}

    config, mark = site.config_map("a"), {"helm.sh/resource-policy": "keep"}
    ok(site.deploy(works("one")))
    site.edit(config, {"metadata": {"annotations": mark}})
    ok(site.plan_and_deploy(works("two")))
    assert (site.live(config)["data"], annotations(site, config)) == ({"key": "two"}, mark)
    site.assert_settled(works("two"))
