"""Decide which works to write to a cluster's namespace on the hub, and in what order. Writes nothing."""

from __future__ import annotations

import json
import uuid
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ..._hub.api import WORKS, annotation, require_known_format
from ..._kube.errors import HubspokeError, InputError
from ..._kube.resources import Object
from ..._manifest.identity import Identity, dig, identify
from ..model.annotations import (
    DECLARED_AS,
    DEPENDS_ON,
    FINISHED_JOBS,
    HANDING_OVER,
    HOOKS_DONE,
    PROJECT,
    PROMOTED,
    PUBLISHED,
    RESTARTS,
    RESTORES,
    TAKES_BACK,
    well_formed,
)
from ..model.wanted import Publication, Unlisted, WantedWork
from ..model.work import Work
from ..rules.dependencies import dependency_faults


@dataclass
class Step:
    """A step is one write of a work, with the objects that are moving from it to another work."""

    wanted: WantedWork
    handing_over: list[Identity] = field(default_factory=list)


def is_current(wanted: WantedWork, work: Work | None) -> bool:
    return work is not None and is_published(wanted, work) and tuple(work.handing_over) == wanted.handing_over


def is_published(wanted: WantedWork, work: Work | None) -> bool:
    """Tell from metadata alone whether the hub has this content, and nobody has edited the spec since."""
    if work is None or work.deleting:
        return False
    metadata = work.body["metadata"]
    return (
        annotation(work.body, PUBLISHED) == stamp(wanted, work.generation)
        and wanted.labels.items() <= metadata.get("labels", {}).items()
        and wanted.annotations.items() <= metadata.get("annotations", {}).items()
    )


def outdated(publication: Publication, existing: Mapping[str, Work]) -> list[WantedWork]:
    return [wanted for wanted in publication.works.present if not is_current(wanted, existing.get(wanted.name))]


def stamp(wanted: WantedWork, generation: int) -> str:
    return f"{wanted.digest}:{generation}"


def require_own(publication: Publication, existing: Mapping[str, Work], cluster: str) -> None:
    for name in [*(wanted.name for wanted in publication.works.present), *publication.works.absent]:
        work = existing.get(name)
        if work is None:
            continue
        require_known_format(work.body)
        if work.asks_for(PROMOTED):  # whichever project declares its name takes it over
            continue
        if work.project not in ("", publication.project):
            raise HubspokeError(
                f"Work {name} of {cluster} belongs to project {work.project}, not {publication.project}. "
                "Rename the work, or set hubspoke_project. Nothing was published."
            )
        if not work.project and name not in publication.works.absent:
            raise HubspokeError(
                f"Work {name} of {cluster} was made outside any project. To take it over, run on the hub: "
                f"kubectl -n {cluster} label manifestwork {name} {PROJECT}={publication.project}"
            )


def unlisted(publication: Publication, existing: Mapping[str, Work]) -> list[Work]:
    listed = {wanted.name for wanted in publication.works.present}.union(publication.works.absent)
    return [
        work
        for work in existing.values()
        if work.project == publication.project and work.name not in listed and publication.scope.covers(work)
        if not work.asks_for(PROMOTED)
        or publication.unlisted is Unlisted.REMOVE
        or work.bundle in publication.works.absent
    ]


def removals(publication: Publication, existing: Mapping[str, Work]) -> list[Work]:
    def is_unwanted(work: Work) -> bool:
        declared_as = annotation(work.body, DECLARED_AS)
        is_pruned = publication.unlisted in (Unlisted.PRUNE, Unlisted.REMOVE) and not publication.doubt_about(work)
        return is_pruned or (declared_as in publication.works.absent and not publication.takes_back)

    named = [existing[name] for name in publication.works.absent if name in existing]
    return named + list(filter(is_unwanted, unlisted(publication, existing)))


def steps(changed: list[WantedWork], existing: Mapping[str, Work]) -> Iterator[Step]:
    """Order the writes so that an object which moves between works is listed by one of them at every moment."""
    listed = {
        wanted.name: set(map(identify, work.manifests)).union(work.handing_over)
        if (work := existing.get(wanted.name))
        else set()
        for wanted in changed
    }
    gains = {wanted.name: wanted.identities - listed[wanted.name] for wanted in changed}
    losses = {wanted.name: listed[wanted.name] - wanted.identities for wanted in changed}
    ordered = sorted(changed, key=lambda wanted: (not gains[wanted.name], bool(losses[wanted.name])))
    awaited = set().union(*gains.values())
    unfinished = []
    for wanted in ordered:
        awaited -= wanted.identities
        # Of two works that swap objects one is written first, so it must mark what it drops as being transferred.
        in_transit = sorted(losses[wanted.name] & awaited)
        yield Step(wanted, in_transit)
        if in_transit:
            unfinished.append(Step(wanted))
    yield from unfinished


def require_sound_dependencies(publication: Publication, existing: Mapping[str, Work], cluster: str) -> None:
    removed = {work.name for work in removals(publication, existing)}
    graph = {work.bundle: work.depends_on for work in existing.values() if not (work.deleting or work.name in removed)}
    known = dependency_faults({work.bundle: work.depends_on for work in existing.values() if not work.deleting})
    declared = {wanted.bundle: wanted.annotations.get(DEPENDS_ON, "").split() for wanted in publication.works.present}
    # A work of someone else's that was broken before is no reason to refuse this one.
    faults = {
        text for name, text in dependency_faults(graph | declared).items() if name in declared or name not in known
    }
    if faults:
        raise InputError(f"Nothing was published for {cluster}: {'; '.join(sorted(faults))}.")


def work_body(step: Step, cluster: str, current: Work | None, notes: Mapping[str, str]) -> Object:
    """Build the ManifestWork to store. Finalizers and other people's labels and annotations stay."""
    wanted = step.wanted
    metadata = {"name": wanted.name, "namespace": cluster, **(current.body["metadata"] if current else {})}
    generation = 1
    if current:
        is_same_spec = annotation(current.body, PUBLISHED) == stamp(wanted, current.generation)
        generation = current.generation + (0 if is_same_spec else 1)
    written = written_by_us(metadata)
    for kind, values in (("labels", wanted.labels), ("annotations", wanted.annotations)):
        others = {key: value for key, value in metadata.get(kind, {}).items() if f"f:{key}" not in written[kind]}
        metadata[kind] = {**others, **values}
    if current and (taken_back := well_formed(current.body, TAKES_BACK)):  # its pruning may not be done yet
        metadata["annotations"][TAKES_BACK] = taken_back
    metadata["annotations"] |= {PUBLISHED: stamp(wanted, generation), **notes}
    if wanted.restarts:
        metadata["annotations"][RESTARTS] = wanted.restarts
    if wanted.has_run_hooks:
        metadata["annotations"][HOOKS_DONE] = "true"
    if wanted.finished_jobs:
        metadata["annotations"][FINISHED_JOBS] = " ".join(wanted.finished_jobs)
    if wanted.restores:
        metadata["annotations"][RESTORES] = str(wanted.restores)
    metadata["annotations"] |= handing_over_notes({*step.handing_over, *wanted.handing_over})
    metadata.pop("managedFields", None)
    return {"apiVersion": WORKS.api_version, "kind": WORKS.kind, "metadata": metadata, "spec": wanted.spec}


def written_by_us(metadata: Object) -> dict[str, set[str]]:
    ours = [entry for entry in metadata.get("managedFields", []) if entry["manager"] == "hubspoke"]
    return {
        kind: {key for entry in ours for key in dig(entry, "fieldsV1", "f:metadata", f"f:{kind}") or {}}
        for kind in ("labels", "annotations")
    }


def handing_over_notes(identities: Collection[Identity]) -> dict[str, str]:
    return {HANDING_OVER: json.dumps(sorted(identities))} if identities else {}


def undoing_notes(publication: Publication) -> dict[str, str]:
    return {TAKES_BACK: publication.takes_back} if publication.takes_back else {}


def imagined(step: Step, cluster: str, current: Work | None, notes: Mapping[str, str]) -> Work:
    """Return the work as the hub would store it, without writing it."""
    current = None if current and current.deleting else current
    body = work_body(step, cluster, current, notes)
    body["metadata"].setdefault("uid", str(uuid.uuid4()))
    body["metadata"]["generation"] = int(annotation(body, PUBLISHED).rpartition(":")[2])
    return Work({**body, "status": current.status if current else {}})
