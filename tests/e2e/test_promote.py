"""The promote playbook."""

from support.ansible import run_playbook
from support.site import works_path
from support.snapshots import snapshot
from support.waiting import eventually


def test_boutique_is_promoted_adopted_exported_and_delivered_elsewhere(new_fleet, shared, name, tmp_path):
    first, second = new_fleet.spokes[:2]
    first.kubectl("create", "namespace", name)
    first.kubectl("-n", name, "apply", "-f", shared / "workloads/boutique.yaml")
    eventually(lambda: len(first.items(f"/api/v1/namespaces/{name}/pods")) == 12)
    before = snapshot(first, name)
    entry = {"cluster": "cluster1", "namespace": name, "work_name": "shop", "dest": "export/shop.yaml"}
    inventory = new_fleet.inventory([first, second], hubspoke_promote=[entry])

    with first.recording() as log:
        assert run_playbook("hubspoke.k8s.promote", inventory=inventory, cwd=tmp_path).rc == 0
    assert log.writes == []
    assert len(new_fleet.hub.get(works_path("cluster1", "shop"))["spec"]["workload"]["manifests"]) == 36
    assert new_fleet.hub.items(f"/apis/apps/v1/namespaces/{name}/deployments") == []
    assert (tmp_path / "export/shop.yaml").stat().st_mode & 0o777 == 0o600

    works = [{"name": "shop", "clusters": "cluster2", "src": "export/shop.yaml"}]
    settings = {"hubspoke_works": works, "hubspoke_prune_works": True}
    assert run_playbook("hubspoke.k8s.deploy", inventory=inventory, extra_vars=settings, cwd=tmp_path).rc == 0
    assert new_fleet.hub.get(works_path("cluster1", "shop"))["status"]["conditions"][0]["status"] == "True"
    assert snapshot(first, name) == before
    assert len(second.items(f"/apis/apps/v1/namespaces/{name}/deployments")) == 12
    assert run_playbook("hubspoke.k8s.promote", inventory=inventory, cwd=tmp_path).recap["cluster1"]["changed"] == 0
    for spoke in (first, second):
        spoke.delete(f"/api/v1/namespaces/{name}")
