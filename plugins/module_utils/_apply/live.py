"""Read the live state for a sync iteration, with one request per kind and namespace."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._health.assess import HealthAssessor, is_scripted
from .._health.rules.jobs import JOBS, JobHistory
from .._health.rules.readiness import judge
from .._health.watchers.model import WATCHER_CRD, WATCHERS
from .._hub.binding import Binding
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError
from .._kube.resources import Object, Resource
from .._manifest.identity import ObjectKey, defined_resources, group_kind, identify, text_at
from .._model.applied_work import AppliedResource, AppliedWork, applied_work_owners
from .._model.bundle import bundled, renamed_part, revision_of
from .._model.chart import Render
from .._model.executor import executor_of
from .._model.live_state import LiveState
from .._model.release import ReadinessLevel
from .._model.request import ClusterRequest, SyncMode
from .._model.resource import ManagedResource
from .._model.scope import Scope
from .._model.work import Work, key_of
from .._spoke.objects import LiveObjects
from .resolve import forbidden, resolved
from .rules.crds import borrowed_crds
from .rules.drift import Drift, generation_mark, has_applied
from .rules.managed_fields import replicas_set_by_controller
from .rules.ownership import rivalries


@dataclass(frozen=True)
class SpokeView:
    """This pairs the live state with the means to ask the spoke for what only few iterations need."""

    live_state: LiveState
    live: LiveObjects
    drift: Drift
    assessor: HealthAssessor
    adds_watcher_crd: bool  # no work installs it, so the sync must


class LiveStateReader:
    """Resolve a cluster's works against its spoke, and read their objects."""

    def __init__(
        self,
        spoke: Client,
        discovery: Discovery,
        binding: Binding,
        stored_applied_works: list[AppliedWork],
        request: ClusterRequest,
    ) -> None:
        self._request = request
        self._live = LiveObjects(spoke, discovery)
        self._binding = binding
        self._stored = stored_applied_works
        self._by_work = {
            applied_work.work_name: applied_work
            for applied_work in stored_applied_works
            if applied_work.hub_hash == binding.hub_hash
        }

    def live_state(
        self, works: Mapping[str, Work], scope: Scope, kind: SyncMode, *, watcher_crd: bool = False
    ) -> SpokeView:
        covered = list(filter(scope.covers, works.values()))
        unreadable = {work.bundle: fault for work in covered if (fault := work.fault or self._applied_work_fault(work))}
        served = [work for work in covered if work.bundle not in unreadable]
        adds_watcher_crd = self._lacks_watcher_crd(served, is_asked_for=watcher_crd)
        coming = defined_resources([*_manifests_of(served), *([WATCHER_CRD] if adds_watcher_crd else [])])
        ours = [
            applied_work
            for applied_work in self._stored
            if applied_work.agent_id == self._binding.agent_id and not applied_work.fault
        ]
        former = [applied_work for applied_work in ours if applied_work.hub_hash != self._binding.hub_hash]
        live_state = LiveState(
            works,
            served,
            {
                name: list(resolved(one, self._live.discovery, coming))
                for name, one in works.items()
                if not one.deleting
            },
            {
                work.name: self._applied_work_of(work, works)
                for work in served
                if work.name in self._by_work or not work.deleting
            },
            self._stored,
            self._live.present,
            strays=[
                one
                for one in ours
                if scope.is_whole_project
                and scope.includes(one.project)
                and one not in former
                and one.work_name not in works
            ],
            former=former,
            unreadable=unreadable,
            watched=frozenset(_unsettled_dependencies(served, works) if kind is not SyncMode.OBSERVE else ()),
        )
        self._load(live_state, observes=kind is not SyncMode.APPLY)
        live_state = _with_roles(self._without_hidden(live_state, scope, kind), scope, self._precedence)
        faults = self._faults(live_state)
        if kind is not SyncMode.OBSERVE:
            faults |= forbidden(
                self._live, (resource for resource in live_state.active_resources if resource not in faults)
            )
        jobs = JobHistory(self._stored)
        autoscalers = Autoscalers(self._live.spoke, live_state.claims, live_state.applied_works.values())
        drift = Drift(live_state.applied_works.values(), jobs, autoscalers.target, self._request.field_managers)
        return SpokeView(
            replace(live_state, faults=faults, watched=self._readable(live_state)),
            self._live,
            drift,
            HealthAssessor(self._live, jobs, self._request),
            adds_watcher_crd,
        )

    def _without_hidden(self, live_state: LiveState, scope: Scope, kind: SyncMode) -> LiveState:
        """Note the works that this account cannot judge. A sync of the whole hub skips one of which it sees nothing."""
        live, hidden, unseen = self._live, {}, {}
        for work in live_state.works:
            if not (live.forbidden or executor_of(work.body.get("spec")) or not work.may_read_values):
                continue
            keys = [one.key for one in live_state.resources.get(work.name, ())]
            keys += live_state.applied_works[work.name].objects if work.name in live_state.applied_works else ()
            if denied := [key for key in keys if key in live.forbidden]:
                hidden[work.name] = live.why_unknown(denied[0])
                if denied == keys and not scope.project and kind is not SyncMode.OBSERVE:
                    unseen[work.bundle] = f"this account may not read its objects: {hidden[work.name]}"
            elif not work.may_read_values and kind is not SyncMode.OBSERVE:
                hidden[work.name] = "this account may not read its Secret values"
            elif keys:
                try:
                    live.rights.allows(work, "get", keys[0])
                except ApiError as error:
                    hidden[work.name] = str(error)
        if not hidden:
            return live_state
        works = [work for work in live_state.works if work.bundle not in unseen]
        return replace(live_state, works=works, hidden=hidden, unreadable={**live_state.unreadable, **unseen})

    def _readable(self, live_state: LiveState) -> frozenset[str]:
        """Return the watched dependencies that this account can see. For the others, the hub's status has to do."""
        seen = (
            name
            for name in live_state.watched
            if not any(self._live.why_unknown(one.key) for one in live_state.resources[name])
        )
        return frozenset(seen)

    def _precedence(self, resource: ManagedResource) -> tuple[object, ...]:
        """Rank the claims of several projects on one object. A work cannot own what its executor may not write."""
        is_void = self._live.rights.surely_denies(resource.work, "patch", resource.key)
        return is_void, *resource.work.precedence(identify(resource.manifest))

    def _lacks_watcher_crd(self, works: Sequence[Work], *, is_asked_for: bool) -> bool:
        manifests = _manifests_of(works)
        is_needed = is_asked_for or (
            any(group_kind(one) == (WATCHERS.group, WATCHERS.kind) for one in manifests)
            and (WATCHERS.api_version, WATCHERS.kind) not in defined_resources(manifests)
        )
        return is_needed and self._live.discovery.by_plural(WATCHERS.group, WATCHERS.plural) is None

    def _faults(self, live_state: LiveState) -> dict[ManagedResource, str]:
        resources = [resource for listed in live_state.resources.values() for resource in listed]
        faults = {resource: resource.fault for resource in resources if resource.fault} | rivalries(
            resources, self._precedence
        )
        for resource in live_state.active_resources:
            if (
                resource.is_writable
                and (doubt := self._live.why_unknown(resource.key))
                and not self._live.is_coming(resource)
            ):
                faults.setdefault(resource, doubt)
        return faults

    def _applied_work_fault(self, work: Work) -> str:
        return self._by_work[work.name].fault if work.name in self._by_work else ""

    def _applied_work_of(self, work: Work, works: Mapping[str, Work]) -> AppliedWork:
        if work.name in self._by_work:
            return self._by_work[work.name]
        applied_work = AppliedWork.planned(work, self._binding.hub_hash, self._binding.agent_id)
        for old in (one for one in works.values() if one.renamed_to == work.bundle and one.project == work.project):
            earlier = self._by_work.get(old.name)
            if earlier and not earlier.fault and renamed_part(old.name, old.bundle, work.bundle) == work.name:
                is_same = has_applied(earlier, old) and revision_of([old]) == revision_of([work])
                return applied_work.succeeding(
                    earlier, generation_mark(work) if is_same else earlier.last_applied.applied
                )
        return applied_work

    def _load(self, live_state: LiveState, *, observes: bool) -> None:
        """Load the objects that the works list, track or report on."""
        resources = live_state.resources_of(
            [*live_state.works, *(live_state.all_works[name] for name in live_state.watched)]
        )
        versions: dict[ObjectKey, str] = {}
        for resource in resources:
            if resource.api_resource:
                versions.setdefault(resource.key, resource.api_resource.version)
        for applied_work in (*live_state.applied_works.values(), *live_state.former):
            for key, recorded in applied_work.objects.items():
                versions.setdefault(key, recorded.version)
        for meta in (status["resourceMeta"] for work in live_state.works for status in work.manifest_statuses):
            is_addressable = meta.get("resource") and meta.get("name") and key_of(meta) not in live_state.claims
            if observes and is_addressable and "/" not in meta["name"]:
                versions.setdefault(key_of(meta), meta["version"])
        leftovers = list(self._leftovers(live_state))
        versions = {key: api_resource.version for _, _, key, api_resource in leftovers} | versions
        whole = {key for key in versions if key[:2] in (JOBS, ("apps", "statefulsets"))}
        if observes:
            whole.update(filter(self._live.tells_health, versions))
            whole.update(resource.key for resource in resources if resource.has_rules)
            whole.update(key for key in versions if is_scripted(self._live, self._request.health_scripts, key))
        self._live.load(versions, whole)
        for applied_work, render, key, api_resource in leftovers:
            obj, work = self._live.get(key), live_state.all_works[applied_work.work_name]
            if (
                obj
                and render.was_helms(obj)
                and not applied_work_owners(obj)
                and self._live.rights.surely_allows(work, "delete", key)
            ):
                applied_work.inherited[key] = AppliedResource(api_resource.version, obj["metadata"]["uid"])

    def _leftovers(self, live_state: LiveState) -> Iterator[tuple[AppliedWork, Render, ObjectKey, Resource]]:
        """Yield the objects of Helm releases that works have taken over, which no work lists."""
        for first, *_ in bundled(work for work in live_state.works if work.renders).values():
            for render in first.renders if first.name in live_state.applied_works else ():
                for group, kind, namespace, name in render.leftovers:
                    served = (one for one in self._live.discovery.resources() if (one.group, one.kind) == (group, kind))
                    for resource in served:
                        key = ObjectKey(group, resource.plural, namespace if resource.namespaced else "", name)
                        if key not in live_state.claims:
                            yield live_state.applied_works[first.name], render, key, resource


def _unsettled_dependencies(served: Sequence[Work], works: Mapping[str, Work]) -> Iterator[str]:
    """Yield the dependencies outside the scope that are applied, and were not healthy when a sync last looked."""
    needed = {name for work in served for name in work.depends_on} - {work.bundle for work in served}
    for work in (one for one in works.values() if one.bundle in needed and not (one.deleting or one.complete)):
        if judge(work, ReadinessLevel.APPLIED).is_met and not judge(work, ReadinessLevel.HEALTHY).is_met:
            yield work.name


def _with_roles(live_state: LiveState, scope: Scope, precedence: Callable[[ManagedResource], Any]) -> LiveState:
    """Flag the manifests whose object is also another's: a foreign CRD, a hook's twin, or a paused work's object."""
    changed = {resource: replace(resource, is_borrowed=True) for resource in borrowed_crds(live_state)}
    for claims in live_state.claims.values():
        if len(claims) > 1 and not all(resource.hook for resource in claims):
            ordinary = {resource.work.bundle for resource in claims if not resource.hook}
            twins = (one for one in claims if one.is_helm_hook or (one.hook and one.work.bundle in ordinary))
            changed |= {resource: replace(resource, has_twin=True) for resource in twins}
        paused = [resource for resource in claims if scope.is_paused(resource.work)] if len(claims) > 1 else []
        for resource in claims if paused else ():
            own = resource.work.owning_project
            pausing = [
                one for one in paused if one.work.owning_project == own or precedence(one) < precedence(resource)
            ]
            if pausing and resource.is_writable and resource.strategy.updates and resource not in changed:
                changed[resource] = replace(resource, paused_with=pausing[0].work.bundle)
    if not changed:
        return live_state
    return replace(
        live_state,
        resources={name: [changed.get(one, one) for one in own] for name, own in live_state.resources.items()},
    )


def _manifests_of(works: Sequence[Work]) -> list[Object]:
    return [manifest for work in works if not work.deleting for manifest in work.manifests]


# Find the workloads whose replicas a HorizontalPodAutoscaler sets.


AUTOSCALERS = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler", namespaced=True)
_PLURAL = (AUTOSCALERS.group, AUTOSCALERS.plural)


def scale_target(autoscaler: Object) -> tuple[str, ...]:
    reference = (text_at(autoscaler, "spec", "scaleTargetRef", field) for field in ("kind", "name"))
    return (text_at(autoscaler, "metadata", "namespace"), *reference)


class Autoscalers:
    """Look up autoscalers as they will be after this sync: listed ones count already, pruned ones no longer."""

    def __init__(
        self, spoke: Client, claims: Mapping[ObjectKey, Sequence[ManagedResource]], applied_works: Iterable[AppliedWork]
    ) -> None:
        self._spoke = spoke
        self._listed = {
            key: resource.manifest
            for key, resources in claims.items()
            for resource in resources
            if key[:2] == _PLURAL and resource.is_writable
        }
        self._targets = set(map(scale_target, self._listed.values()))
        self._leaving = {
            key for applied_work in applied_works for key in applied_work.objects if key[:2] == _PLURAL
        } - claims.keys()
        self._live: dict[str, set[tuple[str, ...]] | None] = {}

    def target(self, resource: ManagedResource, obj: Object) -> bool:
        namespace = resource.key.namespace
        workload = (namespace, resource.identity.kind, resource.key.name)
        if not namespace or workload in self._targets:
            return bool(namespace)
        if namespace not in self._live:
            self._live[namespace] = self._live_targets(namespace)
        live = self._live[namespace]
        return replicas_set_by_controller(obj) if live is None else workload in live

    def _live_targets(self, namespace: str) -> set[tuple[str, ...]] | None:
        try:
            autoscalers = self._spoke.list(AUTOSCALERS.path(namespace))
        except ApiError:
            return None
        keyed = ((ObjectKey(*_PLURAL, namespace, one["metadata"]["name"]), one) for one in autoscalers)
        return {
            scale_target(one)
            for key, one in keyed
            if key not in self._listed and not (key in self._leaving and applied_work_owners(one))
        }
