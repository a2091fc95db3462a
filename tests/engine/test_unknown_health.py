"""Objects whose own status does not tell whether they are healthy."""

import re

from support.applying import case
from support.site import RECORDS, failure, ok, path_of
from support.waiting import eventually


def test_a_claim_that_waits_for_a_consumer_is_healthy_until_a_pod_needs_it(site):
    works = {"app": case(site, 44)}
    ok(site.deploy(works, wait="healthy", wait_timeout=5))
    site.assert_settled(works)
    volumes = [{"name": "backups", "persistentVolumeClaim": {"claimName": "backups"}}]
    eventually(lambda: site.live(site.manifest("v1", "ServiceAccount", "default")))
    site.make(site.manifest("v1", "Pod", "backup", spec=site.pod_template("backup", volumes=volumes)["spec"]))
    assert "the claim is Pending" in failure(site.deploy(works, wait="healthy", wait_timeout=0))


def test_a_job_that_ended_unseen_is_not_healthy_until_someone_confirms_it(site):
    job = site.job("migrate", ttlSecondsAfterFinished=0)
    ok(site.deploy({"app": [job]}))
    site.spoke.delete(path_of(job) + "?propagationPolicy=Background")  # as its TTL would, leaving no event of its end
    message = failure(site.deploy({"app": [job]}, wait="healthy", wait_timeout=0))
    record, key, value = re.search(r"appliedmanifestwork (\S+) (\S+)=(\w+)", message).groups()
    site.spoke.patch(f"{RECORDS}/{record}", {"metadata": {"annotations": {key: value}}})
    ok(site.deploy({"app": [job]}, wait="healthy", wait_timeout=0))
    assert site.live(job) is None
    site.assert_settled({"app": [job]})


def test_a_resource_whose_crd_promises_a_status_is_not_healthy_without_one(site):
    crd, widget = site.crd(), site.widget("db")
    column = {"name": "Phase", "type": "string", "jsonPath": ".status.phase"}
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = [column]
    ok(site.deploy({"app": [crd, widget]}))
    assert "check that its operator runs" in site.status("app", "Healthy", 1)["message"]
    site.edit(widget, {"status": {"phase": "Running"}}, "operator", "/status")
    ok(site.deploy({"app": [crd, widget]}, wait="healthy", wait_timeout=0))
