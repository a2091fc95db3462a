"""Bring one object in line with its manifest, for real or as a dry run that predicts the same result."""

from __future__ import annotations

import copy
import time
from collections.abc import Iterator

from ..._kube.errors import ApiError, HubspokeError
from ..._kube.resources import Object
from ..._manifest.changes import Change, Outcome
from ..._manifest.diff import essence
from ..._manifest.identity import ADOPTING_KINDS, CRD, JOB, dig
from ..._manifest.references import POD_SPECS
from ..model.annotations import DELETE_DATA
from ..model.entry import Entry
from ..model.record import owner_uids, record_owners
from ..rules import crd_schemas, leniency, one_way
from ..rules.blanks import filled_keys
from ..rules.drift import Drift
from ..rules.dropped_fields import RESTART, Filling, fillings, with_value, without_value, would_stay_headless
from ..rules.fields import Fields, applied_fields, entries_in_own_version, managed_entries, remove_fields, union
from ..rules.ignore_fields import with_live_values
from ..rules.jobs import is_restored_job
from ..rules.managers import TOOLS
from ..rules.ownership import Ownership
from ..rules.protection import combined
from ..rules.recreation import adopts_pods, holds_data
from ..rules.refusals import is_immutability, is_lost_race, is_version_clash, overlaid, without_obstacles
from ..rules.shared_lists import with_shared_items
from ..rules.takeover import Takeover
from .objects import LiveObjects, is_custom
from .records import set_record_owners
from .recreating import delete_and_await, is_valid_if_new, require_creatable, vanished_predecessor

_ATTEMPTS = 8


class Applier:
    """Create, update or recreate the object of one manifest."""

    is_dry_run = False

    def __init__(self, live: LiveObjects, ownership: Ownership, drift: Drift, entry: Entry) -> None:
        self._live = live
        self._spoke = live.spoke
        self._ownership = ownership
        self._drift = drift
        self._entry = entry
        self._kind = entry.identity[:2]
        self._folds = entry.strategy.type == "Update"
        # Fixed here, since the resource's own body feeds the stored fingerprints.
        has_ports = self._kind in POD_SPECS or self._kind == ("", "Service")
        self._wanted = leniency.without_blank_protocols(entry.body) if has_ports else entry.body
        self._kept = ""  # why the object cannot match its manifest in full

    def write(self) -> Change:
        entry, live = self._entry, self._live
        before = current = live.whole(entry.key, entry.served)
        for attempt in range(_ATTEMPTS):
            try:
                if current is None:
                    self._inherit(vanished_predecessor(self._spoke, entry))
                    self._note(self._create())
                    return entry.change(Outcome.CREATED, "was missing").showing(None, entry.body)
                if self._stays_headless(current):
                    refusal = 'spec.clusterIP: "None" is not in the manifest, but cannot change'
                    if entry.may_recreate or not entry.work.is_restored:
                        return self._recreate(current, refusal)
                    self._wanted = with_value(self._wanted, ("spec", "clusterIP"), "None")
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
            current = live.reread(entry.key, entry.served)
        raise AssertionError("unreachable")

    def _note(self, obj: Object | None) -> None:
        self._live.note(self._entry.key, self._entry.served, obj)

    def _warn(self, text: str) -> None:
        self._live.warnings.append(f"Work {self._entry.work.bundle}, {self._entry.identity}: {text}.")

    def _warn_of_kept(self, text: str) -> None:
        self._kept = self._kept or text
        self._warn(text)

    def _keep_one_way_fields(self, live: Object, error: ApiError) -> bool:
        """Give the fields that cannot go back their live values, and tell whether that gets past the refusal.

        In a rollback that is any field. Otherwise it is only a size that has grown.
        """
        entry, wanted = self._entry, self._wanted
        if error.code != 422 or not any(cause.field for cause in error.causes) or self._kind in (JOB, CRD):
            return False
        if not entry.strategy.updates or (is_immutability(error) and self._can_recreate(live)):
            return False
        start = (one_way.with_live_content if entry.work.is_restored else one_way.with_live_sizes)(wanted, live)

        def accepts(manifest: Object) -> bool:
            try:
                body = {**manifest, "metadata": wanted["metadata"]}
                self._spoke.apply(entry.path, body, manager=entry.strategy.manager, force=True, dry_run=True)
            except ApiError as refusal:
                if refusal.code not in (400, 403, 422):
                    raise
                return False
            return True

        if start == wanted or not accepts(start) or not is_valid_if_new(self._spoke, entry, wanted):
            return False
        closest, kept = one_way.closest_accepted(wanted, start, accepts)
        for path in kept:
            self._warn_of_kept(one_way.describe_kept(path, live))
        self._wanted = closest
        return bool(kept)

    def _can_recreate(self, live: Object) -> bool:
        is_safe = self._entry.work.asks_for(DELETE_DATA) or not holds_data(live, self._wanted, self._our_fields(live))
        return self._entry.may_recreate and is_safe

    def _compared(self, before: Object, after: Object) -> Change:
        has_own_status = self._entry.served.has_status or before.get("status") == after.get("status")
        if essence(before) == essence(after) and has_own_status:
            if self._kept:
                return self._entry.change(Outcome.KEPT, self._kept)
            return self._entry.change(Outcome.UNCHANGED, "matches its manifest")
        return self._entry.change(Outcome.CONFIGURED, "differed from its manifest").showing(before, after)

    def _takeover(self, live: Object) -> Takeover:
        return self._drift.takeover(self._entry, live)

    def _our_fields(self, live: Object) -> Fields:
        return self._takeover(live).our_fields if self._folds else applied_fields(live, self._entry.strategy.manager)

    def _stays_headless(self, live: Object) -> bool:
        """Tell whether a Service would wrongly stay headless. A controller's choice or a partial manifest is fine."""
        field = ("f:spec", "f:clusterIP")
        if not (self._entry.strategy.updates and would_stay_headless(self._wanted, live)):
            return False
        is_ours = dig(self._our_fields(live), *field) is not None
        return is_ours or (self._folds and self._takeover(live).keepers(field) <= set(TOOLS))

    def _body(self, live: Object | None) -> Object:
        body = {**self._wanted, "metadata": dict(self._wanted["metadata"])}
        if owners := self._ownership.wanted(self._entry.key, live):
            body["metadata"]["ownerReferences"] = [*body["metadata"].get("ownerReferences", []), *owners]
        rules = self._entry.strategy.ignore_fields
        plain = with_shared_items(body, None, None) if self._folds else body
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
        if self._folds:
            kept = with_shared_items(kept, live, self._takeover(live))
        if rules:
            is_same = self._drift.was_applied(self._entry, live)
            kept = with_live_values(
                kept, live, (one for one in rules if is_same or one.get("condition") != "OnSpokeChange")
            )
        if kept != plain:  # it repeats live values, which must not be stale
            kept["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
        return kept

    def _one_way_values(self, body: Object, live: Object) -> Iterator[Filling]:
        if self._kind != CRD:
            return one_way.kept_values(body, live, self._our_fields(live), may_recreate=self._entry.may_recreate)
        if self._entry.work.is_restored:
            return crd_schemas.for_rollback(body, live)
        return crd_schemas.for_upgrade(body, live, lambda version: self._instances(live, version))

    def _instances(self, crd: Object, version: str) -> list[Object] | None:
        try:
            return self._spoke.list(f"/apis/{crd['spec']['group']}/{version}/{crd['spec']['names']['plural']}")
        except ApiError:
            return None

    def _sparing_others(self, body: Object, live: Object) -> Object:
        """Leave out what would blank a key that someone has filled, or remove a marker that protects the object."""
        for place in filled_keys(body, live, self._our_fields(live)):
            body = without_value(body, place)
        for place in self._takeover(live).foreign_marks:
            if dig(body, *place) not in (None, dig(live, *place)):
                value = combined(place, body, live)
                body = with_value(body, place, value) if value else without_value(body, place)
                self._warn_of_kept(f"{'.'.join(place)} stays as someone else has set it, since it protects the object")
        return body

    def _leaves_replicas_open(self, live: Object) -> bool:
        return dig(self._entry.body, "spec", "replicas") is None or self._drift.is_autoscaled(self._entry, live)

    def _with_live_replicas(self, body: Object, live: Object) -> Object:
        """Keep the live replica count where an autoscaler sets it, or the manifest no longer does."""
        if not (self._folds and isinstance(body.get("spec"), dict) and self._leaves_replicas_open(live)):
            return body
        spec = {key: value for key, value in body["spec"].items() if key != "replicas"}
        is_ours = dig(applied_fields(live, self._entry.strategy.manager), "f:spec", "f:replicas") is not None
        if is_ours and dig(live, "spec", "replicas") is not None:  # dropping our own field would reset it to 1
            spec["replicas"] = live["spec"]["replicas"]
        return {**body, "metadata": dict(body["metadata"]), "spec": spec}

    def _apply(self, live: Object | None) -> Object:
        """Apply the manifest, fixing it and retrying for as long as the server's errors show how."""
        while True:
            try:
                return self._send(self._body(live))
            except ApiError as error:
                mended = leniency.without_refused_nulls(self._wanted, error)
                # Items that the object has already stay: removing them would restart its pods.
                if not (live and self._folds) or leniency.without_idle_items(live, error) == live:
                    mended = leniency.without_idle_items(mended, error)
                for key in leniency.repeated_keys(error):
                    self._warn(f"{key} is listed more than once" + (", and the last wins" * key.startswith("env ")))
                if mended == self._wanted:
                    raise
                self._wanted = mended

    def _send(self, body: Object) -> Object:
        strategy = self._entry.strategy
        return self._spoke.apply(
            self._entry.path, body, manager=strategy.manager, force=strategy.force, dry_run=self.is_dry_run
        )

    def _replace(self, obj: Object) -> Object:
        return self._spoke.replace(self._entry.path, obj, manager=self._entry.strategy.manager, dry_run=self.is_dry_run)

    def _create(self) -> Object:
        entry = self._entry
        if entry.strategy.updates:
            try:
                return self._apply(None)
            except ApiError as error:
                if not (self._folds and leniency.needs_plain_write(error)):
                    raise
        collection = entry.served.path(entry.key.namespace)
        made = self._spoke.create(collection, self._body(None), manager=entry.strategy.manager, dry_run=self.is_dry_run)
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._fold(made)
            except ApiError as error:
                if not is_lost_race(error):  # its controller is quick to write a status
                    raise
            made = self._spoke.get(entry.path) or made
        return self._fold(made)

    def _update(self, live: Object) -> Object:
        after = self._converge(live) if self._entry.strategy.updates else live
        owners = self._ownership.wanted(self._entry.key, live)
        return after if owner_uids(owners) == owner_uids(record_owners(after)) else self._set_owners(after, owners)

    def _set_owners(self, obj: Object, owners: list[Object]) -> Object:
        return set_record_owners(self._spoke, self._entry.path, obj, owners)

    def _converge(self, live: Object) -> Object:
        live = self._fold(live)
        try:
            after = self._apply(live)
        except ApiError as error:
            if is_version_clash(error, live):
                after = self._apply(self._store_entries(live, entries_in_own_version(live)))
            elif self._folds and leniency.needs_plain_write(error):
                return self._fold(self._rewrite(live))
            elif cleared := self._without_obstacles(error, live):
                after = self._apply(self._fold(self._replace(cleared)))
            else:
                raise
        # The first apply to an object without managedFields is what reveals its old fields.
        folded = self._fold(after)
        return after if folded is after else self._apply(folded)

    def _without_obstacles(self, error: ApiError, live: Object) -> Object | None:
        return without_obstacles(error, live, self._wanted) if self._entry.strategy.force else None

    def _rewrite(self, live: Object) -> Object:
        """Do in one plain write what the field manager migration and an apply would."""
        if not managed_entries(live):  # only an apply makes a server begin to track fields
            name = {"name": self._entry.key.name}
            live = self._send({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": name})
        body, base = self._body(live), copy.deepcopy(live)
        remove_fields(base, self._our_fields(live), self._takeover(live).other_fields, body)
        rewritten = overlaid(base, body)
        try:
            return self._replace(rewritten)
        except ApiError as error:
            if cleared := self._without_obstacles(error, rewritten):
                return self._replace(cleared)
            raise

    def _fold(self, live: Object) -> Object:
        takeover = self._takeover(live)
        return self._store_entries(live, takeover.entries()) if self._folds and takeover.fields else live

    def _store_entries(self, live: Object, entries: list[Object]) -> Object:
        metadata = {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries}
        return self._spoke.merge_patch(self._entry.path, {"metadata": metadata}, manager=self._entry.strategy.manager)

    def _recreate(self, live: Object, refusal: str) -> Change:
        entry = self._entry
        if is_restored_job(entry):
            self._delete(live, orphans=False)
            return entry.change(Outcome.DELETED, "a later release made it; this one's has run").showing(live, None)
        if not entry.may_recreate:
            raise HubspokeError(f"{refusal}. To delete the object and create it again, set `recreate` on the work")
        deletes_data = entry.work.asks_for(DELETE_DATA)
        if holds_data(live, self._wanted, self._our_fields(live)) and not deletes_data:
            raise HubspokeError(f"{refusal}. It holds data, so `recreate` replaces it only with `delete_data`")
        self._inherit(live)
        require_creatable(self._spoke, entry, self._body(None))
        keeps_pods, keeps_dependents = adopts_pods(live, self._wanted), is_custom(entry.key) and not deletes_data
        if self._kind in ADOPTING_KINDS and not keeps_pods:
            self._warn("its new selector does not match its pods, so `recreate` replaces them all at once")
        if keeps_dependents:
            self._warn("`recreate` leaves the objects that it owned, for its operator to adopt")
        self._make_anew(live, orphans=keeps_pods or keeps_dependents)
        return entry.change(Outcome.CONFIGURED, "recreated, for an immutable field").showing(
            live, overlaid(essence(live), entry.body)
        )

    def _inherit(self, predecessor: Object) -> None:
        """Carry over a recreated workload's replicas and last restart, or it would scale down or restart its pods."""
        if self._kind not in ADOPTING_KINDS or not predecessor:
            return
        replicas, restart = dig(predecessor, "spec", "replicas"), dig(predecessor, *RESTART)
        if (
            replicas is not None
            and self._entry.identity.kind != "DaemonSet"
            and self._leaves_replicas_open(predecessor)
        ):
            self._wanted = with_value(self._wanted, ("spec", "replicas"), replicas)
        if restart and not dig(self._wanted, *RESTART):
            self._wanted = with_value(self._wanted, RESTART, restart)

    def _make_anew(self, live: Object, *, orphans: bool) -> None:
        marks: Object = {}
        for place in self._takeover(live).foreign_marks:
            marks = with_value(marks, place, dig(live, *place))
        self._delete(live, orphans=orphans)
        self._note(self._create())
        if marks:  # under another field manager, or our next apply would remove them
            self._note(self._spoke.merge_patch(self._entry.path, marks, manager="hubspoke"))

    def _delete(self, live: Object, *, orphans: bool) -> None:
        delete_and_await(self._spoke, self._entry, live, orphans=orphans)
        self._note(None)


class Predictor(Applier):
    """Predict by dry runs what `Applier` would do."""

    is_dry_run = True

    def _converge(self, live: Object) -> Object:
        """Predict an update.

        Dry runs cannot be chained, so the field manager migration is simulated and then checked.
        """
        takeover = self._takeover(live)
        try:
            applied = self._apply(live)
        except ApiError as error:
            may_pass_once_folded = error.code == 422 and takeover.fields
            if self._folds and (may_pass_once_folded or leniency.needs_plain_write(error)):
                return self._rewrite(live)
            if is_version_clash(error, live) or self._without_obstacles(error, live):
                return self._rewrite(live)
            raise
        doomed = union([takeover.fields, *self._takeover(applied).edits]) if self._folds else {}
        if not doomed:
            return applied
        owned = union([takeover.other_fields, applied_fields(applied, self._entry.strategy.manager)])
        if not managed_entries(live):
            owned = union([owned, self._takeover(applied).other_fields])
        remove_fields(applied, doomed, owned)
        return self._replace(applied)

    def _fold(self, live: Object) -> Object:
        return live

    def _set_owners(self, obj: Object, owners: list[Object]) -> Object:
        return obj

    def _note(self, obj: Object | None) -> None:
        """Do nothing, since a dry run leaves the spoke as it was."""

    def _make_anew(self, live: Object, *, orphans: bool) -> None:
        """Do nothing, since the creation has been dry-run already and no more can be tried."""

    def _delete(self, live: Object, *, orphans: bool) -> None:
        """Do nothing, since no later step of a dry run depends on the deletion."""
