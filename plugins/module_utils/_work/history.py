"""Earlier revisions of works, kept in Secrets in the cluster's namespace on the hub, since they may hold some."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from .._hub.api import annotation, own_object, require_known_format
from .._hub.cluster import Cluster
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import SECRETS, Object
from .._manifest.changes import Report
from .._manifest.validation import encoded, stored_size
from .declaration import SIZE_LIMIT, WantedWork
from .publication import written_by_us
from .work import (
    HANDING_OVER,
    MEMBERS,
    PARTS,
    PROJECT,
    PUBLISHED,
    RELEASE,
    RESTORES,
    REVISION,
    Work,
    origin_of,
    revision_of,
)

_HISTORY = "hubspoke.k8s/history"
_WORK = "hubspoke.k8s/work"
_SECRET_LIMIT = 1_000_000
_BOOKKEEPING = (PUBLISHED, HANDING_OVER, PARTS, MEMBERS, REVISION, RELEASE, RESTORES)


class Revision(NamedTuple):
    work: str
    number: int

    @property
    def secret(self) -> str:
        return f"hubspoke.{self.work}.v{self.number}"


class History:
    def __init__(self, cluster: Cluster, project: str) -> None:
        self._cluster = cluster
        self._project = project

    @cached_property
    def revisions(self) -> set[Revision]:
        selector = f"{_HISTORY},{PROJECT}={self._project}"
        try:
            found = self._cluster.hub.list(
                SECRETS.path(self._cluster.name), metadata_only=True, label_selector=selector
            )
        except ApiError as error:
            raise self._refused(error) from None
        return {Revision(annotation(one, _WORK), int(annotation(one, REVISION))) for one in found}

    def numbers(self, work: str) -> list[int]:
        return sorted(one.number for one in self.revisions if one.work == work)

    def store(self, parts: list[Work], limit: int, report: Report) -> None:
        """Keep a work as it is now, before it is replaced."""
        revision = Revision(parts[0].bundle, revision_of(parts))
        content = gzip.compress(json.dumps(_joined(parts)).encode(), compresslevel=3, mtime=0)
        if len(content) > _SECRET_LIMIT:
            report.warn(f"Revision {revision.number} of work {revision.work} is too large to keep for a rollback.")
            return
        data = {"work.json.gz": base64.b64encode(content).decode()}
        secret = own_object(SECRETS, self._cluster.name, revision.secret, type="hubspoke.k8s/revision", data=data)
        secret["metadata"]["labels"] |= {_HISTORY: "true", PROJECT: self._project}
        secret["metadata"]["annotations"] |= {_WORK: revision.work, REVISION: str(revision.number)}
        older = [number for number in self.numbers(revision.work) if number < revision.number]
        try:
            self._cluster.hub.apply(SECRETS.path(self._cluster.name, revision.secret), secret, metadata_only=True)
        except ApiError as error:
            raise self._refused(error) from None
        kept = [*older, revision.number][-limit:]
        self._delete([one for one in self.revisions if one.work == revision.work and one.number not in kept])
        self.revisions.add(revision)

    def keep_only(self, works: Collection[str]) -> None:
        self._delete([one for one in self.revisions if one.work not in works])

    def load(self, revision: Revision) -> WantedWork:
        secret = self._cluster.hub.get(SECRETS.path(self._cluster.name, revision.secret))
        if secret is None:
            known = ", ".join(map(str, self.numbers(revision.work))) or "none"
            raise HubspokeError(
                f"The hub has no revision {revision.number} of work {revision.work} for {self._cluster.name}. "
                f"It keeps: {known}."
            )
        require_known_format(secret)
        try:
            stored = json.loads(gzip.decompress(base64.b64decode(secret["data"]["work.json.gz"])))
        except (KeyError, OSError, ValueError, EOFError, zlib.error):
            raise HubspokeError(
                f"Secret {self._cluster.name}/{revision.secret} is damaged. Pick another revision."
            ) from None
        wanted = WantedWork(revision.work, stored["labels"], stored["annotations"], stored["spec"])
        wanted.size_limit, wanted.restores = stored["size_limit"], stored["origin"]
        if stored["digest"]:  # so that deploying the same sources again finds nothing to do
            wanted.digest = stored["digest"]
        return wanted

    def _delete(self, revisions: list[Revision]) -> None:
        for revision in revisions:
            self._cluster.hub.delete(SECRETS.path(self._cluster.name, revision.secret))
            self.revisions.discard(revision)

    def _refused(self, error: ApiError) -> HubspokeError:
        return HubspokeError(
            f"Cannot keep the history of {self._cluster.name}'s works on the hub: {error}. "
            "Grant that right, or set hubspoke_history to 0."
        )


def _joined(parts: list[Work]) -> Object:
    first = parts[0]
    metadata, ours = first.body["metadata"], written_by_us(first.body["metadata"])
    labels, annotations = (
        {key: text for key, text in metadata.get(kind, {}).items() if f"f:{key}" in ours[kind] or key == PROJECT}
        for kind in ("labels", "annotations")
    )
    manifests = [manifest for part in parts for manifest in part.manifests]
    digest, _, generation = annotation(first.body, PUBLISHED).partition(":")
    is_split = PARTS in annotations
    return {
        "origin": origin_of(parts),
        "labels": labels,
        "annotations": {key: text for key, text in annotations.items() if key not in _BOOKKEEPING},
        "spec": {**first.body["spec"], "workload": {"manifests": manifests}},
        "size_limit": max(SIZE_LIMIT, *(stored_size(encoded(one)) for one in manifests)) if is_split else 0,
        "digest": digest if generation == str(first.generation) and not is_split else "",
    }
