"""Choose what a plain rollback undoes: the latest release among the selected clusters."""

from __future__ import annotations

from ...module_utils._commands.fleet_queries import ReadHistories
from ...module_utils._commands.works import named_works
from ...module_utils._kube.errors import HubspokeError
from ...module_utils._model.request import Selection
from ...module_utils._releases.rules.rollback import ClusterHistory, select_latest
from .clusters import Clusters


def select_releases(clusters: Clusters) -> dict[str, Selection | None]:
    """Return each host's part in the rollback. Hosts with a named version or revision need none."""
    jobs = clusters.jobs
    plain = {host for host, job in jobs.items() if job.params["revision"] is None and job.params["to"] in (None, "")}
    fleets: dict[tuple[str, tuple[str, ...]], dict[str, ClusterHistory]] = {}
    for hosts in filter(plain.intersection, clusters.by_hub()):
        for host, history in _histories(clusters, hosts).items():
            job = jobs[host]
            if host in plain:
                named = named_works(job.params) or sorted(job.only or ())
                works = tuple(name for name in named if job.only is None or name in job.only)
                fleets.setdefault((job.params["project"], works), {})[host] = history
    return {host: one for (_, works), found in fleets.items() for host, one in select_latest(found, works).items()}


def _histories(clusters: Clusters, hosts: list[str]) -> dict[str, ClusterHistory]:
    """Read from the hub. If these hosts' bastions are down, another host of the project may reach it."""
    project = clusters.jobs[hosts[0]].params["project"]
    others = [host for host, job in clusters.jobs.items() if job.params["project"] == project and host not in hosts]
    try:
        try:
            return clusters.ask_hub(hosts, ReadHistories(hosts))
        except HubspokeError:
            if not others:
                raise
            return clusters.ask_hub(others, ReadHistories(hosts))
    except HubspokeError as error:
        raise HubspokeError(
            f"Nothing was rolled back, because the fleet's latest release is unknown: {error}"
        ) from None
