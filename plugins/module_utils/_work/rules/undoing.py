"""Decide whether a failure rolls a release back, and to which one."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..model.release import Level, Release, Stack, digests_of
from .releases import Live


def automatic_target(
    stack: Stack, live: Live, level: Level, failed: Collection[str], expected: Mapping[str, str] | None
) -> Release | str:
    """Return the release to roll back to, or the reason why there is none.

    `failed` names the works at fault, with "" for the cluster. `expected` is what the run published.
    """
    top, level = stack.top, max(level, Level.APPLIED)
    if top is None:
        return "the hub records no release"
    if expected is not None and digests_of(top.works) != expected:
        return "another run has published since"
    if top.has_reached(level):
        return f"release {top.number} had become {level} before, so it is not what failed"
    # A release that only removes works answers for those that it leaves.
    suspects = top.changed if any(name in top.works for name in top.changed) else (*top.changed, *top.works)
    if live.is_of(top) and not any(name in failed for name in ("", *suspects)):
        return f"what failed is no part of release {top.number}"
    earlier = (release for release in reversed(stack.standing[:-1]) if release.has_reached(level))
    return next(earlier, None) or f"no earlier release has become {level}"
