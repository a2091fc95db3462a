"""Ask the spoke whether an object that could be pruned is still in use, or blocks its successor."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from .._health.assess import EVENTS
from .._health.rules.causes import is_pod_of
from .._kube.errors import ApiError
from .._kube.parallel import parallel_map
from .._kube.resources import PODS, Object, Resource
from .._manifest.identity import ObjectKey, describe, dig, identify, is_terminating, text_at
from .._model.live_state import LiveState
from .._model.resource import ManagedResource
from .._spoke.objects import LiveObjects
from .rules.guards import Owner, PruneAction, PruneGuards
from .rules.in_use import (
    CLAIMS,
    WORKLOADS,
    has_claims,
    has_old_pods,
    host_ports,
    is_exclusive,
    is_unscheduled,
    names_used,
    old_user,
    pod_spec,
    refers_to,
    repels,
    uses_claim,
)


class Uses:
    """Find the old pods and the custom resources that still need an object."""

    def __init__(self, live_state: LiveState, live: LiveObjects) -> None:
        self._resources = [
            resource
            for resources in live_state.resources.values()
            for resource in resources
            if "spec" in resource.manifest
        ]
        self.live_state, self._live = live_state, live
        self._pods: dict[str, list[Object] | None] = {}
        self._before: dict[ObjectKey, Object | None] = {}

    def note_before(self, changing: Iterable[ManagedResource], dropped: Iterable[ObjectKey]) -> None:
        """Read workloads before they change, to know what their old pods refer to if pods cannot be listed."""
        namespaces = {key.namespace for key in dropped if not key.group}
        keys = [one.key for one in changing if one.key.group == "apps" and one.key.namespace in namespaces]
        self._before = dict(zip(keys, parallel_map(self._live.whole, keys), strict=True))

    def rollout_needing(self, key: ObjectKey, kind: str) -> ManagedResource | None:
        near = [resource for resource in self._resources if resource.key.namespace == key.namespace]
        if not near:
            return None
        if key.namespace not in self._pods:
            try:
                self._pods[key.namespace] = self._live.spoke.list(PODS.path(key.namespace))
            except ApiError:
                self._pods[key.namespace] = None
        if (pods := self._pods[key.namespace]) is not None:
            return old_user(kind, key.name, pods, near)
        return next((one for one in near if one.key.group == "apps" and self._may_need(one, kind, key.name)), None)

    def _may_need(self, workload: ManagedResource, kind: str, name: str) -> bool:
        is_changed = workload.key in self._before
        obj = self._before[workload.key] if is_changed else self._live.whole(workload.key)
        return obj is not None and (has_old_pods(obj) or (is_changed and refers_to(obj, kind, name)))

    def foreign_instance(self, definition: ObjectKey, going: Collection[str]) -> str:
        """Name a custom resource that this CRD's deletion would delete, and that is not in `going` or owned by one."""
        plural, _, group = definition.name.partition(".")
        resource = self._live.discovery.by_plural(group, plural)
        for instance in self._live.spoke.list(resource.path(), metadata_only=True) if resource else ():
            metadata = instance["metadata"]
            uids = [metadata["uid"], *(owner["uid"] for owner in dig(metadata, "ownerReferences") or ())]
            if resource and not (is_terminating(instance) or any(uid in going for uid in uids)):
                return describe(resource.kind, metadata.get("namespace", ""), metadata["name"])
        return ""


# Find the PersistentVolumeClaim whose data a Secret may unlock, so that the Secret is not pruned while it stays.


CLAIM_RESOURCE = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced=True)


class Claims:
    """Check whether a Secret that could be pruned is needed by a PersistentVolumeClaim that stays."""

    def __init__(self, live_state: LiveState, live: LiveObjects, guards: PruneGuards) -> None:
        self._live_state, self._live, self._guards = live_state, live, guards
        self._listed: dict[str, list[Object]] = {}

    def why_needed(self, owner: Owner, secret: ObjectKey) -> str:
        """Name a claim that stays, of a workload that reads this Secret. Return "" if there is none."""
        workloads = [one for one in self._workloads(owner, secret.namespace) if has_claims(one)]
        readers = [one for one in workloads if secret.name in names_used(one, "Secret")]
        leaving = {
            key.name
            for key in owner.uids
            if key[:3] == (*CLAIMS, secret.namespace) and key not in self._live_state.claims and self._live.get(key)
        }
        if not (readers or leaving):
            return ""
        try:
            claims = self._claims_in(secret.namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            return f"{identify(readers[0])} reads it beside a claim, and claims may not be listed" if readers else ""
        for claim in claims:
            name = claim["metadata"]["name"]
            # Once its workload is gone, nothing tells which of the work's Secrets belongs to the data.
            is_unexplained = (
                name in leaving
                and dig(claim, "status", "phase") == "Bound"
                and not any(uses_claim(one, name) for one in workloads)
            )
            if (is_unexplained or any(uses_claim(one, name) for one in readers)) and self._stays(owner, claim):
                return f"PersistentVolumeClaim {secret.namespace}/{name} stays, and its data may need it"
        return ""

    def _workloads(self, owner: Owner, namespace: str) -> Iterator[Object]:
        """Yield the workloads that any work lists, deleted works included, and those that works have just dropped."""
        for work in self._live_state.all_works.values():
            yield from (one for one in work.manifests if pod_spec(one) and identify(one).namespace == namespace)
        for applied_work in {owner.applied_work, *self._live_state.applied_works.values()}:
            for key in applied_work.objects:
                is_dropped = key[:2] in WORKLOADS and key.namespace == namespace and key not in self._live_state.claims
                if is_dropped and (workload := self._live.whole(key)):
                    resource = self._live.resource(key)
                    yield {**workload, "apiVersion": resource.api_version, "kind": resource.kind}

    def _claims_in(self, namespace: str) -> list[Object]:
        if namespace not in self._listed:
            self._listed[namespace] = self._live.spoke.list(CLAIM_RESOURCE.path(namespace))
        return self._listed[namespace]

    def _stays(self, owner: Owner, claim: Object) -> bool:
        metadata = claim["metadata"]
        # A StatefulSet owns its claims if its retention policy deletes them with it.
        owners = (one["name"] for one in metadata.get("ownerReferences") or () if one["kind"] == "StatefulSet")
        keys = [
            ObjectKey(*CLAIMS, metadata["namespace"], metadata["name"]),
            *(ObjectKey("apps", "statefulsets", metadata["namespace"], name) for name in owners),
        ]
        return not (is_terminating(claim) or any(self._goes(owner, key) for key in keys))

    def _goes(self, owner: Owner, key: ObjectKey) -> bool:
        if (obj := self._live.get(key)) is None:
            return False
        works, kind = self._live_state.all_works, self._live.resource(key).kind
        others = (
            Owner(applied_work, works[name], works[name].deleting)
            for name, applied_work in self._live_state.applied_works.items()
        )
        return any(
            self._guards.decide(one, key, kind, obj, one.uids[key]).action in (PruneAction.DELETE, PruneAction.AWAIT)
            for one in (owner, *others)
            if key in one.uids
        )


# Find the dropped workloads whose pods keep those of their successors from starting.


def in_the_way(live: LiveObjects, dropped: Iterable[ObjectKey], applied: Sequence[ManagedResource]) -> list[ObjectKey]:
    """Return the dropped workloads that hold what a pending pod of an applied one needs."""
    olds = [key for key in dropped if key[:2] in WORKLOADS]
    news = [resource.key for resource in applied if resource.key[:2] in WORKLOADS]
    return [old for old in olds if any(_blocks(live, old, new) for new in news)]


def _blocks(live: LiveObjects, old_key: ObjectKey, new_key: ObjectKey) -> bool:
    with suppress(ApiError):  # without evidence, the old one runs on
        if not ((old := live.whole(old_key)) and (new := live.whole(new_key))):
            return False
        namespace, is_near = new_key.namespace, old_key.namespace == new_key.namespace
        shared = names_used(old, "PersistentVolumeClaim") & names_used(new, "PersistentVolumeClaim")
        shares_claim = is_near and any(
            is_exclusive(live.spoke.get(CLAIM_RESOURCE.path(namespace, name))) for name in shared
        )
        if shares_claim or host_ports(old) & host_ports(new) or (is_near and (repels(old, new) or repels(new, old))):
            pods = [pod for pod in live.spoke.list(PODS.path(namespace)) if is_pod_of(new, pod)]
            return any(is_unscheduled(pod) or (shares_claim and _cannot_attach(live, pod)) for pod in pods)
    return False


def _cannot_attach(live: LiveObjects, pod: Object) -> bool:
    metadata = pod["metadata"]
    fields = f"reason=FailedAttachVolume,involvedObject.uid={metadata['uid']}"
    is_pending = text_at(pod, "status", "phase") == "Pending"
    return is_pending and bool(live.spoke.list(EVENTS.path(metadata["namespace"]), field_selector=fields))
