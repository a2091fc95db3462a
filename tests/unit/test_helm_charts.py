"""Where charts come from, and what is said when they fail. With the real helm, and no cluster."""

import base64
import json
import os
import shutil
import subprocess
import tempfile

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Context
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.charts import Chart
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.cli import Helm
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.dependencies import satisfies
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.options import HELM
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.pull import Access, Pull
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.values import Values
from support import helms, registry
from support.file_server import FileServer
from support.registry import BASIC, PASSWORD, USERNAME
from support.sources import SECRET, Run, config_map, write

LOGIN = {"repo_username": USERNAME, "repo_password": PASSWORD}
both_helms = pytest.mark.parametrize("run", helms.MAJORS, indirect=True)


class HelmRun(Run):
    """Its helm notes its arguments and its environment."""

    def __init__(self, directory, major):
        super().__init__(directory)
        self.directory, self._program = directory, helms.directory(major) / "helm"
        self.log = directory / "bin" / "log"
        write(directory, {"bin/helm": f'#!/bin/sh\n(echo "$@"; env) >> {self.log}\nexec {self._program} "$@"\n'})
        (directory / "bin" / "helm").chmod(0o755)
        self.environ |= {"PATH": f"{directory / 'bin'}{os.pathsep}{os.defpath}", "TMPDIR": str(directory)}

    def helm(self, *arguments, **settings):
        """As the chart's author, with a home elsewhere."""
        with tempfile.TemporaryDirectory() as home:
            subprocess.run([self._program, *arguments], cwd=self.directory, env={"HOME": home, **settings}, check=True)

    def serve(self, server, *charts):
        self.helm("package", *charts, "-d", "repo")
        self.helm("repo", "index", "repo")
        server.pages = {f"/{path.name}": path.read_bytes() for path in (self.directory / "repo").iterdir()}

    def digest(self, reference):
        return Chart(validated(HELM, {"chart_ref": reference}), Context("task", self.paths, self.environ, None)).digest

    def files_with(self, *texts):
        files = (path for path in self.directory.rglob("*") if path.is_file())
        return [path for path in files if any(text.encode() in path.read_bytes() for text in texts)]


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    return HelmRun(tmp_path, getattr(request, "param", 4))


@pytest.fixture
def chart(tmp_path):
    data = "{values: {{ toJson .Values | quote }}, in: {{ .Release.Namespace }} }"
    files = {
        "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.2.3",
        "crds/a.yaml": config_map("from-crds"),
        "templates/a.yaml": config_map("{{ .Release.Name }}", data),
    }
    write(tmp_path / "web", files)
    return tmp_path / "web"


@pytest.fixture
def private_repository(tmp_path_factory):
    with FileServer(tmp_path_factory.mktemp("tls"), BASIC, "Basic") as server:
        yield server


def write_umbrella(directory, *dependencies):
    metadata = {"apiVersion": "v2", "name": "umbrella", "version": "1.0.0", "dependencies": dependencies}
    write(directory / "umbrella", {"Chart.yaml": json.dumps(metadata), "templates/own.yaml": config_map("own")})
    return directory / "umbrella"


def test_a_chart_gets_its_values_as_they_are(run, chart, tmp_path):
    values = {"a": "n", "b": "1e3", "c": 3, "d": True, "e": "é🙂\n---\nx", "f": [1.5]}
    write(tmp_path, {"more.yaml": "a: lost\ng: kept"})
    objects = run.objects(helm={"chart": "web", "values": values, "values_files": ["more.yaml"]})
    assert list(objects) == ["from-crds", "shop"]
    assert yaml.safe_load(objects["shop"]["data"]["values"]) == {**values, "g": "kept"}
    assert objects["shop"]["data"]["in"] == "store"
    other = run.objects(helm={"chart_ref": "web", "release_name": "own", "release_namespace": "apart"})
    assert other["own"]["metadata"]["namespace"] == "apart"


def test_no_option_is_a_flag(run, chart):
    assert "release name" in run.fault(helm={"chart": "web", "name": "--help"})
    assert "in quotes" in run.fault(helm={"chart": "web", "kube_version": 1.30})


@both_helms
def test_a_repository_chart_is_downloaded_once(run, chart):
    with FileServer() as server:
        run.serve(server, "web")
        for size in (1, 2):
            source = {"chart": "web", "repo": server.url, "version": "1.2.3", "values": {"size": size}}
            assert run.objects(helm=source)["shop"]["data"]["values"] == f'{{"size":{size}}}'
    assert [path for path, _ in server.requests] == ["/index.yaml", "/web-1.2.3.tgz"]
    assert "shop" in run.objects(helm="repo/web-1.2.3.tgz")


@both_helms
def test_an_added_repository_serves_with_its_own_login_and_lists_its_versions(run, chart, private_repository):
    server = private_repository
    run.serve(server, "web")
    login = [f"--username={USERNAME}", f"--password={PASSWORD}", f"--ca-file={server.ca_cert}"]
    run.helm("repo", "add", "own", server.url, *login, HOME=str(run.directory))
    assert "shop" in run.objects(helm="own/web")
    helm = Helm(run.environ, 60, "chart")
    assert Pull("web", server.url, "", Access(), "own").versions(helm) == ["1.2.3"]
    with FileServer() as public:
        public.pages = server.pages
        assert Pull("web", public.url, "", Access()).versions(helm) == ["1.2.3"]


@both_helms
def test_a_private_repository_leaves_no_trace_of_its_password(run, chart, private_repository):
    server = private_repository
    run.serve(server, "web")
    source = {"chart": "web", "repo": server.url, "repo_ca_cert": server.ca_cert}
    assert "shop" in run.objects(helm=source | LOGIN)
    assert "shop" in run.objects(helm={"chart": f"{server.url}/web-1.2.3.tgz", "repo_ca_cert": server.ca_cert} | LOGIN)
    assert "Check `repo_username`" in run.fault(helm=source)
    assert "Check `repo_username`" in run.fault(helm=source | LOGIN | {"repo_password": SECRET})
    assert "Check `repo_ca_cert`" in run.fault(helm={"chart": "web", "repo": server.url} | LOGIN)
    assert run.files_with("pull ") == [run.log]
    assert not run.files_with(PASSWORD, BASIC, SECRET)


@both_helms
def test_a_private_registry_leaves_no_trace_of_its_password(run, chart, tmp_path_factory):
    directory = tmp_path_factory.mktemp("registry")
    with registry.running(directory) as server:
        url, logins = f"oci://{server.host}/charts", directory / "logins.json"
        logins.write_text(json.dumps({"auths": {server.host: {"auth": BASIC}}}))
        run.helm("package", "web")
        run.helm("push", "web-1.2.3.tgz", url, f"--ca-file={server.ca_cert}", HELM_REGISTRY_CONFIG=str(logins))
        source = {"chart": f"{url}/web", "version": "1.2.3", "repo_ca_cert": server.ca_cert}
        assert "shop" in run.objects(helm=source | LOGIN)
        assert "shop" in run.objects(helm=source | LOGIN | {"chart": "web", "repo": url, "version": "1.x"})
        assert "Check `repo_username`" in run.fault(helm=source)
        assert "Check `repo_username`" in run.fault(helm=source | LOGIN | {"repo_password": SECRET})
        write_umbrella(run.directory, {"name": "web", "version": "^1.0", "repository": url})
        assert "shop" in run.objects(helm={"chart": "umbrella", "repo_ca_cert": server.ca_cert} | LOGIN)
    assert not run.files_with(PASSWORD, BASIC, SECRET)


def test_a_password_goes_to_its_own_host_only(run, chart, private_repository):
    with FileServer() as other:
        run.serve(other, "web")
        index = other.pages["/index.yaml"].replace(b"- web-1.2.3.tgz", f"- {other.url}/web-1.2.3.tgz".encode())
        private_repository.pages["/index.yaml"] = index
        access = {"repo_ca_cert": private_repository.ca_cert} | LOGIN
        assert "shop" in run.objects(helm={"chart": "web", "repo": private_repository.url} | access)
        urls = (other.url, private_repository.url)
        write_umbrella(
            run.directory,
            *({"name": "web", "alias": f"a{n}", "version": "1.2.3", "repository": url} for n, url in enumerate(urls)),
        )
        assert "on several hosts" in run.fault(helm={"chart": "umbrella"} | access)
    assert other.requests == [("/web-1.2.3.tgz", None)]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"repo": "https://charts.invalid", "repo_password": SECRET}, "give both"),
        ({"repo": "http://charts.invalid", "repo_username": "u", "repo_password": SECRET}, "unencrypted"),
        ({"repo": f"https://u:{SECRET}@charts.invalid"}, "Use `repo_username`"),
        ({"repo_ca_cert": "web/Chart.yaml"}, "no PEM certificate"),
        ({"chart": "absent"}, "does not exist"),
        ({"chart": "web/templates"}, "has no Chart.yaml"),
        ({"chart": "web/Chart.yaml"}, "not a whole chart archive"),
    ],
)
def test_bad_options_are_refused_before_helm_starts(run, chart, source, cause):
    assert cause in run.fault(helm={"chart": "web"} | source)
    assert not run.log.exists()


@both_helms
def test_missing_dependencies_are_fetched_outside_the_users_directory(run, chart, tmp_path):
    write(tmp_path / "near", {"Chart.yaml": "{apiVersion: v2, name: near, version: 2.0.0}"})
    write(tmp_path / "near", {"templates/a.yaml": config_map("near")})
    with FileServer() as server:
        run.serve(server, "web")
        umbrella = write_umbrella(
            tmp_path,
            {"name": "web", "version": "~1.2", "repository": server.url},
            {"name": "near", "version": "2.x", "repository": "file://../near"},
        )
        before = sorted(umbrella.rglob("*"))
        assert set(run.objects(helm="umbrella")) == {"own", "near", "shop", "from-crds"}
        assert sorted(umbrella.rglob("*")) == before
        fetched = run.digest("umbrella")
        run.helm("dependency", "update", "umbrella")
    assert run.digest("umbrella") == fetched, "building them oneself is no new release"


def test_the_digest_is_of_the_content_and_needs_no_helm(run, chart, tmp_path):
    write(chart, {".helmignore": "*.md\nci/\n"})
    first = run.digest("web")
    write(chart, {"NOTES.md": "ignored", "ci/values.yaml": "ignored", ".git/HEAD": "ignored"})
    shutil.copytree(chart, tmp_path / "elsewhere")
    shutil.rmtree(chart / ".git")
    run.helm("package", "web")
    assert [run.digest(one) for one in ("web", "elsewhere", "web-1.2.3.tgz")] == [first] * 3
    write(chart, {"templates/a.yaml": config_map("other")})
    assert run.digest("web") != first
    assert not run.log.exists()


def test_values_count_by_their_meaning():
    def digest(*files, **own):
        return Values(files, own).digest

    spellings = [
        b"a: {b: 1}\nc: x\n",
        b"\xef\xbb\xbf# note\r\nc: 'x'\r\na:\r\n  b: 1\r\n",
        b'{"a": {"b": 1}, "c": "x"}',
    ]
    assert {digest(one) for one in spellings} == {digest(b"", b"c: y", a={"b": 1}, c="x")}
    assert len({digest(one) for one in (b"a: 1", b"a: '1'", b"a: null", b"a: {}", b"")}) == 5


@pytest.mark.parametrize(
    ("constraint", "inside", "outside"),
    [
        ("1.2.3", "v1.2.3", "1.2.4"),
        ("1.2.x", "1.2.9", "1.3.0"),
        ("~1.2.3", "1.2.10", "1.3.0"),
        ("^1.2", "1.9.0", "2.0.0"),
        ("^0.2.3", "0.2.4", "0.3.0"),
        (">=1.2, <2", "1.10.0", "2.0.0"),
        ("1.0 - 1.4 || 3.x", "3.1.0", "1.5.0"),
        ("1.0.0-rc.2", "1.0.0-rc.2", "1.0.0-rc.10"),
    ],
)
def test_version_ranges(constraint, inside, outside):
    assert (satisfies(inside, constraint), satisfies(outside, constraint)) == (True, False)


JOINED = '(printf "%s:%s" .Values.user .Values.password)'
FAILURES = {
    '{{ fail (printf "too weak a password: %s" .Values.password) }}': "too weak a password: (hidden)",
    f'{{{{ fail (printf "cannot log in with %s" (b64enc {JOINED})) }}}}': "cannot log in with (hidden)",
    "{{ fail (.Values.password | upper | sha1sum) }}": "web/templates/b.yaml:1",
    '{{ fail (.Values.password | splitList "" | join " ") }}': "web/templates/b.yaml:1",
    '{{ required "Set auth.token, please." .Values.token }}': "Set auth.token, please.",
    "{{ .Values.absent.deeper }}": "nil pointer evaluating interface {}.deeper",
    f"{{{{ range b64enc {JOINED} }}}}{{{{ end }}}}": "range can't iterate over (hidden)",
    f"{{{{ mustFromJson (b64enc {JOINED}) }}}}": "error calling mustFromJson",
    f'{{{{ tpl (printf "{{{{ %s }}}}" (b32enc {JOINED} | trimAll "=")) . }}}}': "error calling tpl",
    f"{{{{ b64enc {JOINED} }}}}: [": "YAML parse error on web/templates/b.yaml",
    f'a: *{{{{ b32enc {JOINED} | trimAll "=" }}}}': "unknown anchor",
}


@both_helms
@pytest.mark.parametrize(("template", "cause"), FAILURES.items())
def test_a_failed_render_says_where_and_why_without_values(run, chart, tmp_path, template, cause):
    write(tmp_path, {"web/templates/b.yaml": template, "v.yaml": f"password: {SECRET}"})
    fault = run.fault(helm={"chart": "web", "values": {"user": "admin"}, "values_files": "v.yaml"})
    assert cause in fault
    assert "web/templates/b.yaml" in fault
    joined = f"admin:{SECRET}".encode()
    spellings = [base64.b64encode(joined).decode()[:16], base64.b32encode(joined).decode()[:16], "s 3 c r"]
    assert not [one for one in spellings if one in fault]
    assert run.files_with(SECRET) == [tmp_path / "v.yaml"]


@both_helms
def test_values_that_break_the_schema_are_named_but_not_shown(run, chart):
    schema = {"properties": {"auth": {"properties": {"password": {"pattern": "^[0-9]+$"}}}}}
    write(chart, {"values.schema.json": json.dumps(schema)})
    fault = run.fault(helm={"chart": "web", "values": {"auth": {"password": SECRET}}})
    assert "at '/auth/password'" in fault
    assert "does not match pattern '^[0-9]+$'" in fault
