"""Detect drift: tell from metadata alone whether an object needs a write."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..._health.rules.jobs import JobHistory
from ..._kube.resources import Object
from ..._manifest.identity import ADOPTING_KINDS, SECRET, dig, group_kind
from ..._model.applied_work import AppliedWork
from ..._model.resource import ManagedResource
from ..._model.work import Work
from .managed_fields import (
    Fields,
    Named,
    Place,
    applied_entry,
    applied_fields,
    fields_of,
    is_applied_by,
    managed_entries,
    tokens_of,
)
from .manager_migration import ManagerMigration
from .ownership import Ownership


def generation_mark(work: Work, distance: int = 0) -> str:
    return work.mark(work.generation + distance)


def has_applied(applied_work: AppliedWork, work: Work) -> bool:
    """Tell whether the content of the work's current generation has been applied in full."""
    return applied_work.last_applied.applied in (generation_mark(work), generation_mark(work, -work.has_moved_values))


def _contents(resource: ManagedResource) -> list[str]:
    """Return what stands for a manifest in its fingerprints: first the form to store, then one that 0.2.0 has stored.

    Other teams can read both a work's uid and its fingerprints, so a Secret's also cover the key of its values.
    """
    key = resource.work.values_key if resource.identity[:2] == SECRET else ""
    return [resource.content + key, resource.content] if key else [resource.content]


def _content_marks(resource: ManagedResource, obj: Object) -> list[str]:
    return [resource.work.mark(content, obj["metadata"]["uid"]) for content in _contents(resource)]


def _content_fields(resource: ManagedResource, obj: Object) -> Fields:
    """Return our fields without the owner references, which change as other works come and go."""
    fields = dict(applied_fields(obj, resource.strategy.manager))
    fields["f:metadata"] = {key: one for key, one in fields.get("f:metadata", {}).items() if key != "f:ownerReferences"}
    return with_blank_keys(fields, resource.body, obj, resource.strategy.manager)


def fingerprint(resource: ManagedResource, obj: Object, *, autoscaled: bool) -> str:
    """Hash a manifest with the object's metadata, so that drift changes the result.

    Whoever changes or removes a field of ours takes it out of our managedFields entry. Status writes do not.
    """
    return _fingerprints(resource, obj, autoscaled=autoscaled)[0]


def _fingerprints(resource: ManagedResource, obj: Object, *, autoscaled: bool) -> list[str]:
    metadata = obj["metadata"]
    fields, generation = _content_fields(resource, obj), metadata.get("generation")
    has_no_count = resource.key.group == "apps" and dig(resource.manifest, "spec", "replicas") is None
    if autoscaled or has_no_count:  # scaling is no drift
        fields["f:spec"] = {key: one for key, one in fields.get("f:spec", {}).items() if key != "f:replicas"}
        generation = None
    applied_at = applied_entry(obj, resource.strategy.manager).get("time")
    strategy, live = repr(resource.strategy), [metadata["uid"], generation, fields, applied_at]
    return [resource.work.mark([content, strategy, autoscaled], live) for content in _contents(resource)]


def _pod_edits(resource: ManagedResource, migration: ManagerMigration) -> list[Fields] | None:
    return (
        migration.pod_edits if resource.identity[:2] in ADOPTING_KINDS and resource.strategy.type == "Update" else None
    )


def _with_pod_edits(resource: ManagedResource, plain: str, pod_edits: list[Fields] | None) -> str:
    """Extend a workload's fingerprint with the manual edits that it may keep until its next write.

    The first release stored plain ones, and left such edits. Undoing them would make an upgrade restart pods.
    """
    return plain if pod_edits is None else resource.work.mark(plain, pod_edits)


class Drift:
    """This detects drift by comparing objects with the fingerprints that were stored when they were last applied."""

    def __init__(
        self,
        applied_works: Iterable[AppliedWork],
        jobs: JobHistory,
        has_autoscaler: Callable[[ManagedResource, Object], bool],
        managers: Named = None,
    ) -> None:
        self._remembered = {mark for applied_work in applied_works for mark in applied_work.last_applied.fingerprints}
        self._matched: dict[ManagedResource, tuple[Object, str]] = {}
        self._has_autoscaler = has_autoscaler
        self.jobs = jobs
        self.managers = managers

    def migration(self, resource: ManagedResource, obj: Object) -> ManagerMigration:
        return ManagerMigration(
            obj, resource.identity, self.managers, succeeds_helm=bool(resource.render and resource.render.succeeds_helm)
        )

    def needs_write(self, resource: ManagedResource, obj: Object | None, ownership: Ownership) -> bool:
        """Tell whether the object of a writable manifest must be created or updated."""
        if obj is None:
            return not self.jobs.has_run(resource)
        if ownership.changes(resource, obj):
            return True
        if not resource.strategy.updates:
            return False
        pod_edits = None
        if resource.strategy.type == "Update":
            migration = self.migration(resource, obj)
            pod_edits = _pod_edits(resource, migration)
            if migration.edits != (pod_edits or []):
                return True
        for autoscaled in (False, True):
            plain = _fingerprints(resource, obj, autoscaled=autoscaled)
            extended = _with_pod_edits(resource, plain[0], pod_edits)
            if not self._remembered.isdisjoint((*plain, extended)):
                if not autoscaled:
                    self._matched[resource] = obj, extended
                return autoscaled and not self.is_autoscaled(resource, obj)
        return True

    def is_autoscaled(self, resource: ManagedResource, obj: Object) -> bool:
        return (
            resource.strategy.type == "Update"
            and dig(resource.body, "spec", "replicas") is not None
            and self._has_autoscaler(resource, obj)
        )

    def was_applied(self, resource: ManagedResource, obj: Object) -> bool:
        """Tell whether this exact content has been applied to this object. That is stored only with ignoreFields."""
        return not self._remembered.isdisjoint(_content_marks(resource, obj))

    def marks(self, resource: ManagedResource, settled: Object, latest: Object) -> list[str]:
        """Return the fingerprints to store for an object that matched its manifest when it was `settled`."""
        if not resource.strategy.updates:
            return []
        obj, plain = self._matched.get(resource, (None, ""))
        if obj is None or obj is not latest:
            # Another work may have written since. That is no drift unless it took one of our fields.
            obj = latest if _content_fields(resource, latest) == _content_fields(resource, settled) else settled
            pod_edits = _pod_edits(resource, self.migration(resource, obj))
            plain = _with_pod_edits(resource, fingerprint(resource, obj, autoscaled=False), pod_edits)
            if plain not in self._remembered and self.is_autoscaled(resource, obj):
                plain = _with_pod_edits(resource, fingerprint(resource, obj, autoscaled=True), pod_edits)
        return [plain, _content_marks(resource, obj)[0]] if resource.strategy.ignore_fields else [plain]


# Handle keys that a Secret or ConfigMap leaves blank for an operator to fill.


_DATA_MAPS = {SECRET: ("data",), ("", "ConfigMap"): ("data", "binaryData")}


def blank_keys(body: Object) -> list[Place]:
    """List the keys to which a manifest gives no value."""
    maps = ((name, body.get(name)) for name in _DATA_MAPS.get(group_kind(body), ()))
    return [(name, key) for name, data in maps if isinstance(data, dict) for key in data if data[key] in ("", None)]


def filled_keys(body: Object, live: Object, ours: Fields) -> list[Place]:
    """List the blank keys whose live value is someone else's. A value of an earlier manifest is blanked as asked."""

    def is_ours(place: Place) -> bool:
        # What is applied as stringData lands in data, and leaves that key's owner as it was.
        is_overwritten = any(
            dig(fields_of(entry), "f:stringData", f"f:{place[1]}") is not None for entry in managed_entries(live)
        )
        return dig(ours, *tokens_of(place)) is not None and not is_overwritten

    return [place for place in blank_keys(body) if dig(live, *place) and not is_ours(place)]


def with_blank_keys(ours: Fields, body: Object, obj: Object, manager: str) -> Fields:
    """Add to our fields the blank keys that others have taken, so that filling one is no drift."""
    for place in blank_keys(body):
        holder, key = tokens_of(place)
        others = (entry for entry in managed_entries(obj) if not is_applied_by(entry, manager))
        if any(dig(fields_of(entry), holder, key) is not None for entry in others):
            ours = {**ours, holder: {**ours.get(holder, {}), key: {}}}
    return ours
