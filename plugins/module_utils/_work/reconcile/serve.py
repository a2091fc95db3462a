"""Serving one cluster: register, publish or roll back, run a pass, and take back a release that fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from ..._hub.cluster import Cluster
from ..._kube.errors import HubspokeError, InputError, UnreachableError
from ..._manifest.changes import Failure
from ..model.receipt import Receipt
from ..model.release import digests_of
from ..model.request import ClusterRequest, PassKind
from ..rules.undoing import automatic_target
from .steps import Steps
from .tracking import Tracker


def serve(cluster: Cluster, request: ClusterRequest) -> Receipt:
    """A failure is in the receipt, beside all that was done before it."""
    steps = Steps(cluster, request)
    with _attempt(steps):
        _take(steps, cluster, request)
    receipt = steps.receipt()
    if receipt.failures and request.takes_back_failure and request.pass_kind and not cluster.check:
        for project, expected in _releases_at_stake(steps, receipt).items():
            receipt = _taken_back(steps, receipt, project, expected)
    return receipt


@contextmanager
def _attempt(steps: Steps) -> Iterator[None]:
    try:
        with steps.session.lease:
            try:
                yield
            except UnreachableError:
                raise
            except HubspokeError:
                with suppress(HubspokeError):
                    steps.tidy()
                raise
            steps.tidy()
    except HubspokeError as error:
        steps.session.report.fail(error)


def _take(steps: Steps, cluster: Cluster, request: ClusterRequest) -> None:
    if request.history < (1 if request.takes_back_failure else 0):
        raise InputError("`history` cannot be negative, and a rollback needs it to be 1 or more.")
    if request.pass_kind and not request.rollback and not cluster.has_agent:
        steps.session.read_ahead()
    if cluster.is_paused and request.pass_kind is not PassKind.OBSERVE:
        steps.stand_by()
        return
    if request.registration:
        steps.register(request.registration)
    if request.publication:
        steps.publish(request.publication)
        steps.reseal(request.publication)
    if request.rollback:
        restorer = steps.restorer(request.rollback.project)
        steps.restore(restorer, restorer.as_requested(request.rollback, steps.session.report), request.rollback.reason)
    if request.pass_kind:
        steps.run_pass()


def _releases_at_stake(steps: Steps, receipt: Receipt) -> dict[str, Mapping[str, str] | None]:
    """By project, the digests that this run has published, if it has. A refusal before any of that undoes nothing."""
    request = steps.session.request
    if request.publication:
        publisher = steps.publisher
        return {request.publication.project: publisher.digests} if publisher and publisher.is_recorded else {}
    if receipt.works is None:
        return {}
    own = {
        name: one for name, one in Tracker(steps.session).own_releases().items() if request.scope.project in ("", name)
    }
    if own:
        return {project: digests_of(release.works) for project, release in own.items()}
    projects = {request.scope.project} if request.scope.project else {work["project"] for work in receipt.works} - {""}
    return {projects.pop() if len(projects) == 1 else "": None}


def _taken_back(first: Steps, receipt: Receipt, project: str, expected: Mapping[str, str] | None) -> Receipt:
    cluster, request = first.session.cluster, first.session.request
    if not project:
        return _failing(receipt, "not rolled back: this run has published nothing, and names no `project`")
    # A spoke that has stopped answering is put back on the hub, so that its next pass follows.
    steps = Steps(
        cluster,
        replace(request, scope=replace(request.scope, names=None), budget=None, verifies_spoke=receipt.is_reachable),
    )
    steps.session.binding = first.session.binding
    failed, words = {failure.work for failure in receipt.failures}, ""
    with _attempt(steps):
        restorer = steps.restorer(project)
        target = automatic_target(restorer.stack, restorer.live, request.level, failed, expected)
        if isinstance(target, str):
            return _failing(receipt, f"not rolled back: {target}")
        restoration = restorer.to_release(target)
        if restoration.stack is None:
            return _failing(receipt, "not rolled back: what would go back is paused, or not among the named works")
        revisions = ", ".join(f"{name} to revision {number}" for name, number in restoration.revisions.items())
        words = revisions or f"to release {target.number}"
        request.progress(f"rolling back {words}")
        steps.restore(restorer, restoration, "it failed")
        steps.run_pass()
    return _joined(receipt, steps.receipt(), words)


def _failing(receipt: Receipt, text: str) -> Receipt:
    return replace(receipt, failures=(*receipt.failures, Failure(text)))


def _joined(first: Receipt, undone: Receipt, words: str) -> Receipt:
    """A work that the rollback did not touch, and that fails as before, is no failure of the rollback."""
    touched = {"", *(undone.published.replaced if undone.published else ())}
    news = [one for one in undone.failures if one.work in touched or one not in first.failures]
    failures = [replace(one, text=f"while rolling back: {one.text}") for one in news] or [
        Failure(f"rolled back {words}")
    ]
    writes = (replace(one, reason=f"rollback: {one.reason}") for one in undone.changes if one.is_write)
    rolled_back = (
        {**(first.rolled_back or {}), **undone.rolled_back} if undone.rolled_back is not None else first.rolled_back
    )
    return replace(
        first,
        changed=first.changed or undone.changed,
        changes=(*first.changes, *writes),
        failures=(*first.failures, *failures),
        warnings=tuple(dict.fromkeys((*first.warnings, *undone.warnings))),
        is_reachable=first.is_reachable and undone.is_reachable,
        works=first.works if undone.works is None else undone.works,
        rolled_back=rolled_back,
        unpublished=first.unpublished if undone.works is None else undone.unpublished,
    )
