"""Register a cluster with the hub, and remove or forget it."""

from __future__ import annotations

from collections.abc import Collection

from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError, UnreachableError
from .._kube.parallel import parallel_map
from .._kube.resources import CRDS, NAMESPACES, Object, Resource
from .._manifest.changes import Change, Outcome, Report
from .._manifest.identity import GENERATED, is_terminating
from .api import CLUSTERS, WORK_FINALIZER, WORKS, annotation, is_ours, own_object
from .binding import CLAIM, SPOKE_ID, Binding, bind, read_binding, require_hub_hash
from .cluster import Cluster
from .crds import APPLIED_WORK_CRD
from .install import create_custom, ensure_namespace, list_if_served, uninstall, unless_terminating
from .store import VALUES_TYPE


def register(cluster: Cluster, report: Report, *, reach_spoke: bool, reclaim: bool) -> Binding | None:
    """Register a cluster, and return its binding if the spoke was reached."""
    cluster.hub.read_ahead(NAMESPACES.path(name=cluster.name), metadata_only=True)
    cluster.registration = unless_terminating(cluster.hub, CLUSTERS, cluster.registration, check=cluster.check)
    is_new = cluster.registration is None
    if cluster.has_agent or not reach_spoke:
        if is_new:
            require_hub_hash(cluster)
        _create_registration(cluster, report)
        if not is_new:
            report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.UNCHANGED, "registered"))
        return None
    with cluster.noting_outage():
        try:
            binding = read_binding(cluster, reclaim=reclaim)
        except UnreachableError:
            if is_new:  # so that the hub has somewhere to show the outage
                _create_registration(cluster, report)
            raise
        _create_registration(cluster, report)
        *on_spoke, identity = bind(cluster, binding)
    report.changes += on_spoke if is_new else [*on_spoke, identity]
    cluster.mark_reachable()
    return binding


def _create_registration(cluster: Cluster, report: Report) -> None:
    def release_works() -> None:
        """Force-delete the works in a terminating namespace, where no sync could take a Lease to release them."""
        works = [] if cluster.has_agent else list_if_served(cluster.hub, WORKS.path(cluster.name), metadata_only=True)
        for work in works:
            _force_delete(cluster, work)
        if works:
            report.warn(
                f"The namespace {cluster.name} was deleted on the hub, and with it the history of its works "
                f"({', '.join(work['metadata']['name'] for work in works)}). Their objects stay on the spoke. "
                "Deploy each project again."
            )

    report.changes.append(ensure_namespace(cluster.hub, cluster.name, check=cluster.check, if_deleted=release_works))
    if cluster.registration is None:
        if not cluster.check:
            desired = own_object(CLUSTERS, "", cluster.name, spec={"hubAcceptsClient": True})
            cluster.registration = create_custom(cluster.hub, CLUSTERS, desired)
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.CREATED, "registered"))


def unregister(cluster: Cluster, report: Report, *, forget: bool, leaving: Collection[str]) -> None:
    """Remove a cluster from the hub. In check mode, `leaving` names the works that a real run would have removed."""
    registration = cluster.registration
    works = list_if_served(cluster.hub, WORKS.path(cluster.name), metadata_only=True)
    staying = [name for work in works if (name := work["metadata"]["name"]) not in leaving]
    if cluster.pauses:
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.KEPT, str(cluster.pauses[0])))
        return
    if forget:
        _require_gone(cluster)
        report.changes += [_force_delete(cluster, work) for work in works]
        shared = cluster.store_of("")
        for name, secret in shared.listed.items() if works and not cluster.check else ():
            if secret["type"] == VALUES_TYPE:
                cluster.hub.delete(shared.path(name))
    elif staying or cluster.has_agent:
        reason = f"it still has works: {', '.join(staying)}" if staying else "a klusterlet serves it"
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.KEPT, reason))
        return
    elif annotation(registration, SPOKE_ID):
        _release_spoke(cluster, report)
    for store in () if cluster.check else cluster.stores:
        if not store.is_shared:
            store.erase()
    report.changes.append(_delete_namespace(cluster))
    if registration is None or is_terminating(registration):
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.UNCHANGED, "already absent"))
    elif forget or is_ours(registration):
        if not cluster.check:
            cluster.hub.delete(CLUSTERS.path(name=cluster.name), uid=registration["metadata"]["uid"])
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.DELETED, "unregistered"))
    elif annotation(registration, SPOKE_ID):
        if not cluster.check:
            cluster.hub.merge_patch(CLUSTERS.path(name=cluster.name), {"metadata": {"annotations": {SPOKE_ID: None}}})
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.CONFIGURED, "unbound; not made by us"))
    else:
        report.changes.append(Change.of(CLUSTERS, "", cluster.name, Outcome.KEPT, "made by someone else"))


def _release_spoke(cluster: Cluster, report: Report) -> None:
    try:
        claim = read_binding(cluster).claim
    except UnreachableError as error:
        raise HubspokeError(f"{error} If it is gone for good, forget it (hubspoke_forget=true).") from None
    report.changes.append(uninstall(cluster.spoke, CRDS, APPLIED_WORK_CRD, check=cluster.check))
    if claim:
        if not cluster.check:
            CLAIM.delete(cluster.spoke, claim)
        report.changes.append(CLAIM.change(claim, Outcome.DELETED, "the spoke is free for another hub"))


def _require_gone(cluster: Cluster) -> None:
    """Refuse to forget a cluster that still answers, so that a wrong `--limit` cannot abandon its objects."""
    if cluster.has_agent or not annotation(cluster.registration, SPOKE_ID):
        return
    try:
        read_binding(cluster)
    except HubspokeError:
        return
    raise HubspokeError(
        f"{cluster.name} still answers, so it is not forgotten. Remove its works with undeploy instead."
    )


def _force_delete(cluster: Cluster, work: Object) -> Change:
    name = work["metadata"]["name"]
    if not cluster.check and (left := cluster.hub.delete(WORKS.path(cluster.name, name), uid=work["metadata"]["uid"])):
        finalizers = [one for one in left["metadata"].get("finalizers", []) if one != WORK_FINALIZER]
        metadata = {"resourceVersion": left["metadata"]["resourceVersion"], "finalizers": finalizers}
        cluster.hub.merge_patch(WORKS.path(cluster.name, name), {"metadata": metadata}, metadata_only=True)
    return Change.of(WORKS, cluster.name, name, Outcome.DELETED, "forgotten; its objects stay on the spoke")


def _delete_namespace(cluster: Cluster) -> Change:
    path = NAMESPACES.path(name=cluster.name)
    namespace = cluster.hub.get(path, metadata_only=True)
    if namespace is None or is_terminating(namespace):
        return Change.of(NAMESPACES, "", cluster.name, Outcome.UNCHANGED, "already absent")
    if not is_ours(namespace):
        return Change.of(NAMESPACES, "", cluster.name, Outcome.KEPT, "made by someone else")
    if foreign := _foreign_object(cluster):
        return Change.of(NAMESPACES, "", cluster.name, Outcome.KEPT, f"it holds {foreign}")
    if not cluster.check:
        cluster.hub.delete(path, uid=namespace["metadata"]["uid"])
    return Change.of(NAMESPACES, "", cluster.name, Outcome.DELETED, "unregistered")


def _foreign_object(cluster: Cluster) -> str:
    """Name an object of someone else's in the cluster's hub namespace, such as a CAPI Cluster, or return ""."""

    def first_in(resource: Resource) -> str:
        try:
            found = cluster.hub.list(resource.path(cluster.name), metadata_only=True)
        except ApiError:
            return f"{resource.plural} that cannot be listed"
        names = (obj["metadata"]["name"] for obj in found if not is_ours(obj))
        return next(
            (f"{resource.kind} {name}" for name in names if (resource.group, resource.kind, name) not in GENERATED), ""
        )

    resources = [
        resource
        for resource in Discovery(cluster.hub).resources()
        if resource.namespaced and "delete" in resource.verbs and resource.plural not in ("events", WORKS.plural)
    ]
    return next(filter(None, parallel_map(first_in, resources)), "")
