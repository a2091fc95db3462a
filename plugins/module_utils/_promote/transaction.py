"""Make a promotion all or nothing: when a write to the hub fails, remove only what this run created there."""

from __future__ import annotations

from collections.abc import Callable
from types import TracebackType
from typing import Self

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object, Resource
from .._manifest.changes import Outcome, Report


class Transaction:
    """Undo the writes of a `with` block, in reverse order, if it fails."""

    def __init__(self, hub: Client, report: Report) -> None:
        self._hub = hub
        self._report = report
        self._undo: list[tuple[str, Callable[[], object]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not isinstance(error, HubspokeError):
            return
        left = []
        for subject, undo in reversed(self._undo):
            try:
                undo()
            except HubspokeError:
                left.append(subject)
        for change in self._report.changes:
            if change.is_write and change.subject not in left:
                change.outcome, change.reason = Outcome.FAILED, "undone"
        outcome = f"Could not remove {', '.join(left)} from the hub again" if left else "The hub is as it was"
        raise HubspokeError(f"{str(error).rstrip('.')}. {outcome}.") from None

    def on_failure(self, subject: str, undo: Callable[[], object]) -> None:
        self._undo.append((subject, undo))

    def create(self, resource: Resource, obj: Object, subject: str) -> None:
        namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        # Noted first: a write whose reply was lost has still happened.
        self.on_failure(subject, lambda: self.remove(resource, namespace, name))
        try:
            self._hub.create(resource.path(namespace), obj)
        except ApiError as error:
            if error.code < 500:
                self._undo.pop()
            raise HubspokeError(f"The hub refused {subject}: {error}") from None

    def remove(self, resource: Resource, namespace: str, name: str) -> None:
        found = self._hub.get(resource.path(namespace, name), metadata_only=True)
        if found and was_created_by_us(found):
            self._hub.delete(resource.path(namespace, name), uid=found["metadata"]["uid"])


def was_created_by_us(obj: Object) -> bool:
    """Tell from managedFields whether we wrote an object, since Karmada's objects must carry no label of ours."""
    return any(entry["manager"] == "hubspoke" for entry in obj["metadata"].get("managedFields", ()))
