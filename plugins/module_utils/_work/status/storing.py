"""Write a work's status to the hub."""

from __future__ import annotations

from ..._hub.api import WORKS
from ..._kube.client import Client
from ..._kube.resources import Object
from ..model.work import Work
from ..spoke.writes import Writes


def store_status(hub: Client, writes: Writes, work: Work, status: Object) -> bool:
    """Write a status if it differs, and return whether it did. A 409 means that the work has changed meanwhile."""
    if status == (work.body.get("status") or {}):
        return False

    def write() -> None:
        metadata = work.body["metadata"]
        guard = {"uid": work.uid, "resourceVersion": metadata["resourceVersion"]}
        path = WORKS.path(metadata["namespace"], work.name, "status")
        stored = hub.merge_patch(path, {"metadata": guard, "status": status}, metadata_only=True)
        work.take_metadata(stored)

    writes.report(write)
    work.body["status"] = status
    return True
