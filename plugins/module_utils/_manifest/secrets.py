"""Secrets among manifests: one spelling for the server, none for people."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from .._kube.resources import Object
from .identity import SECRET, dig, group_kind, identify

HIDDEN = "(hidden)"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VALUE_MAPS = ("data", "stringData")


def _encode(text: str | None) -> str:
    return base64.b64encode((text or "").encode()).decode()


def secret_faults(secret: Object) -> Iterator[str]:
    """Checked here because the server's own complaint would quote the value."""
    for field in _VALUE_MAPS:
        values = secret.get(field) or {}
        if not isinstance(values, dict):
            yield f"{field} must be a map of strings"
            continue
        for key, value in values.items():
            if not isinstance(value, str | None):
                yield f"{field}.{key} must be a string; put the value in quotes"
            elif field == "stringData" and dig(secret, "data", key) not in (None, _encode(value)):
                yield f"stringData.{key} and data.{key} disagree; keep one of them"


def without_string_data(secret: Object) -> Object:
    """Server-side apply never removes a key that was sent as stringData."""
    encoded = {key: _encode(value) for key, value in (secret.get("stringData") or {}).items()}
    folded = {key: value for key, value in secret.items() if key != "stringData"}
    return {**folded, "data": {**(secret.get("data") or {}), **encoded}} if encoded else folded


def _secrets_in(value: Any) -> Iterator[Object]:
    if isinstance(value, dict) and group_kind(value) == SECRET:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(child)


def hide_secrets(value: Any, earlier: Any = None) -> Any:
    """A copy with the values of every Secret, at any depth, hidden. Those that differ from `earlier` say so."""
    known = {identify(secret): secret for secret in _secrets_in(earlier)}

    def hide(node: Any) -> Any:
        if isinstance(node, list):
            return [hide(item) for item in node]
        if not isinstance(node, dict):
            return node
        copy = {key: HIDDEN if key == _LAST_APPLIED else hide(item) for key, item in node.items()}
        if group_kind(node) == SECRET:
            for field in _VALUE_MAPS:
                if node.get(field):
                    copy[field] = _hide_values(node[field], dig(known.get(identify(node)), field))
        return copy

    return hide(value)


def _hide_values(values: Any, earlier: Any) -> Any:
    if not isinstance(values, dict):
        return HIDDEN
    return {key: HIDDEN if dig(earlier, key) in (None, item) else "(hidden, changed)" for key, item in values.items()}
