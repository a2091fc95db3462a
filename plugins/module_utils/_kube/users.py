"""Turn a kubeconfig's user into a source of credentials."""

from __future__ import annotations

import base64
import os
from collections.abc import Callable, Mapping
from dataclasses import replace

from .credentials import Credential, Credentials, bearer, token_from_file
from .errors import InputError
from .kubeconfig import Entry


def credentials_of(user: Entry, cluster: Entry, environ: Mapping[str, str]) -> tuple[Credentials, set[str]]:
    """Return the user's source of credentials, and the secrets that its settings hold."""
    fixed = _fixed_credential(user)
    secrets = secrets_of(fixed)

    def renewing(fetch: Callable[[float], Credential]) -> Credentials:
        return Credentials(
            lambda seconds: replace(fetch(seconds), certificate=fixed.certificate, key=fixed.key), renewable=True
        )

    token_file = user.path("tokenFile")
    if token_file and (os.path.exists(token_file) or not fixed.authorization):
        secrets |= secrets_of(token_from_file(token_file, user.where))
        return renewing(lambda _seconds: token_from_file(token_file, user.where)), secrets
    if user.value("auth-provider", dict) and not fixed.authorization:
        if (name := user.part("auth-provider").text("name")) != "oidc":
            raise InputError(
                f"The auth-provider {name!r} of {user.where} was removed from kubectl. Use an exec plugin."
            )
        from .oidc import OidcProvider

        config = user.part("auth-provider").part("config")
        secrets |= {config.text(key) for key in ("id-token", "refresh-token", "client-secret")}
        return renewing(OidcProvider(config, environ).fetch), secrets
    if user.settings.get("exec") is not None and not (fixed.authorization or fixed.certificate):
        from .exec_plugin import ExecPlugin

        plugin = ExecPlugin(user.part("exec"), cluster, environ)
        return Credentials(plugin.fetch, renewable=True), plugin.secrets()
    return Credentials(lambda _seconds: fixed, renewable=False), secrets


def _fixed_credential(user: Entry) -> Credential:
    certificate, key = user.content("client-certificate"), user.content("client-key")
    if bool(certificate) != bool(key):
        raise InputError(f"The client certificate and the client key of {user.where} must be given together.")
    authorization = ""
    if user.text("token"):
        authorization = bearer(user.text("token"), user.where)
    elif user.text("username"):
        authorization = (
            "Basic " + base64.b64encode(f"{user.text('username')}:{user.text('password')}".encode()).decode()
        )
    return Credential(authorization, certificate, key)


def secrets_of(credential: Credential) -> set[str]:
    key = credential.key
    return {credential.authorization.partition(" ")[2], key.decode(errors="replace"), base64.b64encode(key).decode()}
