"""Merge the changes of a sync's iterations into one list."""

from __future__ import annotations

from collections.abc import Sequence

from ..._manifest.changes import Change, Code, Outcome


class Outcomes:
    """Track each object's outcome over the iterations: its first write, unless it has failed since."""

    def __init__(self) -> None:
        self._written: dict[tuple[str, ...], Change] = {}
        self._latest: dict[tuple[str, ...], Change] = {}
        self._steps: set[tuple[str, ...]] = set()
        self.has_news = False  # whether the last iteration wrote an object or ran a hook for the first time

    def absorb(self, changes: Sequence[Change]) -> None:
        failed, known = set(), len(self._steps)
        for change in changes:
            place = (change.work, change.api_version, change.kind, change.namespace, change.name)
            if place not in failed:  # a repair to an earlier revision does not make up for it
                self._latest[place] = change
            if change.outcome is Outcome.FAILED:
                failed.add(place)
            if change.is_write:
                self._written.setdefault(place, change)
                self._steps.add((*place, change.reason if change.code is Code.HOOK else ""))
        self.has_news = len(self._steps) > known

    @property
    def changes(self) -> list[Change]:
        return [
            latest if latest.outcome is Outcome.FAILED else self._written.get(place, latest)
            for place, latest in self._latest.items()
        ]
