"""Mark the objects that are no Secrets but hold decrypted values, and hide their content from people."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._kube.redaction import DECRYPTED
from .._kube.resources import Object
from .identity import dig, identify, text_at
from .secrets import HIDDEN

IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
_PUBLIC = (*IDENTITY, ("metadata", "annotations", DECRYPTED))


def with_mark(manifest: Object) -> Object:
    metadata, annotations = manifest.get("metadata"), dig(manifest, "metadata", "annotations")
    if not isinstance(metadata, dict) or not isinstance(annotations, dict | None):
        return manifest  # which is refused for that
    return {**manifest, "metadata": {**metadata, "annotations": {**(annotations or {}), DECRYPTED: "true"}}}


def is_marked(value: Any) -> bool:
    return dig(value, "metadata", "annotations", DECRYPTED) is not None


def hide_decrypted(value: Any, other: Any = None, *, says_changes: bool = False) -> Any:
    """Return a copy with the values of each marked object hidden, at any depth.

    `other` is the other side of a diff. What is marked there is hidden here too, as it may hold the same values.
    """
    others = {identify(one): one for one in _objects_in(other)}

    def hide(node: Any) -> Any:
        if isinstance(node, list):
            return [hide(item) for item in node]
        if not isinstance(node, dict):
            return node
        counterpart = others.get(identify(node)) if _is_object(node) else None
        if is_marked(node) or is_marked(counterpart):
            return _hidden(node, counterpart if says_changes else None, ())
        return {key: hide(item) for key, item in node.items()}

    return hide(value)


def _is_object(value: Any) -> bool:
    return bool(text_at(value, "kind")) and "metadata" in value


def _objects_in(value: Any) -> Iterator[Object]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(child)
        if isinstance(value, dict) and _is_object(value):
            yield value


def _hidden(value: Any, earlier: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {key: _hidden(item, dig(earlier, key), (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        items = dict(enumerate(earlier)) if isinstance(earlier, list) else {}
        return [_hidden(item, items.get(number), keys) for number, item in enumerate(value)]
    if keys in _PUBLIC:
        return value
    return HIDDEN if earlier in (None, value) else "(hidden, changed)"
