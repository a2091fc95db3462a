"""How a stack of releases changes: a deploy pushes, a pass concludes, a rollback pops."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..model.annotations import PROMOTED
from ..model.bundle import revision_of, staying
from ..model.release import NO_RUN, Level, Pin, Pins, Release, Run, Stack, State, digests_of, joint_digest
from ..model.work import Work
from .verdict import level_reached

_MOST_FINISHED_JOBS = 1000


@dataclass(frozen=True)
class Live:
    """A project's works, as the hub holds them now."""

    pins: Pins
    release: int = 0  # the highest that one of them carries
    reached: Level = Level.NONE

    @classmethod
    def of(cls, works: Mapping[str, Work], project: str, taking_over: Collection[str] = ()) -> Live:
        """A promoted work belongs to no release, until one takes it over."""
        bundles = {
            name: parts
            for name, parts in staying(works).items()
            if (name in taking_over if parts[0].asks_for(PROMOTED) else parts[0].project == project)
        }
        parts = [part for members in bundles.values() for part in members]
        return cls(
            {name: Pin(revision_of(one), joint_digest([part.digest for part in one])) for name, one in bundles.items()},
            max((part.release for part in parts if not part.asks_for(PROMOTED)), default=0),
            level_reached(parts),
        )

    def is_of(self, release: Release) -> bool:
        return digests_of(self.pins) == digests_of(release.works)


def differences(before: Pins, after: Pins) -> tuple[str, ...]:
    return tuple(sorted(name for name in {*before, *after} if before.get(name) != after.get(name)))


def caught_up(stack: Stack, live: Live, returning: Collection[str] = ()) -> Stack:
    """With what has happened to the works outside any release. `returning` are being published again as they were."""
    top = stack.top
    if live.release > stack.latest or (top is None and live.pins):  # published with no history, or by an older version
        number = max(live.release, stack.latest + 1)
        found = Release(number, live.pins, differences(top.works if top else {}, live.pins), state=State.SUCCEEDED)
        return stack.having(replace(found, reached=live.reached))
    if top and live.is_of(top):
        return stack.having(proved(top, live.reached))
    if top is None or top.is_underway:
        return stack
    # A work that vanished cannot come back, and one that arrived by other means is not for a rollback to remove.
    vanished = {(name, pin) for name, pin in top.works.items() if name not in live.pins and name not in returning}
    arrived = {name: pin for name, pin in live.pins.items() if name not in top.works}
    return stack.having(
        *(
            replace(one, works=arrived | dict(item for item in one.works.items() if item not in vanished))
            for one in stack.standing
        )
    )


def proved(release: Release, reached: Level) -> Release:
    """With a level that its works were seen at. Only health makes up for a failure."""
    is_success = reached is Level.HEALTHY or (release.state is State.OPEN and reached >= Level.APPLIED)
    return replace(
        release, reached=max(release.reached, reached), state=State.SUCCEEDED if is_success else release.state
    )


def is_settled(release: Release, level: Level) -> bool:
    """Whether a pass that waits for this level has nothing to add, so that an unchanged one writes nothing."""
    return release.has_reached(level) and not release.takes_back


def concluded(
    release: Release, reached: Level, *, has_failed: bool, adopted: Iterable[str], is_applied: bool = False
) -> Release:
    """`reached` is of all its works. What it changed may be applied although another is not."""
    state = State.FAILED if has_failed else State.SUCCEEDED if is_applied or reached else release.state
    found = tuple(sorted({*release.adopted, *adopted}))
    return replace(release, state=state, reached=max(release.reached, reached), adopted=found, takes_back="")


def with_finished_jobs(stack: Stack, marks: Iterable[str]) -> Stack:
    return replace(stack, finished_jobs=tuple(dict.fromkeys([*stack.finished_jobs, *marks]))[-_MOST_FINISHED_JOBS:])


class Recording(NamedTuple):
    stack: Stack
    number: int  # for the works that are written
    revisions: Mapping[str, int]  # likewise


@dataclass(frozen=True)
class Intent:
    """What a run is about to publish."""

    digests: Mapping[str, str]  # of the project's whole set
    written: Collection[str]  # the works that differ from those on the hub
    floor: int  # the highest release number that hub or spoke has seen
    run: Run = NO_RUN
    moment: str = ""
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # of the written works whose digest is not theirs


def _next_revision(stack: Stack, live: Live, name: str) -> int:
    known = (pins[name].revision for pins in (live.pins, *(one.works for one in stack.releases)) if name in pins)
    return max(known, default=0) + 1


def pushed(stack: Stack, live: Live, intent: Intent) -> Recording:
    """Publishing what the top release holds continues it. So does adding to one's own, before a pass has ended it."""
    top = stack.top
    returning = [name for name, pin in top.works.items() if intent.digests.get(name) == pin.digest] if top else []
    stack = caught_up(stack, live, returning)
    top = stack.top
    if top and top.is_underway and not live.is_of(top) and digests_of(top.works) != intent.digests:
        stack = stack.having(replace(top, takes_back="", state=top.state if top.takes_back else State.ABANDONED))
        top = stack.top
    earlier = top.works if top else {}
    pins, revisions = {}, {}
    for name, digest in intent.digests.items():
        current, is_kept = live.pins.get(name), name in earlier and earlier[name].digest == digest
        if name in intent.written:
            is_unused = is_kept and earlier[name].revision >= (current.revision if current else 0)
            revisions[name] = earlier[name].revision if is_unused else _next_revision(stack, live, name)
        pins[name] = earlier[name] if is_kept else Pin(revisions.get(name) or live.pins[name].revision, digest)
    number = max(stack.latest, intent.floor) + 1
    if top and (pins == earlier or (top.state is State.OPEN and intent.run.id and top.run.id == intent.run.id)):
        if top.number < number - 1:  # a work's number never falls: that would look like a restored hub
            stack = replace(stack, latest=number - 1)
        changed = tuple(sorted({*top.changed, *differences(earlier, pins)}))
        top = replace(top, works=pins, changed=changed, fingerprints={**top.fingerprints, **intent.fingerprints})
        return Recording(stack.having(top), stack.latest, revisions)
    if top and top.takes_back:
        stack = stack.having(replace(top, takes_back=""))
    release = Release(
        number, pins, differences(earlier, pins), intent.run, intent.moment, fingerprints=intent.fingerprints
    )
    return Recording(stack.having(release), number, revisions)


def trimmed(stack: Stack, history: int) -> Stack:
    ended = [release for release in stack.releases if not release.is_on_stack]
    kept = {release.number for release in (*stack.standing[-history - 1 :], *ended[-history:])}
    return replace(stack, releases=tuple(release for release in stack.releases if release.number in kept))


def popped_to(stack: Stack, target: Release) -> Stack:
    above = (release for release in stack.standing if release.number > target.number)
    stack = stack.having(*(replace(release, state=State.ROLLED_BACK, takes_back="") for release in above))
    return stack.having(replace(target, takes_back=_undone(stack, target.number)))


def earlier_pin(stack: Stack, name: str, revision: int | None = None) -> tuple[Release, Pin] | None:
    """The latest release below the top in which a work had other content, or this revision."""
    *lower, top = stack.standing
    for release in reversed(lower):
        pin = release.works.get(name)
        if pin is None and name in top.works:  # before this, it was another work of the same name
            return None
        if pin and (pin.revision == revision if revision else pin != top.works.get(name)):
            return release, pin
    return None


def rewound(stack: Stack, pins: Mapping[str, tuple[int, Pin | None]]) -> Stack:
    """Take back what happened to some works after a release each. A release that is left with no change pops."""
    standing: list[Release] = []
    for release in stack.standing:
        earlier = {name: pin for name, (since, pin) in pins.items() if release.number > since}
        works = {name: pin for name, pin in {**release.works, **earlier}.items() if pin}
        if standing and works == standing[-1].works and works != release.works:
            stack = stack.having(replace(release, state=State.ROLLED_BACK, takes_back=""))
        else:
            standing.append(replace(release, works=works, takes_back=""))
    since = min(number for number, _ in pins.values())
    return stack.having(*standing[:-1], replace(standing[-1], takes_back=_undone(stack, since)))


def _undone(stack: Stack, since: int) -> str:
    return f"{since + 1}-{stack.latest}"


def restored(stack: Stack, live: Live, intent: Intent) -> Recording:
    """Publishing the top release again, after a rollback has chosen it. Old content gets new revision numbers."""
    top = stack.standing[-1]
    revisions = {name: _next_revision(stack, live, name) for name in intent.written}
    # The same content may be split anew, which changes its digest.
    renewed = {
        (name, pin): pin._replace(digest=intent.digests.get(name, pin.digest)) for name, pin in top.works.items()
    }
    releases = (
        replace(one, works={name: renewed.get((name, pin), pin) for name, pin in one.works.items()})
        for one in stack.standing
    )
    number = max(stack.latest, intent.floor) + 1
    return Recording(replace(stack.having(*releases), latest=number), number, revisions)


def renamed(stack: Stack, names: Mapping[str, str], digests: Mapping[tuple[str, int], str]) -> Stack:
    """As if the works had always had their new names. `digests` are by new name and revision."""
    names = {old: new for old, new in names.items() if any(old in one.works for one in stack.releases)}

    def rewritten(release: Release) -> Release:
        pins = {names.get(name, name): pin for name, pin in release.works.items() if name not in names.values()}
        works = {name: pin._replace(digest=digests.get((name, pin.revision), pin.digest)) for name, pin in pins.items()}
        return replace(release, works=works, changed=tuple(sorted({names.get(one, one) for one in release.changed})))

    return stack.having(*map(rewritten, stack.releases))


class Replacement(NamedTuple):
    """A revision that format 1 kept, and what is known of the run that replaced it."""

    work: str
    revision: int
    release: int  # 0 if unknown
    moment: str
    position: int  # among all writes to the hub


def reconstructed(live: Live, replacements: Sequence[Replacement]) -> Stack:
    """The stack of a project that has only revisions. Those that one run replaced were stored one after the other."""
    runs: list[list[Replacement]] = []
    for one in sorted(replacements, key=lambda one: one.position, reverse=True):
        if runs and _is_same_run(one, runs[-1]):
            runs[-1].append(one)
        else:
            runs.append([one])
    sets = [dict(live.pins)]
    for run in runs:
        sets.insert(0, sets[0] | {one.work: Pin(one.revision, "") for one in run})
    first = max(live.release - len(runs), 1)
    releases = [
        Release(first + index, pins, differences(sets[index - 1] if index else {}, pins), state=State.SUCCEEDED)
        for index, pins in enumerate(sets)
    ]
    return Stack().having(*releases[:-1], replace(releases[-1], reached=live.reached))


def _is_same_run(one: Replacement, run: Sequence[Replacement]) -> bool:
    if any(other.work == one.work for other in run):
        return False
    if one.release and (known := {other.release for other in run} - {0}):
        return one.release in known
    return one.moment == run[-1].moment or run[-1].position - one.position <= 2


def before_rollout(stack: Stack, base: int, works: Collection[str]) -> Release | None:
    """Find the release that a failed rollout returns to. Unless its works are known, only staged releases go back."""
    kept = stack.standing
    while kept and kept[-1].number > base and (works or kept[-1].run.stage):
        kept.pop()
    if len(kept) == len(stack.standing):
        return stack.top
    return next((one for one in reversed(kept) if one.state is not State.FAILED), kept[-1] if kept else None)
