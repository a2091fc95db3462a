"""Read what a push carries from the hub's Secrets, before anything is written."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from .._kube.client import Client
from .._kube.errors import InputError
from .._kube.resources import SECRETS, Object
from .._manifest.identity import SECRET, dig, group_kind
from .._manifest.parse import read_documents
from .._manifest.secrets import without_string_data
from .._manifest.validation import manifest_faults
from .._routes.connection import NotReadyError

_ENTRY_FIELDS = {"copy_secrets": ("src", "name", "namespace"), "apply_secrets": ("src", "key")}


@dataclass
class Payload:
    """A payload holds the manifests to apply to a spoke, and the Secrets to copy there."""

    manifests: list[Object]
    secrets: list[Object]


def check_entries(options: Object) -> None:
    for option, fields in _ENTRY_FIELDS.items():
        for number, entry in enumerate(options.get(option) or [], start=1):
            if "src" not in entry or not all(key in fields and isinstance(one, str) for key, one in entry.items()):
                raise InputError(
                    f"Entry {number} of `{option}` needs `src` and may have {' and '.join(fields[1:])}, all as text."
                )


def read_payload(hub: Client, namespace: str, apply: Sequence[Object], copy: Sequence[Object]) -> Payload:
    """Read the payload that `apply` and `copy`, the entries of apply_secrets and copy_secrets, name."""
    manifests = [manifest for entry in apply for manifest in _manifests(hub, namespace, entry)]
    return Payload(manifests, [_copy(hub, namespace, entry) for entry in copy])


def _source(hub: Client, default_namespace: str, reference: str) -> Object:
    namespace, name = reference.split("/", 1) if "/" in reference else (default_namespace, reference)
    if not namespace or not name:
        raise InputError(f"{reference!r} does not name a Secret. Write NAME or NAMESPACE/NAME.")
    secret = hub.get(SECRETS.path(namespace, name))
    if secret is None:
        raise NotReadyError(f"Secret {namespace}/{name} is not on the hub yet.")
    return secret


def _manifests(hub: Client, namespace: str, entry: Object) -> list[Object]:
    secret = _source(hub, namespace, entry["src"])
    key = entry.get("key") or "yaml"
    origin = f"Key {key} of the hub's Secret {secret['metadata']['namespace']}/{secret['metadata']['name']}"
    documents = read_documents(base64.b64decode(dig(secret, "data", key) or ""), origin)
    if not documents:
        raise NotReadyError(f"{origin} holds no manifests yet.")
    if faults := [f"{one.origin}: {fault}" for one in documents for fault in manifest_faults(one.body)]:
        raise InputError("\n".join(faults))
    return [without_string_data(one.body) if group_kind(one.body) == SECRET else one.body for one in documents]


def _copy(hub: Client, namespace: str, entry: Object) -> Object:
    secret = _source(hub, namespace, entry["src"])
    metadata = {field: entry.get(field) or secret["metadata"][field] for field in ("name", "namespace")}
    content: Object = {field: secret[field] for field in ("type", "data") if field in secret}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **content}
