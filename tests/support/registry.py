"""Run a real OCI registry on loopback, with TLS and a login."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from support.proxy import self_signed
from support.waiting import eventually

USERNAME, PASSWORD = "deployer", "p@ss w0rd:é"
_BCRYPT_OF_PASSWORD = "$2b$04$wNM8/R1j96TQPNMUwt64FOWK7yOdP7HTpaw5piG5IAL0.AN4/Vj5a"


@dataclass(frozen=True)
class Registry:
    """This holds the address and certificate of a running registry."""

    host: str
    ca_cert: str


@contextmanager
def running(directory):
    program = shutil.which("docker-registry")
    if not program:
        pytest.skip("needs docker-registry, from the Debian package of that name")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    host, (certificate, key) = "{}:{}".format(*address), self_signed(directory, "registry")
    (directory / "logins").write_text(f"{USERNAME}:{_BCRYPT_OF_PASSWORD}\n")
    settings = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": host, "tls": {"certificate": certificate, "key": key}},
        "auth": {"htpasswd": {"realm": "charts", "path": str(directory / "logins")}},
    }
    (directory / "config.yml").write_text(json.dumps(settings))

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with (
        (directory / "log").open("w") as log,
        subprocess.Popen([program, "serve", directory / "config.yml"], stdout=log, stderr=log, env={}) as server,
    ):
        try:
            eventually(is_listening)
            yield Registry(host, certificate)
        finally:
            server.kill()
