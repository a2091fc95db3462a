"""Gather a plan's risks over the fleet, count them and word them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils._kube.resources import Object
from ...module_utils._kube.terminal import printable, some_of
from ...module_utils._manifest.identity import describe
from ...module_utils._manifest.risks import Doubt, Risk

IDENTITY = ("work", "api_version", "kind", "namespace", "name")
_IN_TERMINAL = 3
_LONGEST_LINE = 300
_TITLES = {
    Risk.UNKNOWN: "Unknown",
    Risk.DELETIONS: "Deletions",
    Risk.ADOPTIONS: "Adoptions",
    Risk.RECREATIONS: "Recreations",
    Risk.RESTARTS: "Restarts",
    Risk.IMAGES: "Images",
    Risk.RBAC: "RBAC grants",
    Risk.HOOKS: "Hooks",
}
_DOUBTS = {
    Doubt.AGENT: "a klusterlet applies it, so its objects were not compared",
    Doubt.NO_DRY_RUN: "it could not be dry-run",
    Doubt.AGGREGATION: "the ClusterRoles that may aggregate it could not be listed",
    Doubt.NOT_PLANNED: "the cluster failed or was skipped",
    Doubt.NOT_SHOWN: "something would change that the plan cannot show as an object",
}


class Line(NamedTuple):
    """A line is one risk in words. That of a whole cluster has no subject."""

    subject: str
    work: str
    details: list[str]
    clusters: list[str]


class Section(NamedTuple):
    """A section holds the risks of one kind."""

    title: str
    total: int
    lines: list[Line]


def of_change(change: Object) -> Iterator[Object]:
    return ({name: change[name] for name in IDENTITY} | risk for risk in change["risks"])


def of_cluster(doubt: Doubt) -> Object:
    return dict.fromkeys(IDENTITY, "") | {"risk": Risk.UNKNOWN.value, "cause": doubt.value}


def folded(found: Iterable[tuple[str, Object]]) -> dict[str, list[Object]]:
    """Group (cluster, risk) pairs into a list for every kind of risk, with equal risks as one."""
    groups: dict[str, dict[str, Object]] = {risk.value: {} for risk in Risk}
    for cluster, risk in found:
        entry = {name: value for name, value in risk.items() if name != "risk"}
        clusters = groups[risk["risk"]].setdefault(json.dumps(entry), entry | {"clusters": []})["clusters"]
        if cluster not in clusters[-1:]:
            clusters.append(cluster)
    return {
        risk: sorted(own.values(), key=lambda one: (one["work"], one["kind"], one["namespace"], one["name"]))
        for risk, own in groups.items()
    }


def counted(risks: dict[str, list[Object]]) -> dict[str, int]:
    return {risk: sum(len(one["clusters"]) for one in own) for risk, own in risks.items()}


def summary(plan: Object) -> str:
    counts = [f"{_TITLES[Risk(risk)]} {count}" for risk, count in plan["risk_counts"].items() if count]
    return f"Risks: {', '.join(counts)}." if counts else "No risk was found."


def sections(plan: Object) -> list[Section]:
    return [
        Section(_TITLES[risk], plan["risk_counts"][risk], [_line(risk, one) for one in plan["risks"][risk]])
        for risk in Risk
        if plan["risks"][risk]
    ]


def terminal_lines(plan: Object) -> list[str]:
    lines = [summary(plan)]
    for section in sections(plan):
        for one in section.lines[:_IN_TERMINAL]:
            text = f"{section.title}: " + f"{one.subject} on " * bool(one.subject) + some_of(one.clusters)
            text += f": {'; '.join(one.details)}" * bool(one.details)
            lines.append(f"  {printable(text[:_LONGEST_LINE])}" + "..." * (len(text) > _LONGEST_LINE))
        if len(section.lines) > _IN_TERMINAL:
            lines.append(f"  {section.title}: {len(section.lines) - _IN_TERMINAL} more; hubspoke_plan lists them all")
    return lines


def _line(risk: Risk, one: Object) -> Line:
    subject = describe(one["kind"], one["namespace"], one["name"]) if one["kind"] else ""
    return Line(subject, one["work"], _details(risk, one), one["clusters"])


def _details(risk: Risk, one: Object) -> list[str]:
    match risk:
        case Risk.UNKNOWN:
            return [_DOUBTS[Doubt(one["cause"])]]
        case Risk.DELETIONS:
            return ["it was adopted, not made by the work"] * one["adopted"]
        case Risk.IMAGES:
            images = f"{one['from']} -> {one['to']}" if one["from"] else f"{one['to']} (new)"
            return [f"{one['container']}: {images}" if one["container"] else images]
        case Risk.RBAC:
            return list(one["grants"])
        case Risk.HOOKS:
            return [", ".join(one["events"])]
        case _:
            return []
