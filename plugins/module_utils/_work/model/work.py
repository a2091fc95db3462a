"""A ManifestWork, read as OCM's agent reads it."""

from __future__ import annotations

import hmac
import json
import re
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from ..._hub.api import VALUES, annotation, label
from ..._kube.resources import Object
from ..._manifest.conditions import find, is_true
from ..._manifest.hooks import Event, hook_of
from ..._manifest.identity import Identity, ObjectKey, dig, is_terminating, text_at
from ..._memo import cached_property, shared
from .annotations import (
    CHARTS,
    DECLARED_AS,
    DELETE_DATA,
    DEPENDS_ON,
    FINISHED_JOBS,
    HANDING_OVER,
    PARTS,
    PROJECT,
    PUBLISHED,
    RELEASE,
    RENAMED_TO,
    RESEALED,
    RESTORES,
    SEALED_ANNOTATIONS,
    TAKES_BACK,
    annotation_faults,
    identities_in,
    number_in,
    well_formed,
)
from .render import Render, renders_in
from .schema import unknown_fields
from .sealing import is_placeholder

DEFAULT_MANAGER = "work-agent"
EARLIER_REVISION = "EarlierRevision"  # a condition, whose reason is RevisionN
# Kinds that hold other people's data, with their plurals.
DATA_KINDS = {
    ("", "Namespace"): "namespaces",
    ("", "PersistentVolume"): "persistentvolumes",
    ("", "PersistentVolumeClaim"): "persistentvolumeclaims",
    ("apiextensions.k8s.io", "CustomResourceDefinition"): "customresourcedefinitions",
}
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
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
    get = identifier.get
    return ObjectKey(get("group") or "", get("resource") or "", get("namespace") or "", get("name") or "")


def holds_data(key: ObjectKey) -> bool:
    return key[:2] in _DATA_RESOURCES


def _matches(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = map(re.escape, pattern.split("*"))
    # Atomic groups: the leftmost place of each piece is always right, so nothing needs to backtrack.
    return re.fullmatch(first + "".join(f"(?>.*?{piece})" for piece in middle) + f".*{last}", text) is not None


def _renumbered(value: Any, generation: int) -> Any:
    if isinstance(value, list):
        return [_renumbered(item, generation) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("observedGeneration") == generation - 1:
        return {**value, "observedGeneration": generation}
    return {key: _renumbered(item, generation) for key, item in value.items()}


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

    @cached_property
    def fault(self) -> str:
        """Why nothing may be applied, pruned or removed for it."""
        return "; ".join(annotation_faults(self.body))

    @property
    def release(self) -> int:
        return number_in(self.body, RELEASE)

    @property
    def digest(self) -> str:
        """Of the content that we published. Empty if someone has edited the spec since."""
        digest, _, generation = annotation(self.body, PUBLISHED).partition(":")
        return digest if generation == str(self.generation) else ""

    @property
    def taken_back(self) -> range:
        """The releases that a rollback has undone. What they adopted is let go, not deleted."""
        first, _, last = (well_formed(self.body, TAKES_BACK) or "1-0").partition("-")
        return range(int(first), int(last) + 1)

    @property
    def is_restored(self) -> bool:
        """Tell whether a rollback has brought this content back."""
        return bool(number_in(self.body, RESTORES))

    @property
    def finished_jobs(self) -> list[str]:
        """Marks of Jobs that had completed before a rollback brought their manifests back."""
        return annotation(self.body, FINISHED_JOBS).split()

    def mark(self, *facts: object) -> str:
        """Keyed with the uid, which only the hub knows, so that a reader of the spoke cannot guess a Secret."""
        # Not `hmac.digest`, which hands Python's lock to another thread each time.
        return hmac.new(self.uid.encode(), _canonical(facts).encode(), "sha256").hexdigest()[:16]

    @cached_property
    def hashes(self) -> dict[Hashable, str]:
        """For its entries to fill. The clusters of a crew that have the same manifests share them."""
        own: tuple[str, list[Object], dict[Hashable, str]] = self.digest, self.manifests, {}
        first = shared.once(("hashes", self.name), lambda: own) if self.digest else own
        return first[2] if first[:2] == own[:2] else {}

    @property
    def status(self) -> Object:
        """What held for the generation before a resealing holds for this one."""
        status: Object = self.body.get("status") or {}
        return _renumbered(status, self.generation) if self.is_resealed else status

    @property
    def is_sealed(self) -> bool:
        return bool(annotation(self.body, VALUES))

    @property
    def lacks_values(self) -> bool:
        return any(map(is_placeholder, self.manifests))

    @cached_property
    def is_resealed(self) -> bool:
        return number_in(self.body, RESEALED) == self.generation > 0

    def take_metadata(self, stored: Object) -> None:
        """From the hub's answer to a write, which shows a sealed work unopened."""
        own, self.body["metadata"] = self.body["metadata"].get("annotations", {}), stored["metadata"]
        if own.get(VALUES) and own[VALUES] == annotation(stored, VALUES):
            self.body["metadata"]["annotations"] |= {key: own[key] for key in SEALED_ANNOTATIONS if key in own}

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
    def earlier_revision(self) -> int:
        """The one that runs in place of this, which preflight has refused; else 0."""
        number = re.fullmatch("Revision([0-9]{1,9})", find(self.status, EARLIER_REVISION).get("reason", ""))
        return int(number[1]) if number else 0

    @property
    def handing_over(self) -> list[Identity]:
        """Objects that left this work for one that may not be published yet."""
        return identities_in(self.body, HANDING_OVER) or []

    @property
    def names(self) -> tuple[str, ...]:
        """All that a user may know it by."""
        return tuple(filter(None, (self.name, annotation(self.body, DECLARED_AS), self.renamed_to)))

    @property
    def renamed_to(self) -> str:
        return annotation(self.body, RENAMED_TO)

    @property
    def depends_on(self) -> list[str]:
        return annotation(self.body, DEPENDS_ON).split()

    @cached_property
    def renders(self) -> list[Render]:
        return renders_in(annotation(self.body, CHARTS)) or []

    def has_hooks(self, events: Collection[Event]) -> bool:
        return any(event in events for hook in map(hook_of, self.manifests) if hook for event in hook.events)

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
        return holds_data(key) and annotation(self.body, DELETE_DATA) == "false"

    def orphans(self, key: ObjectKey) -> bool:
        policy = text_at(self.body, "spec", "deleteOption", "propagationPolicy")
        return policy == "Orphan" or (policy == "SelectivelyOrphan" and key in self._orphan_rules) or self.protects(key)

    @cached_property
    def named_plurals(self) -> set[str]:
        return {key.plural for key in (*self._orphan_rules, *(target for target, _ in self._configs))}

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
