"""Read a cluster's works from the hub."""

from __future__ import annotations

from collections.abc import Mapping

from ..._hub.api import VALUES, WORKS, annotation
from ..._hub.cluster import Cluster
from ..._hub.install import list_if_served
from ..model.work import Work
from .values import opened

_ATTEMPTS = 4


def list_works(cluster: Cluster, *, metadata_only: bool = False) -> dict[str, Work]:
    """List a cluster's works with their Secret values restored.

    Another run may replace a work and remove its values between two listings, so missing values are looked for again.
    """
    seen = None
    for _ in range(_ATTEMPTS):
        found = list_if_served(cluster.hub, WORKS.path(cluster.name), metadata_only=metadata_only)
        named = set(filter(None, (annotation(body, VALUES) for body in found)))
        if named and not named <= (cluster.secrets.known or {}).keys():
            named -= cluster.secrets.read().keys()
            if named and named != seen and not cluster.secrets.refusal:
                seen = named
                continue
        break
    return {body["metadata"]["name"]: opened(cluster, body) for body in found}


def versions_of(works: Mapping[str, Work]) -> dict[str, str]:
    return {name: work.body["metadata"].get("resourceVersion", "") for name, work in works.items()}
