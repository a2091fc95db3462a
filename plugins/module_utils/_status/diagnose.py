"""Add to a failure what keeps the pods behind it from running. Only a sync that fails reads pods and events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from .._health.assess import EVENTS
from .._health.rules import causes as causes
from .._health.rules.objects import HEALTHY, health_of
from .._hooks.rules import unfinished_hooks
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import PODS, Object, Resource
from .._manifest.changes import Failure
from .._manifest.conditions import is_true
from .._manifest.identity import JOB, dig
from .._manifest.order import wave
from .._memo import cached_property
from .._model.bundle import staying
from .._model.live_state import LiveState
from .._model.resource import ManagedResource
from .._model.work import key_of

_CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced=True)
_WORKLOADS = {
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    *(("", kind) for kind in ("ReplicationController", "Pod")),
    JOB,
}
_MOST_WORKLOADS = 30
_MOST_PODS = 3  # of one workload


def diagnosed(spoke: Client, live_state: LiveState, failures: Sequence[Failure]) -> list[Failure]:
    """Return the failures with their pods' causes added.

    A cause appears once for each work: with the workload's own failure, or else with the first that it holds up.
    """
    subjects = {(failure.work, failure.subject) for failure in failures}
    resources = {
        (one.work.bundle, str(one.identity)): one for listed in live_state.resources.values() for one in listed
    }
    suspects: list[list[ManagedResource]] = []
    seen: set[tuple[str, ManagedResource]] = set()
    hooks = unfinished_hooks(live_state)
    for failure in failures:
        resource = resources.get((failure.work, failure.subject))
        found = (
            [resource]
            if resource and _is_applied(live_state, resource)
            else _ahead_of(live_state, resource)
            if resource
            else []
        )
        workloads = [
            one
            for one in (*(one for one in found if not one.hook and _is_workload(live_state, one)), *hooks)
            if (not one.hook or one.work.bundle == failure.work)
            and (failure.work, one) not in seen
            and (str(one.identity) == failure.subject or (one.work.bundle, str(one.identity)) not in subjects)
        ]
        seen.update((failure.work, one) for one in workloads)
        suspects.append(workloads)
    examined = list(dict.fromkeys(one for listed in suspects for one in listed))[:_MOST_WORKLOADS]
    told = _causes_by_resource(spoke, live_state, examined)

    def with_causes(failure: Failure, workloads: list[ManagedResource]) -> Failure:
        notes = (
            told[one] if str(one.identity) == failure.subject else f"{one.identity}: {told[one]}"
            for one in workloads
            if told.get(one)
        )
        return replace(failure, text="; ".join((failure.text, *notes)))

    return list(map(with_causes, failures, suspects))


def _status_of(live_state: LiveState, resource: ManagedResource) -> Object:
    statuses = live_state.all_works[resource.work.name].manifest_statuses
    return next((one for one in statuses if key_of(one["resourceMeta"]) == resource.key), {})


def _is_applied(live_state: LiveState, resource: ManagedResource) -> bool:
    return is_true(_status_of(live_state, resource), "Applied")


def _is_workload(live_state: LiveState, resource: ManagedResource) -> bool:
    """Tell whether a manifest is a workload that is applied, and not known to be healthy."""
    if resource.identity[:2] not in _WORKLOADS or resource.api_resource is None:
        return False
    return _is_applied(live_state, resource) and not is_true(_status_of(live_state, resource), "Healthy")


def _ahead_of(live_state: LiveState, resource: ManagedResource) -> list[ManagedResource]:
    """Return the manifests that this one waits for: its work's earlier waves, and all works that it depends on."""
    bundles, needed = staying(live_state.all_works), list(resource.work.depends_on)
    for name in needed:
        needed += (one for part in bundles.get(name, ())[:1] for one in part.depends_on if one not in needed)
    own = live_state.resources_of(bundles.get(resource.work.bundle, ()))
    earlier = [one for one in own if wave(one.manifest) < wave(resource.manifest)]
    return earlier + live_state.resources_of([part for name in needed for part in bundles.get(name, ())])


def _causes_by_resource(
    spoke: Client, live_state: LiveState, resources: Sequence[ManagedResource]
) -> dict[ManagedResource, str]:
    def whole(resource: ManagedResource) -> Object | None:
        with suppress(HubspokeError):  # the failure stands without it
            known = live_state.objects.get(resource.key)
            return known if known and "spec" in known else spoke.get(resource.path)
        return None

    groups: dict[tuple[str, str], dict[ManagedResource, Object]] = defaultdict(dict)
    for resource, workload in zip(resources, parallel_map(whole, resources), strict=True):
        if workload and health_of(workload) != HEALTHY:
            groups[resource.key.namespace, min(_selector(workload), default="")][resource] = workload
    told = parallel_map(lambda key: _Neighbours(spoke, *key, groups[key]).causes(), groups)
    return {resource: cause for group in told for resource, cause in group.items()}


class _Neighbours:
    """Diagnose with one pod listing the workloads of a namespace that select their pods by the same label."""

    def __init__(self, spoke: Client, namespace: str, label: str, workloads: Mapping[ManagedResource, Object]) -> None:
        self._spoke, self._namespace, self._label, self._workloads = spoke, namespace, label, workloads

    def causes(self) -> dict[ManagedResource, str]:
        return {resource: self._cause(workload) for resource, workload in self._workloads.items()}

    def _cause(self, workload: Object) -> str:
        with suppress(HubspokeError):
            return next(filter(None, self._candidates(workload)), "")
        return ""

    def _candidates(self, workload: Object) -> Iterator[str]:
        """Yield possible causes, the surest first. Each costs requests only if those before it are empty."""
        if workload["kind"] == "Pod":
            yield _of_pod(self._spoke, workload)
            return
        yield causes.refusal_in_status(workload)
        pods = [pod for pod in self._pods if causes.is_pod_of(workload, pod)]
        for pod in causes.unready_pods(pods)[:_MOST_PODS]:
            if cause := _of_pod(self._spoke, pod):
                yield f"pod {pod['metadata']['name']}: {cause}"
        own = [one for one in self._refusals if dig(one, "involvedObject", "uid") == workload["metadata"]["uid"]]
        yield causes.refusal_in_events(own, pods)

    @cached_property
    def _pods(self) -> list[Object]:
        values = sorted({_selector(one).get(self._label, "") for one in self._workloads.values()})
        desired = self._label and f"{self._label} in ({','.join(values)})"
        with suppress(ApiError):
            return self._spoke.list(PODS.path(self._namespace), label_selector=desired)
        return []

    @cached_property
    def _refusals(self) -> list[Object]:
        return _events(self._spoke, self._namespace, "reason=FailedCreate")


def _selector(workload: Object) -> Mapping[str, str]:
    selector = dig(workload, "spec", "selector")
    return (selector if workload["kind"] == "ReplicationController" else dig(selector, "matchLabels")) or {}


def _of_pod(spoke: Client, pod: Object) -> str:
    namespace, own = pod["metadata"]["namespace"], f"involvedObject.uid={pod['metadata']['uid']}"
    told = causes.cause_in_status(pod) or causes.cause_in_events(_events(spoke, namespace, own))
    return "; ".join(filter(None, (told, *_unbound_claims(spoke, pod))))


def _unbound_claims(spoke: Client, pod: Object) -> Iterator[str]:
    with suppress(ApiError):
        for name in causes.claims_of(pod):
            claim = spoke.get(_CLAIMS.path(pod["metadata"]["namespace"], name))
            if dig(claim, "status", "phase") != "Bound":
                yield f"claim {name} {'is not bound' if claim else 'does not exist'}"


def _events(spoke: Client, namespace: str, fields: str) -> list[Object]:
    with suppress(ApiError):
        return spoke.list(EVENTS.path(namespace), field_selector=fields)
    return []
