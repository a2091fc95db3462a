"""Identify a plan: its id, what it was made from, and each cluster's part, which `hubspoke_approved` reads back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils._approval.formats import FORMAT, as_stored, from_stored
from ...module_utils._approval.rules import INCOMPLETE, digest_of, id_of
from ...module_utils._kube.resources import Object
from ...module_utils._model.approval import PLANNED, ClusterPlan


@dataclass(frozen=True)
class PlanIdentity:
    """This tells one plan from another. Where hosts differ in a text, it lists all of theirs."""

    id: str  # `incomplete` if a cluster failed or was skipped; empty for `reconcile`, which takes no approval
    operation: str
    project: str
    commit: str
    version: str
    plans: Mapping[str, ClusterPlan]

    @property
    def digests(self) -> dict[str, str]:
        """Return the digest of what each cluster would get. Each has its own key, so no two are equal."""
        return {name: digest_of(plan) for name, plan in self.plans.items()}

    def as_data(self) -> Object:
        """Return the keys to merge into the plan's JSON."""
        return {
            "id": self.id,
            "operation": self.operation,
            "project": self.project,
            "commit": self.commit,
            "version": self.version,
            "digests": self.digests,
            "approval": {"format": FORMAT, "clusters": {name: as_stored(plan) for name, plan in self.plans.items()}},
        }


def identity_of(outcomes: Mapping[str, Object | None]) -> PlanIdentity:
    found = {name: one[PLANNED] for name, one in outcomes.items() if one and one.get(PLANNED)}
    plans = {name: from_stored(one["plan"]) for name, one in found.items()}
    has_failed = any(one and one.get("failed") for one in outcomes.values())
    is_whole = len(plans) == len(outcomes) and not has_failed
    return PlanIdentity(
        id="" if not (plans or has_failed) else id_of(plans) if is_whole else INCOMPLETE,
        operation=_listed(plan.operation for plan in plans.values()),
        project=_listed(plan.project for plan in plans.values()),
        commit=_listed(one["commit"] for one in found.values()),
        version=_listed(one["version"] for one in found.values()),
        plans=plans,
    )


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(sorted(set(texts) - {""}))
