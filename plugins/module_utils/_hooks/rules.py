"""Decide, without I/O, which hooks run, in which order, and when their objects are deleted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._apply.rules.drift import has_applied
from .._health.rules.objects import Health
from .._hub.api import annotation
from .._kube.resources import PODS, Object, Resource
from .._manifest.builtin import is_built_in
from .._manifest.hooks import Cleanup, helm_weight, without_alias
from .._manifest.identity import CRD, JOB, Identity, ObjectKey, dig, identify
from .._manifest.order import wave
from .._manifest.references import built_in_references
from .._model.annotations import DELETE_DATA, HOOKS_DONE, RESTORES, REVISION
from .._model.applied_work import AppliedWork, HookGroup, applied_work_owners, owner_uids
from .._model.bundle import revision_of
from .._model.chart import HELM_RELEASE
from .._model.hook import HOOK_RUN, Action, HookRun, HookTrigger, Progress
from .._model.live_state import LiveState
from .._model.resource import ManagedResource
from .._model.work import DATA_KINDS, Work, holds_data

END_UNSEEN = "its TTL removed the Job before any sync saw how it ended"
_POD = ("", "Pod")
_RUN_TO_AN_END = {JOB: Resource("batch", "v1", "jobs", "Job", namespaced=True), _POD: PODS}


def runs_to_an_end(resource: ManagedResource) -> bool:
    return resource.identity[:2] in _RUN_TO_AN_END


def is_object_of(hook_run: HookRun, obj: Object | None) -> bool:
    return annotation(obj, HOOK_RUN) == hook_run.stamp


def progress_of(
    hook_run: HookRun, note: Object, obj: Object | None, health: Health, ending: str
) -> tuple[Progress, str]:
    """Return the state of a hook run, and its cause.

    `note` is its stored state, `health` that of its object, and `ending` what a vanished Job's events tell.
    """
    resource = hook_run.resource
    expires = dig(resource.manifest, "spec", "ttlSecondsAfterFinished") is not None
    if note.get("outcome") == Progress.FAILED:
        is_deleted_by_hand = obj is None and not (expires or Cleanup.FAILED in _cleanups(resource))
        return (Progress.DUE, "") if is_deleted_by_hand else (Progress.FAILED, note["cause"])
    if note.get("outcome") == Progress.SUCCEEDED:
        return Progress.SUCCEEDED, ""
    if note.get("outcome") == Progress.DUE and dig(obj, "metadata", "uid") in (None, note["uid"]):
        return Progress.DUE, ""  # again, whatever its last object says
    if is_object_of(hook_run, obj):
        if hook_run.event.is_helms and not runs_to_an_end(resource):
            return Progress.SUCCEEDED, ""
        if health.state == "Healthy" and resource.identity[:2] == _POD and dig(obj, "status", "phase") != "Succeeded":
            return Progress.RUNNING, "the Pod has not ended"
        states = {"Healthy": Progress.SUCCEEDED, "Failed": Progress.FAILED, "Progressing": Progress.RUNNING}
        return states[health.state], health.cause
    if ending == "Failed":
        return Progress.FAILED, "the Job failed and has been removed"
    if note and expires and not ending:
        return Progress.FAILED, END_UNSEEN
    return Progress.SUCCEEDED if note and ending else Progress.DUE, ""  # one that was deleted by hand runs again


def is_retried(hook_run: HookRun, cause: str) -> bool:
    """Tell whether the next deploy runs a failed hook again: one of Helm's, or one that may not have failed at all."""
    return hook_run.event.is_helms or cause == END_UNSEEN


def is_needed_again(hook_run: HookRun, others: Sequence[HookRun]) -> bool:
    """Tell whether a Helm hook that succeeded and was deleted must return, since a retried Job may need its object."""
    states = {one.progress for one in others if one.event is hook_run.event}
    is_rerun = Progress.DUE in states and Progress.FAILED not in states
    return is_rerun and hook_run.event.is_helms and not runs_to_an_end(hook_run.resource)


def unfinished_hooks(live_state: LiveState) -> list[ManagedResource]:
    """Return the Jobs and Pods of hooks that have started and not succeeded, those of deleted works included."""
    found = []
    for work in (one for one in live_state.works if one.name in live_state.applied_works):
        notes = live_state.applied_works[work.name].hooks
        runs = (run for group in notes.groups for run in notes.group(group).runs.values())
        uids = {run["uid"] for run in runs if run["outcome"] != Progress.SUCCEEDED}
        for ordinal, manifest in enumerate(map(without_alias, work.manifests) if uids else ()):
            identity = identify(manifest)
            if resource := _RUN_TO_AN_END.get(identity[:2]):
                key = identity.key(resource.plural)
                if dig(live_state.objects.get(key), "metadata", "uid") in uids:
                    found.append(ManagedResource(work, ordinal, manifest, identity, resource, key, work.strategy(key)))
    return found


def next_wave(hook_runs: Sequence[HookRun]) -> list[HookRun]:
    """Return the due hook runs of the first wave that has not succeeded, for an event outside the sync order."""
    unfinished = [hook_run for hook_run in hook_runs if hook_run.progress is not Progress.SUCCEEDED]
    first = min((wave(hook_run.resource.manifest) for hook_run in unfinished), default=0)
    return [
        hook_run
        for hook_run in unfinished
        if hook_run.progress is Progress.DUE and wave(hook_run.resource.manifest) == first
    ]


def may_delete(resource: ManagedResource) -> bool:
    return not resource.has_twin and may_delete_kind(resource.identity, resource.work, is_helms=resource.is_helm_hook)


def may_delete_kind(identity: Identity, work: Work, *, is_helms: bool) -> bool:
    holds_data = identity[:2] in DATA_KINDS and not work.asks_for(DELETE_DATA)
    return not (holds_data or (identity[:2] == CRD and is_helms) or is_built_in(identity))


def is_made_anew(resource: ManagedResource) -> bool:
    """Tell whether a hook's object is deleted before each run. A Job or Pod always is, since it cannot run twice."""
    return runs_to_an_end(resource) or (Cleanup.BEFORE_RUN in _cleanups(resource) and may_delete(resource))


def spent(hook_runs: Sequence[HookRun]) -> list[HookRun]:
    """Return the hook runs whose objects are to be deleted now.

    One that succeeded waits for the others, which may need it, as a Job does its ServiceAccount.
    """

    def is_over(hook_run: HookRun) -> bool:
        if not hook_run.event.is_helms:
            return all(one.progress is Progress.SUCCEEDED for one in hook_runs)
        states = {one.progress for one in hook_runs if one.event is hook_run.event}
        return states == {Progress.SUCCEEDED} or Progress.FAILED in states

    return [
        hook_run
        for hook_run in hook_runs
        if may_delete(hook_run.resource)
        and (
            (
                hook_run.progress is Progress.SUCCEEDED
                and Cleanup.SUCCEEDED in _cleanups(hook_run.resource)
                and is_over(hook_run)
            )
            or (hook_run.progress is Progress.FAILED and Cleanup.FAILED in _cleanups(hook_run.resource))
        )
    ]


def _cleanups(resource: ManagedResource) -> frozenset[Cleanup]:
    return resource.hook.cleanups if resource.hook else frozenset()


# Decide what triggers a work's hooks now. Argo CD's hooks form one group, and Helm's one for each chart.


ARGO, RENDERED_ELSEWHERE = "argo", "helm"


def group_of(resource: ManagedResource) -> str:
    if resource.hook and not resource.hook.is_helms:
        return ARGO
    return resource.render.chart if resource.render else RENDERED_ELSEWHERE


def removal_of(group: str, parts: Sequence[Work]) -> HookTrigger:
    return HookTrigger(group, f"removal-{parts[0].mark()}", Action.DELETE)


def trigger_of(hook: ManagedResource, parts: Sequence[Work], live_state: LiveState) -> HookTrigger | None:
    """Return the trigger that a hook is to run for, or None if the hooks of its group have run before."""
    group, newest = group_of(hook), max(parts, key=lambda part: part.release)
    notes = notes_of(group, parts, live_state.applied_works)
    # They were delivered as ordinary objects, by a version that knew no hooks.
    if not notes and all(has_applied(live_state.applied_works[part.name], part) for part in parts):
        return None
    if group == ARGO:
        return None if newest.asks_for(HOOKS_DONE) else HookTrigger(group, _release_of(parts), Action.SYNC)
    name = hook.render.id if hook.render else _release_of(parts)
    if begun := next((note for note in notes if note.trigger == name), None):
        return HookTrigger(group, name, Action(begun.action))
    is_restored = bool(annotation(newest.body, RESTORES))
    if hook.render and hook.render.is_new_release and not is_restored:
        was_installed = _finds_objects_of_others(group, parts, live_state)
    else:
        was_installed = any(map(_was_installed, notes)) or _has_objects(group, parts, live_state)
    if not was_installed:
        return HookTrigger(group, name, Action.INSTALL)
    return HookTrigger(group, name, Action.ROLLBACK if is_restored else Action.UPGRADE)


def notes_of(group: str, parts: Sequence[Work], applied_works: Mapping[str, AppliedWork]) -> list[HookGroup]:
    stored = (applied_works[part.name].hooks for part in parts if part.name in applied_works)
    return [hooks.group(group) for hooks in stored if group in hooks.groups]


def _release_of(parts: Sequence[Work]) -> str:
    """Return an id that changes with each release of the work. For a work made with kubectl, it is the generation."""
    if annotation(parts[0].body, REVISION):
        return f"{max(part.release for part in parts)}.{revision_of(parts)}"
    return str(parts[0].generation)


def _was_installed(note: HookGroup) -> bool:
    if note.action == Action.INSTALL:
        return {run["outcome"] for run in note.runs.values()} == {Progress.SUCCEEDED}
    return note.action != Action.DELETE


def _has_objects(group: str, parts: Sequence[Work], live_state: LiveState) -> bool:
    """Tell whether we or Helm have installed the chart. Namespaces, CRDs and claims outlive that, so do not count."""
    resources = live_state.resources_of(parts)
    own = {resource.key for resource in resources if not resource.hook and group_of(resource) == group}
    dropped = {key for part in parts for key in live_state.applied_works[part.name].objects} - {
        resource.key for resource in resources
    }
    is_alone = len({group_of(resource) for resource in resources if resource.render}) < 2
    return _is_any_delivered(own | dropped if is_alone else own, live_state)


def _finds_objects_of_others(group: str, parts: Sequence[Work], live_state: LiveState) -> bool:
    """Tell whether Helm or another work has delivered the chart. What this work holds is from another release."""
    own = {
        resource.key for resource in live_state.resources_of(parts) if not resource.hook and group_of(resource) == group
    }
    return _is_any_delivered(
        own.difference(*(live_state.applied_works[part.name].objects for part in parts)), live_state
    )


def _is_any_delivered(keys: Iterable[ObjectKey], live_state: LiveState) -> bool:
    found = (live_state.objects.get(key) for key in keys if not holds_data(key))
    return any(applied_work_owners(obj) or annotation(obj, HELM_RELEASE) for obj in found)


# Order Helm's hooks as Helm does: one at a time, before and after a chart's objects.


# Helm's order of installing. Other kinds follow, by name.
_KINDS = (
    "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget "
    "ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim "
    "CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList "
    "RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment "
    "HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService"
)
_RANKS = {kind: rank for rank, kind in enumerate(_KINDS.split())}


def helm_rank(manifest: Object) -> tuple[int, str, int, str]:
    """Return the key by which Helm sorts the hooks of one event."""
    return _rank(manifest, identify(manifest))


def _rank(manifest: Object, identity: Identity) -> tuple[int, str, int, str]:
    return helm_weight(manifest), identity.name, _RANKS.get(identity.kind, len(_RANKS)), identity.kind


def in_helms_order(hook_runs: Iterable[HookRun]) -> list[HookRun]:
    return sorted(hook_runs, key=lambda one: (one.event.is_after, _rank(one.resource.manifest, one.resource.identity)))


def blockers(hook_runs: Sequence[HookRun]) -> Iterator[tuple[HookRun, HookRun | None]]:
    """Yield each due hook run of one event, with the earlier run that blocks it. Only Jobs and Pods are awaited."""
    blocker = None
    for hook_run in hook_runs:
        if hook_run.progress is Progress.DUE:
            yield hook_run, blocker
        is_passed = hook_run.progress is Progress.SUCCEEDED or not (
            runs_to_an_end(hook_run.resource) or hook_run.has_ended
        )
        blocker = blocker or (None if is_passed else hook_run)


# Decide which deletion hooks have anything to clean up after.


def is_complete_install(group: str, parts: Sequence[Work], live_state: LiveState) -> bool:
    """Tell whether a group of hooks belongs to something that was once applied in full.

    A chart that was added to an applied work, and whose install has failed, does not.
    """
    is_applied = any(
        live_state.applied_works[part.name].last_applied.applied
        for part in parts
        if part.name in live_state.applied_works
    )
    notes = (note for note in notes_of(group, parts, live_state.applied_works) if note.action == Action.INSTALL)
    is_installing = any(run["outcome"] != Progress.SUCCEEDED for note in notes for run in note.runs.values())
    return is_applied and not is_installing


def has_begun_install(
    group: str, parts: Sequence[Work], resources: Sequence[ManagedResource], live_state: LiveState
) -> bool:
    """Tell whether any object of a hook group was created. Once those are gone, the stored deletion trigger tells."""
    is_noted = any(note.action == Action.DELETE for note in notes_of(group, parts, live_state.applied_works))
    ours = {live_state.applied_works[part.name].uid for part in parts if part.name in live_state.applied_works}
    owners = (owner_uids(applied_work_owners(live_state.objects.get(one.key))) for one in _objects_of(group, resources))
    return is_noted or any(ours & one for one in owners)


def lacks_what_it_needs(hook: ManagedResource, resources: Sequence[ManagedResource], live_state: LiveState) -> bool:
    """Tell whether a hook's pod needs an account, Secret or the like that its work lists and has not made."""
    needs = {(one.kind, one.name) for one in built_in_references(hook.manifest) or () if not one.optional}
    return any(
        (one.identity.kind, one.key.name) in needs and not (one.hook or _is_there(one, live_state))
        for one in resources
        if one.key.namespace == hook.key.namespace
    )


def _objects_of(group: str, resources: Sequence[ManagedResource]) -> list[ManagedResource]:
    """Return a hook group's ordinary manifests, without Namespaces, CRDs and claims, which may predate an install."""
    return [one for one in resources if not (one.hook or holds_data(one.key)) and group in (ARGO, group_of(one))]


def _is_there(resource: ManagedResource, live_state: LiveState) -> bool:
    return resource.key in live_state.objects
