"""Compare the releases and generations that a spoke has seen with those that the hub holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..model.bundle import revision_of
from ..model.record import Record
from ..model.release import Stack
from ..model.work import Work
from .drift import generation_mark

_FARTHEST = 100


def generations_ahead(work: Work, record: Record) -> int:
    """Return how far the last applied generation is ahead of the hub's: negative if behind, 0 if unknown."""
    distances = (sign * step for step in range(_FARTHEST) for sign in (-1, 1)) if record.memory.applied else ()
    return next((one for one in distances if generation_mark(work, one) == record.memory.applied), 0)


def ahead_of_hub(
    records: Iterable[Record], hub_id: str, works: Mapping[str, Work], stacks: Mapping[str, Stack]
) -> dict[Record, str]:
    """Describe each AppliedManifestWork that has seen more than the hub knows, as after a restore from backup."""
    found = {}
    for record in records:
        work, stack, seen = works.get(record.work_name), stacks.get(record.project), record.seen
        if seen.hub == hub_id and work and 0 < work.release < seen.release:
            found[record] = f"release {seen.release} of work {work.name}, and the hub has release {work.release}"
        elif seen.hub == hub_id and stack and stack.latest < seen.latest:
            found[record] = f"release {seen.latest} of project {record.project}, and the hub's last is {stack.latest}"
        elif work and (distance := generations_ahead(work, record)) > 0:
            generation = work.generation
            found[record] = f"generation {generation + distance} of work {work.name}, and the hub has {generation}"
    return found


def highest_seen(records: Iterable[Record], hub_id: str) -> int:
    return max((max(one.seen.release, one.seen.latest) for one in records if one.seen.hub == hub_id), default=0)


def running_revision(parts: Sequence[Work], records: Mapping[str, Record]) -> int:
    """Return the last revision of a bundle that passed its preflight on the spoke."""
    pairs = [(part, records[part.name]) for part in parts if part.name in records]
    if noted := max((record.seen.revision for _, record in pairs), default=0):
        return noted
    # An AppliedManifestWork from before revisions were stored tells only how many generations it is behind.
    return revision_of(parts) + min((generations_ahead(*pair) for pair in pairs), default=0)
