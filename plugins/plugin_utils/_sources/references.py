"""Describe the ConfigMaps and Secrets that `substitute_from` and `values_from` name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.identity import Identity
from ...module_utils._manifest.validation import is_dns_label, is_dns_subdomain


class Reference(NamedTuple):
    """A reference is one entry of `substitute_from` or `values_from`."""

    origin: str
    identity: Identity
    is_optional: bool
    is_secret: bool
    key: str = ""
    target_path: str = ""


def references_in(entries: Sequence[Object] | None, option: str, default_namespace: str) -> list[Reference]:
    references = []
    for number, entry in enumerate(entries or (), start=1):
        origin = f"{option} (entry {number})"
        identity = Identity("", entry["kind"], entry["namespace"] or default_namespace, entry["name"])
        if not (is_dns_subdomain(identity.name) and is_dns_label(identity.namespace)):
            raise InputError(f"{origin}: `name` and `namespace` must be lower-case letters, digits and '-'.")
        is_secret = identity.kind == "Secret" and not entry.get("public")
        key, target_path = entry.get("key") or "", entry.get("target_path") or ""
        references.append(Reference(origin, identity, entry["optional"], is_secret, key, target_path))
    return references
