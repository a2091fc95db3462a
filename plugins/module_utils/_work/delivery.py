"""Applying a round's manifests in order, after a dry run where the work asks for one."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from .._expressions.errors import ExpressionError
from .._hub.lease import LeaseError
from .._kube.errors import ApiError, HubspokeError, UnreachableError
from .._kube.parallel import parallel_map
from .._kube.resources import CRDS, Object
from .._manifest.changes import Change, Outcome
from .._manifest.identity import ObjectKey, is_terminating
from .._manifest.order import tier
from .apply import ObjectWriter
from .bundles import bundled
from .drift import Drift, revision_mark
from .entry import Entry
from .gates import close_gates
from .record import owner_uids, record_owners
from .survey import Survey
from .work import PREFLIGHT, Work

_CRD_SECONDS = 30
_SETTLE_SECONDS = 3
_WRITERS = 12  # so that most tiers take one round trip; half as many for the first, whose CRDs are heavy
_MISSING = re.compile(r'"([^"]+)" not found|no PriorityClass with name (\S+)')


class Delivery:
    def __init__(self, survey: Survey, drift: Drift) -> None:
        self._survey = survey
        self._drift = drift
        entries = [entry for work in survey.active for entry in survey.entries[work.name]]
        self._found = {entry.key: survey.live.get(entry.key) for entry in entries}
        for entry in entries:
            if entry.is_writable and is_terminating(self._found[entry.key]):
                entry.waiting = "the object is being deleted, and will be created again once it is gone"
        self.outdated = [entry for entry in entries if drift.needs_write(entry)]
        close_gates(survey, drift.jobs, self.outdated)
        self.changes: dict[Entry, Change] = {}
        self._withheld: set[str] = set()  # works that failed their preflight
        self.uncertain: set[ObjectKey] = set()  # a write that failed, but may have happened
        self._results: dict[tuple[ObjectKey, str], Object | None] = {}

    @property
    def due(self) -> list[Entry]:
        return [entry for entry in self.outdated if not (entry.fault or entry.waiting)]

    def settled(self, entry: Entry) -> Object | None:
        """The object as it was when last known to match this entry."""
        return self._results.get((entry.key, entry.strategy.manager), self._found[entry.key])

    def preflight(self) -> None:
        """Withhold every change of a work that is already applied, if the server would refuse one of them."""
        for bundle, parts in bundled(self._survey.active).items():
            if not any(map(self._is_changing, parts)):
                continue
            changes = [entry for entry in self.outdated if entry.work.bundle == bundle and not entry.fault]
            if not all(entry.waiting for entry in changes):
                parallel_map(lambda entry: self._attempt(entry, dry_run=True), changes)
            entries = (entry for part in parts for entry in self._survey.entries[part.name])
            if refused := next((entry for entry in entries if entry.fault), None):
                self._withheld.add(bundle)
                for entry in changes:
                    entry.withheld = not entry.fault
                    entry.fault = entry.fault or f"not written, because preflight refused {refused.identity}"

    def _is_changing(self, work: Work) -> bool:
        """A part that has never been applied is a change too, if another part of its bundle has."""
        records = self._survey.records
        was_applied = any(records[one.name].memory.applied for one in self._survey.active if one.bundle == work.bundle)
        return work.asks_for(PREFLIGHT) and was_applied and records[work.name].memory.applied != revision_mark(work)

    def holds_back(self, bundle: str) -> bool:
        """Until its new version is in place, a work keeps what it has."""
        parts = [work for work in self._survey.active if work.bundle == bundle]
        is_waiting = any(entry.waiting for part in parts for entry in self._survey.entries[part.name])
        return bundle in self._withheld or is_waiting or not all(part.manifests for part in parts)

    def apply(self) -> None:
        ordered = sorted(self.due, key=lambda entry: tier(entry.identity.kind))
        for number, members in groupby(ordered, key=lambda entry: tier(entry.identity.kind)):
            sharing: dict[ObjectKey, list[Entry]] = defaultdict(list)
            for entry in members:
                sharing[entry.key].append(entry)
            if not self._survey.cluster.check:
                self._await_kinds(entries[0] for entries in sharing.values())
            parallel_map(self._deliver, sharing.values(), _WRITERS if number else _WRITERS // 2)

    def _await_kinds(self, entries: Iterable[Entry]) -> None:
        failed = {entry.key for entry in self.outdated if entry.fault or entry.waiting}
        awaited = [entry for entry in entries if _definition_of(entry) not in failed]
        deadline = time.monotonic() + _CRD_SECONDS
        while any(map(self._survey.is_coming, awaited)) and time.monotonic() < deadline:
            time.sleep(0.05)
            self._survey.discovery.refresh()

    def _deliver(self, sharing: list[Entry]) -> None:
        """The entries of one object. Works that apply it as one field manager have the same content: one write."""
        done: dict[str, Entry] = {}
        for entry in sorted(sharing, key=lambda entry: not entry.strategy.updates):
            twin = done.get(entry.strategy.manager) if entry.strategy.updates else None
            if twin and twin in self.changes:
                change: Change | None = replace(self.changes[twin], work=entry.work.name)
            else:
                change = self._attempt(entry, dry_run=self._survey.cluster.check)
            if change:
                self.changes[entry] = self._in_context(entry, change)
                if entry.strategy.updates:
                    done[entry.strategy.manager] = entry
                    self._results[entry.key, entry.strategy.manager] = self._survey.live.get(entry.key)

    def _in_context(self, entry: Entry, change: Change) -> Change:
        """Judged against the object as the round found it, so that the order of sharing works does not show."""
        found = self._found[entry.key]
        if found is None:
            return entry.change(Outcome.CREATED, "was missing").showing(None, entry.body)
        uid = self._survey.records[entry.work.name].uid
        was_owner = uid in owner_uids(record_owners(found))
        if change.outcome is Outcome.UNCHANGED and self._survey.changes_owner(entry, found):
            return entry.change(Outcome.CONFIGURED, "orphaned: it will outlive the work" if was_owner else "adopted")
        return change

    def _attempt(self, entry: Entry, *, dry_run: bool) -> Change | None:
        """None if it failed; the entry's fault then says why."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while True:
            try:
                return self._write(entry, dry_run=dry_run)
            except (UnreachableError, LeaseError):
                raise
            except HubspokeError as error:
                if not dry_run and self._is_too_early(entry, error) and time.monotonic() < deadline:
                    time.sleep(0.2)  # the server's caches lag a moment behind what was just written
                    continue
                if isinstance(error, ApiError) and error.code in (502, 503, 504):
                    self.uncertain.add(entry.key)
                if isinstance(error, ExpressionError):
                    entry.fault_reason = "AppliedManifestSSAIgnoreFieldError"
                entry.fault = str(error)
                return None

    def _write(self, entry: Entry, *, dry_run: bool) -> Change:
        if self._survey.is_coming(entry):
            if dry_run and self._is_on_its_way(_definition_of(entry)):
                return self._unverified(entry)
            raise HubspokeError(f'the server doesn\'t have a resource type "{entry.identity.kind}"')
        try:
            return ObjectWriter(self._survey, self._drift, entry, dry_run=dry_run).write()
        except ApiError as error:
            if not (dry_run and (self._is_too_early(entry, error) or (entry.is_gated and error.code == 404))):
                raise
            if error.code == 404 and entry.key.namespace:
                self._validate_elsewhere(entry)
            return self._unverified(entry)

    def _unverified(self, entry: Entry) -> Change:
        before = self._survey.live.whole(entry.key)
        outcome = Outcome.CONFIGURED if before else Outcome.CREATED
        return entry.change(outcome, "differed from its manifest" if before else "was missing").showing(
            before, entry.body
        )

    def _validate_elsewhere(self, entry: Entry) -> None:
        """An object whose namespace does not exist yet is as valid, or invalid, in one that does."""
        body = {**entry.body, "metadata": {**entry.body["metadata"], "namespace": "default"}}
        try:
            self._survey.cluster.spoke.create(entry.served.path("default"), body, dry_run=True)
        except ApiError as error:
            is_invalid = error.code == 422 and any(cause.field for cause in error.causes)
            if is_invalid and not self._is_on_its_way(_definition_of(entry)):
                raise

    def _is_on_its_way(self, key: ObjectKey) -> bool:
        return key in self._survey.provided or any(entry.key == key and not entry.fault for entry in self.outdated)

    def _is_too_early(self, entry: Entry, error: HubspokeError) -> bool:
        """Whether a refusal may be down to something else that this round writes."""
        if not isinstance(error, ApiError):
            return False
        missing = {name for names in _MISSING.findall(str(error)) for name in names if name}
        if error.code == 403 and "default" in missing:  # a controller makes this account for each new namespace
            missing.add(entry.key.namespace)
        return self._is_on_its_way(_definition_of(entry)) or any(
            other.key.name in missing and other.key != entry.key and not other.fault and not self._found[other.key]
            for other in (self.outdated if missing else ())
        )


def _definition_of(entry: Entry) -> ObjectKey:
    return ObjectKey(CRDS.group, CRDS.plural, "", f"{entry.key.plural}.{entry.key.group}")
