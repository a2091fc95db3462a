"""Hold the live state that a sync iteration reads from the hub and the spoke before it plans."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey
from ..._memo import cached_property
from .entry import Entry
from .record import Record
from .work import Work


@dataclass(frozen=True)
class Survey:
    """The live state holds the hub's works, and their AppliedManifestWorks and objects on the spoke."""

    all_works: Mapping[str, Work]
    works: Sequence[Work]  # those that this iteration syncs
    # This covers all works that stay, so that what a work out of scope lists is never pruned or overwritten.
    entries: Mapping[str, Sequence[Entry]]
    records: Mapping[str, Record]  # by work; one that is not stored yet has no version
    stored_records: list[Record]  # kept up to date during the iteration
    objects: Mapping[ObjectKey, Object]  # at least the metadata of those that exist; updated after each write
    faults: Mapping[Entry, str] = field(default_factory=dict)
    strays: Sequence[Record] = ()  # ours, whose work has vanished
    former: Sequence[Record] = ()  # ours, made under an earlier hub
    unreadable: Mapping[str, str] = field(default_factory=dict)  # why a work is not synced, by its bundle

    @cached_property
    def active(self) -> list[Work]:
        return [work for work in self.works if not (work.deleting or work.complete)]

    @cached_property
    def active_entries(self) -> list[Entry]:
        return self.entries_of(self.active)

    @cached_property
    def claims(self) -> Mapping[ObjectKey, Sequence[Entry]]:
        claims = defaultdict(list)
        for entries in self.entries.values():
            for entry in entries:
                claims[entry.key].append(entry)
        return dict(claims)

    def entries_of(self, works: Sequence[Work]) -> list[Entry]:
        return [entry for work in works for entry in self.entries.get(work.name, ())]

    def is_active(self, work: Work) -> bool:
        return work.name in self._active_names

    @cached_property
    def _active_names(self) -> set[str]:
        return {work.name for work in self.active}
