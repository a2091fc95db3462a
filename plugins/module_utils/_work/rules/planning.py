"""Plan one sync iteration from the live state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..._manifest.identity import ObjectKey, is_terminating
from ..model.annotations import PREFLIGHT
from ..model.bundle import bundled
from ..model.entry import Entry
from ..model.plan import Hold, Plan, Why
from ..model.release import Level
from ..model.survey import Survey
from ..model.turn import Turn
from ..model.work import Work
from .dependencies import removal_needs
from .drift import Drift, generation_mark
from .gates import Gates
from .health import Health
from .ownership import Ownership, adoptions

_TERMINATING = Hold(Why.WAITING, "the object is being deleted, and will be created again once it is gone")
_UNANSWERED = Hold(Why.RETRYING, "its aggregated API does not serve this kind yet; check its APIService")


def plan_round(
    survey: Survey,
    drift: Drift,
    health_of: Callable[[Entry], Health],
    turns: Sequence[Turn] = (),
    level: Level = Level.NONE,
) -> Plan:
    # A hook that does not run now need not have its kind.
    idle = {entry for entry in survey.faults if entry.hook and entry.has_unknown_kind} - {turn.entry for turn in turns}
    holds = {entry: Hold(Why.FAILED, fault) for entry, fault in survey.faults.items() if entry not in idle}
    writable = [entry for entry in survey.active_entries if entry.is_writable and entry not in holds]
    holds.update((entry, _TERMINATING) for entry in writable if is_terminating(survey.objects.get(entry.key)))
    ownership = Ownership(survey, holds)
    outdated = tuple(entry for entry in writable if drift.needs_write(entry, survey.objects.get(entry.key), ownership))
    closed = list(Gates(survey, outdated, turns, health_of, level).holds())
    gated = {entry: _UNANSWERED for entry in survey.active_entries if _awaits_its_api(survey, entry)}
    gated.update((item, hold) for item, hold in closed if isinstance(item, Entry))
    turn_holds = {item: hold for item, hold in closed if isinstance(item, Turn)}
    for turn in turn_holds:
        if turn.entry.has_unknown_kind:
            holds.pop(turn.entry, None)
    listed = {work.name: {entry.key for entry in survey.entries[work.name]} for work in survey.active}
    return Plan(
        found=dict(survey.objects),
        outdated=outdated,
        holds=holds | gated,
        gated=frozenset(gated),
        turns=tuple(turns),
        turn_holds=turn_holds,
        preflights=tuple(name for name, parts in bundled(survey.active).items() if _needs_preflight(survey, parts)),
        adoptions=adoptions(survey),
        dropped={
            name: tuple(key for key in survey.records[name].objects if key not in listed[name]) for name in listed
        },
        deletions=tuple(_dependents_first([work for work in survey.works if work.deleting])),
    )


def _awaits_its_api(survey: Survey, entry: Entry) -> bool:
    """Tell whether an unknown kind belongs to an aggregated API that the works themselves deliver."""
    if not entry.has_unknown_kind or entry.hook:
        return False
    name = f"{entry.resource_meta['version']}.{entry.key.group}"
    return ObjectKey("apiregistration.k8s.io", "apiservices", "", name) in survey.claims


def _needs_preflight(survey: Survey, parts: Sequence[Work]) -> bool:
    """Tell whether a bundle has changed and asks for a preflight. A new part counts, if another has been applied."""
    applied = {part: survey.records[part.name].memory.applied for part in parts}
    return any(applied.values()) and any(
        part.asks_for(PREFLIGHT) and mark != generation_mark(part) for part, mark in applied.items()
    )


def _dependents_first(works: list[Work]) -> Iterator[tuple[Work, ...]]:
    """Group works for deletion, with dependents before their dependencies. The works of a cycle go together."""
    needs = removal_needs(works)
    while works:
        needed = {name for work in works for name in needs[work.bundle]}
        free = [work for work in works if work.bundle not in needed] or works
        yield tuple(free)
        works = [work for work in works if work not in free]
