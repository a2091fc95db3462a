"""Store the one record that says what a server is: its hub settings, or its cluster binding as a spoke.

It goes into a ConfigMap in kube-system. Where that is refused, it is an annotation on a CRD that we need there anyway.
Every account that may read the one may read the other, so nobody has to take a refusal for an absence.
"""

from __future__ import annotations

import json
import random
import time
from contextlib import suppress
from dataclasses import dataclass

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import CONFIG_MAPS, CRDS, Object
from .._manifest.changes import Change, Outcome
from .._manifest.identity import dig
from .api import CURRENT_FORMAT, FORMAT, annotation, own_object, require_known_format
from .install import create_once

_NAMESPACE = "kube-system"
_MANAGER = "hubspoke-home"  # not the CRD's own, whose next apply would drop the annotation
_DENIALS = (400, 403, 422)  # by a webhook, an authorizer, an admission policy
_ATTEMPTS = 8


@dataclass(frozen=True)
class Stored:
    """This holds a record's data together with the object that it was read from."""

    data: Object
    holder: Object  # the ConfigMap, or the CRD's metadata
    is_on_crd: bool = False


@dataclass(frozen=True)
class StorageLocation:
    """Read and write one record in its storage location: a ConfigMap in kube-system, or else an annotation on a CRD."""

    config_map: str
    crd: str
    key: str  # of the annotation

    @property
    def path(self) -> str:
        return CONFIG_MAPS.path(_NAMESPACE, self.config_map)

    def change(self, stored: Stored | None, outcome: Outcome, reason: str) -> Change:
        if not (stored and stored.is_on_crd):
            return Change.of(CONFIG_MAPS, _NAMESPACE, self.config_map, outcome, reason)
        shown = outcome if outcome is Outcome.UNCHANGED else Outcome.CONFIGURED
        return Change.of(CRDS, "", self.crd, shown, f"{reason}, in the annotation {self.key}")

    def read(self, client: Client) -> Stored | None:
        try:
            return self._in_config_map(client) or self._on_crd(client)
        except ApiError as error:
            if error.code != 403:
                raise
            # The annotation is only ever written by someone who has seen that there is no ConfigMap.
            if stored := self._on_crd(client):
                return stored
            raise HubspokeError(
                f"Cannot tell whether {client.label} is in use already: {error}. Let the account get that ConfigMap, "
                "whether it exists or not; examples/rbac/locked-kube-system.yaml does so without a Role in kube-system."
            ) from None

    def create(self, client: Client, data: Object) -> Stored:
        """Store a new record, and return it or the one that a quicker run stored. The CRD must be installed."""
        for _ in range(_ATTEMPTS):
            if (stored := self._first(client, data)) and self.settled(client, stored):
                return stored
            time.sleep(random.uniform(0, 0.2))
            if (stored := self.read(client)) and self.settled(client, stored):
                return stored
        raise HubspokeError(f"Other runs keep setting up {client.label} at the same time. Run again.")

    def settled(self, client: Client, stored: Stored) -> Stored | None:
        """Return the record, or delete it and return None if the other location holds one too.

        Runs with different rights can each write one location, and this leaves a single record.
        """
        if not (self._in_config_map(client) if stored.is_on_crd else self._on_crd(client)):
            return stored
        self.delete(client, stored)
        return None

    def replace(self, client: Client, stored: Stored, data: Object) -> Stored:
        if stored.is_on_crd:
            self._rewrite(client, stored, data)
            return Stored(data, stored.holder, is_on_crd=True)
        try:
            return Stored(data, client.replace(self.path, {**stored.holder, "data": data}))
        except ApiError as error:
            raise self._locked_in(client, error) from None

    def delete(self, client: Client, stored: Stored) -> None:
        if stored.is_on_crd:
            self._rewrite(client, stored, None)
            return
        try:
            client.delete(self.path, uid=stored.holder["metadata"]["uid"])
        except ApiError as error:
            raise self._locked_in(client, error) from None

    def _rewrite(self, client: Client, stored: Stored, data: Object | None) -> None:
        """Replace the record on the CRD, only if it is still what was read.

        The rest of the CRD may change meanwhile.
        """
        for _ in range(_ATTEMPTS):
            current = self._on_crd(client)
            if (current.data if current else None) == data:
                return
            if current is None or current.data != stored.data:
                break
            if self._swapped(client, current.holder, data):
                return
        raise HubspokeError(f"Another run is changing {self.key} of CRD {self.crd} on {client.server}. Run again.")

    def _first(self, client: Client, data: Object) -> Stored | None:
        """Try to store the record, in the ConfigMap or else on the CRD.

        Return None if the CRD has changed meanwhile.
        """
        try:
            made = create_once(client, CONFIG_MAPS, own_object(CONFIG_MAPS, _NAMESPACE, self.config_map, data=data))
            return Stored(made.get("data") or {}, made)
        except ApiError as error:
            if error.code not in _DENIALS:
                raise
            denial = error
        try:
            crd = client.get(CRDS.path(name=self.crd), metadata_only=True)
            if crd is None:
                raise denial
            return self._noted(client, crd) or (Stored(data, crd, True) if self._swapped(client, crd, data) else None)
        except ApiError as error:
            raise HubspokeError(
                f"{client.server} takes neither ConfigMap {_NAMESPACE}/{self.config_map} ({denial}) nor an annotation "
                f"on CRD {self.crd} ({error}). Run once with an account that may write one of them."
            ) from None

    def _in_config_map(self, client: Client) -> Stored | None:
        found = client.get(self.path)
        require_known_format(found)
        return Stored(found.get("data") or {}, found) if found else None

    def _on_crd(self, client: Client) -> Stored | None:
        crd = client.get(CRDS.path(name=self.crd), metadata_only=True)
        return self._noted(client, crd) if crd else None

    def _noted(self, client: Client, crd: Object) -> Stored | None:
        if not (text := annotation(crd, self.key)):
            return None
        with suppress(ValueError, RecursionError):
            note = json.loads(text)
            if dig(note, FORMAT) == CURRENT_FORMAT and isinstance(note.get("data"), dict):
                return Stored(note["data"], crd, is_on_crd=True)
        raise HubspokeError(
            f"The annotation {self.key} of CRD {self.crd} on {client.server} is damaged, or of a later format than "
            f"{CURRENT_FORMAT}. Restore it, or upgrade hubspoke.k8s."
        )

    def _swapped(self, client: Client, crd: Object, data: Object | None) -> bool:
        text = None if data is None else json.dumps({FORMAT: CURRENT_FORMAT, "data": data})
        metadata = {"resourceVersion": crd["metadata"]["resourceVersion"], "annotations": {self.key: text}}
        try:
            client.merge_patch(CRDS.path(name=self.crd), {"metadata": metadata}, manager=_MANAGER, metadata_only=True)
        except ApiError as error:
            if error.code in (404, 409):
                return False
            raise
        return True

    def _locked_in(self, client: Client, error: ApiError) -> HubspokeError:
        """Explain a denied write of the ConfigMap.

        The CRD is no fallback, as runs that find the ConfigMap ignore it.
        """
        if error.code not in _DENIALS:
            return error
        return HubspokeError(
            f"ConfigMap {_NAMESPACE}/{self.config_map} on {client.server} cannot be changed: {error}. "
            "Have someone who may write kube-system delete it, and run again."
        )
