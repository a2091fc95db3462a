"""Use Rancher's v3 API: log in, list its clusters, and reach each through its proxy."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote, urlsplit

import urllib3

from .._kube import retry
from .._kube.connection import Connection, spoke_connection
from .._kube.credentials import Credential, Credentials, bearer
from .._kube.errors import HubspokeError, InputError, UnreachableError
from .._kube.resources import Object
from .._kube.transport import ConnectError, LostReplyError, Reply, Transport, TransportError

_CLUSTERS = "/v3/clusters"
# Each login with its logout. The older one is deprecated since Rancher 2.13, and can be switched off.
_SESSION_APIS = (
    ("/v1-public/login", "/v1/logout"),
    ("/v3-public/localProviders/local?action=login", "/v3/tokens?action=logout"),
)
_SERVING_STATES = ("active", "updating", "upgrading")  # a cluster's API stays up while its nodes are replaced
_IDENTITY = ("token", "username", "password")
_NETWORK = ("ca_cert", "validate_certs", "timeout", "proxy")
_SESSION_MILLISECONDS = 3_600_000  # a killed run cannot log out
_LOGOUT_SECONDS = 3.0
_LONGEST_PAUSE = 1.0
_MOST_PAGES = 1000
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "hubspoke.k8s"}


def why_not_active(cluster: Object) -> str:
    """Say why a cluster cannot be reached, or return "". A new one briefly claims to be active without an agent."""
    if cluster.get("state") not in _SERVING_STATES:
        return f"its state is {cluster.get('state') or 'unknown'}"
    is_ranchers_own = cluster.get("internal") or cluster.get("id") == "local"  # which needs no agent
    return "" if is_ranchers_own or cluster.get("agentImage") else "it has no agent yet"


class Rancher:
    """Call one Rancher server, logging in on first use. `options` are those of `rancher`, `timeout` and `proxy`."""

    def __init__(self, options: Object, environ: Mapping[str, str]) -> None:
        self.url = _normal_url(options.get("url") or "")
        if not self.url:
            raise InputError("`rancher.url` must be like https://rancher.example.com, with no credentials or query.")
        self._label = f"Rancher at {self.url}"
        self._environ = environ
        self._identity = _identity(options, environ, self.url)
        self._network = {name: options.get(name) for name in _NETWORK}
        self._credentials = Credentials(self._authenticate, renewable="token" not in self._identity)
        self._own = self._connection_to(self.url, {})
        self._transport = Transport(self._own.endpoint)
        self._session: Credential | None = None
        self._session_apis: tuple[tuple[str, str], ...] = _SESSION_APIS

    def cluster(self, cluster_id: str) -> Object | None:
        reply = self._get(f"{_CLUSTERS}/{_segment(cluster_id)}")
        if reply.status == 404 and (reply.document or {}).get("type") == "error":  # not somebody else's 404
            return None
        return self._document(reply, f"cluster {cluster_id}", "id", str)

    def clusters(self) -> list[Object]:
        found: list[Object] = []
        path = _CLUSTERS
        for _ in range(_MOST_PAGES):
            page = self._document(self._get(path), "its clusters", "data", list)
            found += page["data"]
            if not (link := (page.get("pagination") or {}).get("next")):
                return found
            previous, path = path, self._next_page(str(link))
            if path == previous:
                break
        raise HubspokeError(f"The list of clusters of {self._label} does not end. Check any proxy in front of it.")

    def connection(self, cluster_id: str, options: Object | None = None) -> Connection:
        """Build a connection to a cluster through Rancher's proxy.

        `options` are a spoke's timeout, proxy and impersonation.
        """
        return self._connection_to(f"{self.url}/k8s/clusters/{_segment(cluster_id)}", options or {})

    def secrets(self) -> set[str]:
        return self._own.secrets()

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            self._credentials.reject(session)
            deadline = time.monotonic() + min(self._own.timeout, _LOGOUT_SECONDS)
            with suppress(HubspokeError):  # the session expires anyway
                self._send("POST", self._session_apis[0][1], {}, session, deadline)
        self._transport.close()

    def _connection_to(self, url: str, options: Object) -> Connection:
        # With a context, a kubeconfig of the controller would be read.
        given = {**self._network, **options, "host": url, "context": None}
        anonymous = spoke_connection(given, "behind Rancher", self._environ)
        secrets = anonymous.configured_secrets | {self._identity.get(name, "") for name in ("token", "password")}
        return replace(anonymous, credentials=self._credentials, configured_secrets=secrets)

    def _authenticate(self, seconds: float) -> Credential:
        if "token" in self._identity:
            return Credential(bearer(self._identity["token"], self._label))
        login = {**self._identity, "description": "hubspoke.k8s", "ttl": _SESSION_MILLISECONDS}
        deadline, refusals = time.monotonic() + seconds, []
        # An older server has no one answer to a path that it lacks, so any but a token leads on to the next.
        for api in self._session_apis:
            reply = self._send("POST", api[0], {**login, "type": "localProvider"}, Credential(), deadline)
            if reply.status in (200, 201) and isinstance(token := (reply.document or {}).get("token"), str):
                self._session_apis = (api,)
                self._session = Credential(bearer(token, self._label))
                return self._session
            refusals.append(reply)
        raise self._refusal(next((one for one in refusals if one.status in (401, 403)), refusals[-1]), "a login")

    def _get(self, path: str) -> Reply:
        deadline = time.monotonic() + self._own.timeout
        credential = self._credentials.current(self._own.timeout)
        reply = self._send("GET", path, None, credential, deadline)
        if reply.status == 401 and self._credentials.renewable:
            self._credentials.reject(credential)
            reply = self._send("GET", path, None, self._credentials.current(deadline - time.monotonic()), deadline)
        return reply

    def _send(self, method: str, path: str, body: Object | None, credential: Credential, deadline: float) -> Reply:
        headers = urllib3.HTTPHeaderDict(_HEADERS)
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        encoded = None if body is None else json.dumps(body).encode()
        for attempt in itertools.count():
            started, pause = time.monotonic(), retry.backoff(attempt)
            try:
                reply = self._transport.send(method, path, headers, encoded, credential, deadline)
            except (ConnectError, LostReplyError) as error:
                cause = str(error)
            except TransportError as error:
                cause, pause = str(error), None
            else:
                if reply.status < 500 and reply.status != 429:
                    return reply
                cause, pause = f"it answers HTTP {reply.status}", pause or _LONGEST_PAUSE
            now = time.monotonic()
            if pause is None or now + pause + (now - started) >= deadline:
                break
            time.sleep(pause)
        raise UnreachableError(
            f"Cannot reach {self._label}: {cause}. Check that it is running, and `rancher.url` and `rancher.ca_cert`."
        )

    def _document(self, reply: Reply, subject: str, field: str, kind: type) -> Object:
        if reply.status in (200, 201) and reply.document and isinstance(reply.document.get(field), kind):
            return reply.document
        raise self._refusal(reply, subject)

    def _refusal(self, reply: Reply, subject: str) -> HubspokeError:
        """Build the error for a failed request, without Rancher's own message, which may echo the request."""
        if reply.status == 401:
            given = "token" if "token" in self._identity else "username and password"
            return HubspokeError(f"{self._label} rejected the {given} (Unauthorized). Renew the credentials.")
        if reply.status == 403:
            return HubspokeError(f"{self._label} forbids the request for {subject}. Check the user's permissions.")
        return HubspokeError(
            f"The reply of {self._label} to the request for {subject} (HTTP {reply.status}) is not what its API "
            "gives. Check `rancher.url`, which has no /v3 at its end, and any proxy in front of it."
        )

    def _next_page(self, link: str) -> str:
        address, _, query = link.partition("?")
        if _normal_url(address) != self.url + _CLUSTERS:
            raise HubspokeError(
                f"{self._label} puts the next page of its clusters at another address, which gets no credentials. "
                "Set `rancher.url` to Rancher's own server URL."
            )
        return f"{_CLUSTERS}?{query}"


def _normal_url(text: str) -> str:
    """Return the canonical spelling of an https URL, or "" for anything else."""
    with suppress(ValueError):
        url = urllib3.util.parse_url(text.strip())
        if url.scheme == "https" and urlsplit(url.url).hostname and not (url.auth or url.query or url.fragment):
            return url._replace(port=None if url.port == 443 else url.port, query=None, fragment=None).url.rstrip("/")
    return ""


def _identity(options: Object, environ: Mapping[str, str], url: str) -> dict[str, str]:
    given = {name: options[name] for name in _IDENTITY if options.get(name)}
    # The URL may come from an inventory, so the environment must say whom its credentials are for.
    if not given and _normal_url(environ.get("RANCHER_URL", "")) == url:
        names = ("token",) if environ.get("RANCHER_TOKEN") else ("username", "password")
        given = {name: value for name in names if (value := environ.get(f"RANCHER_{name.upper()}"))}
    if given.keys() not in ({"token"}, {"username", "password"}):
        raise InputError(
            f"Rancher at {url} needs either `token`, or `username` and `password`. With none of them, RANCHER_TOKEN, "
            "or RANCHER_USERNAME and RANCHER_PASSWORD, are used if RANCHER_URL is that same URL."
        )
    return given


def _segment(cluster_id: str) -> str:
    if cluster_id in ("", ".", ".."):
        raise InputError(f"{cluster_id!r} is not the ID of a cluster in Rancher.")
    return quote(cluster_id, safe="")
