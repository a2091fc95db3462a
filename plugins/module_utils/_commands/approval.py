"""Express the verifying and noting of an approval as calls that the controller makes for one cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._approval.store import ApprovalStore
from .._call import Call, Query
from .._model.approval import Draft
from .._reconcile.cluster import reconcile_cluster
from .works import deploy_request, report_cluster_result, rollback_request


@dataclass(frozen=True)
class DraftPlan(Query[Draft | None]):
    """Plan the cluster again, in a call that is a dry run. The call's report has any failure."""

    approved: str  # the id
    is_rollback: bool

    def run(self, call: Call) -> Draft | None:
        request = rollback_request(call) if self.is_rollback else deploy_request(call, call.report)
        drafting = request.drafting and replace(request.drafting, approved=self.approved)
        cluster_result = reconcile_cluster(call.cluster, replace(request, drafting=drafting))
        report_cluster_result(replace(cluster_result, changes=(), works=None), call.report)
        return cluster_result.draft


@dataclass(frozen=True)
class NoteApproval(Query[bool]):
    """Store the call's approval on the hub, unless another run has, so that later runs can go on with it."""

    def run(self, call: Call) -> bool:
        cluster, approval = call.cluster, call.prepared.approval
        # A removal from a cluster that the hub does not know has nothing to go on with.
        if approval and (call["state"] == "present" or cluster.registration):
            namespace = (call["store_namespace"] or "").strip() if call["state"] == "present" else ""
            store = ApprovalStore(cluster, cluster.project, namespace)
            if not ((stored := store.read()) and stored.id == approval.id):
                store.write(approval)
        return True
