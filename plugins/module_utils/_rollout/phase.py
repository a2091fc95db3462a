"""Name the phases that a cluster goes through in a rollout."""

from __future__ import annotations

from enum import StrEnum


class Phase(StrEnum):
    """Name how far a cluster has come in a rollout. The hub stores these values."""

    PENDING = "pending"
    DEPLOYING = "deploying"
    SOAKING = "soaking"
    PROVED = "proved"
    NOTHING_NEW = "nothing new"  # it is healthy, and the release changes only clusters of later stages
    FAILED = "failed"
    DEFERRED = "deferred"
    PAUSED = "paused"
    ROLLED_BACK = "taken-back"

    @property
    def has_passed(self) -> bool:
        return self in (Phase.PROVED, Phase.NOTHING_NEW)
