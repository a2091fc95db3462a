"""Decide how a cluster's status changes as a rollout reaches it, and whether a stage has verified the release."""

from __future__ import annotations

import json
from collections.abc import Collection, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from enum import Enum, auto

from .._kube.terminal import some_of
from .._model.release import Run
from .model import ALL_WORKS, Observation, Rollout, RolloutStatus, Stage
from .phase import Phase

Only = Collection[str] | None  # the works that a run may touch; None is all
_LONGEST_NAMES = 8000  # characters, so that a status always fits in a condition


def among(works: Collection[str], only: Only) -> set[str]:
    return {name for name in works if only is None or name in only or name == ALL_WORKS}


def without(works: Iterable[str], only: Only) -> tuple[str, ...]:
    return () if only is None else tuple(name for name in works if name not in only)


def _joined(*groups: Iterable[str]) -> tuple[str, ...]:
    names = tuple(sorted(set().union(*groups)))
    return (ALL_WORKS,) if ALL_WORKS in names or len(json.dumps(names)) > _LONGEST_NAMES else names


def opened(status: RolloutStatus, latest: int, works: Collection[str], run_id: str) -> RolloutStatus:
    """Note a release before its first write. One that replaces a release which stopped halfway joins its rollout."""
    if status.rollback_target is None or status.reached_last_stage:
        status = replace(status, rollback_target=latest, works=(), reached_last_stage=False)
    status = changed(status, works)
    return replace(status, phase=Phase.DEPLOYING, works=_joined(status.works, works), run_id=run_id)


def changed(status: RolloutStatus, works: Collection[str]) -> RolloutStatus:
    """Note that these works get other content, which nothing has verified."""
    return replace(status, phase=Phase.PENDING, since="", digest="", unverified=_joined(status.unverified, works))


def delivered(status: RolloutStatus, run: Run, only: Only) -> RolloutStatus:
    """Note which sources a run has brought. Other slices know the release by that."""
    has_all = status.is_about(run) and not status.only and status.phase.has_passed
    return replace(status, sources=run.sources or ("", ""), only=() if has_all else _joined(only or ()))


def awaiting_checks(status: RolloutStatus, digest: str) -> RolloutStatus:
    """Note which works are healthy, so that their checks can verify no others."""
    return replace(status, phase=Phase.DEPLOYING, digest=digest, since="")


def passed_checks(status: RolloutStatus, digest: str, moment: str, only: Only, *, soaks: bool) -> RolloutStatus:
    """Go on as for a healthy cluster, unless the works have changed during the checks."""
    return found_healthy(status, digest, moment, only, soaks=soaks) if status.digest == digest else status


def found_healthy(status: RolloutStatus, digest: str, moment: str, only: Only, *, soaks: bool) -> RolloutStatus:
    """Begin or continue the soak of what is unverified, or else count the cluster as verified."""
    is_same = status.digest == digest
    if soaks and among(status.unverified, only):
        since = status.since if is_same and status.phase is Phase.SOAKING else moment
        return replace(status, phase=Phase.SOAKING, digest=digest, since=since)
    if is_same and status.phase.has_passed:
        return replace(status, unverified=without(status.unverified, only))
    return replace(verified(status, only), digest=digest, since=moment)


def verified(status: RolloutStatus, only: Only) -> RolloutStatus:
    return replace(status, phase=Phase.PROVED, unverified=without(status.unverified, only))


def soaked(status: RolloutStatus, digest: str, only: Only) -> RolloutStatus:
    """Note the end of a soak, unless the works have changed since its last check."""
    is_same = status.digest == digest and (status.phase is Phase.SOAKING or status.phase.has_passed)
    return verified(status, only) if is_same else status


def failed(status: RolloutStatus, moment: str, run: Run) -> RolloutStatus:
    unverified = _joined(status.unverified, status.works)
    return replace(status, phase=Phase.FAILED, since=moment, sources=run.sources or ("", ""), unverified=unverified)


def rolling_back(status: RolloutStatus) -> RolloutStatus:
    """Note a rollback before its first write: what the cluster has verified no longer counts."""
    phase = Phase.FAILED if status.phase is Phase.FAILED else Phase.ROLLED_BACK
    return replace(status, phase=phase, digest="", unverified=_joined(status.unverified, status.works))


def rolled_back(status: RolloutStatus) -> RolloutStatus:
    """Note that the cluster is back on what it ran before the rollout."""
    return replace(ended(rolling_back(status), None), unverified=())


def ended(status: RolloutStatus, only: Only) -> RolloutStatus:
    """Take these works out of the rollout, so that a later failure does not roll them back."""
    if works := without(status.works, only):
        return replace(status, works=works)
    return replace(status, rollback_target=None, works=(), reached_last_stage=False)


def observed_phase(status: RolloutStatus, seen: Observation, run: Run, only: Only, *, soaks: bool) -> Phase:
    """Judge a cluster by the hub alone. Without its sources, the release is known by version and commit."""
    is_verified = not among(status.unverified, only)
    if seen.is_synced is None:
        covers = not status.only or (only is not None and set(only) <= set(status.only))
        is_named = bool(run.sources) and status.is_about(run) and covers
        has_release = is_named and is_verified and status.phase.has_passed and status.digest == seen.digest
    else:
        has_release = seen.is_synced and (is_verified or not (soaks or seen.is_paused))
    if has_release and seen.is_healthy:
        return Phase.PROVED
    if seen.is_paused:
        return Phase.PAUSED
    is_told = status.is_about(run) and (status.phase is Phase.FAILED or status.is_deferred)
    return status.phase if is_told else Phase.PENDING


def unproved_changes(
    rollout: Rollout, planned: Mapping[str, Mapping[str, Set[Hashable]]], statuses: Mapping[str, RolloutStatus]
) -> dict[str, list[str]]:
    """Return, by host, the works with a change that no earlier stage gets. `planned` has each work's objects."""
    found: dict[str, list[str]] = {}
    earlier: dict[str, set[Hashable]] = {}
    underway: set[str] = set()  # an earlier run has brought them, with changes that are not known here
    for position, stage in enumerate(rollout.stages):
        hosts = rollout.served(stage)
        for host in hosts if position and ALL_WORKS not in underway else ():
            works = planned[host].items()
            new = [name for name, objects in works if not (name in earlier and objects <= earlier[name])]
            found[host] = sorted(set(new) - underway)
        for name, objects in (item for host in hosts for item in planned[host].items()):
            earlier.setdefault(name, set()).update(objects)
        underway.update(*(statuses[name].works for name in stage.members if name in statuses))
    return {host: works for host, works in found.items() if works}


class Cause(Enum):
    """Name why a stage has not verified the release."""

    FAILED = auto()  # on too many of its clusters
    UNPROVED = auto()
    IDLE = auto()  # its clusters are paused or deferred, so nothing is to come for now


@dataclass(frozen=True)
class Blocker:
    """Describe an earlier stage that keeps the release from a later one."""

    stage: str
    cause: Cause
    clusters: list[str]
    text: str


def blocker(stage: Stage, phases: Mapping[str, Phase]) -> Blocker | None:
    name = stage.name
    broken = [cluster for cluster, phase in phases.items() if phase is Phase.FAILED]
    if not stage.tolerates(len(broken), len(phases)):
        return Blocker(name, Cause.FAILED, broken, f"stage {name} has failed on {some_of(broken)}")
    excused = (Phase.FAILED, Phase.DEFERRED, Phase.PAUSED)
    if awaited := [cluster for cluster, phase in phases.items() if not (phase.has_passed or phase in excused)]:
        return Blocker(name, Cause.UNPROVED, awaited, f"stage {name} has not proved this release on {some_of(awaited)}")
    if not phases:
        return Blocker(name, Cause.UNPROVED, [], f"stage {name} has no cluster, so it has proved nothing")
    if not any(phase.has_passed for phase in phases.values()):
        why = " or ".join(sorted(set(phases.values())))
        return Blocker(name, Cause.IDLE, list(phases), f"stage {name} has proved nothing: its clusters are {why}")
    return None
