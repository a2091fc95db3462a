"""What becomes of a chart's hooks where there is no Helm release to run them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...module_utils._manifest.document import Document
from ...module_utils._manifest.identity import identify, text_at

_HOOK = "helm.sh/hook"
_WAVE = "argocd.argoproj.io/sync-wave"
_BEFORE, _AFTER = {"pre-install", "pre-upgrade"}, {"post-install", "post-upgrade"}
_TESTS = {"test", "test-success", "test-failure"}


def without_hooks(documents: Sequence[Document]) -> list[Document]:
    """Install and upgrade hooks become ordinary objects in waves around wave 0. The others are dropped."""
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
                key: text for key, text in (metadata.get("annotations") or {}).items() if not key.startswith(_HOOK)
            }
            metadata["annotations"] = {_WAVE: str(wave), **others}
    leading = sum(any(one is hook for hook in before) for one in converted)
    return [*converted[:leading], *ordinary, *converted[leading:]]


def _events(document: Document) -> set[str]:
    return set(text_at(document.body, "metadata", "annotations", _HOOK).lower().replace(",", " ").split())


def _weight(document: Document) -> int:
    """As in Helm, what is not a number counts as 0."""
    text = text_at(document.body, "metadata", "annotations", f"{_HOOK}-weight")
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0
