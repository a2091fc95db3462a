"""Move a work and its history to a new name on the hub. A sync then moves its objects."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace

from .._hub.api import WORKS, require_known_format
from .._hub.cluster import Cluster
from .._kube.errors import HubspokeError
from .._manifest.conditions import timestamp
from .._memo import cached_property
from .._model.annotations import PROMOTED, PUBLISHED, REMOVED_BY, RENAMED_TO, VALUES_MOVED
from .._model.bundle import origin_of, parts_of, renamed_annotations, renamed_part, revision_of, staying
from .._model.desired import DesiredState, DesiredWork
from .._model.release import joint_digest
from .._model.request import ClusterRequest
from .._model.work import Work
from .._prune.rules.orphan import widened
from .._releases.history import ProjectHistory
from .deletion_policy import await_klusterlet, stored_option
from .rules import is_published
from .split import in_parts
from .write import WorkWriter


class Renaming:
    """Rename works without changing their content, which is published afterwards as for any other work."""

    def __init__(self, desired_state: DesiredState, existing: Mapping[str, Work], cluster: str) -> None:
        self._desired_state, self._existing, self._cluster = desired_state, existing, cluster
        self._bundles = bundles = staying(existing)
        self.names = {one.renamed_from: one.name for one in desired_state.works.present if one.renamed_from in bundles}
        self.old_parts = [part for name in self.names for part in bundles[name]]
        for old, new in self.names.items():
            self._require_free(bundles[old][0], new)

    def _require_free(self, old: Work, new: str) -> None:
        require_known_format(old.body)
        taken = parts_of(new, self._existing)
        if old.project != self._desired_state.project or old.asks_for(PROMOTED):
            obstacle = f"{old.bundle} is not a declared work of project {self._desired_state.project}"
        elif any(part.deleting for part in taken):
            obstacle = f"an earlier {new} is still being deleted"
        elif taken and old.renamed_to != new:
            obstacle = "the hub has both"
        else:
            return
        raise HubspokeError(
            f"Work {old.bundle} of {self._cluster} cannot be renamed to {new}: {obstacle}. Check `renamed_from`. "
            "Nothing was published."
        )

    @cached_property
    def _copies(self) -> dict[str, Work]:
        """Return the renamed works, and those that depend on them, as they are to be stored."""
        touched = (
            part
            for name, parts in self._bundles.items()
            for part in parts
            if name in self.names or not self.names.keys().isdisjoint(part.depends_on)
        )
        copies = {copy.name: copy for copy in map(self._copy, touched)}
        for desired in self._desired_state.works.present:
            if desired.name in {copy.bundle for copy in copies.values()} and self._changes_only_names(desired):
                for part in in_parts(desired, copies):
                    copy = copies[part.name]
                    copy.body["metadata"]["annotations"][PUBLISHED] = f"{part.digest}:{copy.generation}"
        done = {part.name for new in self.names.values() for part in parts_of(new, self._existing)}  # by a killed run
        return {name: copy for name, copy in copies.items() if name not in done}

    def _copy(self, part: Work) -> Work:
        metadata = part.body["metadata"]
        annotations = renamed_annotations(metadata.get("annotations", {}), self.names)
        if part.bundle not in self.names:
            return Work({**part.body, "metadata": {**metadata, "annotations": annotations}})
        annotations = {
            key: text for key, text in annotations.items() if key not in (PUBLISHED, RENAMED_TO, VALUES_MOVED)
        }
        fresh = {
            "name": renamed_part(part.name, part.bundle, self.names[part.bundle]),
            "namespace": self._cluster,
            "labels": metadata["labels"],
            "annotations": annotations | ({PUBLISHED: f"{part.digest}:1"} if part.digest else {}),
            "uid": str(uuid.uuid4()),
            "generation": 1,
        }
        return Work(
            {"apiVersion": WORKS.api_version, "kind": WORKS.kind, "metadata": fresh, "spec": part.body.get("spec")}
        )

    def _changes_only_names(self, desired: DesiredWork) -> bool:
        former = {new: old for old, new in self.names.items()}
        name = former.get(desired.name, desired.name)
        parts = in_parts(
            replace(desired, name=name, annotations=renamed_annotations(desired.annotations, former)), self._existing
        )
        is_whole = len(parts) == len(self._bundles.get(name, ()))
        return is_whole and all(is_published(part, self._existing.get(part.name)) for part in parts)

    @property
    def previewed(self) -> Mapping[str, Work]:
        if not self.names:
            return self._existing
        leaving = {}
        for part in self.old_parts:
            annotations = {**part.body["metadata"]["annotations"], RENAMED_TO: self.names[part.bundle]}
            metadata = {**part.body["metadata"], "annotations": annotations, "deletionTimestamp": timestamp()}
            leaving[part.name] = Work({**part.body, "metadata": metadata})
        return {**self._existing, **self._copies, **leaving}

    def carry_out(self, writer: WorkWriter, history: ProjectHistory | None) -> None:
        """Do all of the renaming except deleting the old works. While those remain, a rerun repeats this."""
        if history:
            history.prepare_renaming(self._existing, self.names)
        for part in self.old_parts:
            writer.annotate(part, {RENAMED_TO: self.names[part.bundle]})
        for name, copy in self._copies.items():
            if name in self._existing:
                writer.rewrite(self._existing[name], copy.body["metadata"]["annotations"])
            else:
                writer.create(copy)
        if history:
            digests = {
                (name, revision): joint_digest([part.digest for part in parts])
                for name, parts in staying(self.previewed).items()
                for revision in (revision_of(parts), origin_of(parts))
                if not set(self.names.values()).isdisjoint((name, *parts[0].depends_on))
            }
            history.finish_renaming(self.names, digests)

    def delete_old(self, writer: WorkWriter, cluster: Cluster, request: ClusterRequest) -> None:
        if cluster.has_agent:  # a klusterlet knows no order between works
            for part in self.old_parts:
                writer.set_delete_option(part, widened(stored_option(part), {"propagationPolicy": "Orphan"}))
            await_klusterlet(cluster, request, self.old_parts)
        for part in self.old_parts:
            writer.remove(part, {REMOVED_BY: request.run.id})
