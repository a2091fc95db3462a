"""Build a cluster's desired state from its works, querying the cluster where a chart needs that."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime

from ...module_utils._call import Ask
from ...module_utils._commands.queries import IsPaused, ReadOutline
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.identity import Identity
from ...module_utils._publish.compile import compile_apart
from .._input.windows import next_opening, windows_of
from .._sources.helm.cluster import ClusterView
from .._sources.work_specs import WorkSpecs


def deferral(params: Object) -> str:
    """Return until when the cluster gets no new release, or nothing while a window is open."""
    windows = windows_of(params.get("windows"), params["cluster"]) if params["state"] == "present" else []
    return next_opening(windows, datetime.now(UTC).replace(microsecond=0))


def desired_state_of(
    work_specs: WorkSpecs,
    others: Callable[[], WorkSpecs],
    unlisted: str,
    params: Object,
    ask: Ask,
    *,
    runs_a_sync: bool,
) -> Object:
    """Render the charts, and return the works as JSON. `others` reads the works that `only` leaves out."""
    if work_specs.needs_cluster and ask(IsPaused()):
        return {"project": params["project"], "is_for_a_pause": True}
    requires_spoke = runs_a_sync or params["spoke"] is not None or bool(params.get("verify_spoke"))
    view = ClusterView(params["cluster"], ask, requires_spoke=requires_spoke)
    work_specs.render_charts(view, rerenders=params["rerender"])
    prepared = work_specs.prepared(params["project"], unlisted) | {"orphans": bool(params.get("orphan"))}
    if work_specs.only and unlisted != "remove" and not prepared["faults"]:
        outline = ask(ReadOutline(params["project"], sorted(work_specs.only)))
        prepared["cluster_kinds"] = outline.cluster_kinds
        if _objects_of(prepared, view.cluster)[0] >= set(outline.objects):
            return prepared
        prepared |= _claims_of_others(others(), prepared, view)
    return prepared


def sources_of(work_specs: WorkSpecs, cluster: str, project: str, ask: Ask) -> Object:
    """Return the works as JSON, to compare with the hub. A chart that has not changed is not rendered."""
    work_specs.render_charts(ClusterView(cluster, ask, requires_spoke=False))
    kinds = ask(ReadOutline(project, sorted(work_specs.only))).cluster_kinds if work_specs.only else []
    return work_specs.prepared(project, "keep") | {"cluster_kinds": kinds}


def _claims_of_others(others: WorkSpecs, prepared: Object, view: ClusterView) -> Object:
    """Find the objects that the works outside `only` list. It is needed only when an object leaves a named work."""
    others.render_charts(view)
    theirs = others.prepared(prepared["project"], "keep") | {"cluster_kinds": prepared["cluster_kinds"]}
    claimed, faults = _objects_of(theirs, view.cluster)
    faults = [*(fault for _, fault in theirs["faulty"]), *faults]
    return {"claimed": sorted(claimed), "unknown_claims": faults[0] if faults else ""}


def _objects_of(prepared: Object, cluster: str) -> tuple[set[Identity], list[str]]:
    compiled, faults = compile_apart(prepared, cluster)
    return {identity for desired in compiled.present for identity in desired.identities}, list(faults.values())
