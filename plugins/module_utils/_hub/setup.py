"""Making an API server a hub, and undoing that."""

from __future__ import annotations

import hashlib
import re

from .._kube.client import Client
from .._kube.errors import HubspokeError, InputError
from .._kube.parallel import parallel_map
from .._kube.resources import CONFIG_MAPS, CRDS
from .._manifest.changes import Change, Outcome, Report
from .._manifest.identity import text_at
from .admission import BINDING, BINDINGS, POLICIES, POLICY
from .api import CLUSTERS, WORKS, own_object, require_known_format
from .definitions import CLUSTER_CRD, WORK_CRD
from .install import create_once, install, list_if_served, uninstall

_SETTINGS = ("kube-system", "hubspoke-hub")
_FIXTURES = ((POLICIES, POLICY), (BINDINGS, BINDING), (CRDS, WORK_CRD), (CRDS, CLUSTER_CRD))


def default_hub_hash(hub: Client) -> str:
    return hashlib.sha256(hub.server.encode()).hexdigest()


def stored_hub_hash(hub: Client) -> str:
    """Empty on a hub that was never set up."""
    settings = hub.get(CONFIG_MAPS.path(*_SETTINGS))
    require_known_format(settings)
    return text_at(settings, "data", "hubHash")


def set_up_hub(hub: Client, wanted_hash: str, report: Report, *, check: bool) -> None:
    if wanted_hash and not re.fullmatch(r"[0-9a-f]{64}", wanted_hash):
        raise InputError("hub_hash must be a SHA-256 digest: 64 lower-case hexadecimal digits.")
    for resource, fixture in _FIXTURES:
        hub.read_ahead(resource.path(name=fixture["metadata"]["name"]), metadata_only=True)
    stored = stored_hub_hash(hub)
    if stored and wanted_hash not in ("", stored):
        raise HubspokeError(
            f"The hub's hubHash is fixed at {stored}: every record on the spokes is named after it. Drop hub_hash."
        )
    report.changes += parallel_map(lambda fixture: install(hub, *fixture, check=check), _FIXTURES)
    if stored:
        report.changes.append(Change.of(CONFIG_MAPS, *_SETTINGS, Outcome.UNCHANGED, "hubHash is fixed"))
    else:
        stored = wanted_hash or default_hub_hash(hub)
        if not check:
            settings = create_once(hub, CONFIG_MAPS, own_object(CONFIG_MAPS, *_SETTINGS, data={"hubHash": stored}))
            stored = settings["data"]["hubHash"]
        report.changes.append(Change.of(CONFIG_MAPS, *_SETTINGS, Outcome.CREATED, "fixes hubHash"))
    report.values["hub_hash"] = stored


def tear_down_hub(hub: Client, report: Report, *, check: bool) -> None:
    """Whatever still uses the hub needs all of its set-up, so it goes as a whole or not at all."""
    users = [
        f"{len(found)} {resource.kind}"
        for resource in (CLUSTERS, WORKS)
        if (found := list_if_served(hub, resource.path(), metadata_only=True))
    ]
    if users:
        reason = f"the hub still holds {' and '.join(users)} objects"
        report.changes += [
            Change.of(resource, "", fixture["metadata"]["name"], Outcome.KEPT, reason)
            for resource, fixture in _FIXTURES
        ]
        return
    report.changes += [uninstall(hub, *fixture, check=check) for fixture in reversed(_FIXTURES)]
    if stored_hub_hash(hub):
        if not check:
            hub.delete(CONFIG_MAPS.path(*_SETTINGS))
        report.changes.append(Change.of(CONFIG_MAPS, *_SETTINGS, Outcome.DELETED, "no longer needed"))
