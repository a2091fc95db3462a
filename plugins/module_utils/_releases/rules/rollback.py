"""Decide which releases a rollback concerns, and which one it returns to."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ..._model.release import Hold, ReadinessLevel, ReleaseChange, Run, digests_of
from ..._model.request import Selection
from ..model import Release, ReleaseHistory
from .history import Live
from .holds import Standing, changes_of

_UNKNOWN_TIME = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class ClusterHistory:
    """This holds the part of a cluster's release history that decides what is rolled back."""

    changes: tuple[ReleaseChange, ...] = ()  # of the releases in effect, oldest first
    unfinished: tuple[ReleaseChange, ...] = ()  # those that a rollback which was cut short is undoing

    @classmethod
    def of(cls, release_history: ReleaseHistory) -> ClusterHistory:
        is_unfinished = bool(release_history.top and release_history.top.rolls_back and release_history.rollbacks)
        last = [
            one
            for one in release_history.rollbacks
            if is_unfinished and one.moment == release_history.rollbacks[-1].moment
        ]
        return cls(tuple(changes_of(release_history)), tuple(one.change for one in last))


def select_latest(histories: Mapping[str, ClusterHistory], works: Collection[str]) -> dict[str, Selection | None]:
    """Choose what each cluster rolls back: the fleet's latest release, or the latest change of each of `works`.

    None leaves the choice to the cluster, because the fleet has no such release.
    """
    if not works:
        numbers = _latest(histories, None)
        return {name: None if numbers is None else Selection(whole=numbers.get(name, 0)) for name in histories}
    by_work = {work: _latest(histories, work) for work in works}
    selections: dict[str, Selection | None] = {}
    for name in histories:
        # 0 stands for a change that is older than all the releases that are kept.
        chosen = {work: (found or {}).get(name, 0) for work, found in by_work.items() if found is None or name in found}
        selections[name] = Selection(works=chosen)
    return selections


def _latest(histories: Mapping[str, ClusterHistory], work: str | None) -> dict[str, int] | None:
    """Return the latest release's number on each cluster that still has it."""
    stacks = {name: _concerning(one.changes, work) for name, one in histories.items()}
    tops = {name: changes[-1] for name, changes in stacks.items() if changes}
    if unfinished := [one for history in histories.values() for one in _concerning(history.unfinished, work)]:
        origins = [name for name, history in histories.items() if _concerning(history.unfinished, work)]
        earlier = [one for name in origins for one in stacks[name]]
        return _same_as(unfinished, {name: top for name, top in tops.items() if name not in origins}, earlier)
    if not tops:
        return None
    replaced = {one.run.id for changes in stacks.values() for one in changes[:-1] if one.run.id != changes[-1].run.id}
    name = max(tops, key=lambda name: (not tops[name].run.id or tops[name].run.id not in replaced, _time(tops[name])))
    return _same_as([tops[name]], tops, stacks[name][:-1]) | {name: tops[name].number}


def _concerning(changes: Sequence[ReleaseChange], work: str | None) -> list[ReleaseChange]:
    return [one for one in changes if work is None or work in one.works]


def _same_as(
    seeds: Sequence[ReleaseChange], tops: Mapping[str, ReleaseChange], earlier: Iterable[ReleaseChange]
) -> dict[str, int]:
    """Find the clusters whose latest release is the same as a seed's, with its number on each.

    A release reaches the fleet in several runs when it is held, limited, sliced or tried again.
    """
    traits = {trait for seed in seeds for trait in _traits(seed)}
    before = {one.run.id for one in earlier} - {"", *(seed.run.id for seed in seeds)}
    left = {name: _traits(top) for name, top in tops.items() if top.run.id not in before}
    found: dict[str, int] = {}
    while joining := [name for name, own in left.items() if not traits.isdisjoint(own)]:
        for name in joining:
            found[name] = tops[name].number
            traits |= left.pop(name)
    return found


def _traits(change: ReleaseChange) -> set[tuple[object, ...]]:
    """Return the traits that make two changes one release: a run, their content, or exact sources and a work."""
    run = change.run
    return {
        *(("run", one) for one in (run.id, run.continues) if one),
        *([("content", frozenset(change.works.items()))] if change.works else []),
        *(("sources", run.of_works([name]).sources, name) for name in change.works if run.sources),
    }


def weigh_holds(holds: Sequence[tuple[Hold, Standing | None]], run: Run) -> tuple[list[Hold], list[Hold]]:
    """Split the fleet's rollbacks into those in force and those to lift, given what each cluster's sources now say.

    New content for one cluster makes it another release for all. Where a cluster's sources are unknown, as in another
    AWX slice, the release is known by its version, commit and pins.
    """
    corrected = {one for hold, found in holds if found is Standing.SUPERSEDED for one in _traits(hold.record.change)}
    lifted: list[Hold] = []
    in_force: dict[object, Hold] = {}
    for hold, found in holds:
        change = hold.record.change
        if found is Standing.SUPERSEDED:  # its own cluster's write deletes the record
            continue
        if not corrected.isdisjoint(_traits(change)):
            lifted.append(hold)
            continue
        is_current = found is Standing.REPEATED if found else run.agrees_with(change.run.sources)
        # One of a kind is enough, and a fleet may have a thousand.
        kind = (is_current, hold.record.run_id, *(change.works if is_current else change.works.items()))
        in_force.setdefault(kind, replace(hold, is_current=is_current))
    return list(in_force.values()), lifted


def pinned_at(releases: Sequence[Release], name: str, works: Collection[str] = ()) -> list[Release]:
    """Return the releases in which every source that has had this version or revision has it, oldest first.

    Two sources may both have had a version 1.0.0, and one that still has it must not stand for the other. If `works`
    are named, only their sources count.
    """
    sources = [
        {
            (pin.work, pin.repository)
            for pin in one.run.pins
            if pin.is_known_as(name) and pin.work in (works or [pin.work])
        }
        for one in releases
    ]
    ever = set().union(*sources)
    wanted = {one for one in ever if one[0] in releases[-1].works} or ever
    return [release for release, own in zip(releases, sources, strict=True) if wanted and wanted <= own]


def running_at(
    release_history: ReleaseHistory, name: str, others: Iterable[ReleaseHistory], works: Collection[str] = ()
) -> Release | None:
    """Find the release that a cluster ran when the version or commit `name` went to the others and left it alone."""
    moments, later = [], set()
    for other in others:
        named = [one for one in other.releases if one.run.is_known_as(name)]
        if named := named or pinned_at(other.releases, name, works):
            moments.append(_time(named[-1]))
            later |= {one.run.id for one in other.releases if one.number > named[-1].number}
    if not moments:
        return None
    later.discard("")
    earlier = (
        one for one in reversed(release_history.standing) if one.run.id not in later and _time(one) <= max(moments)
    )
    return next(earlier, None)


def _time(release: Release | ReleaseChange) -> datetime:
    return datetime.fromisoformat(release.started) if release.started else _UNKNOWN_TIME


# Decide whether a failure rolls a release back, and to which one.


def automatic_target(
    release_history: ReleaseHistory,
    live: Live,
    level: ReadinessLevel,
    failed: Collection[str],
    expected: Mapping[str, str] | None,
) -> Release | str:
    """Return the release to roll back to, or the reason why there is none.

    `failed` names the works at fault, with "" for the cluster. `expected` is what the run published.
    """
    top, level = release_history.top, max(level, ReadinessLevel.APPLIED)
    if top is None:
        return "the hub records no release"
    if expected is not None and digests_of(top.works) != expected:
        return "another run has published since"
    if top.has_reached(level):
        return f"release {top.number} had become {level} before, so it is not what failed"
    # A release that only removes works answers for those that it leaves.
    suspects = top.changed if any(name in top.works for name in top.changed) else (*top.changed, *top.works)
    if live.is_of(top) and not any(name in failed for name in ("", *suspects)):
        return f"what failed is no part of release {top.number}"
    earlier = (release for release in reversed(release_history.standing[:-1]) if release.has_reached(level))
    return next(earlier, None) or f"no earlier release has become {level}"
