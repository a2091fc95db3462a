"""Write the fleet's status in Prometheus's text format."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .fleet import Cluster, Unlisted, project_of

_OF_CLUSTER, _OF_WORK = (f"hubspoke_{one}_last_success_timestamp_seconds" for one in ("cluster", "work"))
_HELP = {
    "hubspoke_cluster_reachable": "0 if the cluster did not answer.",
    "hubspoke_cluster_failed": "Whether the run failed for the cluster.",
    "hubspoke_cluster_paused": "Whether the cluster is paused as a whole.",
    "hubspoke_cluster_unlisted": "A cluster that the hub has and the inventory does not.",
    _OF_CLUSTER: "When a run last served the cluster without a failure, or 0.",
    "hubspoke_work_applied": "Whether every manifest of the work was accepted.",
    "hubspoke_work_available": "Whether the objects of the revision that runs exist.",
    "hubspoke_work_healthy": "Whether the work is applied and its objects are ready.",
    "hubspoke_work_drifted": "How many of the work's objects someone else has changed.",
    "hubspoke_work_synced": "Whether the hub holds what the sources say.",
    "hubspoke_work_paused": "Whether the work, or its cluster, is paused.",
    "hubspoke_work_held": "Whether a rollback or a later commit keeps the work's sources from the cluster.",
    "hubspoke_release_rolled_back": "Whether the project's last release was rolled back, or is still kept out.",
    "hubspoke_rollout_stopped": "Whether the project's rollout has stopped, as noted on this cluster.",
    _OF_WORK: "When a run last found the work applied and not failed, or 0.",
}
_LAST_SUCCESS = re.compile(rf"(?m)^((?:{_OF_CLUSTER}|{_OF_WORK})\{{.*\}}) ([0-9]{{1,12}})$")

Sample = tuple[str, str, int]  # a metric, its labels and its value


def metrics_of(now: int, fleet: list[Cluster], unlisted: Sequence[Unlisted], earlier: str) -> str:
    """Render the metrics.

    Times of last success carry over from `earlier`, the replaced file, since the hub has none.
    """
    successes = {series: int(moment) for series, moment in _LAST_SUCCESS.findall(earlier)}
    samples = [sample for cluster in fleet for sample in _samples(cluster, now, successes)]
    samples += [("hubspoke_cluster_unlisted", _labels(cluster=one.name), 1) for one in unlisted]
    lines: dict[str, list[str]] = defaultdict(list)
    for metric, labels, value in samples:
        lines[metric].append(f"{metric}{labels} {int(value)}")
    return "\n".join(
        line
        for metric, text in _HELP.items()
        if metric in lines
        for line in (f"# HELP {metric} {text}", f"# TYPE {metric} gauge", *lines[metric])
    )


def _samples(cluster: Cluster, now: int, successes: dict[str, int]) -> Iterator[Sample]:
    def success(metric: str, labels: str, is_now: bool) -> Sample:
        without_project = re.sub(r',project="[^"]*"', "", labels)  # as 0.2.0 wrote it
        return (
            metric,
            labels,
            now if is_now else successes.get(metric + labels, successes.get(metric + without_project, 0)),
        )

    labels = _labels(cluster=cluster.name)
    if cluster.state != "skipped":
        yield "hubspoke_cluster_reachable", labels, cluster.state != "unreachable"
        yield "hubspoke_cluster_failed", labels, cluster.state != "ok"
        yield "hubspoke_cluster_paused", labels, cluster.is_paused
    yield success(_OF_CLUSTER, labels, cluster.state == "ok" and not cluster.is_paused)
    if cluster.state != "ok" and not cluster.works:  # they are unknown, not gone
        own = _OF_WORK + labels[:-1] + ","
        yield from (
            (_OF_WORK, one[len(_OF_WORK) :], moment) for one, moment in successes.items() if one.startswith(own)
        )
    for work in cluster.works:
        labels = _labels(cluster=cluster.name, work=work["name"], project=project_of(work))
        facts = ("applied", "available", "healthy", "synced", "paused")
        yield from ((f"hubspoke_work_{fact}", labels, work[fact]) for fact in facts if fact in work)
        yield "hubspoke_work_held", labels, work["name"] in cluster.held
        if "drifted" in work:
            yield "hubspoke_work_drifted", labels, len(work["drifted"])
        has_failed = work["health"] == "failed" or cluster.blames(work) or cluster.state == "unreachable"
        yield success(_OF_WORK, labels, work["applied"] and not (has_failed or work.get("paused")))
    for name in cluster.unpublished:
        labels = _labels(cluster=cluster.name, work=name, project=cluster.compared_project)
        yield "hubspoke_work_synced", labels, 0
        yield "hubspoke_work_held", labels, name in cluster.held
    rolled_back = {one["project"] for one in cluster.rollbacks}
    for project in sorted(rolled_back.union(cluster.stopped_rollouts, map(project_of, cluster.works))):
        labels = _labels(cluster=cluster.name, project=project)
        yield "hubspoke_release_rolled_back", labels, project in rolled_back
        yield "hubspoke_rollout_stopped", labels, project in cluster.stopped_rollouts


def _labels(**values: str) -> str:
    escapes = {ord("\\"): r"\\", ord('"'): r"\"", ord("\n"): r"\n"}
    return "{" + ",".join(f'{name}="{text.translate(escapes)}"' for name, text in values.items()) + "}"
