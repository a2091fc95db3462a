"""Read the objects that a spoke holds now.

An object is present, absent or unknown, and unknown is never taken for absent.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError
from .._kube.parallel import parallel_requests
from .._kube.resources import CRDS, Object, Resource
from .._manifest.conditions import STATIC_KINDS
from .._manifest.identity import ObjectKey
from .._model.resource import ManagedResource
from .executor import ExecutorRights

_API_SERVICES = Resource("apiregistration.k8s.io", "v1", "apiservices", "APIService", namespaced=False)


def is_custom(key: ObjectKey) -> bool:
    return "." in key.group and not key.group.endswith(".k8s.io")


class LiveObjects:
    """Load and cache a spoke's objects for one sync iteration."""

    def __init__(self, spoke: Client, discovery: Discovery) -> None:
        self.spoke = spoke
        self.discovery = discovery
        self.rights = ExecutorRights(spoke)
        self.forbidden: set[ObjectKey] = set()  # which this account may not read
        self.present: dict[ObjectKey, Object] = {}
        self.warnings: list[str] = []  # about what was written, or would be
        self._whole: set[ObjectKey] = set()
        self._unknown: dict[ObjectKey, str] = {}
        self._resources: dict[ObjectKey, Resource] = {}

    def load(self, versions: Mapping[ObjectKey, str], whole: Collection[ObjectKey]) -> None:
        """Load objects with one request per kind and namespace: metadata alone, unless one of them is in `whole`."""
        groups: dict[tuple[str, str, str], list[ObjectKey]] = defaultdict(list)
        for key in versions:
            groups[key.group, key.plural, key.namespace].append(key)
        parallel_requests(
            lambda keys: self._load_group(keys, versions[keys[0]], whole=any(key in whole for key in keys)),
            list(groups.values()),
        )

    def get(self, key: ObjectKey) -> Object | None:
        """Return at least the object's metadata. Ask `why_unknown` before reading None as absent."""
        return self.present.get(key)

    def why_unknown(self, key: ObjectKey) -> str:
        return self._unknown.get(key, "")

    def resource(self, key: ObjectKey) -> Resource:
        """Return the API resource through which a present object was read."""
        return self._resources[key]

    def is_coming(self, resource: ManagedResource) -> bool:
        """Tell whether a manifest's kind is not served yet, but defined by a CRD in this sync."""
        return self.discovery.by_kind(resource.served.api_version, resource.served.kind) is None

    def tells_health(self, key: ObjectKey) -> bool:
        """Tell whether an object's health depends on more than its metadata."""
        resource = self.discovery.by_plural(key.group, key.plural)
        return resource is not None and resource.kind not in STATIC_KINDS and (resource.has_status or is_custom(key))

    def whole(self, key: ObjectKey, resource: Resource | None = None) -> Object | None:
        """Return the complete object, in the version of `resource` if that is served."""
        if key not in self.present:
            return None
        served = resource and self.discovery.by_kind(resource.api_version, resource.kind)
        if key in self._whole and served in (None, self._resources[key]):
            return self.present[key]
        return self.reread(key, served or self._resources[key])

    def reread(self, key: ObjectKey, resource: Resource) -> Object | None:
        found = self.spoke.get(resource.path(key.namespace, key.name))
        self.note(key, resource, found)
        return found

    def note(self, key: ObjectKey, resource: Resource, obj: Object | None, *, whole: bool = True) -> None:
        self._unknown.pop(key, None)
        self._whole.discard(key)
        if obj is None:
            self.present.pop(key, None)
            return
        self.present[key], self._resources[key] = obj, resource
        if whole:
            self._whole.add(key)

    def _load_group(self, keys: list[ObjectKey], version: str, *, whole: bool) -> None:
        group, plural, namespace, _ = keys[0]
        preferred = self.discovery.by_plural(group, plural)
        if preferred is None:
            if doubt := self._why_unserved(group, plural, version):
                self._unknown.update(dict.fromkeys(keys, doubt))
            return
        resource = self.discovery.by_kind(f"{group}/{version}".lstrip("/"), preferred.kind) or preferred
        if len(keys) > 1:
            try:
                listed = self.spoke.list(resource.path(namespace), metadata_only=not whole)
            except ApiError as error:
                if error.code != 403:  # RBAC may still allow each object by name
                    self._unknown.update(dict.fromkeys(keys, str(error)))
                    return
            else:
                by_name = {obj["metadata"]["name"]: obj for obj in listed}
                for key in keys:
                    self.note(key, resource, by_name.get(key.name), whole=whole)
                return
        for key in keys:
            try:
                found = self.spoke.get(resource.path(namespace, key.name), metadata_only=not whole)
            except ApiError as error:
                self._unknown[key] = str(error)
                self.forbidden.update([key] * (error.code == 403))
            else:
                self.note(key, resource, found, whole=whole)

    def _why_unserved(self, group: str, plural: str, version: str) -> str:
        """Say why objects of an undiscovered resource may still exist, or return "" if no CRD or APIService has it."""
        if self.discovery.is_stale(group):
            return f"the server's {group} API does not answer; check its APIService"
        try:
            if self.spoke.get(CRDS.path(name=f"{plural}.{group}"), metadata_only=True):
                return f"CRD {plural}.{group} serves no version"
            service = self.spoke.get(_API_SERVICES.path(name=f"{version}.{group}"))
        except ApiError as error:
            return str(error)
        return (
            f"APIService {version}.{group} does not serve {plural}"
            if service and service["spec"].get("service")
            else ""
        )
