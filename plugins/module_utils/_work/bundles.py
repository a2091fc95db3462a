"""A work too large for one ManifestWork is a bundle of parts. An object keeps its part for as long as it fits."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterable, Mapping

from .._hub.admission import MAX_WORK_NAME
from .._hub.api import annotation
from .._kube.errors import InputError
from .._kube.resources import Object
from .._manifest.identity import dig, identify
from .._manifest.order import tier
from .._manifest.validation import stored_size
from .declaration import WantedWork
from .work import MEMBERS, PARTS, Work

# Each manifest adds about a kilobyte of status, and etcd stores 1.5 MB per object.
MAX_OBJECTS = 1000
# New objects leave room, so that those already in a part can grow without pushing one out.
_FILL = 0.9


def _mark(manifest: Object) -> str:
    return hashlib.sha256("/".join(identify(manifest)).encode()).hexdigest()[:10]


def parts_of(name: str, existing: Mapping[str, Work]) -> list[Work]:
    return [work for work in existing.values() if work.bundle == name]


def in_parts(wanted: WantedWork, existing: Mapping[str, Work]) -> list[WantedWork]:
    """`existing` may be metadata alone: parts name their members in an annotation."""
    if not wanted.size_limit:
        return [wanted]
    current = [work for work in parts_of(wanted.name, existing) if not work.deleting]
    sizes = list(map(stored_size, wanted.contents))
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


def _assign(wanted: WantedWork, sizes: list[int], current: list[Work]) -> dict[str, list[int]]:
    homes = {
        mark: work.name
        for work in sorted(current, key=lambda work: work.name, reverse=True)
        for mark in annotation(work.body, MEMBERS).split() or map(_mark, work.manifests)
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
    homeless = [
        index
        for index in ordered
        if not ((home := homes.get(_mark(manifests[index]))) and place(index, home, wanted.size_limit))
    ]
    for index in homeless:
        names = (wanted.name if number == 1 else f"{wanted.name}.part-{number}" for number in itertools.count(1))
        next(name for name in names if place(index, name, wanted.size_limit * _FILL))
    return dict(sorted(members.items()))


def _part(wanted: WantedWork, name: str, indexes: list[int], names: Iterable[str]) -> WantedWork:
    manifests = list(map(wanted.manifests.__getitem__, indexes))
    annotations = {**wanted.annotations, PARTS: " ".join(names), MEMBERS: " ".join(map(_mark, manifests))}
    spec = {**wanted.spec, "workload": {"manifests": manifests}}
    part = WantedWork(name, wanted.labels, annotations, spec, restores=wanted.restores)
    part.contents = [wanted.contents[index] for index in indexes]
    return part


def bundled(works: Iterable[Work]) -> dict[str, list[Work]]:
    """The parts of each work, under the name that the user gave it."""
    bundles: dict[str, list[Work]] = {}
    for work in works:
        bundles.setdefault(work.bundle, []).append(work)
    return bundles


def missing_parts(parts: list[Work]) -> list[str]:
    """Parts that a run which died never published, or that someone has deleted."""
    staying = [part for part in parts if not part.deleting]
    expected = {name for part in staying for name in annotation(part.body, PARTS).split()}
    return sorted(expected - {part.name for part in staying})
