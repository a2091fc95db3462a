"""Handle keys that a Secret or ConfigMap leaves blank for an operator to fill."""

from __future__ import annotations

from ..._kube.resources import Object
from ..._manifest.identity import SECRET, dig, group_kind
from .fields import Fields, Place, fields_of, is_applied_by, managed_entries, tokens_of

_DATA_MAPS = {SECRET: ("data",), ("", "ConfigMap"): ("data", "binaryData")}


def blank_keys(body: Object) -> list[Place]:
    """List the keys to which a manifest gives no value."""
    maps = ((name, body.get(name)) for name in _DATA_MAPS.get(group_kind(body), ()))
    return [(name, key) for name, data in maps if isinstance(data, dict) for key in data if data[key] in ("", None)]


def filled_keys(body: Object, live: Object, ours: Fields) -> list[Place]:
    """List the blank keys whose live value is someone else's. A value of an earlier manifest is blanked as asked."""

    def is_ours(place: Place) -> bool:
        # What is applied as stringData lands in data, and leaves that key's owner as it was.
        is_overwritten = any(
            dig(fields_of(entry), "f:stringData", f"f:{place[1]}") is not None for entry in managed_entries(live)
        )
        return dig(ours, *tokens_of(place)) is not None and not is_overwritten

    return [place for place in blank_keys(body) if dig(live, *place) and not is_ours(place)]


def with_blank_keys(ours: Fields, body: Object, obj: Object, manager: str) -> Fields:
    """Add to our fields the blank keys that others have taken, so that filling one is no drift."""
    for place in blank_keys(body):
        holder, key = tokens_of(place)
        others = (entry for entry in managed_entries(obj) if not is_applied_by(entry, manager))
        if any(dig(fields_of(entry), holder, key) is not None for entry in others):
            ours = {**ours, holder: {**ours.get(holder, {}), key: {}}}
    return ours
