"""Verify a run against the approved plan before its first write, by planning all its clusters again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import partial

from ...module_utils._approval.rules import differences, mismatch
from ...module_utils._commands.approval import DraftPlan, NoteApproval
from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.terminal import some_of
from ...module_utils._model.approval import Approval, Draft
from .._input.approved import ApprovedPlan, read_approved
from .._jobs.cluster import Reply
from .._jobs.kinds import WorksJob
from .._jobs.model import FleetRequest, failure_result
from .clusters import DIED, Clusters

AcrossTheFleet = Callable[[Clusters], Mapping[str, Mapping[str, object]]]
_MOST_LINES = 30


def verify(request: FleetRequest, clusters: Clusters, across_the_fleet: AcrossTheFleet) -> None:
    """Give each job its part of the approval, or refuse the run. `clusters` must not have started its pool yet."""
    approved = _approved_plan(request, clusters)
    jobs = {host: _as_dry_run(job) for host, job in clusters.jobs.items()}
    query = DraftPlan(approved.id, request.origin[2] == "work_rollback")
    with closing(Clusters(jobs, request, clusters.controller, clusters.results)) as dry:
        prepared = across_the_fleet(dry)
        replies = dict(dry.map({host: partial(_draft, query, prepared.get(host, {})) for host in jobs}))
    drafts, faults = {}, {}
    for host in jobs:
        reply = replies[host] or Reply(failure_result(DIED))
        draft = next(iter(reply.answers), None)
        # One that an earlier run has verified may fail in its turn, as it would without an approval.
        if draft and (draft.noted or not reply.result.get("failed")):
            drafts[host] = draft
        else:
            faults[host] = [f"it cannot be planned now; mend that, or leave it out with --limit: {reply.result['msg']}"]
    found = faults | {host: _differences(approved, host, draft) for host, draft in drafts.items()}
    _refuse_any(approved, found)
    if approved.plans is None and not all(draft.noted for draft in drafts.values()):
        plans = {host: draft.noted.planned if draft.noted else draft.plan for host, draft in drafts.items()}
        if cause := mismatch(approved.id, plans):
            raise InputError(f"{_headline(approved)} {cause}.")
    for host, draft in drafts.items():
        plan = approved.plans[host] if approved.plans and host in approved.plans else draft.plan
        clusters.jobs[host].prepared.approval = draft.noted or Approval(approved.id, draft.key, plan, plan)
    clusters.controller.show([f"The run keeps to the approved plan {approved.id}."])


def note(clusters: Clusters) -> None:
    """Store each cluster's part on the hub, before any of them gets a release."""
    for _, reply in list(clusters.map(dict.fromkeys(clusters.jobs, _note))):
        if not (reply and reply.answers):
            raise HubspokeError(f"Nothing was delivered. {reply.result['msg'] if reply else DIED}")


def _approved_plan(request: FleetRequest, clusters: Clusters) -> ApprovedPlan:
    (first, job), *others = clusters.jobs.items()
    if other := next((host for host, one in others if one.params["approved"] != job.params["approved"]), None):
        raise InputError(f"hubspoke_approved differs between {first} and {other}. Set it once, with -e.")
    approved = read_approved(job.params["approved"], job.job.paths)
    if request.rollout and request.rollout.matches_stage:
        raise InputError("hubspoke_match_stage takes no hubspoke_approved: it delivers only what a stage runs already.")
    if unfit := [host for host in request.hosts if host not in clusters.jobs]:
        raise InputError(f"Nothing was written: {some_of(unfit)} cannot be compared with the approved plan.")
    return approved


def _as_dry_run(job: WorksJob) -> WorksJob:
    dry = copy(job)
    dry.job = replace(job.job, check_mode=True, diff=False)
    dry.prepared = replace(job.prepared, is_dry_run=True, dry_run_result={})
    dry.params = job.params | {"plan": False}
    return dry


def _draft(query: DraftPlan, changes: Mapping[str, object], job: WorksJob) -> Reply[Draft | None]:
    vars(job.prepared).update(changes)
    return job.call(query, job.complete)


def _note(job: WorksJob) -> Reply[bool]:
    return job.call(NoteApproval(), None)


def _differences(approved: ApprovedPlan, host: str, draft: Draft) -> list[str]:
    if draft.noted:
        return differences(draft.noted.left, draft.plan)
    if approved.plans is None:
        return []
    return differences(approved.plans[host], draft.plan) if host in approved.plans else ["it is not in the plan"]


def _refuse_any(approved: ApprovedPlan, found: Mapping[str, list[str]]) -> None:
    hosts: dict[str, list[str]] = {}
    for host, texts in found.items():
        for text in texts:
            hosts.setdefault(text, []).append(host)
    if lines := [f"\n- {some_of(names)}: {text}" for text, names in hosts.items()]:
        more = f"\n- and {len(lines) - _MOST_LINES} more" * (len(lines) > _MOST_LINES)
        raise InputError(f"{_headline(approved)}{''.join(lines[:_MOST_LINES])}{more}\nPlan again, and approve that.")


def _headline(approved: ApprovedPlan) -> str:
    return f"Nothing was written, because the run differs from the approved plan {approved.id}:"
