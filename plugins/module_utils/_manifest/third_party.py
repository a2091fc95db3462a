"""Accept manifests that the user cannot fix, such as a chart's output, as Helm, Argo CD and kubectl do."""

from __future__ import annotations

from collections.abc import Sequence

from .document import Document
from .hooks import hook_of
from .identity import identify
from .validation import METADATA


def without_repeats(documents: Sequence[Document]) -> list[Document]:
    """Keep the last manifest of each object. Hooks may share a name, and all stay."""
    identities = [None if hook_of(one.body) else identify(one.body) for one in documents]
    last = {identity: index for index, identity in enumerate(identities) if identity and identity.name}
    return [
        one
        for index, (one, identity) in enumerate(zip(documents, identities, strict=True))
        if not identity or last.get(identity, index) == index
    ]


def without_ignored_metadata(document: Document) -> Document:
    """Drop what a server ignores: unknown fields of `metadata`, and `generateName` beside a name."""
    metadata = document.body.get("metadata")
    if not isinstance(metadata, dict):
        return document
    known = METADATA - {"generateName"} if metadata.get("name") else METADATA
    kept = {key: value for key, value in metadata.items() if key in known}
    return Document(document.origin, {**document.body, "metadata": kept})
