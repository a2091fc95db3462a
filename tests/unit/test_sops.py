"""Files that the real sops has encrypted, as `src` and as values."""

import base64
import json
import os
import random
import string

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.redaction import may_quote_secret
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Change, Outcome
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.decrypted import is_marked
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.diff import diff_of
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.document import Document
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.sops.decrypt import without_sops
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.sops.plaintext import DECRYPT, marked
from support.charts import write_chart
from support.file_server import FileServer
from support.sops import AgeKey, sops_programs
from support.sources import SECRET, Run, config_map, write

LOGIN = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": SECRET}}
DATA = "^(data|stringData)$"


@pytest.fixture(scope="module")
def key():
    return AgeKey()


@pytest.fixture(scope="module")
def login(key):
    return key.encrypted(json.dumps(LOGIN), only=DATA)


@pytest.fixture
def run(tmp_path, key):
    made = Run(tmp_path)
    made.environ |= key.environ
    return made


@pytest.mark.parametrize(
    ("name", "file_format", "only"),
    [("a.yaml", "yaml", DATA), ("a.enc", "yaml", ""), ("a.json", "json", DATA), ("a.yaml", "binary", "")],
)
def test_a_file_is_decrypted_by_its_content_however_it_was_saved(run, key, tmp_path, name, file_format, only):
    text = key.encrypted(json.dumps(LOGIN), file_format, only)
    write(tmp_path, {name: text, f"windows/{name}": "\ufeff" + text.replace("\n", "\r\n")})
    assert run.objects(src=name) == run.objects(src=f"windows/{name}") == {"login": LOGIN}


@pytest.mark.parametrize(
    ("file_format", "content"),
    [("dotenv", b"A=one two\n"), ("ini", b"[db]\nword = one two\n"), ("binary", b"\xff\x00\r\n")],
)
def test_other_formats_come_back_as_they_were(run, key, file_format, content):
    encrypted = key.encrypted(content, file_format).encode()
    assert without_sops(run.context(), encrypted, "file", "file") == content


def test_several_documents_are_decrypted_once_for_the_run(run, key, tmp_path):
    wrapper = f'#!/bin/sh\necho >> {tmp_path}/calls\nexec {sops_programs()}/sops "$@"'
    text = key.encrypted(f"{json.dumps(LOGIN)}\n{config_map('plain')}", only="^stringData$")
    write(tmp_path, {"bin/sops": wrapper, "deploy/a.yaml": text, "deploy/.sops.yaml": "creation_rules: []"})
    (tmp_path / "bin/sops").chmod(0o755)
    run.environ["PATH"] = str(tmp_path / "bin")
    assert [list(run.objects(src="deploy")) for _ in range(2)] == [["login", "plain"]] * 2
    assert (tmp_path / "calls").read_text() == "\n"
    files = (one for one in tmp_path.parent.rglob("sops-*") if one.is_file())
    assert {SECRET.encode() in one.read_bytes() for one in files} == {False}


def test_a_manifest_that_only_mentions_sops_needs_no_program(run, login, tmp_path):
    carrier = config_map("carrier", json.dumps({"file.yaml": login, "sops": "ENC[AES256_GCM,data:...]"}))
    operators = login.replace("kind: Secret", "kind: SopsSecret")
    exempt = login.replace("name: login", f"name: exempt\n    annotations: {{{DECRYPT}: disabled}}")
    write(tmp_path, {"all/a.yaml": carrier, "all/b.yaml": operators, "all/c.yaml": exempt})
    run.environ["PATH"] = ""
    objects = run.objects(src="all")
    assert objects["carrier"]["data"]["file.yaml"] == login
    assert "mac" in objects["login"]["sops"]
    assert "mac" in objects["exempt"]["sops"]


@pytest.mark.parametrize(
    ("environ", "edit", "remedy"),
    [
        ({"PATH": ""}, str, "sops is not on the controller's PATH"),
        ({"SOPS_AGE_KEY": f"AGE-SECRET-KEY-{SECRET}"}, str, "Set SOPS_AGE_KEY_FILE"),
        ({}, lambda text: text.replace("name: login", "name: other"), "--ignore-mac"),
        ({}, lambda text: text.replace("password:", "word:"), "--ignore-mac"),
        ({}, lambda text: f"{config_map('plain')}---\n{text}", "a file of their own"),
        ({}, lambda text: text.partition("sops:")[0], "no `sops` metadata"),
        ({}, lambda text: text + "\t- {", "not valid YAML"),
    ],
)
def test_a_file_that_cannot_be_decrypted_is_named_with_the_remedy(run, login, tmp_path, environ, edit, remedy):
    write(tmp_path, {"login.yaml": edit(login)})
    run.environ |= environ
    fault = run.fault(src="login.yaml")
    assert "login.yaml: " in fault
    assert remedy in fault


def test_an_object_from_another_source_is_not_delivered_as_ciphertext(run, login):
    with FileServer() as server:
        server.pages["/a.yaml"] = login.encode()
        assert "a.yaml, document 1: it is still encrypted" in run.fault(url=f"{server.url}/a.yaml")
    assert "still encrypted" in run.fault(manifests=login)


def test_a_decrypted_value_outside_a_secret_is_in_no_diff_and_no_error(run, key, tmp_path):
    text = config_map("settings", f"{{word: {SECRET}, same: other}}") + "---\napiVersion: v1\nkind: Namespace\n"
    write(tmp_path, {"a.yaml": key.encrypted(text + "metadata: {name: store}", only=DATA)})
    settings, namespace = run.objects(src="a.yaml").values()
    assert (settings["data"]["word"], is_marked(namespace)) == (SECRET, False)
    unmarked = {**settings, "metadata": {"name": "settings"}, "data": {"word": f"{SECRET}-old", "same": "other"}}
    for wrap in (dict, lambda one: {"kind": "ManifestWork", "spec": {"workload": {"manifests": [one]}}}):
        for sides in ((unmarked, settings), (settings, unmarked)):
            diff = diff_of(Change("v1", "", "", "", Outcome.CONFIGURED, "").showing(*map(wrap, sides)), "")
            assert SECRET not in json.dumps(diff)
            assert "word: (hidden, changed)" in diff["after"]
            assert "same: (hidden)" in diff["after"]
        assert may_quote_secret("PATCH", "/", wrap(settings))


def test_a_chart_gets_decrypted_values_and_what_holds_them_is_marked(run, key, tmp_path):
    helm = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)["helm"]
    run.environ["KUBEBUILDER_ASSETS"] = str(helm.parent)
    maps = (config_map(name, f"{{a: '{{{{ .Values.{name} | b64enc }}}}'}}") for name in ("word", "size"))
    write_chart(tmp_path / "chart", json.dumps(LOGIN).replace(SECRET, "{{ .Values.word }}"), *maps)
    write(tmp_path, {"values.yaml": key.encrypted(f"word: {SECRET}\nsize: large", only="^word$")})
    objects = run.objects(helm={"chart": "chart", "values_files": ["values.yaml"]})
    assert objects["login"]["stringData"] == {"password": SECRET}
    assert [name for name, one in objects.items() if is_marked(one)] == ["word"]


def with_vault(text, file_format, address, field="vault_address"):
    entry = {field: address, "engine_path": "sops", "key_name": "k", "created_at": "2024-01-01T00:00:00Z", "enc": "x"}
    if file_format == "yaml":
        return text.replace("sops:\n", f"sops:\n    hc_vault: [{json.dumps(entry)}]\n")
    if file_format == "json":
        return text.replace('"sops": {', f'"sops": {{"hc_vault": [{json.dumps(entry)}],')
    prefix = "sops_" * (file_format == "dotenv")
    return text + "".join(f"{prefix}hc_vault__list_0__map_{name}={value}\n" for name, value in entry.items())


@pytest.mark.parametrize(
    ("file_format", "content"), [("yaml", "a: b"), ("json", '{"a": "b"}'), ("dotenv", "a=b"), ("ini", "[s]\na=b")]
)
def test_the_vault_token_goes_only_to_the_users_own_server(run, key, file_format, content):
    text = key.encrypted(content, file_format)
    run.environ |= {"VAULT_TOKEN": "token", "SOPS_DECRYPTION_ORDER": "hc_vault,age"}
    with FileServer() as server:
        for field in ("vault_address", "Vault_Address"):
            with pytest.raises(InputError, match="VAULT_ADDR"):
                without_sops(run.context(), with_vault(text, file_format, server.url, field).encode(), "a", "a")
        assert not server.headers
        run.environ["VAULT_ADDR"] = server.url + "/"
        assert b"b" in without_sops(run.context(), with_vault(text, file_format, server.url).encode(), "a", "a")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ('hc_vault: [{"vault_\\x61ddress": "http://127.0.0.1:1"}]', "`vault_address`"),
        ("hc_vault: [{engine_path: ../sys}]", "`engine_path`"),
        ("key_groups: [{azure_kv: [{vault_url: 'https://127.0.0.1:1/a.vault.azure.net'}]}]", "`vault_url`"),
        ("kms: [{arn: 'arn:aws:kms:127.0.0.1/:1:key/a'}]", "`arn`"),
        ("hc_vault: *hidden", "alias"),
        ("<<: {hc_vault: [{enc: x}]}", "merge key"),
    ],
)
def test_metadata_that_could_mislead_sops_is_refused_before_it_runs(run, login, tmp_path, metadata, cause):
    write(tmp_path, {"login.yaml": login.replace("sops:\n", f"sops:\n    {metadata}\n")})
    run.environ["PATH"] = ""
    assert cause in run.fault(src="login.yaml")


def test_an_object_is_marked_wherever_and_however_it_holds_a_value():
    chance = random.Random(26)
    for _ in range(200):
        value = "".join(chance.choices(string.ascii_letters + string.digits + "\"' /é-", k=chance.randint(12, 30)))
        lead = "x" * chance.randint(0, 5)
        spellings = [value, f"{lead}:{value.upper()}@host", json.dumps({lead: value}, ensure_ascii=False)]
        spellings.append(base64.b64encode(f"{lead}{value}!".encode()).decode())
        bodies = [{"kind": "App", "metadata": {}, "spec": [{"a": one}]} for one in (*spellings, "other")]
        documents = [Document("", one) for one in (*bodies, {**LOGIN, "stringData": {"a": value}})]
        assert [is_marked(one.body) for one in marked(documents, {value})] == [True] * 4 + [False] * 2
