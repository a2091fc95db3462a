"""Delete the pods that block a StatefulSet's rollout, as Kubernetes' manual tells an administrator to."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ..._kube.errors import ApiError
from ..._kube.resources import PODS, Object
from ..._manifest.changes import Report
from ..._manifest.identity import dig
from ..model.entry import Entry
from ..rules.recreation import STATEFUL_SET
from ..rules.stuck_pods import is_observed, may_be_stuck, stuck_pods
from .objects import LiveObjects
from .writes import Writes

_CONTROLLER_SECONDS = 5


def replace_stuck_pods(entries: Iterable[Entry], live: LiveObjects, writes: Writes, report: Report) -> None:
    """Delete the stuck pods of the StatefulSets among these resources, whose objects match their manifests."""
    deadline = time.monotonic() + _CONTROLLER_SECONDS
    for entry in entries:
        obj = live.get(entry.key) if entry.identity[:2] == STATEFUL_SET and entry.strategy.updates else None
        if not (obj and may_be_stuck(obj)):
            continue
        subject = f"Work {entry.work.bundle}, {entry.identity}"
        try:
            for pod in _stuck_pods_of(entry, obj, live, deadline if writes.happen else 0):
                name, version = pod["metadata"]["name"], pod["metadata"]["resourceVersion"]
                # With its version, so that a pod which has just become ready stays.
                writes.make(live.spoke.delete, PODS.path(entry.key.namespace, name), resource_version=version)
                report.changed = True
                report.warn(f"{subject}: pod {name} is deleted, as it is outdated, unready and blocks the rollout.")
        except ApiError as error:
            if error.code == 409:  # the iteration starts over
                raise
            report.warn(f"{subject}: if an outdated pod never gets ready, delete it by hand. This run cannot: {error}")


def _stuck_pods_of(entry: Entry, stateful_set: Object, live: LiveObjects, deadline: float) -> list[Object]:
    """Return a StatefulSet's stuck pods, after waiting for its controller to say which revision is wanted."""
    while not is_observed(stateful_set) and time.monotonic() < deadline:
        time.sleep(0.1)
        stateful_set = live.spoke.get(entry.path) or stateful_set
    if not (is_observed(stateful_set) and may_be_stuck(stateful_set)):
        return []
    labels = dig(stateful_set, "spec", "selector", "matchLabels") or {}
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    try:
        return stuck_pods(stateful_set, live.spoke.list(PODS.path(entry.key.namespace), label_selector=selector))
    except ApiError:
        if entry.work.is_restored:
            raise
        return []  # without its pods, this looks like any rollout that is under way
