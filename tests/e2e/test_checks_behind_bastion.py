"""Checks in the playbook, for a cluster behind a bastion."""

from support.ansible import run_playbook
from support.charts import as_hook, write_chart
from support.file_server import FileServer
from support.sshd import running_bastion

TOKEN = "only-for-the-front"


def test_checks_run_from_the_controller_and_are_reported_without_their_credentials(site, controller, tmp_path):
    (script := tmp_path / "smoke.sh").write_text(
        f'#!/bin/sh\necho {TOKEN}\ntest -z "$SSH_CONNECTION" -a "$1" = cluster1\n'
    )
    script.chmod(0o755)
    chart = write_chart(tmp_path / "app", site.config_map("app"), as_hook(site.config_map("test"), "test"))
    (tmp_path / "sshd").mkdir()
    with running_bastion(tmp_path / "sshd") as bastion, FileServer(token=TOKEN) as front:
        front.pages["/"] = TOKEN.encode()
        host = {
            **bastion.variables,
            "hubspoke_hub": site.hub.options,
            "hubspoke_spoke": site.spoke.options,
            "hubspoke_report": str(tmp_path / "fleet.html"),
            "hubspoke_works": [
                {"name": "app", "helm": {"chart_ref": chart}, "namespace": site.namespace, "create_namespace": True}
            ],
            "hubspoke_checks": [
                {"name": "smoke", "command": ["./smoke.sh", "{{ inventory_hostname }}"]},
                {"name": "chart", "helm_test": "app"},
                {"name": "front", "http": front.source("/", status=204)},
            ],
        }
        env = {"ANSIBLE_PIPELINING": "true", "PATH": controller.environ["PATH"], "SSH_CONNECTION": ""}
        inventory = {"spokes": {"hosts": {"cluster1": host}}}
        run = run_playbook("hubspoke.k8s.deploy", "-vvv", inventory=inventory, cwd=tmp_path, env=env)
    assert (run.rc, site.history()[0]["cause"]) == (2, "check front failed: HTTP 200, not 204")
    for text in (run.output, (tmp_path / "fleet.html").read_text()):
        assert TOKEN not in text
        for line in ("smoke passed: exit status 0", "chart passed: 1 test hook succeeded", "front failed: HTTP 200"):
            assert f"check {line}" in text
