"""Hold a short, renewed Lease per cluster on the hub, so that two runs never interleave their writes."""

from __future__ import annotations

import secrets
import socket
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from types import TracebackType
from typing import Self

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import rest
from .._kube.resources import Object, Resource
from .._manifest.identity import dig, text_at
from .._watchdog import claims, is_stopping
from .api import own_object

LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease", namespaced=True)
LEASE_NAME = "hubspoke"
DURATION = 15
PATIENCE = 300


class LeaseError(HubspokeError):
    """The run does not hold the Lease, and may not write. This ends the whole job, unlike the failure of one object."""


class Lease:
    """Lock one cluster for writing, from the first `hold()` until the `with` block ends.

    A run that only reads takes no Lease. Another run's has expired once we have seen it stand still for its duration,
    since its timestamps come from another clock.
    """

    def __init__(self, hub: Client, cluster: str) -> None:
        self._hub = hub
        self._cluster = cluster
        self._path = LEASES.path(cluster, LEASE_NAME)
        self._holder = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._held: Object | None = None
        self._valid_until = 0.0
        self._released = threading.Event()
        self._renewer = threading.Thread()
        self._changing = threading.Lock()  # a run that is stopped releases it from another thread
        self._renewing = threading.Lock()
        self._is_lost = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.release()

    def release(self) -> None:
        with self._changing:
            if self._held is not None:
                self._released.set()
                self._renewer.join()
                with self._renewing:
                    with suppress(HubspokeError):  # it expires by itself
                        self._release(self._held)
                    self._held, self._valid_until, self._is_lost = None, 0.0, False
            claims.discard(self)

    def _release(self, held: Object) -> None:
        try:
            self._hub.delete(self._path, resource_version=held["metadata"]["resourceVersion"])
        except ApiError as error:
            # A renewal whose reply was lost leaves the Lease ours, at a version that we have not seen.
            current = self._hub.get(self._path) if error.code == 409 else None
            if current and text_at(current, "spec", "holderIdentity") == self._holder:
                self._hub.delete(self._path, resource_version=current["metadata"]["resourceVersion"])

    def hold(self) -> bool:
        """Wait for the Lease. Return True if this call took it, in which case all that was read before may be stale."""
        if self._held is not None:
            self.require_valid()
            return False
        started = still_since = time.monotonic()
        current: Object | None = None
        while not self._take(current, time.monotonic() - still_since):
            if time.monotonic() - started > PATIENCE:
                raise LeaseError(
                    f"Another run ({text_at(current, 'spec', 'holderIdentity')}) has held Lease "
                    f"{self._cluster}/{LEASE_NAME} on the hub for {PATIENCE} s. Run again when it has finished."
                )
            if current:
                rest(0.25)
            previous, current = current, self._hub.get(self._path)
            if dig(previous, "spec") != dig(current, "spec"):
                still_since = time.monotonic()
        return True

    def require_valid(self) -> None:
        """Raise unless the Lease is still held.

        After a late renewal it is renewed now: if it is still ours, no other run has written meanwhile.
        """
        if self._has_lapsed and not is_stopping.is_set():
            with self._renewing:
                if self._has_lapsed and self._held and not self._is_lost:
                    self._renew()
                    self._is_lost = self._has_lapsed
        if self._has_lapsed or is_stopping.is_set():
            raise LeaseError(
                f"Lease {self._cluster}/{LEASE_NAME} could not be renewed on the hub, so this run stopped writing. "
                "Check the hub and run again."
            )

    @property
    def _has_lapsed(self) -> bool:
        return time.monotonic() > self._valid_until

    def _take(self, current: Object | None, seen_still_for: float) -> bool:
        is_taken = text_at(current, "spec", "holderIdentity") not in ("", self._holder)
        if is_taken and seen_still_for < (dig(current, "spec", "leaseDurationSeconds") or DURATION):
            return False
        with self._changing:
            claims.add(self)
            if is_stopping.is_set():
                raise LeaseError("The run is being stopped.")
            try:
                self._write(current)
            except ApiError as error:
                if error.code == 409 or (current and error.code == 404):
                    return False
                if any(cause.reason == "NamespaceTerminating" for cause in error.causes):
                    raise LeaseError(
                        f"The namespace {self._cluster} is being deleted on the hub. "
                        "Nothing is removed from the spoke. Run deploy to publish its works again."
                    ) from None
                raise LeaseError(f"Cannot take Lease {self._cluster}/{LEASE_NAME} on the hub: {error}") from None
            self._released.clear()
            self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
            self._renewer.start()
        return True

    def _write(self, current: Object | None) -> None:
        asked = time.monotonic()
        spec = {
            "holderIdentity": self._holder,
            "leaseDurationSeconds": DURATION,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if current:
            self._held = self._hub.replace(self._path, {**current, "spec": spec})
        else:
            lease = own_object(LEASES, self._cluster, LEASE_NAME, spec=spec)
            self._held = self._hub.create(LEASES.path(self._cluster), lease)
        self._valid_until = asked + DURATION

    def _keep_renewing(self) -> None:
        while not (self._released.wait(DURATION / 5) or self._is_lost):
            with self._renewing:
                self._renew()

    def _renew(self) -> None:
        with suppress(HubspokeError):  # a renewal that keeps failing shows in require_valid()
            try:
                self._write(self._held)  # its uid and version make the server refuse any other Lease
                return
            except ApiError as error:
                if error.code not in (404, 409):
                    raise
            current = self._hub.get(self._path)
            if text_at(current, "spec", "holderIdentity") == self._holder:
                self._write(current)
            else:
                self._valid_until, self._is_lost = 0.0, True
