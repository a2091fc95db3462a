"""Turn a module's options into a request for one cluster, and what became of that into the module's result."""

from __future__ import annotations

from dataclasses import replace

from .._call import Call
from .._hub.binding import identity_of
from .._hub.membership import unregister
from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.changes import UNLISTED, Failure, Report
from .._options import names_in
from .._rollout.model import Phase
from .._rollout.store import StatusRecorder, erase_status, read_status
from .model.budget import Budget
from .model.prepared import HUB_ID, Rehearsed
from .model.receipt import Published, Receipt
from .model.release import Level, verbatim
from .model.request import ClusterRequest, PassKind, Registration, Rehearsal, Rollback
from .model.scope import Scope
from .model.wanted import Compiled, Publication, Unlisted
from .publish.placing import Registered, compared, placed
from .reconcile.serve import serve
from .unlisted import unlisted_clusters


def manage_cluster(call: Call, report: Report) -> None:
    if call["state"] == "present":
        _serve(call, replace(_request(call), registration=Registration(call.verifies_spoke, call["reclaim"])))
    else:
        unregister(call.cluster, report, forget=call["forget"], leaving=_rehearsed(call).leaving)


def publish_works(call: Call, report: Report) -> None:
    publication = _publication(call, call.prepared.publication, report)
    request = replace(_request(call), publication=publication, verifies_spoke=call.verifies_spoke)
    report_published(call, _serve(call, request))


def apply_works(call: Call, report: Report) -> None:
    _serve(call, with_pass(call, _scope(call)))


def observe_works(call: Call, report: Report) -> None:
    request, prepared = with_pass(call, _scope(call)), call.prepared
    rehearsal = replace(request.rehearsal, publications=())
    sources = compared(prepared.sources, call.cluster.name, report) if prepared.sources else None
    _serve(call, replace(request, pass_kind=PassKind.OBSERVE, history=0, rehearsal=rehearsal, sources=sources))
    if call["compare_project"]:
        _report_rollout(call, report)
    if prepared.inventory:
        report.values[UNLISTED] = unlisted_clusters(call.hub, prepared.inventory, request.scope, report)


def _report_rollout(call: Call, report: Report) -> None:
    """Add where the cluster stands in a rollout. What it has proved counts only while the sources say the same."""
    try:
        status = read_status(call.cluster.known_registration, call["compare_project"])
    except HubspokeError as error:
        report.warn(str(error))
        return
    if status:
        works = report.values.get("works", ())
        is_behind = report.values.get("unpublished") or any(one.get("synced") is False for one in works)
        if is_behind and status.phase.has_passed:
            status = replace(status, phase=Phase.PENDING, since="")
        more = " It is still being rolled back; run deploy again." * bool(status.rolling_back)
        report.values["rollout"] = replace(status, stop=status.stop + more).as_result()


def deploy_works(call: Call, report: Report) -> None:
    request, cluster = deploy_request(call, report), call.cluster
    receipt, publication = _serve(call, request), request.publication
    report_published(call, receipt)
    if publication and not (receipt.failures or receipt.held or receipt.is_withheld or call.check):
        is_whole = publication.unlisted is not Unlisted.REMOVE and not (cluster.is_paused or only_of(call))
        if publication.erases_history or is_whole:  # without stages, that ends the cluster's part in any rollout
            erase_status(cluster, call["project"])


def deploy_request(call: Call, report: Report) -> ClusterRequest:
    publication = _publication(call, call.prepared.publication, report)
    if publication.unlisted is Unlisted.REMOVE:
        request = with_pass(call, Scope(project=publication.project, only=only_of(call)))
        return replace(request, publication=publication, takes_back_failure=False)
    request, registration = with_pass(call, Scope(only=only_of(call))), Registration(reclaims=call["reclaim"])
    return replace(request, publication=publication, registration=registration, sources=publication)


def roll_back_works(call: Call, report: Report) -> None:
    names = named_works(call.params) or ()
    target = verbatim(call["to"], "`hubspoke_rollback_to` (`to`)")
    if target and call["revision"] is not None:
        raise InputError("Give `hubspoke_rollback_to` (`to`) or `hubspoke_revision` (`revision`), not both.")
    request = with_pass(call, Scope(names or None, only=only_of(call)))
    reason = (call["reason"] or "").strip()[:500]
    rollback = Rollback(call["project"], names, call["revision"], target, None, call.prepared.selection, reason)
    receipt = _serve(call, replace(request, rollback=rollback, rehearsal=Rehearsal()))
    if receipt.published:
        report.values["release"] = receipt.published.release


def level_of(call: Call) -> Level:
    if call["wait"] == "auto":
        return Level.HEALTHY if call["staged"] or call["rollback"] else Level.AVAILABLE
    return Level[(call["wait"] or "none").upper()]


def _request(call: Call) -> ClusterRequest:
    """What all steps go by. An option that a module lacks keeps its default."""
    given = {"history": call["history"], "timeout": call["wait_timeout"], "watcher_crd": call["watcher_crd"]}
    rehearsed = _rehearsed(call)
    return ClusterRequest(
        takes_back_failure=bool(call["rollback"]),
        run=call.prepared.run,
        is_barred=not call.check and bool(call.prepared.deferred),
        redeploys=bool(call["redeploy"]),
        holds=call.prepared.holds,
        observer=StatusRecorder(call.cluster, call.prepared.run),
        inlines_secrets=call["secrets"] == "inline",
        budget=Budget.of(call["max_deletions"]),
        verifies_spoke=True,
        level=level_of(call),
        evict_after=call["evict_after"],
        field_managers=_field_managers(call),
        health_scripts=call.prepared.health_scripts,
        rehearsal=Rehearsal(rehearsed.registered, rehearsed.reclaimed),
        progress=call.progress,
        **{name: value for name, value in given.items() if value is not None},
    )


def with_pass(call: Call, scope: Scope) -> ClusterRequest:
    request = _request(call)
    call.report.values["checked"] = str(request.level)
    planned = tuple(_publication(call, one, Report()) for one in _rehearsed(call).publications)
    kind = PassKind.APPLY if call["wait"] is None else PassKind.APPLY_AND_OBSERVE
    return replace(request, pass_kind=kind, scope=scope, rehearsal=replace(request.rehearsal, publications=planned))


def _rehearsed(call: Call) -> Rehearsed:
    """Of the plans that earlier tasks have left for this cluster, the one for this hub, however it is reached."""
    report = call.report
    if not call.check or call.prepared.rehearsed is None:
        return Rehearsed()
    if HUB_ID not in report.values:
        report.values[HUB_ID] = identity_of(call.hub)
    return call.prepared.rehearsed.get(report.values[HUB_ID], Rehearsed())


def _serve(call: Call, request: ClusterRequest) -> Receipt:
    call.use_shared_listings(registers=request.registration is not None)
    receipt = serve(call.cluster, request)
    report_receipt(receipt, call.report)
    return receipt


def report_receipt(receipt: Receipt, report: Report) -> None:
    report.changed |= receipt.changed
    report.changes += receipt.changes
    report.failures += receipt.failures
    report.failures += [Failure(f"work {name} is held back: {why}", name) for name, why in sorted(receipt.held.items())]
    report.warnings += [one for one in receipt.warnings if one not in report.warnings]
    if not receipt.is_reachable:
        report.values["reachable"] = False
    if receipt.works is not None:
        report.values["works"] = list(receipt.works)
    if receipt.rolled_back is not None:
        report.values["rolled_back"] = dict(receipt.rolled_back)
    if receipt.pauses:
        report.values["pauses"] = [pause._asdict() for pause in receipt.pauses]
    if receipt.unpublished is not None:
        report.values["unpublished"] = list(receipt.unpublished)


def report_published(call: Call, receipt: Receipt) -> None:
    report = call.report
    is_replacing = bool(call.check and receipt.published and (receipt.published.replaced or receipt.published.removed))
    if call.prepared.deferred and (receipt.is_withheld or is_replacing):
        report.values["deferred"] = call.prepared.deferred
    if published := receipt.published or (Published({}, (), {}, 0) if receipt.is_withheld else None):
        report.values.update(generations=dict(published.generations), replaced=dict(published.replaced))
        report.values.update(removed=list(published.removed), release=published.release)


def only_of(call: Call) -> frozenset[str] | None:
    return names_in(call["only"])


def named_works(params: Object) -> tuple[str, ...] | None:
    """Ansible splits text such as a survey's answer at its commas, and keeps the spaces."""
    return None if params.get("works") is None else tuple(name.strip() for name in params["works"])


def _field_managers(call: Call) -> tuple[str, ...] | None:
    """Empty text, such as a survey's blank answer, arrives as one empty name. Only an empty list says none."""
    given = call["field_managers"]
    return None if given in (None, [""]) else tuple(filter(None, (name.strip() for name in given)))


def _scope(call: Call) -> Scope:
    return Scope(named_works(call.params), call["project"] or "", only_of(call))


def _publication(call: Call, prepared: Object, report: Report) -> Publication:
    if prepared.get("is_for_a_pause"):  # its charts are not rendered
        if not call.cluster.is_paused:
            raise InputError(f"The pause of {call.cluster.name} has ended during this task. Run again.")
        return Publication(Compiled(), prepared["project"], doubts={None: "the cluster is paused"})
    return placed(prepared, call.cluster.name, Registered(call.hub).matches, report)
