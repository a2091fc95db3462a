"""Do the untimed work on one server, through a client that no tool shares: preparing, verifying and clearing up."""

from __future__ import annotations

from collections import defaultdict

import urllib3

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.servers import Server

from .workload import Object, containers

_HISTORY = "labelSelector=hubspoke.k8s/project"
_WORK_API = "/apis/work.open-cluster-management.io/v1"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Api:
    """Send plain requests to one sandbox server as its administrator."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._http = urllib3.PoolManager(ca_certs=str(server.ca_file), timeout=120)

    def request(self, method: str, path: str, body: Object | None = None, accept: str = "application/json") -> Object:
        """Send a request and return its JSON reply, which is empty for a 404."""
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._server.token}", "Accept": accept, "Content-Type": content}
        response = self._http.request(method, self._server.url + path, json=body, headers=headers)
        if response.status == 404:
            return {}
        if response.status >= 300:
            raise SystemExit(f"{method} {path} on {self._server.name}: {response.status} {response.data.decode()}")
        return dict(response.json())

    def verify(self, objects: list[Object], namespace: str) -> None:
        """End the benchmark unless every object exists, and every Deployment has its images."""
        groups: dict[tuple[str, str, str], list[Object]] = defaultdict(list)
        for one in objects:
            groups[one["apiVersion"], one["kind"], one["metadata"].get("namespace", namespace)].append(one)
        for (version, kind, place), desired in groups.items():
            live = {one["metadata"]["name"]: one for one in self._list(version, kind, place)}
            for one in desired:
                name = one["metadata"]["name"]
                if name not in live or _images(one) != _images({**live[name], "kind": kind}):
                    raise SystemExit(f"{kind} {name} was not delivered to {self._server.name}.")

    def forget_works(self) -> None:
        """Drop works, their history and their AppliedManifestWorks.

        No garbage collector runs, so their objects stay.
        """
        for plural in ("manifestworks", "appliedmanifestworks"):
            for one in self.request("GET", f"{_WORK_API}/{plural}", accept=_METADATA_ONLY).get("items") or []:
                namespace = one["metadata"].get("namespace")
                place = f"/namespaces/{namespace}" if namespace else ""
                path = f"{_WORK_API}{place}/{plural}/{one['metadata']['name']}"
                self.request("PATCH", path, {"metadata": {"finalizers": None}})
                self.request("DELETE", path)
        for one in self.request("GET", f"/api/v1/secrets?{_HISTORY}", accept=_METADATA_ONLY).get("items") or []:
            self.request("DELETE", "/api/v1/namespaces/{namespace}/secrets/{name}".format(**one["metadata"]))

    def _list(self, version: str, kind: str, namespace: str) -> list[Object]:
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        for resource in self.request("GET", root).get("resources", []):
            if resource["kind"] == kind and "/" not in resource["name"]:
                place = f"/namespaces/{namespace}" if resource["namespaced"] else ""
                accept = "application/json" if kind == "Deployment" else _METADATA_ONLY
                return self.request("GET", f"{root}{place}/{resource['name']}", accept=accept).get("items") or []
        return []


def _images(manifest: Object) -> list[str]:
    return [container["image"] for container in containers(manifest)]
