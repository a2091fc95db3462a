"""Split a work that is too large for one ManifestWork into a bundle of parts.

An object keeps its part for as long as it fits.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..._hub.admission import MAX_WORK_NAME
from ..._hub.api import annotation
from ..._kube.errors import HubspokeError, InputError
from ..._manifest.identity import dig, identify
from ..._manifest.order import tier
from ..model.annotations import MEMBERS, PARTS
from ..model.bundle import parts_of
from ..model.render import member_mark
from ..model.wanted import Publication, WantedWork
from ..model.work import Work
from .restarting import with_restarts

# Each manifest adds about a kilobyte of status, and etcd stores 1.5 MB per object.
MAX_OBJECTS = 1000
# New objects leave room, so that those already in a part can grow without pushing one out.
_FILL = 0.9


def split(publication: Publication, existing: Mapping[str, Work]) -> Publication:
    """Return the desired state with large works split, and with emptied parts listed for removal."""
    works = publication.works
    whole = (with_restarts(wanted, _staying_parts(wanted.name, existing)) for wanted in works.present)
    parts = [part for wanted in whole for part in in_parts(wanted, existing)]
    names = {part.name for part in parts}
    if len(names) < len(parts):
        raise HubspokeError("A work is named like a part of a large one (NAME.part-N). Rename it.")
    declared = {wanted.name for wanted in works.present}
    emptied = [work.name for work in existing.values() if work.bundle in declared and work.name not in names]
    return replace(publication, works=replace(works, present=parts, absent=works.absent + emptied))


def in_parts(wanted: WantedWork, existing: Mapping[str, Work]) -> list[WantedWork]:
    """Split one work into parts, if it needs that.

    `existing` may be metadata alone, which names each part's members.
    """
    if not wanted.size_limit:
        return [wanted]
    current = _staying_parts(wanted.name, existing)
    sizes = wanted.sizes
    if (
        sum(sizes) <= wanted.size_limit
        and len(sizes) <= MAX_OBJECTS
        and all(one.name == wanted.name for one in current)
    ):
        return [wanted]
    members = _assign(wanted, sizes, current)
    if list(members) == [wanted.name]:
        return [wanted]
    if dig(wanted.spec, "deleteOption", "ttlSecondsAfterFinished") is not None:
        raise InputError(
            f"Work {wanted.name} must be split, so it cannot have a TTL. Give its Jobs a work of their own."
        )
    if max(map(len, members)) > MAX_WORK_NAME:
        raise InputError(f"Work {wanted.name} must be split, and its parts' names would be too long. Shorten its name.")
    return [_part(wanted, name, sorted(indexes), members) for name, indexes in members.items()]


def _staying_parts(name: str, existing: Mapping[str, Work]) -> list[Work]:
    return [work for work in parts_of(name, existing) if not work.deleting]


def _assign(wanted: WantedWork, sizes: list[int], current: list[Work]) -> dict[str, list[int]]:
    homes = {
        mark: work.name
        for work in sorted(current, key=lambda work: work.name, reverse=True)
        for mark in annotation(work.body, MEMBERS).split() or map(member_mark, work.manifests)
    }
    members: dict[str, list[int]] = {}
    used: dict[str, int] = {}

    def place(index: int, name: str, room: float) -> bool:
        if name in members and (used[name] + sizes[index] > room or len(members[name]) >= MAX_OBJECTS):
            return False
        members.setdefault(name, []).append(index)
        used[name] = used.get(name, 0) + sizes[index]
        return True

    manifests = wanted.manifests
    # In the order of applying, so that a klusterlet, which knows nothing of bundles, mostly gets CRDs first.
    ordered = sorted(range(len(manifests)), key=lambda index: tier(identify(manifests[index]).kind))
    # An object over the limit gets a part of its own. It comes last, so that it pushes no other out of theirs.
    ordered.sort(key=lambda index: sizes[index] > wanted.size_limit)
    homeless = [
        index
        for index in ordered
        if not ((home := homes.get(member_mark(manifests[index]))) and place(index, home, wanted.size_limit))
    ]
    for index in sorted(homeless, key=lambda index: tier(identify(manifests[index]).kind)):
        names = (wanted.name if number == 1 else f"{wanted.name}.part-{number}" for number in itertools.count(1))
        next(name for name in names if place(index, name, wanted.size_limit * _FILL))
    return dict(sorted(members.items()))


def _part(wanted: WantedWork, name: str, indexes: list[int], names: Iterable[str]) -> WantedWork:
    manifests = list(map(wanted.manifests.__getitem__, indexes))
    annotations = {**wanted.annotations, PARTS: " ".join(names), MEMBERS: " ".join(map(member_mark, manifests))}
    spec = {**wanted.spec, "workload": {"manifests": manifests}}
    part = replace(wanted, name=name, annotations=annotations, spec=spec, size_limit=0)
    part.contents = [wanted.contents[index] for index in indexes]
    return part
