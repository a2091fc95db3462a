"""Find faults in manifests without a server: OCM's webhook rules, and what a hub would drop silently."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable, Iterator

from .._kube.resources import Object
from .document import Document
from .identity import SECRET, Identity, group_kind, identify, text_at
from .secrets import secret_faults

SERVER_METADATA = frozenset(
    {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    }
)
METADATA = SERVER_METADATA | {
    "annotations",
    "finalizers",
    "generateName",
    "labels",
    "name",
    "namespace",
    "ownerReferences",
}
_ESCAPED_BY_GO = [char.encode() for char in "<>&\u2028\u2029"]  # each as six characters
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and _DNS_LABEL.fullmatch(text) is not None


def is_dns_subdomain(text: str) -> bool:
    return len(text) <= 253 and all(_DNS_LABEL.fullmatch(label) for label in text.split("."))


def is_label_value(text: str) -> bool:
    return _LABEL_VALUE.fullmatch(text) is not None


def encoded(manifest: Object) -> bytes:
    """Encode a manifest as canonical JSON, so that equal manifests give equal bytes."""
    return json.dumps(manifest, separators=(",", ":"), ensure_ascii=False, sort_keys=True).encode()


def stored_size(content: bytes) -> int:
    """Return the bytes that an `encoded` manifest counts towards a work's limit, as OCM's webhook measures them."""
    size = len(content) + sum((6 - len(char)) * content.count(char) for char in _ESCAPED_BY_GO)
    return size + 1 + (size.bit_length() + 6) // 7


def manifest_faults(manifest: Object) -> Iterator[str]:
    for field in ("apiVersion", "kind"):
        if not text_at(manifest, field):
            yield f"{field} must be set in manifest"
    metadata = manifest.get("metadata")
    yield from _metadata_faults(metadata if isinstance(metadata, dict) else {})
    if group_kind(manifest) == SECRET:
        yield from secret_faults(manifest)


def has_address(manifest: Object) -> bool:
    """Tell whether a manifest's name and namespace can be put in a URL."""
    metadata = manifest.get("metadata")
    return isinstance(metadata, dict) and not any(_address_faults(metadata))


def _address_faults(metadata: Object) -> Iterator[str]:
    if metadata.get("name") in (None, ""):
        yield "name must be set in manifest"
    if metadata.get("generateName"):
        yield "generateName must not be set in manifest"
    for field in ("name", "namespace"):
        value = metadata.get(field)
        if not isinstance(value, str | None):
            yield f"metadata.{field} must be a string; put it in quotes"
        elif value and (value in (".", "..") or "/" in value or "%" in value):
            yield f"metadata.{field} may not be . or .., nor hold / or %"


def _metadata_faults(metadata: Object) -> Iterator[str]:
    yield from _address_faults(metadata)
    for field in sorted(metadata.keys() - METADATA):
        hint = "".join(f"; did you mean {match}?" for match in difflib.get_close_matches(field, METADATA, n=1))
        yield f"metadata.{field} is not a metadata field, and the hub would drop it{hint}"
    for field in ("labels", "annotations"):
        values = metadata.get(field) or {}
        if not isinstance(values, dict):
            yield f"metadata.{field} must be a map of strings"
            continue
        for key, value in values.items():
            if not isinstance(value, str | None):
                yield f"metadata.{field}.{key} must be a string; put the value in quotes"


def duplicate_fault(manifest: Object) -> str:
    _, kind, namespace, name = identify(manifest)
    return f"duplicate manifest for resource {namespace}/{name} with resource type {manifest.get('apiVersion')}.{kind}"


def document_faults(documents: Iterable[Document]) -> Iterator[str]:
    """Yield every fault in the documents of one work, each with its place."""
    first_seen: dict[Identity, str] = {}
    for document in documents:
        identity = identify(document.body)
        place = f"{document.origin} ({identity})" if identity.kind and identity.name else document.origin
        for fault in manifest_faults(document.body):
            yield f"{place}: {fault}"
        if identity in first_seen:
            yield f"{place}: {duplicate_fault(document.body)}; the first is {first_seen[identity]}"
        elif identity.name:
            first_seen[identity] = document.origin
