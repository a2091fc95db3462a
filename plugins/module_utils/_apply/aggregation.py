"""Find the aggregated ClusterRoles that a changed ClusterRole would add its rules to."""

from __future__ import annotations

from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.resources import Object
from .._manifest.identity import dig, group_kind
from .._manifest.rbac import CLUSTER_ROLE, GROUP, selectors_of
from .._memo import cached_property
from .rules.recreate import selects


class Aggregation:
    """Match labels against the spoke's aggregation rules, which may select by any label. They are read at most once."""

    def __init__(self, spoke: Client) -> None:
        self._spoke = spoke

    @cached_property
    def _roles(self) -> list[Object] | None:
        try:
            return self._spoke.list(f"/apis/{GROUP}/v1/clusterroles")
        except ApiError:
            return None

    def joined(self, before: Object | None, after: Object | None) -> tuple[str, ...] | None:
        """Name the ClusterRoles that select the object only after its change, or return None if that is unknown."""
        if not after or group_kind(after) != CLUSTER_ROLE:
            return ()
        old, new = (dig(one, "metadata", "labels") or {} for one in (before, after))
        if old == new:
            return ()
        if self._roles is None:
            return None
        return tuple(
            role["metadata"]["name"]
            for role in self._roles
            if any(selects(one, new) for one in selectors_of(role))
            if not (before and any(selects(one, old) for one in selectors_of(role)))
        )
