"""Whose turn it is: sync waves inside a work, and `depends_on` between works."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import groupby

from .._kube.resources import CRDS
from .._manifest.order import wave
from .bundles import bundled, missing_parts
from .dependencies import dependency_faults
from .entry import Entry
from .examination import examine
from .health import HEALTHY, Health, failed, progressing
from .jobs import JobHistory
from .survey import Survey
from .verdict import judge
from .work import Work


def close_gates(survey: Survey, jobs: JobHistory, outdated: Collection[Entry]) -> None:
    """Mark each outdated entry whose turn has not come as waiting, or as failed if it never will."""
    _Gates(survey, jobs, set(outdated)).close()


def _waves(entries: list[Entry]) -> dict[Entry, int]:
    """A Namespace or CRD moves ahead to the wave of its first user."""
    waves = {entry: wave(entry.manifest) for entry in entries}
    first_use: dict[tuple[str, str], int] = {}
    for entry, number in waves.items():
        for need in (("namespaces", entry.key.namespace), (CRDS.plural, f"{entry.key.plural}.{entry.key.group}")):
            first_use[need] = min(number, first_use.get(need, number))
    return {
        entry: min(number, first_use.get((entry.key.plural, entry.key.name), number)) for entry, number in waves.items()
    }


class _Gates:
    def __init__(self, survey: Survey, jobs: JobHistory, outdated: set[Entry]) -> None:
        self._survey = survey
        self._jobs = jobs
        self._outdated = outdated
        self._bundles = bundled(work for work in survey.all_works.values() if not work.deleting)

    def close(self) -> None:
        graph = {name: parts[0].depends_on for name, parts in self._bundles.items()}
        faults = dependency_faults(graph)
        for name, parts in bundled(self._survey.active).items():
            entries = self._entries(parts)
            if name in faults:
                for entry in entries:
                    entry.fault = entry.fault or faults[name]
            elif any(map(self._is_pending, entries)):
                self._close_bundle(entries, graph[name])

    def _entries(self, parts: list[Work]) -> list[Entry]:
        return [entry for part in parts for entry in self._survey.entries[part.name]]

    def _is_pending(self, entry: Entry) -> bool:
        return entry in self._outdated or entry.has_unknown_kind

    def _close_bundle(self, entries: list[Entry], dependencies: Iterable[str]) -> None:
        obstacle = _worst(_about(f"work {name}", self._health_of_work(name)) for name in dependencies)
        waves = _waves(entries)
        last = max(waves.values())
        for number, group in groupby(sorted(entries, key=waves.__getitem__), key=waves.__getitem__):
            members = list(group)
            if obstacle != HEALTHY:
                for entry in filter(self._is_pending, members):
                    self._hold(entry, obstacle)
            elif number < last:
                obstacle = _about(f"wave {number}", _worst(map(self._health_of_entry, members)))

    def _hold(self, entry: Entry, obstacle: Health) -> None:
        if entry.has_unknown_kind:  # what comes first may well install it
            entry.fault = ""
        entry.is_gated = True
        if obstacle.state == "Failed":
            entry.fault = f"not applied after a failure in {obstacle.cause}"
        elif not self._survey.cluster.check:  # a plan shows where the run ends
            entry.waiting = f"waiting for {obstacle.cause}"

    def _health_of_entry(self, entry: Entry) -> Health:
        if entry.fault and not entry.has_unknown_kind:
            health = failed("it could not be applied")
        elif self._is_pending(entry):
            health = progressing("it is being applied")
        else:
            health = examine(self._survey, self._jobs, entry.work, entry.key, entry)
        return _about(str(entry.identity), health)

    def _health_of_work(self, name: str) -> Health:
        parts = self._bundles[name]
        if missing_parts(parts):
            return progressing("it lacks a part")
        if all(map(self._survey.is_active, parts)):
            return _worst(map(self._health_of_entry, self._entries(parts)))
        for verdict in (judge(part, "healthy") for part in parts):  # this round does not look at its objects
            if verdict.failed or verdict.waiting:
                return failed(verdict.failed[0]) if verdict.failed else progressing(verdict.waiting[0])
        return HEALTHY


def _about(subject: str, health: Health) -> Health:
    return HEALTHY if health.state == "Healthy" else Health(health.state, f"{subject}: {health.cause}")


def _worst(healths: Iterable[Health]) -> Health:
    return min(healths, key=lambda health: ("Failed", "Progressing", "Healthy").index(health.state), default=HEALTHY)
