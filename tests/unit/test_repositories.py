"""Test what git and OCI locations share: their settings, ranges and cache."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils import _run_store
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories import cache
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories.ranges import highest, ordered
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories.settings import repository_for
from support.sources import SECRET, Run, write

SIGNER = "ada@example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA\n"
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


@pytest.mark.parametrize(
    ("url", "applies"),
    [
        ("https://git.example.com/other.git", "https://git.example.com"),
        ("HTTPS://Git.Example.com:443/team//search/", "https://git.example.com/team/"),
        ("https://git.example.com/team-b/shop.git", "https://git.example.com"),
        ("https://git.example.com/team/sh%6Fp", "https://git.example.com/team/shop.git"),
        ("https://git.example.com/team/shop/docs.git", "https://git.example.com/team/"),
        ("ssh://git@git.example.com:22/team/shop", "git@git.example.com:team"),
        ("git.example.com:team/shop.git", "git@git.example.com:team"),
        ("oci://git.example.com/team/shop", "oci://git.example.com"),
        ("https://git.example.com.example.org/team", ""),
        ("https://git.example.com:8443/team", ""),
        ("http://git.example.com/team", ""),
    ],
)
def test_longest_prefix_applies(run, url, applies):
    urls = ["https://git.example.com/team/", "https://git.example.com/team/shop.git", "https://git.example.com"]
    run.repositories = [{"url": one} for one in (*urls, "git@git.example.com:team", "oci://git.example.com")]
    assert repository_for(run.context(), url).url == applies


def test_another_protocol_gets_the_signing_keys_and_no_password(run):
    run.repositories = [{"url": "https://git.example.com", "password": SECRET, "allowed_signers": SIGNER}]
    for url in ("git@git.example.com:shop.git", "http://git.example.com/shop.git"):
        found = repository_for(run.context(), url)
        assert (found.allowed_signers, found.password) == (SIGNER, "")


def test_keys_are_text_a_file_or_a_vault(run, tmp_path):
    write(tmp_path, {"windows": f"\ufeff{SIGNER.strip()}\r\n", "vaulted": "$ANSIBLE_VAULT;1.1;AES256\n00"})
    for given in (SIGNER.strip(), "windows", "vaulted"):
        run.repositories = [{"url": "https://git.example.com", "allowed_signers": given}]
        context = replace(run.context(), decrypted=lambda _: SIGNER.encode())
        assert repository_for(context, "https://git.example.com/shop").allowed_signers == SIGNER


@pytest.mark.parametrize(
    ("entries", "text"),
    [
        ([{"password": SECRET}], "would travel unencrypted"),
        ([{"url": f"http://ada:{SECRET}@git.example.com"}], "entry 1: A repository's URL is not valid or holds"),
        ([{"url": f"ada:{SECRET}@git.example.com"}], "holds a credential"),
        ([{"url": "git.example.com"}], "must start with"),
        ([{"url": "http://git.example.com/a/%2e%2e/b"}], "must start with"),
        ([{"url": "registry.example.com:5000", "cosign_keys": ["key"]}], "does not apply to ssh://"),
        ([{"url": "oci://registry.example.com", "allowed_signers": SIGNER}], "does not apply to oci://"),
        ([{}, {"url": "http://GIT.example.com:80/"}], "entry 2: an earlier entry has the same"),
        ([{"allowed_signers": ""}], "is empty"),
        ([{"gpg_keys": []}], "is empty"),
        ([{"gpg_keys": [""]}], "neither a public GPG key nor a file"),
        ([{"ssh_key": SECRET}], "neither a private key nor a file"),
        ([{"ca_cert": __file__}], "holds no PEM certificate"),
    ],
)
def test_bad_entry_is_refused(run, entries, text):
    run.repositories = [{"url": "http://git.example.com", **one} for one in entries]
    with pytest.raises(InputError, match=text) as caught:
        repository_for(run.context(), "http://git.example.com/shop.git")
    assert SECRET not in str(caught.value)


def test_password_over_plain_http_needs_loopback_or_consent(run):
    for url, options in ("http://127.0.0.1:1", {}), ("http://git.example.com", {"plain_http": True}):
        run.repositories = [{"url": url, "password": f"{SECRET}\r\n", **options}]
        assert repository_for(run.context(), f"{url}/shop").password == SECRET


def test_tags_are_ordered_as_versions():
    tags = ["v1.10.0", "1.9.0+b", "latest", "1.10", "1.10.0-rc.10", "1.10.0-rc.2", "01.2.3", "v1.9.0"]
    assert ordered(tags) == ["1.9.0+b", "v1.9.0", "1.10.0-rc.2", "1.10.0-rc.10", "v1.10.0"]
    assert [highest(one, tags) for one in ("1.x", "<1.10", "<1.10.0-rc.9", "2")] == [
        "v1.10.0",
        "v1.9.0",
        "1.10.0-rc.2",
        None,
    ]


@pytest.mark.parametrize("text", ["", "1.x ||", "1.2.3.4", ">>1", "1,", "main", "1 - ", "1" * 600])
def test_bad_range_is_refused(text):
    with pytest.raises(InputError, match="range of versions"):
        highest(text, ["1.0.0"])


def test_ranges_agree_with_helm(tmp_path):
    choose = random.Random(1).choice

    def bound():
        numbers = [choose("012") for _ in range(choose([1, 2, 3, 3]))]
        ending = choose(["", "", "-0", "-rc.1"] if len(numbers) == 3 else ["", ".x", ".*"])
        return choose(["", "", "v"]) + ".".join(numbers) + ending

    def term():
        return choose(["", "=", "!=", "<", "<=", ">", ">= ", "~", "^", "~>"]) + bound()

    forms = ["{}", "{}", "{} {}", "{}, {}", "{} || {}", "{low} - {high}"]
    ranges = ["*", *(choose(forms).format(term(), term(), low=bound(), high=bound()) for _ in range(300))]
    versions = [f"{a}.{b}.{c}{pre}" for a in "013" for b in "012" for c in "02" for pre in ("", "-rc.1")]
    template = "{{- range $r := .Values.r }}\n#{{ range $.Values.v }}{{ semverCompare $r . | int }}{{ end }}{{ end }}"
    files = {"Chart.yaml": "{apiVersion: v2, name: r, version: 1.0.0}", "templates/r.yaml": f"a: b\n{template}"}
    write(tmp_path, files | {"values.yaml": json.dumps({"r": ranges, "v": versions})})
    helm = binaries.provide(binaries.DEFAULT_VERSION, ["helm"])["helm"]

    answers = subprocess.check_output([helm, "template", tmp_path], text=True).split()[-len(ranges) :]

    ours = ["#" + "".join(str(int(bool(highest(text, [one])))) for one in versions) for text in ranges]
    assert dict(zip(ranges, ours, strict=True)) == dict(zip(ranges, answers, strict=True))


def _cached(run, key, size=1):
    def fill(directory):
        with (Path(run.environ["HOME"]) / "fills").open("a") as log:
            log.write(key)
        time.sleep(0.02)
        Path(directory, "content").write_text("x" * size)

    return Path(cache.cached(run.context(), key, fill), "content")


def _in_other_runs(*targets):
    processes = [FORK.Process(target=target) for target in targets]
    for process in processes:
        process.start()
    for process in processes:
        process.join(30)
    return [process.exitcode for process in processes]


def test_parallel_runs_fill_once_and_a_killed_one_leaves_nothing(run, tmp_path):
    def die(directory):
        Path(directory, "half").touch()
        os.kill(os.getpid(), signal.SIGKILL)

    assert _in_other_runs(lambda: cache.cached(run.context(), "a", die)) == [-signal.SIGKILL]
    assert _in_other_runs(*[lambda: _cached(run, "a").read_text()] * 4) == [0] * 4
    assert (tmp_path / "fills").read_text() == "a"
    assert not list(tmp_path.rglob("half"))


def test_changed_entry_is_fetched_again(run):
    _cached(run, "a").unlink()
    _cached(run, "a").write_text("edited")
    assert _cached(run, "a").read_text() == "x"


def test_eviction_takes_the_oldest_that_no_run_uses(run, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 350_000)
    in_use = _cached(run, "a", 100_000)
    for key in "bcbd":
        assert _in_other_runs(lambda key=key: _cached(run, key, 100_000)) == [0]
    assert in_use.exists()
    assert len(list(tmp_path.rglob("content"))) == 3
    _cached(run, "b")
    assert (tmp_path / "fills").read_text() == "abcd"


def test_unusable_or_shared_cache_gives_way_to_the_runs_directory(run, tmp_path):
    root = _cached(run, "a").parents[2]
    assert root.parent == tmp_path / ".cache/hubspoke"
    root.chmod(0o777)
    assert _cached(run, "a").is_relative_to(_run_store.directory())
    run.environ["XDG_CACHE_HOME"] = str(tmp_path / "fills")
    assert _cached(run, "b").is_relative_to(_run_store.directory())
