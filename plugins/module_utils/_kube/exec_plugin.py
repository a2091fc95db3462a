"""Get credentials from a kubeconfig's exec plugin."""

from __future__ import annotations

import base64
import json
import math
import os
import re
import subprocess
from collections.abc import Mapping
from datetime import datetime
from itertools import pairwise

from .credentials import Credential, bearer
from .errors import InputError
from .kubeconfig import Entry
from .redaction import scrub
from .resources import Object

_API_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_SECRET_NAME = re.compile("secret|token|passw|key", re.IGNORECASE)


class ExecPlugin:
    """Run a kubeconfig's exec plugin, and read the credential that it prints."""

    def __init__(self, config: Entry, cluster: Entry, environ: Mapping[str, str]) -> None:
        self._config = config
        self._command = config.path("command") if os.sep in config.text("command") else config.text("command")
        self._name = f"The exec plugin {self._command!r} of {config.where}"
        self._api_version = config.text("apiVersion")
        if self._api_version not in _API_VERSIONS:
            raise InputError(f"{self._name} needs the apiVersion {' or '.join(_API_VERSIONS)}.")
        if config.text("interactiveMode") == "Always":
            raise InputError(f"{self._name} needs a terminal, and there is none. Set interactiveMode: IfAvailable.")
        spec: Object = {"interactive": False}
        if config.value("provideClusterInfo", bool):
            spec["cluster"] = _cluster_info(cluster)
        request = {"apiVersion": self._api_version, "kind": "ExecCredential", "spec": spec}
        self._variables = {item.text("name"): item.text("value") for item in config.parts("env")}
        self._environ = {**environ, **self._variables, "KUBERNETES_EXEC_INFO": json.dumps(request)}

    def secrets(self) -> set[str]:
        """Return the values of the variables and flags whose names suggest a credential."""
        arguments = [piece for argument in self._config.texts("args") for piece in argument.split("=", 1)]
        flags = [(flag, value) for flag, value in pairwise(arguments) if flag.startswith("-")]
        named = [*self._variables.items(), *flags]
        return {value for name, value in named if _SECRET_NAME.search(name) and not value.startswith("-")}

    def fetch(self, seconds_allowed: float) -> Credential:
        output = self._run(seconds_allowed)
        try:
            reply = json.loads(output)
            api_version, status = reply["apiVersion"], Entry(dict(reply["status"]), "an exec plugin's reply")
            expiry = status.text("expirationTimestamp")
            expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._name} printed no valid ExecCredential. Run it by hand to see why.") from None
        if api_version != self._api_version:
            raise InputError(f"{self._name} did not answer in {self._api_version}. Correct its apiVersion.")
        token, certificate, key = map(status.text, ("token", "clientCertificateData", "clientKeyData"))
        if bool(certificate) != bool(key) or not (token or certificate):
            raise InputError(f"{self._name} returned neither a token nor a certificate with its key.")
        return Credential(token and bearer(token, self._config.where), certificate.encode(), key.encode(), expires)

    def _run(self, seconds_allowed: float) -> bytes:
        try:
            result = subprocess.run(
                [self._command, *self._config.texts("args")],
                env=self._environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds_allowed,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"{self._name} did not finish in time. Log in first, or raise timeout.") from None
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "invalid argument")
            hint = self._config.text("installHint").strip() or "Install it, or correct its command."
            raise InputError(f"{self._name} cannot be run: {reason}. {hint}") from None
        if result.returncode:
            complaint = scrub(result.stderr.decode(errors="replace"), self.secrets()).strip()[-500:]
            raise InputError(f"{self._name} failed with exit code {result.returncode}: {complaint or 'no message'}")
        return result.stdout


def _cluster_info(cluster: Entry) -> Object:
    copied = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster.settings.get(key) for key in copied}
    info["certificate-authority-data"] = base64.b64encode(cluster.content("certificate-authority")).decode()
    for extension in cluster.parts("extensions"):
        if extension.text("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.settings.get("extension")
    return {key: value for key, value in info.items() if value}
