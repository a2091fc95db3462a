"""Prune the objects that AppliedManifestWorks own and their works no longer list, in reverse order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from .._apply.rules.errors import is_lost_race
from .._apply.rules.ownership import Ownership
from .._apply.writes import Writes
from .._kube.errors import ApiError
from .._kube.parallel import parallel_map
from .._kube.resources import CRDS, Object
from .._manifest.changes import Change, Code, Outcome
from .._manifest.identity import ObjectKey, dig
from .._manifest.order import tier
from .._memo import cached_property
from .._spoke.objects import LiveObjects
from .in_use import Claims, Uses
from .rules.guards import Decision, Owner, PruneAction, PruneGuards, contains, removal_ranks
from .rules.in_use import MOUNTED_KINDS

_ATTEMPTS = 5
_GOING = (PruneAction.DELETE, PruneAction.AWAIT)
Target = tuple[Owner, ObjectKey]


@dataclass
class Pruned:
    """This holds the result of pruning: the changes, and the objects that are not gone yet."""

    changes: list[Change] = field(default_factory=list)
    remaining: set[Target] = field(default_factory=set)  # stay tracked
    terminating: dict[ObjectKey, str] = field(default_factory=dict)

    def left_to(self, owner: Owner) -> set[ObjectKey]:
        return {key for one, key in self.remaining if one == owner}


@dataclass(frozen=True)
class Pruner:
    """Decide what happens to each object that is no longer listed, and delete or orphan it."""

    live: LiveObjects
    guards: PruneGuards
    uses: Uses
    ownership: Ownership
    writes: Writes
    shows_content: bool  # of what is deleted, which takes a request each

    def prune(self, targets: Sequence[Target], may_empty: Callable[[], bool] = lambda: True) -> Pruned:
        """Prune the targets. `may_empty` is asked once only Namespaces and CRDs are left, and says if those may go."""
        result = Pruned()
        for target in targets:
            if doubt := self.live.why_unknown(target[1]):
                self._stay(
                    result, target, Outcome.FAILED, f"cannot tell whether it is gone, so it stays recorded: {doubt}"
                )
        present = [target for target in targets if self.live.get(target[1])]
        decisions = dict(zip(present, self.decide(present), strict=True))
        if any(decision.action in (PruneAction.DELETE, PruneAction.ORPHAN) for decision in decisions.values()):
            self.writes.begin()

        def give_up(some: Sequence[Target]) -> None:
            parallel_map(lambda target: self._give_up(result, target, decisions[target]), some)

        # First, or a later iteration would not know why a Namespace stays.
        staying = [target for target in present if decisions[target].action not in _GOING]
        give_up([target for target in staying if _is_container(target[1])])
        give_up([target for target in staying if not _is_container(target[1])])
        going = [target for target in present if decisions[target].action in _GOING]
        self._in_order([target for target in going if not _is_container(target[1])], give_up, result)
        containers = [target for target in going if _is_container(target[1])]
        if result.remaining or not may_empty():
            result.remaining.update(containers)
        else:
            give_up(containers)
        result.changes.sort(key=lambda change: (-tier(change.kind), change.subject))
        return result

    def decide(self, targets: Sequence[Target]) -> list[Decision]:
        """Decide the prune action for existing objects: by the guards, and then by what still uses each."""
        decisions = {target: self._by_guards(target) for target in targets}
        kinds = {target: self.live.resource(target[1]).kind for target in targets}
        for target, kind in kinds.items():
            is_mountable = decisions[target].action is PruneAction.DELETE and kind in MOUNTED_KINDS
            if is_mountable and (user := self.uses.rollout_needing(target[1], kind)):
                decisions[target] = Decision(
                    PruneAction.KEEP, f"old pods of {user.identity} still use it", code=Code.IN_USE
                )
        account = next(
            (
                one
                for one, kind in kinds.items()
                if kind == "ServiceAccount" and decisions[one].action is PruneAction.KEEP
            ),
            None,
        )
        for target in (one for one in targets if decisions[one].action is PruneAction.DELETE):
            if account and target[1].group == "rbac.authorization.k8s.io":
                decisions[target] = Decision(
                    PruneAction.KEEP, f"ServiceAccount {account[1].name} stays, and may need it"
                )
            elif _is_container(target[1]):
                decisions[target] = self._of_container(target, decisions)
        going = [key for (_, key), one in decisions.items() if one.action in _GOING and _is_container(key)]
        for target in (
            one for one in targets if kinds[one] == "Secret" and decisions[one].action is PruneAction.DELETE
        ):
            if not any(contains(key, target[1]) for key in going):
                decisions[target] = self._of_secret(target) or decisions[target]
        return list(decisions.values())

    @cached_property
    def _claims(self) -> Claims:
        return Claims(self.uses.live_state, self.live, self.guards)

    def _of_secret(self, target: Target) -> Decision | None:
        """Orphan a Secret instead of deleting it, if a claim whose data it may unlock stays."""
        reason = self._claims.why_needed(*target)
        return Decision(PruneAction.ORPHAN, reason) if reason else None

    def _by_guards(self, target: Target) -> Decision:
        owner, key = target
        return self.guards.decide(owner, key, self.live.resource(key).kind, self.live.present[key], owner.uids[key])

    def _of_container(self, target: Target, decisions: dict[Target, Decision]) -> Decision:
        """Keep a Namespace or CRD whose deletion would also delete an object that stays."""
        for inner, decision in decisions.items():
            if (
                decision.action in (PruneAction.ORPHAN, PruneAction.UNTRACK)
                and contains(target[1], inner[1])
                and not decision.is_built_in
            ):
                return Decision(
                    PruneAction.ORPHAN, f"{self._change(inner, Outcome.KEPT, '').subject} stays, and needs it"
                )
        if target[1].plural == CRDS.plural:
            going = {
                self.live.present[key]["metadata"]["uid"] for (_, key), one in decisions.items() if one.action in _GOING
            }
            try:
                if instance := self.uses.foreign_instance(target[1], going):
                    return Decision(PruneAction.ORPHAN, f"{instance} is not the work's, and would go with it")
            except ApiError as error:
                return Decision(PruneAction.KEEP, f"cannot tell whether it has instances: {error}")
        return decisions[target]

    def _in_order(self, targets: list[Target], give_up: Callable[[Sequence[Target]], None], result: Pruned) -> None:
        """Prune in reverse sync order. An earlier wave waits for a later one to be gone."""
        ranks = removal_ranks({key: (self.live.resource(key).kind, self.live.present[key]) for _, key in targets})
        targets.sort(key=lambda target: ranks[target[1]], reverse=True)
        for (number, _), group in groupby(targets, key=lambda target: ranks[target[1]]):
            if any(ranks[key][0] > number for key in result.terminating):
                result.remaining.update(group)
            else:
                give_up(list(group))

    def _give_up(self, result: Pruned, target: Target, decision: Decision) -> None:
        key = target[1]
        resource = self.live.resource(key) if self.live.get(key) else None
        for attempt in range(_ATTEMPTS):
            try:
                if obj := self.live.get(key):
                    is_revisited = attempt and decision.action is PruneAction.DELETE
                    self._carry_out(result, target, obj, self._by_guards(target) if is_revisited else decision)
                return
            except ApiError as error:
                if not (resource and (is_lost_race(error) or error.code == 404)) or attempt == _ATTEMPTS - 1:
                    self._stay(result, target, Outcome.FAILED, f"could not be removed: {error}")
                    return
            self.live.reread(key, resource)

    def _carry_out(self, result: Pruned, target: Target, obj: Object, decision: Decision) -> None:
        owner, key = target
        if decision.action is PruneAction.AWAIT:
            self._await_end(result, target, obj)
        elif decision.action is PruneAction.KEEP:
            self._stay(result, target, Outcome.KEPT, decision.reason, decision.code)
        elif decision.action is PruneAction.DELETE:
            change = self._change(target, Outcome.DELETED, decision.reason)
            if obj["metadata"]["uid"] in owner.applied_work.observed_release.adopted:
                change.reason, change.code = f"{change.reason}; it was adopted, not made by the work", Code.ADOPTED
            change.showing(self.live.whole(key) if self.shows_content else None, None)
            if left := self.writes.delete(key, obj):
                self._await_end(result, target, left)
            result.changes.append(change)
        else:
            if decision.action is PruneAction.ORPHAN:
                owners = [one for one in self.ownership.desired(key, obj) if one["uid"] != owner.applied_work.uid]
                self.writes.set_owners(key, obj, owners)
            result.changes.append(self._change(target, Outcome.KEPT, decision.reason))

    def _await_end(self, result: Pruned, target: Target, obj: Object) -> None:
        finalizers = ", ".join(dig(obj, "metadata", "finalizers") or ())
        subject = self._change(target, Outcome.DELETED, "").subject
        result.terminating[target[1]] = f"{subject} is terminating" + (f", held by {finalizers}" if finalizers else "")
        result.remaining.add(target)

    def _stay(self, result: Pruned, target: Target, outcome: Outcome, reason: str, code: Code = Code.NONE) -> None:
        result.remaining.add(target)
        result.changes.append(replace(self._change(target, outcome, reason), code=code))

    def _change(self, target: Target, outcome: Outcome, reason: str) -> Change:
        owner, key = target
        if self.live.get(key):
            api_version, kind = self.live.resource(key).api_version, self.live.resource(key).kind
        else:
            api_version, kind = f"{key.group}/{owner.applied_work.objects[key].version}".lstrip("/"), key.plural
        return Change(api_version, kind, key.namespace, key.name, outcome, reason, owner.applied_work.work_name)


def _is_container(key: ObjectKey) -> bool:
    return key[:2] in (("", "namespaces"), (CRDS.group, CRDS.plural))
