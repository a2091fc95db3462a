"""Define what is measured, and against which target. Each function yields some rows of the table."""

from __future__ import annotations

import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.access import HUB
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox.loopback import HOST, url

from . import workload
from .applications import Applications
from .arena import Arena, Fleet
from .charts import Charts
from .crowd import Crowd
from .report import Row
from .repository import serving
from .tools import (
    Job,
    Tool,
    ansible_alone,
    deploy,
    deploy_in_vain,
    deploy_megabytes,
    deploy_released,
    deploy_unchanged,
    kubectl,
    kubernetes_core,
    reconcile,
)
from .workload import Object

_PEERS: dict[Tool, str] = {kubernetes_core: "kubernetes.core", kubectl: "kubectl"}
_NAMES: dict[Tool, str] = {deploy_released: "the last release", **_PEERS}
_TOOLS: list[Tool] = [deploy, *_NAMES]
_MAX_REQUESTS, _MAX_GROWTH, _MAX_MEGABYTES = 20, 11, 200
_HELM_FACTOR, _GIT_FACTOR, _RENDER_FACTOR, _WAIT = 5, 1.15, 1.5, 8
_FIRST, _UNCHANGED, _IMAGE = "first deploy", "unchanged", "one image changed"

_Samples = dict[Tool, list[float]]


@dataclass(frozen=True)
class Bench:
    """This holds the servers, workloads and settings that every row uses."""

    arena: Arena
    small: list[Object]
    large: list[Object]
    repeat: int
    max_spokes: int
    charts: list[Path]
    helm: Path

    def spokes(self, desired: int) -> int:
        return min(desired, self.max_spokes)

    def warm_up(self, fleet: Fleet, *tools: Tool) -> None:
        """Register the spokes, and fill each tool's caches."""
        for tool in tools:
            Job.of(self.arena, fleet, workload.one_of_each_kind(self.small)).seconds(tool)


def _race(title: str, samples: _Samples, targets: dict[Tool, float]) -> Row:
    """Make a row of the tools' median times. A target is the least ratio of a tool's time to ours."""
    ours = median(samples[deploy])
    theirs = {tool: median(samples[tool]) for tool in _NAMES if tool in samples}
    cells = {tool: f"{seconds:.1f} s ({seconds / ours:.2f}x)" for tool, seconds in theirs.items()}
    return Row(
        title,
        f"{ours:.1f} s",
        ", ".join(f"{factor:.2g}x {_NAMES[tool]}" for tool, factor in targets.items()),
        all(theirs[tool] / ours >= factor for tool, factor in targets.items()),
        cells.get(kubernetes_core, ""),
        cells.get(kubectl, ""),
        cells.get(deploy_released, ""),
    )


def _small(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(10)
    fleet, title = arena.fleet(spokes), f"Small, {spokes} spokes"
    very_first = Job.of(arena, fleet, bench.small).seconds(deploy)
    yield Row(f"{title}, very first run: sets up the hub and registers (one sample)", f"{very_first:.1f} s")
    bench.warm_up(fleet, *_NAMES)
    samples: dict[str, _Samples] = defaultdict(lambda: defaultdict(list))
    for tool in _TOOLS * bench.repeat:
        arena.forget_works()
        job = Job.of(arena, fleet, bench.small)
        changed = Job.of(arena, fleet, workload.with_new_image(bench.small), namespace=job.namespace)
        for step, each in ((_FIRST, job), (_UNCHANGED, job), (_IMAGE, changed)):
            samples[step][tool].append(each.seconds(tool))
    alone = median(changed.seconds(ansible_alone) for _ in range(bench.repeat))
    yield Row("Ansible alone: one `debug` task, without the collection", f"{alone:.1f} s")
    yield _race(f"{title}, {_FIRST}", samples[_FIRST], {kubernetes_core: 3})
    yield _race(f"{title}, {_UNCHANGED}", samples[_UNCHANGED], {kubernetes_core: 4, kubectl: 1})
    yield _race(f"{title}, {_IMAGE}", samples[_IMAGE], {kubernetes_core: 4.5, kubectl: 1.2})


def _latency(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(4)
    samples: _Samples = defaultdict(list)
    tools: list[Tool] = [deploy, kubernetes_core]
    with arena.relayed_fleet(spokes, delay=0.025) as fleet:
        bench.warm_up(fleet, *tools)
        for tool in tools * bench.repeat:
            arena.forget_works()
            samples[tool].append(Job.of(arena, fleet, bench.small).seconds(tool))
    yield _race(f"Small, {spokes} spokes, 50 ms round trip, {_FIRST}", samples, {kubernetes_core: 3.5})


def _large(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(5)
    job = Job.of(arena, arena.fleet(spokes), bench.large, namespace="default")
    samples: _Samples = defaultdict(list)
    # Two field managers would take fields from each other on every turn, so the peers follow us.
    shifts: dict[Tool, list[Tool]] = {deploy: [deploy], kubectl: list(_PEERS)}
    for installer, tools in shifts.items():
        job.seconds(installer)
        for tool in tools * bench.repeat:
            samples[tool].append(job.seconds(tool))
    yield _race(f"Large, {spokes} spokes, {_UNCHANGED}", samples, {kubernetes_core: 8, kubectl: 5})
    _delete_crds(job)


def _delete_crds(job: Job) -> None:
    """Delete a job's CRDs, which would weigh on these spokes in later rows."""
    crds = [one["metadata"]["name"] for one in job.objects if one["kind"] == workload.CRD]
    for api in (job.arena.apis[spoke] for spoke in job.fleet.kubeconfigs):
        for name in crds:
            api.request("DELETE", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
    time.sleep(2)  # the servers remove them in the background


def _helm(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(10)
    fleet, charts = arena.fleet(spokes), Charts(arena, bench.helm, bench.charts)

    def unchanged(job: Job, tool: Tool) -> float:
        return median(job.seconds(tool) for _ in range(bench.repeat))

    # Helm refuses cluster-wide objects that it does not own, so it goes first, and then makes room.
    job = charts.job(fleet)
    job.seconds(charts.upgrade)
    helm, module = unchanged(job, charts.upgrade), unchanged(job, charts.kubernetes_core)
    charts.uninstall(job)
    _delete_crds(job)
    job = charts.job(fleet)
    job.seconds(charts.deploy)
    first = charts.renders()
    ours = unchanged(job, charts.deploy)
    later = (charts.renders() - first) / bench.repeat
    _delete_crds(job)
    title = f"{len(job.files)} charts ({len(job.objects)} objects), {spokes} spokes"
    yield Row(
        f"{title}, {_UNCHANGED}",
        f"{ours:.1f} s",
        f"{_HELM_FACTOR}x `helm upgrade --install`",
        helm / ours >= _HELM_FACTOR,
        f"{module:.1f} s ({module / ours:.2f}x)",
        f"{charts.release()}: {helm:.1f} s ({helm / ours:.2f}x)",
    )
    # A first deploy with no render would mean that we are not counting.
    title = f"{title}, {_FIRST} → {_UNCHANGED}: runs of `helm template`"
    yield Row(title, f"{first} → {later:g}", f"none when {_UNCHANGED}", first > 0 and not later)


def _git(bench: Bench) -> Iterator[Row]:
    spokes, works = bench.spokes(10), [workload.config_maps(2, f"work{number}") for number in range(20)]
    job = Job.of(bench.arena, bench.arena.fleet(spokes), *works)
    samples: _Samples = defaultdict(list)
    requests: dict[Tool, list[tuple[int, int]]] = defaultdict(list)
    with serving(job) as repository:
        job.seconds(partial(repository.play, playbook="deploy"))
        if repository.take_counts() != (1, 1):
            raise SystemExit("The first deploy from git should have asked for refs once, and fetched once.")
        repository.play(job, "lock", is_locked=True)
        repository.take_counts()
        ways: dict[Tool, tuple[str, int]] = {
            repository.deploy_unchanged: ("by range", 1),
            repository.deploy_locked: ("under a lock", 0),
        }
        for tool in [deploy_unchanged, *ways] * bench.repeat:
            samples[tool].append(job.seconds(tool))
            requests[tool].append(repository.take_counts())
    local = median(samples[deploy_unchanged])
    for tool, (way, allowed) in ways.items():
        title = f"{len(works)} works from `git daemon` {way}, {spokes} spokes, {_UNCHANGED}"
        seconds, (listings, fetches) = median(samples[tool]), map(max, zip(*requests[tool], strict=True))
        times = f"{seconds:.1f} s ({seconds / local:.2f}x a directory's {local:.1f} s)"
        yield Row(title, times, f"at most {_GIT_FACTOR}x", seconds / local <= _GIT_FACTOR)
        met = (listings, fetches) == (allowed, 0)
        yield Row(f"{title}: requests for refs, fetches", f"{listings}, {fetches}", f"{allowed}, 0", met)


def _applications(bench: Bench) -> Iterator[Row]:
    bench.arena.fleet(0)  # for its programs
    count, clusters = 100, bench.spokes(10)
    applications = Applications(bench.arena, count, clusters)
    samples = [(applications.render_seconds(), applications.kustomize_seconds()) for _ in range(bench.repeat)]
    ours, theirs = map(median, zip(*samples, strict=True))
    times = f"{ours:.1f} s ({ours / theirs:.2f}x the {theirs:.1f} s of `kustomize build`)"
    title = f"{count} Argo CD Applications, {clusters} clusters, `render`"
    yield Row(title, times, f"at most {_RENDER_FACTOR}x", ours / theirs <= _RENDER_FACTOR)


@dataclass(frozen=True)
class _Traffic:
    """This holds the numbers of requests that a run makes per spoke."""

    requests: float
    writes: float
    to_hub: float


def _traffic(job: Job, tool: Tool) -> _Traffic:
    log, spokes = job.arena.home / job.arena.unique("requests"), len(job.fleet.kubeconfigs)
    with job.arena.relayed_fleet(spokes, log=log) as fleet:
        replace(job, fleet=fleet).seconds(tool)
    seen = [line.split() for line in log.read_text().splitlines()]
    writes, to_hub = sum(method != "GET" for _, method in seen), sum(server == HUB for server, _ in seen)
    return _Traffic(len(seen) / spokes, writes / spokes, to_hub / spokes)


def _requests(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(2)
    counts: dict[Tool, list[_Traffic]] = {reconcile: [], deploy: []}
    for objects in (bench.small, workload.multiplied(bench.small, 10)):
        arena.forget_works()
        job = Job.of(arena, arena.fleet(spokes), objects)
        job.seconds(deploy)
        for tool, found in counts.items():
            found.append(_traffic(job, tool))
    for tool, (few, many) in counts.items():
        row = Row(
            f"Small → 10x the objects, {spokes} spokes, unchanged `{tool.__name__}`: requests per spoke",
            f"{few.requests:g} → {many.requests:g}; writes {few.writes:g} → {many.writes:g}",
        )
        met = many.requests <= few.requests <= _MAX_REQUESTS and not few.writes + many.writes
        target = f"at most {_MAX_REQUESTS}, no growth, no writes"
        yield replace(row, target=target, met=met) if tool is reconcile else row


@dataclass
class _Size:
    """This holds one end of a growth row, with its samples."""

    fleet: Fleet
    works: list[list[Object]]
    seconds: dict[str, list[float]] = field(default_factory=lambda: {_FIRST: [], _UNCHANGED: []})
    megabytes: list[float] = field(default_factory=list)
    hub_requests: float = 0

    def sample(self, arena: Arena, *, count: bool) -> None:
        arena.forget_works()
        job = Job.of(arena, self.fleet, *self.works)
        for samples in self.seconds.values():
            samples.append(job.seconds(lambda each: self.megabytes.append(deploy_megabytes(each))))
        if count:
            self.hub_requests = _traffic(job, deploy).to_hub


def _growth(bench: Bench, title: str, few: _Size, many: _Size) -> Iterator[Row]:
    bench.warm_up(many.fleet, deploy)
    for turn in range(bench.repeat):
        for size in (few, many):
            size.sample(bench.arena, count=turn == 0)
    for step in (_FIRST, _UNCHANGED):
        before, after = median(few.seconds[step]), median(many.seconds[step])
        row = Row(f"{title}, {step}", f"{before:.1f} → {after:.1f} s ({after / before:.1f}x)")
        yield replace(row, target=f"at most {_MAX_GROWTH}x", met=after / before <= _MAX_GROWTH)
    peak = max(many.megabytes)
    memory = f"{max(few.megabytes):.0f} → {peak:.0f} MB"
    yield Row(f"{title}, all processes", memory, f"under {_MAX_MEGABYTES} MB", peak < _MAX_MEGABYTES)
    yield Row(
        f"{title}, unchanged: hub requests per spoke",
        f"{few.hub_requests:.1f} → {many.hub_requests:.1f}",
        "linear",
        many.hub_requests <= few.hub_requests * 10,
    )


def _works(bench: Bench) -> Iterator[Row]:
    fleet, works = bench.arena.fleet(1), [workload.config_maps(2, f"work{number}") for number in range(100)]
    return _growth(bench, "10 → 100 works", _Size(fleet, works[:10]), _Size(fleet, works))


def _objects(bench: Bench) -> Iterator[Row]:
    few, many = (_Size(bench.arena.fleet(1), [workload.config_maps(count)]) for count in (100, 1000))
    return _growth(bench, "100 → 1,000 objects", few, many)


def _spokes(bench: Bench) -> Iterator[Row]:
    arena, spokes = bench.arena, bench.spokes(30)
    fleet, title = arena.fleet(spokes), f"Small, {spokes} spokes"
    bench.warm_up(fleet, deploy, deploy_released)
    first: _Samples = defaultdict(list)
    unchanged: _Samples = defaultdict(list)
    theirs = Job.of(arena, fleet, bench.small)
    for tool in _PEERS:
        theirs.seconds(tool)
    for turn in range(bench.repeat):
        for tool in _PEERS:
            unchanged[tool].append(theirs.seconds(tool))
        # The servers get slower as they fill, and are cold after the peers, so the order is mirrored and alternates.
        pair: list[Tool] = [deploy, deploy_released] if turn % 2 else [deploy_released, deploy]
        for tool in (*pair, *reversed(pair)):
            arena.forget_works()
            ours = Job.of(arena, fleet, bench.small)
            first[tool].append(ours.seconds(tool))
            unchanged[tool] += [ours.seconds(tool), ours.seconds(tool)]
    yield _race(f"{title}, {_FIRST}", first, {deploy_released: 1})
    peers: _Samples = {tool: unchanged[tool] for tool in (deploy, *_PEERS)}
    releases: _Samples = {tool: unchanged[tool] for tool in (deploy, deploy_released)}
    yield _race(f"{title}, {_UNCHANGED}", releases, {deploy_released: 1 / 1.3})
    yield _race(f"{title}, {_UNCHANGED}", peers, {kubernetes_core: 12, kubectl: 3})
    ours.seconds(deploy_unchanged)
    megabytes = deploy_megabytes(ours)
    yield Row(f"{title}, {_UNCHANGED}, all processes", f"{megabytes:.0f} MB", "under 400 MB", megabytes < 400)
    # No controller runs, so no Deployment gets ready. A server that only listens never answers.
    with socket.create_server((HOST, 0), backlog=1024) as silent:
        lost = {"host": url(silent.getsockname()[1]), "api_key": "any", "validate_certs": False, "timeout": _WAIT}
        waits: dict[str, Tool] = {
            f"each waits {_WAIT} s": partial(
                deploy_in_vain, cause="not healthy after", hubspoke_wait="healthy", hubspoke_wait_timeout=_WAIT
            ),
            f"each is silent for {_WAIT} s": partial(deploy_in_vain, cause="no answer", hubspoke_spoke=lost),
        }
        for name, tool in waits.items():
            seconds = median(ours.seconds(tool) for _ in range(bench.repeat))
            told = f"{seconds:.1f} s ({seconds / _WAIT:.2f}x the wait)"
            yield Row(f"{title}, {name}", told, "at most 1.3x", seconds <= 1.3 * _WAIT)


def _crowd(bench: Bench) -> Iterator[Row]:
    bench.arena.stop_all_but(1)
    job = Job.of(bench.arena, bench.arena.fleet(1), bench.small)
    job.seconds(deploy)
    crowd, sizes, seconds = Crowd(job), (bench.spokes(100), bench.spokes(1000)), []
    for size in sizes:
        with crowd.fleet(size) as fleet:
            replayed = replace(job, fleet=fleet)
            megabytes = deploy_megabytes(replayed)  # which also records the answers
            seconds.append(median(replayed.seconds(deploy_unchanged) for _ in range(bench.repeat)))
    (few, many), title = seconds, "Small, a real hub, **replayed** spokes 50 ms away, unchanged"
    yield Row(f"{title}: {sizes[1]:,} clusters", f"{many:.1f} s", "under 90 s", many < 90)
    growth = f"{few:.1f} → {many:.1f} s ({many / few:.1f}x)"
    yield Row(f"{title}: {sizes[0]} → {sizes[1]:,}", growth, f"at most {_MAX_GROWTH}x", many / few <= _MAX_GROWTH)
    yield Row(f"{title}: {sizes[1]:,} clusters, all processes", f"{megabytes:.0f} MB", "under 1 GB", megabytes < 1000)


# `small` needs an untouched hub, and what `crowd` and `spokes` add would slow the rows before them.
ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "small": _small,
    "latency": _latency,
    "requests": _requests,
    "works": _works,
    "objects": _objects,
    "git": _git,
    "applications": _applications,
    "large": _large,
    "helm": _helm,
    "spokes": _spokes,
    "crowd": _crowd,
}
