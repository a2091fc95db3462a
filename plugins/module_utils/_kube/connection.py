"""Resolve connection options and the environment into one server and one identity."""

from __future__ import annotations

import base64
import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3

from .._options import CERTIFICATE_OPTIONS
from .credentials import Credential, Credentials, bearer, token_from_file
from .endpoint import Endpoint
from .errors import InputError
from .in_cluster import is_in_pod, service_account
from .kubeconfig import Entry, Kubeconfig, load_files, load_inline, load_untrusted
from .proxies import bypasses_proxy, checked_proxy, proxy_from_environment
from .resources import Object

DEFAULT_TIMEOUT = 15.0
ROUTE_OPTIONS = ("capi_cluster", "secret", "secret_key", "rancher")

_IDENTITY_OPTIONS = {
    "api_key": "token",
    "client_cert": "client-certificate",
    "client_key": "client-key",
    "username": "username",
    "password": "password",
}
_ENVIRONMENT_OPTIONS = (
    *_IDENTITY_OPTIONS,
    *("kubeconfig", "context", "host", "ca_cert", "validate_certs", "proxy", "no_proxy"),
    *("impersonate_user", "impersonate_groups"),
)
_ENVIRONMENT_ALIASES = {
    "ca_cert": "SSL_CA_CERT",
    "client_cert": "CERT_FILE",
    "client_key": "KEY_FILE",
    "validate_certs": "VERIFY_SSL",
}


@dataclass(frozen=True)
class Connection:
    """A connection holds all that is needed to send requests to one server as one identity."""

    endpoint: Endpoint
    credentials: Credentials
    timeout: float
    impersonation: tuple[tuple[str, str], ...] = ()  # headers
    compress: bool = True
    configured_secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def server(self) -> str:
        return self.endpoint.url

    def secrets(self) -> set[str]:
        """Return the credential strings to mask, including those that plugins have issued so far."""
        found = set(self.configured_secrets)
        for credential in tuple(self.credentials.issued):
            found |= secrets_of(credential)
        return found - {""}


def hub_connection(options: Mapping[str, Any], environ: Mapping[str, str]) -> Connection:
    """Build the hub's connection from explicit options, else K8S_AUTH_*, else what kubectl would use."""
    given = _with_environment(_set_options(options), environ)
    if _means_own_pod(given, environ):
        return _connect("the hub", given, *service_account(environ), environ)

    def current_context(config: Kubeconfig) -> str:
        if not config.current_context:
            raise InputError(
                f"There is no current-context in {config.source}. "
                f"Set the hub's context to one of: {config.context_names()}."
            )
        return config.current_context

    return _connect("the hub", given, *_entries("the hub", given, environ, current_context), environ)


def spoke_connection(options: Mapping[str, Any], cluster: str, environ: Mapping[str, str]) -> Connection:
    """Build a spoke's connection from explicit options, never current-context: a guess could hit the wrong cluster."""
    given, owner = _set_options(options), f"cluster {cluster}"
    if is_routed(options):  # ignoring the route would fall back to the controller's own kubeconfig
        raise InputError(f"This module cannot reach {owner} by a route. Give its kubeconfig or host.")

    def own_context(config: Kubeconfig) -> str:
        if cluster in config.contexts:
            return cluster
        if "kubeconfig" in given and len(config.contexts) == 1:
            return next(iter(config.contexts))
        raise InputError(
            f"No context in {config.source} is named like cluster {cluster}. "
            f"Set the spoke's context to one of: {config.context_names()}."
        )

    return _connect(owner, given, *_entries(owner, given, environ, own_context), environ)


def is_routed(options: Mapping[str, Any]) -> bool:
    """Tell whether the spoke is reached by way of the hub or Rancher. An empty value counts, to be refused later."""
    return any(options.get(name) is not None for name in ROUTE_OPTIONS)


def untrusted_connection(
    content: bytes, source: str, given: Object, cluster: str, environ: Mapping[str, str]
) -> Connection:
    """Build a connection from a kubeconfig that someone else wrote.

    Only proxy and trust settings are taken from the environment.
    """
    config = load_untrusted(content, source)
    name = next(iter(config.contexts)) if len(config.contexts) == 1 else given.get("context", cluster)
    if name not in config.contexts:
        raise InputError(
            f"None of the {len(config.contexts)} contexts of {source} is named {name}. Set the spoke's `context`."
        )
    if config.contexts[name].text("cluster") not in config.clusters:
        raise InputError(f"The context of {source} names a cluster that it does not define. Store a whole kubeconfig.")
    return _connect(f"cluster {cluster}", given, *config.select(name), environ)


def impersonation_headers(user: str, groups: Sequence[str]) -> tuple[tuple[str, str], ...]:
    return (("Impersonate-User", user), *(("Impersonate-Group", group) for group in groups))


def _set_options(options: Mapping[str, Any]) -> Object:
    given = {name: value for name, value in options.items() if value not in (None, "", [])}
    # Here, because on a bastion the home is the bastion's.
    return given | {name: os.path.expanduser(given[name]) for name in CERTIFICATE_OPTIONS if name in given}


def _with_environment(given: Object, environ: Mapping[str, str]) -> Object:
    if given.keys() & {"kubeconfig", "host"}:
        return given
    found: Object = {}
    for name in _ENVIRONMENT_OPTIONS:
        for suffix in (name.upper(), _ENVIRONMENT_ALIASES.get(name)):
            if suffix and (value := environ.get(f"K8S_AUTH_{suffix}")):
                found.setdefault(name, value)
    if "context" in given:  # it names a server and a user, so the environment may only say where the file is
        return {name: value for name, value in found.items() if name == "kubeconfig"} | given
    if given.keys() & _IDENTITY_OPTIONS.keys():
        found = {name: value for name, value in found.items() if name not in _IDENTITY_OPTIONS}
    if "impersonate_user" in given:
        found.pop("impersonate_groups", None)
    elif "impersonate_groups" in found:
        found["impersonate_groups"] = found["impersonate_groups"].split(",")
    if "validate_certs" in found:
        off = found["validate_certs"].strip().lower() in ("false", "no", "off", "0", "f", "n")
        # AWX says "off" for every credential without a CA, whatever its Verify SSL box says.
        found["validate_certs"] = not off or "ca_cert" in given or bool(environ.get("AWX_HOST"))
    return found | given


def _default_paths(environ: Mapping[str, str]) -> list[str]:
    home = [os.path.join(environ["HOME"], ".kube", "config")] if environ.get("HOME") else []
    return _split_paths(environ.get("KUBECONFIG", "")) or home


def _split_paths(paths: str | Sequence[str]) -> list[str]:
    listed = paths.split(os.pathsep) if isinstance(paths, str) else paths
    return [os.path.expanduser(str(path)) for path in listed if path]


def _means_own_pod(given: Object, environ: Mapping[str, str]) -> bool:
    return (
        not given.keys() & {"kubeconfig", "context", "host"}
        and is_in_pod(environ)
        and not any(os.path.exists(path) and os.path.getsize(path) for path in _default_paths(environ))
    )


def _entries(
    owner: str, given: Object, environ: Mapping[str, str], default_context: Callable[[Kubeconfig], str]
) -> tuple[Entry, Entry]:
    if "host" in given and not given.keys() & {"kubeconfig", "context"}:
        return Entry(where=owner), Entry(where=owner)
    source = given.get("kubeconfig")
    if isinstance(source, Mapping):
        config = load_inline(source)
    elif isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.exists(source):
        raise InputError(f"The kubeconfig of {owner} is text. Give a path, or a dictionary (the from_yaml filter).")
    else:
        paths = _default_paths(environ) if source is None else _split_paths(source)
        if not paths or (source is None and not any(map(os.path.exists, paths))):
            looked = f" at {', '.join(paths)}" if paths else ""
            raise InputError(f"There is no kubeconfig for {owner}{looked}. Set its kubeconfig or host, or KUBECONFIG.")
        config = load_files(paths)
    return config.select(given.get("context") or default_context(config))


def _connect(owner: str, given: Object, cluster: Entry, user: Entry, environ: Mapping[str, str]) -> Connection:
    cluster = _override_cluster(cluster, given)
    endpoint = _endpoint(cluster, given, environ)
    impersonation = _impersonation(owner, given, user)
    if identity := {key: given[name] for name, key in _IDENTITY_OPTIONS.items() if name in given}:
        user = Entry(identity, owner)  # replaces the kubeconfig's user whole: a leftover certificate would win
    elif endpoint.url.startswith("http://"):
        user = Entry()  # kubectl sends no stored credential in the clear
    credentials, secrets = credentials_of(user, cluster, environ)
    proxy_password = urlsplit(endpoint.proxy).password or ""
    secrets |= {proxy_password, unquote(proxy_password), user.text("password"), user.text("client-key-data")}
    secrets |= {value for name, value in given.get("proxy_headers", {}).items() if name.endswith("auth") and value}
    compress = not cluster.value("disable-compression", bool)
    return Connection(endpoint, credentials, _timeout(owner, given), impersonation, compress, frozenset(secrets))


def _timeout(owner: str, given: Object) -> float:
    with suppress(TypeError, ValueError):
        if 0 < (timeout := float(given.get("timeout", DEFAULT_TIMEOUT))) <= 86400:
            return timeout
    raise InputError(f"The timeout of {owner} must be a number of seconds, above 0 and at most 86400.")


def _override_cluster(cluster: Entry, given: Object) -> Entry:
    settings = dict(cluster.settings)
    if "host" in given:
        settings["server"] = given["host"] if "://" in given["host"] else f"https://{given['host']}"
    if "ca_cert" in given:
        settings["certificate-authority"] = os.path.abspath(given["ca_cert"])
        settings["certificate-authority-data"] = settings["insecure-skip-tls-verify"] = None
    if "validate_certs" in given:
        settings["insecure-skip-tls-verify"] = not given["validate_certs"]
    if "proxy" in given:
        settings["proxy-url"] = given["proxy"]
    return replace(cluster, settings=settings)


def _endpoint(cluster: Entry, given: Object, environ: Mapping[str, str]) -> Endpoint:
    verify = not cluster.value("insecure-skip-tls-verify", bool)
    authority = cluster.content("certificate-authority") if verify else b""
    url = _server_url(cluster, default_scheme="https" if authority or not verify else "http")
    if bypasses_proxy(url, given.get("no_proxy", "")):
        proxy = ""
    elif cluster.text("proxy-url"):
        proxy = checked_proxy(cluster.text("proxy-url"))
    else:
        proxy = proxy_from_environment(url, environ)
    desired = given.get("proxy_headers", {})
    headers = urllib3.make_headers(
        **{key: desired.get(key) for key in ("proxy_basic_auth", "basic_auth", "user_agent")}
    )
    return Endpoint(url, authority, verify, cluster.text("tls-server-name"), proxy, headers, environ)


def _server_url(cluster: Entry, default_scheme: str) -> str:
    server = cluster.text("server").strip()
    with suppress(ValueError):
        url = urllib3.util.parse_url(server if "://" in server else f"{default_scheme}://{server}")
        if url.scheme in ("https", "http") and url.host:
            return url._replace(auth=None, query=None, fragment=None).url.rstrip("/")
    raise InputError(f"The server of {cluster.where} must be a URL such as https://api.example.com:6443.")


def _impersonation(owner: str, given: Object, user: Entry) -> tuple[tuple[str, str], ...]:
    if "impersonate_user" in given:
        return impersonation_headers(given["impersonate_user"], given.get("impersonate_groups", ()))
    groups, extra = given.get("impersonate_groups") or user.texts("as-groups"), user.part("as-user-extra")
    details = [
        (f"Impersonate-Extra-{quote(key, safe='')}", text) for key in extra.settings for text in extra.texts(key)
    ]
    if user.text("as-uid"):
        details.append(("Impersonate-Uid", user.text("as-uid")))
    if user.text("as"):
        return (*impersonation_headers(user.text("as"), groups), *details)
    if groups or details:
        raise InputError(f"The connection to {owner} impersonates groups but no user. Set impersonate_user too.")
    return ()


# Ansible loads this file before it forks. Left to the workers, the import would cost up to a second per host and task.
if _means_own_pod(_with_environment({}, os.environ), os.environ):
    with suppress(ImportError):
        importlib.import_module("kubernetes")


# Turn a kubeconfig's user into a source of credentials.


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
