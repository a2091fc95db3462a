"""The event sources against real servers, and the rulebooks under the real ansible-rulebook."""

import asyncio
import hashlib
import json
import os
import runpy
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from support.ansible import COLLECTIONS, PROGRAMS, clean_environment
from support.git_server import GitRepository
from support.proxy import Answer, FaultProxy, Reset, self_signed
from support.site import Site, ok
from support.waiting import eventually

SOURCES = COLLECTIONS / "ansible_collections/hubspoke/k8s/extensions/eda/plugins/event_source"
TOKEN = "token-for-the-files"


class Source:
    """Runs a source as ansible-rulebook does. Its loop turns only inside `take`."""

    def __init__(self, kind, **arguments):
        self.runner, self.queue = asyncio.Runner(), asyncio.Queue()
        main = runpy.run_path(str(SOURCES / f"{kind}.py"))["main"]
        self.task = self.runner.get_loop().create_task(main(self.queue, {"settle": 0.2, **arguments}))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.runner.close()

    def take(self, seconds=20):
        with suppress(TimeoutError):
            event = self.runner.run(asyncio.wait_for(self.queue.get(), seconds))
            return event["hubspoke"]["reason"], event["meta"]["hosts"]
        return self.task.result() if self.task.done() else None


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path, "").encode()
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        code = 304 if self.headers["If-None-Match"] == etag else 200 if body else 404
        code = code if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401
        self.server.codes.append(code)
        self.send_response_only(code)
        if self.path != "/untagged":
            self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(body) if code == 200 else 0))
        self.end_headers()
        self.wfile.write(body if code == 200 else b"")


@pytest.fixture
def web(tmp_path):
    certificate, key = self_signed(tmp_path, "web")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.files, server.codes = {}, []
        base = f"https://127.0.0.1:{server.server_port}"
        server.entry = lambda path: {"url": base + path, "token": TOKEN, "ca_cert": certificate}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def inventory(tmp_path, monkeypatch):
    for variable, value in clean_environment(tmp_path).items():
        monkeypatch.setenv(variable, value)
    (tmp_path / "hosts.ini").write_text("[spokes:children]\nprod\n[prod]\ncluster1\ncluster2\n")
    return str(tmp_path / "hosts.ini")


def test_works_source_reports_intent_and_ignores_passes_and_strangers(site, inventory):
    with Source("works", hub=site.hub.options, inventory=inventory) as source:
        assert source.take() == ("resync", ["spokes"])
        for number in range(3):
            site.put_work("one", [site.config_map("one", number=str(number))])
        assert source.take() == ("works", ["cluster1"])
        ok(site.apply())
        assert source.take(0.6) is None
        site.delete_work("one")
        assert source.take() == ("works", ["cluster1"])
        ok(site.apply(wait="applied"))
        assert site.work("one") is None
        assert source.take(0.6) is None

        for namespace in ("all", "prod"):
            site.hub.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            Site(site.hub, site.spoke, site.namespace, namespace).put_work("stray", [site.config_map("stray")])
        site.put_work("two", [site.config_map("two")])
        assert source.take() == ("works", ["cluster1"])


@pytest.mark.parametrize(
    "fault",
    [Reset(), Answer(410), Answer(200, {"type": "ERROR", "object": {"code": 410}})],
    ids=["reset", "410", "410-in-the-stream"],
)
def test_works_source_catches_up_after_a_broken_watch(site, inventory, tmp_path, fault):
    site.put_work("missed", [site.config_map("missed")])
    broken = threading.Event()

    def break_first_watch(request):
        if "watch" not in request.query or broken.is_set():
            return None
        broken.wait(20)
        return fault

    with (
        FaultProxy(site.hub, tmp_path, break_first_watch) as proxy,
        Source("works", hub=proxy.options, inventory=inventory, settle=0.5) as source,
    ):
        assert source.take()[0] == "resync"
        site.delete_work("missed")
        broken.set()
        assert source.take() == ("works", ["cluster1"])
        site.put_work("later", [site.config_map("later")])
        assert source.take() == ("works", ["cluster1"])


def test_works_source_outlives_a_restart_of_the_hub(site, inventory):
    with Source("works", hub=site.hub.options, inventory=inventory) as source:
        assert source.take()[0] == "resync"
        site.hub.stop()
        site.hub.start()
        site.put_work("later", [site.config_map("later")])
        assert source.take() == ("works", ["cluster1"])


def test_urls_source_reports_only_new_content(web, caplog):
    web.files |= {"/tagged": "a: 1", "/untagged": "b: 1"}
    urls = [web.entry("/tagged") | {"clusters": "cluster1"}, web.entry("/untagged") | {"clusters": "prod:!cluster1"}]
    with Source("urls", urls=urls, interval=0.05, settle=0.5) as source:
        assert [source.take(), source.take()] == [("resync", ["cluster1"]), ("resync", ["prod:!cluster1"])]
        del web.files["/untagged"]
        assert source.take(0.8) is None
        web.files |= {"/tagged": "a: 2", "/untagged": "b: 1"}
        assert source.take() == ("urls", ["cluster1"])
        web.files["/untagged"] = "b: 2"
        assert source.take() == ("urls", ["prod:!cluster1"])
    assert 304 in web.codes
    assert "404" in caplog.text
    assert TOKEN not in caplog.text


def test_urls_source_sends_headers(web):
    web.files["/a"] = "one"
    entry = web.entry("/a") | {"token": None, "headers": {"Authorization": f"Bearer {TOKEN}"}}
    with Source("urls", urls=[entry]) as source:
        assert source.take() == ("resync", ["spokes"])
        assert eventually(lambda: web.codes) == [200]


def test_resync_repeats(web):
    with Source("urls", urls=[web.entry("/missing")], resync=0.1) as source:
        assert [source.take(), source.take()] == [("resync", ["spokes"])] * 2


def test_an_interval_of_zero_is_refused(web):
    with Source("urls", urls=[web.entry("/a")], interval=0) as source, pytest.raises(InputError, match="interval"):
        source.take(0.2)


@contextmanager
def rulebook(name, home, inventory, **variables):
    """Yields a function that lists the hosts of each finished run."""
    if not shutil.which("java"):
        pytest.skip("ansible-rulebook needs Java")
    (home / "inventory.json").write_text(json.dumps(inventory, default=str))
    (home / "vars.json").write_text(json.dumps(variables, default=str))
    environment = clean_environment(home) | {"ANSIBLE_INVENTORY": "inventory.json", "PYTHONUNBUFFERED": "1"}
    command = [PROGRAMS / "ansible-rulebook", "--rulebook", f"hubspoke.k8s.{name}", "--vars", "vars.json"]
    command.append("--print-events")
    log = home / "log"

    def runs():
        assert process.poll() is None
        recaps = (text.partition("PLAY [")[0] for text in log.read_text().split("PLAY RECAP")[1:])
        return [[line.split()[0] for line in recap.splitlines() if "failed=0" in line] for recap in recaps]

    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield runs
    finally:
        process.kill()
        process.wait()
        print(log.read_text())
    assert TOKEN not in log.read_text()


def test_a_work_applied_to_the_hub_reaches_only_its_spoke(site, fleet, tmp_path, capsys):
    ok(Site(fleet.hub, fleet.spokes[1], site.namespace, "cluster2").call("managed_cluster"))
    desired = site.config_map("delivered")
    work = {
        "apiVersion": "work.open-cluster-management.io/v1",
        "kind": "ManifestWork",
        "metadata": {"name": "delivered", "namespace": "cluster1"},
        "spec": {"workload": {"manifests": [desired]}},
    }
    with rulebook("reconcile", tmp_path, fleet.inventory(fleet.spokes[:2]), hubspoke_hub=fleet.hub.options) as runs:
        eventually(lambda: runs() == [["cluster1", "cluster2"]], 90)
        time.sleep(1)  # the run ends a moment after its recap
        fleet.hub.kubectl("apply", "-f", "-", stdin=json.dumps(work))
        applied = time.monotonic()
        eventually(lambda: site.live(desired), 60)
        with capsys.disabled():
            print(f"\nFrom kubectl apply to the spoke: {time.monotonic() - applied:.1f} s")
        eventually(lambda: runs() == [["cluster1", "cluster2"], ["cluster1"]])


def test_changes_during_a_run_become_one_event(site, fleet, tmp_path):
    released = threading.Event()

    def hold(request):
        released.wait(10)

    with FaultProxy(site.spoke, tmp_path, hold) as proxy:
        inventory = fleet.inventory([site.spoke])
        inventory["spokes"]["hosts"]["cluster1"] = {"hubspoke_spoke": proxy.options}
        with rulebook("reconcile", tmp_path, inventory, hubspoke_hub=fleet.hub.options) as runs:
            eventually(lambda: proxy.requests, 60)
            for name in ("first", "second"):
                site.put_work(name, [site.config_map(name)])
                time.sleep(0.8)  # longer than a burst
            released.set()
            eventually(lambda: len(runs()) == 2)
    assert site.live(site.config_map("second"))
    assert (tmp_path / "log").read_text().count("[received event]") == 2


def test_a_new_tag_and_a_changed_url_are_deployed(site, fleet, web, tmp_path, monkeypatch):
    tools = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)
    monkeypatch.setenv("PATH", str(tools["helm"].parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shop = GitRepository(tmp_path / "shop")
    kustomization = {"helmCharts": [{"name": "app", "releaseName": "app"}]}

    def release(version):
        pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "app"}}
        pod["template"] = {"spec": {"containers": [{"name": version, "image": "nginx"}]}}
        files = {"Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0"}, "values.yaml": {}}
        files = {f"charts/app/{name}": one for name, one in (files | {"templates/a.yaml": pod}).items()}
        files["kustomization.yaml"] = kustomization
        shop.commit({name: json.dumps(one) for name, one in files.items()}, f"{version}.0.0")

    def delivered():
        pods = site.spoke.get(f"/api/v1/namespaces/{site.namespace}/podtemplates")["items"]
        return [(one["name"], one["image"]) for pod in pods for one in pod["template"]["spec"]["containers"]]

    release("v1")
    location = shop.location(semver=">=1")
    work = {"name": "app", "namespace": site.namespace, "kustomize": location | {"enable_helm": True}}
    work["images"] = [{"name": "nginx", "new_tag": "1.27"}]
    old, new = site.config_map("old"), site.config_map("new")
    web.files["/app"] = json.dumps(old)
    inventory = fleet.inventory(fleet.spokes[:1], hubspoke_works=[work, {"name": "web", "url": [web.entry("/app")]}])
    inventory["spokes"]["hosts"]["left-out"] = {"hubspoke_works": []}
    urls = [one | {"clusters": "cluster1"} for one in (location, web.entry("/app"))]
    with rulebook("deploy", tmp_path, inventory, hubspoke_urls=urls, hubspoke_interval=0.2) as runs:
        eventually(lambda: delivered() == [("v1", "nginx:1.27")] and site.live(old), 60)
        release("v2")
        eventually(lambda: runs() == [["cluster1"]] * 2, 60)
        assert delivered() == [("v2", "nginx:1.27")]
        web.files["/app"] = json.dumps(new)
        eventually(lambda: runs() == [["cluster1"]] * 3, 60)
        assert (bool(site.live(new)), site.live(old)) == (True, None)
    assert "left-out" not in (tmp_path / "log").read_text()
