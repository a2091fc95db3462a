"""From the options of a module to a request, and from the receipt to its result."""

from __future__ import annotations

from dataclasses import replace

from .._call import Call
from .._hub.binding import identity_of
from .._hub.membership import unregister
from .._hub.ticketing import erase_ticket
from .._hub.tickets import Phase, Ticket, tickets_of
from .._kube.errors import InputError
from .._kube.resources import Object
from .._manifest.changes import Failure, Report
from .inquiry import answering
from .model.budget import Budget
from .model.receipt import Published, Receipt
from .model.rehearsed import HUB_ID, Rehearsed
from .model.release import Level, Run, verbatim
from .model.request import ClusterRequest, PassKind, Registration, Rehearsal, Rollback
from .model.scope import Scope, names_in
from .model.wanted import Compiled, Publication, Unlisted
from .publish.placing import Registered, compared, placed
from .reconcile.serve import serve
from .staging.errands import Errands
from .staging.telling import tell_status, told
from .staging.turns import note_outcome, soak, take_back
from .unlisted import UNLISTED, unlisted_clusters


def manage_cluster(call: Call, report: Report) -> None:
    if call["state"] == "present":
        _serve(
            call,
            report,
            replace(_request(call, report), registration=Registration(call.verifies_spoke, call["reclaim"])),
        )
    else:
        unregister(call.cluster, report, forget=call["forget"], leaving=_rehearsed(call, report).leaving)


@answering
def publish_works(call: Call, report: Report) -> None:
    publication = _publication(call, call["_publication"], report)
    request = replace(_request(call, report), publication=publication, verifies_spoke=call.verifies_spoke)
    _tell_published(call, _serve(call, report, request), report)


@answering
def apply_works(call: Call, report: Report) -> None:
    _serve(call, report, _with_pass(call, report, _scope(call)))


@answering
def observe_works(call: Call, report: Report) -> None:
    request = _with_pass(call, report, _scope(call))
    rehearsal = replace(request.rehearsal, publications=())
    sources = compared(call["_sources"], call.cluster.name, report) if call["_sources"] else None
    _serve(call, report, replace(request, pass_kind=PassKind.OBSERVE, history=0, rehearsal=rehearsal, sources=sources))
    if call["compare_project"]:
        tell_status(call.cluster, call["compare_project"], report)
    if call["_inventory"]:
        report.values[UNLISTED] = unlisted_clusters(call.hub, call["_inventory"], request.scope, report)


def _deploy_works(call: Call, report: Report) -> None:
    turn, cluster = call["_turn"] or {}, call.cluster
    if turn.get("soak_until") or turn.get("takes_back"):
        _take_later_turn(call, report, turn)
        return
    publication = _publication(call, call["_publication"], report)
    if publication.unlisted is Unlisted.REMOVE:
        request = _with_pass(call, report, Scope(project=publication.project, only=only_of(call)))
        request = replace(request, takes_back_failure=False)
    else:
        request = _with_pass(call, report, Scope(only=only_of(call)))
        request = replace(request, registration=Registration(reclaims=call["reclaim"]), sources=publication)
    receipt = _serve(call, report, replace(request, publication=publication))
    _tell_published(call, receipt, report)
    if receipt.failures or receipt.held or call.check:
        return
    if turn:
        phase, run = Phase.DEFERRED if call["_deferred"] else Phase.PENDING, request.run
        stamp = Ticket(
            run.stage, turn["position"], phase, until=call["_deferred"] or "", version=run.version, commit=run.commit
        )
        report.values["rollout"] = told(note_outcome(cluster, call["project"], stamp, receipt, soaks=turn["soaks"]))
    elif publication.erases_history or (publication.unlisted is not Unlisted.REMOVE and not cluster.is_paused):
        erase_ticket(cluster, call["project"])


deploy_works = answering(_deploy_works, Errands)


def _take_later_turn(call: Call, report: Report, turn: Object) -> None:
    cluster, project = call.cluster, call["project"]
    request = _with_pass(call, report, Scope(only=only_of(call)))
    if turn.get("soak_until"):
        _tell(soak(cluster, project, request, turn["soak_until"]), report)
    if turn.get("takes_back") or (report.failures and request.takes_back_failure):
        done = take_back(cluster, project, request)
        if not isinstance(done, str):
            _tell(done, report)
        elif done:
            report.warn(done)
    if not report.failures:
        report.values["rollout"] = told(tickets_of(cluster.registration).get(project, Ticket()))


@answering
def roll_back_works(call: Call, report: Report) -> None:
    names = _named_works(call) or ()
    target = verbatim(call["to"], "`hubspoke_rollback_to` (`to`)")
    if target and call["revision"] is not None:
        raise InputError("Give `hubspoke_rollback_to` (`to`) or `hubspoke_revision` (`revision`), not both.")
    request = _with_pass(call, report, Scope(names or None, only=only_of(call)))
    rollback = Rollback(call["project"], names, call["revision"], target, reason=(call["reason"] or "").strip()[:500])
    receipt = _serve(call, report, replace(request, rollback=rollback, rehearsal=Rehearsal()))
    if receipt.published:
        report.values["release"] = receipt.published.release


def level_of(call: Call) -> Level:
    if call["_turn"]:
        return Level.HEALTHY
    if call["wait"] == "auto":
        return Level.HEALTHY if call["staged"] or call["rollback"] else Level.AVAILABLE
    return Level[(call["wait"] or "none").upper()]


def _request(call: Call, report: Report) -> ClusterRequest:
    """What all steps go by. An option that a module lacks keeps its default."""
    given = {"history": call["history"], "timeout": call["wait_timeout"], "watcher_crd": call["watcher_crd"]}
    rehearsed = _rehearsed(call, report)
    return ClusterRequest(
        takes_back_failure=bool(call["rollback"]),
        run=Run(**call["_run"] or {}),
        is_barred=not call.check and bool(call["_deferred"] or (call["_turn"] or {}).get("is_barred")),
        redeploys=bool(call["redeploy"]),
        inlines_secrets=call["secrets"] == "inline",
        budget=Budget.of(call["max_deletions"]),
        verifies_spoke=True,
        level=level_of(call),
        evict_after=call["evict_after"],
        field_managers=_field_managers(call),
        health_scripts=call["_health_scripts"] or {},
        rehearsal=Rehearsal(rehearsed.registered, rehearsed.reclaimed),
        progress=call.progress,
        **{name: value for name, value in given.items() if value is not None},
    )


def _with_pass(call: Call, report: Report, scope: Scope) -> ClusterRequest:
    request = _request(call, report)
    report.values["checked"] = str(request.level)
    planned = tuple(_publication(call, one, Report()) for one in _rehearsed(call, report).publications)
    kind = PassKind.APPLY if call["wait"] is None else PassKind.APPLY_AND_OBSERVE
    return replace(request, pass_kind=kind, scope=scope, rehearsal=replace(request.rehearsal, publications=planned))


def _rehearsed(call: Call, report: Report) -> Rehearsed:
    """Of the plans that earlier tasks have left for this cluster, the one for this hub, however it is reached."""
    if not call.check or call["_rehearsed"] is None:
        return Rehearsed()
    if HUB_ID not in report.values:
        report.values[HUB_ID] = identity_of(call.hub)
    return Rehearsed(**call["_rehearsed"].get(report.values[HUB_ID], {}))


def _serve(call: Call, report: Report, request: ClusterRequest) -> Receipt:
    if not call["_turn"]:  # a rollout goes by tickets, which other runs write
        call.use_shared_listings(registers=request.registration is not None)
    receipt = serve(call.cluster, request)
    _tell(receipt, report)
    return receipt


def _tell(receipt: Receipt, report: Report) -> None:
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


def _tell_published(call: Call, receipt: Receipt, report: Report) -> None:
    is_replacing = bool(call.check and receipt.published and (receipt.published.replaced or receipt.published.removed))
    if call["_deferred"] and (receipt.is_withheld or is_replacing):
        report.values["deferred"] = call["_deferred"]
    if published := receipt.published or (Published({}, (), {}, 0) if receipt.is_withheld else None):
        report.values.update(generations=dict(published.generations), replaced=dict(published.replaced))
        report.values.update(removed=list(published.removed), release=published.release)


def only_of(call: Call) -> frozenset[str] | None:
    return names_in(call["only"])


def _named_works(call: Call) -> tuple[str, ...] | None:
    """Ansible splits text such as a survey's answer at its commas, and keeps the spaces."""
    return None if call["works"] is None else tuple(name.strip() for name in call["works"])


def _field_managers(call: Call) -> tuple[str, ...] | None:
    """Empty text, such as a survey's blank answer, arrives as one empty name. Only an empty list says none."""
    given = call["field_managers"]
    return None if given in (None, [""]) else tuple(filter(None, (name.strip() for name in given)))


def _scope(call: Call) -> Scope:
    return Scope(_named_works(call), call["project"] or "", only_of(call))


def _publication(call: Call, prepared: Object, report: Report) -> Publication:
    if prepared.get("is_for_a_pause"):  # its charts are not rendered
        if not call.cluster.is_paused:
            raise InputError(f"The pause of {call.cluster.name} has ended during this task. Run again.")
        return Publication(Compiled(), prepared["project"], doubts={None: "the cluster is paused"})
    return placed(prepared, call.cluster.name, Registered(call.hub).matches, report)
