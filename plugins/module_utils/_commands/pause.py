"""Pause and resume a cluster, or some of its works, on the hub alone."""

from __future__ import annotations

from collections.abc import Callable

from .._call import Call
from .._hub.cluster import Cluster
from .._hub.lease import Lease
from .._hub.pauses import WHOLE_CLUSTER, Pause, UnreadablePausesError, conditions_with
from .._kube.errors import HubspokeError, InputError
from .._manifest.changes import Report
from .._manifest.conditions import timestamp
from .._manifest.durations import seconds_of
from .._options import names_in

_LONGEST_REASON = 500
_ATTEMPTS = 5


def manage_pause(call: Call, report: Report) -> None:
    (_pause if call["state"] == "present" else _resume)(call, report)
    cluster = call.cluster
    report.values["pauses"] = [pause._asdict() for pause in cluster.pauses]
    if cluster.has_agent and call["state"] == "present":
        report.warn(
            f"A klusterlet serves {cluster.name}, so only publishing stops. It goes on applying what the hub holds, "
            "and reverts a change by hand."
        )


def _pause(call: Call, report: Report) -> None:
    reason, duration = (call["reason"] or "").strip(), call["duration"]
    if not 0 < len(reason) <= _LONGEST_REASON:
        raise InputError(f"Say why in `hubspoke_reason` (`reason`), in up to {_LONGEST_REASON} characters.")
    until = "" if duration in (None, "") else timestamp(seconds_of(duration, "`hubspoke_for` (`duration`)"))
    by, names = call.prepared.run.by, sorted(names_in(call["only"]) or [WHOLE_CLUSTER])

    def with_new(pauses: list[Pause]) -> list[Pause]:
        by_work = {pause.work: pause for pause in pauses}
        for name in names:
            if name not in by_work or (by_work[name].reason, by_work[name].until) != (reason, until):
                by_work[name] = Pause(name, by, reason, timestamp(), until)
        return list(by_work.values())

    if call.cluster.registration is None:
        raise HubspokeError(f"The hub at {call.hub.server} does not know {call.cluster.name}. Check the name.")
    report.changed = _update(call.cluster, with_new)


def _resume(call: Call, report: Report) -> None:
    names, cluster = names_in(call["only"]), call.cluster
    ended: list[Pause] = []

    def without_named(pauses: list[Pause]) -> list[Pause]:
        ended[:] = [pause for pause in pauses if names is None or pause.work in names]
        return [pause for pause in pauses if pause not in ended]

    report.changed = _update(cluster, without_named, may_repair=names is None)
    report.values["resumed"] = [pause.work for pause in ended]
    if cluster.is_paused:
        report.warn(f"{cluster.name} stays paused as a whole. Run resume without hubspoke_only to end that.")


def _update(cluster: Cluster, change: Callable[[list[Pause]], list[Pause]], *, may_repair: bool = False) -> bool:
    """Change the pauses under the Lease, so that no run is still writing when a pause has begun."""
    with Lease(cluster.hub, cluster.name) as lease:
        for _ in range(_ATTEMPTS):
            try:
                before: list[Pause] | None = cluster.pauses
            except UnreadablePausesError:
                if not may_repair:
                    raise
                before = None
            after = change(before or [])
            if after == before or cluster.registration is None:
                return False
            if cluster.check or (
                not lease.hold() and cluster.store_conditions(conditions_with(cluster.registration, after))
            ):
                cluster.pauses = after
                return True
            cluster.read_again()
    raise HubspokeError(f"ManagedCluster {cluster.name} keeps changing on the hub. Run again.")
