"""Serve a read-only API proxy that helm takes for the cluster, so that helm never sees a credential."""

from __future__ import annotations

import contextvars
import json
import re
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

from ....module_utils._kube.resources import Object, Resource

Lookup = Callable[[Resource, str, str], Object | list[Object] | None]
_PATH = re.compile(r"/(?:api/(v1)|apis/([^/]+/[^/]+))(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?)?")


class ApiProxy:
    """Answer helm's version, discovery and `lookup` requests on a loopback port."""

    def __init__(
        self, version: str, api_versions: Iterable[str], resources: Iterable[Resource], lookup: Lookup
    ) -> None:
        self._version, self._lookup = version, lookup
        self._apis: dict[str, dict[str, Resource]] = {name: {} for name in api_versions}
        for resource in resources:
            self._apis.setdefault(resource.api_version, {}).setdefault(resource.plural, resource)
        self.looked_up: list[Object] = []
        self.error: BaseException | None = None  # of a lookup

    def reply(self, path: str) -> Object | None:
        if path == "/version":
            major, minor, *_ = [*re.findall(r"\d+", self._version), "0", "0"]
            return {"major": major, "minor": minor, "gitVersion": self._version}
        if path == "/api":
            return {"kind": "APIVersions", "versions": [name for name in self._apis if "/" not in name]}
        if path == "/apis":
            return {"kind": "APIGroupList", "apiVersion": "v1", "groups": self._groups()}
        if not (match := _PATH.fullmatch(path)):
            return None
        core, named, namespace, plural, name = (unquote(part or "") for part in match.groups())
        if (served := self._apis.get(core or named)) is None:
            return None
        if not plural:
            listed = [{"name": one.plural, "kind": one.kind, "namespaced": one.namespaced} for one in served.values()]
            return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": core or named, "resources": listed}
        return self._read(served[plural], namespace, name) if plural in served else None

    def _groups(self) -> list[Object]:
        groups: dict[str, list[Object]] = {}
        for name in self._apis:
            if "/" in name:
                group, _, version = name.partition("/")
                groups.setdefault(group, []).append({"groupVersion": name, "version": version})
        return [{"name": name, "versions": found, "preferredVersion": found[0]} for name, found in groups.items()]

    def _read(self, resource: Resource, namespace: str, name: str) -> Object | None:
        found = self._lookup(resource, namespace, name)
        if isinstance(found, list):
            found = {"apiVersion": resource.api_version, "kind": f"{resource.kind}List", "metadata": {}, "items": found}
        self.looked_up += [found] if found else []
        return found

    @contextmanager
    def serving(self) -> Iterator[Object]:
        """Run the server, and yield a kubeconfig for it. A secret path in its address keeps other local users out."""
        prefix = f"/{secrets.token_hex(16)}"
        with _Server(("127.0.0.1", 0), _handler(self, prefix)) as server:
            # In this task's context, because a lookup may send a module to a bastion.
            thread = threading.Thread(target=contextvars.copy_context().run, args=(server.serve_forever, 0.01))
            thread.start()
            try:
                cluster = {"server": f"http://127.0.0.1:{server.server_port}{prefix}"}
                yield {
                    "apiVersion": "v1",
                    "kind": "Config",
                    "clusters": [{"name": "spoke", "cluster": cluster}],
                    "contexts": [{"name": "spoke", "context": {"cluster": "spoke"}}],
                    "current-context": "spoke",
                }
            finally:
                server.shutdown()
                thread.join()


class _Server(HTTPServer):
    # Helm asks for every API group at once, and a connection that finds no room waits a second or more to try again.
    request_queue_size = socket.SOMAXCONN


def _handler(api_proxy: ApiProxy, prefix: str) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 2  # for a connection that sends nothing

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            try:
                is_ours = secrets.compare_digest(path[: len(prefix)].encode(), prefix.encode())
                body = api_proxy.reply(path[len(prefix) :].rstrip("/")) if is_ours else None
                code, reason = (200, "") if body else (404, "NotFound")
            except Exception as error:  # it is raised again where helm was started
                api_proxy.error, body, code, reason = error, None, 403, "Forbidden"
            status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason}
            content = json.dumps(body or status).encode()
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing."""

    return Handler
