"""Decide how a release history changes: a deploy adds a release, a sync concludes it, a rollback ends it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._health.rules.readiness import level_reached
from ..._manifest.changes import Failure, folded
from ..._model.annotations import PROMOTED
from ..._model.bundle import revision_of, staying
from ..._model.check import CheckResult, failures_in
from ..._model.release import NO_RUN, ReadinessLevel, RevisionRef, RevisionRefs, Run, WorkPin, digests_of, joint_digest
from ..._model.work import Work
from ..model import Release, ReleaseHistory, State

_MOST_FINISHED_JOBS = 1000
_MOST_CAUSES, _LONGEST_CAUSE = 5, 1000


@dataclass(frozen=True)
class Live:
    """Summarize a project's works as the hub holds them now."""

    revision_refs: RevisionRefs
    release: int = 0  # the highest that one of them carries
    reached: ReadinessLevel = ReadinessLevel.NONE
    declared: frozenset[str] = frozenset()  # the works that the run publishes, or finds published already

    @classmethod
    def of(cls, works: Mapping[str, Work], project: str, taking_over: Collection[str] = ()) -> Live:
        """Summarize these works. A promoted work belongs to no release, until one takes it over."""
        bundles = {
            name: parts
            for name, parts in staying(works).items()
            if (name in taking_over if parts[0].asks_for(PROMOTED) else parts[0].project == project)
        }
        parts = [part for members in bundles.values() for part in members]
        return cls(
            {
                name: RevisionRef(revision_of(one), joint_digest([part.digest for part in one]))
                for name, one in bundles.items()
            },
            max((part.release for part in parts if not part.asks_for(PROMOTED)), default=0),
            level_reached(parts),
            frozenset(taking_over),
        )

    def is_of(self, release: Release) -> bool:
        return digests_of(self.revision_refs) == digests_of(release.works)


def differences(before: RevisionRefs, after: RevisionRefs) -> tuple[str, ...]:
    return tuple(sorted(name for name in {*before, *after} if before.get(name) != after.get(name)))


def caught_up(release_history: ReleaseHistory, live: Live, returning: Collection[str] = ()) -> ReleaseHistory:
    """Update the history with what has happened to the works outside any release.

    `returning` are being published again as they were.
    """
    top = release_history.top
    if live.release > release_history.latest or (
        top is None and live.revision_refs
    ):  # published with no history, or by an older version
        number = max(live.release, release_history.latest + 1)
        found = Release(
            number, live.revision_refs, differences(top.works if top else {}, live.revision_refs), state=State.SUCCEEDED
        )
        return release_history.having(replace(found, reached=live.reached))
    if top and live.is_of(top):
        return release_history.having(proved(top, live.reached))
    if top is None or top.is_underway:
        return release_history
    # A work that vanished cannot come back, and one that arrived by other means is not for a rollback to remove.
    vanished = {
        (name, revision_ref)
        for name, revision_ref in top.works.items()
        if name not in live.revision_refs and name not in returning
    }
    arrived = {name: revision_ref for name, revision_ref in live.revision_refs.items() if name not in top.works}
    return release_history.having(
        *(
            replace(one, works=arrived | dict(item for item in one.works.items() if item not in vanished))
            for one in release_history.standing
        )
    )


def proved(release: Release, reached: ReadinessLevel) -> Release:
    """Note a level that the release's works were seen at. Only health cancels a failure, and not that of a check."""
    is_success = reached is ReadinessLevel.HEALTHY or (
        release.state is State.OPEN and reached >= ReadinessLevel.APPLIED
    )
    release = replace(release, reached=max(release.reached, reached))
    return replace(release, state=State.SUCCEEDED, cause="") if is_success and not release.is_unchecked else release


def is_settled(release: Release, level: ReadinessLevel) -> bool:
    """Tell whether a sync that waits for this level has nothing to record, so that an unchanged one writes nothing."""
    return release.has_reached(level) and not release.rolls_back


def concluded(
    release: Release,
    reached: ReadinessLevel,
    *,
    failures: Sequence[Failure],
    adopted: Iterable[str],
    is_applied: bool = False,
) -> Release:
    """Record how a release has ended. `reached` is of all its works; `is_applied` only of those that it changed."""
    is_success = (is_applied or reached) and not release.is_unchecked
    state = State.FAILED if failures else State.SUCCEEDED if is_success else release.state
    found = tuple(sorted({*release.adopted, *adopted}))
    release = replace(release, state=state, reached=max(release.reached, reached), adopted=found, rolls_back="")
    return with_cause(release, failures)


def checked(release: Release, results: Sequence[CheckResult], kept: Collection[str] = ()) -> Release:
    """Record what the checks of a healthy release have found. Of its earlier results, only those in `kept` stay."""
    by_name = {one.name: one for one in release.checks if one.name in kept} | {one.name: one for one in results}
    release = replace(release, checks=tuple(by_name.values()))
    if failures := failures_in(results):
        return with_cause(replace(release, state=State.FAILED, cause=""), failures)
    return release if release.is_unchecked else replace(release, state=State.SUCCEEDED, cause="")


def awaiting(release: Release, checks: Iterable[str]) -> Release:
    """Have a release that has not succeeded wait for these checks too."""
    if release.state is State.SUCCEEDED:
        return release
    known = {one.name for one in release.checks}
    return replace(release, checks=(*release.checks, *(CheckResult(name) for name in checks if name not in known)))


def with_cause(release: Release, failures: Sequence[Failure]) -> Release:
    """Keep why a release has failed. The first account stands, so that a sync which fails alike writes nothing."""
    texts = (one.text[:_LONGEST_CAUSE] for one in folded(failures)[:_MOST_CAUSES])
    return replace(release, cause=(release.cause or "\n".join(texts)) if release.state is State.FAILED else "")


def with_finished_jobs(release_history: ReleaseHistory, marks: Iterable[str]) -> ReleaseHistory:
    return replace(
        release_history,
        finished_jobs=tuple(dict.fromkeys([*release_history.finished_jobs, *marks]))[-_MOST_FINISHED_JOBS:],
    )


class Recording(NamedTuple):
    """Carry the new history, with the release and revision numbers to publish under."""

    release_history: ReleaseHistory
    number: int  # for the works that are written
    revisions: Mapping[str, int]  # likewise


@dataclass(frozen=True)
class Intent:
    """Describe what a run is about to publish."""

    digests: Mapping[str, str]  # of the project's whole set
    written: Collection[str]  # the works that differ from those on the hub
    floor: int  # the highest release number that hub or spoke has seen
    run: Run = NO_RUN
    moment: str = ""
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # of the written works whose digest is not theirs


def _next_revision(release_history: ReleaseHistory, live: Live, name: str) -> int:
    known = (
        revision_refs[name].revision
        for revision_refs in (live.revision_refs, *(one.works for one in release_history.releases))
        if name in revision_refs
    )
    return max(known, default=0) + 1


def pushed(release_history: ReleaseHistory, live: Live, intent: Intent) -> Recording:
    """Add a release to the history, or continue the latest.

    Publishing what the latest release holds continues it. So does adding to the run's own, before a sync has ended it.
    """
    top = release_history.top
    returning = (
        [name for name, revision_ref in top.works.items() if intent.digests.get(name) == revision_ref.digest]
        if top
        else []
    )
    release_history = caught_up(release_history, live, returning)
    top = release_history.top
    if top and top.is_underway and not live.is_of(top) and digests_of(top.works) != intent.digests:
        release_history = release_history.having(
            replace(top, rolls_back="", state=top.state if top.rolls_back else State.ABANDONED)
        )
        top = release_history.top
    earlier = top.works if top else {}
    revision_refs, revisions = {}, {}
    for name, digest in intent.digests.items():
        current, is_kept = live.revision_refs.get(name), name in earlier and earlier[name].digest == digest
        if name in intent.written:
            is_unused = is_kept and earlier[name].revision >= (current.revision if current else 0)
            revisions[name] = earlier[name].revision if is_unused else _next_revision(release_history, live, name)
        revision_refs[name] = (
            earlier[name] if is_kept else RevisionRef(revisions.get(name) or live.revision_refs[name].revision, digest)
        )
    number = max(release_history.latest, intent.floor) + 1
    pins = _pins_of(revision_refs, top, intent.run, live.declared)
    if top and (
        revision_refs == earlier or (top.state is State.OPEN and intent.run.id and top.run.id == intent.run.id)
    ):
        if top.number < number - 1:  # a work's number never falls: that would look like a restored hub
            release_history = replace(release_history, latest=number - 1)
        changed = tuple(sorted({*top.changed, *differences(earlier, revision_refs)}))
        fingerprints, run = {**top.fingerprints, **intent.fingerprints}, top.run._replace(pins=pins)
        top = replace(top, works=revision_refs, changed=changed, run=run, fingerprints=fingerprints)
        return Recording(release_history.having(top), release_history.latest, revisions)
    if top and top.rolls_back:
        release_history = release_history.having(replace(top, rolls_back=""))
    release = Release(
        number,
        revision_refs,
        differences(earlier, revision_refs),
        intent.run._replace(pins=pins, checks=()),
        intent.moment,
        fingerprints=intent.fingerprints,
    )
    release = awaiting(release, dict.fromkeys([*intent.run.checks, *_inherited_checks(top, revision_refs)]))
    return Recording(release_history.having(release), number, revisions)


def _inherited_checks(top: Release | None, works: RevisionRefs) -> list[str]:
    """Return the checks that the release before has not passed, while any of its works stays as it is."""
    is_kept = top and any(works.get(name) == revision_ref for name, revision_ref in top.works.items())
    return [one.name for one in top.checks if not one.has_passed] if top and is_kept else []


def _pins_of(works: RevisionRefs, top: Release | None, run: Run, declared: Collection[str]) -> tuple[WorkPin, ...]:
    """Return a release's pins. A work that the run leaves as it is, such as one that is held back, keeps its own."""
    kept = {name for name in works if name not in declared and top and top.works.get(name) == works[name]}
    earlier = (pin for pin in top.run.pins if pin.work in kept) if top else ()
    return tuple(sorted({*earlier, *run.of_works(declared).pins}))


def trimmed(release_history: ReleaseHistory, history: int) -> ReleaseHistory:
    ended = [release for release in release_history.releases if not release.is_in_effect]
    kept = {release.number for release in (*release_history.standing[-history - 1 :], *ended[-history:])}
    return replace(
        release_history, releases=tuple(release for release in release_history.releases if release.number in kept)
    )


def popped_to(release_history: ReleaseHistory, target: Release) -> ReleaseHistory:
    above = (release for release in release_history.standing if release.number > target.number)
    release_history = release_history.having(
        *(replace(release, state=State.ROLLED_BACK, rolls_back="") for release in above)
    )
    return release_history.having(replace(target, rolls_back=_undone(release_history, target.number)))


def earlier_revision(
    release_history: ReleaseHistory, name: str, revision: int | None = None
) -> tuple[Release, RevisionRef] | None:
    """Find the latest earlier release in which a work had other content, or had this revision."""
    *lower, top = release_history.standing
    for release in reversed(lower):
        revision_ref = release.works.get(name)
        if revision_ref is None and name in top.works:  # before this, it was another work of the same name
            return None
        if revision_ref and (revision_ref.revision == revision if revision else revision_ref != top.works.get(name)):
            return release, revision_ref
    return None


def rewound(
    release_history: ReleaseHistory, revision_refs: Mapping[str, tuple[int, RevisionRef | None]]
) -> ReleaseHistory:
    """Undo what happened to some works since a given release each. A release left with no change is rolled back."""
    standing: list[Release] = []
    pins = {one.number: one.run.pins for one in release_history.standing}
    for release in release_history.standing:
        earlier = {
            name: revision_ref for name, (since, revision_ref) in revision_refs.items() if release.number > since
        }
        works = {name: revision_ref for name, revision_ref in {**release.works, **earlier}.items() if revision_ref}
        if standing and works == standing[-1].works and works != release.works:
            release_history = release_history.having(replace(release, state=State.ROLLED_BACK, rolls_back=""))
        else:
            back = (pin for name in earlier for pin in pins.get(revision_refs[name][0], ()) if pin.work == name)
            own = tuple(sorted([*back, *(pin for pin in release.run.pins if pin.work not in earlier)]))
            standing.append(replace(release, works=works, run=release.run._replace(pins=own), rolls_back=""))
    since = min(number for number, _ in revision_refs.values())
    return release_history.having(*standing[:-1], replace(standing[-1], rolls_back=_undone(release_history, since)))


def _undone(release_history: ReleaseHistory, since: int) -> str:
    return f"{since + 1}-{release_history.latest}"


def restored(release_history: ReleaseHistory, live: Live, intent: Intent) -> Recording:
    """Record that the release which a rollback chose is published again. Old content gets new revision numbers."""
    top = release_history.standing[-1]
    revisions = {name: _next_revision(release_history, live, name) for name in intent.written}
    # The same content may be split anew, which changes its digest.
    renewed = {
        (name, revision_ref): revision_ref._replace(digest=intent.digests.get(name, revision_ref.digest))
        for name, revision_ref in top.works.items()
    }
    releases = (
        replace(
            one,
            works={name: renewed.get((name, revision_ref), revision_ref) for name, revision_ref in one.works.items()},
        )
        for one in release_history.standing
    )
    number = max(release_history.latest, intent.floor) + 1
    return Recording(replace(release_history.having(*releases), latest=number), number, revisions)


def renamed(
    release_history: ReleaseHistory, names: Mapping[str, str], digests: Mapping[tuple[str, int], str]
) -> ReleaseHistory:
    """Rewrite the history as if the works had always had their new names. `digests` are by new name and revision."""
    names = {old: new for old, new in names.items() if any(old in one.works for one in release_history.releases)}

    def rewritten(release: Release) -> Release:
        revision_refs = {
            names.get(name, name): revision_ref
            for name, revision_ref in release.works.items()
            if name not in names.values()
        }
        works = {
            name: revision_ref._replace(digest=digests.get((name, revision_ref.revision), revision_ref.digest))
            for name, revision_ref in revision_refs.items()
        }
        pins = (pin._replace(work=names.get(pin.work, pin.work)) for pin in release.run.pins)
        changed = tuple(sorted({names.get(one, one) for one in release.changed}))
        return replace(release, works=works, changed=changed, run=release.run._replace(pins=tuple(sorted(pins))))

    return release_history.having(*map(rewritten, release_history.releases))


class Replacement(NamedTuple):
    """Describe a revision that format 1 kept, and what is known of the run that replaced it."""

    work: str
    revision: int
    release: int  # 0 if unknown
    moment: str
    position: int  # among all writes to the hub


def reconstructed(live: Live, replacements: Sequence[Replacement]) -> ReleaseHistory:
    """Rebuild the history of a project that has only revisions. Those that one run replaced were stored in a row."""
    runs: list[list[Replacement]] = []
    for one in sorted(replacements, key=lambda one: one.position, reverse=True):
        if runs and _is_same_run(one, runs[-1]):
            runs[-1].append(one)
        else:
            runs.append([one])
    sets = [dict(live.revision_refs)]
    for run in runs:
        sets.insert(0, sets[0] | {one.work: RevisionRef(one.revision, "") for one in run})
    first = max(live.release - len(runs), 1)
    releases = [
        Release(
            first + index,
            revision_refs,
            differences(sets[index - 1] if index else {}, revision_refs),
            state=State.SUCCEEDED,
        )
        for index, revision_refs in enumerate(sets)
    ]
    return ReleaseHistory().having(*releases[:-1], replace(releases[-1], reached=live.reached))


def _is_same_run(one: Replacement, run: Sequence[Replacement]) -> bool:
    if any(other.work == one.work for other in run):
        return False
    if one.release and (known := {other.release for other in run} - {0}):
        return one.release in known
    return one.moment == run[-1].moment or run[-1].position - one.position <= 2


def before_rollout(release_history: ReleaseHistory, base: int, works: Collection[str]) -> Release | None:
    """Find the release that a failed rollout returns to. Unless its works are known, only staged releases go back."""
    kept = release_history.standing
    while kept and kept[-1].number > base and (works or kept[-1].run.stage):
        kept.pop()
    if len(kept) == len(release_history.standing):
        return release_history.top
    sound = (one for one in reversed(kept) if one.state is not State.FAILED and not one.is_unchecked)
    return next(sound, kept[-1] if kept and not kept[-1].is_unchecked else None)
