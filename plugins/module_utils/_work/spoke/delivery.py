"""Apply a plan's manifests in order, after a dry run where the work asks for one."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, groupby

from ..._expressions.errors import ExpressionError
from ..._hub.lease import LeaseError
from ..._kube.errors import ApiError, HubspokeError, UnreachableError
from ..._kube.parallel import parallel_map
from ..._kube.resources import CRDS, Object
from ..._manifest.changes import Change, Code, Outcome
from ..._manifest.identity import ObjectKey, identify
from ..._manifest.order import tier
from ..._watcher.schema import WATCHER_CRD
from ..model.entry import Entry
from ..model.plan import IGNORE_FIELDS_FAILED, WITHHELD, Hold, Plan, Why, is_stopped, is_waiting
from ..model.record import owner_uids, record_owners
from ..model.turn import Progress
from ..rules.fields import applied_entry
from ..rules.obstacles import passes_with_time
from ..rules.ownership import Ownership
from ..rules.pruning import PruneGuards
from .applying import Applier, Predictor
from .clearing import Clearing
from .pruning import Pruner
from .surveying import Surveyed
from .uses import Uses
from .writes import Writes

_SETTLE_SECONDS = 3
_WRITERS = 12  # so that most tiers take one round trip; half as many for the first, whose CRDs are heavy
_MISSING = re.compile(r'"([^"]+)" not found|no PriorityClass with name (\S+)')


class Delivery:
    """Preflight and apply the manifests of one sync iteration, and collect the changes and failures."""

    def __init__(self, surveyed: Surveyed, plan: Plan, writes: Writes, *, shows_content: bool) -> None:
        self._survey = survey = surveyed.survey
        self._live, self._drift = surveyed.live, surveyed.drift
        self._plan = plan
        self._writes = writes
        self._provided = [identify(WATCHER_CRD).key(CRDS.plural)] if surveyed.adds_watcher_crd else []
        self._refusals: dict[Entry, HubspokeError] = {}
        self._results: dict[tuple[ObjectKey, str], Object | None] = {}
        self.holds = dict(plan.holds)  # and, as they come, the server's refusals
        self.ownership = Ownership(survey, self.holds)
        guards, self._uses = PruneGuards(survey, self.ownership), Uses(survey, self._live)
        self.pruner = Pruner(self._live, guards, self._uses, self.ownership, writes, shows_content)
        self._clearing = Clearing(survey, plan, self.pruner)
        self.cleared: list[Change] = []  # pruned early, to make way
        self.unchecked: dict[Entry, str] = {}  # why a dry run could not judge it
        self.changes: dict[Entry, Change] = {}
        self.withheld: set[str] = set()  # bundles that failed their preflight
        self.uncertain: set[ObjectKey] = set()  # a write that failed, but may have happened

    @property
    def due(self) -> list[Entry]:
        return [entry for entry in self._plan.outdated if entry not in self.holds]

    def settled(self, entry: Entry) -> Object | None:
        """Return the object as it was when it was last known to match this manifest."""
        return self._results.get((entry.key, entry.strategy.manager), self._plan.found.get(entry.key))

    def preflight(self) -> None:
        """Withhold every change of a work that is already applied, if the server would refuse one of them.

        A rollback has no preflight: as much goes back as can.
        """
        restored = {work.bundle for work in self._survey.active if work.is_restored}
        for bundle in (one for one in self._plan.preflights if one not in restored):
            changes = [one for one in self._plan.outdated if one.work.bundle == bundle and not self._is_stopped(one)]
            starting = (
                one for one in self._plan.turns if one.progress is Progress.DUE and one not in self._plan.turn_holds
            )
            if any(one.entry.work.bundle == bundle for one in starting) or not all(
                one in self.holds for one in changes
            ):
                parallel_map(lambda entry: self._attempt(entry, Predictor), changes)
            entries = (entry for entry in self._survey.active_entries if entry.work.bundle == bundle)
            if refused := next(filter(self._is_stopped, entries), None):
                self.withheld.add(bundle)
                hold = Hold(Why.WITHHELD, f"not written, because preflight refused {refused.identity}", WITHHELD)
                self.holds.update((entry, hold) for entry in changes if not self._is_stopped(entry))

    def holds_back(self, bundle: str) -> bool:
        """Tell whether a bundle's pruning must wait, because its new version is not in place yet."""
        parts = [work for work in self._survey.active if work.bundle == bundle]
        entries = self._survey.entries_of(parts)
        is_late = any(is_waiting(self.holds, one) or (one in self.holds and one in self._plan.gated) for one in entries)
        turns = (turn for turn in self._plan.turns if turn.entry.work.bundle == bundle and not turn.event.is_after)
        ended = (Progress.SUCCEEDED,) if self._writes.happen else (Progress.SUCCEEDED, Progress.DUE, Progress.RUNNING)
        is_late = is_late or any(turn.progress not in ended for turn in turns)
        is_late = is_late or any(one.work.is_restored and self._is_stopped(one) for one in entries)
        return bundle in self.withheld or is_late or not all(part.manifests for part in parts)

    def apply(self) -> None:
        if self.due:
            self._writes.begin()
            self._uses.note_before(self.due, chain.from_iterable(self._plan.dropped.values()))
        ordered = sorted(self.due, key=lambda entry: tier(entry.identity.kind))
        for number, group in groupby(ordered, key=lambda entry: tier(entry.identity.kind)):
            members = [entry for entry in group if entry not in self.changes and entry not in self.holds]
            self._deliver_all(members, _WRITERS if number else _WRITERS // 2)
            self._make_way([entry for entry in members if entry in self._refusals])

    def _deliver_all(self, entries: Sequence[Entry], workers: int = _WRITERS, *, is_patient: bool = False) -> None:
        sharing: dict[ObjectKey, list[Entry]] = defaultdict(list)
        for entry in entries:
            sharing[entry.key].append(entry)
        held = {entry.key for entry in self._plan.outdated if entry in self.holds}
        self._writes.await_kinds([first for first, *_ in sharing.values() if _definition_of(first) not in held])
        parallel_map(lambda some: self._deliver(some, is_patient=is_patient), sharing.values(), workers)

    def _make_way(self, refused: list[Entry]) -> None:
        """Change or prune early the resources that block these manifests, and try them again."""
        handled: set[ObjectKey] = set()
        while True:
            obstacles = {one: set(self._clearing.obstacles(one, self._refusals[one])) - handled for one in refused}
            if not (refused := [entry for entry, keys in obstacles.items() if keys]):
                return
            keys = set().union(*obstacles.values())
            handled |= keys
            self._deliver_all([entry for entry in self.due if entry.key in keys and entry not in self.changes])
            self.cleared += self._clearing.remove(keys, self.withheld)
            for entry in refused:
                del self.holds[entry], self._refusals[entry]
            self._deliver_all(refused, is_patient=True)
            refused = [entry for entry in refused if entry in self._refusals]

    def _is_stopped(self, entry: Entry) -> bool:
        return is_stopped(self.holds, entry)

    def _deliver(self, sharing: list[Entry], *, is_patient: bool) -> None:
        """Apply the manifests that list one object.

        Those with the same field manager agree, so they share one write.
        """
        done: dict[str, Entry] = {}
        for entry in sorted(sharing, key=lambda entry: not entry.strategy.updates):
            twin = done.get(entry.strategy.manager) if entry.strategy.updates else None
            if twin and twin in self.changes:
                change: Change | None = replace(self.changes[twin], work=entry.work.name)
            else:
                change = self._attempt(entry, self._writes.applier, is_patient=is_patient)
            if change:
                self.changes[entry] = self._in_context(entry, change)
                if entry.strategy.updates:
                    done[entry.strategy.manager] = entry
                    self._results[entry.key, entry.strategy.manager] = self._live.get(entry.key)

    def _in_context(self, entry: Entry, change: Change) -> Change:
        """Restate a change against the object as first found, so that the order of sharing works does not show."""
        found = self._plan.found.get(entry.key)
        if found is None:
            return entry.change(Outcome.CREATED, "was missing").showing(None, entry.body)
        uid, name = found["metadata"]["uid"], entry.work.name
        changes_owner = self.ownership.changes(entry, found)
        if changes_owner and self._survey.records[name].uid in owner_uids(record_owners(found)):
            reason = "orphaned: it will outlive the work"
            return entry.change(Outcome.CONFIGURED, reason) if change.outcome is Outcome.UNCHANGED else change
        is_first_write = entry.strategy.updates and not applied_entry(found, entry.strategy.manager)
        is_adoption = (
            uid in self._plan.adoptions[name] and (changes_owner or is_first_write) and not record_owners(found)
        )
        if change.outcome is Outcome.UNCHANGED and (is_adoption or changes_owner):
            return entry.change(Outcome.CONFIGURED, "adopted", Code.ADOPTED if is_adoption else Code.NONE)
        return replace(change, reason=f"adopted, and {change.reason}", code=Code.ADOPTED) if is_adoption else change

    def _attempt(self, entry: Entry, applier: type[Applier], *, is_patient: bool = False) -> Change | None:
        """Write or dry-run one manifest. Return None if that failed, and note why it is skipped."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while True:
            try:
                return self._predict(entry) if applier.is_dry_run else self._write(entry, applier)
            except (UnreachableError, LeaseError):
                raise
            except HubspokeError as error:
                may_lag = not applier.is_dry_run and (is_patient or self._is_too_early(entry, error))
                if may_lag and time.monotonic() < deadline:
                    time.sleep(0.2)  # the server's caches lag a moment behind what was just written
                    continue
                if isinstance(error, ApiError) and error.code in (502, 503, 504):
                    self.uncertain.add(entry.key)
                if not applier.is_dry_run:
                    self._refusals[entry] = error
                hold = Hold(Why.RETRYING if passes_with_time(error) else Why.FAILED, str(error))
                is_in_ignore_fields = isinstance(error, ExpressionError)
                self.holds[entry] = hold._replace(reason=IGNORE_FIELDS_FAILED) if is_in_ignore_fields else hold
                return None

    def _write(self, entry: Entry, applier: type[Applier]) -> Change:
        if self._live.is_coming(entry):
            raise HubspokeError(f'the server doesn\'t have a resource type "{entry.identity.kind}"')
        return applier(self._live, self.ownership, self._drift, entry).write()

    def _predict(self, entry: Entry) -> Change:
        """Dry-run one manifest, allowing for the earlier writes of this iteration that a dry run cannot see."""
        if self._live.is_coming(entry) and self._is_on_its_way(_definition_of(entry)):
            return self._unverified(entry)
        try:
            return self._write(entry, Predictor)
        except ApiError as error:
            if self._clearing.obstacles(entry, error):
                return self._unverified(entry)
            if passes_with_time(error):
                self.unchecked[entry] = str(error)
                return self._unverified(entry)
            if not (self._is_too_early(entry, error) or (entry in self._plan.gated and error.code == 404)):
                raise
            if error.code == 404 and entry.key.namespace:
                self._validate_elsewhere(entry)
            return self._unverified(entry)

    def _unverified(self, entry: Entry) -> Change:
        before = self._live.whole(entry.key)
        outcome = Outcome.CONFIGURED if before else Outcome.CREATED
        return entry.change(outcome, "differed from its manifest" if before else "was missing").showing(
            before, entry.body
        )

    def _validate_elsewhere(self, entry: Entry) -> None:
        """Validate an object whose namespace does not exist yet by a dry run in the namespace `default`."""
        body = {**entry.body, "metadata": {**entry.body["metadata"], "namespace": "default"}}
        try:
            self._live.spoke.create(entry.served.path("default"), body, dry_run=True)
        except ApiError as error:
            is_invalid = error.code == 422 and any(cause.field for cause in error.causes)
            if is_invalid and not self._is_on_its_way(_definition_of(entry)):
                raise

    def _is_on_its_way(self, key: ObjectKey) -> bool:
        return key in self._provided or any(one.key == key and not self._is_stopped(one) for one in self._plan.outdated)

    def _is_too_early(self, entry: Entry, error: HubspokeError) -> bool:
        """Tell whether an error may only mean that something else which this iteration writes is not there yet."""
        if not isinstance(error, ApiError):
            return False
        missing = {name for names in _MISSING.findall(str(error)) for name in names if name}
        if error.code == 403 and "default" in missing:  # a controller makes this account for each new namespace
            missing.add(entry.key.namespace)
        return self._is_on_its_way(_definition_of(entry)) or any(
            other.key.name in missing and other.key != entry.key and other.key not in self._plan.found
            for other in (self._plan.outdated if missing else ())
            if not self._is_stopped(other)
        )


def _definition_of(entry: Entry) -> ObjectKey:
    return ObjectKey(CRDS.group, CRDS.plural, "", f"{entry.key.plural}.{entry.key.group}")
