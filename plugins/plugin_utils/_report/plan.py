"""Build the plan of what a run would change across the fleet, grouping clusters that get the same change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ...module_utils._hub.api import WORKS
from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import some_of
from ...module_utils._manifest.identity import dig
from ...module_utils._manifest.risks import Doubt
from ...module_utils._model.approval import PLANNED
from ...module_utils._model.release import WorkPin
from . import plan_risks
from .causes import Shared, shared, shared_causes, shared_deferrals, shared_pauses
from .fleet import Cluster, fleet_of
from .identity import identity_of
from .stages import by_stage

FORMAT_VERSION = 1
OUTCOMES = ("deleted", "configured", "created")  # in the order that a reviewer needs


def plan_of(generated: str, outcomes: Mapping[str, Object | None]) -> Object:
    fleet, found = fleet_of(outcomes, is_status=False), {name: one or {} for name, one in outcomes.items()}
    changes = _folded(found)
    totals = Counter[str]()
    for change in changes:
        totals[change["outcome"]] += len(change["clusters"]) if change["work"] else 0
    warnings = shared((name, Shared(text)) for name, one in found.items() for text in one.get("warnings") or ())
    identity = identity_of(outcomes).as_data()
    approval = identity.pop("approval")  # last, since it is long and not for people
    return {
        "format_version": FORMAT_VERSION,
        "generated": generated,
        **identity,
        "changed": any(one.get("changed") for one in found.values()),
        "complete": all(cluster.state == "ok" for cluster in fleet),
        "totals": {outcome: totals[outcome] for outcome in OUTCOMES},
        **_fleet_risks(fleet, found),
        "clusters": [
            {"name": one.name, "state": one.state, "changed": bool(found[one.name].get("changed"))} for one in fleet
        ],
        "failures": _as_data([one for one in shared_causes(fleet) if one.is_failure]),
        "pauses": _as_data(shared_pauses(fleet)),
        "deferrals": _as_data(shared_deferrals(fleet)),
        "stages": [
            {"name": one.name, "clusters": [cluster.name for cluster in one.clusters]} for one in by_stage(fleet)
        ],
        "sources": _sources(found),
        "warnings": _as_data(warnings),
        "changes": changes,
        "approval": approval,
    }


def risk_lines(outcomes: Mapping[str, Object | None]) -> list[str]:
    """Word the risks briefly for a terminal, or say nothing if the run has not looked for them."""
    found = {name: one or {} for name, one in outcomes.items()}
    if all(one.get("plan") is None and not one.get(PLANNED) for one in found.values()):
        return []
    return plan_risks.terminal_lines(_fleet_risks(fleet_of(outcomes, is_status=False), found))


def _fleet_risks(fleet: list[Cluster], outcomes: Mapping[str, Object]) -> Object:
    risks = plan_risks.folded((one.name, risk) for one in fleet for risk in _risks(one, outcomes[one.name]))
    return {"risk_counts": plan_risks.counted(risks), "risks": risks}


def _risks(cluster: Cluster, outcome: Object) -> Iterator[Object]:
    changes = list(_reviewed(outcome.get("plan") or dig(outcome, PLANNED, "changes") or []))
    for change in changes:
        yield from plan_risks.of_change(change)
    if cluster.state != "ok":
        yield plan_risks.of_cluster(Doubt.NOT_PLANNED)
    elif outcome.get("changed") and not changes:
        yield plan_risks.of_cluster(Doubt.NOT_SHOWN)


def _sources(outcomes: Mapping[str, Object]) -> list[Object]:
    """List each commit or digest that the plan was made from, with the works and clusters that get it."""
    users: dict[WorkPin, tuple[set[str], dict[str, None]]] = {}
    for cluster, outcome in outcomes.items():
        for pin in outcome.get("pins") or ():
            works, clusters = users.setdefault(WorkPin(**pin | {"work": ""}), (set(), {}))
            works.add(pin["work"])
            clusters[cluster] = None
    return [
        {name: text for name, text in pin._asdict().items() if name != "work"}
        | {"works": sorted(works - {""}), "clusters": list(clusters)}
        for pin, (works, clusters) in sorted(users.items())
    ]


def identity_notes(plan: Object) -> list[tuple[str, str]]:
    """Name what tells this plan from another, as far as it has that."""
    names = ("id", "operation", "project", "commit", "version")
    return [(name, plan[name]) for name in names if plan[name]]


def source_notes(plan: Object) -> list[Object]:
    """Word the plan's sources, in the form of its warnings."""
    notes = []
    for one in plan["sources"]:
        pin = WorkPin("", *(one[name] for name in WorkPin._fields[1:]))
        works = f", for work {some_of(one['works'])}" if one["works"] else ""
        text = f"{pin.request} is {f'{pin.version}, ' * bool(pin.version)}{pin.revision}{works}"
        notes.append({"text": text, "work": "", "clusters": one["clusters"]})
    return notes


def _as_data(texts: list[Shared]) -> list[Object]:
    return [{"text": one.text, "work": one.work, "clusters": one.clusters} for one in texts]


def _folded(outcomes: Mapping[str, Object]) -> list[Object]:
    """Group equal changes across clusters.

    The context lines of a diff may differ, and the first cluster's are shown.
    """
    groups: dict[object, Object] = {}
    for cluster, outcome in outcomes.items():
        for change in _reviewed(outcome.get("plan") or []):
            edits = tuple(line for line in change["diff"].split("\n") if line.startswith(("+", "-")))
            key = (*(change[name] for name in (*plan_risks.IDENTITY, "outcome")), edits, repr(change["risks"]))
            shown = {name: value for name, value in change.items() if name != "risks"}
            groups.setdefault(key, {**shown, "clusters": []})["clusters"].append(cluster)
    return sorted(
        groups.values(), key=lambda one: (OUTCOMES.index(one["outcome"]), one["work"], one["kind"], one["name"])
    )


def _reviewed(changes: list[Object]) -> Iterator[Object]:
    """Yield the changes to show. A ManifestWork counts only if none of its objects does, as on an agent cluster."""
    shown = {change["work"] for change in changes}
    for change in changes:
        if change["work"]:
            yield change
        elif change["kind"] == WORKS.kind and change["name"] not in shown:
            yield {**change, "namespace": ""}


def headline(plan: Object) -> str:
    clusters, totals = plan["clusters"], plan["totals"]
    changing, unplanned = sum(one["changed"] for one in clusters), sum(one["state"] != "ok" for one in clusters)
    text = "Nothing would change."
    if plan["changed"]:
        counts = f"{totals['created']} to create, {totals['configured']} to change, {totals['deleted']} to delete"
        text = f"{counts}, on {changing} of {len(clusters)} clusters."
    elif unplanned:
        text = "No change was found."
    return text + (f" The plan is incomplete: {unplanned} of the clusters failed or were skipped." if unplanned else "")
