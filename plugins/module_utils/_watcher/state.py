"""Keep a Watcher's state between syncs in an annotation, since upstream's CRD prunes the status."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .._hub.api import CURRENT_FORMAT, annotation
from .._kube.resources import Object
from .._manifest.identity import dig, text_at

STATE = "hubspoke.k8s/watch"
STARTED, SATISFIED, TIMEOUT = "Started", "Satisfied", "Timeout"
FINAL = (SATISFIED, TIMEOUT)


@dataclass(frozen=True)
class State:
    """This holds when a Watcher started, which of its checks are met, and its status."""

    started: float  # seconds since 1970
    met: list[str]
    status: str

    def as_text(self, watcher: Object) -> str:
        progress = {"started": self.started, "met": self.met, "status": self.status}
        return json.dumps({"format": CURRENT_FORMAT, **_subject(watcher), **progress}, separators=(",", ":"))


def _subject(watcher: Object) -> Object:
    """Return the uid and generation that a state belongs to, so that a copy of a finished Watcher starts afresh."""
    return {name: dig(watcher, "metadata", name) for name in ("uid", "generation")}


def _stored(watcher: Object) -> Object:
    try:
        stored = json.loads(annotation(watcher, STATE))
    except (ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) else {}


def is_from_later_release(watcher: Object) -> bool:
    return bool(_stored(watcher).get("format", CURRENT_FORMAT) != CURRENT_FORMAT)


def current_state(watcher: Object) -> State | None:
    """Return a Watcher's stored state, or None if there is none for this generation."""
    stored = _stored(watcher)
    if not all(stored.get(name) == value for name, value in {"format": CURRENT_FORMAT, **_subject(watcher)}.items()):
        return None
    match stored:
        case {"started": int() | float() as started, "met": list(met), "status": str(status)}:
            return State(started, list(map(str, met)), status)
    return None


def watcher_state(obj: Object) -> str:
    """Return the status that holds for the current generation, or "" if there is none or it is stale."""
    status = text_at(obj, "status", "status")
    if state := current_state(obj):
        return status if status == state.status else ""
    # Upstream's operator notes no generation, so its word holds only for a spec that was never edited.
    return status if dig(obj, "metadata", "generation") == 1 else ""
