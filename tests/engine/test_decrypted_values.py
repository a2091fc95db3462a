"""A decrypted value reaches the spoke, and no result, in a Secret or outside one."""

import json

import yaml

from support.charts import Controller
from support.site import call, ok
from support.sops import AgeKey


def test_no_result_shows_a_decrypted_value(site, tmp_path, monkeypatch):
    controller, key = Controller(site, tmp_path, monkeypatch), AgeKey()
    controller.environ |= key.environ | {"PATH": f"{key.environ['PATH']}:{controller.environ['PATH']}"}
    results = []

    def deploy(manifest, **options):
        (tmp_path / "a.yaml").write_text(key.encrypted(yaml.safe_dump(manifest), only="^(data|labels)$"))
        results.append(controller.deploy({"src": "a.yaml"}, diff=True, **options))
        return results[-1]

    ok(deploy(site.config_map("a", word="private-one")))
    assert not ok(deploy(site.config_map("a", word="private-one")))["changed"]
    changed = site.config_map("a", word="private-two")
    for check in (True, False):
        assert "word: (hidden, changed)" in str(ok(deploy(changed, check=check))["diff"])
    assert site.spoke.get(f"/api/v1/namespaces/{site.namespace}/configmaps/a")["data"] == changed["data"]
    changed["metadata"]["labels"] = {"a": "private-three is no label"}
    assert deploy(changed, wait_timeout=1)["failed"]
    results.append(ok(call("manifestwork_info", hub=site.hub.options, cluster=site.cluster)))
    ok(deploy(site.config_map("b", word="private-four")))
    assert "private-" not in json.dumps(results)
