"""Derive host names from cluster names. A spoke's is also its namespace on the hub, so it must be a DNS label."""

from __future__ import annotations

import hashlib
import re

from ...module_utils._manifest.validation import is_dns_label

_TAKEN_BY_ANSIBLE = ("all", "ungrouped", "localhost", "spokes")


def host_name(name: str) -> str:
    """Make a valid host name from a cluster's name alone, so that no other cluster's arrival renames a host."""
    if is_dns_label(name) and name not in _TAKEN_BY_ANSIBLE:
        return name
    stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:54].rstrip("-") or "cluster"
    return f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
