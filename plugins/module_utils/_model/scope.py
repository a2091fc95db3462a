"""Select which of a cluster's works a run may touch."""

from __future__ import annotations

from dataclasses import dataclass

from .._hub.api import DEFAULT_PROJECT
from .._hub.pauses import WHOLE_CLUSTER
from .work import Work


@dataclass(frozen=True)
class Scope:
    """A scope selects works by name and project, and excludes those that are paused."""

    names: tuple[str, ...] | None = None  # works that the cluster must have
    project: str = ""
    only: frozenset[str] | None = None  # works that the cluster may or may not have
    paused: frozenset[str] = frozenset()  # as PROJECT/NAME where a pause is of one project's works alone

    @property
    def is_whole(self) -> bool:
        return self == Scope()

    @property
    def is_whole_project(self) -> bool:
        return self == Scope(project=self.project)

    def admits(self, *names: str) -> bool:
        """Tell whether a work with these names is in scope, whatever its project."""
        is_named = all(one is None or not set(names).isdisjoint(one) for one in (self.names, self.only))
        return is_named and not self.pauses(*names)

    def pauses(self, *names: str) -> bool:
        return not self.paused.isdisjoint((WHOLE_CLUSTER, *names))

    def is_paused(self, work: Work) -> bool:
        own = (f"{work.owning_project}/{name}" for name in (WHOLE_CLUSTER, *work.names))
        return bool(self.paused) and self.pauses(*work.names, *own)

    def includes(self, project: str) -> bool:
        """Tell whether a project is in scope. What has none belongs to the default one."""
        return self.project in ("", project or DEFAULT_PROJECT)

    def covers(self, work: Work) -> bool:
        return self.includes(work.project) and self.admits(*work.names) and not self.is_paused(work)


ALL_WORKS = Scope()
