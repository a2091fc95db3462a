"""Deciding which works to write to a cluster's namespace on the hub, and in what order. Writes nothing."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from .._hub.api import WORKS, annotation, require_known_format
from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.identity import Identity, dig, identify
from .bundles import in_parts, parts_of
from .declaration import Compiled, WantedWork
from .dependencies import dependency_faults
from .work import (
    DECLARED_AS,
    DEPENDS_ON,
    HANDING_OVER,
    PROJECT,
    PROMOTED,
    PUBLISHED,
    RELEASE,
    RESTORES,
    REVISION,
    Work,
    revision_of,
)


@dataclass
class Publication:
    works: Compiled
    project: str
    # "keep" leaves unlisted works of the project alone, "warn" names them, "prune" removes them,
    # and "remove" releases its promoted works too.
    unlisted: str = "keep"
    # Declarations whose placement is in doubt, so that their works must stay.
    in_doubt: frozenset[str] = frozenset()
    history: int = 5  # earlier revisions to keep of each work
    may_be_undone: bool = False  # so the history of a work that it removes must outlast it
    level: str = "none"  # what the run will wait for

    def split(self, existing: Mapping[str, Work]) -> Publication:
        """With large works in parts, and parts that have emptied to be removed."""
        parts = [part for wanted in self.works.present for part in in_parts(wanted, existing)]
        names = {part.name for part in parts}
        if len(names) < len(parts):
            raise HubspokeError("A work is named like a part of a large one (NAME.part-N). Rename it.")
        declared = {wanted.name for wanted in self.works.present}
        emptied = [work.name for work in existing.values() if work.bundle in declared and work.name not in names]
        return replace(self, works=Compiled(parts, self.works.absent + emptied))


@dataclass
class Step:
    wanted: WantedWork
    handing_over: list[Identity] = field(default_factory=list)


def is_current(wanted: WantedWork, work: Work | None) -> bool:
    """Told from metadata alone: the generation shows that nobody has edited the spec since we wrote it."""
    if work is None or work.deleting or annotation(work.body, HANDING_OVER):
        return False
    metadata = work.body["metadata"]
    return (
        annotation(work.body, PUBLISHED) == stamp(wanted, work.generation)
        and wanted.labels.items() <= metadata.get("labels", {}).items()
        and wanted.annotations.items() <= metadata.get("annotations", {}).items()
    )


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
        if work.project == publication.project and work.name not in listed
        if not work.asks_for(PROMOTED) or publication.unlisted == "remove" or work.bundle in publication.works.absent
    ]


def removals(publication: Publication, existing: Mapping[str, Work]) -> list[Work]:
    def is_unwanted(work: Work) -> bool:
        declared_as = annotation(work.body, DECLARED_AS)
        is_pruned = publication.unlisted in ("prune", "remove") and declared_as not in publication.in_doubt
        return is_pruned or declared_as in publication.works.absent

    named = [existing[name] for name in publication.works.absent if name in existing]
    return named + list(filter(is_unwanted, unlisted(publication, existing)))


def steps(changed: list[WantedWork], existing: Mapping[str, Work]) -> Iterator[Step]:
    """An order in which an object that moves between works is claimed by one of them at every moment."""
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
        # Works that swap objects each go first, so one of them has to vouch for what it lets go.
        in_transit = sorted(losses[wanted.name] & awaited)
        yield Step(wanted, in_transit)
        if in_transit:
            unfinished.append(Step(wanted))
    yield from unfinished


def numbering(name: str, existing: Mapping[str, Work]) -> dict[str, str]:
    """Each work counts its revisions, and a cluster its releases: the revisions that were published together."""
    parts = [work for work in parts_of(name, existing) if not work.deleting]
    releases = (annotation(work.body, RELEASE) for work in existing.values())
    release = max((int(number) for number in releases if number.isdecimal()), default=0) + 1
    return {REVISION: str(revision_of(parts) + 1 if parts else 1), RELEASE: str(release)}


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


def work_body(step: Step, cluster: str, current: Work | None, numbers: Mapping[str, str]) -> Object:
    """The object to store. Finalizers and other people's labels and annotations stay."""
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
    metadata["annotations"] |= {PUBLISHED: stamp(wanted, generation), **numbers}
    if wanted.restores:
        metadata["annotations"][RESTORES] = str(wanted.restores)
    if step.handing_over:
        metadata["annotations"][HANDING_OVER] = json.dumps(step.handing_over)
    metadata.pop("managedFields", None)
    return {"apiVersion": WORKS.api_version, "kind": WORKS.kind, "metadata": metadata, "spec": wanted.spec}


def written_by_us(metadata: Object) -> dict[str, set[str]]:
    ours = [entry for entry in metadata.get("managedFields", []) if entry["manager"] == "hubspoke"]
    return {
        kind: {key for entry in ours for key in dig(entry, "fieldsV1", "f:metadata", f"f:{kind}") or {}}
        for kind in ("labels", "annotations")
    }
