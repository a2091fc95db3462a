"""Recognise the markers that protect an object from deletion or eviction. Drift repair never removes one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._kube.resources import Object
from ..._manifest.argo import NO_DELETE, NO_PRUNE
from ..._manifest.identity import GroupKind, dig, text_at
from .fields import Place

_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
# By the part of the key after its slash, since many tools use the same words under their own prefix.
_PROTECTING_VALUES = {
    "resource-policy": ("keep",),
    "prune": ("disabled", "false"),
    "delete-strategy": ("orphan",),
    "deletion-policy": ("abandon", "orphan", "retain"),
    "safe-to-evict": ("false",),
    "on-remove": ("keep",),
}
_PROTECTING_NAME = re.compile(r"protect|(do-?not|prevent|no)[-_]?(delet|destroy|disrupt|evict|prune)|^(keep|retain)$")
_OFF = ("false", "no", "off", "disabled", "none")
_RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")
_RETAINING: dict[GroupKind, tuple[Place, ...]] = {
    ("", "PersistentVolume"): (("spec", "persistentVolumeReclaimPolicy"),),
    ("apps", "StatefulSet"): ((*_RETENTION, "whenDeleted"), (*_RETENTION, "whenScaled")),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"): (("spec", "deletionPolicy"),),
}


def marks_on(obj: Object) -> Iterator[Place]:
    """Find the labels and annotations that protect an object."""
    for holder in ("labels", "annotations"):
        for key, value in (dig(obj, "metadata", holder) or {}).items():
            if _protects(key, str(value)):
                yield "metadata", holder, key


def retaining_fields(kind: GroupKind, obj: Object) -> list[Place]:
    """Find the policies that say Retain. If only the object's metadata was read, each of them may."""
    return [place for place in _RETAINING.get(kind, ()) if "spec" not in obj or dig(obj, *place) == "Retain"]


def combined(place: Place, body: Object, live: Object) -> str | None:
    """Return what to send for a marker that someone else has set on the live object, or None to send nothing."""
    if place[-1] != _SYNC_OPTIONS:
        return None
    wanted, found = _options(text_at(body, *place)), _options(text_at(live, *place))
    return ",".join(sorted(wanted | found)) if (wanted - found) & (NO_PRUNE | NO_DELETE) else None


def _protects(key: str, value: str) -> bool:
    if key == _SYNC_OPTIONS:
        return bool(_options(value) & (NO_PRUNE | NO_DELETE))
    name, value = key.rpartition("/")[2].lower(), value.strip().lower()
    if name in _PROTECTING_VALUES:
        return value in _PROTECTING_VALUES[name]
    return value not in _OFF and _PROTECTING_NAME.search(name) is not None


def _options(text: str) -> set[str]:
    return {one.strip() for one in text.split(",")} - {""}
