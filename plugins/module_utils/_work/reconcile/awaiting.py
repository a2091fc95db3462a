"""Which works a pass waits for, and what keeps them from its level."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..._hub.api import annotation
from ..._manifest.changes import Failure
from ..model.annotations import DECLARED_AS, REMOVED_BY
from ..model.bundle import bundled
from ..model.receipt import Published
from ..model.release import Level, Release, State
from ..model.work import Work
from ..rules.releases import Live
from ..rules.verdict import Verdict, blame, incomplete, judge
from .session import Session

# How long a pass waits for a deletion that someone else asked for. A later pass finishes it.
_DELETION_GRACE = 3.0
_OVERTAKEN = "another run has changed it since this one published it"


class Awaited:
    def __init__(self, session: Session, published: Published | None, own: Mapping[str, Release]) -> None:
        """`published` is by this very task. Otherwise `own` tells, by project, what earlier tasks have published."""
        self._session = session
        self._request = session.request
        self._published = published
        self._own = own
        self._started = time.monotonic()
        self._seen: set[str] = set()
        self.expired: set[str] = set()

    def verdict(
        self,
        all_works: Mapping[str, Work],
        works: Sequence[Work],
        deleting: Mapping[str, list[str]],
        failed: Collection[str] = (),
    ) -> Verdict:
        """`works` are those in scope that the hub still has. Of those that have `failed`, no more need be said."""
        level, cluster = self._request.level, self._session.cluster
        if cluster.check:  # of all that a wait can find, only this is known beforehand
            complete = (work for work in works if work.complete and work.bundle not in failed)
            return Verdict(failed=[cause for work in complete for cause in judge(work, level).failed])
        overtaken = list(self._overtaken(all_works))
        self._session.is_overtaken |= bool(overtaken)
        verdict = Verdict(failed=[*self._unknown_names(), *overtaken])
        settled = {*failed, *(failure.work for failure in verdict.failed)}
        if level is not Level.NONE:
            verdict.failed += [gap for parts in bundled(works).values() for gap in incomplete(parts)]
        for work in filter(self._is_awaited, works):
            if not (work.deleting or work.bundle in settled):
                verdict.extend(judge(work, level))
        for name, obstacles in deleting.items():
            work = all_works[name]
            causes = [Failure(f"work {name} is being deleted: {obstacle}", work.bundle) for obstacle in obstacles]
            if level is not Level.NONE and (
                self._has_removed(work) or time.monotonic() - self._started < _DELETION_GRACE
            ):
                verdict.waiting += causes
            else:
                self._session.report.warn(f"{cluster.name}: {causes[0].text}. A later pass will finish it.")
        return verdict

    def note(self, works: Mapping[str, Work]) -> None:
        self._seen.update(works, (annotation(work.body, DECLARED_AS) for work in works.values()))

    def _is_awaited(self, work: Work) -> bool:
        """A run that publishes does not wait for other people's projects."""
        if self._published:
            return work.name in self._published.generations
        return not (self._own and work.project) or work.project in self._own

    def _has_removed(self, work: Work) -> bool:
        is_marked = bool(self._request.run.id) and annotation(work.body, REMOVED_BY) == self._request.run.id
        return is_marked or (self._published is not None and work.name in self._published.removed)

    def _unknown_names(self) -> Iterator[Failure]:
        for name in sorted(set(self._request.scope.names or ()) - self._seen):
            missing = f"{self._session.cluster.name} has no work named {name}"
            if self._request.level is Level.NONE:
                self._session.report.warn(missing)
            else:
                yield Failure(missing)

    def _overtaken(self, works: Mapping[str, Work]) -> Iterator[Failure]:
        if self._published:
            for name, generation in self._published.generations.items():
                work = works.get(name)
                if name not in self.expired and (work is None or work.deleting or work.generation != generation):
                    yield blame(work, _OVERTAKEN) if work else Failure(f"work {name}: {_OVERTAKEN}", name)
            return
        scope = self._session.scope
        for project, release in self._own.items():
            if release.state in (State.OPEN, State.ABANDONED) and scope.project in ("", project):
                live = Live.of(works, project).pins
                for name, pin in release.works.items():
                    is_ours = name in release.changed or name in live
                    is_changed = name not in live or live[name].digest != pin.digest
                    if is_ours and is_changed and name not in self.expired and scope.admits(name):
                        yield Failure(f"work {name}: {_OVERTAKEN}", name)
