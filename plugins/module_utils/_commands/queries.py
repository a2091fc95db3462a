"""Answer the controller's read-only queries before it publishes, such as for a spoke's APIs to render a chart."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._call import Call, Query
from .._health.rules.readiness import level_reached
from .._hub.binding import read_identities
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object, Resource
from .._manifest.identity import Identity, ObjectKey, identify, text_at
from .._model.annotations import PROMOTED
from .._model.applied_work import applied_work_owners
from .._model.bundle import missing_parts, revision_of, staying
from .._model.chart import Render
from .._model.placement import Unmatched
from .._model.release import ReadinessLevel, joint_digest
from .._model.restarts import marked
from .._model.secrets import is_placeholder
from .._model.work import Work, holds_data
from .._publish.compile import cluster_kinds_of
from .._publish.placement import Registered
from .._publish.read import list_works, unknown_works
from .._spoke.applied_works import list_applied_works
from .._spoke.executor import ExecutorRights
from .._spoke.helm_releases import HelmRelease, marked_release, search_release


@dataclass(frozen=True)
class Stored:
    """Describe a work as the hub holds it."""

    manifests: list[Object] = field(default_factory=list)
    renders: list[Render] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    digest: str = ""
    revision: int = 0
    is_intact: bool = False  # as we published it
    is_applied: bool = False


@dataclass(frozen=True)
class Spoke:
    """Describe a spoke's version and APIs, or why it cannot be asked."""

    obstacle: str = ""
    has_agent: bool = False
    version: str = ""
    resources: list[Resource] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    """Carry what a run that is limited to some works must know of the project's works on the hub."""

    objects: list[Identity]  # of the named works
    cluster_kinds: list[tuple[str, str]]  # the kinds without a namespace that the project's other works define


def _bundles(call: Call) -> dict[str, list[Work]]:
    bundles: dict[str, list[Work]] = call.once("works", lambda: staying(list_works(call.cluster)))
    return bundles


@dataclass(frozen=True)
class ReadWorks(Query[dict[str, Stored]]):
    """Read the named works from the hub."""

    names: list[str]

    def run(self, call: Call) -> dict[str, Stored]:
        return {name: _described(parts) for name, parts in _bundles(call).items() if name in self.names}


@dataclass(frozen=True)
class FindUnknownWorks(Query[list[str]]):
    """Return those of the names that no work has, on any cluster."""

    names: list[str]
    clusters: list[str]

    def run(self, call: Call) -> list[str]:
        return unknown_works(call.hub, self.names, self.clusters)


@dataclass(frozen=True)
class IsRegistered(Query[bool]):
    """Tell whether the hub has a cluster that this term of an inventory pattern matches."""

    term: Unmatched

    def run(self, call: Call) -> bool:
        return Registered(call.hub).matches(self.term)


@dataclass(frozen=True)
class IsPaused(Query[bool]):
    """Tell whether the cluster is paused as a whole."""

    def run(self, call: Call) -> bool:
        return call.cluster.is_paused


@dataclass(frozen=True)
class ReadOutline(Query[Outline]):
    """Read what a run that is limited to some works must know of the project's works on the hub."""

    project: str
    names: list[str]

    def run(self, call: Call) -> Outline:
        works = [part for parts in _bundles(call).values() for part in parts if part.project == self.project]
        named = [work for work in works if not set(self.names).isdisjoint(work.names)]
        listed = [one for work in named for one in (*map(identify, work.manifests), *work.transferring)]
        others = (manifest for work in works if work not in named for manifest in work.manifests)
        return Outline(listed, sorted(cluster_kinds_of(others)))


@dataclass(frozen=True)
class ReadSpoke(Query[Spoke]):
    """Read the spoke's version and APIs. Unless `is_required`, a failure is part of the answer."""

    is_required: bool

    def run(self, call: Call) -> Spoke:
        cluster = call.cluster
        if cluster.has_agent:
            version = text_at(cluster.registration, "status", "version", "kubernetes")
            return Spoke("a klusterlet serves it", has_agent=True, version=version)
        if call["verify_spoke"] is False:
            return Spoke("`verify_spoke` is false")
        try:
            with cluster.noting_outage():
                is_reclaimed = any(one.reclaimed for one in (call.prepared.dry_run_result or {}).values())
                read_identities(cluster, reclaim=bool(call["reclaim"]) or is_reclaimed)
                resources = list(Discovery(cluster.spoke).served())
                version = text_at(cluster.spoke.request("GET", "/version"), "gitVersion")
        except HubspokeError as error:
            if self.is_required:
                raise
            return Spoke(call.masked(str(error)).rstrip("."))
        return Spoke(version=version, resources=resources)


@dataclass(frozen=True)
class HasObjects(Query[bool]):
    """Tell whether a work has delivered objects besides `others`, in the namespace if one is given."""

    work: str
    others: list[tuple[str, str]]  # by group and name
    namespace: str

    def run(self, call: Call) -> bool:
        spoke, parts = call.cluster.spoke, {part.name for part in _bundles(call).get(self.work, ())}
        records = (record for record in list_applied_works(spoke) if record.work_name in parts) if parts else ()
        present = (key for record in records for key, one in record.objects.items() if one.uid and not holds_data(key))
        return any(self.namespace in ("", key.namespace) for key in present if (key.group, key.name) not in self.others)


@dataclass(frozen=True)
class FindHelmRelease(Query[tuple[HelmRelease | None, str]]):
    """Return the live Helm release of this name, and the server's refusal if that cut the search short."""

    namespace: str
    release: str
    storage_namespace: str

    def run(self, call: Call) -> tuple[HelmRelease | None, str]:
        return search_release(call.cluster.spoke, self.namespace, self.release, self.storage_namespace)


@dataclass(frozen=True)
class FindHelmObjects(Query[list[Object]]):
    """Return those of the named objects that carry Helm's labels and belong to no work."""

    kinds: list[tuple[Resource, str, list[str]]]  # each with a namespace and names

    def run(self, call: Call) -> list[Object]:
        spoke = call.cluster.spoke

        def read(kind: tuple[Resource, str, list[str]]) -> list[Object]:
            resource, namespace, names = kind
            try:
                found = spoke.list(resource.path(namespace), label_selector="app.kubernetes.io/managed-by=Helm")
            except ApiError as error:
                if error.code not in (403, 404):  # the sync reports those
                    raise
                return []
            named = (one for one in found if one["metadata"]["name"] in names)
            return [one for one in named if marked_release(one) and not applied_work_owners(one)]

        return [one for found in parallel_map(read, self.kinds) for one in found]


@dataclass(frozen=True)
class LookUp(Query[tuple[Any, str]]):
    """Answer a chart's `lookup` with an object, a list or None, and with the server's refusal if there is one."""

    resource: Resource
    namespace: str
    name: str

    def run(self, call: Call) -> tuple[Any, str]:
        spoke, path = call.cluster.spoke, self.resource.path(self.namespace, self.name)
        try:
            return spoke.get(path) if self.name else spoke.list(path), ""
        except ApiError as error:
            return None, "" if error.code == 404 else str(error)


@dataclass(frozen=True)
class ReviewExecutor(Query[str]):
    """Return why an executor may not get an object, or nothing if it may."""

    executor: Object
    key: ObjectKey

    def run(self, call: Call) -> str:
        work = Work.unstored({"executor": self.executor})
        try:
            return "" if ExecutorRights(call.cluster.spoke).allows(work, "get", self.key) else "the spoke denies it"
        except ApiError as error:
            return f"its rights cannot be checked: {error}"


def _described(parts: list[Work]) -> Stored:
    first = parts[0]
    is_whole = not missing_parts(parts) and all(
        part.renders == first.renders and not part.lacks_values for part in parts
    )
    return Stored(
        manifests=marked([one for part in parts for one in part.manifests if not is_placeholder(one)], {}),
        renders=list(first.renders),
        depends_on=list(first.depends_on),
        digest=joint_digest([part.digest for part in parts]),
        revision=revision_of(parts),
        is_intact=is_whole and all(part.digest for part in parts) and not first.asks_for(PROMOTED),
        is_applied=level_reached(parts) >= ReadinessLevel.APPLIED,
    )
