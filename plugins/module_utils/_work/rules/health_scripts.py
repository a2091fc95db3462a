"""Assess health with the user's Lua scripts, which are found and interpreted as Argo CD's are."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase

from ..._expressions.errors import ExpressionError
from ..._kube.resources import Object
from ..._manifest.identity import group_kind, text_at
from ..._manifest.secrets import hide_secrets
from .health import HEALTHY, Health, failed, progressing

_UNFINISHED = ("Progressing", "Suspended", "Missing", "Unknown")


def script_for(scripts: Mapping[str, str], group: str, kind: str) -> str:
    """Return the key of a kind's own script, else the first in sorted order whose wildcards match, else ""."""
    own = f"{group}/{kind}" if group else kind
    if own in scripts:
        return own
    patterns = (place for place in scripts if ("_" in place or "*" in place) and ("/" in place) == bool(group))
    return min((place for place in patterns if fnmatchcase(own, place.replace("_", "*"))), default="")


def scripted_health(scripts: Mapping[str, str], obj: Object) -> Health | None:
    """Run the health script for an object's kind, or return None if there is none.

    A script that raises counts as Progressing, since it may only have met a status that is still empty.
    """
    place = script_for(scripts, *group_kind(obj))
    if not place:
        return None
    from ..._expressions.lua import run_health_check  # most runs need none

    script = f"health script {place}/health.lua"
    try:
        answer = run_health_check(scripts[place], hide_secrets(obj))
    except ExpressionError as error:
        return progressing(f"{script} is broken: {error}")
    status = text_at(answer, "status")
    cause = text_at(answer, "message").strip() or f"{script} says {status}"
    if status == "Healthy":
        return HEALTHY
    if status == "Degraded":
        return failed(cause)
    if status in _UNFINISHED:
        return progressing(cause)
    return progressing(f"{script} must return a table whose status is Healthy, Degraded, {', '.join(_UNFINISHED)}")
