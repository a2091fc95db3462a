"""Apply a plan's manifests in order, after a dry run where the work asks for one."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby

from ._apply.aggregation import Aggregation
from ._apply.apply import Applier, Predictor
from ._apply.live import SpokeView
from ._apply.rules.errors import is_retryable, may_obstruct, obstructs, without_allocations
from ._apply.rules.managed_fields import applied_entry
from ._apply.rules.ownership import Ownership
from ._apply.writes import Writes
from ._expressions.errors import ExpressionError
from ._health.watchers.model import WATCHER_CRD
from ._hub.lease import LeaseError
from ._kube.errors import ApiError, HubspokeError, UnreachableError
from ._kube.parallel import parallel_map, parallel_requests
from ._kube.resources import CRDS, Object
from ._manifest.changes import Change, Code, Outcome
from ._manifest.hooks import BEFORE_REMOVAL
from ._manifest.identity import ObjectKey, identify
from ._manifest.order import tier
from ._memo import cached_property
from ._model.applied_work import applied_work_owners, owner_uids
from ._model.bundle import missing_parts, staying
from ._model.hook import Progress
from ._model.live_state import LiveState
from ._model.plan import IGNORE_FIELDS_FAILED, WITHHELD, Plan, Skip, SkipReason, is_stopped, is_waiting
from ._model.resource import ManagedResource
from ._prune.in_use import Uses
from ._prune.prune import Pruner
from ._prune.rules.guards import Owner, PruneAction, PruneGuards

_SETTLE_SECONDS = 3
_WRITERS = 12  # so that most tiers take one round trip; half as many for the first, whose CRDs are heavy
_MISSING = re.compile(r'"([^"]+)" not found|no PriorityClass with name (\S+)')


class Delivery:
    """Preflight and apply the manifests of one sync iteration, and collect the changes and failures."""

    def __init__(self, spoke_view: SpokeView, plan: Plan, writes: Writes, *, shows_content: bool) -> None:
        self._live_state = live_state = spoke_view.live_state
        self._live, self._drift = spoke_view.live, spoke_view.drift
        self._plan = plan
        self._writes = writes
        self._provided = [identify(WATCHER_CRD).key(CRDS.plural)] if spoke_view.adds_watcher_crd else []
        self._refusals: dict[ManagedResource, HubspokeError] = {}
        self._results: dict[tuple[ObjectKey, str], Object | None] = {}
        self.skips = dict(plan.skips)  # and, as they come, the server's refusals
        self.ownership = Ownership(live_state, self.skips)
        guards, self._uses = PruneGuards(live_state, self.ownership), Uses(live_state, self._live)
        self.pruner = Pruner(self._live, guards, self._uses, self.ownership, writes, shows_content)
        self._blockers = Blockers(live_state, plan, self.pruner)
        self._aggregation = Aggregation(self._live.spoke)
        self.cleared: list[Change] = []  # pruned early, to make way
        self.unchecked: dict[ManagedResource, str] = {}  # why a dry run could not judge it
        self.changes: dict[ManagedResource, Change] = {}
        self.withheld: set[str] = set()  # bundles that failed their preflight
        self.uncertain: set[ObjectKey] = set()  # a write that failed, but may have happened

    @property
    def due(self) -> list[ManagedResource]:
        return [resource for resource in self._plan.outdated if resource not in self.skips]

    def settled(self, resource: ManagedResource) -> Object | None:
        """Return the object as it was when it was last known to match this manifest."""
        return self._results.get((resource.key, resource.strategy.manager), self._plan.found.get(resource.key))

    def refuse(self, faults: Mapping[ManagedResource, str]) -> None:
        """Fail these manifests, and withhold every other change of their works."""
        for bundle, refused in {one.work.bundle: one for one in reversed(list(faults))}.items():
            self.withheld.add(bundle)
            skip = Skip(SkipReason.WITHHELD, f"not written, because {refused.identity} cannot be adopted", WITHHELD)
            changes = (one for one in self._plan.outdated if one.work.bundle == bundle and not self._is_stopped(one))
            self.skips.update(dict.fromkeys(changes, skip))
        self.skips.update((resource, Skip(SkipReason.FAILED, fault)) for resource, fault in faults.items())

    def preflight(self) -> None:
        """Withhold every change of a work that is already applied, if the server would refuse one of them.

        A rollback has no preflight: as much goes back as can.
        """
        restored = {work.bundle for work in self._live_state.active if work.is_restored}
        for bundle in (one for one in self._plan.preflights if one not in restored | self.withheld):
            changes = [one for one in self._plan.outdated if one.work.bundle == bundle and not self._is_stopped(one)]
            starting = (
                one for one in self._plan.hook_runs if one.progress is Progress.DUE and one not in self._plan.hook_skips
            )
            if any(one.resource.work.bundle == bundle for one in starting) or not all(
                one in self.skips for one in changes
            ):
                parallel_requests(lambda resource: self._attempt(resource, Predictor), changes)
            resources = (resource for resource in self._live_state.active_resources if resource.work.bundle == bundle)
            if refused := next(filter(self._is_stopped, resources), None):
                self.withheld.add(bundle)
                skip = Skip(SkipReason.WITHHELD, f"not written, because preflight refused {refused.identity}", WITHHELD)
                self.skips.update((resource, skip) for resource in changes if not self._is_stopped(resource))

    def holds_back(self, bundle: str) -> bool:
        """Tell whether a bundle's pruning must wait, because its new version is not in place yet."""
        parts = [work for work in self._live_state.active if work.bundle == bundle]
        resources = self._live_state.resources_of(parts)
        is_late = any(
            is_waiting(self.skips, one) or (one in self.skips and one in self._plan.gated) for one in resources
        )
        hook_runs = (
            hook_run
            for hook_run in self._plan.hook_runs
            if hook_run.resource.work.bundle == bundle and not hook_run.event.is_after
        )
        ended = (Progress.SUCCEEDED,) if self._writes.happen else (Progress.SUCCEEDED, Progress.DUE, Progress.RUNNING)
        is_late = is_late or any(hook_run.progress not in ended for hook_run in hook_runs)
        is_late = is_late or any(one.work.is_restored and self._is_stopped(one) for one in resources)
        return bundle in self.withheld or is_late or not all(part.manifests for part in parts)

    def apply(self) -> None:
        if self.due:
            self._writes.begin()
            self._uses.note_before(self.due, chain.from_iterable(self._plan.dropped.values()))
        ordered = sorted(self.due, key=lambda resource: tier(resource.identity.kind))
        for number, group in groupby(ordered, key=lambda resource: tier(resource.identity.kind)):
            members = [resource for resource in group if resource not in self.changes and resource not in self.skips]
            self._deliver_all(members, _WRITERS if number else _WRITERS // 2)
            self._make_way([resource for resource in members if resource in self._refusals])

    def _deliver_all(
        self, resources: Sequence[ManagedResource], workers: int = _WRITERS, *, is_patient: bool = False
    ) -> None:
        sharing: dict[ObjectKey, list[ManagedResource]] = defaultdict(list)
        for resource in resources:
            sharing[resource.key].append(resource)
        held = {resource.key for resource in self._plan.outdated if resource in self.skips}
        self._writes.await_kinds([first for first, *_ in sharing.values() if _definition_of(first) not in held])
        spread = parallel_map if is_patient else parallel_requests  # those that wait must do so side by side
        spread(lambda some: self._deliver(some, is_patient=is_patient), sharing.values(), workers)

    def _make_way(self, refused: list[ManagedResource]) -> None:
        """Change or prune early the resources that block these manifests, and try them again."""
        handled: set[ObjectKey] = set()
        while True:
            obstacles = {one: set(self._blockers.obstacles(one, self._refusals[one])) - handled for one in refused}
            if not (refused := [resource for resource, keys in obstacles.items() if keys]):
                return
            keys = set().union(*obstacles.values())
            handled |= keys
            self._deliver_all(
                [resource for resource in self.due if resource.key in keys and resource not in self.changes]
            )
            self.cleared += self._blockers.remove(keys, self.withheld)
            for resource in refused:
                del self.skips[resource], self._refusals[resource]
            self._deliver_all(refused, is_patient=True)
            refused = [resource for resource in refused if resource in self._refusals]

    def _is_stopped(self, resource: ManagedResource) -> bool:
        return is_stopped(self.skips, resource)

    def _deliver(self, sharing: list[ManagedResource], *, is_patient: bool) -> None:
        """Apply the manifests that list one object.

        Those with the same field manager agree, so they share one write.
        """
        done: dict[str, ManagedResource] = {}
        for resource in sorted(sharing, key=lambda resource: not resource.strategy.updates):
            twin = done.get(resource.strategy.manager) if resource.strategy.updates else None
            if twin and twin in self.changes:
                change: Change | None = replace(self.changes[twin], work=resource.work.name)
            else:
                change = self._attempt(resource, self._writes.applier, is_patient=is_patient)
            if change:
                self.changes[resource] = change = self._in_context(resource, change)
                if not self._writes.happen:
                    change.aggregated_into = self._aggregation.joined(change.before, change.after)
                if resource.strategy.updates:
                    done[resource.strategy.manager] = resource
                    self._results[resource.key, resource.strategy.manager] = self._live.get(resource.key)

    def _in_context(self, resource: ManagedResource, change: Change) -> Change:
        """Restate a change against the object as first found, so that the order of sharing works does not show."""
        found = self._plan.found.get(resource.key)
        if found is None:
            created = resource.change(Outcome.CREATED, "was missing").showing(None, resource.body)
            return replace(created, is_unverified=change.is_unverified)
        uid, name = found["metadata"]["uid"], resource.work.name
        changes_owner = self.ownership.changes(resource, found)
        if changes_owner and self._live_state.applied_works[name].uid in owner_uids(applied_work_owners(found)):
            reason = "orphaned: it will outlive the work"
            return resource.change(Outcome.CONFIGURED, reason) if change.outcome is Outcome.UNCHANGED else change
        is_first_write = resource.strategy.updates and not applied_entry(found, resource.strategy.manager)
        is_adoption = (
            uid in self._plan.adoptions[name] and (changes_owner or is_first_write) and not applied_work_owners(found)
        )
        if change.outcome is Outcome.UNCHANGED and (is_adoption or changes_owner):
            return resource.change(Outcome.CONFIGURED, "adopted", Code.ADOPTED if is_adoption else Code.NONE)
        return replace(change, reason=f"adopted, and {change.reason}", code=Code.ADOPTED) if is_adoption else change

    def _attempt(self, resource: ManagedResource, applier: type[Applier], *, is_patient: bool = False) -> Change | None:
        """Write or dry-run one manifest. Return None if that failed, and note why it is skipped."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while True:
            try:
                return self._predict(resource) if applier.is_dry_run else self._write(resource, applier)
            except (UnreachableError, LeaseError):
                raise
            except HubspokeError as error:
                may_lag = not applier.is_dry_run and (is_patient or self._is_too_early(resource, error))
                if may_lag and time.monotonic() < deadline:
                    time.sleep(0.2)  # the server's caches lag a moment behind what was just written
                    continue
                if isinstance(error, ApiError) and error.code in (502, 503, 504):
                    self.uncertain.add(resource.key)
                if not applier.is_dry_run:
                    self._refusals[resource] = error
                skip = Skip(SkipReason.RETRYING if is_retryable(error) else SkipReason.FAILED, str(error))
                is_in_ignore_fields = isinstance(error, ExpressionError)
                self.skips[resource] = skip._replace(reason=IGNORE_FIELDS_FAILED) if is_in_ignore_fields else skip
                return None

    def _write(self, resource: ManagedResource, applier: type[Applier]) -> Change:
        if self._live.is_coming(resource):
            raise HubspokeError(f'the server doesn\'t have a resource type "{resource.identity.kind}"')
        return applier(self._live, self.ownership, self._drift, resource).write()

    def _predict(self, resource: ManagedResource) -> Change:
        """Dry-run one manifest, allowing for the earlier writes of this iteration that a dry run cannot see."""
        if self._live.is_coming(resource) and self._is_on_its_way(_definition_of(resource)):
            return self._unverified(resource)
        try:
            return self._write(resource, Predictor)
        except ApiError as error:
            if self._blockers.obstacles(resource, error):
                return self._unverified(resource)
            if is_retryable(error):
                self.unchecked[resource] = str(error)
                return self._unverified(resource)
            if not (self._is_too_early(resource, error) or (resource in self._plan.gated and error.code == 404)):
                raise
            is_valid = error.code == 404 and bool(resource.key.namespace) and self._validate_elsewhere(resource)
            change = self._unverified(resource)
            return replace(change, is_unverified=bool(change.before) or not is_valid)

    def _unverified(self, resource: ManagedResource) -> Change:
        before = self._live.whole(resource.key)
        outcome = Outcome.CONFIGURED if before else Outcome.CREATED
        change = resource.change(outcome, "differed from its manifest" if before else "was missing")
        return replace(change, is_unverified=True).showing(before, resource.body)

    def _validate_elsewhere(self, resource: ManagedResource) -> bool:
        """Dry-run in the namespace `default` an object whose own does not exist yet. Return whether that passed."""
        body = {**resource.body, "metadata": {**resource.body["metadata"], "namespace": "default"}}
        try:
            self._live.spoke.create(resource.served.path("default"), body, dry_run=True)
        except ApiError as error:
            is_invalid = error.code == 422 and any(cause.field for cause in error.causes)
            if is_invalid and not self._is_on_its_way(_definition_of(resource)):
                raise
            return error.reason == "AlreadyExists"  # a server validates first
        return True

    def _is_on_its_way(self, key: ObjectKey) -> bool:
        return key in self._provided or any(one.key == key and not self._is_stopped(one) for one in self._plan.outdated)

    def _is_too_early(self, resource: ManagedResource, error: HubspokeError) -> bool:
        """Tell whether an error may only mean that something else which this iteration writes is not there yet."""
        if not isinstance(error, ApiError):
            return False
        missing = {name for names in _MISSING.findall(str(error)) for name in names if name}
        if error.code == 403 and "default" in missing:  # a controller makes this account for each new namespace
            missing.add(resource.key.namespace)
        return self._is_on_its_way(_definition_of(resource)) or any(
            other.key.name in missing and other.key != resource.key and other.key not in self._plan.found
            for other in (self._plan.outdated if missing else ())
            if not self._is_stopped(other)
        )


def _definition_of(resource: ManagedResource) -> ObjectKey:
    return ObjectKey(CRDS.group, CRDS.plural, "", f"{resource.key.plural}.{resource.key.group}")


# Find the blocking resources that a release must change or remove before another of its objects can be written.


class Blockers:
    """Find the resources that block a rejected write, and prune those that are due to go anyway."""

    def __init__(self, live_state: LiveState, plan: Plan, pruner: Pruner) -> None:
        self._live_state = live_state
        self._plan = plan
        self._pruner, self._live = pruner, pruner.live

    @cached_property
    def _leaving(self) -> dict[ObjectKey, Owner]:
        live_state, leaving = self._live_state, {}
        lacking = {name for parts in staying(live_state.all_works).values() for name in missing_parts(parts)}
        for work in live_state.works:
            is_kept = work.has_hooks(BEFORE_REMOVAL) or work.name in lacking
            if (applied_work := live_state.applied_works.get(work.name)) and not (work.deleting and is_kept):
                keys = applied_work.objects if work.deleting else self._plan.dropped.get(work.name, ())
                leaving.update(dict.fromkeys(keys, Owner(applied_work, work, is_final=work.deleting)))
        return leaving

    def obstacles(self, resource: ManagedResource, error: HubspokeError) -> list[ObjectKey]:
        if not isinstance(error, ApiError):
            return []
        text, changing = str(error), dict.fromkeys(one.key for one in self._plan.outdated)
        suspects = (
            key
            for key in {**changing, **self._leaving}
            if key != resource.key and may_obstruct(text, resource.key, key, is_leaving=key not in changing)
        )
        found = [
            key
            for key in suspects
            if (obj := self._live.whole(key)) and obstructs(text, resource.manifest, key, obj)
            if key in changing or self._pruner.decide([(self._leaving[key], key)])[0].action is PruneAction.DELETE
        ]
        return found if found and self._is_otherwise_valid(resource) else []

    def _is_otherwise_valid(self, resource: ManagedResource) -> bool:
        if resource.key[:2] != ("", "services"):
            return True
        try:
            self._live.spoke.create(
                resource.served.path(resource.key.namespace), without_allocations(resource.body), dry_run=True
            )
        except ApiError as error:
            return error.code not in (400, 422)
        return True

    def remove(self, keys: Collection[ObjectKey], withheld: Collection[str]) -> list[Change]:
        """Prune early those of these objects that are no longer listed, unless their work failed its preflight."""
        owners = (
            (self._leaving[key], key) for key in keys if key in self._leaving and key not in self._live_state.claims
        )
        return self._pruner.prune(
            [(one, key) for one, key in owners if one.work and one.work.bundle not in withheld]
        ).changes
