"""Group the fleet's failures and pauses, so that each is shown once with its clusters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...module_utils._hub.pauses import Pause
from .fleet import Cluster


@dataclass
class Shared:
    """This pairs a message with the clusters that it applies to."""

    text: str
    work: str = ""
    is_failure: bool = False
    clusters: list[str] = field(default_factory=list)


def shared(found: Iterable[tuple[str, Shared]]) -> list[Shared]:
    """Group (cluster, message) pairs by message. Texts that differ only in their cluster's name count as one."""
    groups: dict[tuple[str, str], Shared] = {}
    for cluster, one in found:
        general = re.sub(rf"(?<![\w.-]){re.escape(cluster)}(?![\w-])", "CLUSTER", one.text)
        group = groups.setdefault((one.work, general), one)
        if cluster not in group.clusters[-1:]:
            group.clusters.append(cluster)
        if group.text != one.text:
            group.text = general
    return list(groups.values())


def shared_causes(fleet: list[Cluster]) -> list[Shared]:
    """Group the fleet's problems, failed hosts first, so that a limit never hides a failure behind something slow."""
    ordered = sorted(fleet, key=lambda one: one.state == "ok")
    return shared(
        (one.name, Shared(cause.text, cause.work, cause.is_failure)) for one in ordered for cause in one.causes
    )


def shared_pauses(fleet: list[Cluster]) -> list[Shared]:
    return shared((one.name, Shared(str(Pause(**pause)))) for one in fleet for pause in one.pauses)


def shared_deferrals(fleet: list[Cluster]) -> list[Shared]:
    return shared((one.name, Shared(f"the release is deferred until {one.deferred}")) for one in fleet if one.deferred)


def bounded(causes: list[Shared], of_a_work: int = 4, of_clusters: int = 10) -> Iterator[Shared]:
    """Yield the first few problems of each work, and then a line without clusters that counts the rest."""
    for work in dict.fromkeys(one.work for one in causes):
        own, limit = [one for one in causes if one.work == work], of_a_work if work else of_clusters
        yield from own[:limit]
        if len(own) > limit:
            subject = f" for work {work}" if work else ""
            yield Shared(f"... and {len(own) - limit} more{subject}; a .json or .html file has them all.")
