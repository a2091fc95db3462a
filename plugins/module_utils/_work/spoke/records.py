"""Read and write the AppliedManifestWorks on a spoke."""

from __future__ import annotations

import json
from collections.abc import Mapping

from ..._hub.api import CURRENT_FORMAT, FORMAT, RECORD_FINALIZER, RECORDS
from ..._hub.install import create_custom, list_if_served
from ..._kube.client import Client
from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey, dig
from ..model.record import HOOKS, MEMORY, SEEN, Hooks, Memory, Record, Recorded, Seen


def list_records(spoke: Client, *, metadata_only: bool = False) -> list[Record]:
    return [Record(body) for body in list_if_served(spoke, RECORDS.path(), metadata_only=metadata_only)]


def create_record(spoke: Client, record: Record) -> None:
    metadata = {key: value for key, value in record.body["metadata"].items() if key != "uid"}
    record.body = create_custom(spoke, RECORDS, {**record.body, "metadata": metadata})


def store_objects(spoke: Client, record: Record, objects: Mapping[ObjectKey, Recorded]) -> None:
    applied = [
        {"group": key.group, "version": recorded.version, "resource": key.plural}
        | {"namespace": key.namespace, "name": key.name, "uid": recorded.uid}
        for key, recorded in objects.items()
    ]
    applied.sort(key=lambda item: tuple(item.values()))
    _patch(spoke, record, {"status": {"appliedResources": applied}}, "status")


def store_notes(spoke: Client, record: Record, memory: Memory, seen: Seen) -> None:
    notes = {key: json.dumps(note.as_stored(), separators=(",", ":")) for key, note in ((MEMORY, memory), (SEEN, seen))}
    _patch(spoke, record, {"metadata": {"annotations": {**notes, FORMAT: CURRENT_FORMAT}}})
    record.memory, record.seen = memory, seen


def store_hooks(spoke: Client, record: Record, hooks: Hooks) -> None:
    _patch(spoke, record, {"metadata": {"annotations": {HOOKS: json.dumps(hooks.as_stored(), separators=(",", ":"))}}})
    record.hooks = hooks


def store_eviction_start(spoke: Client, record: Record, moment: str | None) -> None:
    _patch(spoke, record, {"status": {"evictionStartTime": moment}}, "status")


def store_agent(spoke: Client, record: Record, agent_id: str) -> None:
    _patch(spoke, record, {"spec": {"agentID": agent_id}})


def remove_record(spoke: Client, record: Record) -> None:
    """Delete an AppliedManifestWork. Nothing may still name it as an owner, or the garbage collector deletes that."""
    finalizers = record.body["metadata"].get("finalizers", [])
    if RECORD_FINALIZER in finalizers:
        _patch(spoke, record, {"metadata": {"finalizers": [one for one in finalizers if one != RECORD_FINALIZER]}})
    spoke.delete(RECORDS.path(name=record.name), uid=record.uid)


def _patch(spoke: Client, record: Record, patch: Object, subresource: str = "") -> None:
    # The Lease keeps other runs out, so the uid is guard enough, and a retry after a lost reply still succeeds.
    guarded = {**patch, "metadata": {**patch.get("metadata", {}), "uid": record.uid}}
    record.body = spoke.merge_patch(RECORDS.path(name=record.name, subresource=subresource), guarded)


def set_record_owners(spoke: Client, path: str, obj: Object, owners: list[Object]) -> Object:
    others = [owner for owner in dig(obj, "metadata", "ownerReferences") or [] if owner["kind"] != RECORDS.kind]
    metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "ownerReferences": (others + owners) or None}
    # Not as work-agent: a later apply would take these for fields that it once set and has dropped.
    return spoke.merge_patch(path, {"metadata": metadata}, manager="work-agent-owners")
