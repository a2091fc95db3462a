"""Run `git`, so that a credential reaches only its own host, and nothing prompts or goes unverified."""

from __future__ import annotations

import base64
import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ....module_utils._kube.errors import InputError
from ....module_utils._manifest.limits import MAX_BYTES
from ....module_utils._manifest.secrets import HIDDEN
from ..context import Context
from ..programs import Streams, exit_status, find_program
from ..scratch import scratch_directory, scratch_file
from .address import address_of
from .model import Repository

MAX_DOWNLOAD_BYTES = 512 * 1024**2
_FIRST_PROGRESS, _NEXT_PROGRESS = 2, 5  # seconds
_MAX_COMPLAINT = 600
# The rest name the repository of a hook that started Ansible, trace credentials, or turn checks off.
_KEPT = re.compile(r"(?!GIT_)|GIT_(CONFIG_|SSH|SSL_(?!NO_VERIFY)|PROXY_|HTTP_|EXEC_PATH)")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "credential.interactive=false",
    "fetch.unpackLimit=1",
    "gc.auto=0",
    "maintenance.auto=false",
    "transfer.bundleURI=false",
)
_REDIRECT = r"returned error: 30[1-8]"
_REMEDIES = {
    _REDIRECT: "It redirects, and credentials do not follow. Give the final URL, which may end in .git.",
    r"Authentication failed|could not read (Username|Password)|error: 40[13]": (
        "Check `username` and `password`. Over http://, a login needs `plain_http`."
    ),
    r"certificate": "Check `ca_cert`.",
    r"Host key verification failed": "Check `known_hosts`.",
    r"Permission denied \(": "Check `ssh_key`, which can have no passphrase.",
    r"not our ref": "The server no longer has that commit, or never had it.",
}


class GitError(InputError):
    """Git has run, and failed."""


class Git:
    """Run git for one repository. Files with credentials go into `scratch`."""

    def __init__(self, context: Context, url: str, repository: Repository, timeout: float, scratch: str) -> None:
        self.url, self.scratch = url, scratch
        self._context, self._repository, self._timeout = context, repository, timeout
        self._program = find_program(("git",), context.environ)
        self._environ = {name: value for name, value in context.environ.items() if _KEPT.match(name)}
        self._environ |= {**_ENVIRONMENT, "GIT_CEILING_DIRECTORIES": os.path.dirname(scratch)}
        self._started = time.monotonic()
        self._next_progress = self._started + _FIRST_PROGRESS

    @classmethod
    @contextmanager
    def opened(cls, context: Context, url: str, repository: Repository, timeout: float) -> Iterator[Git]:
        with scratch_directory() as (scratch, _):
            yield cls(context, url, repository, timeout, scratch)

    def file(self, name: str, text: str) -> str:
        path = os.path.join(self.scratch, name)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode(errors="surrogateescape"))
        return path

    def run(
        self,
        arguments: Sequence[str],
        directory: str = "",
        *,
        given: bytes = b"",
        into: IO[bytes] | None = None,
        environ: Mapping[str, str] | None = None,
    ) -> bytes:
        """Run git on the bare repository `directory`, or on none. Return its output, unless that goes `into` a file."""
        command = [self._program, "-C", self.scratch, *([f"--git-dir={directory}"] if directory else [])]
        command += [*_as_options(_SETTINGS), *arguments]
        with scratch_file() as (stdin, _), scratch_file() as (output, _), scratch_file() as (errors, _):
            stdin.write(given)
            stdin.seek(0)

            def watch() -> None:
                self._watch(directory, output, errors)

            streams = Streams(stdin, into or output, errors)
            environment = {**self._environ, **(environ or {})}
            status = exit_status(command, environment, self._timeout, self.url, streams, watch)
            watch()
            if status:
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - 100 * _MAX_COMPLAINT))
                raise GitError(f"{self.url}: git failed: {self._redacted(errors.read().decode(errors='replace'))}")
            output.seek(0)
            return output.read()

    def ask(self, arguments: Sequence[str], directory: str = "") -> bytes:
        """Run a command that reaches the server."""
        # The user's `insteadOf` may lead elsewhere.
        url = re.sub(r"(?<=://)[^/]*@", "", os.fsdecode(self.run(["ls-remote", "--get-url", "--", self.url])).strip())
        environ = {} if re.match("https?://", url) else {"GIT_SSH_COMMAND": self._ssh_command()}
        if self._repository.ca_cert:
            environ["GIT_SSL_CAINFO"] = self.file("ca_cert", self._repository.ca_cert)
        anonymous = ["credential.helper=", *_http(url, "extraHeader=")]
        is_exposed = url.startswith("http://") and not (self._repository.plain_http or address_of(url).is_loopback)

        def attempt(redirects: str, login: list[str]) -> bytes:
            settings = [*_http(url, "sslVerify=true"), *_http(url, f"followRedirects={redirects}"), *login]
            return self.run([*_as_options(settings), *arguments], directory, environ=environ)

        try:
            return attempt("false", anonymous if is_exposed else self._login())
        except GitError as error:
            if not re.search(_REDIRECT, str(error)):
                raise
            # Git would send headers, and a password that it has used already, to wherever a redirect leads.
            environ["GIT_ALLOW_PROTOCOL"] = "https:http" if url.startswith("http://") else "https"
            with suppress(GitError):
                return attempt("initial", anonymous)
            raise

    def _login(self) -> list[str]:
        repository = self._repository
        if not repository.password:
            return [f"credential.username={repository.username}"] if repository.username else []
        if re.search(r"[\r\n]", repository.password):
            raise InputError(f"{self.url}: `password` must be one line.")
        login = self.file("login", f"username={repository.username or 'git'}\npassword={repository.password}\n")
        helper = f'!f() {{ test "$1" != get || command -p cat {shlex.quote(login)}; }}; f'
        # It is the only helper, so no other stores the password, and it answers only for this host.
        return ["credential.helper=", f"credential.{'/'.join(self.url.split('/')[:3])}.helper={helper}"]

    def _ssh_command(self) -> str:
        repository = self._repository
        options = ["BatchMode=yes", "StrictHostKeyChecking=yes", "ForwardAgent=no"]
        if repository.ssh_key:
            key = self.file("ssh_key", repository.ssh_key)
            options += [f'IdentityFile="{key}"', "IdentitiesOnly=yes", "IdentityAgent=none"]
        if repository.known_hosts:
            hosts = self.file("known_hosts", repository.known_hosts)
            options += [f'UserKnownHostsFile="{hosts}"', f"GlobalKnownHostsFile={os.devnull}", "UpdateHostKeys=no"]
            options += ["NoHostAuthenticationForLocalhost=no", "VerifyHostKeyDNS=no"]
        if repository.ssh_key or repository.known_hosts:
            options.append("ControlPath=none")  # a shared connection was opened with other keys
        if repository.username and repository.ssh_key and "@" not in self.url:
            options.append(f"User={repository.username}")
        own = (
            self._environ.get("GIT_SSH_COMMAND")
            or os.fsdecode(self.run(["config", "--default=", "--get", "core.sshCommand"])).strip()
            or shlex.quote(self._environ.get("GIT_SSH") or "ssh")
        )
        # Of two values for an option, ssh takes the first.
        program = re.match(r"(.*?(^|[\s/])ssh['\"]?)(?=\s|$)|.*", own, re.DOTALL)
        end = program.end() if program else len(own)
        return f"{own[:end]} {shlex.join(f'-o{option}' for option in options)}{own[end:]}"

    def _watch(self, directory: str, *streams: IO[bytes]) -> None:
        if any(os.fstat(stream.fileno()).st_size > MAX_BYTES for stream in streams):
            raise InputError(f"{self.url}: its list of refs or files is over the limit of {MAX_BYTES >> 20} MiB.")
        size = 0
        for pack in Path(directory).glob("objects/pack/*") if directory else ():
            with suppress(FileNotFoundError):
                size += pack.stat().st_size
        if size > MAX_DOWNLOAD_BYTES:
            raise InputError(
                f"{self.url}: the download is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB. "
                "Keep the manifests in a smaller repository, or use `checkout`."
            )
        if (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + _NEXT_PROGRESS
            self._context.progress(f"fetching {self.url}: {size / 1024**2:.1f} MiB in {now - self._started:.0f} s")

    def _redacted(self, error_text: str) -> str:
        """Keep git's own words, since a server may quote what it was sent, and add a remedy."""
        username, password = self._repository.username or "git", self._repository.password
        for secret in (base64.b64encode(f"{username}:{password}".encode()).decode(), password) if password else ():
            error_text = error_text.replace(secret, HIDDEN)
        lines = [line for line in error_text.splitlines() if not line.startswith(("remote:", "hint:", "@"))]
        text = re.sub(r"(?<=://)[^/\s]*@|\?[^\s']+|fatal: |Please make sure you have.*", "", " ".join(lines))
        text = " ".join("".join(one if one.isprintable() else " " for one in text).split())
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, text)), "")
        return f"{text[-_MAX_COMPLAINT:].removesuffix('.')}. {remedy}".strip()


def _as_options(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _http(url: str, setting: str) -> list[str]:
    """Name a setting for the very URL too, since git prefers the user's for a host to a general one."""
    return [f"http.{setting}", f"http.{url}.{setting}"]
