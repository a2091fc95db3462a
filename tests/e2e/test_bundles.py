"""A real workload that must be split."""

from support.ansible import run_playbook
from support.site import CRDS


def test_kube_prometheus_reaches_three_spokes_in_one_run(new_fleet, shared):
    spokes = new_fleet.spokes[:3]
    work = {"name": "monitoring", "src": shared / "workloads/kube-prometheus", "delete_data": True}
    inventory = new_fleet.inventory(spokes, hubspoke_works=[work])
    inventory["all"]["vars"]["hubspoke_hub"]["timeout"] = 60  # the servers share two cores with other tests
    for host in inventory["spokes"]["hosts"].values():
        host["hubspoke_spoke"]["timeout"] = 60
    try:
        first = run_playbook("hubspoke.k8s.deploy", inventory=inventory)
        assert first.rc == 0
        assert all(f"{spoke.name}: 131 created" in first.output for spoke in spokes)
        assert spokes[2].get(f"{CRDS}/prometheuses.monitoring.coreos.com")
        with spokes[0].recording() as log:
            second = run_playbook("hubspoke.k8s.deploy", inventory=inventory)
        assert [host["changed"] for host in second.recap.values()] == [0, 0, 0]
        assert log.writes == []
    finally:  # its APIService would stall the deletion of every namespace
        removal = run_playbook("hubspoke.k8s.undeploy", inventory=inventory)
    assert removal.rc == 0
    assert spokes[0].get("/api/v1/namespaces/monitoring") is None
