"""Run each hook once. Its object is annotated with the run, and the AppliedManifestWork stores how that ended."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._apply.live import SpokeView
from .._apply.rules.errors import is_retryable
from .._apply.writes import Writes
from .._health.rules.objects import HEALTHY
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Change, Code, Outcome
from .._manifest.hooks import Event, hook_of
from .._manifest.identity import JOB, is_terminating
from .._manifest.order import tier
from .._model.applied_work import HookGroup, Hooks, applied_work_owners, owner_uids
from .._model.bundle import parts_of
from .._model.hook import HOOK_RUN, HookRun, HookTrigger, Progress
from .._model.plan import Skip, SkipReason
from .._model.resource import ManagedResource
from .._spoke.applied_works import store_hooks
from .rules import (
    in_helms_order,
    is_made_anew,
    is_needed_again,
    is_object_of,
    is_retried,
    notes_of,
    progress_of,
    runs_to_an_end,
    spent,
)


class HookRunner:
    """Start hooks, read and store their progress, and delete their objects afterwards."""

    def __init__(self, spoke_view: SpokeView, writes: Writes, *, retries: bool) -> None:
        """Set up a runner. `retries` runs Helm's failed hooks again, as running helm again would."""
        self._works, self._applied_works = spoke_view.live_state.all_works, spoke_view.live_state.applied_works
        self._live, self._assessor = spoke_view.live, spoke_view.assessor
        self._writes = writes
        self._retries = retries
        self.changes: dict[ManagedResource, Change] = {}

    def hook_runs(
        self, trigger: HookTrigger, hooks: Sequence[ManagedResource], events: Sequence[Event]
    ) -> list[HookRun]:
        listed = (
            (event, resource)
            for event in events
            for resource in hooks
            if resource.hook and event in resource.hook.events
        )
        # Of Argo CD's hooks with one name and event, the last counts. Helm runs them all.
        distinct = {
            (event, resource if event.is_helms else resource.key): (event, resource) for event, resource in listed
        }
        hook_runs = [self._as_found(HookRun(resource, event, trigger)) for event, resource in distinct.values()]
        gone = [
            hook_run
            for hook_run in hook_runs
            if hook_run.progress is Progress.SUCCEEDED and not self._live.get(hook_run.resource.key)
        ]
        hook_runs = [
            replace(hook_run, progress=Progress.DUE)
            if hook_run in gone and is_needed_again(hook_run, hook_runs)
            else hook_run
            for hook_run in hook_runs
        ]
        return in_helms_order(hook_runs) if events[0].is_helms else hook_runs

    def _as_found(self, hook_run: HookRun) -> HookRun:
        resource, note = hook_run.resource, self._note(hook_run)
        obj = self._live.get(resource.key)
        if resource.has_twin and obj:  # it is there only so that the object exists in time
            return replace(hook_run, progress=Progress.SUCCEEDED)
        if self._retries and note.get("outcome") == Progress.FAILED and is_retried(hook_run, note["cause"]):
            return hook_run
        is_open, is_there = note.get("outcome") in (None, "", Progress.DUE), is_object_of(hook_run, obj)
        if note and is_open and (doubt := self._live.why_unknown(resource.key)):
            return replace(hook_run, progress=Progress.RUNNING, cause=f"it cannot be read: {doubt}")
        health = self._assessor.health_of_resource(resource) if is_open and is_there else HEALTHY
        has_vanished = note.get("outcome") == "" and not is_there and resource.identity[:2] == JOB
        ending = self._assessor.ending(resource.key.namespace, note["uid"]) if has_vanished else ""
        progress, cause = progress_of(hook_run, note, self._live.get(resource.key), health, ending)
        return replace(hook_run, progress=progress, cause=cause)

    def _note(self, hook_run: HookRun) -> Object:
        """Return the stored state of a hook run, from any part of its work, since a hook may move between parts."""
        parts = [hook_run.resource.work, *parts_of(hook_run.resource.work.bundle, self._works)]
        notes = (
            one
            for one in notes_of(hook_run.trigger.group, parts, self._applied_works)
            if one.trigger == hook_run.trigger.id
        )
        return next((note.runs[hook_run.name] for note in notes if hook_run.name in note.runs), {})

    def remember(self, trigger: HookTrigger, hooks: Iterable[ManagedResource], hook_runs: Sequence[HookRun]) -> None:
        """Store the state of hook runs, before anything follows from them.

        An AppliedManifestWork that names the trigger shows that its hooks are ours to run.
        """
        for name in dict.fromkeys(resource.work.name for resource in hooks):
            applied_work = self._applied_works[name]
            stored = applied_work.hooks.group(trigger.group)
            runs = dict(stored.runs) if stored.trigger == trigger.id else {}
            runs |= {
                hook_run.name: self._run_of(hook_run) for hook_run in hook_runs if hook_run.resource.work.name == name
            }
            note = HookGroup(trigger.id, trigger.action.value, {key: run for key, run in runs.items() if run})
            if note != stored:
                groups = Hooks({**applied_work.hooks.groups, trigger.group: note.as_stored()})
                self._writes.make(store_hooks, self._live.spoke, applied_work, groups)

    def _run_of(self, hook_run: HookRun) -> Object:
        obj, note = self._live.get(hook_run.resource.key), self._note(hook_run)
        uid = obj["metadata"]["uid"] if obj and is_object_of(hook_run, obj) else note.get("uid", "")
        if hook_run.progress is Progress.DUE and not is_object_of(hook_run, obj):
            return {}
        cause = hook_run.cause[:500] if hook_run.progress is Progress.FAILED else ""
        return {
            "uid": uid,
            "outcome": "" if hook_run.progress is Progress.RUNNING else hook_run.progress.value,
            "cause": cause,
        }

    def start(self, hook_runs: Sequence[HookRun]) -> dict[HookRun, Skip]:
        """Start the given hook runs of one trigger. Return why some could not be started."""
        skips: dict[HookRun, Skip] = {}
        started = []
        for hook_run in sorted(
            hook_runs, key=lambda hook_run: 0 if hook_run.event.is_helms else tier(hook_run.resource.identity.kind)
        ):
            if skips and hook_run.event.is_helms:
                skips[hook_run] = Skip(
                    SkipReason.WAITING, f"waiting for the hook {next(iter(skips)).resource.identity}"
                )
                continue
            try:
                if self._start(hook_run):
                    is_done = hook_run.event.is_helms and not runs_to_an_end(hook_run.resource)
                    started.append(replace(hook_run, progress=Progress.SUCCEEDED if is_done else Progress.RUNNING))
                else:
                    skips[hook_run] = Skip(
                        SkipReason.WAITING, f"the object of its last {hook_run.event} run is being deleted"
                    )
            except ApiError as error:
                skips[hook_run] = Skip(SkipReason.RETRYING if is_retryable(error) else SkipReason.FAILED, str(error))
            except NoHookError as error:
                skips[hook_run] = Skip(SkipReason.FAILED, str(error))
        if started:
            self.remember(started[0].trigger, (hook_run.resource for hook_run in started), started)
        return skips

    def _start(self, hook_run: HookRun) -> bool:
        resource, applied_work = hook_run.resource, self._applied_works[hook_run.resource.work.name]
        old = self._live.get(resource.key)
        self._writes.begin()
        if is_terminating(old):
            return False
        if old and is_made_anew(resource):
            if not (hook_of(old) or applied_work.uid in owner_uids(applied_work_owners(old))):
                raise NoHookError("an object of this name exists and is no hook, so it is not replaced; rename one")
            if self._writes.delete(resource.key, old):
                return False
            old = None
        metadata = {**resource.body["metadata"]}
        metadata["annotations"] = {**metadata.get("annotations", {}), HOOK_RUN: hook_run.stamp}
        # Deletion hooks outlive the AppliedManifestWork, as all of Helm's do. An existing object keeps its owner.
        is_owned = not (resource.work.deleting or resource.work.orphans(resource.key) or hook_run.event.is_helms)
        if is_owned and (old is None or applied_work.uid in owner_uids(applied_work_owners(old))):
            metadata["ownerReferences"] = [applied_work.reference]
        if resource.api_resource:  # a dry run may get here before its kind does
            self._writes.make_hook(resource, {**resource.body, "metadata": metadata}, exists=old is not None)
        earlier = self.changes.get(resource)  # a plan goes through all events at once
        reason = f"{earlier.reason}, " * (earlier.code is Code.HOOK) if earlier else ""
        change = resource.change(Outcome.CREATED, f"{reason}{hook_run.event} hook", Code.HOOK)
        change.events = (*(earlier.events if earlier else ()), hook_run.event.value)
        self.changes[resource] = change.showing(None, resource.body)
        return True

    def clean_up(self, hook_runs: Sequence[HookRun]) -> None:
        for hook_run in spent(hook_runs):
            obj = self._live.get(hook_run.resource.key)
            is_due = obj and is_object_of(hook_run, obj) and not is_terminating(obj)
            if (
                obj
                and is_due
                and self._live.rights.surely_allows(hook_run.resource.work, "delete", hook_run.resource.key)
            ):
                self._writes.begin()
                self._writes.delete(hook_run.resource.key, obj)
                change = hook_run.resource.change(Outcome.DELETED, f"its {hook_run.event} hook has ended")
                change.events = self.changes.get(hook_run.resource, change).events
                self.changes[hook_run.resource] = change


class NoHookError(HubspokeError):
    """Someone else's object has a hook's name."""


def skip_of(hook_run: HookRun) -> Skip:
    """Describe a hook run that has started and not succeeded, as a failure or as something to wait for."""
    if hook_run.progress is Progress.FAILED:
        again = "Run the playbook again to retry it" if is_retried(hook_run, hook_run.cause) else ""
        remedy = again or "To run it again, delete it or change the work"
        return Skip(SkipReason.FAILED, f"the {hook_run.event} hook failed: {hook_run.cause}. {remedy}")
    return Skip(
        SkipReason.WAITING, f"the {hook_run.event} hook is running" + (f": {hook_run.cause}" if hook_run.cause else "")
    )
