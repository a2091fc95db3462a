"""Evaluate a spoke's Watcher objects and write their status during a sync, in place of their operator."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..._hub.install import list_if_served
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import ApiError, InputError
from ..._kube.resources import Object
from ..._manifest.changes import Failure, Report
from ..._manifest.identity import dig, identify, is_terminating
from .checks import read_checks
from .evaluate import CheckEvaluator
from .model import (
    FINAL,
    SATISFIED,
    STARTED,
    STATE,
    TIMEOUT,
    WATCHERS,
    State,
    current_state,
    is_from_later_release,
    watcher_state,
)

_MANAGER = "hubspoke-watcher"


def evaluate_watchers(
    spoke: Client,
    discovery: Discovery,
    report: Report,
    will_write: Callable[[], bool],
    is_in_scope: Callable[[Object], bool],
) -> list[Object]:
    """Bring each unfinished Watcher up to date, and return all as they now are. `will_write` precedes each write."""
    if not discovery.by_kind(WATCHERS.api_version, WATCHERS.kind):
        return []
    try:
        watchers = list_if_served(spoke, WATCHERS.path())
    except ApiError as error:
        if error.code != 403:
            raise
        report.warn(f"The Watchers of {spoke.label} are not evaluated: {error}")
        return []
    # Whoever may write a Watcher must not be able to guess at Secrets with our rights.
    evaluator = CheckEvaluator(spoke, discovery, sees_secrets=False, watchers=watchers)
    # Those that wait for other Watchers go last, to see this sync's results.
    for watcher in sorted(watchers, key=lambda one: bool(dig(one, "spec", "watchers"))):
        if watcher_state(watcher) in FINAL or is_terminating(watcher) or not is_in_scope(watcher):
            continue
        if is_from_later_release(watcher):
            report.warn(f"{identify(watcher)} on {spoke.label} is left to a later release. Upgrade hubspoke.k8s.")
            continue
        state = _next_state(watcher, evaluator, report)
        if (state, state.status) != (current_state(watcher), watcher_state(watcher)):
            if will_write():
                _write(spoke, watcher, state, report)
            else:
                report.changed = True
    return [watcher for watcher in watchers if watcher]


def _next_state(watcher: Object, evaluator: CheckEvaluator, report: Report) -> State:
    state = current_state(watcher) or State(round(time.time(), 3), [], STARTED)
    if state.status in FINAL:
        return state
    timeout = dig(watcher, "spec", "timeout") or 0
    is_late = 0 < timeout <= time.time() - state.started
    try:
        checks = read_checks(watcher.get("spec") or {}, watcher["metadata"]["namespace"])
    except InputError as error:
        report.warn(f"{identify(watcher)} cannot be satisfied: {error}")
        return State(state.started, [], TIMEOUT if is_late else STARTED)
    unmet = evaluator.unmet(check for check in checks if check.key not in state.met)
    for one in unmet:
        if one.is_unknown:
            report.warn(f"{identify(watcher)} waits for {one}")
    # Timeout is final, so a failed request alone does not bring it about.
    has_expired = is_late and not all(one.is_unknown for one in unmet)
    if has_expired:
        report.warn(f"{identify(watcher)} timed out after {timeout} s: {'; '.join(map(str, unmet))}")
    open_keys = {one.check.key for one in unmet}
    met = [check.key for check in checks if check.key not in open_keys]
    return State(state.started, met, TIMEOUT if has_expired else STARTED if unmet else SATISFIED)


def _write(spoke: Client, watcher: Object, state: State, report: Report) -> None:
    """Write a Watcher's state and status, and update `watcher` in place, emptying it if it is gone.

    A status that lags behind its annotation is rewritten.
    """
    place = watcher["metadata"]["namespace"], watcher["metadata"]["name"]

    def patch(subresource: str, metadata: Object, **body: Object) -> None:
        guarded = {"metadata": {"resourceVersion": watcher["metadata"]["resourceVersion"], **metadata}, **body}
        watcher.update(spoke.merge_patch(WATCHERS.path(*place, subresource), guarded, manager=_MANAGER))
        report.changed = True

    try:
        if state != current_state(watcher):
            patch("", {"annotations": {STATE: state.as_text(watcher)}})
        if dig(watcher, "status", "status") != state.status:
            patch("status", {}, status={"status": state.status, "instanced": True})
    except ApiError as error:
        if error.code not in (404, 409):
            report.failures.append(Failure(f"Cannot write the status of {identify(watcher)} on {spoke.label}: {error}"))
            return
        watcher.clear()
        watcher.update(spoke.get(WATCHERS.path(*place)) or {})
