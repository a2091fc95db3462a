"""List a project's releases on one cluster, from the hub alone."""

from __future__ import annotations

import re

from .._call import Call
from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Report
from .._options import names_in
from .._publish.read import list_works
from .._releases.history import ProjectHistory, ReleaseHistories
from .._releases.model import Release

_SHOWN_OF_A_RUN = ("by", "version", "commit", "message", "url", "stage", "skipped_stages")


def list_releases(call: Call, report: Report) -> None:
    cluster, names = call.cluster, names_in(call["only"])
    if cluster.registration is None:
        raise HubspokeError(f"The hub at {call.hub.server} does not know {cluster.name}. Check the name.")
    release_history = ProjectHistory(cluster, ReleaseHistories(cluster), call["project"]).release_history(
        list_works(cluster, metadata_only=True)
    )
    releases = (one for one in reversed(release_history.releases) if names is None or not names.isdisjoint(one.changed))
    report.values["releases"] = [_described(one, is_current=one == release_history.top) for one in releases]
    if cluster.pauses:
        report.values["pauses"] = [pause._asdict() for pause in cluster.pauses]


def _described(release: Release, *, is_current: bool) -> Object:
    return {
        "number": release.number,
        "started": re.sub(r"\.[0-9]+", "", release.started),
        **{name: getattr(release.run, name) for name in _SHOWN_OF_A_RUN},
        "works": list(release.changed),
        "state": release.state.value,
        "reached": str(release.reached),
        "current": is_current,
    }
