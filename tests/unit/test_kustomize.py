"""Kustomizations with SOPS files, with charts, and from repositories, built by the real programs."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.decrypted import is_marked
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.pins import Lock
from support.charts import write_chart
from support.file_server import FileServer
from support.git_server import GitRepository
from support.sops import AgeKey
from support.sources import SECRET, Run, config_map, write
from support.waiting import eventually

REPOSITORY = "https://git.example.com/shop.git"
LOGIN = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{password: {SECRET}}}\n"
PUBLIC_KEY = "-----BEGIN PUBLIC KEY-----"


@pytest.fixture(scope="module")
def key():
    return AgeKey()


@pytest.fixture(scope="module")
def programs():
    return binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)


@pytest.fixture
def run(tmp_path, key, programs):
    made = Run(tmp_path)
    made.environ |= key.environ | {"KUBEBUILDER_ASSETS": str(programs["helm"].parent)}
    return made


@pytest.fixture
def location(run, tmp_path):
    """The directory `repository/app`, with a file and a base beside the repository."""
    write(tmp_path, {"outside/kustomization.yaml": "resources: [a.yaml]", "outside/a.yaml": LOGIN})
    write(tmp_path, {"repository/app/a.yaml": config_map("a")})
    run.repositories = [{"url": REPOSITORY, "checkout": "repository"}]
    return {"git": REPOSITORY, "path": "app", "load_restrictor": "LoadRestrictionsNone"}


def contents(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def empty_lock(directory):
    write(directory, {"lock.yaml": "format: 1\nsources: []"})
    return Lock(str(directory / "lock.yaml"))


def plugin(kind, **fields):
    return json.dumps({"apiVersion": "builtin", "kind": kind, "metadata": {"name": "made"}, **fields})


def test_encrypted_files_give_what_their_plaintext_gives(run, key, tmp_path):
    clear = {
        "base/kustomization.yaml": "resources: [login.yaml, a.yaml]\ngenerators: [generator.yaml]",
        "base/a.yaml": config_map("patched") + config_map("untouched", f"{{like: {SECRET}}}"),
        "base/generator.yaml": plugin("SecretGenerator", envs=["a.env"]),
        "part/kustomization.yaml": "kind: Component\npatches: [{path: patch.yaml}]",
        "prod/kustomization.yaml": "resources: [../link]\ncomponents: [../part]\n"
        "secretGenerator: [{name: generated, envs: [../base/a.env], files: [key=blob, a.ini, .dockerconfigjson]}]",
    }
    private = {
        "base/login.yaml": (LOGIN, "yaml"),
        "base/a.env": (f"WORD={SECRET}\n", "dotenv"),
        "part/patch.yaml": (config_map("patched", "{token: in-the-patch}"), "yaml"),
        "prod/blob": ("one\ntwo", "binary"),
        "prod/a.ini": ("[db]\nword = one\n", "ini"),
        "prod/.dockerconfigjson": ('{\n\t"auths": "none"\n}\n', "json"),
    }
    write(tmp_path / "plain", clear | {name: text for name, (text, _) in private.items()})
    write(tmp_path / "sops", clear | {name: key.encrypted(*given) for name, given in private.items()})
    for tree in ("plain", "sops"):
        (tmp_path / tree / "link").symlink_to("base")
    before = contents(tmp_path)
    plain, decrypted = (
        run.objects(kustomize={"path": f"{tree}/prod", "load_restrictor": "LoadRestrictionsNone"})
        for tree in ("plain", "sops")
    )
    assert [name for name, one in decrypted.items() if is_marked(one)] == ["patched"]
    del decrypted["patched"]["metadata"]["annotations"]
    assert decrypted == plain
    assert contents(tmp_path) == before
    assert "is not in or below" in run.fault(kustomize="sops/prod")


def test_a_value_that_a_replacement_copies_out_of_a_secret_is_followed(run, key, tmp_path):
    rule = {"source": {"kind": "Secret", "fieldPath": "stringData.password"}}
    rule["targets"] = [{"select": {"name": "a"}, "fieldPaths": ["data.word"]}]
    kustomization = json.dumps({"resources": ["login.yaml", "a.yaml"], "replacements": [rule]})
    files = {"login.yaml": key.encrypted(LOGIN), "a.yaml": config_map("a", "{word: x}") + config_map("b")}
    write(tmp_path, {"kustomization.yaml": kustomization, **files})
    assert [name for name, one in run.objects(kustomize=".").items() if is_marked(one)] == ["a"]


def test_an_error_names_the_file_and_no_decrypted_value(run, key, tmp_path):
    files = {"kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": key.encrypted(config_map(SECRET))}
    write(tmp_path, files | {"b.yaml": files["a.yaml"]})
    assert "already registered id (it names b.yaml)" in run.fault(kustomize=".")
    del run.environ["SOPS_AGE_KEY"]
    assert ".yaml: sops failed: none of your keys" in run.fault(kustomize=".")


@pytest.mark.parametrize(
    ("file_format", "text", "field"),
    [
        ("yaml", LOGIN, "resources: [%s]"),
        ("dotenv", "A=b", "secretGenerator: [{name: a, envs: [%s]}]"),
        ("dotenv", "A=b", "configMapGenerator: [{name: a, envs: [%s]}]"),
        ("binary", "b", "secretGenerator: [{name: a, files: ['a=%s']}]"),
    ],
)
def test_what_kustomize_downloads_is_not_delivered_as_ciphertext(run, key, tmp_path, file_format, text, field):
    with FileServer() as server:
        server.pages["/a"] = key.encrypted(text, file_format, "^(stringData|data|A)$").encode()
        write(tmp_path, {"kustomization.yaml": field % f"{server.url}/a"})
        assert "still encrypted by SOPS" in run.fault(kustomize=".")


def test_a_killed_run_leaves_no_plaintext(run, key, tmp_path):
    script = f'#!/bin/sh\necho "$4" > {tmp_path}/draft\n/bin/mv {tmp_path}/draft {tmp_path}/copy\n'
    script += f"read -r _ < {tmp_path}/gate"
    write(tmp_path, {"kustomization.yaml": "resources: [a]", "a": key.encrypted(LOGIN), "bin/kustomize": script})
    (tmp_path / "bin/kustomize").chmod(0o755)
    os.mkfifo(tmp_path / "gate")
    run.environ["PATH"] += f":{tmp_path}/bin"
    if not (child := os.fork()):
        try:
            run.fault(kustomize=".")
        finally:
            os._exit(0)
    try:
        eventually((tmp_path / "copy").exists)
        copy = Path((tmp_path / "copy").read_text().strip())
        assert SECRET in (copy / "a").read_text()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    (tmp_path / "gate").write_text("\n")
    eventually(lambda: not copy.exists())


@pytest.fixture(scope="module")
def charts(tmp_path_factory, programs):
    """A chart repository with `app` 1.0.0."""
    directory = tmp_path_factory.mktemp("charts")
    template = LOGIN.replace(SECRET, "'{{ required \"none\" .Values.word }}'")
    write_chart(directory / "app", template, config_map("uses", "{word: '{{ .Values.word }}'}"), config_map("other"))
    (directory / "app/values.yaml").write_text("{}")
    for arguments in (["package", "app"], ["repo", "index", "."]):
        subprocess.run([programs["helm"], *arguments], cwd=directory, check=True, capture_output=True)
    with FileServer() as server:
        server.pages = {f"/{one.name}": one.read_bytes() for one in directory.iterdir() if one.is_file()}
        server.chart = directory / "app"
        yield server


def with_chart(url, **settings):
    chart = {"name": "app", "version": "1.0.0", "repo": url, "releaseName": "one", "valuesFile": "values.yaml"}
    return json.dumps({"helmCharts": [chart | settings]})


def test_a_chart_is_pulled_and_given_decrypted_values_outside_the_source_tree(run, key, charts, tmp_path):
    write(tmp_path, {"kustomization.yaml": with_chart(charts.url), "values.yaml": key.encrypted(f"word: {SECRET}")})
    assert "Set `enable_helm: true`" in run.fault(kustomize=".")
    before = contents(tmp_path)
    objects = run.objects(kustomize={"path": ".", "enable_helm": True})
    assert objects["login"]["stringData"] == {"password": SECRET}
    assert [name for name, one in objects.items() if is_marked(one)] == ["uses"]
    assert contents(tmp_path) == before


def test_a_lock_admits_only_a_committed_chart(run, charts, location, tmp_path):
    run.lock, app, entry = empty_lock(tmp_path), tmp_path / "repository/app", location | {"enable_helm": True}
    write(app, {"kustomization.yaml": with_chart(charts.url), "values.yaml": "word: plain"})
    charts.requests.clear()
    assert f"would pull the chart app from {charts.url}, but the lock file" in run.fault(kustomize=entry)
    files = (one for one in charts.chart.rglob("*") if one.is_file())
    write(app / "charts/app-1.0.0/app", {one.relative_to(charts.chart): one.read_text() for one in files})
    assert run.objects(kustomize=entry)["uses"]["data"] == {"word": "plain"}
    assert not charts.requests
    (app / "charts/app-1.0.0/app/templates/link.yaml").symlink_to(tmp_path / "outside/a.yaml")
    assert "link.yaml: it leads to no file inside the repository" in run.fault(kustomize=entry)


@pytest.mark.parametrize(
    "text",
    [
        "resources: ['%s/shop.git//app?ref=main']",
        "Components: ['%s/shop/app']",
        "patches: [{path: '%s/shop/a.yaml'}]",
        "helmCharts: [{name: shop, repo: '%s'}]",
    ],
)
def test_what_kustomize_fetches_escapes_no_lock_and_no_signature(run, tmp_path, text):
    with FileServer() as server:
        write(tmp_path, {"base/kustomization.yaml": text % server.url.replace("//", f"//user:{SECRET}@")})
        write(tmp_path, {"kustomization.yaml": "resources: [base]"})
        entry = {"path": ".", "enable_helm": True}
        run.repositories = [{"url": f"{server.url}/shop.git", "cosign_keys": [PUBLIC_KEY]}]
        assert "ask for a signature" in run.fault(kustomize=entry)
        run.repositories, run.lock = [], empty_lock(tmp_path)
        fault = run.fault(kustomize=entry)
        assert server.url in fault
        assert "the lock file cannot pin that" in fault
        assert not server.requests


def test_a_location_reaches_all_of_its_repository(run, location, tmp_path):
    files = {"app/kustomization.yaml": "resources: [a.yaml, ../base]\ntransformers: [../edits]"}
    files |= {"base/kustomization.yaml": "configMapGenerator: [{name: b, files: [../shared]}]", "shared": "text"}
    files |= {"edits/kustomization.yaml": "resources: [a.yaml]", "app/patch.yaml": config_map("a", "{c: d}")}
    write(tmp_path / "repository", files | {"edits/a.yaml": plugin("PatchTransformer", path="patch.yaml")})
    assert [one["data"] for one in run.objects(kustomize=location).values()] == [{"c": "d"}, {"shared": "text"}]
    assert "need `git` or `oci`" in run.fault(kustomize={"path": "repository/app", "ref": "main"})


def test_a_fetched_commit_is_decrypted_outside_the_cache_and_named_in_errors(run, key, tmp_path):
    repository = GitRepository(tmp_path / "origin")
    repository.commit({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": key.encrypted(LOGIN)}, tag="v1.0.0")
    commit = repository.commit({"kustomization.yaml": "resources: [gone.yaml]"})
    run.environ["PATH"] += os.pathsep + os.environ["PATH"]
    assert run.objects(kustomize=repository.location(semver="1.x"))["login"]["stringData"] == {"password": SECRET}
    assert not [path for path, content in contents(tmp_path).items() if content and SECRET.encode() in content]
    fault = run.fault(kustomize=repository.location(ref="main"))
    assert f"{repository.url}//gone.yaml@{commit[:12]}" in fault
    assert ".cache" not in fault


OUTSIDE = "is outside the repository"
UP = "../../outside/a.yaml"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"resources": ["../../outside"]}, OUTSIDE),
        ({"RESOURCES": ["{tmp}/outside/a.yaml"]}, OUTSIDE),
        ({"resources": ["../../repository/app/a.yaml"]}, OUTSIDE),
        ({"resources": ["a.yaml"], "Resources": [UP]}, "differ only in case"),
        ({"bases": ["link"]}, "no file inside"),
        ({"resources": ["link/a.yaml"]}, "no file inside"),
        ({"components": ["file://{tmp}/outside"]}, "only its own files"),
        ({"resources": ["git@127.0.0.1:a/b"]}, "only its own files"),
        ({"crds": ["http://127.0.0.1:1/a"]}, "only its own files"),
        ({"configMapGenerator": [{"name": "a", "files": [f"a={UP}"]}]}, OUTSIDE),
        ({"configMapGenerator": [{"name": "a", "files": ["../.git/config"]}]}, "no file inside"),
        ({"secretGenerator": [{"name": "a", "env": UP}]}, OUTSIDE),
        ({"patchesStrategicMerge": [f"a\n/../{UP}"]}, OUTSIDE),
        ({"openapi": {"path": UP}}, OUTSIDE),
        ({"generators": ["--- " + plugin("ConfigMapGenerator", files=[UP])]}, "only a comment may follow"),
        ({"generators": [plugin("ConfigMapGenerator", files=["{tmp}/outside/a.yaml"])]}, OUTSIDE),
        ({"generators": ["deep/down"]}, OUTSIDE),
        ({"generators": ["edited"]}, "List only `resources`"),
        ({"generators": [plugin("Exec", apiVersion="example.com/v1")]}, "external plugins disabled"),
        ({"helmCharts": [{"name": "outside"}], "helmGlobals": {"chartHome": "../.."}}, OUTSIDE),
        ({"helmCharts": [{"name": "a"}], "helmGlobals": {"configHome": "."}}, "`configHome`"),
        ({"helmCharts": [{"name": "a", "releaseName": "--debug"}]}, "`releaseName`"),
        ({"helmCharts": [{"name": "a", "repo": "file:///"}]}, "`repo`"),
        ({"helmCharts": [{"name": "a", "nameTemplate": "a"}]}, "`nameTemplate`"),
        ({"helmCharts": [{"name": "a", "valuesFile": UP}]}, OUTSIDE),
        ({"helmCharts": [{"name": "a", "additionalValuesFiles": ["a,b"]}]}, "comma"),
        ({"generators": [plugin("HelmChartInflationGenerator", name="--debug")]}, "`name`"),
        ({"helmChartInflationGenerator": [{"chartName": "a"}]}, "not supported"),
    ],
)
def test_a_repositorys_kustomization_is_only_data(run, location, tmp_path, fields, cause):
    app = tmp_path / "repository/app"
    files = {"deep/down/kustomization.yaml": "resources: [a.yaml]", "edited/kustomization.yaml": "patches: [{}]"}
    files["deep/down/a.yaml"] = plugin("ConfigMapGenerator", files=[UP])
    write(app, files | {"kustomization.yaml": yaml.safe_dump(fields).replace("{tmp}", str(tmp_path))})
    (app / "link").symlink_to("../../outside")
    assert cause in run.fault(kustomize=location | {"enable_helm": True})
