"""Check the signature of a commit or tag with git, against given keys and none of the user's own."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from typing import Literal

from ....module_utils._kube.errors import InputError
from ..programs import find_program, run_program
from .git_cli import Git, GitError
from .model import Repository

_TIMEOUT = 60


def new_repository(git: Git, directory: str, commit: str) -> None:
    """Create an empty bare repository that can hold this commit."""
    algorithm = "sha256" if len(commit) == 64 else "sha1"
    git.run(["init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}", directory])


class Verifier:
    """Check what vouches for one commit."""

    def __init__(self, git: Git, repository: Repository, environ: Mapping[str, str], commit: str) -> None:
        self._git, self._commit = git, commit
        home = tempfile.mkdtemp(dir=git.scratch)
        self._directory = os.path.join(home, "git")
        new_repository(git, self._directory, commit)
        self._environ = {"GNUPGHOME": home, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self._environ |= {"HOME": home, "GIT_CONFIG_COUNT": "0", "GIT_CONFIG_PARAMETERS": ""}
        self._settings = ["-c", f"gpg.ssh.allowedSignersFile={git.file('signers', repository.allowed_signers)}"]
        self._settings += ["-c", "gpg.x509.program=false"]
        git.file(os.path.join(home, "gpg.conf"), "no-autostart\nno-auto-key-retrieve\ntrust-model always\n")
        if repository.allowed_signers:
            find_program(("ssh-keygen",), environ)
        if repository.gpg_keys:
            keys = [git.file(f"gpg_key{number}", key) for number, key in enumerate(repository.gpg_keys)]
            command = [find_program(("gpg",), environ), "--batch", "--quiet", "--homedir", home, "--import", *keys]
            run_program(command, environ, _TIMEOUT, f"{git.url}: `gpg_keys`", str)

    def is_signed_commit(self, content: bytes) -> bool:
        if self._stored("commit", content) != self._commit:
            raise InputError(f"{self._git.url}: what was fetched as {self._commit[:12]} is not that commit.")
        return self._is_signed("commit", self._commit)

    def is_signed_tag(self, content: bytes, name: str) -> bool:
        """Check its name too, or an old release's signed tag would pass under a newer version's name."""
        start = os.fsencode(f"object {self._commit}\ntype commit\ntag {name}\n")
        return content.startswith(start) and self._is_signed("tag", self._stored("tag", content))

    def _stored(self, kind: str, content: bytes) -> str:
        arguments = ["hash-object", "-w", "--literally", "--stdin", "-t", kind]
        return self._git.run(arguments, self._directory, given=content).decode().strip()

    def _is_signed(self, kind: Literal["commit", "tag"], name: str) -> bool:
        try:
            self._git.run([*self._settings, f"verify-{kind}", name], self._directory, environ=self._environ)
        except GitError:
            return False
        return True
