"""Bring one object in line with its manifest, for real or as a dry run that predicts the same result."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator

from .._health.rules.jobs import is_restored_job
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Change, Outcome
from .._manifest.diff import essence
from .._manifest.identity import ADOPTING_KINDS, CRD, JOB, dig
from .._manifest.references import POD_SPECS
from .._model.annotations import DELETE_DATA
from .._model.applied_work import applied_work_owners, owner_uids
from .._model.resource import ManagedResource
from .._spoke.applied_works import set_applied_work_owners
from .._spoke.objects import LiveObjects, is_custom
from .ignore_fields import with_live_values
from .recreate import delete_and_await, is_valid_if_new, require_creatable, vanished_predecessor
from .rules import crds, fallbacks, one_way
from .rules.drift import Drift, filled_keys
from .rules.dropped_fields import RESTART, Filling, fillings, with_value, without_value, would_stay_headless
from .rules.errors import is_immutability, is_lost_race, is_version_clash, overlaid, without_obstacles
from .rules.foreign_fields import with_shared_items
from .rules.managed_fields import (
    TOOLS,
    Fields,
    applied_fields,
    entries_in_own_version,
    managed_entries,
    remove_fields,
    union,
)
from .rules.manager_migration import ManagerMigration, combined
from .rules.ownership import Ownership
from .rules.recreate import adopts_pods, holds_data

_ATTEMPTS = 8
_TEMPLATE = ("spec", "template")


class Applier:
    """Create, update or recreate the object of one manifest."""

    is_dry_run = False

    def __init__(self, live: LiveObjects, ownership: Ownership, drift: Drift, resource: ManagedResource) -> None:
        self._live = live
        self._spoke = live.spoke
        self._ownership = ownership
        self._drift = drift
        self._resource = resource
        self._kind = resource.identity[:2]
        self._migrates = resource.strategy.type == "Update"
        # Fixed here, since the resource's own body feeds the stored fingerprints.
        has_ports = self._kind in POD_SPECS or self._kind == ("", "Service")
        self._desired = fallbacks.without_blank_protocols(resource.body) if has_ports else resource.body
        self._kept = ""  # why the object cannot match its manifest in full

    def write(self) -> Change:
        resource, live = self._resource, self._live
        before = current = live.whole(resource.key, resource.served)
        for attempt in range(_ATTEMPTS):
            try:
                if current is None:
                    self._inherit(vanished_predecessor(self._spoke, resource))
                    self._note(self._create())
                    return resource.change(Outcome.CREATED, "was missing").showing(None, resource.body)
                if self._stays_headless(current):
                    refusal = 'spec.clusterIP: "None" is not in the manifest, but cannot change'
                    if resource.may_recreate or not resource.work.is_restored:
                        return self._recreate(current, refusal)
                    self._desired = with_value(self._desired, ("spec", "clusterIP"), "None")
                    self._warn_of_kept(refusal)
                after = self._update(current)
                self._note(after)
                return self._compared(before or current, after)
            except ApiError as error:
                is_mended = current is not None and self._keep_one_way_fields(current, error)
                if current and is_immutability(error) and not is_mended:
                    return self._recreate(current, str(error))
                has_vanished = current is not None and error.code == 404
                if not (is_mended or is_lost_race(error) or has_vanished) or attempt == _ATTEMPTS - 1:
                    raise
            time.sleep(0.02 * attempt)
            current = live.reread(resource.key, resource.served)
        raise AssertionError("unreachable")

    def _note(self, obj: Object | None) -> None:
        self._live.note(self._resource.key, self._resource.served, obj)

    def _warn(self, text: str) -> None:
        self._live.warnings.append(f"Work {self._resource.work.bundle}, {self._resource.identity}: {text}.")

    def _warn_of_kept(self, text: str) -> None:
        self._kept = self._kept or text
        self._warn(text)

    def _keep_one_way_fields(self, live: Object, error: ApiError) -> bool:
        """Give the fields that cannot go back their live values, and tell whether that gets past the refusal.

        In a rollback that is any field. Otherwise it is only a size that has grown.
        """
        resource, desired = self._resource, self._desired
        if error.code != 422 or not any(cause.field for cause in error.causes) or self._kind in (JOB, CRD):
            return False
        if not resource.strategy.updates or (is_immutability(error) and self._can_recreate(live)):
            return False
        start = (one_way.with_live_content if resource.work.is_restored else one_way.with_live_sizes)(desired, live)

        def accepts(manifest: Object) -> bool:
            try:
                body = {**manifest, "metadata": desired["metadata"]}
                self._spoke.apply(resource.path, body, manager=resource.strategy.manager, force=True, dry_run=True)
            except ApiError as refusal:
                if refusal.code not in (400, 403, 422):
                    raise
                return False
            return True

        if start == desired or not accepts(start) or not is_valid_if_new(self._spoke, resource, desired):
            return False
        closest, kept = one_way.closest_accepted(desired, start, accepts)
        for path in kept:
            self._warn_of_kept(one_way.describe_kept(path, live))
        self._desired = closest
        return bool(kept)

    def _can_recreate(self, live: Object) -> bool:
        is_safe = self._resource.work.asks_for(DELETE_DATA) or not holds_data(
            live, self._desired, self._our_fields(live)
        )
        return self._resource.may_recreate and is_safe

    def _compared(self, before: Object, after: Object) -> Change:
        has_own_status = self._resource.served.has_status or before.get("status") == after.get("status")
        if essence(before) == essence(after) and has_own_status:
            if self._kept:
                return self._resource.change(Outcome.KEPT, self._kept)
            return self._resource.change(Outcome.UNCHANGED, "matches its manifest")
        return self._resource.change(Outcome.CONFIGURED, "differed from its manifest").showing(before, after)

    def _migration(self, live: Object) -> ManagerMigration:
        return self._drift.migration(self._resource, live)

    def _our_fields(self, live: Object) -> Fields:
        return (
            self._migration(live).our_fields
            if self._migrates
            else applied_fields(live, self._resource.strategy.manager)
        )

    def _stays_headless(self, live: Object) -> bool:
        """Tell whether a Service would wrongly stay headless. A controller's choice or a partial manifest is fine."""
        field = ("f:spec", "f:clusterIP")
        if not (self._resource.strategy.updates and would_stay_headless(self._desired, live)):
            return False
        is_ours = dig(self._our_fields(live), *field) is not None
        return is_ours or (self._migrates and self._migration(live).keepers(field) <= set(TOOLS))

    def _body(self, live: Object | None) -> Object:
        body = {**self._desired, "metadata": dict(self._desired["metadata"])}
        if owners := self._ownership.desired(self._resource.key, live):
            body["metadata"]["ownerReferences"] = [*body["metadata"].get("ownerReferences", []), *owners]
        rules = self._resource.strategy.ignore_fields
        plain = with_shared_items(body, None, None) if self._migrates else body
        if live is None:
            return with_live_values(body, body, rules) if rules else plain  # so that a bad expression shows at once
        kept = self._with_live_replicas(body, live)
        for filling in fillings(body, live, self._our_fields(live)):
            kept = with_value(kept, filling.place, filling.value)
            if filling.warning:
                self._warn(filling.warning)
        for filling in self._one_way_values(body, live):
            kept = with_value(kept, filling.place, filling.value)
            self._warn_of_kept(filling.warning)
        kept = self._sparing_others(kept, live)
        if self._migrates:
            kept = with_shared_items(kept, live, self._migration(live))
        if rules:
            is_same = self._drift.was_applied(self._resource, live)
            kept = with_live_values(
                kept, live, (one for one in rules if is_same or one.get("condition") != "OnSpokeChange")
            )
        if kept != plain:  # it repeats live values, which must not be stale
            kept["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        return kept

    def _one_way_values(self, body: Object, live: Object) -> Iterator[Filling]:
        if self._kind != CRD:
            return one_way.kept_values(body, live, self._our_fields(live), may_recreate=self._resource.may_recreate)
        if self._resource.work.is_restored:
            return crds.for_rollback(body, live)
        return crds.for_upgrade(body, live, lambda version: self._instances(live, version))

    def _instances(self, crd: Object, version: str) -> list[Object] | None:
        try:
            return self._spoke.list(f"/apis/{crd['spec']['group']}/{version}/{crd['spec']['names']['plural']}")
        except ApiError:
            return None

    def _sparing_others(self, body: Object, live: Object) -> Object:
        """Leave out what would blank a key that someone has filled, or remove a marker that protects the object."""
        for place in filled_keys(body, live, self._our_fields(live)):
            body = without_value(body, place)
        for place in self._migration(live).foreign_marks:
            if dig(body, *place) not in (None, dig(live, *place)):
                value = combined(place, body, live)
                body = with_value(body, place, value) if value else without_value(body, place)
                self._warn_of_kept(f"{'.'.join(place)} stays as someone else has set it, since it protects the object")
        return body

    def _leaves_replicas_open(self, live: Object) -> bool:
        return dig(self._resource.body, "spec", "replicas") is None or self._drift.is_autoscaled(self._resource, live)

    def _with_live_replicas(self, body: Object, live: Object) -> Object:
        """Keep the live replica count where an autoscaler sets it, or the manifest no longer does."""
        if not (self._migrates and isinstance(body.get("spec"), dict) and self._leaves_replicas_open(live)):
            return body
        spec = {key: value for key, value in body["spec"].items() if key != "replicas"}
        is_ours = dig(applied_fields(live, self._resource.strategy.manager), "f:spec", "f:replicas") is not None
        if is_ours and dig(live, "spec", "replicas") is not None:  # dropping our own field would reset it to 1
            spec["replicas"] = live["spec"]["replicas"]
        return {**body, "metadata": dict(body["metadata"]), "spec": spec}

    def _apply(self, live: Object | None) -> Object:
        """Apply the manifest, fixing it and retrying for as long as the server's errors show how."""
        while True:
            try:
                return self._send(self._body(live))
            except ApiError as error:
                mended = fallbacks.without_refused_nulls(self._desired, error)
                # Items that the object has already stay: removing them would restart its pods.
                if not (live and self._migrates) or fallbacks.without_idle_items(live, error) == live:
                    mended = fallbacks.without_idle_items(mended, error)
                for key in fallbacks.repeated_keys(error):
                    self._warn(f"{key} is listed more than once" + (", and the last wins" * key.startswith("env ")))
                if mended == self._desired:
                    raise
                self._desired = mended

    def _send(self, body: Object) -> Object:
        strategy = self._resource.strategy
        return self._spoke.apply(
            self._resource.path, body, manager=strategy.manager, force=strategy.force, dry_run=self.is_dry_run
        )

    def _replace(self, obj: Object) -> Object:
        return self._spoke.replace(
            self._resource.path, obj, manager=self._resource.strategy.manager, dry_run=self.is_dry_run
        )

    def _create(self) -> Object:
        resource = self._resource
        if resource.strategy.updates:
            try:
                return self._apply(None)
            except ApiError as error:
                if not (self._migrates and fallbacks.needs_plain_write(error)):
                    raise
        collection = resource.served.path(resource.key.namespace)
        made = self._spoke.create(
            collection, self._body(None), manager=resource.strategy.manager, dry_run=self.is_dry_run
        )
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._migrate(made)
            except ApiError as error:
                if not is_lost_race(error):  # its controller is quick to write a status
                    raise
            made = self._spoke.get(resource.path) or made
        return self._migrate(made)

    def _update(self, live: Object) -> Object:
        after = self._converge(live) if self._resource.strategy.updates else live
        owners = self._ownership.desired(self._resource.key, live)
        return (
            after if owner_uids(owners) == owner_uids(applied_work_owners(after)) else self._set_owners(after, owners)
        )

    def _set_owners(self, obj: Object, owners: list[Object]) -> Object:
        return set_applied_work_owners(self._spoke, self._resource.path, obj, owners)

    def _converge(self, live: Object) -> Object:
        live = self._migrate(live)
        try:
            after = self._apply(live)
        except ApiError as error:
            if is_version_clash(error, live):
                after = self._apply(self._store_entries(live, entries_in_own_version(live)))
            elif self._migrates and fallbacks.needs_plain_write(error):
                return self._migrate(self._rewrite(live))
            elif cleared := self._without_obstacles(error, live):
                after = self._apply(self._migrate(self._replace(cleared)))
            else:
                raise
        # The first apply to an object without managedFields is what reveals its old fields.
        migrated = self._migrate(after)
        return after if migrated is after else self._apply(migrated)

    def _without_obstacles(self, error: ApiError, live: Object) -> Object | None:
        return without_obstacles(error, live, self._desired) if self._resource.strategy.force else None

    def _rewrite(self, live: Object) -> Object:
        """Do in one plain write what the field manager migration and an apply would."""
        if not managed_entries(live):  # only an apply makes a server begin to track fields
            name = {"name": self._resource.key.name}
            live = self._send({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": name})
        body, base = self._body(live), copy.deepcopy(live)
        remove_fields(base, self._our_fields(live), self._migration(live).other_fields, body)
        rewritten = overlaid(base, body)
        try:
            return self._replace(rewritten)
        except ApiError as error:
            if cleared := self._without_obstacles(error, rewritten):
                return self._replace(cleared)
            raise

    def _migrate(self, live: Object) -> Object:
        migration = self._migration(live)
        return self._store_entries(live, migration.entries()) if self._migrates and migration.fields else live

    def _store_entries(self, live: Object, entries: list[Object]) -> Object:
        metadata = {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries}
        return self._spoke.merge_patch(
            self._resource.path, {"metadata": metadata}, manager=self._resource.strategy.manager
        )

    def _recreate(self, live: Object, refusal: str) -> Change:
        resource = self._resource
        if is_restored_job(resource):
            self._delete(live, orphans=False)
            return resource.change(Outcome.DELETED, "a later release made it; this one's has run").showing(live, None)
        if not resource.may_recreate:
            raise HubspokeError(f"{refusal}. To delete the object and create it again, set `recreate` on the work")
        deletes_data = resource.work.asks_for(DELETE_DATA)
        if holds_data(live, self._desired, self._our_fields(live)) and not deletes_data:
            raise HubspokeError(f"{refusal}. It holds data, so `recreate` replaces it only with `delete_data`")
        self._inherit(live)
        require_creatable(self._spoke, resource, self._body(None))
        keeps_pods, keeps_dependents = adopts_pods(live, self._desired), is_custom(resource.key) and not deletes_data
        if self._kind in ADOPTING_KINDS and not keeps_pods:
            self._warn("its new selector does not match its pods, so `recreate` replaces them all at once")
        if keeps_dependents:
            self._warn("`recreate` leaves the objects that it owned, for its operator to adopt")
        change = resource.change(Outcome.CONFIGURED, "recreated, for an immutable field")
        change.is_recreated, change.replaces_pods = True, self._kind in ADOPTING_KINDS and not keeps_pods
        change.showing(live, self._as_recreated(live))
        self._make_anew(live, orphans=keeps_pods or keeps_dependents)
        return change

    def _as_recreated(self, live: Object) -> Object:
        """Approximate the new object, which no dry run returns while the old one exists."""
        after = overlaid(essence(live), self._resource.body)
        if self._kind not in ADOPTING_KINDS:
            return dict(after)
        # A field that leaves the pod template restarts the pods, and an overlay alone would keep it.
        rest, set_fields = copy.deepcopy(live), union([self._our_fields(live), self._migration(live).other_fields])
        remove_fields(rest, set_fields, {}, self._desired)
        return dict(with_value(after, _TEMPLATE, dig(overlaid(rest, self._desired), *_TEMPLATE)))

    def _inherit(self, predecessor: Object) -> None:
        """Carry over a recreated workload's replicas and last restart, or it would scale down or restart its pods."""
        if self._kind not in ADOPTING_KINDS or not predecessor:
            return
        replicas, restart = dig(predecessor, "spec", "replicas"), dig(predecessor, *RESTART)
        if (
            replicas is not None
            and self._resource.identity.kind != "DaemonSet"
            and self._leaves_replicas_open(predecessor)
        ):
            self._desired = with_value(self._desired, ("spec", "replicas"), replicas)
        if restart and not dig(self._desired, *RESTART):
            self._desired = with_value(self._desired, RESTART, restart)

    def _make_anew(self, live: Object, *, orphans: bool) -> None:
        marks: Object = {}
        for place in self._migration(live).foreign_marks:
            marks = with_value(marks, place, dig(live, *place))
        self._delete(live, orphans=orphans)
        self._note(self._create())
        if marks:  # under another field manager, or our next apply would remove them
            self._note(self._spoke.merge_patch(self._resource.path, marks, manager="hubspoke"))

    def _delete(self, live: Object, *, orphans: bool) -> None:
        delete_and_await(self._spoke, self._resource, live, orphans=orphans)
        self._note(None)


class Predictor(Applier):
    """Predict by dry runs what `Applier` would do."""

    is_dry_run = True

    def _converge(self, live: Object) -> Object:
        """Predict an update.

        Dry runs cannot be chained, so the field manager migration is simulated and then checked.
        """
        migration = self._migration(live)
        try:
            applied = self._apply(live)
        except ApiError as error:
            may_pass_once_migrated = error.code == 422 and migration.fields
            if self._migrates and (may_pass_once_migrated or fallbacks.needs_plain_write(error)):
                return self._rewrite(live)
            if is_version_clash(error, live) or self._without_obstacles(error, live):
                return self._rewrite(live)
            raise
        doomed = union([migration.fields, *self._migration(applied).edits]) if self._migrates else {}
        if not doomed:
            return applied
        owned = union([migration.other_fields, applied_fields(applied, self._resource.strategy.manager)])
        if not managed_entries(live):
            owned = union([owned, self._migration(applied).other_fields])
        remove_fields(applied, doomed, owned)
        return self._replace(applied)

    def _migrate(self, live: Object) -> Object:
        return live

    def _set_owners(self, obj: Object, owners: list[Object]) -> Object:
        return obj

    def _note(self, obj: Object | None) -> None:
        """Do nothing, since a dry run leaves the spoke as it was."""

    def _make_anew(self, live: Object, *, orphans: bool) -> None:
        """Do nothing, since the creation has been dry-run already and no more can be tried."""

    def _delete(self, live: Object, *, orphans: bool) -> None:
        """Do nothing, since no later step of a dry run depends on the deletion."""
