"""Group the fleet's failures and pauses, so that each is shown once with its clusters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...module_utils._hub.pauses import Pause
from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import some_of
from ...module_utils._model.check import CheckState
from .fleet import Cluster

_MOST_FIELDS = 8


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


def shared_checks(fleet: list[Cluster]) -> list[Shared]:
    """Group each check's last values, those that have not passed first."""
    found = ((cluster.name, one) for cluster in fleet for one in cluster.checks)
    ordered = sorted(found, key=lambda item: (item[1]["state"] == CheckState.PASSED, item[1]["name"]))
    texts = ((name, one["name"], f"{one['state']}: {one['value']}".removesuffix(": ")) for name, one in ordered)
    return shared((cluster, Shared(f"check {check} {text}", check)) for cluster, check, text in texts)


def shared_rollbacks(fleet: list[Cluster]) -> list[Shared]:
    """Group the rollbacks of earlier runs. This run's own failure has told of its rollback."""
    found = ((one, each) for one in fleet for each in one.rollbacks if one.rolled_back.keys().isdisjoint(each["works"]))
    return shared((cluster.name, Shared(_rollback_text(one))) for cluster, one in found)


def _rollback_text(rollback: Object) -> str:
    how = (
        f" ({rollback['version']})" * bool(rollback["version"]),
        f" of project {rollback['project']} was rolled back",
        f" by {rollback['by']}" * bool(rollback["by"]),
        f" at {rollback['at'][:19]}Z" * bool(rollback["at"]),
        *(f": {text}" for text in (rollback["reason"], "; ".join(rollback["cause"].splitlines())) if text),
    )
    return f"release {rollback['release']}{''.join(how)}"


def drift_text(work: Object, drift: Object) -> str:
    what = "it was deleted" if drift["missing"] else some_of(drift["fields"], _MOST_FIELDS) or "it was touched"
    return f"work {work['name']}, {drift['object']} has drifted: {what}"


def shared_notes(fleet: list[Cluster]) -> list[Shared]:
    """Return what the table tells beside the failures: checks, rollbacks, pauses, windows and drift."""
    drifted = ((one.name, work, drift) for one in fleet for work in one.works for drift in work.get("drift", ()))
    drift = shared((cluster, Shared(drift_text(work, one), work["name"])) for cluster, work, one in drifted)
    groups = (shared_rollbacks(fleet), [*shared_pauses(fleet), *shared_deferrals(fleet)], drift)
    checks = bounded(shared_checks(fleet), of_a_work=10, noun="check")
    return [*checks, *(one for group in groups for one in bounded(group, of_a_work=10))]


def bounded(causes: list[Shared], of_a_work: int = 4, of_clusters: int = 10, noun: str = "work") -> Iterator[Shared]:
    """Yield the first few problems of each work, and then a line without clusters that counts the rest."""
    for work in dict.fromkeys(one.work for one in causes):
        own, limit = [one for one in causes if one.work == work], of_a_work if work else of_clusters
        yield from own[:limit]
        if len(own) > limit:
            subject = f" for {noun} {work}" if work else ""
            yield Shared(f"... and {len(own) - limit} more{subject}; a .json or .html file has them all.")
