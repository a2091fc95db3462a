"""Artifacts and charts from a real registry, as flux, oras and helm push them and cosign signs them."""

import json
import os
import shutil
import socket

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Context
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.charts import Chart
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.options import HELM
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.pins import Lock
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories import oci, oras, progress
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories.model import Repository
from support import registry
from support.file_server import FileServer
from support.registry import BASIC, PASSWORD, USERNAME
from support.runs import begin_run
from support.sources import SECRET, Run, config_map, write

LOGIN = {"repo_username": USERNAME, "repo_password": PASSWORD}
UNDER_A_TAG = "--new-bundle-format=false"


class FirstPins(Lock):
    """It holds each source to its first pin, as a lock file would."""

    is_enforced = True

    def __init__(self):
        super().__init__()
        self.first, self.listings = {}, {}

    def pin(self, source, resolve, versions=tuple):
        self.listings[source.chart] = versions
        return self.first.get(source) or self.first.setdefault(source, resolve())


class RegistryRun(Run):
    """Its programs note their arguments and their environment."""

    def __init__(self, directory, server):
        super().__init__(directory)
        self.directory, self.log, self.repositories = directory, directory / "bin/log", [server.entry()]
        for name in ("oras", "cosign", "helm"):
            self.script(name, f'(echo "run {name} $*"; env) >> {self.log}\nexec {registry.program(name)} "$@"')
        self.environ["PATH"] = f"{directory / 'bin'}{os.pathsep}{os.defpath}"

    def script(self, name, text):
        write(self.directory, {f"bin/{name}": f"#!/bin/sh\n{text}\n"})
        (self.directory / "bin" / name).chmod(0o755)

    def again(self, *, has_cache=True):
        begin_run(self.directory)
        self.log.write_text("")
        if not has_cache:
            shutil.rmtree(self.directory / ".cache/hubspoke")
        return self

    @property
    def calls(self):
        return [" ".join(line.split()[1:3]) for line in self.log.read_text().splitlines() if line.startswith("run ")]

    def chart(self, reference, **options):
        return Chart(validated(HELM, {"chart_ref": reference, **options}), self.context())

    def files_with(self, *texts):
        files = (path for path in self.directory.rglob("*") if os.path.isfile(path))
        return [path for path in files if any(text.encode() in path.read_bytes() for text in texts)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with registry.running(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def run(tmp_path, server):
    return RegistryRun(tmp_path, server)


def push(server, reference, name):
    write(server.home, {"a.yaml": config_map(name)})
    return server.push(reference, server.home, "a.yaml")


def write_chart(directory, shown, version="1.0.0", dependencies=()):
    metadata = {"apiVersion": "v2", "name": directory.name, "version": version, "dependencies": dependencies}
    write(directory, {"Chart.yaml": json.dumps(metadata), "templates/a.yaml": config_map(shown)})
    return directory


def serve_chart(server, files, shown, version):
    """Add a version of the chart `web` to a chart repository."""
    directory = server.home / files.url.rpartition(":")[2]
    server.run("helm", "package", write_chart(directory / "web", shown, version), "-d", directory / "served")
    server.run("helm", "repo", "index", directory / "served")
    files.pages = {f"/{path.name}": path.read_bytes() for path in (directory / "served").iterdir()}


def test_what_flux_and_oras_push_is_read(run, server, tmp_path):
    write(tmp_path, {"deploy/a.yaml": config_map("a"), "deploy/b.yaml": config_map("b", "{text: '{{ 1 }}'}")})
    server.run(
        "flux", "push", "artifact", server.url("flux:latest"), f"--path={tmp_path}/deploy", "--source=a", "--revision=b"
    )
    directory = server.push("directory:1", tmp_path, "deploy")
    server.push("files:1", tmp_path, "deploy/a.yaml", "deploy/b.yaml")
    assert run.objects(src={"oci": server.url("flux")})["b"]["data"] == {"text": "{{ 1 }}"}
    assert list(run.objects(src={"oci": server.url("directory"), "ref": directory, "path": "deploy"})) == ["a", "b"]
    assert list(run.objects(src={"oci": server.url("files"), "ref": "1", "path": "deploy/b.yaml"})) == ["b"]
    assert not run.files_with(PASSWORD, BASIC)


def test_a_range_takes_the_highest_tag_and_an_unchanged_one_fetches_nothing(run, server):
    push(server, "range:1.2.0,2.0.0,1.11.0-rc.1,latest", "other")
    push(server, "range:1.10.0_build", "highest")
    source = {"oci": server.url("range"), "semver": "1.x"}
    assert list(run.objects(src=source)) == ["highest"]
    assert list(run.again().objects(src=source)) == ["highest"]
    assert run.calls == ["oras repo", "oras resolve"]
    assert "The highest is 2.0.0" in run.fault(src=source | {"semver": "3.x"})


def test_a_pin_outlasts_its_tag_and_needs_no_request(run, server):
    run.lock, source = FirstPins(), {"oci": server.url("moved")}
    push(server, "moved:latest", "first")
    run.objects(src=source)
    push(server, "moved:latest", "second")
    assert (list(run.again().objects(src=source)), run.calls) == (["first"], [])
    assert list(run.again(has_cache=False).objects(src=source)) == ["first"]


def test_faults_name_their_remedy(run, server, monkeypatch):
    push(server, "faults:latest", "a")
    source = {"oci": server.url("faults")}
    assert "Check the URL, and the tag" in run.fault(src=source | {"ref": "absent"})
    assert "belongs in `semver`" in run.fault(src=source | {"ref": "^1"})
    assert "without a tag" in run.fault(src={"oci": server.url("faults:latest")})
    server.run("oras", "push", f"{server.host}/faults:empty")
    assert "neither a .tar.gz archive nor a named file" in run.fault(src=source | {"ref": "empty"})
    monkeypatch.setattr(oras, "MAX_DOWNLOAD_BYTES", 10)
    assert "Push less" in run.fault(src=source)
    for change, remedy in [({"password": SECRET}, "Check `username`"), ({"ca_cert": None}, "Check `ca_cert`")]:
        run.repositories = [server.entry(**change)]
        assert remedy in run.fault(src=source)
    run.repositories = [server.entry(url=server.url("fault")), {"url": server.url(""), "ca_cert": server.ca_cert}]
    assert "Check `username`" in run.fault(src=source), "a login is for its own entry"


@pytest.mark.parametrize("file", [".docker/config.json", ".config/helm/registry/config.json", "helper"])
def test_the_users_own_login_serves(run, server, tmp_path, file):
    push(server, "own:latest", "a")
    run.repositories = [server.entry(username=None, password=None)]
    if file == "helper":
        run.script("docker-credential-own", f"echo '{json.dumps({'Username': USERNAME, 'Secret': PASSWORD})}'")
        write(tmp_path, {".docker/config.json": json.dumps({"credHelpers": {server.host: "own"}})})
    else:
        write(tmp_path, {file: (server.home / ".docker/config.json").read_text()})
    assert list(run.objects(src={"oci": server.url("own")})) == ["a"]


def test_plain_http_must_be_asked_for(run, tmp_path_factory):
    with registry.running(tmp_path_factory.mktemp("plain"), has_tls=False) as plain:
        plain.run(
            "helm",
            "push",
            "--plain-http",
            plain.run("helm", "package", write_chart(plain.home / "web", "a")).split()[-1],
            plain.url(""),
        )
        url = plain.url("web").replace("127.0.0.1", "localhost")
        run.repositories = [plain.entry(url=url)]
        assert "Set `plain_http`" in run.fault(helm=url)
        run.repositories = [plain.entry(url=url, plain_http=True)]
        assert list(run.objects(helm=url)) == ["a"]
        (run.directory / "bin/oras").unlink()
        assert list(run.again().objects(helm=url)) == ["a"]


def test_a_layer_may_be_no_larger_than_its_manifest_says(run, server):
    digest = push(server, "understated:true", "a")
    manifest = json.loads(server.run("oras", "manifest", "fetch", f"{server.host}/understated@{digest}"))
    manifest["layers"][0]["size"] = 5
    write(server.home, {"manifest.json": json.dumps(manifest)})
    server.run("oras", "manifest", "push", f"{server.host}/understated:latest", "manifest.json")
    assert "over its limit of 5 bytes" in run.fault(src={"oci": server.url("understated")})


def test_a_silent_registry_shows_progress_until_the_timeout(run, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_SECONDS", 0.05)
    lines = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"oci://127.0.0.1:{silent.getsockname()[1]}/shop"
        context = Context("task", run.paths, run.environ, None, progress=lines.append)
        with pytest.raises(InputError, match="Raise `timeout`"):
            oci.OciRemote(context, url, Repository(), 0.4).versions()
    assert url in lines[0]


@pytest.mark.parametrize("flags", [[], [UNDER_A_TAG]], ids=["bundle", "tag"])
def test_only_what_a_key_signed_is_read_cached_or_not(run, server, flags):
    name, run.lock = f"signed{len(flags)}", FirstPins()
    digest, source = push(server, f"{name}:latest", "a"), {"oci": server.url(name)}
    run.objects(src=source)
    run.repositories = [server.entry(cosign_keys=[server.key("other"), server.key("ours")])]
    assert "has no signature" in run.again().fault(src=source)
    server.sign(f"{name}@{digest}", "ours", *flags)
    assert list(run.again().objects(src=source)) == ["a"]
    assert not run.files_with(PASSWORD, BASIC)
    assert (list(run.again().objects(src=source)), run.calls) == (["a"], [])
    run.repositories = [server.entry(cosign_keys=[server.key("other")])]
    assert "signed by none of `cosign_keys`" in run.again().fault(src=source)


def test_neither_anothers_signature_nor_an_attestation_counts(run, server):
    signed, unsigned = push(server, "copied:signed", "a"), push(server, "copied:latest", "b")
    server.sign(f"copied@{signed}", "ours", UNDER_A_TAG)
    server.run(
        "oras",
        "tag",
        *(f"{start}{one.replace(':', '-')}.sig" for start, one in [(f"{server.host}/copied:", signed), ("", unsigned)]),
    )
    write(server.home, {"scan.json": "{}"})
    server.sign(f"copied@{unsigned}", "ours", "--predicate=scan.json", command="attest")
    run.repositories, source = [server.entry(cosign_keys=[server.key("ours")])], {"oci": server.url("copied")}
    assert "has no signature" in run.fault(src=source)

    server.sign(f"copied@{signed}", "ours")
    attached = json.loads(server.run("oras", "discover", "--format=json", f"{server.host}/copied@{signed}"))
    reference = (attached.get("referrers") or attached["manifests"])[0]["reference"]
    (layer,) = json.loads(server.run("oras", "manifest", "fetch", reference))["layers"]
    server.run("oras", "blob", "fetch", "--output=bundle", f"{server.host}/copied@{layer['digest']}")
    kind = layer["mediaType"]
    server.run("oras", "attach", f"--artifact-type={kind}", f"{server.host}/copied@{unsigned}", f"bundle:{kind}")
    assert "signed by none" in run.again().fault(src=source)


def test_a_chart_in_a_registry_is_pinned_by_digest(run, server, tmp_path):
    run.lock, url = FirstPins(), server.url("pinned/web")
    server.push_chart(write_chart(tmp_path / "web", "first", "1.0.0+a"), "pinned")
    digest, own = server.digest("pinned/web:1.0.0_a"), run.chart("web")
    charts = [
        run.chart("web", repo=server.url("pinned/"), version="1.x"),
        run.chart(f"{url}:1.0.0_a"),
        run.chart(f"{url}@{digest}"),
        run.chart({"oci": url, "semver": "1.x"}),
    ]
    assert {(one.digest, *(pin.revision for pin in one.pins)) for one in charts} == {(own.digest, digest)}
    assert charts[0].pins[0].version == "1.0.0+a"
    for version in ("1.0.0+a", "1.1.0"):
        server.push_chart(write_chart(tmp_path / "web", "second", version), "pinned")
    source = {"chart": url, "version": "1.x"}
    assert list(run.again().objects(helm=source)) == ["first"]
    assert set(run.calls) <= {"helm template", "helm version"}
    assert list(run.again(has_cache=False).objects(helm=source)) == ["first"]
    assert sorted(run.lock.listings["web"]()) == ["1.0.0+a", "1.1.0"]


def test_a_chart_and_a_dependency_need_their_signature(run, server, tmp_path):
    server.push_chart(write_chart(tmp_path / "web", "a"), "verified")
    dependency = {"name": "web", "version": "1.x", "repository": server.url("verified")}
    write_chart(tmp_path / "umbrella", "own", dependencies=[dependency])
    run.repositories = [server.entry(cosign_keys=[server.key("ours")])]
    for chart in (server.url("verified/web"), "umbrella"):
        assert "has no signature" in run.fault(helm=chart)
    assert "helm template" not in run.calls
    assert "only a chart in a registry" in run.fault(helm={"chart": "web", "repo": f"https://{server.host}"})
    run.repositories = [{"url": f"https://{server.host}", "cosign_keys": [server.key("ours")]}]
    own_login = {"chart": server.url("verified/web"), "repo_ca_cert": server.ca_cert} | LOGIN
    assert "has no signature" in run.fault(helm=own_login)
    server.sign("verified/web:1.0.0", "ours")
    assert list(run.again().objects(helm=own_login)) == ["a"]


def test_a_checkout_is_not_passed_over_for_a_chart(run, server):
    run.repositories = [{"url": server.url("charts/web"), "checkout": "."}]
    assert "stands for a location" in run.fault(helm=server.url("charts/web"))


def test_a_chart_in_a_repository_is_pinned_by_checksum(run, server, tmp_path, tmp_path_factory):
    with FileServer(tmp_path_factory.mktemp("tls"), BASIC, "Basic") as files:
        run.lock, run.repositories = FirstPins(), [server.entry(url=files.url, ca_cert=files.ca_cert)]
        serve_chart(server, files, "first", "1.0.0")
        write_chart(
            tmp_path / "umbrella", "own", dependencies=[{"name": "web", "version": "1.x", "repository": files.url}]
        )
        (pin,) = run.chart("umbrella").pins
        assert len({run.chart(f"{files.url}/web-1.0.0.tgz?id={number}").pins[0].source for number in "12"}) == 2
        serve_chart(server, files, "newer", "1.1.0")
        source = {"chart": "web", "repo": files.url, "version": "1.x"}
        assert list(run.again(has_cache=False).objects(helm=source)) == ["first"]
        assert sorted(run.lock.listings["web"]()) == ["1.0.0", "1.1.0"]
        serve_chart(server, files, "pushed-again", "1.0.0")
        files.requests.clear()
        assert (set(run.again().objects(helm="umbrella")), files.requests) == ({"own", "first"}, [])
        assert f"is locked at {pin.revision}" in run.again(has_cache=False).fault(helm=source)
    assert not run.files_with(PASSWORD, BASIC)


def test_a_chart_from_a_repository_is_data(run, server, tmp_path):
    tree, location = tmp_path / "tree", {"git": "https://git.example.com/charts.git", "path": "web"}
    run.repositories = [{"url": location["git"], "checkout": str(tree)}]
    write_chart(tmp_path / "outside", SECRET)
    write_chart(tree / "near", "near")

    def depend(name, repository):
        write_chart(tree / "web", "own", dependencies=[{"name": name, "version": "1.x", "repository": repository}])

    depend("near", "file://../near")
    assert set(run.objects(helm={"chart": location})) == {"own", "near"}
    for link, target in {"templates/b.yaml": "templates/a.yaml", "files": "", ".helmignore": "Chart.yaml"}.items():
        (tree / "web" / link).symlink_to(tmp_path / "outside" / target)
        assert "no file inside the repository" in run.fault(helm={"chart": location})
        (tree / "web" / link).unlink()
    for path in ("../../outside", tmp_path / "outside"):
        depend("outside", f"file://{path}")
        assert "no file inside the repository" in run.fault(helm={"chart": location})
    with FileServer() as files:
        depend("web", files.url.replace("http", "plugin"))
        assert "a plugin of Helm's" in run.fault(helm={"chart": location})
        serve_chart(server, files, "far", "1.0.0")
        depend("web", files.url)
        assert "a host that the chart names" in run.fault(helm={"chart": location} | LOGIN)
        assert "far" in run.objects(helm={"chart": location, "repo": f"https://{server.host}"} | LOGIN)
    assert {authorization for _, authorization in files.requests} == {None}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"chart": ["web"]}, "must be a path, a URL"),
        ({"chart": {"path": "web"}}, "must be a path, a URL"),
        ({"chart": {"oci": "oci://127.0.0.1/web"}, "version": "1.0.0"}, "does not apply to a location"),
        ({"chart": "oci://127.0.0.1/web:1.0.0", "version": "2.0.0"}, "Give only one"),
        ({"chart": "oci://web"}, "oci://HOST/NAME"),
    ],
)
def test_a_bad_chart_ref_starts_no_program(run, source, cause):
    assert cause in run.fault(helm=source)
    assert not run.log.exists()
