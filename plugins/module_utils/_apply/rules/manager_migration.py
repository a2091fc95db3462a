"""Migrate the fields of people and earlier deployers to our field manager, so that an apply can undo them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._kube.resources import Object
from ..._manifest.argo import NO_DELETE, NO_PRUNE
from ..._manifest.builtin import is_built_in
from ..._manifest.identity import JOB, NAMESPACE, SECRET, GroupKind, Identity, dig, text_at
from ..._model.chart import HELM_RELEASE
from ..._model.work import DEFAULT_MANAGER
from .managed_fields import (
    TOOLS,
    Fields,
    Named,
    Place,
    Role,
    Tokens,
    applied_entry,
    applied_fields,
    difference,
    fields_of,
    is_applied_by,
    managed_entries,
    role_of,
    split,
    tokens_of,
    union,
)

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
NEVER_MIGRATED: list[Tokens] = [
    ("f:status",),
    ("f:metadata", "f:finalizers"),
    ("f:metadata", "f:ownerReferences"),
    ("f:metadata", "f:annotations", "f:deployment.kubernetes.io/revision"),
    ("f:spec", "f:replicas"),  # a manifest that sets it takes it by force
    ("f:spec", "f:template", "f:metadata", "f:annotations", f"f:{RESTARTED_AT}"),
]
_EVERYTHING: list[Tokens] = [("*",)]
# Objects that many share, other people's data, and what a server allocated and would refuse to lose.
_NEVER_MIGRATED_OF: dict[GroupKind, list[Tokens]] = {
    NAMESPACE: _EVERYTHING,
    SECRET: [("f:data",), ("f:stringData",), ("f:type",), ("f:immutable",)],
    JOB: [("f:spec", "f:selector"), ("f:spec", "f:template", "f:metadata", "f:labels")],
    ("", "ConfigMap"): [("f:immutable",)],
    ("", "Pod"): [("f:spec",)],
    ("", "PersistentVolume"): [("f:spec", "f:claimRef")],
    ("", "PersistentVolumeClaim"): [("f:spec", "f:volumeName"), ("f:spec", "f:storageClassName")],
    ("", "Service"): [("f:spec", "f:clusterIP"), ("f:spec", "f:clusterIPs")],
    ("", "ServiceAccount"): [("f:secrets",), ("f:imagePullSecrets",)],
}
_HELMS_MARK = ("f:metadata", "f:annotations", f"f:{HELM_RELEASE}")
_EKS_ACCESS = Identity("", "ConfigMap", "kube-system", "aws-auth")


def spared_paths(identity: Identity, obj: Object) -> list[Tokens]:
    if is_built_in(identity, obj) or identity == _EKS_ACCESS:
        return _EVERYTHING
    return NEVER_MIGRATED + _NEVER_MIGRATED_OF.get(identity[:2], [])


class ManagerMigration:
    """This computes the field manager migration for the managedFields of one object."""

    def __init__(self, obj: Object, identity: Identity, named: Named, *, succeeds_helm: bool = False) -> None:
        self._succeeds_helm = succeeds_helm
        self._obj = obj
        self._identity = identity
        self._named = named
        self._ours = applied_fields(obj, DEFAULT_MANAGER)
        self._taken: list[tuple[Role, Fields]] = []
        self._others: list[Object] = []  # the entries of other managers, less what is taken
        for entry in managed_entries(obj):
            if not is_applied_by(entry, DEFAULT_MANAGER):
                self._share_out(entry)

    def _share_out(self, entry: Object) -> None:
        # A klusterlet's write, or our own plain one.
        is_our_update = entry["manager"] == DEFAULT_MANAGER
        role = Role.EDITOR if is_our_update else role_of(entry["manager"], self._named)
        # Helm writes under its program's name, whatever that is. Its Secrets are the chart's, not other people's data.
        is_helm = self._succeeds_helm and dig(fields_of(entry), *_HELMS_MARK) is not None
        role = Role.DEPLOYER if is_helm and role is Role.UNKNOWN else role
        spared = NEVER_MIGRATED if is_helm and self._identity[:2] == SECRET else spared_paths(self._identity, self._obj)
        if role not in TOOLS or entry.get("subresource"):
            self._others.append(entry)
            return
        if not is_our_update:
            spared = [*spared, *map(tokens_of, self._marks_of(role))]
        taken, left = split(fields_of(entry), spared)
        if is_helm and "f:stringData" in taken:  # what is applied as stringData lands in data, with no owner
            taken = union(
                [{key: one for key, one in taken.items() if key != "f:stringData"}, {"f:data": taken["f:stringData"]}]
            )
        if role is Role.DEPLOYER and self._ours:
            # After adoption it gives up only what we set too, which would otherwise outlive our manifest.
            its_own = difference(taken, self._ours)
            taken, left = difference(taken, its_own), union([left, its_own])
        if taken:
            self._taken.append((role, taken))
        if left:
            self._others.append({**entry, "fieldsV1": left})

    def _marks_of(self, role: Role) -> list[Place]:
        """List the protection markers that a manager in this role keeps. One that we set too goes with our manifest."""
        # Retain is also the default, which whoever created the object owns without having chosen it.
        is_chosen = self._ours and role is not Role.DEPLOYER
        marks = [*marks_on(self._obj), *(retaining_fields(self._identity[:2], self._obj) if is_chosen else ())]
        return [place for place in marks if dig(self._ours, *tokens_of(place)) is None]

    @property
    def foreign_marks(self) -> list[Place]:
        """List the protection markers that someone else has set since we applied the object."""
        return [
            place
            for entry in (self._others if self._ours else ())
            for place in self._marks_of(role_of(entry["manager"], self._named))
            if dig(fields_of(entry), *tokens_of(place)) is not None
        ]

    @property
    def fields(self) -> Fields:
        return union(fields for _, fields in self._taken)

    @property
    def our_fields(self) -> Fields:
        """Return the fields that we own after the migration."""
        return union([self._ours, self.fields])

    @property
    def other_fields(self) -> Fields:
        """Return the fields that others own after the migration, plus `metadata` and `spec`, which always stay."""
        return union([{"f:metadata": {}, "f:spec": {}}, *map(fields_of, self._others)])

    @property
    def edits(self) -> list[Fields]:
        """Return the fields that people have changed."""
        return [fields for role, fields in self._taken if role is not Role.DEPLOYER]

    @property
    def pod_edits(self) -> list[Fields]:
        """Return the manual edits that the first release left, and whose undoing restarts pods."""
        return [one for role, one in self._taken if role is Role.CONSOLE and dig(one, "f:spec", "f:template")]

    def keepers(self, path: Tokens) -> set[Role]:
        """Return the roles of the other managers that own a field after the migration."""
        if not managed_entries(self._obj):  # a server tracks no object that was created empty
            return {Role.EDITOR} if split({path[0]: {}}, spared_paths(self._identity, self._obj))[1] else set()
        holders = (entry for entry in self._others if dig(fields_of(entry), *path) is not None)
        return {role_of(entry["manager"], self._named) for entry in holders}

    def entries(self) -> list[Object]:
        blank = {"manager": DEFAULT_MANAGER, "operation": "Apply", "fieldsType": "FieldsV1"}
        ours = {**blank, "apiVersion": self._obj["apiVersion"], **applied_entry(self._obj, DEFAULT_MANAGER)}
        return [{**ours, "fieldsV1": self.our_fields}, *self._others]


# Recognise the markers that protect an object from deletion or eviction. Drift repair never removes one.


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
    desired, found = _options(text_at(body, *place)), _options(text_at(live, *place))
    return ",".join(sorted(desired | found)) if (desired - found) & (NO_PRUNE | NO_DELETE) else None


def _protects(key: str, value: str) -> bool:
    if key == _SYNC_OPTIONS:
        return bool(_options(value) & (NO_PRUNE | NO_DELETE))
    name, value = key.rpartition("/")[2].lower(), value.strip().lower()
    if name in _PROTECTING_VALUES:
        return value in _PROTECTING_VALUES[name]
    return value not in _OFF and _PROTECTING_NAME.search(name) is not None


def _options(text: str) -> set[str]:
    return {one.strip() for one in text.split(",")} - {""}
