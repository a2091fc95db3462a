"""Write a cluster's works to the hub, or dry-run that."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .._hub.api import PROJECT, WORK_FINALIZER, WORKS, annotation
from .._hub.cluster import Cluster
from .._hub.install import create_custom
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object
from .._model.annotations import PUBLISHED
from .._model.work import Work
from .rules import Step, imagined, work_body
from .secrets import SecretStore, opened

_ATTEMPTS = 5


class WorkWriter:
    """Create, update and delete a cluster's works on the hub."""

    is_dry_run = False

    def __init__(
        self, cluster: Cluster, secret_store: SecretStore, guard: Callable[[], None], *, is_synced_next: bool
    ) -> None:
        """Set up a writer whose `guard` raises once the run may no longer write."""
        self._cluster = cluster
        self._secret_store = secret_store
        self._guard = guard
        self._is_synced_next = is_synced_next

    def store(self, step: Step, current: Work | None, notes: Mapping[str, str]) -> Work:
        name = step.desired.name
        for _ in range(_ATTEMPTS):
            try:
                return self._store_over(step, current, notes)
            except ApiError as error:
                if error.code != 409:
                    raise HubspokeError(f"The hub refused work {name} of {self._cluster.name}: {error}") from None
            found = self._cluster.hub.get(self._path(name))
            current = opened(self._cluster, found) if found else None
            if current and current.project != step.desired.labels[PROJECT]:
                break
        raise HubspokeError(f"Work {name} of {self._cluster.name} keeps changing on the hub. Run again.")

    def set_delete_option(self, work: Work, option: Object) -> None:
        self._guard()
        patch = {"metadata": {"uid": work.uid}, "spec": {"deleteOption": option}}
        try:
            self._cluster.hub.merge_patch(self._path(work.name), patch, dry_run=self.is_dry_run, metadata_only=True)
        except ApiError as error:
            if error.code != 404:
                raise HubspokeError(
                    f"The hub refused the deleteOption of work {work.name} of {self._cluster.name}, "
                    f"so no work was deleted: {error}"
                ) from None

    def create(self, work: Work) -> None:
        self._guard()
        metadata = {key: value for key, value in work.body["metadata"].items() if key not in ("uid", "generation")}
        self._put({**work.body, "metadata": metadata}, None)

    def rewrite(self, work: Work, notes: Mapping[str, str]) -> Work:
        """Write a work again with the same content, moving its Secret values to where they belong."""
        for _ in range(_ATTEMPTS):
            metadata = {key: value for key, value in work.body["metadata"].items() if key != "managedFields"}
            metadata["annotations"] = {**metadata["annotations"], **notes}
            try:
                self._guard()
                return self._put({**work.body, "metadata": metadata}, work)
            except ApiError as error:
                found = self._cluster.hub.get(self._path(work.name)) if error.code == 409 else None
                if found is None:
                    raise HubspokeError(f"The hub refused work {work.name} of {self._cluster.name}: {error}") from None
                work = opened(self._cluster, found)
        raise HubspokeError(f"Work {work.name} of {self._cluster.name} keeps changing on the hub. Run again.")

    def annotate(self, work: Work, notes: Mapping[str, str]) -> None:
        if news := {key: text for key, text in notes.items() if annotation(work.body, key) != text}:
            try:
                self._patch_metadata(work, {"uid": work.uid, "annotations": news})
            except ApiError as error:
                if error.code != 404:
                    raise

    def remove(self, work: Work, notes: Mapping[str, str]) -> None:
        """Delete a work, after adding `notes` as annotations for the sync that removes its objects."""
        self.annotate(work, notes)
        if not work.deleting:
            self._guard()
            self._cluster.hub.delete(self._path(work.name), uid=work.uid)

    def _store_over(self, step: Step, current: Work | None, notes: Mapping[str, str]) -> Work:
        self._guard()
        if current and current.deleting:
            self._call_off_deletion(current)
            current = None
        body = work_body(step, self._cluster.name, current, notes)
        if current is None and self._is_synced_next:  # which saves the sync a write of the whole work
            body["metadata"]["finalizers"] = [WORK_FINALIZER]
        return self._put(body, current, is_stamped=True)

    def _put(self, body: Object, current: Work | None, *, is_stamped: bool = False) -> Work:
        hub = self._cluster.hub
        sent, values = self._secret_store.for_the_hub(body, current, dry_run=self.is_dry_run)
        if current is None:
            stored = Work(create_custom(hub, WORKS, sent, dry_run=self.is_dry_run))
        else:
            stored = Work(hub.replace(self._path(current.name), sent, dry_run=self.is_dry_run))
        actual = f"{annotation(sent, PUBLISHED).partition(':')[0]}:{stored.generation}"
        if is_stamped and annotation(stored.body, PUBLISHED) != actual:  # the spec turned out to be the same
            version = stored.body["metadata"]["resourceVersion"]
            self._patch_metadata(stored, {"resourceVersion": version, "annotations": {PUBLISHED: actual}})
            stored.body["metadata"]["annotations"][PUBLISHED] = actual  # externalized values keep their digest
        return Work(values.opened(stored.body), values.key) if values else stored

    def _call_off_deletion(self, work: Work) -> None:
        """Release a work that is declared again before a sync removed it.

        Its AppliedManifestWork stays, so the new work inherits the objects.
        """
        if self._cluster.has_agent or work.body["metadata"].get("finalizers") != [WORK_FINALIZER]:
            raise HubspokeError(
                f"Work {work.name} of {self._cluster.name} is still being deleted. Run again when it is gone."
            )
        self._patch_metadata(work, {"resourceVersion": work.body["metadata"]["resourceVersion"], "finalizers": None})

    def _patch_metadata(self, work: Work, metadata: Object) -> None:
        self._guard()
        stored = self._cluster.hub.merge_patch(self._path(work.name), {"metadata": metadata}, metadata_only=True)
        work.take_metadata(stored)

    def _path(self, name: str) -> str:
        return WORKS.path(self._cluster.name, name)


class DryWorkWriter(WorkWriter):
    """Dry-run the writes of a cluster's works, for check mode and validation."""

    is_dry_run = True

    def __init__(self, cluster: Cluster, secret_store: SecretStore) -> None:
        super().__init__(cluster, secret_store, lambda: None, is_synced_next=False)

    def remove(self, work: Work, notes: Mapping[str, str]) -> None:
        """Do nothing, since a dry run of a deletion would reveal nothing."""

    def _store_over(self, step: Step, current: Work | None, notes: Mapping[str, str]) -> Work:
        try:
            return super()._store_over(step, current, notes)
        except ApiError as error:
            # A real run would have made its namespace, renamed it, or removed the work that is being deleted.
            is_stored = current is not None and "resourceVersion" in current.body["metadata"]
            if (error.code == 404 and not is_stored) or (error.code == 409 and current and current.deleting):
                return imagined(step, self._cluster.name, current, notes)
            raise

    def _patch_metadata(self, work: Work, metadata: Object) -> None:
        """Do nothing, since bookkeeping needs no dry run."""
