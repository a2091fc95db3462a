"""Define the stages and steps of a rollout, and where a cluster stands in one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import chain, repeat

from .._kube.resources import Object
from .._manifest.conditions import seconds_since
from .._manifest.durations import NEVER
from .._model.check import CheckResult
from .._model.release import NO_RUN, RevisionRef, Run
from .._model.request import FleetHolds
from .phase import Phase

ALL_WORKS = "*"  # in place of names that were not recorded, or that are too many


@dataclass(frozen=True)
class RolloutStatus:
    """Describe where one cluster stands in one project's rollout. The hub keeps it, so that any run can resume."""

    stage: str = ""
    position: int = 0  # of the stage
    phase: Phase = Phase.PENDING
    since: str = ""  # when it became healthy, or failed
    until: str = ""  # when a deferral ends, or NEVER
    sources: tuple[str, str] = ("", "")  # the version and commit that the phase is about
    only: tuple[str, ...] = ()  # if there are any, the phase is about these works of the sources alone
    digest: str = ""  # of the works that were healthy
    rollback_target: int | None = None  # until the rollout has ended, the last release from before it
    works: tuple[str, ...] = ()  # that the rollout has changed since then
    unverified: tuple[str, ...] = ()  # works whose content has not been healthy for a whole soak
    run_id: str = ""  # of the latest run that gave it a release in stages
    reached_last_stage: bool = False  # though not all of that stage's clusters
    # These are of the whole rollout, and stand on any one of its clusters.
    stop: str = ""  # why the last run stopped
    rolling_back: tuple[str, ...] = ()  # the stages that are being rolled back

    @property
    def is_deferred(self) -> bool:
        return self.phase is Phase.DEFERRED and (self.until in ("", NEVER) or seconds_since(self.until) < 0)

    def as_result(self) -> Object:
        """Return what a module's result and the fleet's report show of this."""
        place = {"stage": self.stage, "position": self.position}
        return {**place, "phase": self.phase.value, "since": self.since, "stop": self.stop}

    def is_about(self, run: Run) -> bool:
        return self.sources == (run.sources or ("", ""))


@dataclass(frozen=True)
class Observation:
    """Describe what the hub holds for a cluster that this run has not reconciled."""

    digest: str
    is_healthy: bool  # and its release has passed any checks
    is_synced: bool | None  # with the sources, if those are known for this cluster
    is_paused: bool  # as a whole, or in all that it lacks or has yet to verify


@dataclass(frozen=True)
class Stage:
    """Describe a set of clusters that get a release together, and what they must show before the next set does."""

    name: str  # empty for the one stage of hubspoke_serial
    members: list[str]  # in the inventory, whatever the limit
    serial: list[int | str] = field(default_factory=list)
    max_failures: str = "0"
    soak: int = 0

    def tolerates(self, failed: int, clusters: int) -> bool:
        most = int(self.max_failures.removesuffix("%"))
        return failed * 100 <= most * clusters if self.max_failures.endswith("%") else failed <= most


class Action(StrEnum):
    """Name what a step does. The value begins the step's title."""

    DEPLOY = "Deploy to"
    SOAK = "Soak"
    ROLL_BACK = "Roll back"


@dataclass(frozen=True)
class Step:
    """Describe one batch, soak or rollback of a stage."""

    action: Action
    position: int  # of the stage
    hosts: list[str]
    title: str


@dataclass(frozen=True)
class StepRequest:
    """Describe what one cluster is to do in a step."""

    action: Action = Action.DEPLOY
    stage: str = ""  # empty for a mere batch, of which the hub keeps nothing
    position: int = 0
    soaks: bool = False
    skips_stages: bool = False
    is_blocked: bool = False  # an earlier stage has not verified the release, so only drift is repaired
    continues: str = ""  # the id of the run that began this release on an earlier stage
    holds: FleetHolds | None = None
    baseline: Mapping[str, str] | None = None  # the digests of its works when the run began
    reason: str = ""  # of a rollback
    until: str = ""  # the end of the soak
    revision_refs: Mapping[str, RevisionRef] = field(default_factory=dict)  # what it must run for the whole soak
    looks_once: bool = False  # the caller repeats the soak's check, so that no connection is held meanwhile
    checks: tuple[CheckResult, ...] = ()  # their last results, during a soak
    may_end: bool = True  # every check has passed after the soak's time was over


@dataclass(frozen=True)
class StepResult:
    """Carry what the rollout needs to know of one cluster's step."""

    phase: Phase
    status: RolloutStatus = RolloutStatus()  # as the step has left it on the hub
    revision_refs: Mapping[str, RevisionRef] = field(default_factory=dict)  # of the works that the run may touch
    held: Mapping[str, str] = field(default_factory=dict)  # why each of these works kept its content
    is_new: bool = False  # it got a new release
    is_overtaken: bool = False  # another run has changed its works, so its failure says nothing of this release


@dataclass(frozen=True)
class Rollout:
    """Hold the settings of one run's rollout, and derive its steps."""

    stages: list[Stage]
    hosts: list[str]  # that this run serves
    hold: str = ""
    skips_stages: bool = False  # so there is no gate and no soak
    rollback_scope: str = "cluster"
    run: Run = NO_RUN
    only: frozenset[str] | None = None
    timeout: float = 300  # for another slice to make progress
    skipped: frozenset[str] = frozenset()  # hosts that the play leaves out with `when`
    matches_stage: bool = False  # give new clusters what their stages run, in place of a rollout

    @property
    def is_named(self) -> bool:
        """Tell stages from mere batches, of which the hub keeps nothing."""
        return bool(self.stages[0].name)

    def served(self, stage: Stage) -> list[str]:
        members = set(stage.members)
        return [host for host in self.hosts if host in members]

    def position_of(self, host: str) -> int:
        return self._positions[host]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {host: position for position, stage in enumerate(self.stages) for host in stage.members}

    def stages_to_roll_back(self, failed: str) -> tuple[str, ...]:
        everywhere = tuple(stage.name for stage in self.stages)
        return {"fleet": everywhere, "stage": (failed,)}.get(self.rollback_scope, ())

    def steps(self) -> Iterator[Step]:
        for position, stage in enumerate(self.stages):
            hosts = self.served(stage)
            batches = list(in_batches(hosts, stage.serial))
            for number, batch in enumerate(batches, start=1):
                note = "" if len(batches) == 1 and self.is_named else f"batch {number} of {len(batches)}"
                yield self.step(Action.DEPLOY, position, batch, note)
            if hosts and stage.soak and not self.skips_stages:
                yield self.step(Action.SOAK, position, hosts)

    def step(self, action: Action, position: int, hosts: list[str], note: str = "") -> Step:
        name = self.stages[position].name
        return Step(action, position, hosts, f"{action} {', '.join(filter(None, (name and f'stage {name}', note)))}")


@dataclass(frozen=True)
class Stop:
    """Say why a rollout does not go on."""

    text: str
    is_failure: bool = True
    rolling_back: tuple[str, ...] = ()  # stages
    is_stored: bool = True  # false where another run has taken over the hub's account of the rollout


def in_batches(hosts: Sequence[str], sizes: Sequence[int | str]) -> Iterator[list[str]]:
    """Split hosts as Ansible's `serial` does: the last size repeats, and a percentage is at least one host."""
    left = list(hosts)
    for size in chain(sizes, repeat(sizes[-1] if sizes else 0)):
        if not left:
            return
        count = size if isinstance(size, int) else max(int(size[:-1]) * len(hosts) // 100, 1)
        yield left[: count or None]
        left = left[count or len(left) :]
