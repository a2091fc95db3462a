"""`state: absent` with a `delete_option`."""

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube import retry
from support import klusterlet
from support.proxy import AtWrite, DropReply, FaultProxy, Reset
from support.site import LEASE, failure, ok, outcomes

ORPHAN = {"app": {"state": "absent", "delete_option": {"propagationPolicy": "Orphan"}}}


def split_work(site):
    manifests = [site.config_map(name, text="x" * 600) for name in ("one", "two")]
    ok(site.deploy({"app": {"manifests": manifests, "size_limit": 1000}}))
    assert site.work("app.part-2")
    return manifests


def test_every_part_is_orphaned_as_planned(site):
    manifests = split_work(site)
    assert outcomes(ok(site.plan_and_deploy(ORPHAN))) == {"ConfigMap/one": "kept", "ConfigMap/two": "kept"}
    assert [site.owners(one) for one in manifests] == [[], []]
    assert (site.work("app"), site.work("app.part-2"), site.record("app")) == (None, None, None)
    site.assert_settled(ORPHAN)


def test_rules_add_to_those_that_protect_data_and_an_idle_one_warns(site):
    kept, lost = site.config_map("kept"), site.config_map("lost")
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = site.manifest("v1", "PersistentVolumeClaim", "data", spec=spec)

    def sparing(*names):
        rules = [{"resource": "configmaps", "namespace": site.namespace, "name": name} for name in names]
        return {"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": rules}}

    works = {"app": {"manifests": [kept, lost, claim], "delete_option": sparing("tpyo")}}
    for _ in ("published", "unchanged"):
        (warning,) = ok(site.deploy(works, wait="applied"))["warnings"]
        assert "matches no object" in warning
        assert "'tpyo'" in warning
    run = ok(site.plan_and_deploy({"app": {"state": "absent", "delete_option": sparing("kept", "lots")}}))
    assert ["'lots'" in warning for warning in run["warnings"]] == [True]
    assert (site.owners(kept), site.owners(claim), site.live(lost)) == ([], [], None)


def test_a_removal_that_no_sync_has_served_can_still_orphan(site):
    manifest = site.config_map("one")
    ok(site.deploy({"app": [manifest]}))
    misspelt = {"app": {"state": "absent", "delete_option": {"propagationPolicy": "orphan"}}}
    assert "is not known" in failure(site.deploy(misspelt))
    ok(site.publish({"app": {"state": "absent"}}))
    assert ok(site.publish(ORPHAN))["changed"]
    assert not ok(site.publish(ORPHAN))["changed"]
    ok(site.apply(wait="applied"))
    assert (site.owners(manifest), site.work("app")) == ([], None)


@pytest.mark.parametrize("write", [1, 2, 3])
def test_a_sync_after_a_run_that_died_deletes_nothing(site, tmp_path, monkeypatch, write):
    monkeypatch.setattr(retry, "_BACKOFF_SECONDS", (0.001,))
    manifests, strike = split_work(site), AtWrite(write, DropReply(), then=Reset())

    def hook(request):
        return strike(request) if strike.struck or "/manifestworks/" in request.path else None

    with FaultProxy(site.hub, tmp_path, hook) as proxy:
        failure(site.deploy(ORPHAN, hub=proxy.options))
    site.hub.delete(LEASE)
    site.apply()
    ok(site.deploy(ORPHAN))
    assert [site.owners(one) for one in manifests] == [[], []]
    assert (site.work("app"), site.work("app.part-2")) == (None, None)


def test_a_klusterlet_applies_the_orphaning_before_the_work_is_deleted(site):
    klusterlet.join(site)
    ok(site.publish({"app": [site.config_map("one")]}))
    klusterlet.serve(site, "app")
    assert ok(site.deploy(ORPHAN, check=True))["removed"] == ["app"]
    for _ in range(2):
        assert "has not applied work app" in failure(site.deploy(ORPHAN, wait_timeout=0))
        assert site.work("app")["spec"]["deleteOption"]["propagationPolicy"] == "Orphan"
    klusterlet.serve(site, "app")
    ok(site.deploy(ORPHAN))
    assert site.work("app") is None
