"""Mark the objects that are no Secrets but hold decrypted values, and hide their content from people."""

from __future__ import annotations

from typing import Any

from .._kube.resources import Object
from .identity import dig

DECRYPTED = "hubspoke.k8s/decrypted"


def with_mark(manifest: Object) -> Object:
    metadata, annotations = manifest.get("metadata"), dig(manifest, "metadata", "annotations")
    if not isinstance(metadata, dict) or not isinstance(annotations, dict | None):
        return manifest  # which is refused for that
    return {**manifest, "metadata": {**metadata, "annotations": {**(annotations or {}), DECRYPTED: "true"}}}


def is_marked(value: Any) -> bool:
    return dig(value, "metadata", "annotations", DECRYPTED) is not None
