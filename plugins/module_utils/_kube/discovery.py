"""Discover which kinds a server serves, and where that is unknown."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from .client import JSON, Client
from .errors import ApiError
from .parallel import parallel_map, parallel_requests
from .resources import Object, Resource

_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"

# A group, and the resources of one of its versions: None where discovery failed.
_Version = tuple[str, list[Resource] | None]


@dataclass
class _Index:
    by_kind: dict[tuple[str, str], Resource] = field(default_factory=dict)
    by_plural: dict[tuple[str, str], Resource] = field(default_factory=dict)
    stale_groups: set[str] = field(default_factory=set)


class Discovery:
    """Look up a server's API resources, from any thread. The server is asked on first use."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._cached: _Index | None = None
        self._lock = threading.Lock()

    def by_kind(self, api_version: str, kind: str) -> Resource | None:
        return self._index().by_kind.get((api_version, kind))

    def by_plural(self, group: str, plural: str) -> Resource | None:
        """Return the resource at the most preferred version that serves it."""
        return self._index().by_plural.get((group, plural))

    def resources(self) -> list[Resource]:
        return list(self._index().by_plural.values())

    def served(self) -> list[Resource]:
        """Return every resource in every version that serves it."""
        return list(self._index().by_kind.values())

    def is_stale(self, group: str) -> bool:
        """Tell whether a version of the group could not be read, so that a kind not found may still exist."""
        return group in self._index().stale_groups

    def stale_groups(self) -> list[str]:
        return sorted(self._index().stale_groups)

    def refresh(self) -> None:
        """Forget everything; the next question asks the server again."""
        with self._lock:
            self._cached = None

    def _index(self) -> _Index:
        with self._lock:
            if self._cached is None:
                core, named = parallel_requests(self._index_under, ("/api", "/apis"))
                self._cached = _Index(
                    core.by_kind | named.by_kind,
                    core.by_plural | named.by_plural,
                    core.stale_groups | named.stale_groups,
                )
            return self._cached

    def _index_under(self, root: str) -> _Index:
        answer = self._client.read_common(root, _AGGREGATED, _aggregated)
        return answer if isinstance(answer, _Index) else _indexed(self._legacy_versions(root, answer))

    def _legacy_versions(self, root: str, document: Object) -> list[_Version]:
        kind = document.get("kind")
        if kind == "APIVersions":
            return parallel_map(self._legacy_version, document["versions"])
        if kind == "APIGroupList":
            names = (
                version["groupVersion"]
                for group in document.get("groups") or ()
                for version in (group.get("preferredVersion"), *group["versions"])
                if version
            )
            return parallel_map(self._legacy_version, dict.fromkeys(names))
        raise ApiError(f"The reply of {self._client.label} to {root} is not API discovery. Check the server URL.", 502)

    def _legacy_version(self, api_version: str) -> _Version:
        group, _, version = api_version.rpartition("/")
        try:
            entries = self._client.request("GET", f"/apis/{api_version}" if group else f"/api/{version}").get(
                "resources"
            )
        except ApiError:
            return group, None
        if entries is None:
            return group, None
        names = {entry["name"] for entry in entries}
        return group, [
            Resource(
                group,
                version,
                entry["name"],
                entry["kind"],
                entry["namespaced"],
                has_status=f"{entry['name']}/status" in names,
                aliases=_aliases(entry.get("singularName") or entry["kind"].lower(), entry),
                verbs=tuple(entry.get("verbs") or ()),
            )
            for entry in entries
            if "/" not in entry["name"]
        ]


def _indexed(versions: Iterable[_Version]) -> _Index:
    """Index resources by kind and by plural. Each group's versions must come in order of preference."""
    index = _Index()
    for group, resources in versions:
        if resources is None:
            index.stale_groups.add(group)
        for resource in resources or ():
            index.by_kind.setdefault((resource.api_version, resource.kind), resource)
            index.by_plural.setdefault((group, resource.plural), resource)
    return index


def _aggregated(document: Object) -> _Index | Object:
    """Index an aggregated discovery document, or return the document itself if it is of the older form."""
    if document.get("kind") != "APIGroupDiscoveryList":
        return document
    return _indexed(
        _aggregated_version(group.get("metadata", {}).get("name", ""), version)
        for group in document.get("items") or ()
        for version in group.get("versions") or ()
    )


def _aggregated_version(group: str, version: Object) -> _Version:
    if version.get("freshness") == "Stale":
        return group, None
    return group, [
        Resource(
            group,
            version["version"],
            entry["resource"],
            kind,
            entry["scope"] == "Namespaced",
            has_status=any(sub["subresource"] == "status" for sub in entry.get("subresources") or ()),
            aliases=_aliases(entry.get("singularResource") or kind.lower(), entry),
            verbs=tuple(entry.get("verbs") or ()),
        )
        for entry in version.get("resources") or ()
        if (kind := (entry.get("responseKind") or {}).get("kind"))  # none if it has only subresources
    ]


def _aliases(singular: str, entry: Object) -> tuple[str, ...]:
    return (singular, *(entry.get("shortNames") or ()))
