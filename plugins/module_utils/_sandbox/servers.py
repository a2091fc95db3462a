"""Define the credentials, command lines and readiness of etcd and of one cluster."""

from __future__ import annotations

import base64
import json
import secrets
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import loopback, pki
from .files import write_private
from .process import Process

_CONTROLLER_USER = "system:kube-controller-manager"
_ETCD_SOCKET = "socket:0"  # etcd demands a name that looks like HOST:PORT
# RequestReceived is written before the request is served, so the log is complete once a client has its answer.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["system:apiserver", _CONTROLLER_USER]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Etcd:
    """One etcd stores the data of every cluster.

    Clients reach it by a socket in its private directory, which takes a third less processor time than TLS. Its port
    for peers cannot be turned off, and admits only holders of its own certificate.
    """

    directory: Path
    peer_port: int

    @property
    def process(self) -> Process:
        return Process(self.directory, "etcd", _ETCD_SOCKET)

    def create(self) -> None:
        self.directory.mkdir(mode=0o700, exist_ok=True)
        pki.new_authority(self.directory)
        pki.issue(self.directory, "tls", "etcd")

    def command(self, program: Path) -> list[str]:
        client, peer = f"unix://{_ETCD_SOCKET}", loopback.url(self.peer_port)
        return [
            str(program),
            f"--data-dir={self.directory}/data",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
            "--peer-client-cert-auth",
            f"--peer-trusted-ca-file={self.directory}/ca.crt",
            f"--peer-cert-file={self.directory}/tls.crt",
            f"--peer-key-file={self.directory}/tls.key",
        ]

    def is_ready(self) -> bool:
        tls = ssl.create_default_context(cafile=self.directory / "ca.crt")
        tls.load_cert_chain(self.directory / "tls.crt", self.directory / "tls.key")
        return loopback.answers(self.peer_port, "/version", tls, {})


@dataclass(frozen=True)
class Server:
    """A sandbox cluster is an API server with its controller manager."""

    directory: Path
    port: int

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def url(self) -> str:
        return loopback.url(self.port)

    @property
    def token(self) -> str:
        return (self.directory / "token").read_text()

    @property
    def ca_file(self) -> Path:
        return self.directory / "ca.crt"

    @property
    def audit_log(self) -> Path:
        return self.directory / "audit.log"

    @property
    def own_kubeconfig(self) -> Path:
        """Return the kubeconfig of the cluster's own processes, whose requests are not audited."""
        return self.directory / "controllers.kubeconfig"

    @property
    def api(self) -> Process:
        return Process(self.directory, "kube-apiserver")

    @property
    def controllers(self) -> Process:
        return Process(self.directory, "kube-controller-manager")

    def create(self) -> None:
        self.directory.mkdir(mode=0o700, exist_ok=True)
        pki.new_authority(self.directory)
        pki.issue(self.directory, "tls", self.name)
        pki.new_key(self.directory / "service-accounts.key")
        tokens = {user: secrets.token_hex(24) for user in ("admin", _CONTROLLER_USER)}
        files = {
            "token": tokens["admin"],
            "tokens.csv": "".join(f"{token},{user},{user},system:masters\n" for user, token in tokens.items()),
            "audit-policy.json": json.dumps(_AUDIT_POLICY),
            self.own_kubeconfig.name: json.dumps(kubeconfig({self: tokens[_CONTROLLER_USER]})),
        }
        for name, text in files.items():
            write_private(self.directory / name, text)

    def api_command(self, program: Path, etcd: Etcd, *, audit: bool) -> list[str]:
        auditing = [
            f"--audit-policy-file={self.directory}/audit-policy.json",
            f"--audit-log-path={self.audit_log}",
            "--audit-log-mode=blocking",
            "--audit-log-maxsize=10000",
        ]
        return [
            str(program),
            f"--bind-address={loopback.HOST}",
            f"--advertise-address={loopback.HOST}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.directory}/tls.crt",
            f"--tls-private-key-file={self.directory}/tls.key",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self.directory}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            # This flag splits its value at commas, so it names the file from the working directory.
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            # From the working directory too, because a socket's path has at most 107 bytes.
            f"--etcd-servers=unix://../{etcd.directory.name}/{_ETCD_SOCKET}",
            f"--etcd-prefix=/{self.name}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            "--etcd-count-metric-poll-period=0",  # or an idle server would count every kind each minute
            *(auditing if audit else ()),
        ]

    def controllers_command(self, program: Path) -> list[str]:
        return [
            str(program),
            f"--kubeconfig={self.own_kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            f"--root-ca-file={self.ca_file}",
            "--service-account-private-key-file=service-accounts.key",
            f"--flex-volume-plugin-dir={self.directory}/volume-plugins",
            # These poll for nodes, or would evict the pods of simulated ones for want of heartbeats.
            "--controllers=*,-attachdetach,-nodeipam,-nodelifecycle",
        ]

    def api_is_ready(self) -> bool:
        return self.answers("/readyz") and self.answers("/api/v1/namespaces/default")

    def controllers_are_ready(self) -> bool:
        return self.answers("/api/v1/namespaces/default/serviceaccounts/default")

    def answers(self, path: str) -> bool:
        tls = ssl.create_default_context(cafile=self.ca_file)
        return loopback.answers(self.port, path, tls, {"Authorization": f"Bearer {self.token}"})


def kubeconfig(tokens: dict[Server, str]) -> dict[str, Any]:
    """Build a self-contained kubeconfig with a context named like each server. The first is current."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(tokens)).name,
        "contexts": [{"name": each.name, "context": {"cluster": each.name, "user": each.name}} for each in tokens],
        "clusters": [
            {
                "name": each.name,
                "cluster": {
                    "server": each.url,
                    "certificate-authority-data": base64.b64encode(each.ca_file.read_bytes()).decode(),
                },
            }
            for each in tokens
        ],
        "users": [{"name": each.name, "user": {"token": token}} for each, token in tokens.items()],
    }
