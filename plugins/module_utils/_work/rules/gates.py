"""Decide the sync order: hooks and sync waves inside a work, and `depends_on` between works."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby

from ..._kube.resources import CRDS
from ..._manifest.hooks import Event
from ..._manifest.order import wave
from ..model.bundle import bundled, missing_parts, staying
from ..model.entry import Entry
from ..model.plan import Hold, Why
from ..model.release import Level
from ..model.survey import Survey
from ..model.turn import SYNC_EVENTS, Progress, Turn
from .dependencies import dependency_faults
from .health import HEALTHY, Health, failed, progressing
from .helm_order import blockers
from .occasions import group_of
from .verdict import judge

Item = Entry | Turn
Place = tuple[int, int]  # an event and a wave
_DURING = SYNC_EVENTS.index(Event.DURING)


def _entry_of(item: Item) -> Entry:
    return item.entry if isinstance(item, Turn) else item


def _needs(entry: Entry) -> list[tuple[str, str]]:
    """Return the plural and name of the Namespace and the CRD that an object needs."""
    return [("namespaces", entry.key.namespace), (CRDS.plural, f"{entry.key.plural}.{entry.key.group}")]


def _places(items: list[Item]) -> dict[Item, Place]:
    """Assign each item its event and wave. A Namespace or CRD moves ahead to that of its first user."""
    places = {
        item: (SYNC_EVENTS.index(item.event) if isinstance(item, Turn) else _DURING, wave(_entry_of(item).manifest))
        for item in items
    }
    first_use: dict[tuple[str, str], Place] = {}
    for item, place in places.items():
        for need in _needs(_entry_of(item)):
            first_use[need] = min(place, first_use.get(need, place))
    return {
        item: min(place, first_use.get((item.key.plural, item.key.name), place)) if isinstance(item, Entry) else place
        for item, place in places.items()
    }


class Gates:
    """This finds the manifests and hooks that must wait for an earlier wave, hook or work."""

    def __init__(
        self,
        survey: Survey,
        outdated: Collection[Entry],
        turns: Iterable[Turn],
        health_of: Callable[[Entry], Health],
        level: Level = Level.NONE,
    ) -> None:
        self._survey = survey
        self._level = level
        self._outdated = set(outdated)
        self._turns = list(turns)
        self._health_of = health_of
        self._bundles = staying(survey.all_works)
        self._graph = {name: parts[0].depends_on for name, parts in self._bundles.items()}
        self._unsound = dependency_faults(self._graph)

    def holds(self) -> Iterator[tuple[Item, Hold]]:
        """Yield each pending manifest or hook that cannot start yet: as waiting, or as failed if it never will."""
        for name in bundled(self._survey.active):
            items = self._items(name)
            if name in self._unsound:
                sound = (item for item in items if _entry_of(item) not in self._survey.faults)
                yield from ((item, Hold(Why.FAILED, self._unsound[name])) for item in sound)
            elif any(map(self._is_pending, items)):
                yield from self._holds_in(items, self._graph[name])

    def _items(self, bundle: str) -> list[Item]:
        entries = self._survey.entries_of(list(filter(self._survey.is_active, self._bundles[bundle])))
        return [
            *(one for one in entries if not one.hook),
            *(one for one in self._turns if one.entry.work.bundle == bundle),
        ]

    def _is_pending(self, item: Item) -> bool:
        """Tell whether an item is yet to be written. An unknown kind counts, since an earlier step may install it."""
        if isinstance(item, Turn):
            return item.progress is Progress.DUE
        return item in self._outdated or item.has_unknown_kind

    def _holds_in(self, items: list[Item], dependencies: Iterable[str]) -> Iterator[tuple[Item, Hold]]:
        obstacle = _worst(_about(f"work {name}", self._health_of_work(name)) for name in dependencies)
        if obstacle != HEALTHY:
            yield from ((item, _behind(obstacle)) for item in filter(self._is_pending, items))
            return
        helms = [item for item in items if isinstance(item, Turn) and item.event.is_helms]
        entries = [item for item in items if isinstance(item, Entry)]
        holds = list(self._sync_holds([item for item in items if item not in helms]))
        for group in dict.fromkeys(turn.occasion.group for turn in helms):
            holds += self._helm_holds([turn for turn in helms if turn.occasion.group == group], entries)
        yield from sorted(holds, key=lambda pair: pair[1].is_final)  # the last one counts

    def _helm_holds(self, turns: Sequence[Turn], entries: Sequence[Entry]) -> Iterator[tuple[Item, Hold]]:
        """Order one chart's hooks. Its pre-hooks block its objects, and every change to what the work already runs."""
        before, after = ([turn for turn in turns if turn.event.is_after is side] for side in (False, True))
        own = [entry for entry in entries if group_of(entry) == turns[0].occasion.group]
        missing = {entry for entry in entries if self._is_pending(entry) and entry.key not in self._survey.objects}
        needs = {need for turn in before for need in _needs(turn.entry)}
        early = {entry for entry in missing if entry.is_chart_crd or (entry.key.plural, entry.key.name) in needs}
        obstacle = _worst(map(self._health_of_item, (entry for entry in early if entry.key.plural == CRDS.plural)))
        yield from self._in_turn(before, obstacle)
        obstacle = self._health_of_hooks(before)
        if obstacle != HEALTHY:
            held = (set(own) | (set(entries) - missing)) - early
            yield from ((entry, _behind(obstacle)) for entry in entries if entry in held and self._is_pending(entry))
        elif any(map(self._is_pending, after)):  # as under Helm, only a run that waits for health waits for it here
            awaited = (entry for entry in own if self._level is Level.HEALTHY or self._is_unwritten(entry))
            obstacle = _worst(map(self._health_of_item, awaited))
        yield from self._in_turn(after, obstacle)

    def _in_turn(self, turns: Sequence[Turn], obstacle: Health) -> Iterator[tuple[Item, Hold]]:
        for turn, blocker in blockers(turns):
            if obstacle != HEALTHY:
                yield turn, _behind(obstacle)
            elif blocker:
                yield turn, _behind(self._health_of_hooks([blocker]))

    def _health_of_hooks(self, turns: Sequence[Turn]) -> Health:
        return _about(f"the {turns[0].event} hooks", _worst(map(self._health_of_item, turns))) if turns else HEALTHY

    def _is_unwritten(self, entry: Entry) -> bool:
        return self._is_pending(entry) or entry in self._survey.faults

    def _sync_holds(self, items: list[Item]) -> Iterator[tuple[Item, Hold]]:
        obstacle, places = HEALTHY, _places(items)
        last = max((places[item] for item in items if self._is_pending(item)), default=(-1, 0))
        for place, group in groupby(sorted(items, key=places.__getitem__), key=places.__getitem__):
            members = list(group)
            if obstacle != HEALTHY:
                yield from ((item, _behind(obstacle)) for item in filter(self._is_pending, members))
            elif place < last:
                name = f"wave {place[1]}" if place[0] == _DURING else f"the {SYNC_EVENTS[place[0]]} hooks"
                obstacle = _about(name, _worst(map(self._health_of_item, members)))

    def _health_of_item(self, item: Item) -> Health:
        entry = _entry_of(item)
        if entry in self._survey.faults and not entry.has_unknown_kind:
            health = failed("it could not be applied")
        elif self._is_pending(item):
            health = progressing("it is being applied")
        elif isinstance(item, Turn):
            health = (
                HEALTHY
                if item.progress is Progress.SUCCEEDED
                else (failed if item.has_ended else progressing)(item.cause)
            )
        else:
            health = self._health_of(entry)
        return _about(str(entry.identity), health)

    def _health_of_work(self, name: str) -> Health:
        parts = self._bundles[name]
        if name in self._unsound or name in self._survey.unreadable:
            return failed("it could not be applied")
        if missing_parts(parts):
            return progressing("it lacks a part")
        if all(map(self._survey.is_active, parts)):
            return _worst(map(self._health_of_item, self._items(name)))
        for verdict in (judge(part, Level.HEALTHY) for part in parts):  # this iteration does not read its objects
            if verdict.failed or verdict.waiting:
                return failed(verdict.failed[0].text) if verdict.failed else progressing(verdict.waiting[0].text)
        return HEALTHY


def _behind(obstacle: Health) -> Hold:
    if obstacle.state == "Failed":
        return Hold(Why.FAILED, f"not applied after a failure in {obstacle.cause}")
    return Hold(Why.WAITING, f"waiting for {obstacle.cause}")


def _about(subject: str, health: Health) -> Health:
    return HEALTHY if health.state == "Healthy" else Health(health.state, f"{subject}: {health.cause}")


def _worst(healths: Iterable[Health]) -> Health:
    return min(healths, key=lambda health: ("Failed", "Progressing", "Healthy").index(health.state), default=HEALTHY)
