"""Group the fleet by stage, and say where its rollout stands."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._rollout.phase import Phase
from .fleet import Cluster


class Group(NamedTuple):
    """A group holds the clusters of one stage."""

    name: str  # empty for the clusters that are in no stage
    clusters: list[Cluster]

    @property
    def heading(self) -> str:
        phases = Counter(cluster.rollout.get("phase") for cluster in self.clusters)
        counts = ", ".join(f"{phases[phase]} {phase}" for phase in Phase if phases[phase])
        return f"Stage {self.name}: {counts}" if self.name else "In no stage"


def by_stage(fleet: Sequence[Cluster]) -> list[Group]:
    """Group the clusters by stage, in rollout order. Return no groups if there are no stages."""
    groups: dict[str, list[Cluster]] = defaultdict(list)
    for cluster in sorted(fleet, key=lambda one: one.rollout.get("position", math.inf)):
        groups[cluster.rollout.get("stage", "")].append(cluster)
    return [Group(*item) for item in groups.items()] if any(groups) else []


def stops(fleet: Sequence[Cluster]) -> list[str]:
    own = list(dict.fromkeys(filter(None, (cluster.rollout.get("stop") for cluster in fleet))))
    found = (item for cluster in fleet for item in cluster.stopped_rollouts.items())
    others = (f"Project {project}: {text}" for project, text in found if not any(one.startswith(text) for one in own))
    return [*own, *dict.fromkeys(others)]


def phase_note(cluster: Cluster) -> str:
    """Return the cluster's rollout phase, unless the other columns tell it already."""
    phase = Phase.DEFERRED if cluster.deferred else cluster.rollout.get("phase")
    if phase == Phase.ROLLED_BACK and cluster.rolled_back:
        return ""
    return str(phase) if phase in (Phase.DEFERRED, Phase.SOAKING, Phase.ROLLED_BACK) else ""
