"""Decide which works to write to a cluster's namespace on the hub, and in what order. Writes nothing."""

from __future__ import annotations

import json
import uuid
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from .._hub.api import PROJECT, WORKS, annotation, require_known_format
from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.identity import Identity, identify
from .._model.annotations import (
    DECLARED_AS,
    DEPENDS_ON,
    FINISHED_JOBS,
    HOOKS_DONE,
    PROMOTED,
    PUBLISHED,
    RESTARTS,
    RESTORES,
    ROLLS_BACK,
    TRANSFERS,
    well_formed,
)
from .._model.bundle import dependency_faults
from .._model.desired import DesiredState, DesiredWork, Unlisted
from .._model.work import Work, written_by_us


@dataclass
class Step:
    """A step is one write of a work, with the objects that are moving from it to another work."""

    desired: DesiredWork
    transferring: list[Identity] = field(default_factory=list)


def is_current(desired: DesiredWork, work: Work | None) -> bool:
    return work is not None and is_published(desired, work) and tuple(work.transferring) == desired.transferring


def is_published(desired: DesiredWork, work: Work | None) -> bool:
    """Tell from metadata alone whether the hub has this content, and nobody has edited the spec since."""
    if work is None or work.deleting:
        return False
    metadata = work.body["metadata"]
    return (
        annotation(work.body, PUBLISHED) == stamp(desired, work.generation)
        and desired.labels.items() <= metadata.get("labels", {}).items()
        and desired.annotations.items() <= metadata.get("annotations", {}).items()
    )


def outdated(desired_state: DesiredState, existing: Mapping[str, Work]) -> list[DesiredWork]:
    return [desired for desired in desired_state.works.present if not is_current(desired, existing.get(desired.name))]


def stamp(desired: DesiredWork, generation: int) -> str:
    return f"{desired.digest}:{generation}"


def require_own(desired_state: DesiredState, existing: Mapping[str, Work], cluster: str) -> None:
    for name in [*(desired.name for desired in desired_state.works.present), *desired_state.works.absent]:
        work = existing.get(name)
        if work is None:
            continue
        require_known_format(work.body)
        if work.asks_for(PROMOTED):  # whichever project declares its name takes it over
            continue
        if work.project not in ("", desired_state.project):
            raise HubspokeError(
                f"Work {name} of {cluster} belongs to project {work.project}, not {desired_state.project}. "
                "Rename the work, or set hubspoke_project. Nothing was published."
            )
        if not work.project and name not in desired_state.works.absent:
            raise HubspokeError(
                f"Work {name} of {cluster} was made outside any project. To take it over, run on the hub: "
                f"kubectl -n {cluster} label manifestwork {name} {PROJECT}={desired_state.project}"
            )


def unlisted(desired_state: DesiredState, existing: Mapping[str, Work]) -> list[Work]:
    listed = {desired.name for desired in desired_state.works.present}.union(desired_state.works.absent)
    return [
        work
        for work in existing.values()
        if work.project == desired_state.project and work.name not in listed and desired_state.scope.covers(work)
        if not work.asks_for(PROMOTED)
        or desired_state.unlisted is Unlisted.REMOVE
        or work.bundle in desired_state.works.absent
    ]


def removals(desired_state: DesiredState, existing: Mapping[str, Work]) -> list[Work]:
    def is_unwanted(work: Work) -> bool:
        declared_as = annotation(work.body, DECLARED_AS)
        is_pruned = desired_state.unlisted in (Unlisted.PRUNE, Unlisted.REMOVE) and not desired_state.doubt_about(work)
        return is_pruned or (declared_as in desired_state.works.absent and not desired_state.rolls_back)

    named = [existing[name] for name in desired_state.works.absent if name in existing]
    return named + list(filter(is_unwanted, unlisted(desired_state, existing)))


def steps(changed: list[DesiredWork], existing: Mapping[str, Work]) -> Iterator[Step]:
    """Order the writes so that an object which moves between works is listed by one of them at every moment."""
    listed = {
        desired.name: set(map(identify, work.manifests)).union(work.transferring)
        if (work := existing.get(desired.name))
        else set()
        for desired in changed
    }
    gains = {desired.name: desired.identities - listed[desired.name] for desired in changed}
    losses = {desired.name: listed[desired.name] - desired.identities for desired in changed}
    ordered = sorted(changed, key=lambda desired: (not gains[desired.name], bool(losses[desired.name])))
    awaited = set().union(*gains.values())
    unfinished = []
    for desired in ordered:
        awaited -= desired.identities
        # Of two works that swap objects one is written first, so it must mark what it drops as being transferred.
        in_transit = sorted(losses[desired.name] & awaited)
        yield Step(desired, in_transit)
        if in_transit:
            unfinished.append(Step(desired))
    yield from unfinished


def require_sound_dependencies(desired_state: DesiredState, existing: Mapping[str, Work], cluster: str) -> None:
    removed = {work.name for work in removals(desired_state, existing)}
    graph = {work.bundle: work.depends_on for work in existing.values() if not (work.deleting or work.name in removed)}
    known = dependency_faults({work.bundle: work.depends_on for work in existing.values() if not work.deleting})
    declared = {
        desired.bundle: desired.annotations.get(DEPENDS_ON, "").split() for desired in desired_state.works.present
    }
    # A work of someone else's that was broken before is no reason to refuse this one.
    faults = {
        text for name, text in dependency_faults(graph | declared).items() if name in declared or name not in known
    }
    if faults:
        raise InputError(f"Nothing was published for {cluster}: {'; '.join(sorted(faults))}.")


def work_body(step: Step, cluster: str, current: Work | None, notes: Mapping[str, str]) -> Object:
    """Build the ManifestWork to store. Finalizers and other people's labels and annotations stay."""
    desired = step.desired
    metadata = {"name": desired.name, "namespace": cluster, **(current.body["metadata"] if current else {})}
    generation = 1
    if current:
        is_same_spec = annotation(current.body, PUBLISHED) == stamp(desired, current.generation)
        generation = current.generation + (0 if is_same_spec else 1)
    written = written_by_us(metadata)
    for kind, values in (("labels", desired.labels), ("annotations", desired.annotations)):
        others = {key: value for key, value in metadata.get(kind, {}).items() if f"f:{key}" not in written[kind]}
        metadata[kind] = {**others, **values}
    if current and (rolled_back_releases := well_formed(current.body, ROLLS_BACK)):  # its pruning may not be done yet
        metadata["annotations"][ROLLS_BACK] = rolled_back_releases
    metadata["annotations"] |= {PUBLISHED: stamp(desired, generation), **notes}
    if desired.restarts:
        metadata["annotations"][RESTARTS] = desired.restarts
    if desired.has_run_hooks:
        metadata["annotations"][HOOKS_DONE] = "true"
    if desired.finished_jobs:
        metadata["annotations"][FINISHED_JOBS] = " ".join(desired.finished_jobs)
    if desired.restores:
        metadata["annotations"][RESTORES] = str(desired.restores)
    metadata["annotations"] |= transfer_annotations({*step.transferring, *desired.transferring})
    metadata.pop("managedFields", None)
    return {"apiVersion": WORKS.api_version, "kind": WORKS.kind, "metadata": metadata, "spec": desired.spec}


def transfer_annotations(identities: Collection[Identity]) -> dict[str, str]:
    return {TRANSFERS: json.dumps(sorted(identities))} if identities else {}


def rollback_annotations(desired_state: DesiredState) -> dict[str, str]:
    return {ROLLS_BACK: desired_state.rolls_back} if desired_state.rolls_back else {}


def imagined(step: Step, cluster: str, current: Work | None, notes: Mapping[str, str]) -> Work:
    """Return the work as the hub would store it, without writing it."""
    current = None if current and current.deleting else current
    body = work_body(step, cluster, current, notes)
    body["metadata"].setdefault("uid", str(uuid.uuid4()))
    body["metadata"]["generation"] = int(annotation(body, PUBLISHED).rpartition(":")[2])
    return Work({**body, "status": current.status if current else {}}, current.values_key if current else "")


# Track objects that move to a work which this run does not publish, because it is paused or was not named.


def transfers(desired_state: DesiredState, work: Work | None) -> tuple[Identity, ...]:
    if work is None or not (desired_state.claimed or desired_state.unknown_claims):
        return ()
    listed = {*map(identify, work.manifests), *work.transferring}
    dropped = listed.difference(*(desired.identities for desired in desired_state.works.present))
    return tuple(sorted(dropped if desired_state.unknown_claims else dropped & desired_state.claimed))


def mark_transfers(desired_state: DesiredState, existing: Mapping[str, Work]) -> DesiredState:
    """Mark objects that are moving to a work which this run does not publish, so that they are not pruned meanwhile."""

    def noted(desired: DesiredWork) -> DesiredWork:
        if not (identities := transfers(desired_state, existing.get(desired.name))):
            return desired
        copy = replace(desired, transferring=identities)
        copy.contents, copy.digest = desired.contents, desired.digest
        return copy

    return replace(
        desired_state, works=replace(desired_state.works, present=list(map(noted, desired_state.works.present)))
    )
