"""Manage a project's history on one cluster: its releases, and the revisions that those refer to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ..._hub.cluster import Cluster
from ..._manifest.changes import Report
from ..model.bundle import revision_of, staying
from ..model.release import Run, Stack
from ..model.work import Work
from ..rules.releases import Live, Recording, reconstructed, renamed
from .revisions import Revision, Revisions
from .stacks import Stacks


class History:
    """Read and change one project's release history together with its stored revisions."""

    def __init__(self, cluster: Cluster, stacks: Stacks, project: str) -> None:
        self._stacks = stacks
        self._project = project
        self.revisions = Revisions(cluster, project)

    def stack(self, works: Mapping[str, Work]) -> Stack:
        return self._stacks.of(self._project) or self._from_revisions(works)

    def _from_revisions(self, works: Mapping[str, Work]) -> Stack:
        """Rebuild the release history from the revisions, since format 1 stored no releases."""
        live = Live.of(works, self._project)
        if not live.pins:
            return Stack()
        bundles = {name: parts for name, parts in staying(works).items() if name in live.pins}
        return reconstructed(live, list(self.revisions.replacements(bundles)))

    def record(self, stack: Stack, change: Callable[[Stack], Recording]) -> Recording:
        """Apply a change to the stored release history, starting from `stack` if the hub has none yet."""
        made: list[Recording] = []

        def changed(stored: Stack | None) -> Stack:
            made.append(change(stored or stack))
            return made[-1].stack

        self._stacks.update(self._project, changed)
        return made[-1]

    def keep(self, bundles: Iterable[list[Work]], report: Report) -> None:
        for parts in bundles:
            if any(part.lacks_values for part in parts):
                report.warn(
                    f"Revision {revision_of(parts)} of work {parts[0].bundle} lacks its values, and is not kept."
                )
            elif not self.revisions.store(parts):
                report.warn(
                    f"Revision {revision_of(parts)} of work {parts[0].bundle} is too large to keep for a rollback."
                )

    def trim(self, stack: Stack, history: int, works: Iterable[Work]) -> None:
        """Delete old revisions, except those that a release refers to or that a spoke still runs."""
        needed = {Revision(name, pin.revision) for release in stack.standing for name, pin in release.works.items()}
        names = {revision.work for revision in needed}
        needed.update(Revision(work.bundle, work.earlier_revision) for work in works if work.bundle in names)
        self.revisions.keep_only(names, history, needed)

    def continue_top(self, run: Run) -> None:
        def continued(stack: Stack | None) -> Stack | None:
            return stack.having(replace(stack.top, continued_by=run.id)) if stack and stack.top else None

        self._stacks.update(self._project, continued)

    def prepare_renaming(self, works: Mapping[str, Work], names: Mapping[str, str]) -> None:
        stack = self.stack(works)
        self._stacks.update(self._project, lambda stored: stored or stack)  # copies would lose the revisions' order
        self.revisions.copy({old: new for old, new in names.items() if any(old in one.works for one in stack.releases)})

    def finish_renaming(self, names: Mapping[str, str], digests: Mapping[tuple[str, int], str]) -> None:
        self._stacks.update(self._project, lambda stored: stored and renamed(stored, names, digests))
        self.revisions.remove(names)

    def erase(self) -> None:
        """Delete the revisions and then the release history, so that a rerun after a kill finds what is left."""
        self.revisions.keep_only((), 0, ())
        self._stacks.erase(self._project)
