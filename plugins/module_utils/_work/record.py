"""The AppliedManifestWork: what one work owns on a spoke, and what the last pass remembers of it."""

from __future__ import annotations

import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from .._hub.api import CURRENT_FORMAT, FORMAT, RECORD_FINALIZER, RECORDS, annotation, require_known_format
from .._hub.binding import Binding
from .._hub.install import create_custom
from .._kube.client import Client
from .._kube.resources import Object
from .._manifest.identity import ObjectKey, dig, text_at
from .work import Work, key_of

_MEMORY = "hubspoke.k8s/memory"


class Recorded(NamedTuple):
    version: str
    uid: str  # empty from just before an object is created until just after


@dataclass
class Memory:
    """Losing this costs one no-op apply of each object, and forgets which Jobs have run."""

    applied: str = ""  # the work's last revision that applied in full
    fingerprints: list[str] = field(default_factory=list)
    jobs: dict[str, Object] = field(default_factory=dict)


class Record:
    def __init__(self, body: Object) -> None:
        require_known_format(body)
        self.body = body
        self.name: str = body["metadata"]["name"]
        self.work_name = text_at(body, "spec", "manifestWorkName")
        self.memory = Memory(**json.loads(annotation(body, _MEMORY) or "{}"))

    @classmethod
    def planned(cls, work: Work, binding: Binding) -> Record:
        """A record that is not stored yet. Its uid is a stand-in, good for dry runs."""
        metadata = {
            "name": f"{binding.hub_hash}-{work.name}",
            "uid": str(uuid.uuid4()),
            "labels": work.body["metadata"].get("labels", {}),
            "annotations": {FORMAT: CURRENT_FORMAT},
            "finalizers": [RECORD_FINALIZER],
        }
        spec = {"hubHash": binding.hub_hash, "manifestWorkName": work.name, "agentID": binding.agent_id}
        return cls({"apiVersion": RECORDS.api_version, "kind": RECORDS.kind, "metadata": metadata, "spec": spec})

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def version(self) -> str:
        """Empty until the record is stored."""
        return text_at(self.body, "metadata", "resourceVersion")

    @property
    def reference(self) -> Object:
        return {"apiVersion": RECORDS.api_version, "kind": RECORDS.kind, "name": self.name, "uid": self.uid}

    @property
    def objects(self) -> dict[ObjectKey, Recorded]:
        applied = dig(self.body, "status", "appliedResources") or []
        return {key_of(item): Recorded(item["version"], item.get("uid", "")) for item in applied}

    @property
    def eviction_start(self) -> str:
        return text_at(self.body, "status", "evictionStartTime")

    def create(self, spoke: Client) -> None:
        metadata = {key: value for key, value in self.body["metadata"].items() if key != "uid"}
        self.body = create_custom(spoke, RECORDS, {**self.body, "metadata": metadata})

    def store_objects(self, spoke: Client, objects: Mapping[ObjectKey, Recorded]) -> None:
        applied = [
            {"group": key.group, "version": recorded.version, "resource": key.plural}
            | {"namespace": key.namespace, "name": key.name, "uid": recorded.uid}
            for key, recorded in objects.items()
        ]
        applied.sort(key=lambda item: tuple(item.values()))
        self._patch(spoke, {"status": {"appliedResources": applied}}, "status")

    def store_memory(self, spoke: Client, memory: Memory) -> None:
        text = json.dumps(asdict(memory), separators=(",", ":"))
        self._patch(spoke, {"metadata": {"annotations": {_MEMORY: text, FORMAT: CURRENT_FORMAT}}})
        self.memory = memory

    def store_eviction_start(self, spoke: Client, moment: str | None) -> None:
        self._patch(spoke, {"status": {"evictionStartTime": moment}}, "status")

    def store_agent(self, spoke: Client, agent_id: str) -> None:
        self._patch(spoke, {"spec": {"agentID": agent_id}})

    def remove(self, spoke: Client) -> None:
        """Only once nothing names it as an owner: the garbage collector deletes whatever still does."""
        finalizers = self.body["metadata"].get("finalizers", [])
        if RECORD_FINALIZER in finalizers:
            self._patch(spoke, {"metadata": {"finalizers": [one for one in finalizers if one != RECORD_FINALIZER]}})
        spoke.delete(RECORDS.path(name=self.name), uid=self.uid)

    def _patch(self, spoke: Client, patch: Object, subresource: str = "") -> None:
        # The Lease keeps other runs out, so the uid is guard enough, and a retry after a lost reply still succeeds.
        guarded = {**patch, "metadata": {**patch.get("metadata", {}), "uid": self.uid}}
        self.body = spoke.merge_patch(RECORDS.path(name=self.name, subresource=subresource), guarded)


def record_owners(obj: Object | None) -> list[Object]:
    """The owner references of an object that point at records."""
    return [owner for owner in dig(obj, "metadata", "ownerReferences") or [] if owner["kind"] == RECORDS.kind]


def set_record_owners(spoke: Client, path: str, obj: Object, owners: list[Object]) -> Object:
    others = [owner for owner in dig(obj, "metadata", "ownerReferences") or [] if owner["kind"] != RECORDS.kind]
    metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "ownerReferences": (others + owners) or None}
    # Not as work-agent: a later apply would take these for fields that it once set and has dropped.
    return spoke.merge_patch(path, {"metadata": metadata}, manager="work-agent-owners")


def owner_uids(owners: list[Object]) -> set[str]:
    return {owner["uid"] for owner in owners}
