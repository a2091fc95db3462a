"""A loopback stand-in for Rancher, written from its documented API and its source. Its proxy leads to real API servers.

with RancherStandIn(tmp_path, {"c-abc": fleet.spokes[0]}) as rancher:
    rancher.faults += [503]  # then requests are served
    run(spoke={"rancher": {**rancher.options, "cluster_id": "c-abc"}})
"""

import json
import secrets
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlencode

import urllib3

from support.proxy import Answer, Request, _end_to_end, _Forwarder, _Server, self_signed

_PROXY = "/k8s/clusters/"
_STRANGER = Answer(
    403,
    {
        "kind": "Status",
        "reason": "Forbidden",
        "message": 'User "system:unauthenticated" cannot get resource "clusters"',
    },
)


class RancherStandIn(_Server):
    """Serve Rancher's login, its list of clusters, and its proxy to the given spokes."""

    def __init__(self, directory, spokes):
        super().__init__(_Api)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.link_base = self.url  # where the links to further pages lead
        self.ca_file, key_file = self_signed(Path(tempfile.mkdtemp(dir=directory)), "rancher")
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.ca_file, key_file)
        self.token = _new_token()
        self.username, self.password = "registrar", f'pass"\\word-{secrets.token_hex(6)}'
        self.sessions = set()  # the tokens of logins that have not logged out
        self.spokes = dict(spokes)
        self.clusters = {
            cluster_id: {"name": spoke.name, "labels": {}, "state": "active", "agentImage": "rancher/rancher-agent:v2"}
            for cluster_id, spoke in spokes.items()
        }
        self.page_size = 100
        self.faults = []
        self.logins = {"v3"}  # "v1" came with Rancher 2.13, which can also switch "v3" off
        self.forbids_strangers = False  # its proxy then answers an expired token with 403

    @property
    def options(self):
        """Return the value for a module's `rancher`."""
        return {"url": self.url, "token": self.token, "ca_cert": self.ca_file}

    def finish_request(self, request, client_address):
        with suppress(OSError, urllib3.exceptions.HTTPError), self.tls.wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, client_address)

    def answer(self, request):
        """Return Rancher's own answer to a request, or None for one that its proxy forwards."""
        if self.faults:
            return _error(self.faults.pop(0))
        route = (request.method, request.path, request.query.get("action"))
        if route == ("POST", "/v3-public/localProviders/local", "login"):
            return self._log_in(json.loads(request.body)) if "v3" in self.logins else _error(404)
        if route == ("POST", "/v1-public/login", None):
            if "v1" not in self.logins:
                return Answer(404, "404 page not found")
            login = json.loads(request.body)
            return self._log_in(login) if login.get("type") == "localProvider" else _error(400)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in {self.token, *self.sessions}:
            return _STRANGER if self.forbids_strangers and request.path.startswith(_PROXY) else _error(401)
        if route == ("POST", "/v3/tokens", "logout") or ("v1" in self.logins and route == ("POST", "/v1/logout", None)):
            self.sessions.discard(token)
            return Answer(200, "")
        if route == ("GET", "/v3/clusters", None):
            return self._page(request.query.get("marker", ""))
        collection, _, last = request.path.rpartition("/")
        if (request.method, collection) == ("GET", "/v3/clusters") and unquote(last) in self.clusters:
            return Answer(200, self._cluster(unquote(last)))
        if request.path.startswith(_PROXY) and (cluster_id := _proxied(request)[0]) in self.clusters:
            return (
                None if cluster_id in self.spokes and self.clusters[cluster_id]["state"] != "pending" else _error(503)
            )
        return _error(404)

    def _log_in(self, login):
        if (login.get("username"), login.get("password")) != (self.username, self.password):
            return _error(401)
        self.sessions.add(token := _new_token())
        return Answer(201, {"type": "token", "token": token})

    def _cluster(self, cluster_id):
        return {"id": cluster_id, "type": "cluster", **self.clusters[cluster_id]}

    def _page(self, marker):
        remaining = [cluster_id for cluster_id in sorted(self.clusters) if cluster_id >= marker]
        pagination = {"limit": self.page_size, "total": len(self.clusters)}
        if later := remaining[self.page_size :]:
            query = urlencode({"limit": self.page_size, "marker": later[0]})
            pagination |= {"partial": True, "next": f"{self.link_base}/v3/clusters?{query}"}
        data = [self._cluster(cluster_id) for cluster_id in remaining[: self.page_size]]
        return Answer(200, {"type": "collection", "resourceType": "cluster", "pagination": pagination, "data": data})


class _Api(_Forwarder):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1], "")
        self.server.requests.append(request)
        if answer := self.server.answer(request):
            self._answer(answer)
            return
        cluster_id, target = _proxied(request)
        spoke = self.server.spokes[cluster_id]
        headers = urllib3.HTTPHeaderDict(_end_to_end(request.headers))
        headers["Authorization"] = f"Bearer {spoke.token}"
        with urllib3.connection_from_url(spoke.url, ca_certs=spoke.ca_file, retries=False) as upstream:
            self._relay(
                upstream.urlopen(request.method, target, body or None, headers, preload_content=False, redirect=False)
            )

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


def _proxied(request):
    cluster_id, _, rest = request.target.removeprefix(_PROXY).partition("/")
    return unquote(cluster_id), f"/{rest}"


def _new_token():
    return f"token-{secrets.token_hex(3)}:{secrets.token_hex(24)}"


def _error(code):
    reason = {401: "Unauthorized", 403: "Forbidden", 404: "NotFound"}.get(code, "ServerError")
    return Answer(code, {"type": "error", "status": str(code), "code": reason, "message": reason})
