"""Delivery from a web server that demands a token, through the fleet runner."""

from contextlib import ExitStack

import yaml

from support.file_server import FileServer, Page
from support.runs import run_fleet

TOKEN = "s3cr3t-token"


def test_a_url_is_followed_and_its_failures_change_nothing(new_fleet, name, tmp_path):
    spokes = new_fleet.spokes[:2]

    def bundle(*names, text):
        kind = {"apiVersion": "v1", "kind": "ConfigMap"}
        return yaml.safe_dump_all({**kind, "metadata": {"name": one}, "data": {"text": text}} for one in names).encode()

    def deploy(url):
        patch = {"target": {"name": "kept"}, "patch": {"data": {"more": "patched"}}}
        work = {"name": "web", "namespace": name, "create_namespace": True, "url": url, "patches": [patch]}
        run = run_fleet("deploy", new_fleet.inventory(spokes, hubspoke_works=[work]), tmp_path)
        assert TOKEN not in f"{run.output}{run.results}"
        return run

    def delivered(spoke):
        items = spoke.items(f"/api/v1/namespaces/{name}/configmaps")
        return {one["metadata"]["name"]: one["data"] for one in items if "text" in one["data"]}

    with FileServer(tmp_path, TOKEN) as server:
        server.pages["/web.yaml"] = bundle("kept", "dropped", text="first")
        assert deploy(server.source("/web.yaml")).failed == []
        assert len(server.requests) == 1
        assert [sorted(delivered(spoke)) for spoke in spokes] == [["dropped", "kept"]] * 2

        server.pages["/web.yaml"] = bundle("kept", text="{{ second }}")
        assert deploy(server.source("/web.yaml")).failed == []
        for spoke in spokes:
            assert delivered(spoke) == {"kept": {"text": "{{ second }}", "more": "patched"}}

        third = bundle("kept", text="third")
        server.pages = {
            "/good": third,
            "/login": b"<html>Sign in</html>",
            "/empty": b"",
            "/cut": Page(third, headers={"Content-Length": 999}),
        }
        urls = [server.source(path) for path in (*server.pages, "/missing")]
        urls += [server.source("/good", checksum="0" * 64), server.source("/good", token="wrong")]
        with ExitStack() as stack:
            logs = [stack.enter_context(one.recording()) for one in (new_fleet.hub, *spokes)]
            failed = deploy(urls)
    assert failed.failed == ["cluster1", "cluster2"]
    for cause in ("HTML page", "is empty", "connection broke", "HTTP 404", "HTTP 401", "not the one given"):
        assert cause in failed.output
    assert [write for log in logs for write in log.writes] == []
