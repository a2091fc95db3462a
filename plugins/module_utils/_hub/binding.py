"""Bind a spoke to its hub and name on both sides, as the guard against writing to the wrong cluster."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import CRDS, NAMESPACES, Object
from .._manifest.changes import Change, Outcome
from .._manifest.identity import text_at
from .._memo import shared
from .api import CLUSTERS, CURRENT_FORMAT, FORMAT, annotation
from .cluster import Cluster
from .crds import APPLIED_WORK_CRD
from .install import install
from .setup import default_hub_hash, stored_hub_hash
from .storage import StorageLocation, Stored

SPOKE_ID = "hubspoke.k8s/spoke-id"
CLAIM = StorageLocation("hubspoke-claim", APPLIED_WORK_CRD["metadata"]["name"], "hubspoke.k8s/claim")
SYSTEM_NAMESPACE = NAMESPACES.path(name="kube-system")


@dataclass
class Binding:
    """A cluster binding holds the identities of a spoke and its hub, and what the spoke has stored about them."""

    spoke_id: str
    hub_id: str
    hub_hash: str
    claim: Stored | None

    def desired_claim(self, cluster: Cluster) -> Object:
        return {"cluster": cluster.name, "hubID": self.hub_id, "hubHash": self.hub_hash}

    def claimed(self, key: str) -> str:
        return text_at(self.claim.data, key) if self.claim else ""

    @property
    def agent_id(self) -> str:
        """Return the agent ID. It is the same under any hub, so that what an earlier hub left is known to be ours."""
        return f"hubspoke-{self.spoke_id}"


def identity_of(client: Client) -> str:
    namespace = client.get(SYSTEM_NAMESPACE, metadata_only=True)
    if namespace is None:
        raise HubspokeError(f"{client.server} has no kube-system namespace. Check that it is a Kubernetes API server.")
    return str(namespace["metadata"]["uid"])


def require_hub_hash(cluster: Cluster) -> str:
    stored = stored_hub_hash(cluster.hub)
    if not stored and not cluster.check:
        raise HubspokeError(
            f"{cluster.hub.server} is not set up as a hub. Check the hub connection; for a new hub, "
            "run the deploy playbook or the hub module first."
        )
    return stored or default_hub_hash(cluster.hub)


def read_identities(cluster: Cluster, *, reclaim: bool = False) -> Binding:
    """Read the identities of hub and spoke. Unless `reclaim`, refuse if either is bound to another partner."""
    if not shared.serves_many:
        cluster.spoke.read_ahead(CLAIM.path)
    cluster.hub.read_ahead(SYSTEM_NAMESPACE, metadata_only=True)
    spoke_id = identity_of(cluster.spoke)
    claim = CLAIM.read(cluster.spoke)
    binding = Binding(spoke_id, identity_of(cluster.hub), text_at(claim and claim.data, "hubHash"), claim)
    if not reclaim:
        _require_same_partners(cluster, binding)
    return binding


def read_binding(cluster: Cluster, *, reclaim: bool = False) -> Binding:
    """Read the identities of hub and spoke together with the hubHash, and refuse a hub that is not set up."""
    binding = read_identities(cluster, reclaim=reclaim)
    if reclaim or not (binding.claim and annotation(cluster.registration, SPOKE_ID)):
        binding.hub_hash = require_hub_hash(cluster)
    return binding


def _require_same_partners(cluster: Cluster, binding: Binding) -> None:
    server = cluster.spoke.server
    claimed_name = binding.claimed("cluster")
    if annotation(cluster.registration, SPOKE_ID) not in ("", binding.spoke_id):
        cause = f"{server} is not the cluster that the hub knows as {cluster.name}. Check the spoke's kubeconfig"
        remedy = "if the cluster was rebuilt"
    elif binding.claim and binding.claimed("hubID") != binding.hub_id:
        cause = f"{server} belongs to another hub than {cluster.hub.server}, as {claimed_name}. Check both connections"
        remedy = "if the hub was rebuilt"
    elif binding.claim and claimed_name != cluster.name:
        cause = f"{server} is already registered as {claimed_name}, and a cluster has one name. Check the kubeconfig"
        remedy = "if it was rebuilt or renamed"
    else:
        return
    raise HubspokeError(f"Refusing to touch {cluster.name}: {cause}; {remedy}, run once with hubspoke_reclaim=true.")


def bind(cluster: Cluster, binding: Binding) -> list[Change]:
    """Store the binding of a registered cluster: on the spoke first, since that settles a race, then on the hub."""
    is_claimed = binding.claim is not None and binding.claim.data == binding.desired_claim(cluster)
    # Now, so that a sync needs no right to install a CRD, and so that the binding can be stored on the CRD.
    crd = [] if is_claimed else [install(cluster.spoke, CRDS, APPLIED_WORK_CRD, check=cluster.check)]
    return [*crd, _write_claim(cluster, binding), _write_spoke_id(cluster, binding)]


def _write_claim(cluster: Cluster, binding: Binding) -> Change:
    data = binding.desired_claim(cluster)
    is_unfinished = annotation(cluster.registration, SPOKE_ID) == ""
    if binding.claim and is_unfinished and not (cluster.check or binding.claim.is_on_crd):
        binding.claim = CLAIM.settled(cluster.spoke, binding.claim)  # the run that wrote it may have died before this
    if binding.claim is None:
        if not cluster.check:
            binding.claim = CLAIM.create(cluster.spoke, data)
            if binding.claim.data != data:
                _require_same_partners(cluster, binding)
        return CLAIM.change(binding.claim, Outcome.CREATED, "binds the spoke to this hub")
    if binding.claim.data == data:
        return CLAIM.change(binding.claim, Outcome.UNCHANGED, "bound to this hub")
    if not cluster.check:
        binding.claim = CLAIM.replace(cluster.spoke, binding.claim, data)
    return CLAIM.change(binding.claim, Outcome.CONFIGURED, "binds the spoke to this hub anew")


def _write_spoke_id(cluster: Cluster, binding: Binding) -> Change:
    if annotation(cluster.registration, SPOKE_ID) == binding.spoke_id:
        return Change.of(CLUSTERS, "", cluster.name, Outcome.UNCHANGED, "registered")
    if not cluster.check and cluster.registration:
        metadata = {
            "resourceVersion": cluster.registration["metadata"]["resourceVersion"],
            "annotations": {SPOKE_ID: binding.spoke_id, FORMAT: CURRENT_FORMAT},
        }
        try:
            cluster.registration = cluster.hub.merge_patch(CLUSTERS.path(name=cluster.name), {"metadata": metadata})
        except ApiError as error:
            if error.code != 409:
                raise
            known = annotation(cluster.registration, SPOKE_ID)
            del cluster.registration
            if annotation(cluster.registration, SPOKE_ID) != known:
                _require_same_partners(cluster, binding)
            return _write_spoke_id(cluster, binding)
    return Change.of(CLUSTERS, "", cluster.name, Outcome.CONFIGURED, "records the spoke's identity")
