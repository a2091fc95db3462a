"""Compare a cluster's works with the desired state: what they would become, and whether they match already."""

from __future__ import annotations

from collections.abc import Mapping

from ..._hub.api import annotation
from ..._kube.errors import HubspokeError
from ..._manifest.conditions import timestamp
from ..model.annotations import DECLARED_AS, PROMOTED
from ..model.bundle import parts_of, staying
from ..model.wanted import Publication, WantedWork
from ..model.work import Work
from .choosing import Step, handing_over_notes, imagined, is_published, outdated, removals, undoing_notes
from .leaving import leaving, vouching
from .parting import new_option
from .renaming import Renaming
from .splitting import in_parts, split


def previewed(declared: Publication, cluster: str, existing: Mapping[str, Work]) -> dict[str, Work]:
    """Return the cluster's works as they would be once the desired state is published."""
    existing = Renaming(declared, existing, cluster).previewed
    works, publication, notes = dict(existing), vouching(split(declared, existing), existing), undoing_notes(declared)
    for wanted in outdated(publication, existing):
        works[wanted.name] = imagined(Step(wanted), cluster, existing.get(wanted.name), notes)
    for work in removals(publication, existing):
        annotations = {**work.body["metadata"].get("annotations", {}), **notes}
        annotations |= handing_over_notes(leaving(publication, work))
        metadata = {**work.body["metadata"], "annotations": annotations, "deletionTimestamp": timestamp()}
        body = {**work.body, "metadata": metadata}
        if option := new_option(publication, work):
            body["spec"] = {**body.get("spec", {}), "deleteOption": option}
        works[work.name] = Work(body)
    return works


def synced(sources: Publication, existing: Mapping[str, Work]) -> dict[str, bool]:
    """Tell for each work, also one that the hub lacks, whether it matches its sources. Works in doubt are left out."""
    found = {
        name: False
        for name, (first, *_) in staying(existing).items()
        if first.project == sources.project and sources.scope.covers(first)
        if not (first.asks_for(PROMOTED) or sources.doubt_about(first))
        or annotation(first.body, DECLARED_AS) in sources.works.absent
    }
    return found | {wanted.name: _is_synced(wanted, existing) for wanted in sources.works.present}


def _is_synced(wanted: WantedWork, existing: Mapping[str, Work]) -> bool:
    try:
        parts = in_parts(wanted, existing)
    except HubspokeError:  # it could not be published
        return False
    stored = {one.name: one for one in parts_of(wanted.name, existing) if not one.deleting}
    return len(parts) == len(stored) and all(is_published(part, stored.get(part.name)) for part in parts)
