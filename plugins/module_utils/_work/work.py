"""A ManifestWork, read as OCM's agent reads it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._hub.api import annotation, label
from .._kube.resources import Object
from .._manifest.conditions import is_true
from .._manifest.identity import Identity, ObjectKey, dig, is_terminating, text_at
from .schema import unknown_fields

PROJECT = "hubspoke.k8s/project"  # a label; the rest are annotations
DECLARED_AS = "hubspoke.k8s/declared-as"
PUBLISHED = "hubspoke.k8s/published"
HANDING_OVER = "hubspoke.k8s/handing-over"
PARTS = "hubspoke.k8s/parts"
MEMBERS = "hubspoke.k8s/members"
REVISION = "hubspoke.k8s/revision"
RESTORES = "hubspoke.k8s/restores"
RELEASE = "hubspoke.k8s/release"
DEPENDS_ON = "hubspoke.k8s/depends-on"
PROMOTED = "hubspoke.k8s/promoted"
PREFLIGHT = "hubspoke.k8s/preflight"
RECREATE = "hubspoke.k8s/recreate"
DELETE_DATA = "hubspoke.k8s/delete-data"

DEFAULT_MANAGER = "work-agent"
# Kinds that hold other people's data, with their plurals.
DATA_KINDS = {
    ("", "Namespace"): "namespaces",
    ("", "PersistentVolume"): "persistentvolumes",
    ("", "PersistentVolumeClaim"): "persistentvolumeclaims",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "customresourcedefinitions",
}
_DATA_RESOURCES = {(group, plural) for (group, _), plural in DATA_KINDS.items()}


@dataclass(frozen=True)
class Strategy:
    type: str = "Update"
    manager: str = DEFAULT_MANAGER
    force: bool = True
    ignore_fields: tuple[Object, ...] = ()

    @property
    def updates(self) -> bool:
        return self.type in ("Update", "ServerSideApply")


def key_of(identifier: Object) -> ObjectKey:
    """From any of OCM's `group`, `resource`, `namespace`, `name` structures."""
    return ObjectKey(*(identifier.get(field) or "" for field in ("group", "resource", "namespace", "name")))


def _matches(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = map(re.escape, pattern.split("*"))
    # Atomic groups: the leftmost place of each piece is always right, so nothing needs to backtrack.
    return re.fullmatch(first + "".join(f"(?>.*?{piece})" for piece in middle) + f".*{last}", text) is not None


class Work:
    def __init__(self, body: Object) -> None:
        self.body = body
        self.name: str = body["metadata"]["name"]
        self.uid: str = body["metadata"]["uid"]
        self.generation: int = body["metadata"]["generation"]
        self.project = label(body, PROJECT)
        self.bundle = (annotation(body, PARTS) and annotation(body, DECLARED_AS)) or self.name
        self.deleting = is_terminating(body)
        self.manifests: list[Object] = dig(body, "spec", "workload", "manifests") or []

    @property
    def status(self) -> Object:
        return self.body.get("status") or {}

    @property
    def manifest_statuses(self) -> list[Object]:
        return dig(self.status, "resourceStatus", "manifests") or []

    @property
    def printable_statuses(self) -> list[Object]:
        """A klusterlet passes on a server's errors whole, and those about a Secret may quote it."""
        entries = self.body["metadata"].get("managedFields", ())
        if all(one["manager"] == "hubspoke" for one in entries if dig(one, "fieldsV1", "f:status", "f:resourceStatus")):
            return self.manifest_statuses
        withheld = {"message": "(the agent's message is withheld: it may quote a Secret)"}
        return [
            {**one, "conditions": [each if each["status"] == "True" else each | withheld for each in one["conditions"]]}
            if dig(one, "resourceMeta", "kind") == "Secret"
            else one
            for one in self.manifest_statuses
        ]

    @property
    def complete(self) -> bool:
        return is_true(self.status, "Complete")

    @property
    def handing_over(self) -> list[Identity]:
        """Objects that left this work for one that may not be published yet."""
        return [Identity(*fields) for fields in json.loads(annotation(self.body, HANDING_OVER) or "[]")]

    @property
    def depends_on(self) -> list[str]:
        return annotation(self.body, DEPENDS_ON).split()

    def asks_for(self, option: str) -> bool:
        return annotation(self.body, option) == "true"

    def setting(self, key: ObjectKey, name: str) -> Any:
        """One setting of `manifestConfigs`, from the first matching entry that has it."""
        return next((config[name] for _, config in self._configs_for(key) if config.get(name)), None)

    def unknown_fields(self, key: ObjectKey) -> list[str]:
        """Fields of a newer API that bear on this object."""
        own = tuple(f"spec.manifestConfigs[{index}]" for index, _ in self._configs_for(key))
        return [path for path in self._unknown if path.startswith(own) or not path.startswith("spec.manifestConfigs[")]

    def _configs_for(self, key: ObjectKey) -> Iterator[tuple[int, Object]]:
        for index, (target, config) in enumerate(self._configs):
            if target[:2] == key[:2] and _matches(target.namespace, key.namespace) and _matches(target.name, key.name):
                yield index, config

    def strategy(self, key: ObjectKey) -> Strategy:
        chosen = self.setting(key, "updateStrategy") or {}
        if chosen.get("type") != "ServerSideApply":
            return Strategy(chosen.get("type", "Update"))
        options = chosen.get("serverSideApply") or {}
        manager = options.get("fieldManager") or DEFAULT_MANAGER
        return Strategy("ServerSideApply", manager, bool(options.get("force")), tuple(options.get("ignoreFields", ())))

    def protects(self, key: ObjectKey) -> bool:
        """Holds for an object dropped in the very change that turned `delete_data` off, which no rule names."""
        return key[:2] in _DATA_RESOURCES and annotation(self.body, DELETE_DATA) == "false"

    def orphans(self, key: ObjectKey) -> bool:
        policy = text_at(self.body, "spec", "deleteOption", "propagationPolicy")
        return policy == "Orphan" or (policy == "SelectivelyOrphan" and key in self._orphan_rules) or self.protects(key)

    @cached_property
    def _unknown(self) -> list[str]:
        return list(unknown_fields(self.body.get("spec") or {}))

    @cached_property
    def _configs(self) -> list[tuple[ObjectKey, Object]]:
        configs = dig(self.body, "spec", "manifestConfigs") or []
        return [(key_of(config["resourceIdentifier"]), config) for config in configs]

    @cached_property
    def _orphan_rules(self) -> set[ObjectKey]:
        return set(map(key_of, dig(self.body, "spec", "deleteOption", "selectivelyOrphans", "orphaningRules") or []))


def revision_of(parts: Iterable[Work]) -> int:
    """A work that was made without us counts as the first revision."""
    numbers = (annotation(part.body, REVISION) for part in parts)
    return max(int(number) if number.isdecimal() else 1 for number in numbers)


def origin_of(parts: list[Work]) -> int:
    """The revision that first had this content, which after a rollback is an earlier one."""
    restored = annotation(parts[0].body, RESTORES)
    return int(restored) if restored.isdecimal() else revision_of(parts)
