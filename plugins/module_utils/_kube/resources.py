"""Describe API resources and the URL paths of their objects."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .errors import InputError

Object = dict[str, Any]


@dataclass(frozen=True)
class Resource:
    """An API resource is one kind in one API version, as discovery lists it."""

    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    has_status: bool = field(default=False, compare=False)
    aliases: tuple[str, ...] = field(default=(), compare=False)  # singular and short names
    verbs: tuple[str, ...] = field(default=(), compare=False)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """Return the URL path of one object, or of the collection when there is no name."""
        segments = ["apis", self.group, self.version] if self.group else ["api", self.version]
        if self.namespaced and namespace:
            segments += ["namespaces", namespace]
        segments += filter(None, (self.plural, name, subresource))
        for segment in segments:
            if segment in (".", "..") or "/" in segment:
                raise InputError(f"{segment!r} cannot name a Kubernetes object or namespace")
        return "/" + "/".join(quote(segment, safe=":") for segment in segments)


NAMESPACES = Resource("", "v1", "namespaces", "Namespace", namespaced=False)
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap", namespaced=True)
SECRETS = Resource("", "v1", "secrets", "Secret", namespaced=True)
PODS = Resource("", "v1", "pods", "Pod", namespaced=True)
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", namespaced=False)
