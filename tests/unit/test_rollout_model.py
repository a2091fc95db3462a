"""The real rollout loop over a model of the clusters, with kills, limits, slices and other people's runs."""

import os
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count

from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import Run
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.request import FleetHolds
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout import gate, progress, rules
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.loop import run_rollout
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.model import (
    Action,
    Observation,
    Rollout,
    RolloutStatus,
    Stage,
    StepResult,
)
from ansible_collections.hubspoke.k8s.plugins.module_utils._rollout.phase import Phase

_TICKS = count()


def now():
    return (datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_TICKS))).isoformat()


class Killed(BaseException):
    pass


@dataclass
class Cluster:
    releases: dict = field(default_factory=lambda: {1: 0})  # the version of the work app, by release
    latest: int = 1
    status: RolloutStatus = field(default_factory=RolloutStatus)
    is_healthy: bool = True
    is_paused: bool = False
    is_unchecked: bool = False  # as its release history says
    proved: set = field(default_factory=lambda: {0})  # the truth: what it has run, healthy, for a whole soak

    @property
    def version(self):
        return self.releases[max(self.releases)]

    def go_back(self, target):
        self.releases = {number: one for number, one in self.releases.items() if number <= target}
        self.latest, self.is_healthy, self.proved = self.latest + 1, True, {self.version}
        self.is_unchecked = False


class World:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        names = (f"c{number}" for number in count())
        self.stages = [
            Stage(
                f"s{number}",
                [next(names) for _ in range(dice.randint(1, 3))],
                dice.choice([[], [1], ["50%"]]),
                dice.choice(["0", "0", "1", "50%"]),
                dice.choice([0, 60]),
            )
            for number in range(dice.randint(2, 4))
        ]
        self.clusters = {name: Cluster() for stage in self.stages for name in stage.members}
        self.checked = {name for name in self.clusters if dice.random() < 0.5}
        self.version, self.faults, self.closed = 0, {}, set()
        self.kill_odds = self.meddling_odds = 0
        self.seen, self.waiting_slices = Counter(), []

    @property
    def versions(self):
        return {cluster.version for cluster in self.clusters.values()}

    def write(self):
        if self.dice.random() < self.kill_odds:
            self.seen["kill"] += 1
            raise Killed

    def meddle(self):
        """Do what another person might between two steps, or in the middle of a soak."""
        if self.dice.random() >= self.meddling_odds:
            return
        odds, self.meddling_odds = self.meddling_odds, 0
        cluster = self.clusters[self.dice.choice(self.stages[0].members)]
        event = self.dice.choice(["rollback", "newer deploy", "pause", "hotfix"])
        if event == "rollback" and len(cluster.releases) > 1:
            cluster.go_back(sorted(cluster.releases)[-2])
            cluster.status = rules.rolled_back(cluster.status)
        elif event == "newer deploy":
            self.version += 1
            self.launch("skip")
        elif event == "pause":
            cluster.is_paused = True
        elif event == "hotfix":
            status = rules.opened(cluster.status, cluster.latest, ["other"], "hotfix")
            status = rules.delivered(status, Run(version=f"v{self.version}"), ["other"])
            status = rules.found_healthy(status, str(cluster.version), now(), ["other"], soaks=False)
            cluster.status = rules.ended(status, ["other"])
        self.seen[event] += 1
        self.meddling_odds = odds

    def poll(self, look, timeout, tell):
        while look() and self.waiting_slices:
            self.seen["wait"] += 1
            self.waiting_slices.pop().go()

    def launch(self, way="whole"):
        names = list(self.clusters)
        if way == "slices":
            self.waiting_slices = [Deploy(self, part, part) for part in (names[::2], names[1::2])]
            while self.waiting_slices:
                self.waiting_slices.pop().go()
            return
        hosts = [name for name in names if self.dice.random() < 0.5] if way == "limit" else names
        hold = self.dice.choice(self.stages).name if way == "hold" else ""
        Deploy(self, names, hosts or names[-1:], hold, skips=way == "skip").go()


class Deploy:
    """One run. It is the loop's fleet and its hub."""

    def __init__(self, world, inventory, hosts, hold="", skips=False):
        self.world, self.clusters, self.version, self.inventory = world, world.clusters, world.version, inventory
        stages = [replace(one, members=[name for name in one.members if name in inventory]) for one in world.stages]
        run = Run(id=now(), version=f"v{self.version}")
        self.rollout = Rollout(stages, hosts, hold, skips, "fleet", run)

    def go(self):
        if self.version < self.world.version:  # a run that starts late is held for its older commit
            return
        with suppress(Killed):
            outcome = run_rollout(self.rollout, self, self)
            self.world.seen["rolled back"] += Phase.ROLLED_BACK in outcome.phases.values()
            self.world.seen["stopped"] += outcome.has_failed

    def statuses(self):
        ends = {
            name: "2999-01-01T00:00Z" if name in self.world.closed else "2000-01-01T00:00Z" for name in self.clusters
        }
        return {name: replace(one.status, until=ends[name]) for name, one in self.clusters.items()}

    def amend(self, changes):
        for name, (before, after) in changes.items():
            self.world.write()
            news = {key: value for key, value in vars(after).items() if value != getattr(before, key)}
            self.clusters[name].status = replace(self.clusters[name].status, **news)

    def observe(self, clusters):
        found = ((name, self.clusters[name]) for name in clusters)
        return {
            name: Observation(
                str(one.version),
                one.is_healthy and not one.is_unchecked,
                one.version == self.version if name in self.inventory else None,
                one.is_paused,
            )
            for name, one in found
        }

    def roll_back(self, clusters, reason):
        for cluster in (self.clusters[name] for name in clusters):
            if cluster.status.rollback_target is not None and not cluster.is_paused:
                self.world.write()
                cluster.go_back(cluster.status.rollback_target)
                self.world.write()
                cluster.status = rules.rolled_back(cluster.status)
        return []

    def baselines(self, hosts):
        return {host: {"app": self.clusters[host].version} for host in hosts}

    def holds(self, hosts):
        return dict.fromkeys(hosts, FleetHolds())

    def with_new_release(self, requests):
        is_open = (host for host in requests if host not in self.world.closed and not self.clusters[host].is_paused)
        return [host for host in is_open if self.clusters[host].version != self.version]

    def refuse(self, host, cause):
        self.world.seen["refusal"] += 1

    def tell(self, text):
        pass

    def run(self, step, requests):
        if step.action is Action.ROLL_BACK:
            self.roll_back(requests, "")
            return {host: StepResult(self.clusters[host].status.phase) for host in requests}
        if step.action is Action.SOAK:
            watched = {host: self.clusters[host].latest for host in requests}
            self.world.meddle()
            results = {host: self.soak(host, watched[host]) for host in requests}
        else:
            results = {host: self.deploy(host, request) for host, request in requests.items()}
        self.world.meddle()
        return results

    def assert_proved_before(self, position):
        for stage in () if self.rollout.skips_stages else self.world.stages[:position]:
            clusters = {name: self.clusters[name] for name in stage.members}
            lacking = {name for name, one in clusters.items() if one.proved != {self.version}}
            excused = self.world.closed | {name for name, one in clusters.items() if one.is_paused}
            assert len(lacking) < len(clusters), stage
            assert stage.tolerates(len(lacking - excused), len(clusters)), (stage, lacking)

    def deploy(self, name, request):
        world, cluster = self.world, self.clusters[name]
        if world.faults.get(name) == "unreachable":
            return StepResult(Phase.FAILED)
        stamp = {"stage": request.stage, "position": request.position}
        is_new = cluster.version != self.version
        if cluster.is_paused or (is_new and (request.is_blocked or name in world.closed)):
            phase = Phase.PAUSED if cluster.is_paused else Phase.DEFERRED if name in world.closed else Phase.PENDING
            cluster.status = replace(rules.delivered(cluster.status, self.rollout.run, None), phase=phase, **stamp)
            return StepResult(phase, cluster.status)
        if is_new:
            if request.baseline and request.baseline["app"] != cluster.version:
                return StepResult(Phase.PENDING, is_overtaken=True)
            assert cluster.version < self.version, "an older run has replaced a newer release"
            self.assert_proved_before(request.position)
            world.seen["later stage"] += bool(request.position)
            world.write()
            cluster.status = rules.opened(cluster.status, cluster.latest, ["app"], self.rollout.run.id)
            world.write()
            cluster.latest += 1
            cluster.releases[cluster.latest], cluster.is_healthy, cluster.proved = self.version, False, set()
            cluster.is_unchecked = name in world.checked
            world.write()
        cluster.is_healthy = world.faults.get(name) != "unhealthy"
        if not cluster.is_healthy:
            return StepResult(Phase.FAILED)
        status, digest = replace(rules.delivered(cluster.status, self.rollout.run, None), **stamp), str(self.version)
        if was_unchecked := cluster.is_unchecked:
            world.write()
            status = cluster.status = rules.awaiting_checks(status, digest)
            world.write()
            if world.faults.get(name) == "fails a check":
                world.seen["failed check"] += 1
                return StepResult(Phase.FAILED)
            world.seen["checked by a rerun"] += not is_new
            cluster.is_unchecked = False
        cluster.proved |= set() if request.soaks else {self.version}
        world.write()
        note = rules.passed_checks if was_unchecked else rules.found_healthy
        cluster.status = note(status, digest, now(), None, soaks=request.soaks)
        return StepResult(cluster.status.phase, cluster.status, is_new=is_new)

    def soak(self, name, watched):
        cluster = self.clusters[name]
        if (cluster.latest, cluster.version) != (watched, self.version):
            return StepResult(Phase.PENDING, is_overtaken=True)
        if cluster.is_paused:
            cluster.status = replace(cluster.status, phase=Phase.PAUSED)
        elif self.world.faults.get(name) == "lapses":
            cluster.is_healthy = False
            return StepResult(Phase.FAILED)
        elif self.world.faults.get(name) == "fails a later check" and name in self.world.checked:
            self.world.seen["failed check in a soak"] += 1
            cluster.is_unchecked = True
            return StepResult(Phase.FAILED)
        else:
            self.world.write()
            cluster.proved.add(self.version)
            cluster.status = rules.soaked(cluster.status, str(self.version), None)
        return StepResult(cluster.status.phase, cluster.status)


def play(world):
    dice, clusters = world.dice, world.clusters.values()
    world.launch()
    for _ in range(6):
        is_settled = len(world.versions) == 1 and all(one.status.rollback_target is None for one in clusters)
        before, earlier = world.versions, world.seen.copy()
        world.version += dice.random() < 0.6
        faults = ["unreachable", "unhealthy", "lapses", "fails a check", "fails a later check"]
        world.faults = {name: dice.choice(faults) for name in world.clusters if dice.random() < 0.15}
        world.closed = {name for name in world.clusters if dice.random() < 0.05}
        world.kill_odds, world.meddling_odds = dice.choice([(0, 0), (0, 0), (0.05, 0), (0, 0.3), (0, 0.3)])
        world.launch(way := dice.choice(["whole", "whole", "limit", "hold", "slices"]))
        is_undisturbed, news = not world.meddling_odds and way != "slices", world.seen - earlier
        world.kill_odds = world.meddling_odds = 0
        for one in clusters:
            one.is_paused = False
        if is_resumed := any(one.status.rolling_back for one in clusters):
            assert news["kill"]
            world.launch()
            world.seen["finished after a kill"] += 1
            assert not any(one.status.rolling_back for one in clusters)
        if is_settled and is_undisturbed and (news["rolled back"] or is_resumed):
            assert world.versions == before
            world.seen["one version"] += 1
    world.faults, world.closed = {}, set()
    world.launch()
    assert world.versions == {world.version}
    assert {(one.status.phase.has_passed, one.status.rollback_target, one.status.stop) for one in clusters} == {
        (True, None, "")
    }


def test_no_cluster_gets_an_unproved_or_older_release_and_a_rollback_leaves_one_version(monkeypatch):
    seen = Counter()
    monkeypatch.setattr(progress, "precise_timestamp", now)
    for seed in range(int(os.environ.get("HUBSPOKE_TEST_SEEDS", "400"))):
        world = World(seed)
        monkeypatch.setattr(gate, "poll", world.poll)
        try:
            play(world)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen += world.seen
    events = ("kill", "refusal", "wait", "later stage", "one version", "rollback", "newer deploy", "pause", "hotfix")
    assert min(seen[event] for event in events) > 30, seen
    assert min(seen[event] for event in ("failed check", "failed check in a soak", "checked by a rerun")) > 15, seen
    assert seen["finished after a kill"] > 3, seen
