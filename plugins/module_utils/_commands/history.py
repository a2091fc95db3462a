"""List a project's releases on one cluster, with its rollbacks and pauses, from the hub alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from .._call import Call
from .._hub.pauses import WHOLE_CLUSTER, Pause, all_pauses
from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Report
from .._options import names_in
from .._publish.read import list_works
from .._releases.history import ProjectHistory, ReleaseHistories
from .._releases.model import Release, ReleaseHistory

_SHOWN_OF_A_RUN = ("by", "version", "commit", "message", "url", "stage", "skipped_stages")


def list_releases(call: Call, report: Report) -> None:
    cluster, names, project = call.cluster, names_in(call["only"]), call["project"]
    if cluster.registration is None:
        raise HubspokeError(f"The hub at {call.hub.server} does not know {cluster.name}. Check the name.")
    works = list_works(cluster, metadata_only=True)
    release_history = ProjectHistory(cluster, ReleaseHistories(cluster), project).release_history(works)
    releases = [one for one in release_history.releases if names is None or not names.isdisjoint(one.changed)]
    report.values["releases"] = [_described(one, is_current=one == release_history.top) for one in reversed(releases)]
    foreign = {name for name, work in works.items() if work.owning_project != project}
    pauses = [one for one in all_pauses(cluster.registration, project) if one.work not in foreign]
    events = [
        *(_event(one.started, "release", one.run.by, one.changed, one.cause, one.number) for one in releases),
        *_rollbacks(release_history, names),
        *(event for one in pauses if names is None or one.work in (WHOLE_CLUSTER, *names) for event in _of_pause(one)),
    ]
    events.sort(key=lambda one: one["at"].removesuffix("Z"))
    report.values["timeline"] = [one | {"at": _in_seconds(one["at"])} for one in reversed(events)]
    if active := [one.as_result() for one in pauses if not one.is_over]:
        report.values["pauses"] = active


def _in_seconds(moment: str) -> str:
    return re.sub(r"\.[0-9]+", "", moment)


def _event(moment: str, kind: str, by: str, works: Collection[str], reason: str, release: int = 0) -> Object:
    return {"at": moment, "event": kind, "by": by, "works": list(works), "reason": reason, "release": release}


def _rollbacks(release_history: ReleaseHistory, names: frozenset[str] | None) -> Iterator[Object]:
    for one in (*release_history.lifted, *release_history.rollbacks):
        if one.moment and (names is None or not names.isdisjoint(one.change.works)):
            yield _event(one.moment, "rollback", one.by, one.change.works, one.reason, one.change.number)


def _of_pause(pause: Pause) -> Iterator[Object]:
    yield _event(pause.since, "pause", pause.by, [pause.work], pause.reason)
    if pause.is_over:
        reason = "" if pause.resumed else "its time was over"
        yield _event(pause.resumed or pause.until, "resume", pause.resumed_by, [pause.work], reason)


def _described(release: Release, *, is_current: bool) -> Object:
    return {
        "number": release.number,
        "started": _in_seconds(release.started),
        **{name: getattr(release.run, name) for name in _SHOWN_OF_A_RUN},
        "works": list(release.changed),
        "pins": [pin._asdict() for pin in release.run.pins],
        "state": release.state.value,
        "cause": release.cause,
        "reached": str(release.reached),
        "current": is_current,
    }
