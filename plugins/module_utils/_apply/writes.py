"""Carry a plan out, or dry-run it, behind one interface. Nothing else in a sync iteration knows which."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import ParamSpec

from .._hub.api import annotation
from .._kube.errors import ApiError
from .._kube.resources import Object
from .._manifest.identity import ObjectKey
from .._model.hook import HOOK_RUN
from .._model.plan import Plan
from .._model.resource import ManagedResource
from .._model.work import DEFAULT_MANAGER
from .._spoke.applied_works import set_applied_work_owners
from .._spoke.objects import LiveObjects
from .apply import Applier, Predictor

_CRD_SECONDS = 30
_P = ParamSpec("_P")


class Writes:
    """Make a sync iteration's writes for real, under the cluster's Lease."""

    happen = True
    applier = Applier

    def __init__(self, live: LiveObjects, claim: Callable[[], None]) -> None:
        """Set up the writes. `claim` takes the cluster's Lease, and raises if the live state is out of date."""
        self._live = live
        self._claim = claim

    def view(self, plan: Plan) -> Plan:
        return plan

    def begin(self) -> bool:
        """Take the Lease, as every write but a status needs. Return whether writes really happen."""
        self._claim()
        return True

    def make(self, write: Callable[_P, object], *args: _P.args, **kwargs: _P.kwargs) -> None:
        """Make a bookkeeping write, which a dry run skips."""
        if self.begin():
            write(*args, **kwargs)

    def report(self, write: Callable[[], object]) -> None:
        """Write a status. That needs no Lease, since the work's resourceVersion guards it."""
        write()

    def await_kinds(self, resources: Sequence[ManagedResource]) -> None:
        deadline = time.monotonic() + _CRD_SECONDS
        while any(map(self._live.is_coming, resources)) and time.monotonic() < deadline:
            time.sleep(0.05)
            self._live.discovery.refresh()

    def set_owners(self, key: ObjectKey, obj: Object, owners: list[Object]) -> None:
        resource = self._live.resource(key)
        after = set_applied_work_owners(self._live.spoke, resource.path(key.namespace, key.name), obj, owners)
        self._live.note(key, resource, after)

    def delete(self, key: ObjectKey, obj: Object) -> Object | None:
        """Delete an object, and return it if it is still terminating."""
        left = self._delete(key, obj, dry_run=False)
        self._live.note(key, self._live.resource(key), left)
        return left

    def make_hook(self, resource: ManagedResource, body: Object, *, exists: bool) -> None:
        try:
            self._live.note(
                resource.key, resource.served, self._make_hook(resource, body, exists=exists, dry_run=False)
            )
        except ApiError as error:
            found = self._live.reread(resource.key, resource.served) if error.reason == "AlreadyExists" else None
            if annotation(found, HOOK_RUN) != annotation(body, HOOK_RUN):  # or else only the reply was lost
                raise

    def _make_hook(self, resource: ManagedResource, body: Object, *, exists: bool, dry_run: bool) -> Object:
        if exists:
            return self._live.spoke.apply(resource.path, body, manager=DEFAULT_MANAGER, dry_run=dry_run)
        return self._live.spoke.create(
            resource.served.path(resource.key.namespace), body, manager=DEFAULT_MANAGER, dry_run=dry_run
        )

    def _delete(self, key: ObjectKey, obj: Object, *, dry_run: bool) -> Object | None:
        # The version too: had someone disowned the object since we looked, it would no longer be ours to delete.
        path, metadata = self._live.resource(key).path(key.namespace, key.name), obj["metadata"]
        return self._live.spoke.delete(
            path, uid=metadata["uid"], resource_version=metadata["resourceVersion"], dry_run=dry_run
        )


class DryRuns(Writes):
    """Dry-run or skip a sync iteration's writes, for check mode."""

    happen = False
    applier = Predictor

    def view(self, plan: Plan) -> Plan:
        return plan.with_order_ignored()

    def begin(self) -> bool:
        return False

    def report(self, write: Callable[[], object]) -> None:
        """Do nothing, since check mode only compares a status."""

    def await_kinds(self, resources: Sequence[ManagedResource]) -> None:
        """Return at once, since a dry run has written no CRD."""

    def set_owners(self, key: ObjectKey, obj: Object, owners: list[Object]) -> None:
        after = {**obj, "metadata": {**obj["metadata"], "ownerReferences": owners}}
        self._live.note(key, self._live.resource(key), after, whole=False)

    def delete(self, key: ObjectKey, obj: Object) -> None:
        self._delete(key, obj, dry_run=True)

    def make_hook(self, resource: ManagedResource, body: Object, *, exists: bool) -> None:
        """Dry-run a hook's creation. Only an invalid manifest counts, as its namespace or account may not exist yet."""
        try:
            self._make_hook(resource, body, exists=exists, dry_run=True)
        except ApiError as error:
            if error.code in (400, 422):
                raise
