"""URLs, Kustomize and patches, against a local web server and the real programs."""

import gzip
import hashlib
import os
import time

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest import download
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.limits import MAX_BYTES
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from support.file_server import FileServer, Page
from support.sources import SECRET, Run, config_map, write

GZIP = {"Content-Encoding": "gzip"}


FILE = config_map("one", "{text: '{{ untouched }}'}").encode()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_PAUSES", (0, 0))
    return Run(tmp_path)


@pytest.fixture
def programs(run):
    found = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)
    run.environ["KUBEBUILDER_ASSETS"] = str(found["helm"].parent)
    return found


@pytest.fixture
def server(tmp_path):
    with FileServer(tmp_path, SECRET) as made:
        yield made


@pytest.fixture
def plain_server():
    with FileServer() as made:
        yield made


def test_a_url_is_fetched_once_and_each_checksum_is_verified(run, server):
    server.pages["/a"] = FILE
    assert "not the one given" in run.fault(url=server.source("/a", checksum="0" * 64))
    right = server.source("/a", checksum=f"sha256:{hashlib.sha256(FILE).hexdigest()}")
    assert run.objects(url=[right])["one"]["data"] == {"text": "{{ untouched }}"}
    assert len(server.requests) == 1


def test_headers_go_to_their_own_origin_only(run):
    """As GitHub serves a private release's asset."""
    headers = {"Accept": "application/octet-stream", "Private-Token": SECRET, "X-Version": 3}
    with FileServer() as storage, FileServer(token=SECRET) as api:
        api.pages["/latest"] = Page(status=302, headers={"Location": "/assets/1"})
        api.pages["/assets/1"] = Page(status=302, headers={"Location": f"{storage.url}/signed"})
        storage.pages["/signed"] = FILE
        assert run.objects(url=api.source("/latest", headers=headers))["one"]
        assert [[one[name] for name in headers] for one in api.headers] == [[*map(str, headers.values())]] * 2
        assert not {*headers, "Authorization"} & set(storage.headers[0])
        run.objects(url=api.source("/latest", headers={"Accept": "text/plain"}))
        assert len(storage.requests) == 2


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"X-Key": f"{SECRET}\r\nHost: other"}, "one line of ASCII"),
        ({"X-Key": f"{SECRET}é"}, "one line of ASCII"),
        ({"X-Key": None}, "one line of ASCII"),
        ({"X-Key": [SECRET]}, "one line of ASCII"),
        ({f"X-Key:{SECRET}": None}, "invalid name"),
        ({"HOST": SECRET}, "cannot set HOST"),
        ({"Range": "bytes=0-9"}, "cannot set Range"),
        ({"X-Key": SECRET, "x-key": SECRET}, "cannot set x-key"),
        ({"authorization": SECRET}, "Give only one"),
        (f"X-Key: {SECRET}", "headers"),
        ([f"X-Key: {SECRET}"], "headers"),
    ],
)
def test_a_bad_header_is_refused_unsent_and_unquoted(run, server, headers, cause):
    assert cause in run.fault(url=server.source("/a", headers=headers))
    assert not server.requests


def test_headers_count_as_credentials_over_plain_http(run, plain_server, monkeypatch):
    monkeypatch.setattr(download, "_is_loopback", lambda host: False)
    assert "unencrypted" in run.fault(url=plain_server.source("/a", headers={"X-Key": SECRET}))
    assert not plain_server.requests


@pytest.mark.parametrize(
    ("page", "cause", "attempts"),
    [
        (Page(FILE, 403), "HTTP 403", 1),
        (Page(FILE, 206), "HTTP 206", 1),
        (Page(FILE, 503), "HTTP 503", 3),
        (Page(b"\n<!DOCTYPE html><p>Sign in"), "HTML page", 1),
        (Page(b" \n"), "empty", 1),
        (Page(b"# nothing\n"), "holds no manifests", 1),
        (Page(FILE, headers={"Content-Length": 999}), "connection broke", 3),
        (Page(b"ff\r\n" + FILE, headers={"Content-Length": None, "Transfer-Encoding": "chunked"}), "broke", 3),
        (Page(FILE, headers={"Content-Length": None}), "gives no length", 1),
        (Page(gzip.compress(FILE)[:-9], headers=GZIP), "truncated", 3),
        (Page(gzip.compress(bytes(MAX_BYTES + 1), 1), headers=GZIP), "larger than the limit", 1),
        (Page(headers={"Content-Length": MAX_BYTES + 1}), "larger than the limit", 1),
        (Page(status=302, headers={"Location": "/a"}), "redirects more than", 6),
    ],
)
def test_a_bad_answer_is_a_fault(run, server, page, cause, attempts):
    server.pages["/a"] = page
    assert cause in run.fault(url=server.source(f"/a?key={SECRET}"))
    assert len(server.requests) == attempts


def test_a_passing_failure_is_retried_and_an_etag_is_honoured(run, server):
    server.pages["/a"] = [Page(status=502), *[Page(gzip.compress(FILE), headers={**GZIP, "ETag": '"1"'})] * 2]
    source = download.UrlSource(**server.source("/a"))
    assert download.download(source, {}) == download.Download(FILE, '"1"')
    assert download.download(source, {}, '"1"') is None


def test_a_trickle_ends_at_the_deadline(run, server):
    server.pages["/a"], start = Page(FILE, pause=0.1), time.monotonic()
    assert "within 0.4 s" in run.fault(url=server.source("/a", timeout=0.4))
    assert time.monotonic() - start < 3


def test_an_unknown_authority_is_refused(run, server):
    assert "not trusted" in run.fault(url=server.source("/a", ca_cert=""))


def test_the_token_follows_a_redirect_only_within_its_origin(run, plain_server):
    with FileServer(token=SECRET) as first:
        first.pages["/a"] = Page(status=302, headers={"Location": "/b"})
        first.pages["/b"] = Page(status=307, headers={"Location": plain_server.url + "/c"})
        plain_server.pages["/c"] = FILE
        assert "one" in run.objects(url=first.source("/a"))
    assert plain_server.requests == [("/c", None)]


def test_https_is_never_downgraded(run, server, plain_server):
    server.pages["/a"] = Page(status=302, headers={"Location": plain_server.url})
    assert "plain http" in run.fault(url=server.source("/a"))
    assert plain_server.requests == []


def test_a_token_goes_over_plain_http_only_on_request(run, plain_server):
    run.environ["http_proxy"] = plain_server.url
    url = "http://files.invalid/a"
    plain_server.pages[url] = FILE
    assert "unencrypted" in run.fault(url={"url": url, "token": SECRET})
    assert "unencrypted" in run.fault(url=f"http://me:{SECRET}@files.invalid/a")
    assert "one" in run.objects(url={"url": url, "token": SECRET, "allow_http_token": True})
    assert plain_server.requests == [(url, f"Bearer {SECRET}")]


@pytest.mark.usefixtures("programs")
def test_an_overlay_is_built_and_an_edit_of_its_base_is_noticed(run, tmp_path):
    write(tmp_path, {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": config_map("a")})
    write(tmp_path, {"-prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-"})
    assert list(run.objects(kustomize="-prod")) == ["prod-a"]
    write(tmp_path, {"base/a.yaml": config_map("b")})
    assert list(run.objects(kustomize=[{"path": "-prod"}])) == ["prod-b"]


def test_kubectl_stands_in_for_kustomize(run, programs, tmp_path):
    write(tmp_path, {"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": config_map("a")})
    run.environ = {"PATH": str(tmp_path)}
    assert "kustomize or kubectl is not on" in run.fault(kustomize="base")
    (tmp_path / "kubectl").symlink_to(programs["kubectl"])
    assert list(run.objects(kustomize="base")) == ["a"]


@pytest.mark.usefixtures("programs")
@pytest.mark.parametrize(
    "text", [f"secretGenerator: [{{name: a, literals: [{SECRET}]}}]", f"patches: [{{patch: 'data: {SECRET}'}}]"]
)
def test_a_kustomize_failure_quotes_no_value(run, tmp_path, text):
    write(tmp_path, {"base/kustomization.yaml": text})
    assert "kustomize failed" in run.fault(kustomize="base")


def test_a_program_that_hangs_is_ended(run, tmp_path):
    write(tmp_path, {"kustomize": "#!/bin/sh\n/bin/sleep 30"})
    (tmp_path / "kustomize").chmod(0o755)
    run.environ["PATH"] = str(tmp_path)
    assert "within 0.2 s" in run.fault(kustomize={"path": ".", "timeout": 0.2})


PAIR = config_map("a", f"{{old: {SECRET}}}", labels={"app": "web"}) + config_map("b", namespace="other")


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ({"kind": "ConfigMap", "group": ""}, "ab"),
        ({"api_version": "v1", "name": "b"}, "b"),
        ({"namespace": "store"}, "a"),
        ({"label_selector": "app in (web, db),!tier"}, "a"),
        ({"label_selector": "app!=web"}, "b"),
        ({"label_selector": {"app": "web"}}, "a"),
    ],
)
def test_a_patch_changes_only_its_targets(run, target, names):
    objects = run.objects(manifests=PAIR, patches=[{"target": target, "patch": {"data": {"new": "1"}}}])
    assert [name for name, one in objects.items() if "new" in one["data"]] == list(names)


def test_patches_apply_in_order_and_may_name_their_own_target(run):
    patches = [
        {"patch": {"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"old": None, "new": "1"}}},
        {"target": {"name": "a"}, "patch": "- {op: move, from: /data/new, path: /data/moved}"},
    ]
    assert run.objects(manifests=PAIR, patches=patches)["a"]["data"] == {"moved": "1"}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"target": {"name": "c"}, "patch": {"data": {"x": SECRET}}}, "no object matches name c"),
        ({"patch": {"data": {"x": SECRET}}}, "needs a `target`"),
        ({"target": {"name": "a"}, "patch": [{"op": "test", "path": "/data/old", "value": "x"}]}, "operation 1"),
        ({"target": {"name": "a"}, "patch": [{"op": "remove", "path": "/data/x/y"}]}, "operation 1"),
        ({"target": {"name": "a"}, "patch": [SECRET]}, "operation 1"),
        ({"target": {"name": "a"}, "patch": {"a": SECRET}, "type": "json"}, "list of operations"),
        ({"target": {"label_selector": "a=(b"}, "patch": {}}, "`label_selector` must"),
        ({"target": {"nme": "a"}, "patch": {}}, "Unsupported option"),
        (SECRET, "must be a dictionary"),
    ],
)
def test_a_bad_patch_is_a_fault(run, entry, cause):
    assert cause in run.fault(manifests=PAIR, patches=[entry])


def test_a_template_option_that_would_be_ignored_is_refused(run):
    assert "Unsupported option: trim_blocks" in run.fault(template={"path": "map.j2", "trim_blocks": False})
