"""Handle fields that a manifest drops, where the server would keep the old value or refuse to lose it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._kube.resources import Object
from ..._manifest.identity import ADOPTING_KINDS, GroupKind, dig, group_kind
from ..._manifest.references import POD_SPECS
from .managed_fields import Fields, Place, tokens_of
from .manager_migration import RESTARTED_AT

RESTART: Place = ("spec", "template", "metadata", "annotations", RESTARTED_AT)
_SERVICE = ("", "Service")
# Where a manifest is silent the cluster chooses these, once.
_CHOSEN_ONCE: dict[GroupKind, tuple[str, ...]] = {
    ("", "PersistentVolumeClaim"): ("storageClassName", "volumeName"),
    ("", "PersistentVolume"): ("claimRef",),
    ("", "Pod"): ("nodeName",),
}


class Filling(NamedTuple):
    """This is a value to send for a field in place of what the manifest says, with an optional warning."""

    place: Place
    value: Any
    warning: str = ""


def fillings(body: Object, live: Object, ours: Fields) -> Iterator[Filling]:
    """Yield the values to send for fields that we owned, and that the body no longer has."""

    def is_dropped(*place: str) -> bool:
        return dig(body, *place) is None and bool(dig(live, *place)) and dig(ours, *tokens_of(place)) is not None

    kind = group_kind(body)
    for name in _CHOSEN_ONCE.get(kind, ()):
        is_unbound_volume = name == "claimRef" and not dig(live, "spec", name, "uid")
        if is_dropped("spec", name) and not is_unbound_volume:
            warning = f"spec.{name} is not in the manifest, but cannot change, so it keeps its value"
            yield Filling(("spec", name), live["spec"][name], warning)
    if kind in ADOPTING_KINDS and is_dropped(*RESTART):
        yield Filling(RESTART, dig(live, *RESTART))
    if pod_spec := POD_SPECS.get(kind):
        names = [(*pod_spec, name) for name in ("serviceAccountName", "serviceAccount")]  # each refills the other
        is_unset = not any(dig(body, *name) for name in names)
        was_set = dig(live, *names[0]) and any(dig(ours, *tokens_of(name)) is not None for name in names)
        if is_unset and was_set and kind != ("", "Pod"):
            yield from (Filling(name, "") for name in names)
    if kind == _SERVICE and is_dropped("spec", "ipFamilyPolicy") and _defaults_to_one_family(body):
        yield Filling(("spec", "ipFamilyPolicy"), "SingleStack")


def _defaults_to_one_family(service: Object) -> bool:
    is_external = dig(service, "spec", "type") == "ExternalName"
    has_no_addresses = is_external or (_is_headless(service) and not dig(service, "spec", "selector"))
    return not has_no_addresses and all(len(_listed(service, name)) < 2 for name in ("ipFamilies", "clusterIPs"))


def _listed(service: Object, name: str) -> list[Any]:
    items = dig(service, "spec", name)
    return items if isinstance(items, list) else []


def _is_headless(service: Object) -> bool:
    return "None" in (dig(service, "spec", "clusterIP"), *_listed(service, "clusterIPs"))


def would_stay_headless(body: Object, live: Object) -> bool:
    """Tell whether a Service would stay headless against its manifest. A server silently keeps the old cluster IP."""
    wants_address = not (_is_headless(body) or dig(body, "spec", "type") == "ExternalName")
    return group_kind(body) == _SERVICE and _is_headless(live) and wants_address


def with_value(holder: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    holder = holder if isinstance(holder, dict) else {}
    return {**holder, place[0]: with_value(holder.get(place[0]), place[1:], value)}


def without_value(holder: Object, place: Place) -> Object:
    """Return a copy that lacks a field, which must be there."""
    return dict(with_value(holder, place[:-1], {k: v for k, v in dig(holder, *place[:-1]).items() if k != place[-1]}))
