"""Get credentials from a kubeconfig's oidc auth-provider."""

from __future__ import annotations

import base64
import fcntl
import json
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus, urlencode

import urllib3
import yaml

from .credentials import Credential, bearer
from .endpoint import Endpoint
from .errors import HubspokeError, InputError
from .kubeconfig import Entry, parse_file
from .proxies import proxy_from_environment
from .resources import Object
from .transport import Transport, TransportError

_EXPIRY_MARGIN_SECONDS = 10


class OidcProvider:
    """Provide a kubeconfig's OIDC id-token, and refresh it when it has expired."""

    def __init__(self, config: Entry, environ: Mapping[str, str]) -> None:
        self._config = config
        self._environ = environ

    def fetch(self, seconds_allowed: float) -> Credential:
        deadline = time.monotonic() + seconds_allowed
        if self._expired() and self._config.file:
            try:
                self._refresh_file(os.path.realpath(self._config.file), deadline)
            except OSError as error:
                raise InputError(f"Cannot save the new id-token of {self._config.where}: {error.strerror}.") from None
        elif self._expired():
            self._refresh(deadline)
        token = self._config.text("id-token")
        return Credential(bearer(token, self._config.where), expires=_expiry(token))

    def _expired(self) -> bool:
        return _expiry(self._config.text("id-token")) <= time.time()

    def _update(self, settings: Mapping[str, Any]) -> None:
        self._config = replace(self._config, settings={**self._config.settings, **settings})

    def _refresh_file(self, path: str, deadline: float) -> None:
        """Refresh the token under a lock and save it, as kubectl does, since a refresh token may work only once."""
        directory = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)
            document = parse_file(path)
            stored = self._stored_config(document)
            self._update(stored)
            if not self._expired():
                return
            self._refresh(deadline)
            if os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK):
                stored.update(self._config.settings)
                with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), delete=False) as replacement:
                    yaml.safe_dump(document, replacement, sort_keys=False)
                os.replace(replacement.name, path)
        finally:
            os.close(directory)

    def _stored_config(self, document: Object) -> Object:
        for user in Entry(document).parts("users"):
            if user.text("name") == self._config.name:
                stored: Object = user.part("user").part("auth-provider").value("config", dict)
                return stored
        return {}

    def _refresh(self, deadline: float) -> None:
        config = self._config
        if not (config.text("refresh-token") and config.text("idp-issuer-url")):
            raise InputError(f"The id-token of {config.where} has expired and cannot be refreshed. Log in again.")
        issuer = self._ask(config.text("idp-issuer-url").rstrip("/") + "/.well-known/openid-configuration", deadline)
        tokens = self._new_tokens(issuer.text("token_endpoint"), deadline)
        if not tokens.text("id_token"):
            raise InputError(f"The identity provider of {config.where} returned no id-token. Log in again.")
        refresh_token = tokens.text("refresh_token") or config.text("refresh-token")
        self._update({"id-token": tokens.text("id_token"), "refresh-token": refresh_token})

    def _new_tokens(self, url: str, deadline: float) -> Entry:
        """Request new tokens with the client in the header, then in the body, as kubectl does.

        Okta refuses both at once.
        """
        client, secret = self._config.text("client-id"), self._config.text("client-secret")
        form = {"grant_type": "refresh_token", "refresh_token": self._config.text("refresh-token")}
        if not secret:
            return self._ask(url, deadline, {**form, "client_id": client})
        try:
            return self._ask(url, deadline, form, f"{quote_plus(client)}:{quote_plus(secret)}")
        except InputError:
            return self._ask(url, deadline, {**form, "client_id": client, "client_secret": secret})

    def _ask(self, url: str, deadline: float, form: Mapping[str, str] | None = None, basic: str = "") -> Entry:
        config = self._config
        provider = f"the identity provider of {config.where}"
        if not url.startswith(("https://", "http://")):
            raise InputError(f"Cannot refresh the id-token: {provider} has no valid URL.")
        headers = urllib3.HTTPHeaderDict({"Accept": "application/json"})
        if form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        if basic:
            headers.update(urllib3.make_headers(basic_auth=basic))
        authority, proxy = config.content("idp-certificate-authority"), proxy_from_environment(url, self._environ)
        transport = Transport(Endpoint(url, authority, proxy=proxy, environ=self._environ))
        body = urlencode(form).encode() if form else None
        try:
            reply = transport.send("POST" if form else "GET", "", headers, body, Credential(), deadline)
        except TransportError as error:
            raise HubspokeError(f"Cannot reach {provider}: {error}.") from None
        finally:
            transport.close()
        if reply.status != 200 or reply.document is None:
            raise InputError(f"Cannot refresh the id-token: {provider} answered HTTP {reply.status}. Log in again.")
        return Entry(reply.document, provider)


def _expiry(token: str) -> float:
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims["exp"]) - _EXPIRY_MARGIN_SECONDS
    except (IndexError, KeyError, TypeError, ValueError):
        return 0
