"""Promote objects into a ManifestWork, which the next sync adopts and whose deletion orphans them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from .._hub.api import CLUSTERS, WORKS, own_object
from .._hub.binding import SPOKE_ID, read_identities
from .._hub.cluster import Cluster
from .._hub.install import create_custom, ensure_namespace
from .._hub.pauses import WHOLE_CLUSTER
from .._hub.setup import set_up_hub, stored_hub_hash, tear_down_hub
from .._kube.discovery import Discovery
from .._kube.errors import HubspokeError, UnreachableError
from .._kube.resources import NAMESPACES, Object
from .._manifest.changes import Change, Code, Outcome, Report
from .._manifest.document import Document
from .._manifest.identity import describe, identify, is_terminating, text_at
from .._model.annotations import PROMOTED
from .._model.bundle import parts_of
from .._model.desired import Compiled, DesiredState, WorkSpec
from .._model.request import ClusterRequest
from .._model.work import Work
from .._publish.compile import compile_works
from .._publish.read import list_works
from .._reconcile.cluster import reconcile_cluster
from .transaction import Transaction

# A rotated Secret must not be put back, and the others cannot be updated from a copy.
_CREATE_ONLY = ("Secret", "PersistentVolumeClaim", "PersistentVolume", "Pod", "Namespace")


def adopt(
    cluster: Cluster,
    discovery: Discovery,
    name: str,
    project: str,
    manifests: Sequence[Object],
    report: Report,
    *,
    inlines_secrets: bool,
) -> None:
    """Add manifests to a promoted work. What is already on the hub stays as it is, since the hub is its source now."""
    if _is_paused(cluster, name, report):
        report.values["artifacts"] = []
        return
    spoke_id = "" if cluster.has_agent else read_identities(cluster).spoke_id
    works = {work.name: work for work in list_works(cluster).values() if not work.deleting}
    parts = parts_of(name, works)
    homes = {identify(manifest): work.bundle for work in works.values() for manifest in work.manifests}
    new = [manifest for manifest in manifests if identify(manifest) not in homes]
    if new and parts and not parts[0].asks_for(PROMOTED):
        raise HubspokeError(f"Work {name} of {cluster.name} exists and was not promoted. Choose another `work_name`.")
    report.changes += [_change(manifest, name, homes.get(identify(manifest))) for manifest in manifests]
    if not new:
        report.values["artifacts"] = []
        return
    if any(part.lacks_values for part in parts):
        raise HubspokeError(
            f"The hub lacks the Secret values of work {name} of {cluster.name}. Release it, and promote again."
        )
    listed = [*(manifest for part in parts for manifest in part.manifests), *new]
    compiled = compile_works([_work_spec(name, listed, discovery)], cluster.name, project)
    (desired,) = compiled.present
    desired.annotations[PROMOTED] = "true"
    metadata = {"name": name, "namespace": cluster.name, "labels": desired.labels, "annotations": desired.annotations}
    report.values["artifacts"] = [
        {"apiVersion": WORKS.api_version, "kind": WORKS.kind, "metadata": metadata, "spec": desired.spec}
    ]
    with Transaction(cluster.hub, report) as transaction:
        if cluster.registration is None and not cluster.check:
            _register(cluster, spoke_id, transaction)
        if not cluster.check:
            transaction.on_failure(f"work {name}", partial(_remove_new_parts, cluster, name, works, transaction))
        _publish(cluster, DesiredState(compiled, project), report, inlines_secrets=inlines_secrets)


def release(cluster: Cluster, name: str, report: Report) -> None:
    parts = parts_of(name, list_works(cluster))
    if not all(
        part.asks_for(PROMOTED) and text_at(part.body, "spec", "deleteOption", "propagationPolicy") == "Orphan"
        for part in parts
    ):
        raise HubspokeError(
            f"Work {name} of {cluster.name} is not a promoted work that orphans, so deleting it would delete its "
            "objects. Remove it through hubspoke_works."
        )
    if not _is_paused(cluster, name, report):
        _publish(cluster, DesiredState(Compiled(absent=[name]), parts[0].project if parts else ""), report)


def _is_paused(cluster: Cluster, work: str, report: Report) -> bool:
    pauses = [pause for pause in cluster.pauses if pause.work in (WHOLE_CLUSTER, work)]
    report.warnings += [f"Nothing is promoted or released on {cluster.name}: {pause}" for pause in pauses]
    return bool(pauses)


def _publish(cluster: Cluster, desired_state: DesiredState, report: Report, *, inlines_secrets: bool = False) -> None:
    """Publish a promoted work, without recording a release."""
    cluster_result = reconcile_cluster(
        cluster, ClusterRequest(desired_state=desired_state, history=0, inlines_secrets=inlines_secrets)
    )
    report.changes += cluster_result.changes
    report.warnings += cluster_result.warnings
    if cluster_result.failures:
        raise (HubspokeError if cluster_result.is_reachable else UnreachableError)(cluster_result.failures[0].text)


def _change(manifest: Object, work: str, home: str | None) -> Change:
    _, kind, namespace, name = identify(manifest)
    outcome, reason = (Outcome.CREATED, "promoted") if home is None else (Outcome.KEPT, f"work {home} lists it")
    return Change(
        manifest["apiVersion"],
        kind,
        namespace,
        name,
        Outcome.UNCHANGED if home == work else outcome,
        reason,
        home or work,
        Code.NONE if home else Code.PROMOTED,
    )


def _work_spec(name: str, manifests: Sequence[Object], discovery: Discovery) -> WorkSpec:
    resources = {resource for one in manifests if (resource := discovery.by_kind(one["apiVersion"], one["kind"]))}
    return WorkSpec(
        name,
        documents=[Document("the spoke", manifest) for manifest in manifests],
        cluster_scoped_kinds=[f"{one.kind}.{one.group}" for one in resources if not one.namespaced],
        delete_option={"propagationPolicy": "Orphan"},
        manifest_configs=[
            {
                "resourceIdentifier": {"resource": plural, "namespace": "*", "name": "*"},
                "updateStrategy": {"type": "CreateOnly"},
            }
            for plural in sorted({one.plural for one in resources if not one.group and one.kind in _CREATE_ONLY})
        ],
    )


def _register(cluster: Cluster, spoke_id: str, transaction: Transaction) -> None:
    """Register a cluster on the hub alone. The spoke's identity keeps the first sync from binding another cluster."""
    hub = cluster.hub
    if not stored_hub_hash(hub):
        transaction.on_failure("its set-up", lambda: tear_down_hub(hub, Report(), check=False))
        set_up_hub(hub, "", Report(), check=False)
    if ensure_namespace(hub, cluster.name, check=False).is_write:
        transaction.on_failure(
            describe("Namespace", "", cluster.name), partial(transaction.remove, NAMESPACES, "", cluster.name)
        )
    registration = own_object(CLUSTERS, "", cluster.name, spec={"hubAcceptsClient": True})
    registration["metadata"]["annotations"][SPOKE_ID] = spoke_id
    transaction.on_failure(
        describe(CLUSTERS.kind, "", cluster.name), partial(transaction.remove, CLUSTERS, "", cluster.name)
    )
    cluster.registration = create_custom(hub, CLUSTERS, registration)


def _remove_new_parts(cluster: Cluster, name: str, before: Mapping[str, Work], transaction: Transaction) -> None:
    for part in parts_of(name, list_works(cluster, metadata_only=True)):
        if part.name not in before and part.asks_for(PROMOTED) and not is_terminating(part.body):
            transaction.remove(WORKS, cluster.name, part.name)
