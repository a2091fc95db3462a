"""Evaluate checks against a cluster once. Checks of the same objects share a request."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, InputError
from .._kube.resources import Object, Resource
from .._manifest.identity import dig, text_at
from .._manifest.secrets import hide_secrets
from .checks import Check
from .matching import shortfall
from .schema import WATCHERS

_EXISTENCE_ONLY = ("configmaps", "secrets", "services")


@dataclass(frozen=True)
class Unmet:
    """This pairs a check that is not met with the reason."""

    check: Check
    cause: str
    is_unknown: bool = False

    def __str__(self) -> str:
        return f"{self.check}: {self.cause}"


class Look:
    """Find which checks a cluster does not meet, reading each set of objects once."""

    def __init__(
        self, client: Client, discovery: Discovery, *, sees_secrets: bool, watchers: list[Object] | None = None
    ) -> None:
        self._client = client
        self._discovery = discovery
        self._sees_secrets = sees_secrets
        self._watchers = watchers
        self._read: dict[tuple[str, bool], list[Object]] = {}
        self._has_rediscovered = False

    def unmet(self, checks: Iterable[Check]) -> list[Unmet]:
        return [one for one in map(self._judge, checks) if one.cause]

    def _judge(self, check: Check) -> Unmet:
        try:
            resource = check.resource or self._discover(check)
            if resource is None:
                is_stale = self._discovery.is_stale(check.api_version.rpartition("/")[0])
                return Unmet(check, f"the cluster does not serve this kind in {check.api_version}", is_stale)
            candidates = [one for one in self._objects(resource, check) if _is_selected(check, resource, one)]
        except ApiError as error:
            return Unmet(check, f"it cannot be read: {error}", is_unknown=True)
        except InputError as error:
            return Unmet(check, str(error))
        cause = "it does not exist"
        for obj in candidates:
            if not (cause := shortfall(check, obj if self._sees_secrets else hide_secrets(obj))):
                break
        return Unmet(check, cause)

    def _discover(self, check: Check) -> Resource | None:
        if not self._has_rediscovered and not self._discovery.by_kind(check.api_version, check.kind):
            self._has_rediscovered = True
            self._discovery.refresh()
        return self._discovery.by_kind(check.api_version, check.kind)

    def _objects(self, resource: Resource, check: Check) -> list[Object]:
        if resource == WATCHERS and self._watchers is not None:
            return self._watchers
        name = check.name if check.namespace or not resource.namespaced else ""
        key = resource.path(check.namespace, name), check.list_name in _EXISTENCE_ONLY
        if key not in self._read:
            self._read[key] = self._fetch(*key, is_single=bool(name))
        return self._read[key]

    def _fetch(self, path: str, metadata_only: bool, *, is_single: bool) -> list[Object]:
        if is_single:
            found = self._client.get(path, metadata_only=metadata_only)
            return [found] if found else []
        try:
            return self._client.list(path, metadata_only=metadata_only)
        except ApiError as error:
            if error.code != 404:
                raise
            return []


def _is_selected(check: Check, resource: Resource, obj: Object) -> bool:
    return (
        check.name in ("", text_at(obj, "metadata", "name"))
        and (not resource.namespaced or check.namespace in ("", text_at(obj, "metadata", "namespace")))
        and check.labels.items() <= (dig(obj, "metadata", "labels") or {}).items()
    )
