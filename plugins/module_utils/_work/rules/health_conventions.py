"""Find signs of ill health in the status of an unknown kind, by the words that controllers commonly use."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from ..._kube.resources import Object
from ..._manifest.identity import dig, text_at

_GOOD = re.compile(
    "ready|available|healthy|succeeded|successful|synced|reconciled|accepted|admitted|programmed|established"
    "|installed|deployed|applied|valid"
)
_BAD = re.compile(f"degraded|fail(ed|ing|ure)|error(ed|s)?|invalid|rejected|denied|aborted|red|un({_GOOD.pattern})")
_UNFINISHED = re.compile(
    "pending|waiting|progress(ing)?|creating|initializing|provisioning|starting|installing|deploying|reconciling"
    "|updating|upgrading|unknown"
)
_SUMMARIES = ("phase", "state", "status", "health")
_LONGEST_SUMMARY = 4  # words; a sentence may well mention an error that is past
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def complaint(obj: Object) -> str:
    """Return what the status says is wrong with an object, or "" if it says nothing of the kind."""
    status, generation = obj.get("status"), obj["metadata"].get("generation")
    if not isinstance(status, dict):
        return ""
    ready = next((one for one in _conditions(status) if one["type"] == "Ready"), {})
    if ready.get("observedGeneration") not in (None, generation):
        return "its Ready condition is from an earlier generation"
    if ready.get("status") not in (None, "True"):
        return f"not ready: {told(ready)}"
    if ready:  # it sums up the parts, and knows which of them are optional
        current = (one for one in _conditions(status) if one.get("observedGeneration") in (None, generation))
        against = (one for one in current if len(_words(one["type"])) == 1 and _speaks_against(one))
    else:
        parts = (part for listed in status.values() if isinstance(listed, list) for part in listed)
        against = (one for holder in (status, *parts) for one in _conditions(holder) if _speaks_against(one))
    causes = (": ".join(filter(None, (f"{one['type']} is {one['status']}", _detail(one)))) for one in against)
    return next(chain(causes, _in_summaries(status)), "")


def told(condition: Object) -> str:
    return _detail(condition) or str(condition["type"])


def _detail(condition: Object) -> str:
    return ": ".join(filter(None, (text_at(condition, "reason"), text_at(condition, "message"))))


def _conditions(holder: object) -> list[Object]:
    listed = dig(holder, "conditions")
    return [one for one in listed if _words(text_at(one, "type"))] if isinstance(listed, list) else []


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def _is_bad(words: list[str]) -> bool:
    """Tell whether words name a problem, as NotReady and SyncFailed do, but not NoErrors or FailureDomainsReady."""
    before, last = ["", "", *words][-2:]
    is_negated = before in ("not", "no", "without")
    if _GOOD.fullmatch(last):
        return is_negated
    return not is_negated and any(map(_BAD.fullmatch, (*words[:1], last)))


def _speaks_against(condition: Object) -> bool:
    words, value = _words(condition["type"]), str(condition.get("status"))
    if _is_bad(words):
        return value == "True"
    if _GOOD.fullmatch(words[-1]):
        return value in ("False", "Unknown")
    # Only the last two words: an autoscaler says FailedGetResourceMetric for as long as a cluster has no metrics.
    reason = _words(text_at(condition, "reason"))
    return value == "False" and _is_bad(reason[-2:])


def _in_summaries(status: Object) -> Iterator[str]:
    for field, value in status.items():
        name = _words(field)
        if field in ("ready", "healthy") and value is False:
            yield f"not {field}"
        # One such as applicationState counts only where no condition says more, and lastBackupStatus never.
        stands_in = name[:1] not in (["last"], ["previous"]) and not _conditions(status)
        if field in _SUMMARIES or (stands_in and any(word in _SUMMARIES for word in name[-1:])):
            text = value if isinstance(value, str) else next(filter(None, (text_at(value, n) for n in _SUMMARIES)), "")
            words = _words(text)
            if len(words) <= _LONGEST_SUMMARY and (_is_bad(words) or any(map(_UNFINISHED.fullmatch, words))):
                yield ": ".join(filter(None, (f"its {field} is {text}", text_at(status, "message"))))
