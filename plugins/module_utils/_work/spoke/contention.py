"""Find the dropped workloads whose pods keep those of their successors from starting."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..._kube.errors import ApiError
from ..._kube.resources import PODS, Object
from ..._manifest.identity import ObjectKey, text_at
from ..model.entry import Entry
from ..rules.claims import WORKLOADS, names_used
from ..rules.contention import host_ports, is_exclusive, is_unscheduled, repels
from ..rules.health_causes import is_pod_of
from .claims import CLAIM_RESOURCE
from .examining import EVENTS
from .objects import LiveObjects


def in_the_way(live: LiveObjects, dropped: Iterable[ObjectKey], applied: Sequence[Entry]) -> list[ObjectKey]:
    """Return the dropped workloads that hold what a pending pod of an applied one needs."""
    olds = [key for key in dropped if key[:2] in WORKLOADS]
    news = [entry.key for entry in applied if entry.key[:2] in WORKLOADS]
    return [old for old in olds if any(_blocks(live, old, new) for new in news)]


def _blocks(live: LiveObjects, old_key: ObjectKey, new_key: ObjectKey) -> bool:
    with suppress(ApiError):  # without evidence, the old one runs on
        if not ((old := live.whole(old_key)) and (new := live.whole(new_key))):
            return False
        namespace, is_near = new_key.namespace, old_key.namespace == new_key.namespace
        shared = names_used(old, "PersistentVolumeClaim") & names_used(new, "PersistentVolumeClaim")
        shares_claim = is_near and any(
            is_exclusive(live.spoke.get(CLAIM_RESOURCE.path(namespace, name))) for name in shared
        )
        if shares_claim or host_ports(old) & host_ports(new) or (is_near and (repels(old, new) or repels(new, old))):
            pods = [pod for pod in live.spoke.list(PODS.path(namespace)) if is_pod_of(new, pod)]
            return any(is_unscheduled(pod) or (shares_claim and _cannot_attach(live, pod)) for pod in pods)
    return False


def _cannot_attach(live: LiveObjects, pod: Object) -> bool:
    metadata = pod["metadata"]
    fields = f"reason=FailedAttachVolume,involvedObject.uid={metadata['uid']}"
    is_pending = text_at(pod, "status", "phase") == "Pending"
    return is_pending and bool(live.spoke.list(EVENTS.path(metadata["namespace"]), field_selector=fields))
