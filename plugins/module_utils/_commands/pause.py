"""Pause and resume a cluster, or some of its works, on the hub alone."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._call import Call
from .._hub.cluster import Cluster
from .._hub.lease import Lease
from .._hub.pauses import WHOLE_CLUSTER, Pause, UnreadablePausesError, conditions_with, pauses_of, stored_pauses
from .._kube.errors import HubspokeError, InputError
from .._manifest.changes import Report
from .._manifest.conditions import precise_timestamp, timestamp
from .._manifest.durations import seconds_of
from .._options import names_in
from .._publish.read import list_works

_LONGEST_REASON = 500
_ATTEMPTS = 5


def manage_pause(call: Call, report: Report) -> None:
    (_pause if call["state"] == "present" else _resume)(call, report)
    cluster = call.cluster
    report.values["pauses"] = [pause.as_result() for pause in cluster.pauses]
    if cluster.has_agent and call["state"] == "present":
        report.warn(
            f"A klusterlet serves {cluster.name}, so only publishing stops. It goes on applying what the hub holds, "
            "and reverts a change by hand."
        )


def _pause(call: Call, report: Report) -> None:
    reason, duration, cluster = (call["reason"] or "").strip(), call["duration"], call.cluster
    if not 0 < len(reason) <= _LONGEST_REASON:
        raise InputError(f"Say why in `hubspoke_reason` (`reason`), in up to {_LONGEST_REASON} characters.")
    until = "" if duration in (None, "") else timestamp(seconds_of(duration, "`hubspoke_for` (`duration`)"))
    by, names, project = call.prepared.run.by, sorted(names_in(call["only"]) or [WHOLE_CLUSTER]), call["project"]
    if cluster.registration is None:
        raise HubspokeError(f"The hub at {call.hub.server} does not know {cluster.name}. Check the name.")
    # A project with a store of its own is one that the hub may confine.
    is_confined = (call["store_namespace"] or cluster.store_of(project).namespace) != cluster.name
    if is_confined:
        _require_own(cluster, project, names)

    def with_new(pauses: list[Pause]) -> list[Pause]:
        own = {one.work: one for one in pauses if one.project in ("", project) and not one.is_over}
        new = [name for name in names if name not in own or (own[name].reason, own[name].until) != (reason, until)]
        kept = (one for one in pauses if one not in map(own.get, new))
        return [*kept, *(Pause(name, by, reason, precise_timestamp(), until, project, is_confined) for name in new)]

    report.changed = _update(cluster, project if is_confined else "", with_new)


def _require_own(cluster: Cluster, project: str, names: Collection[str]) -> None:
    for work in list_works(cluster, metadata_only=True).values():
        if work.name in names and work.owning_project != project:
            raise InputError(
                f"Work {work.name} of {cluster.name} belongs to project {work.owning_project}. A project with a "
                "store of its own pauses only its own works."
            )


def _resume(call: Call, report: Report) -> None:
    names, cluster, project = names_in(call["only"]), call.cluster, call["project"]
    ended: dict[str, list[Pause]] = {}

    def is_meant(pause: Pause) -> bool:
        return not pause.is_over and pause.project in ("", project) and (names is None or pause.work in names)

    for owner in (project, ""):

        def resumed(pauses: list[Pause], owner: str = owner) -> list[Pause]:
            ended[owner], note = list(filter(is_meant, pauses)), (precise_timestamp(), call.prepared.run.by)
            return [one._replace(resumed=note[0], resumed_by=note[1]) if is_meant(one) else one for one in pauses]

        report.changed |= _update(cluster, owner, resumed, may_repair=names is None)
    report.values["resumed"] = [pause.work for pauses in ended.values() for pause in pauses]
    for pause in cluster.pauses:
        if pause.project not in ("", project):
            report.warn(f"On {cluster.name}, {pause.subject} stays paused. Only project {pause.project} can end that.")
        elif pause.work == WHOLE_CLUSTER:
            report.warn(f"{cluster.name} stays paused as a whole. Run resume without hubspoke_only to end that.")


def _update(
    cluster: Cluster, owner: str, change: Callable[[list[Pause]], list[Pause]], *, may_repair: bool = False
) -> bool:
    """Change one condition's pauses under the Lease, so that no run is still writing when a pause has begun."""
    with Lease(cluster.hub, cluster.name) as lease:
        for _ in range(_ATTEMPTS):
            try:
                before: list[Pause] | None = stored_pauses(cluster.registration, owner)
            except UnreadablePausesError:
                if not may_repair:
                    raise
                before = None
            after = change(before or [])
            if after == before or cluster.registration is None:
                return False
            conditions = conditions_with(cluster.registration, owner, after)
            if cluster.check or (not lease.hold() and cluster.store_conditions(conditions)):
                cluster.registration = {
                    **cluster.registration,
                    "status": {**cluster.registration.get("status", {}), "conditions": conditions},
                }
                cluster.pauses = pauses_of(cluster.registration, cluster.project)
                return True
            cluster.read_again()
    raise HubspokeError(f"ManagedCluster {cluster.name} keeps changing on the hub. Run again.")
