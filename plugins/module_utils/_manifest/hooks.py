"""Recognise which manifests are hooks, by Argo CD's annotations or by Helm's."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum

from .._kube.resources import Object
from .identity import text_at

HELM_HOOK = "helm.sh/hook"
_ARGO_HOOK = "argocd.argoproj.io/hook"
_HELM_POLICY, _ARGO_POLICY = f"{HELM_HOOK}-delete-policy", f"{_ARGO_HOOK}-delete-policy"
# A work holds an object once. So a hook that shares its name with another manifest is stored under an alias.
_REAL_NAME = "hubspoke.k8s/hook-name"


class Event(StrEnum):
    """These are the moments of a release, or of a work's removal, at which hooks run."""

    BEFORE = "PreSync"
    DURING = "Sync"
    AFTER = "PostSync"
    FAILURE = "SyncFail"
    BEFORE_REMOVAL = "PreDelete"
    AFTER_REMOVAL = "PostDelete"
    PRE_INSTALL = "pre-install"
    POST_INSTALL = "post-install"
    PRE_UPGRADE = "pre-upgrade"
    POST_UPGRADE = "post-upgrade"
    PRE_ROLLBACK = "pre-rollback"
    POST_ROLLBACK = "post-rollback"
    PRE_DELETE = "pre-delete"
    POST_DELETE = "post-delete"

    @property
    def is_helms(self) -> bool:
        return self.islower()

    @property
    def is_after(self) -> bool:
        return self.lower().startswith("post")


BEFORE_REMOVAL = (Event.BEFORE_REMOVAL, Event.PRE_DELETE)
AFTER_REMOVAL = (Event.AFTER_REMOVAL, Event.POST_DELETE)
_ARGO_EVENTS = [one for one in Event if not one.is_helms]
_ARGO_WORDS = frozenset({*_ARGO_EVENTS, "Skip"})
_HELM_EVENTS = [one for one in Event if one.is_helms]
_HELM_TESTS = {"test", "test-success"}


class Cleanup(StrEnum):
    """These are the hook delete policies, which say when a hook's object is deleted."""

    BEFORE_RUN = "BeforeHookCreation"
    SUCCEEDED = "HookSucceeded"
    FAILED = "HookFailed"


_HELM_CLEANUPS = {
    "before-hook-creation": Cleanup.BEFORE_RUN,
    "hook-succeeded": Cleanup.SUCCEEDED,
    "hook-failed": Cleanup.FAILED,
}


@dataclass(frozen=True)
class Hook:
    """This says at which events a hook runs, and when its object is deleted."""

    events: tuple[Event, ...]  # none for a manifest that is skipped
    cleanups: frozenset[Cleanup]
    is_helms: bool = False


def listed_in(obj: Object, annotation: str) -> list[str]:
    text = text_at(obj, "metadata", "annotations", annotation)
    return [word for word in map(str.strip, text.split(",")) if word] if text else []


def hook_of(manifest: Object) -> Hook | None:
    """Read a manifest's hook annotations, or return None if it is no hook.

    As in Argo CD, Helm's events count only if it names none of Argo CD's.
    """
    words = listed_in(manifest, _ARGO_HOOK)
    if _ARGO_WORDS.isdisjoint(words) and (helms := helm_hook_of(manifest)):
        return helms
    if not words:
        return None
    events = tuple(one for one in _ARGO_EVENTS if one in words)
    return Hook(events, _cleanups(manifest) or frozenset({Cleanup.BEFORE_RUN}))


def helm_hook_of(manifest: Object) -> Hook | None:
    """Return the hook that Helm's annotation makes of a manifest, even if Argo CD's overrules it."""
    words = set(map(str.lower, listed_in(manifest, HELM_HOOK)))
    if not words or words == {"crd-install"}:  # Helm 2's mark, still on CRDs that are meant for kubectl
        return None
    is_known = words <= {*_HELM_EVENTS, *_HELM_TESTS}
    default = () if listed_in(manifest, _HELM_POLICY) else (Cleanup.BEFORE_RUN,)
    events = tuple(one for one in _HELM_EVENTS if is_known and one in words)
    return Hook(events, _cleanups(manifest) or frozenset(default), is_helms=True)


def is_helm_test(manifest: Object) -> bool:
    """Tell whether `helm test` would run a manifest."""
    words = set(map(str.lower, listed_in(manifest, HELM_HOOK)))
    return not words.isdisjoint(_HELM_TESTS) and _ARGO_WORDS.isdisjoint(listed_in(manifest, _ARGO_HOOK))


def is_only_helm_test(manifest: Object) -> bool:
    return is_helm_test(manifest) and set(_HELM_EVENTS).isdisjoint(map(str.lower, listed_in(manifest, HELM_HOOK)))


def _cleanups(manifest: Object) -> frozenset[Cleanup]:
    """Return the delete policies of both tools, which Argo CD adds up."""
    helms = (_HELM_CLEANUPS.get(one.lower()) for one in listed_in(manifest, _HELM_POLICY))
    argos = listed_in(manifest, _ARGO_POLICY)
    return frozenset(filter(None, helms)).union(one for one in Cleanup if one in argos)


def helm_weight(manifest: Object) -> int:
    """Return a hook's Helm weight. As in Helm, what is not a number counts as 0."""
    text = text_at(manifest, "metadata", "annotations", f"{HELM_HOOK}-weight")
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0


def unknown_hook_words(manifest: Object) -> list[str]:
    """Describe each word in Argo CD's hook annotations that Argo CD does not know, and so ignores."""
    known: dict[str, list[str]] = {_ARGO_HOOK: sorted(_ARGO_WORDS), _ARGO_POLICY: list(Cleanup)}
    return [
        f"{annotation} has {word[:40]!r}, which is ignored, as by Argo CD; use {', '.join(words)}"
        for annotation, words in known.items()
        for word in listed_in(manifest, annotation)
        if word not in words
    ]


def with_alias(hook: Object, number: int) -> Object:
    metadata = hook["metadata"]
    annotations = {**metadata["annotations"], _REAL_NAME: metadata["name"]}
    return {**hook, "metadata": {**metadata, "name": f"{metadata['name']}.hook-{number}", "annotations": annotations}}


def without_alias(manifest: Object) -> Object:
    if not (name := text_at(manifest, "metadata", "annotations", _REAL_NAME)) or not hook_of(manifest):
        return manifest
    annotations = {key: text for key, text in manifest["metadata"]["annotations"].items() if key != _REAL_NAME}
    return {**manifest, "metadata": {**manifest["metadata"], "name": name, "annotations": annotations}}
