"""Compare a cluster's works with the desired state: what they would become, and whether they match already."""

from __future__ import annotations

from collections.abc import Mapping

from .._hub.api import annotation
from .._kube.errors import HubspokeError
from .._manifest.conditions import timestamp
from .._model.annotations import DECLARED_AS, PROMOTED
from .._model.bundle import parts_of, staying
from .._model.desired import DesiredState, DesiredWork
from .._model.work import Work
from .deletion_policy import new_option
from .rename import Renaming
from .rules import (
    Step,
    imagined,
    is_published,
    mark_transfers,
    outdated,
    removals,
    rollback_annotations,
    transfer_annotations,
    transfers,
)
from .split import in_parts, split


def previewed(declared: DesiredState, cluster: str, existing: Mapping[str, Work]) -> dict[str, Work]:
    """Return the cluster's works as they would be once the desired state is published."""
    existing = Renaming(declared, existing, cluster).previewed
    works, desired_state, notes = (
        dict(existing),
        mark_transfers(split(declared, existing), existing),
        rollback_annotations(declared),
    )
    for desired in outdated(desired_state, existing):
        works[desired.name] = imagined(Step(desired), cluster, existing.get(desired.name), notes)
    for work in removals(desired_state, existing):
        annotations = {**work.body["metadata"].get("annotations", {}), **notes}
        annotations |= transfer_annotations(transfers(desired_state, work))
        metadata = {**work.body["metadata"], "annotations": annotations, "deletionTimestamp": timestamp()}
        body = {**work.body, "metadata": metadata}
        if option := new_option(desired_state, work):
            body["spec"] = {**body.get("spec", {}), "deleteOption": option}
        works[work.name] = Work(body, work.values_key)
    return works


def synced(sources: DesiredState, existing: Mapping[str, Work]) -> dict[str, bool]:
    """Tell for each work, also one that the hub lacks, whether it matches its sources. Works in doubt are left out."""
    found = {
        name: False
        for name, (first, *_) in staying(existing).items()
        if first.project == sources.project and sources.scope.covers(first)
        if not (first.asks_for(PROMOTED) or sources.doubt_about(first))
        or annotation(first.body, DECLARED_AS) in sources.works.absent
    }
    return found | {desired.name: _is_synced(desired, existing) for desired in sources.works.present}


def _is_synced(desired: DesiredWork, existing: Mapping[str, Work]) -> bool:
    try:
        parts = in_parts(desired, existing)
    except HubspokeError:  # it could not be published
        return False
    stored = {one.name: one for one in parts_of(desired.name, existing) if not one.deleting}
    return len(parts) == len(stored) and all(is_published(part, stored.get(part.name)) for part in parts)
