"""Keep earlier revisions of works in their project's store, in Secrets since they may contain some."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from .._hub.api import HISTORY, PROJECT, annotation
from .._hub.cluster import Cluster
from .._hub.store import Store
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object
from .._memo import cached_property
from .._model.annotations import BOOKKEEPING, PARTS, RESTORES, REVISION, number_in
from .._model.bundle import origin_of, renamed_annotations, revision_of, version_of
from .._model.desired import SIZE_LIMIT, DesiredWork
from .._model.work import Work, written_by_us
from .rules.history import Replacement
from .storage import fits, packed, refused, unpacked

REVISION_TYPE = "hubspoke.k8s/revision"
_WORK = "hubspoke.k8s/work"
_KEY = "work.json.gz"


class Revision(NamedTuple):
    """A revision is identified by its work's name and its number."""

    work: str
    number: int

    @property
    def secret(self) -> str:
        return f"hubspoke.{self.work}.v{self.number}"


class Revisions:
    """Store, load and delete the revisions of one project's works for one cluster."""

    def __init__(self, cluster: Cluster, project: str) -> None:
        self._cluster = cluster
        self._project = project

    @property
    def _place(self) -> Store:
        return self._cluster.store_of(self._project)

    @cached_property
    def _stored(self) -> dict[Revision, Object]:
        """Return the metadata of each stored revision."""
        try:
            found = self._place.select(HISTORY, f"{PROJECT}={self._project}", metadata_only=True)
        except ApiError as error:
            raise refused(self._cluster.name, error) from None
        named = {record: Revision(annotation(one, _WORK), number_in(one, REVISION)) for record, one in found.items()}
        return {one: found[record]["metadata"] for record, one in named.items() if one.secret == record}

    def numbers(self, work: str) -> list[int]:
        return sorted(one.number for one in self._stored if one.work == work)

    def store(self, parts: list[Work]) -> bool:
        """Store a work as it is now, before it is replaced. Return False if it is too large."""
        return self._store(Revision(parts[0].bundle, revision_of(parts)), packed(_joined(parts)))

    def _store(self, revision: Revision, content: str) -> bool:
        if not fits(content):
            return False
        name = self._cluster.name
        secret = self._place.secret(revision.secret, type=REVISION_TYPE, data={_KEY: content})
        secret["metadata"]["labels"] |= {HISTORY: "true", PROJECT: self._project}
        secret["metadata"]["annotations"] |= {_WORK: revision.work, REVISION: str(revision.number)}
        try:
            self._cluster.hub.apply(self._path(revision), secret, metadata_only=True)
        except ApiError as error:
            raise refused(name, error) from None
        self.__dict__.pop("_stored", None)
        return True

    def keep_only(self, works: Iterable[str], history: int, needed: Iterable[Revision]) -> None:
        """Delete all revisions but the last `history` of each of these works, and those that are needed."""
        kept = {Revision(work, number) for work in works for number in self.numbers(work)[-history:]}.union(needed)
        parallel_map(self._cluster.hub.delete, map(self._path, self._stored.keys() - kept))

    def copy(self, names: Mapping[str, str]) -> None:
        """Copy revisions to new work names, replacing any there. Dependencies on an old name are updated too."""
        self.remove(names.values())
        for revision in list(self._stored) if names else ():
            with suppress(DamagedError):
                content = self._content(revision)
                annotations = renamed_annotations(content["annotations"], names)
                if annotations != content["annotations"]:
                    copy = revision._replace(work=names.get(revision.work, revision.work))
                    self._store(copy, packed({**content, "annotations": annotations}))

    def remove(self, works: Collection[str]) -> None:
        parallel_map(self._cluster.hub.delete, [self._path(one) for one in self._stored if one.work in works])
        self.__dict__.pop("_stored", None)

    def load(self, revision: Revision) -> DesiredWork:
        stored = self._content(revision)
        # Whoever may write a project's store must not get a work of another project published from it.
        stored["labels"][PROJECT] = self._project
        desired = _desired_from(revision.work, stored)
        desired.restores = stored["origin"]
        return desired

    def replacements(self, bundles: Mapping[str, list[Work]]) -> Iterator[Replacement]:
        """Yield the revisions that led to these works, without those that were rolled back."""
        for name, parts in bundles.items():
            is_restored = any(annotation(part.body, RESTORES) for part in parts)
            origin, release = origin_of(parts), 0 if is_restored else max(part.release for part in parts)
            while earlier := [number for number in self.numbers(name) if number < origin]:
                revision = Revision(name, earlier[-1])
                metadata = self._stored[revision]
                position = int(metadata["resourceVersion"]) if metadata["resourceVersion"].isdecimal() else 0
                yield Replacement(name, revision.number, release, metadata["creationTimestamp"], position)
                origin, release = min(self._origin(revision), revision.number), 0

    def _origin(self, revision: Revision) -> int:
        try:
            return int(self._content(revision)["origin"])
        except DamagedError:  # which stops a rollback to it, and nothing else
            return revision.number

    def _content(self, revision: Revision) -> Object:
        secret = self._cluster.hub.get(self._path(revision))
        if secret is None:
            known = ", ".join(map(str, self.numbers(revision.work))) or "none"
            raise HubspokeError(
                f"The hub has no revision {revision.number} of work {revision.work} for {self._cluster.name}. "
                f"It keeps: {known}."
            )
        try:
            content: Object = unpacked(secret, _KEY)
        except ValueError:
            place = f"{self._place.namespace}/{self._place.name_of(revision.secret)}"
            raise DamagedError(f"Secret {place} is damaged. Pick another revision.") from None
        return content

    def _path(self, revision: Revision) -> str:
        return self._place.path(revision.secret)


class DamagedError(HubspokeError):
    """A stored revision cannot be read."""


def as_desired(parts: list[Work]) -> DesiredWork:
    """Return a work on the hub as it would be published again."""
    return _desired_from(parts[0].bundle, _joined(parts))


def _desired_from(name: str, stored: Object) -> DesiredWork:
    desired = DesiredWork(name, stored["labels"], stored["annotations"], stored["spec"], stored["size_limit"])
    desired.version = stored.get("version", "")
    if stored["digest"]:  # so that deploying the same sources again finds nothing to do
        desired.digest = stored["digest"]
    return desired


def _joined(parts: list[Work]) -> Object:
    first = parts[0]
    metadata, ours = first.body["metadata"], written_by_us(first.body["metadata"])
    labels, annotations = (
        {key: text for key, text in metadata.get(kind, {}).items() if f"f:{key}" in ours[kind] or key == PROJECT}
        for kind in ("labels", "annotations")
    )
    manifests = [manifest for part in parts for manifest in part.manifests]
    is_split = PARTS in annotations
    return {
        "origin": origin_of(parts),
        "version": version_of(parts),
        "labels": labels,
        "annotations": {key: text for key, text in annotations.items() if key not in BOOKKEEPING},
        "spec": {**first.body["spec"], "workload": {"manifests": manifests}},
        "size_limit": SIZE_LIMIT if is_split else 0,
        "digest": "" if is_split else first.digest,
    }
