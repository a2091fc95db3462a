"""Find out whether earlier stages have verified the release: in this run, an earlier one, or another AWX slice."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._kube.poll import poll
from .progress import Progress, RolloutStore
from .rules import Blocker, Cause, blocker


class Gate:
    """Keep a release from a stage until the stages before it have verified it."""

    def __init__(self, progress: Progress, store: RolloutStore) -> None:
        self._progress, self._store, self._rollout = progress, store, progress.rollout

    def blocker(self, position: int) -> Blocker | None:
        """Return the first stage before this one that has not verified the release, by the statuses last read."""
        earlier = () if self._rollout.skips_stages else self._rollout.stages[:position]
        return next(filter(None, (blocker(stage, self._progress.phases_of(stage)) for stage in earlier)), None)

    def wait(self, position: int, tell: Callable[[str], None]) -> Blocker | None:
        """Wait for other slices, for as long as any of their clusters makes progress."""
        started = changed = time.monotonic()
        patience = self._rollout.timeout + max(stage.soak for stage in self._rollout.stages[:position])
        found: Blocker | None = None

        def look() -> list[str]:
            nonlocal found, changed
            if self._progress.refresh():
                changed = time.monotonic()
            found = self.blocker(position)
            return [found.text] if found and self._may_pass_later(found) else []

        poll(look, lambda: changed - started + patience, tell)
        return found

    def _may_pass_later(self, found: Blocker) -> bool:
        progress = self._progress
        if not self._rollout.run.sources or any(status.rolling_back for status in progress.statuses.values()):
            return False
        if found.cause is Cause.FAILED:
            fresh = {name for stage in self._rollout.stages for name in progress.failures_in_other_slices(stage)}
            return any(name not in progress.listed and name not in fresh for name in found.clusters)
        return found.cause is Cause.UNPROVED and progress.listed.isdisjoint(found.clusters)

    def remedy(self, found: Blocker) -> str:
        if found.cause is Cause.FAILED or not self._progress.listed.isdisjoint(found.clusters):
            first = "Deploy to that stage first"
        elif not found.clusters:
            first = "Give it a cluster"
        elif self._rollout.run.sources:
            first = "This inventory does not list them. Run their slice, or undeploy them if they are retired"
        else:
            first = "This inventory does not list them. Give all slices one `version` in hubspoke_release_info"
        return f"{first}, or set hubspoke_skip_stages=true."
