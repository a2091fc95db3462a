"""Read and write what keeps a release that was rolled back from being deployed again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import partial

from ..._hub.api import CLUSTERS
from ..._hub.cluster import Cluster
from ..._hub.install import list_if_served
from ..._hub.project_conditions import DamagedConditionError, ProjectCondition
from ..._kube.client import Client
from ..._kube.errors import ApiError, HubspokeError
from ..._kube.parallel import parallel_map
from ..._kube.resources import Object
from ..._manifest.identity import is_terminating
from ..._manifest.validation import is_dns_label
from ..model.bundle import parts_of
from ..model.release import Hold, RollbackRecord, Stack, joint_digest
from ..model.wanted import Publication, Unlisted
from ..model.work import Work
from ..rules.holds import Proposal, fingerprint, without_records
from .choosing import is_published, removals
from .splitting import split
from .stacks import Stacks

# The records hold digests that would confirm a guess at a Secret's value, so the ManagedCluster only points to them.
_MARKER = ProjectCondition("hubspoke.k8s/RolledBack", "RolledBack", ("1",), "Delete it from the status.")


def proposal_of(publication: Publication, works: Mapping[str, Work]) -> Proposal:
    """Compare a publication with a cluster's works, of which metadata is enough."""
    in_parts = split(publication, works)
    digests: dict[str, list[str]] = {}
    changing = set()
    for part in in_parts.works.present:
        digests.setdefault(part.bundle, []).append(part.digest)
        if not is_published(part, works.get(part.name)):
            changing.add(part.bundle)
    contents = {one.name: {fingerprint(one), joint_digest(digests[one.name])} for one in publication.works.present}
    for work in removals(in_parts, works):
        contents.setdefault(work.bundle, {""})
        changing |= set() if work.deleting else {work.bundle}
    return Proposal(contents, frozenset(changing))


def with_absent(
    proposal: Proposal, publication: Publication, works: Mapping[str, Work], names: Iterable[str]
) -> Proposal:
    """Add those of these works that the hub lacks and that the sources, as far as they are known, do not have."""
    is_whole = publication.unlisted is not Unlisted.KEEP and None not in publication.doubts
    absent = {
        name: {""}
        for name in names
        if is_whole and publication.scope.admits(name) and name not in publication.doubts and not parts_of(name, works)
    }
    return Proposal({**absent, **proposal.contents}, proposal.changing)


def registrations(hub: Client, known: Collection[str] = ()) -> dict[str, Object]:
    """Return every ManagedCluster by name. An account that may not list them gets those of `known` that it may read."""
    try:
        found = list_if_served(hub, CLUSTERS.path())
    except ApiError as error:
        if error.code != 403:
            raise
        found = list(filter(None, parallel_map(partial(_readable, hub), filter(is_dns_label, known))))
    return {one["metadata"]["name"]: one for one in found if not is_terminating(one)}


def _readable(hub: Client, name: str) -> Object | None:
    try:
        return hub.get(CLUSTERS.path(name=name))
    except ApiError as error:
        if error.code != 403:
            raise
        return None


def on_hub(hub: Client, name: str, *, check: bool = False) -> Cluster:
    """Return a cluster of which only the hub's side can be reached."""

    def out_of_reach() -> Client:
        raise HubspokeError(f"This run has no connection to {name}.")

    return Cluster(name, hub, out_of_reach, check=check)


def read_stacks(hub: Client, project: str, clusters: Collection[str]) -> dict[str, Stack]:
    """Read the project's releases on each of these clusters, as far as the account may."""
    found = parallel_map(lambda name: Stacks(on_hub(hub, name)).readable.get(project), clusters)
    return {name: stack for name, stack in zip(clusters, found, strict=True) if stack}


def read_holds(hub: Client, project: str, registered: Mapping[str, Object]) -> list[Hold]:
    marked = [name for name, registration in registered.items() if _is_marked(registration, project)]
    return [
        Hold(name, record) for name, stack in read_stacks(hub, project, marked).items() for record in stack.rollbacks
    ]


def _is_marked(registration: Object, project: str) -> bool:
    try:
        return project in _MARKER.read(registration)
    except DamagedConditionError:
        return True


def mark(cluster: Cluster, project: str) -> None:
    """Tell the runs for other clusters to read this one's records."""

    def marked(registration: Object | None) -> dict[str, Object]:
        try:
            return _MARKER.read(registration) | {project: {}}
        except DamagedConditionError:
            return {project: {}}

    _MARKER.update(cluster, marked)


def unmark(cluster: Cluster, project: str) -> None:
    _MARKER.erase(cluster, project)


def lift(cluster: Cluster, stacks: Stacks, project: str, records: Collection[RollbackRecord]) -> None:
    """Delete these records, so that their changes may be deployed again."""
    if records and not cluster.check:
        stacks.update(project, lambda stack: stack and without_records(stack, records))
        if not (stacks.of(project) or Stack()).rollbacks:
            unmark(cluster, project)
