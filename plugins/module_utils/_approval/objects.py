"""Find the objects that a sync iteration adopts, and those that it could delete."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._apply.live import SpokeView
from .._hub.api import annotation
from .._manifest.builtin import is_built_in
from .._manifest.changes import Change, Code, Outcome
from .._manifest.identity import Identity, group_kind
from .._model.hook import HOOK_RUN
from .._model.plan import Plan


def named(identity: Identity) -> str:
    return str(identity._replace(kind=f"{identity.kind}.{identity.group}".rstrip(".")))


def subject_of(change: Change) -> str:
    group, kind = group_kind({"apiVersion": change.api_version, "kind": change.kind})
    return named(Identity(group, kind, change.namespace, change.name))


def adoptions(spoke_view: SpokeView, plan: Plan) -> Iterator[str]:
    """Yield the objects of others that are about to be adopted. Our hooks and the cluster itself are no others."""
    known = {uid for one in spoke_view.live_state.stored_applied_works for uid in one.observed_release.adopted}
    for resource in plan.outdated:
        obj = plan.found.get(resource.key)
        is_new = obj and obj["metadata"]["uid"] in plan.adoptions[resource.work.name].keys() - known
        if is_new and not (annotation(obj, HOOK_RUN) or is_built_in(resource.identity)):
            yield named(resource.identity._replace(namespace=resource.key.namespace))


def deletable(spoke_view: SpokeView) -> dict[str, str]:
    """Name the works' objects, by their paths. A hook's is left out, since it comes and goes by its own policy."""
    live, found = spoke_view.live, {}
    hooks = {
        one.key for own in spoke_view.live_state.resources.values() for one in own if one.hook and not one.has_twin
    }
    for key, obj in list(live.present.items()):
        if obj and key not in hooks and not annotation(obj, HOOK_RUN):
            resource = live.resource(key)
            identity = Identity(key.group, resource.kind, key.namespace, key.name)
            found[resource.path(key.namespace, key.name)] = named(identity)
    return found


def deletions(changes: Iterable[Change]) -> Iterator[str]:
    """Yield the objects that a dry run deletes or recreates, or keeps only until their last pods have gone."""
    for change in changes:
        if change.outcome is Outcome.DELETED or change.code is Code.IN_USE or change.is_recreated:
            yield subject_of(change)
