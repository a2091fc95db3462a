"""Read a ManifestWork as OCM's agent reads it."""

from __future__ import annotations

import hmac
import json
import re
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._hub.api import DEFAULT_PROJECT, PROJECT, VALUES, annotation, label
from .._kube.resources import Object
from .._manifest.conditions import find, is_true
from .._manifest.hooks import Event, hook_of
from .._manifest.identity import Identity, ObjectKey, dig, is_terminating, text_at
from .._memo import cached_property, shared
from .annotations import (
    CHARTS,
    CLAIM_ORDER,
    DECLARED_AS,
    DELETE_DATA,
    DEPENDS_ON,
    EXTERNALIZED_ANNOTATIONS,
    FINISHED_JOBS,
    PARTS,
    PUBLISHED,
    RELEASE,
    RENAMED_TO,
    RESTORES,
    ROLLS_BACK,
    TRANSFERS,
    VALUES_MOVED,
    annotation_faults,
    identities_in,
    number_in,
    well_formed,
)
from .chart import Render, renders_in
from .schema import unknown_fields
from .secrets import is_placeholder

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
    """An update strategy says how one manifest is written, as `manifestConfigs` sets it."""

    type: str = "Update"
    manager: str = DEFAULT_MANAGER
    force: bool = True
    ignore_fields: tuple[Object, ...] = ()

    @property
    def updates(self) -> bool:
        return self.type in ("Update", "ServerSideApply")


class Precedence(NamedTuple):
    """Of the works of several projects that list one object, the one with the lowest precedence owns it."""

    place: int
    created: str  # it decides between works that 0.2.0 or kubectl has published
    name: str


def key_of(identifier: Object) -> ObjectKey:
    """Build an object key from any of OCM's `group`, `resource`, `namespace`, `name` structures."""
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
    """This wraps a ManifestWork from the hub, with typed access to its spec, status and annotations."""

    def __init__(self, body: Object, values_key: str = "") -> None:
        self.values_key = values_key  # only those who may read its externalized Secret values know it
        self.body = body
        self.name: str = body["metadata"]["name"]
        self.uid: str = body["metadata"]["uid"]
        self.generation: int = body["metadata"]["generation"]
        self.project = label(body, PROJECT)
        self.owning_project = self.project or DEFAULT_PROJECT  # whose runs sync it
        self.may_read_values = True
        self.bundle = (annotation(body, PARTS) and annotation(body, DECLARED_AS)) or self.name
        self.deleting = is_terminating(body)
        self.manifests: list[Object] = dig(body, "spec", "workload", "manifests") or []

    @cached_property
    def fault(self) -> str:
        """Return why nothing may be applied, pruned or removed for this work, or "" if it is sound."""
        return "; ".join(annotation_faults(self.body))

    @property
    def release(self) -> int:
        return number_in(self.body, RELEASE)

    @property
    def digest(self) -> str:
        """Return the digest of the content that we published, or "" if someone has edited the spec since."""
        digest, _, generation = annotation(self.body, PUBLISHED).partition(":")
        return digest if generation == str(self.generation) else ""

    @property
    def rolled_back_releases(self) -> range:
        """Return the numbers of the releases that a rollback has undone. What they adopted is orphaned, not deleted."""
        first, _, last = (well_formed(self.body, ROLLS_BACK) or "1-0").partition("-")
        return range(int(first), int(last) + 1)

    @property
    def is_restored(self) -> bool:
        """Tell whether a rollback has brought this content back."""
        return bool(number_in(self.body, RESTORES))

    @property
    def finished_jobs(self) -> list[str]:
        """Return the hashes of Jobs that had completed before a rollback brought their manifests back."""
        return annotation(self.body, FINISHED_JOBS).split()

    @classmethod
    def unstored(cls, spec: Object, **metadata: object) -> Work:
        """Wrap a spec that the hub does not hold, to ask about its settings."""
        return cls({"metadata": {"name": "", "uid": "", "generation": 0, **metadata}, "spec": spec})

    def mark(self, *facts: object) -> str:
        """Hash values, keyed with the work's uid.

        Only the hub knows that, so a reader of the spoke cannot guess a Secret.
        """
        # Not `hmac.digest`, which hands Python's lock to another thread each time.
        return hmac.new(self.uid.encode(), _canonical(facts).encode(), "sha256").hexdigest()[:16]

    @cached_property
    def hashes(self) -> dict[Hashable, str]:
        """Return a cache of manifest hashes. Clusters in one process that have the same manifests share it."""
        own: tuple[str, list[Object], dict[Hashable, str]] = self.digest, self.manifests, {}
        first = shared.once(("hashes", self.name), lambda: own) if self.digest else own
        return first[2] if first[:2] == own[:2] else {}

    @property
    def status(self) -> Object:
        """Return the status.

        If this generation only moved Secret values, the previous one's status counts as current.
        """
        status: Object = self.body.get("status") or {}
        return _renumbered(status, self.generation) if self.has_moved_values else status

    @property
    def is_externalized(self) -> bool:
        return bool(annotation(self.body, VALUES))

    @property
    def lacks_values(self) -> bool:
        return any(map(is_placeholder, self.manifests))

    @cached_property
    def has_moved_values(self) -> bool:
        return number_in(self.body, VALUES_MOVED) == self.generation > 0

    def take_metadata(self, stored: Object) -> None:
        """Update the metadata from the hub's answer to a write, keeping the annotations that were externalized."""
        own, self.body["metadata"] = self.body["metadata"].get("annotations", {}), stored["metadata"]
        if own.get(VALUES) and own[VALUES] == annotation(stored, VALUES):
            self.body["metadata"]["annotations"] |= {key: own[key] for key in EXTERNALIZED_ANNOTATIONS if key in own}

    @property
    def manifest_statuses(self) -> list[Object]:
        return dig(self.status, "resourceStatus", "manifests") or []

    @property
    def printable_statuses(self) -> list[Object]:
        """Return the manifests' statuses without a klusterlet's error messages about Secrets, which may quote them."""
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
        """Return the revision that still runs because preflight has refused this one, or 0."""
        number = re.fullmatch("Revision([0-9]{1,9})", find(self.status, EARLIER_REVISION).get("reason", ""))
        return int(number[1]) if number else 0

    @property
    def transferring(self) -> list[Identity]:
        """Return the objects that left this work for another that may not be published yet."""
        return identities_in(self.body, TRANSFERS) or []

    def precedence(self, identity: Identity) -> Precedence:
        created = self.body["metadata"].get("creationTimestamp") or "~"  # one that is only planned comes last
        return Precedence(self._claim_order.get(identity, 0), created, self.name)

    @cached_property
    def _claim_order(self) -> dict[Identity, int]:
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            rows = json.loads(annotation(self.body, CLAIM_ORDER) or "[]")
            return {Identity(*row[:-1]): max(int(row[-1]), 0) for row in rows}
        return {}

    @property
    def names(self) -> tuple[str, ...]:
        """Return every name that a user may know the work by."""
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
        """Return one setting of `manifestConfigs`, from the first matching entry that has it."""
        return next((config[name] for _, config in self._configs_for(key) if config.get(name)), None)

    def unknown_fields(self, key: ObjectKey) -> list[str]:
        """Return the paths of the fields of a newer API that affect this object."""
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
        """Tell whether an object holds data and `delete_data` is off.

        That covers one dropped in the very change that turned the option off, which no orphaning rule names.
        """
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


def written_by_us(metadata: Object) -> dict[str, set[str]]:
    ours = [entry for entry in metadata.get("managedFields", []) if entry["manager"] == "hubspoke"]
    return {
        kind: {key for entry in ours for key in dig(entry, "fieldsV1", "f:metadata", f"f:{kind}") or {}}
        for kind in ("labels", "annotations")
    }
