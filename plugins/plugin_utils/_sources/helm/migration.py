"""Recognise a chart that version 0.1.0 published. It stays as it is until its chart or values change."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.document import Document
from ....module_utils._manifest.hooks import HELM_HOOK, helm_weight
from ....module_utils._manifest.identity import identify, text_at
from ....module_utils._manifest.sameness import is_same
from ... import _run_store
from ..edits.pipeline import Edits
from .generated import Generated, counterpart
from .request import ChartRequest

_WAVE = "argocd.argoproj.io/sync-wave"
_BEFORE, _AFTER = {"pre-install", "pre-upgrade"}, {"post-install", "post-upgrade"}
_TESTS = {"test", "test-success", "test-failure"}


def as_first_published(
    chart_request: ChartRequest, edits: Edits, stored: Sequence[Object]
) -> tuple[list[Document], list[Object]]:
    """Compare the hub's manifests with what version 0.1.0 renders, since that version stored no digest of its input.

    Return the chart's documents if the hub holds exactly those, and the hub's manifests that belong to the chart.
    """

    def render() -> object:
        return [[(one.origin, one.body) for one in _without_hooks(chart_request.offline())] for _ in range(2)]

    try:  # their generated values are never published, so clusters may share them
        renders = _run_store.once("first-format", chart_request.digest, render)
        first, second = (edits.applied([Document(*pair) for pair in pairs]) for pairs in renders)
    except InputError:
        return [], list(stored)
    documents = Generated(first, second, stored).documents
    found = [counterpart(one.body, stored) for one in documents]
    in_namespace = [known for one, known in zip(documents, found, strict=True) if identify(one.body).namespace]
    if in_namespace and not any(in_namespace):  # a release elsewhere shares only what has no namespace
        return [], []
    is_unchanged = all(known and is_same(one.body, known) for one, known in zip(documents, found, strict=True))
    return documents if is_unchanged else [], [one for one in found if one]


def _without_hooks(documents: Sequence[Document]) -> list[Document]:
    """Convert hooks as version 0.1.0 did: install and upgrade hooks become objects in waves, and the others go."""
    ordinary = [one for one in documents if not _events(one)]
    hooks = sorted((one for one in documents if _events(one) and not _events(one) & _TESTS), key=_weight)
    before = [one for one in hooks if _events(one) & _BEFORE]
    after = [one for one in hooks if _events(one) & _AFTER and not _events(one) & _BEFORE]
    early, late = (sorted(set(map(_weight, group))) for group in (before, after))
    # Charts repeat an object as a hook so that it exists in time for another hook. A work holds it once.
    by_identity = {identify(one.body): one for one in ordinary}
    waves = [(one, early.index(_weight(one)) - len(early)) for one in before]
    waves += [(one, late.index(_weight(one)) + 1) for one in after]
    converted = []
    for hook, wave in waves:
        kept = by_identity.setdefault(identify(hook.body), hook)
        if kept is hook:
            converted.append(hook)
        if kept is hook or wave < 0:
            metadata = kept.body["metadata"]
            others = {
                key: text for key, text in (metadata.get("annotations") or {}).items() if not key.startswith(HELM_HOOK)
            }
            metadata["annotations"] = {_WAVE: str(wave), **others}
    leading = sum(any(one is hook for hook in before) for one in converted)
    return [*converted[:leading], *ordinary, *converted[leading:]]


def _events(document: Document) -> set[str]:
    return set(text_at(document.body, "metadata", "annotations", HELM_HOOK).lower().replace(",", " ").split())


def _weight(document: Document) -> int:
    return helm_weight(document.body)
