"""Split a work that is too large for one ManifestWork into a bundle of parts.

An object keeps its part for as long as it fits.
"""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from .._hub.admission import MAX_WORK_NAME
from .._hub.api import annotation
from .._kube.errors import HubspokeError, InputError
from .._manifest.identity import dig, identify
from .._manifest.order import tier
from .._model.annotations import MEMBERS, PARTS, RESTART_ON_CHANGE, RESTARTS, well_formed
from .._model.bundle import parts_of
from .._model.chart import member_mark
from .._model.desired import DesiredState, DesiredWork
from .._model.restarts import marked, marks_of
from .._model.work import Work

# Each manifest adds about a kilobyte of status, and etcd stores 1.5 MB per object.
MAX_OBJECTS = 1000
# New objects leave room, so that those already in a part can grow without pushing one out.
_FILL = 0.9


def split(desired_state: DesiredState, existing: Mapping[str, Work]) -> DesiredState:
    """Return the desired state with large works split, and with emptied parts listed for removal."""
    works = desired_state.works
    whole = (with_restarts(desired, _staying_parts(desired.name, existing)) for desired in works.present)
    parts = [part for desired in whole for part in in_parts(desired, existing)]
    names = {part.name for part in parts}
    if len(names) < len(parts):
        raise HubspokeError("A work is named like a part of a large one (NAME.part-N). Rename it.")
    declared = {desired.name for desired in works.present}
    emptied = [work.name for work in existing.values() if work.bundle in declared and work.name not in names]
    return replace(desired_state, works=replace(works, present=parts, absent=works.absent + emptied))


def in_parts(desired: DesiredWork, existing: Mapping[str, Work]) -> list[DesiredWork]:
    """Split one work into parts, if it needs that.

    `existing` may be metadata alone, which names each part's members.
    """
    if not desired.size_limit:
        return [desired]
    current = _staying_parts(desired.name, existing)
    sizes = desired.sizes
    if (
        sum(sizes) <= desired.size_limit
        and len(sizes) <= MAX_OBJECTS
        and all(one.name == desired.name for one in current)
    ):
        return [desired]
    members = _assign(desired, sizes, current)
    if list(members) == [desired.name]:
        return [desired]
    if dig(desired.spec, "deleteOption", "ttlSecondsAfterFinished") is not None:
        raise InputError(
            f"Work {desired.name} must be split, so it cannot have a TTL. Give its Jobs a work of their own."
        )
    if max(map(len, members)) > MAX_WORK_NAME:
        raise InputError(
            f"Work {desired.name} must be split, and its parts' names would be too long. Shorten its name."
        )
    return [_part(desired, name, sorted(indexes), members) for name, indexes in members.items()]


def _staying_parts(name: str, existing: Mapping[str, Work]) -> list[Work]:
    return [work for work in parts_of(name, existing) if not work.deleting]


def _assign(desired: DesiredWork, sizes: list[int], current: list[Work]) -> dict[str, list[int]]:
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

    manifests = desired.manifests
    # In the order of applying, so that a klusterlet, which knows nothing of bundles, mostly gets CRDs first.
    ordered = sorted(range(len(manifests)), key=lambda index: tier(identify(manifests[index]).kind))
    # An object over the limit gets a part of its own. It comes last, so that it pushes no other out of theirs.
    ordered.sort(key=lambda index: sizes[index] > desired.size_limit)
    homeless = [
        index
        for index in ordered
        if not ((home := homes.get(member_mark(manifests[index]))) and place(index, home, desired.size_limit))
    ]
    for index in sorted(homeless, key=lambda index: tier(identify(manifests[index]).kind)):
        names = (desired.name if number == 1 else f"{desired.name}.part-{number}" for number in itertools.count(1))
        next(name for name in names if place(index, name, desired.size_limit * _FILL))
    return dict(sorted(members.items()))


def _part(desired: DesiredWork, name: str, indexes: list[int], names: Iterable[str]) -> DesiredWork:
    manifests = list(map(desired.manifests.__getitem__, indexes))
    annotations = {**desired.annotations, PARTS: " ".join(names), MEMBERS: " ".join(map(member_mark, manifests))}
    spec = {**desired.spec, "workload": {"manifests": manifests}}
    part = replace(desired, name=name, annotations=annotations, spec=spec, size_limit=0)
    part.contents = [desired.contents[index] for index in indexes]
    return part


# Add restart digests to a work's workloads as it is written, with a key that lasts across revisions.


def with_restarts(desired: DesiredWork, stored: Sequence[Work]) -> DesiredWork:
    """Return the work with restart digests in its pod templates, and its own digest unchanged.

    What runs when the option is turned on gets none, so that this alone restarts nothing.
    """
    if desired.annotations.get(RESTART_ON_CHANGE) != "true":
        return desired
    note = next(filter(None, (well_formed(part.body, RESTARTS).strip() for part in stored)), "")
    if not note:
        key = secrets.token_hex(16)
        manifests = [manifest for part in stored for manifest in part.manifests]
        running = {**stored[0].body.get("spec", {}), "workload": {"manifests": manifests}} if stored else {}
        note = " ".join([key, *marks_of(running, key).values()])
    key, *unmarked = note.split()
    marks = {identity: mark for identity, mark in marks_of(desired.spec, key).items() if mark not in unmarked}
    spec = {**desired.spec, "workload": {"manifests": marked(desired.manifests, marks)}}
    copy = replace(desired, spec=spec, restarts=note)
    copy.contents, copy.digest = desired.contents, desired.digest
    return copy
