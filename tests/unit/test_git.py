"""Test locations in git repositories, served by git's HTTP backend and by sshd."""

import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.file import as_text
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.model import RemoteSource
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.pins import Lock
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.places import place_of, remote_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.repositories import git_cli, git_tree
from support.git_server import GitRepository, GitServer
from support.runs import begin_run
from support.sources import SECRET, Run, config_map, write
from support.sshd import conda_programs, running_bastion


def _openssh():
    return conda_programs("openssh", "openssh")


class GitRun(Run):
    """Read locations, in as many runs as a test needs."""

    def __init__(self, directory):
        super().__init__(directory)
        self.directory = directory
        self.environ |= {"PATH": f"{os.environ['PATH']}:{_openssh()}", "GIT_CONFIG_NOSYSTEM": "1"}

    def again(self):
        begin_run(self.directory)
        return self

    def place(self, location):
        return place_of(self.context(), location, "src")

    def names(self, location):
        return list(self.objects(src=location))

    def lock_to(self, pin):
        write(self.directory, {"hubspoke.lock": as_text([pin])})
        self.lock = Lock(str(self.directory / "hubspoke.lock"))

    def empty_cache(self):
        self.environ["XDG_CACHE_HOME"] = str(self.directory / uuid.uuid4().hex)
        return self.again()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with GitServer(tmp_path_factory.mktemp("git"), SECRET) as running:
        yield running


@pytest.fixture(scope="module")
def shop(server):
    repository = server.repository("shop")
    repository.first = repository.commit({"deploy/a.yaml": config_map("one")}, tag="v1.0.0")
    repository.git("branch", "twice")
    repository.commit({"deploy/a.yaml": config_map("two")})
    repository.git("tag", "1.10.0")
    repository.git("tag", "twice")
    repository.commit({"deploy/a.yaml": config_map("three"), "broken.yaml": "a: ["}, tag="v2.0.0-rc.1")
    return repository


@pytest.fixture
def run(tmp_path, server):
    made = GitRun(tmp_path)
    made.repositories = [server.entry()]
    server.take_counts()
    return made


@pytest.fixture
def local(tmp_path):
    return GitRepository(tmp_path / "local")


def test_refs_and_ranges_share_one_request_for_refs(run, shop, server):
    wanted = [
        ({}, "three", "main"),
        ({"ref": "main"}, "three", "main"),
        ({"ref": "v1.0.0"}, "one", "v1.0.0"),
        ({"ref": "refs/heads/twice"}, "one", "twice"),
        ({"ref": shop.first.upper()}, "one", ""),
        ({"semver": "*"}, "two", "1.10.0"),
        ({"semver": ">=1.0.0-0"}, "three", "v2.0.0-rc.1"),
    ]
    for options, name, version in wanted:
        location = shop.location(path="deploy", **options)
        assert (run.names(location), run.place(location).pin.version) == ([name], version)
    assert run.place(shop.location(ref="v1.0.0", path="./deploy/")).shown() == f"{shop.url}//deploy@{shop.first[:12]}"
    assert server.take_counts() == (1, 3)

    run.again()
    with ThreadPoolExecutor(4) as clusters:
        list(clusters.map(lambda one: run.place(shop.location(**one[0])), wanted))
    assert server.take_counts() == (1, 0)


def test_faults_name_the_repository_and_the_remedy(run, shop):
    faults = {
        "no branch or tag mian": {"ref": "mian"},
        "all its digits": {"ref": shop.first[:7]},
        "Set `ref` to refs/tags/twice or refs/heads/twice": {"ref": "twice"},
        "The highest are v1.0.0, 1.10.0, v2.0.0-rc.1": {"semver": "^3"},
        "never had it": {"ref": "1" * 40},
        "has no commit": {"ref": shop.git("rev-parse", "v1.0.0")},
        "//nowhere@": {"path": "nowhere"},
        "//broken.yaml@": {"path": "broken.yaml"},
        "not found": {"git": shop.url.replace("shop", "other")},
    }
    for text, options in faults.items():
        fault = run.fault(src=shop.location(**options))
        assert text in fault
        assert fault.startswith("https://127.0.0.1:")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"git": "--upload-pack=true"}, "must start with"),
        ({"git": "ext::true"}, "must start with"),
        ({"git": "ssh://-oProxyCommand=true/x"}, "must start with"),
        ({"git": f"https://ada:{SECRET}@127.0.0.1/x"}, "holds a credential"),
        ({"git": f"https://{SECRET}@127.0.0.1/x"}, "holds a credential"),
        ({"git": f"https://127.0.0.1/x?token={SECRET}"}, "no query"),
        ({"git": "oci://127.0.0.1/x"}, "that of `git` does not"),
        ({"oci": "oci://127.0.0.1/x"}, "either `git` or `oci`"),
        ({"ref": "--upload-pack=true"}, "is not a branch"),
        ({"ref": 1.1}, "Put it in quotes"),
        ({"ref": ""}, "`ref` is empty"),
        ({"ref": "main", "semver": "1.x"}, "at most one of"),
        ({"semver": "newest"}, "not a range"),
        ({"path": "deploy/../.."}, "stay inside"),
        ({"path": "/deploy"}, "stay inside"),
        ({"timeout": 0}, "above 0"),
        ({"branch": "main"}, "Unsupported option"),
    ],
)
def test_bad_location_is_refused_before_any_request(run, shop, server, options, text):
    assert text in run.fault(src=shop.location(**options))
    assert not server.requests


def test_a_run_keeps_its_commit_and_a_lock_outlasts_the_tag(run, server):
    moving = server.repository("moving")
    moving.commit({"a.yaml": config_map("old")}, tag="v1.0.0")
    location = moving.location(semver="1.x")
    pin, remote = run.place(location).pin, remote_of(run.context(), RemoteSource("git", moving.url))
    assert remote.resolve(pin.source) == pin

    new = moving.commit({"a.yaml": config_map("new")}, tag="v1.0.0")
    assert remote.resolve(pin.source).revision == new
    run.repositories = [server.entry(plain_http=True)]  # as another host's variables may differ
    assert run.names(location) == ["old"]
    assert run.again().names(location) == ["new"]

    run.lock_to(pin)
    server.take_counts()
    assert run.again().names(location) == ["old"]
    assert not server.requests
    assert run.empty_cache().names(location) == ["old"]
    assert server.take_counts() == (0, 1)


def test_files_arrive_as_committed_and_nothing_runs(run, local, tmp_path):
    text = config_map("plain", "{a: '$Format:%H$ $Id$ {{ 1 + 1 }}'}").replace("\n", "\r\n")
    local.commit({"a.yaml": text, "big": b"\0x" * 1_100_000})
    local.commit({".gitattributes": "*.yaml export-ignore\n*.yaml export-subst ident filter=mark\n"})
    marker = tmp_path / "ran"
    config = f'[filter "mark"]\nsmudge = touch {marker}\n[core]\nautocrlf = input\nhooksPath = {tmp_path}/hooks\n'
    write(tmp_path, {".gitconfig": config, "hooks/reference-transaction": f"#!/bin/sh\ntouch {marker}\n"})
    (tmp_path / "hooks/reference-transaction").chmod(0o755)
    run.environ |= {"GIT_DIR": str(tmp_path / "other"), "GIT_OBJECT_DIRECTORY": str(tmp_path / "other")}

    root = Path(run.place(local.location()).root)

    assert (root / "a.yaml").read_bytes() == text.encode()
    assert (root / "big").read_bytes() == b"\0x" * 1_100_000
    assert run.objects(src=local.location())["plain"]["data"]["a"].endswith("{{ 1 + 1 }}")
    assert not marker.exists()


def test_links_submodules_and_lfs_never_pass_for_content_or_absence(run, local, tmp_path):
    write(tmp_path, {"private.yaml": config_map("private")})
    GitRepository(local.directory / "nested/module").commit({"a.yaml": config_map("module")})
    files = {"base/a.yaml": config_map("base"), "nested/a.yaml": config_map("nested")}
    files |= {"inside/a.yaml": Path("../base/a.yaml"), "inside/notes.txt": Path("/nowhere")}
    files |= {"absolute/a.yaml": tmp_path / "private.yaml", "up": Path(".."), "loop/a.yaml": Path("a.yaml")}
    files |= {"relative/a.yaml": Path("../" * 7, "private.yaml")}
    files |= {"lfs/a.yaml": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"}
    local.commit(files)

    assert run.names(local.location(path="inside")) == ["base"]
    for path in ("absolute", "relative", "loop", "up", "up/private.yaml", "absolute/a.yaml"):
        assert "no file inside the repository" in run.fault(src=local.location(path=path))
    assert not Path(run.place(local.location()).root, "absolute/a.yaml").exists()
    for path in ("nested", "nested/module/a.yaml"):
        assert "submodule, which is not fetched" in run.fault(src=local.location(path=path))
    assert "Git LFS" in run.fault(src=local.location(path="lfs"))


def test_malformed_and_oversized_commits_are_refused(run, local, monkeypatch):
    local.commit({"a.yaml": config_map("a"), "b.yaml": config_map("b")})
    tree = local.git("rev-parse", "HEAD^{tree}")
    link = local.git("hash-object", "-w", "--stdin", given=b"..")
    for entries, text in (
        ({"40000 ..": tree}, "unsafe"),
        ({"120000 x": link, "120000 x/y": link}, "unsafe"),
        ({"120000 x": link, "40000 x": tree}, "cannot be used"),
    ):
        content = b"".join(f"{name}\0".encode() + bytes.fromhex(target) for name, target in entries.items())
        odd = local.git("hash-object", "-w", "-ttree", "--literally", "--stdin", given=content)
        assert text in run.fault(src=local.location(ref=local.git("commit-tree", "-mOdd", odd)))

    for module, limit in ((git_tree, "MAX_FILES"), (git_tree, "MAX_TREE_BYTES"), (git_cli, "MAX_DOWNLOAD_BYTES")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 1)
            assert "over the limit" in run.again().fault(src=local.location())
    assert run.again().names(local.location()) == ["a", "b"]


def test_sha256_repository(run, tmp_path):
    repository = GitRepository(tmp_path / "new", None, "--object-format=sha256")
    commit = repository.commit({"a.yaml": config_map("a")})
    assert (run.names(repository.location()), run.place(repository.location()).pin.revision) == (["a"], commit)


def test_checkout_stands_in_whatever_the_ref_and_is_confined(run, server, shop, local, tmp_path):
    write(tmp_path, {"private.yaml": config_map("private"), "local/deploy/a.yaml": config_map("edited")})
    (local.directory / "out.yaml").symlink_to("../private.yaml")
    run.repositories.append({"url": shop.url, "checkout": "local", "allowed_signers": "not/here"})

    assert run.names(shop.location(ref="v9", path="deploy")) == ["edited"]
    assert run.place(shop.location()).pin is None
    for path in ("out.yaml", ".git/config", "."):
        assert "no file inside the repository" in run.fault(src=shop.location(path=path))
    run.repositories = [server.entry(checkout="local")]
    assert "stands for one repository" in run.fault(src=shop.location())
    assert not server.requests


def test_slow_fetch_shows_progress_and_no_password(run, shop, server, monkeypatch):
    monkeypatch.setattr(git_cli, "_FIRST_PROGRESS", 0)
    monkeypatch.setattr(git_cli, "_NEXT_PROGRESS", 0)
    monkeypatch.setattr(server, "pause", 30)
    lines, processes = [], []

    def progress(line):
        lines.append(line)
        if server.fetches:
            for command in Path("/proc").glob("[0-9]*/cmdline"):
                with suppress(OSError):
                    if shop.url.encode() in command.read_bytes():
                        processes.append(str(command.read_bytes() + command.with_name("environ").read_bytes()))
            raise InputError("seen")

    with pytest.raises(InputError, match="seen"):
        place_of(replace(run.context(), progress=progress), shop.location(ref=shop.first), "src")
    assert lines[-1].startswith(f"fetching {shop.url}: 0.0 MiB in ")
    assert processes
    assert SECRET not in "".join(processes)
    assert "Raise `timeout`" in run.again().fault(src=shop.location(ref=shop.first, timeout=0.3))


def test_logins_and_certificates(run, shop, server, tmp_path):
    location, stored = shop.location(path="deploy"), tmp_path / ".git-credentials"
    write(tmp_path, {".gitconfig": f'[credential]\nhelper = store\n[http "{server.url}"]\nsslVerify = false\n'})
    write(tmp_path, {"ask": f"#!/bin/sh\ntouch {tmp_path}/asked\n"})
    (tmp_path / "ask").chmod(0o755)
    run.environ |= {"GIT_SSL_NO_VERIFY": "1", "GIT_ASKPASS": str(tmp_path / "ask")}
    run.environ |= {"GIT_TRACE_CURL": str(tmp_path / "trace"), "GIT_TRACE_REDACT": "0"}

    assert run.names(location) == ["three"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    for changes, remedy in (("ca_cert", None), "`ca_cert`"), (("password", "x"), "`password`"):
        run.repositories = [server.entry(**dict([changes]))]
        assert f"{remedy}." in run.fault(src=location)
    run.repositories = [server.entry(username=None, password=None)]
    assert "Check `username` and `password`" in run.fault(src=location)
    assert not {"asked", "trace"} & set(os.listdir(tmp_path))

    stored.write_text(server.url.replace("://", f"://deployer:{SECRET}@") + "\n")
    assert run.empty_cache().names(location) == ["three"]

    alias = "https://127.0.0.1:1"
    with (tmp_path / ".gitconfig").open("a") as config:
        config.write(f'[url "{server.url}"]\ninsteadOf = {alias}/mirror\n')
    assert "Check `ca_cert`" in run.fault(src={"git": f"{alias}/mirror/shop.git"})


def test_credentials_follow_no_redirect(run, tmp_path):
    with GitServer(tmp_path / "old", tls=False) as old, GitServer(tmp_path / "new", tls=False) as new:
        moved = new.repository("shop")
        moved.commit({"a.yaml": config_map("moved")})
        old.redirects["shop.git"], location = moved.url, {"git": f"{old.url}/shop.git"}
        write(tmp_path, {".gitconfig": f'[http "{old.url}"]\nextraHeader = Authorization: Bearer {SECRET}\n'})
        assert run.names(location) == ["moved"]
        assert old.requests[0][1] == f"Bearer {SECRET}"

        (tmp_path / ".gitconfig").unlink()
        old.password = new.password = SECRET
        run.repositories = [old.entry()]
        assert "Give the final URL" in run.fault(src=location)
        assert not any(authorization for _, authorization in new.requests)


def test_ssh_checks_the_host_key_and_fetches_over_the_old_protocol(run, shop, tmp_path):
    keys = tmp_path / "sshd"
    keys.mkdir()
    ssh = f"{_openssh()}/ssh -F none -o IdentityAgent=none"
    run.environ["GIT_SSH_COMMAND"] = f"{ssh} -o StrictHostKeyChecking=no -o UserKnownHostsFile={tmp_path}/none"
    with running_bastion(keys) as sshd:
        host = "ssh://{ansible_user}@{ansible_host}:{ansible_port}".format(**sshd.variables)
        shop.git("branch", "--force", "ahead", shop.git("commit-tree", "-mAhead", "-pmain", "main^{tree}"))
        inner = shop.git("rev-parse", "ahead")
        shop.git("branch", "--force", "ahead", shop.git("commit-tree", "-mAhead", "-pahead", "main^{tree}"))
        location = {"git": f"{host}{shop.directory}", "ref": inner, "path": "deploy"}
        entry = {"url": host, "ssh_key": (keys / "user").read_text().replace("\n", "\r\n").strip()}

        run.repositories = [entry]
        assert "Check `known_hosts`" in run.fault(src=location)
        run.repositories = [entry | {"known_hosts": "sshd/known_hosts", "ssh_key": "sshd/host"}]
        assert "Check `ssh_key`" in run.fault(src=location)
        run.repositories = [entry | {"known_hosts": "sshd/known_hosts"}]
        assert run.names(location) == ["three"]


@pytest.fixture(scope="module")
def ssh_keys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("signers")
    for name in ("ada", "eve"):
        subprocess.run([_openssh() / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
        (directory / f"{name}.allowed").write_text(f"{name}@example.com {(directory / f'{name}.pub').read_text()}")
    return directory


def _signing(repository, key, kind):
    repository.git("config", "gpg.format", "ssh")
    repository.git("config", "gpg.ssh.program", _openssh() / "ssh-keygen")
    repository.git("config", "user.signingKey", key)
    repository.git("config", f"{kind}.gpgSign", "true")


def test_ssh_signature_of_a_commit_is_checked_at_every_run(run, local, ssh_keys, tmp_path):
    unsigned = local.commit({"a.yaml": config_map("a")})
    _signing(local, ssh_keys / "ada", "commit")
    local.commit()
    assert run.names(local.location(ref=unsigned)) == ["a"]
    write(tmp_path, {".gitconfig": f'[gpg "ssh"]\nallowedSignersFile = {ssh_keys}/ada.allowed\nprogram = true\n'})

    run.repositories = [{"url": local.url, "allowed_signers": str(ssh_keys / "ada.allowed")}]
    assert run.names(local.location()) == ["a"]
    assert "no valid signature" in run.fault(src=local.location(ref=unsigned))
    run.repositories = [{"url": local.url, "allowed_signers": (ssh_keys / "eve.allowed").read_text()}]
    assert "(main) has no valid signature" in run.again().fault(src=local.location())


def test_signed_tag_vouches_for_its_commit_under_its_own_name(run, server, ssh_keys):
    tagged = server.repository("tagged")
    _signing(tagged, ssh_keys / "eve", "tag")
    tagged.commit({"a.yaml": config_map("a")}, tag="v1.0.0")
    tagged.git("update-ref", "refs/tags/v2.0.0", "refs/tags/v1.0.0")
    location = tagged.location(semver="1.x")
    run.repositories = [server.entry(allowed_signers=str(ssh_keys / "eve.allowed"))]
    pin = run.place(location).pin
    assert "no valid signature" in run.fault(src=tagged.location(semver="2.x"))

    run.repositories = [server.entry(allowed_signers=str(ssh_keys / "ada.allowed"))]
    assert "no valid signature" in run.fault(src=location)
    _signing(tagged, ssh_keys / "ada", "tag")
    tagged.git("tag", "--force", "--message=Again", "v1.0.0")
    assert run.again().names(location) == ["a"]

    tagged.commit(tag="v1.0.0")
    run.lock_to(pin)
    server.take_counts()
    assert run.again().names(location) == ["a"]
    assert not server.requests
    assert "no valid signature" in run.empty_cache().fault(src=location)


def test_gpg_signature_counts_only_for_the_given_keys(run, local, tmp_path_factory, request):
    home = tmp_path_factory.mktemp("gpg")
    run.environ["GNUPGHOME"] = local.environ["GNUPGHOME"] = str(home)
    request.addfinalizer(lambda: subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True))

    def gpg(*arguments):
        return subprocess.check_output(["gpg", "--batch", "--quiet", "--homedir", home, *arguments])

    for name in ("ada", "eve"):
        gpg("--passphrase=", "--quick-generate-key", f"{name.title()} <{name}@example.com>", "ed25519")
    (home / "ada.gpg").write_bytes(gpg("--export", "ada"))
    other = gpg("--armor", "--export", "eve").decode()
    local.git("config", "commit.gpgSign", "true")
    local.commit({"a.yaml": config_map("a")})

    run.repositories = [{"url": local.url, "gpg_keys": [other, str(home / "ada.gpg")]}]
    assert run.names(local.location()) == ["a"]
    run.repositories = [{"url": local.url, "gpg_keys": [other]}]
    assert "no valid signature" in run.fault(src=local.location())

    for revocation in (home / "openpgp-revocs.d").iterdir():
        revocation.write_text(revocation.read_text().replace(":-----BEGIN", "-----BEGIN"))
        gpg("--import", revocation)
    run.repositories = [{"url": local.url, "gpg_keys": [gpg("--armor", "--export", "ada").decode()]}]
    assert "no valid signature" in run.fault(src=local.location())
