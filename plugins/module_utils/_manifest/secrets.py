"""Handle Secrets among manifests: validate and normalize their values, and hide those from people."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from typing import Any

from .._kube.resources import Object
from .identity import dig, identify, text_at

HIDDEN = "(hidden)"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VALUE_MAPS = ("data", "stringData")
_PUBLIC_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


def _encode(text: str | None) -> str:
    return base64.b64encode((text or "").encode()).decode()


def secret_faults(secret: Object) -> Iterator[str]:
    """Describe what is wrong with a Secret's data, because the server's own error would quote the value."""
    for field in _VALUE_MAPS:
        values = secret.get(field) or {}
        if not isinstance(values, dict):
            yield f"{field} must be a map of strings"
            continue
        for number, (key, value) in enumerate(values.items(), start=1):
            if not _KEY.fullmatch(key):  # not quoted: `{key:value}`, with no space, is all key
                yield f"key {number} of {field} may hold only letters, digits and -_. (is a space missing after `:`?)"
            elif not isinstance(value, str | None):
                yield f"{field}.{key} must be a string; put the value in quotes"
            elif field == "stringData" and dig(secret, "data", key) not in (None, _encode(value)):
                yield f"stringData.{key} and data.{key} disagree; keep one of them"


def without_string_data(secret: Object) -> Object:
    """Move stringData into data, because server-side apply never removes a key that was sent as stringData."""
    encoded = {key: _encode(value) for key, value in (secret.get("stringData") or {}).items()}
    folded = {key: value for key, value in secret.items() if key != "stringData"}
    return {**folded, "data": {**(secret.get("data") or {}), **encoded}} if encoded else folded


def _is_secret(value: Any) -> bool:
    """Tell whether a value looks like a Secret. A mistyped kind or apiVersion makes the values no less secret."""
    return text_at(value, "kind").lower() == "secret" and (
        "metadata" in value or not value.keys().isdisjoint(_VALUE_MAPS)
    )


def _secrets_in(value: Any) -> Iterator[Object]:
    if _is_secret(value):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(child)


def hide_secrets(value: Any, earlier: Any = None) -> Any:
    """Return a copy with the values of every Secret, at any depth, hidden. Those that differ from `earlier` say so."""
    known = {identify(secret): secret for secret in _secrets_in(earlier)}

    def hide(node: Any) -> Any:
        if isinstance(node, list):
            return [hide(item) for item in node]
        if not isinstance(node, dict):
            return node
        if _is_secret(node):
            return _hidden_secret(node, known.get(identify(node), {}))
        if dig(node, "resourceMeta", "kind") == "Secret" and dig(node, "statusFeedback", "values"):
            values = [{**one, "fieldValue": HIDDEN} for one in node["statusFeedback"]["values"]]
            return {**node, "statusFeedback": {"values": values}}
        return {key: HIDDEN if key == _LAST_APPLIED else hide(item) for key, item in node.items()}

    return hide(value)


def _hidden_secret(secret: Object, earlier: Object) -> Object:
    """Hide a Secret's values, unknown fields such as a misspelt stringData, and annotations, which may hold copies."""
    hidden = {field: item if field in _PUBLIC_FIELDS else HIDDEN for field, item in secret.items()}
    before = _encoded(earlier, "data") | _encoded(earlier, "stringData")
    for field in _VALUE_MAPS:
        if isinstance(secret.get(field), dict):
            hidden[field] = _hidden_values(_encoded(secret, field), before)
    if isinstance(annotations := dig(secret, "metadata", "annotations"), dict):
        values = _hidden_values(annotations, dig(earlier, "metadata", "annotations"))
        hidden["metadata"] = {**secret["metadata"], "annotations": values}
    return hidden


def _encoded(secret: Object, field: str) -> Object:
    """Return one field's values as `data` would hold them, so that moving between the two fields is no change."""
    values = secret.get(field)
    if not isinstance(values, dict):
        return {}
    return {key: _encode(str(item or "")) if field == "stringData" else item or "" for key, item in values.items()}


def _hidden_values(values: Object, earlier: Any) -> Object:
    return {key: HIDDEN if dig(earlier, key) in (None, item) else "(hidden, changed)" for key, item in values.items()}


def content_of(manifest: Object) -> Object:
    """Return the data of a Secret or a ConfigMap in one form, however it is spelt."""
    if identify(manifest).kind == "Secret":
        return _encoded(manifest, "data") | _encoded(manifest, "stringData")
    return {field: manifest.get(field) or {} for field in ("data", "binaryData")}
