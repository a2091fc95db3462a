"""Check that a chart may be delivered over what Helm has installed."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._hub.api import annotation
from ....module_utils._kube.errors import InputError
from ....module_utils._manifest.document import Document
from ....module_utils._manifest.hooks import hook_of
from ....module_utils._manifest.identity import Identity, group_kind, identify
from ....module_utils._model.work import DATA_KINDS
from ....module_utils._spoke.helm_releases import HelmRelease, marked_release
from .cluster import ClusterView
from .request import ChartRequest


def unrecorded_release(
    chart_request: ChartRequest, view: ClusterView, documents: Sequence[Document], refusal: str
) -> HelmRelease | None:
    """Recognise a release whose records were not found by Helm's marks on the chart's objects.

    Refuse if the objects are another release's, or if `refusal` says that the records may be out of sight.
    """
    # Hooks, data and kept objects outlive their release, so their marks tell nothing.
    manifests = (one.body for one in documents if not hook_of(one.body) and group_kind(one.body) not in DATA_KINDS)
    marked = view.marked_by_helm(manifests)
    telling = [one for one in marked if annotation(one, "helm.sh/resource-policy") != "keep"]
    own = f"{chart_request.namespace}/{chart_request.release}"
    if foreign := next((one for one in telling if marked_release(one) != own), None):
        raise InputError(
            f"{chart_request.chart.origin}: {identify(foreign)} on {view.cluster} belongs to the Helm release "
            f"{marked_release(foreign)}, not to {own}. To take that over, set `release_name` and `release_namespace`."
        )
    if telling and refusal:
        raise InputError(
            f"{chart_request.chart.origin}: {identify(telling[0])} on {view.cluster} belongs to the Helm "
            f"release {own}, whose "
            f"records were not found: {refusal}. Set `storage_namespace` to where they are, or grant that right."
        )
    return HelmRelease(marked) if telling else None


def leftovers_of(
    chart_request: ChartRequest, view: ClusterView, release: HelmRelease, documents: Sequence[Document]
) -> list[Identity]:
    """Return the release's objects that the chart lacks. Refuse to delete those of a different chart."""
    listed = {identify(one.body) for one in documents}
    leftovers = [one for one in map(identify, release.manifests) if one not in listed] if release.chart else []
    names = chart_request.chart.names
    if leftovers and release.chart not in names:
        raise InputError(
            f"{chart_request.chart.origin}: "
            f"the Helm release {chart_request.namespace}/{chart_request.release} on {view.cluster} is of the "
            f"chart {release.chart}, not {names[0]}, and taking it over would delete {leftovers[0]}"
            f"{f' and {len(leftovers) - 1} more' if leftovers[1:] else ''}. Set another `release_name`; or, if "
            f"{names[0]} is to replace {release.chart}, run `helm upgrade` with it first."
        )
    return leftovers
