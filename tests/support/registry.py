"""Run a real OCI registry on loopback, with TLS and a login, and push to it with the real programs."""

import base64
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from support import helms
from support.proxy import self_signed
from support.sshd import conda_programs
from support.waiting import eventually

USERNAME, PASSWORD = "deployer", "p@ss w0rd:é"
BASIC = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
_BCRYPT_OF_PASSWORD = "$2b$04$wNM8/R1j96TQPNMUwt64FOWK7yOdP7HTpaw5piG5IAL0.AN4/Vj5a"


@cache
def program(name):
    """Return the path of oras, flux, cosign or helm, installed on first use."""
    return (helms.directory(4) if name == "helm" else conda_programs(name, name)) / name


@dataclass(frozen=True)
class Registry:
    """This holds the address and certificate of a running registry, and the home of those who push to it."""

    host: str
    ca_cert: str
    home: Path

    def url(self, name):
        return f"oci://{self.host}/{name}"

    def entry(self, **options):
        """Return an entry of `hubspoke_repositories`."""
        return {"url": self.url(""), "username": USERNAME, "password": PASSWORD, "ca_cert": self.ca_cert} | options

    def run(self, name, *arguments, cwd=None):
        environ = {"HOME": str(self.home), "SSL_CERT_FILE": self.ca_cert, "COSIGN_PASSWORD": "", "PATH": os.defpath}
        command = [program(name), *arguments]
        done = subprocess.run(command, cwd=cwd or self.home, env=environ, capture_output=True, text=True, check=False)
        assert not done.returncode, done.stderr
        return done.stdout

    def push(self, reference, directory, *files):
        """Push files with oras, and return the artifact's digest."""
        answer = self.run("oras", "push", "--format=json", f"{self.host}/{reference}", *files, cwd=directory)
        return json.loads(answer)["digest"]

    def push_chart(self, chart, repository):
        archive = self.run("helm", "package", chart).split()[-1]
        self.run("helm", "push", archive, self.url(repository))

    def digest(self, reference):
        return self.run("oras", "resolve", f"{self.host}/{reference}").strip()

    def key(self, name):
        """Return the path of a public key, made on first use."""
        if not (self.home / f"{name}.pub").exists():
            self.run("cosign", "generate-key-pair", f"--output-key-prefix={name}")
        return str(self.home / f"{name}.pub")

    def sign(self, reference, key, *flags, command="sign"):
        """Sign with no transparency log. Unless a flag says otherwise, that attaches a bundle."""
        private = self.key(key).removesuffix("pub") + "key"
        offline = ["--use-signing-config=false", "--tlog-upload=false"]
        self.run("cosign", command, "--yes", f"--key={private}", *offline, *flags, f"{self.host}/{reference}")


@contextmanager
def running(directory, *, has_tls=True):
    server_program = shutil.which("docker-registry")
    if not server_program:
        pytest.skip("needs docker-registry, from the Debian package of that name")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    host, (certificate, key) = "{}:{}".format(*address), self_signed(directory, "registry")
    (directory / "logins").write_text(f"{USERNAME}:{_BCRYPT_OF_PASSWORD}\n")
    (directory / ".docker").mkdir()
    (directory / ".docker/config.json").write_text(json.dumps({"auths": {host: {"auth": BASIC}}}))
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": host, "tls": {"certificate": certificate, "key": key} if has_tls else {}},
        "auth": {"htpasswd": {"realm": "charts", "path": str(directory / "logins")}},
    }
    (directory / "config.yml").write_text(json.dumps(settings))

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with (
        (directory / "log").open("w") as log,
        subprocess.Popen([server_program, "serve", directory / "config.yml"], stdout=log, stderr=log, env={}) as server,
    ):
        try:
            eventually(is_listening)
            yield Registry(host, certificate, directory)
        finally:
            server.kill()
