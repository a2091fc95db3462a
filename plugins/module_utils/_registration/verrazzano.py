"""Read a VerrazzanoManagedCluster on the hub for the names that it implies, and write its status."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object, Resource
from .._manifest.changes import Change, Outcome
from .._manifest.conditions import find, merged
from .._manifest.identity import dig, text_at

MANAGED_CLUSTERS = Resource(
    "clusters.verrazzano.io", "v1alpha1", "verrazzanomanagedclusters", "VerrazzanoManagedCluster", namespaced=True
)
RANCHER_NAMESPACE = "cattle-system"
RANCHER_NAMESPACE_LABELS = {"verrazzano.io/namespace": RANCHER_NAMESPACE}
SPOKE_NAMESPACE = "verrazzano-system"
SPOKE_SECRETS = {role: f"verrazzano-cluster-{role}" for role in ("agent", "registration")}

_RANCHER_CLUSTERS = Resource("management.cattle.io", "v3", "clusters", "Cluster", namespaced=False)
_PUSHED = "ManifestPushed"
_CONFLICT_RETRIES = 5


def is_served(hub: Client) -> bool:
    return hub.get(f"/apis/{MANAGED_CLUSTERS.api_version}") is not None


@dataclass
class ManagedCluster:
    """This wraps one VerrazzanoManagedCluster on the hub."""

    hub: Client
    namespace: str
    name: str
    status: Object
    check: bool

    @classmethod
    def read(cls, hub: Client, namespace: str, name: str, *, check: bool) -> ManagedCluster | None:
        live = hub.get(MANAGED_CLUSTERS.path(namespace, name))
        return None if live is None else cls(hub, namespace, name, live.get("status") or {}, check)

    @property
    def capi_cluster(self) -> str:
        name = text_at(self.status, "clusterRef", "name")
        return name and f"{text_at(self.status, 'clusterRef', 'namespace') or self.namespace}/{name}"

    @property
    def rancher_id(self) -> str:
        return text_at(self.status, "rancherRegistration", "clusterID")

    @property
    def stage(self) -> str:
        return text_at(self.status, "rancherRegistration", "status")

    def secrets_to_copy(self) -> list[Object]:
        return [
            {"src": f"verrazzano-cluster-{self.name}-{role}", "name": name, "namespace": SPOKE_NAMESPACE}
            for role, name in SPOKE_SECRETS.items()
        ]

    def secrets_to_apply(self) -> list[Object]:
        name = text_at(self.status, "clusterRef", "name")
        try:
            name = text_at(self.hub.get(_RANCHER_CLUSTERS.path(name=name)), "spec", "displayName") or name
        except ApiError as error:
            if error.code != 403:  # reading Rancher's objects is no requirement
                raise
        return [{"src": f"verrazzano-cluster-{name}-manifest"}]

    def record(self, pushed: bool, message: str, *, applied: bool = False) -> Change:
        """Set ManifestPushed and, in the same write, the stage Applied."""

        def revised(status: Object) -> Object:
            new = dict(status)
            if applied and text_at(status, "rancherRegistration", "status") == "Completed":
                new["rancherRegistration"] = {**status["rancherRegistration"], "status": "Applied"}
            # A True that Verrazzano wrote in its own words is left alone.
            if not (pushed and find(status, _PUSHED).get("status") == "True"):
                fresh = {"type": _PUSHED, "status": str(pushed), "message": message}
                new["conditions"] = merged(status.get("conditions") or [], [fresh])
            return {"state": "Pending", **new}  # the schema requires a state

        outcome = Outcome.CONFIGURED if self._update(revised) else Outcome.UNCHANGED
        reason = f"{_PUSHED} is {pushed}" + (", registration is Applied" if applied else "")
        return Change.of(MANAGED_CLUSTERS, self.namespace, self.name, outcome, reason)

    def _update(self, revised: Callable[[Object], Object]) -> bool:
        path = MANAGED_CLUSTERS.path(self.namespace, self.name, "status")
        for _ in range(_CONFLICT_RETRIES):
            live = self.hub.request("GET", MANAGED_CLUSTERS.path(self.namespace, self.name))
            status = revised(live.get("status") or {})
            if status == live.get("status"):
                return False
            patch = {"metadata": {"resourceVersion": dig(live, "metadata", "resourceVersion")}, "status": status}
            try:
                if not self.check:
                    self.hub.merge_patch(path, patch)
            except ApiError as error:
                if error.code != 409:
                    raise
            else:
                return True
        raise HubspokeError(f"The status of {MANAGED_CLUSTERS.kind} {self.name} keeps changing. Run again.")
