"""The wiring of charts: through a playbook and a bastion, whose answers hold Secrets."""

import base64
import os

from support.ansible import run_playbook
from support.charts import KEPT_PASSWORD, write_chart
from support.sshd import running_bastion

PASSWORD = "canary-that-only-lookup-knows"


def test_a_chart_goes_through_a_bastion_in_stages_and_shows_nothing(site, fleet, tmp_path_factory, tmp_path):
    login, facts = site.secret("login", password=PASSWORD), site.config_map("facts")
    facts["data"] = {"version": "{{ .Capabilities.KubeVersion.Version }}", "made": "{{ randAlpha 9 }}"}
    site.make(login)
    work = {"name": "app", "namespace": site.namespace, "helm": write_chart(tmp_path / "app", KEPT_PASSWORD, facts)}
    environment = {"PATH": f"{fleet.bin}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_PIPELINING": "true"}
    stages = [{"name": "canary", "clusters": "cluster1", "soak": 1}, {"name": "rest"}]
    inventory = fleet.inventory(
        fleet.spokes[:2], hubspoke_works=[work | {"create_namespace": True}], hubspoke_stages=stages
    )

    with running_bastion(tmp_path_factory.mktemp("sshd")) as bastion:
        inventory["spokes"]["hosts"]["cluster1"] |= bastion.variables
        run = run_playbook("hubspoke.k8s.deploy", "-vvv", inventory=inventory, env=environment)

    assert (run.rc, [counts["changed"] for counts in run.recap.values()]) == (0, [1, 1])
    assert run.output.index("-- Soak stage canary") < run.output.index("cluster2: created ConfigMap")
    encoded = base64.b64encode(PASSWORD.encode()).decode()
    assert site.live(login)["data"] == {"password": encoded}
    assert site.live(facts)["data"]["version"] == site.spoke.get("/version")["gitVersion"]
    assert not any(text in run.output for text in (PASSWORD, encoded))
