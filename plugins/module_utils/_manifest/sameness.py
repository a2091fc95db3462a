"""Tell whether manifests say the same."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from .._kube.resources import Object
from .document import Document
from .hooks import hook_of
from .identity import Identity, dig, identify

_PLACE_IN_SOURCE = re.compile(r", (document|item) \d.*")


def without_copies(documents: Sequence[Document]) -> list[Document]:
    """Drop each manifest that an earlier source has given already, as when two downloads ship one Namespace."""
    firsts: dict[Identity, Document] = {}
    kept = []
    for one in documents:
        first = one if hook_of(one.body) else firsts.setdefault(identify(one.body), one)
        if first is one or _source(first) == _source(one) or not is_same(first.body, one.body):
            kept.append(one)
    return kept


def _source(document: Document) -> str:
    return _PLACE_IN_SOURCE.sub("", document.origin)


def is_same(manifest: Object, stored: Object) -> bool:
    """Tell whether two manifests of one object are equal, but for what compiling and the hub drop."""

    def essence(one: Object) -> Any:
        metadata = {key: dig(one, "metadata", key) or None for key in ("name", "labels", "annotations", "finalizers")}
        return _without_blanks(
            {**one, "metadata": {**metadata, **{key: _texts(metadata[key]) for key in ("labels", "annotations")}}}
        )

    return bool(essence(manifest) == essence(stored))


def _texts(values: Any) -> Any:
    return {key: text or "" for key, text in values.items()} if isinstance(values, dict) else values


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item is not None}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value
