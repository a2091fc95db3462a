"""List our Secrets in a cluster's namespace on the hub, except the revisions. All readers share one listing."""

from __future__ import annotations

from .._kube.client import Client
from .._kube.errors import ApiError
from .._kube.resources import SECRETS, Object
from .api import COLLECTION, HISTORY, MANAGED_BY

VALUES_TYPE = "hubspoke.k8s/values"


class OwnSecrets:
    """Cache the listing of our Secrets in one hub namespace, or the refusal to list them."""

    def __init__(self, hub: Client, cluster: str) -> None:
        self._hub, self._path = hub, SECRETS.path(cluster)
        self.known: dict[str, Object] | None = None
        self.refusal: ApiError | None = None  # an account that only reconciles may not read Secrets

    @property
    def listed(self) -> dict[str, Object]:
        return self.read() if self.known is None else self.known

    def read(self) -> dict[str, Object]:
        try:
            found = self._hub.list(self._path, label_selector=f"{MANAGED_BY}={COLLECTION},!{HISTORY}")
        except ApiError as error:
            if error.code != 403:
                raise
            found, self.refusal = [], error
        self.known = {secret["metadata"]["name"]: secret for secret in found}
        return self.known
