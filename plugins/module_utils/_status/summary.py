"""Summarize a work for a module's result. A summary has no manifests, and so no Secrets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._health.rules.readiness import current_condition, incomplete, judge, level_reached
from .._hub.api import annotation
from .._kube.resources import Object
from .._manifest.changes import Failure, folded
from .._model.annotations import REVISION
from .._model.bundle import bundled, release_of, revision_of, version_of
from .._model.release import ReadinessLevel
from .._model.work import Work


def summary(parts: list[Work], diagnoses: Mapping[Failure, Failure] | None = None) -> Object:
    """Summarize the parts of one work. `diagnoses` has a fuller account of some of its problems."""
    staying = [part for part in parts if not part.deleting]
    first, gaps = (staying or parts)[0], incomplete(parts)
    judgements = [judge(part, ReadinessLevel.HEALTHY) for part in staying]
    if gaps or not staying:
        reached = ReadinessLevel.NONE
    else:
        reached = (
            ReadinessLevel.HEALTHY if all(readiness.is_met for readiness in judgements) else level_reached(staying)
        )
    is_observed = bool(staying) and all(current_condition(part, "Healthy") for part in staying)
    unwell = (
        "failed" if any(readiness.failed for readiness in judgements) else "progressing" if is_observed else "unknown"
    )
    revision = revision_of(parts) if annotation(first.body, REVISION) else 0
    problems = [*gaps, *(each for one in judgements for each in one.failed + one.waiting)]
    if diagnoses:  # those with a known cause come first
        problems = [diagnoses.get(one, one) for one in sorted(problems, key=lambda one: diagnoses.get(one, one) == one)]
    return {
        "name": first.bundle,
        "cluster": first.body["metadata"]["namespace"],
        "project": first.project,
        "parts": [part.name for part in parts],
        "generation": first.generation,
        "manifests": sum(len(part.manifests) for part in staying),
        **{str(level): reached >= level for level in ReadinessLevel if level},
        # What preflight has refused has left the revision before in place.
        **({"available": True} if any(part.earlier_revision for part in staying) else {}),
        "health": "healthy" if reached is ReadinessLevel.HEALTHY else unwell,
        "revision": revision,
        "release": release_of(parts),
        "version": version_of(parts),
        "running": revision if reached else max(part.earlier_revision for part in parts),
        "complete": all(part.complete for part in parts),
        "deleting": not staying,
        "problems": [cause.text for cause in folded(problems)],
    }


def summaries(works: Iterable[Work], diagnoses: Mapping[Failure, Failure] | None = None) -> list[Object]:
    return [summary(parts, diagnoses) for parts in bundled(works).values()]
