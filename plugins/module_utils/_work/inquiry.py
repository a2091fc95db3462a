"""What the controller asks of a cluster before it has a publication. It is JSON, so that it can pass a bastion."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple
from typing import Any

from .._call import Call, Job
from .._hub.binding import read_identities
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError
from .._kube.parallel import parallel_map
from .._kube.resources import Object, Resource
from .._manifest.changes import Report
from .._manifest.identity import identify, text_at
from .._memo import cached_property
from .model.annotations import PROMOTED
from .model.bundle import missing_parts, revision_of, staying
from .model.record import record_owners
from .model.release import Level, joint_digest
from .model.sealing import is_placeholder
from .model.wanted import Unmatched
from .model.work import Work, holds_data
from .naming import unknown_works
from .publish.compiling import cluster_kinds_of
from .publish.listing import list_works
from .publish.placing import Registered
from .rules.restarts import marked
from .rules.verdict import level_reached
from .spoke.helm_releases import marked_release, search_release
from .spoke.records import list_records


def answering(job: Job, inquiry: type[Inquiry] | None = None) -> Job:
    """The controller may send a module out only to ask something."""

    def run(call: Call, report: Report) -> None:
        if call["_question"]:
            report.values["answer"] = json.dumps((inquiry or Inquiry)(call).answer(call["_question"]))
        else:
            job(call, report)

    return run


class Inquiry:
    """It only reads."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def answer(self, question: Object) -> Object:
        answer: Object = getattr(self, f"_{question['about']}")(**question["options"])
        return answer

    @cached_property
    def _bundles(self) -> dict[str, list[Work]]:
        return staying(list_works(self._call.cluster))

    def _works(self, names: list[str]) -> Object:
        return {name: _described(self._bundles[name]) for name in names if name in self._bundles}

    def _names(self, names: list[str], clusters: list[str]) -> Object:
        return {"unknown": unknown_works(self._call.hub, names, clusters)}

    def _term(self, **term: Any) -> Object:
        return {"is_known": Registered(self._call.hub).matches(Unmatched(**term))}

    def _pause(self) -> Object:
        return {"is_whole": self._call.cluster.is_paused}

    def _outline(self, project: str, names: list[str]) -> Object:
        """The objects of the named works, and the kinds without a namespace that the project's others define."""
        works = [part for parts in self._bundles.values() for part in parts if part.project == project]
        named = [work for work in works if not set(names).isdisjoint(work.names)]
        listed = (one for work in named for one in (*map(identify, work.manifests), *work.handing_over))
        others = (manifest for work in works if work not in named for manifest in work.manifests)
        return {"objects": list(listed), "cluster_kinds": sorted(cluster_kinds_of(others))}

    def _spoke(self, *, is_required: bool) -> Object:
        """Its version and APIs, or why it cannot be asked."""
        call, cluster = self._call, self._call.cluster
        if cluster.has_agent:
            version = text_at(cluster.registration, "status", "version", "kubernetes")
            return {"obstacle": "a klusterlet serves it", "has_agent": True, "version": version}
        if call["verify_spoke"] is False:
            return {"obstacle": "`verify_spoke` is false"}
        try:
            with cluster.noting_outage():
                is_reclaimed = any(one["reclaimed"] for one in (call["_rehearsed"] or {}).values())
                read_identities(cluster, reclaim=bool(call["reclaim"]) or is_reclaimed)
                resources = Discovery(cluster.spoke).served()
                version = text_at(cluster.spoke.request("GET", "/version"), "gitVersion")
        except HubspokeError as error:
            if is_required:
                raise
            return {"obstacle": call.masked(str(error)).rstrip(".")}
        return {"version": version, "resources": [astuple(resource)[:5] for resource in resources]}

    def _delivered(self, work: str, others: list[list[str]], namespace: str) -> Object:
        """Tell whether the work has objects besides `others`, in the namespace if one is given."""
        spoke, parts = self._call.cluster.spoke, {part.name for part in self._bundles.get(work, ())}
        records = (record for record in list_records(spoke) if record.work_name in parts) if parts else ()
        present = (key for record in records for key, one in record.objects.items() if one.uid and not holds_data(key))
        own = (key for key in present if [key.group, key.name] not in others)
        return {"has_objects": any(namespace in ("", key.namespace) for key in own)}

    def _release(self, namespace: str, release: str, storage_namespace: str) -> Object:
        found, refusal = search_release(self._call.cluster.spoke, namespace, release, storage_namespace)
        return {"release": found and asdict(found), "refusal": refusal}

    def _marked(self, kinds: list[tuple[list[str | bool], str, list[str]]]) -> Object:
        """Return those of the named objects that carry Helm's marks and belong to no work."""
        spoke = self._call.cluster.spoke

        def read(kind: tuple[list[str | bool], str, list[str]]) -> list[Object]:
            path = Resource(*kind[0]).path(kind[1])  # type: ignore[arg-type]
            try:
                found = spoke.list(path, label_selector="app.kubernetes.io/managed-by=Helm")
            except ApiError as error:
                if error.code not in (403, 404):  # the pass reports those
                    raise
                return []
            return [
                one
                for one in found
                if one["metadata"]["name"] in kind[2] and marked_release(one) and not record_owners(one)
            ]

        return {"objects": [one for found in parallel_map(read, kinds) for one in found]}

    def _lookup(self, resource: list[str | bool], namespace: str, name: str) -> Object:
        spoke, path = self._call.cluster.spoke, Resource(*resource).path(namespace, name)  # type: ignore[arg-type]
        try:
            return {"found": spoke.get(path) if name else spoke.list(path)}
        except ApiError as error:
            return {"found": None} if error.code == 404 else {"refusal": str(error)}


def _described(parts: list[Work]) -> Object:
    first = parts[0]
    is_whole = not missing_parts(parts) and all(
        part.renders == first.renders and not part.lacks_values for part in parts
    )
    return {
        "manifests": marked([one for part in parts for one in part.manifests if not is_placeholder(one)], {}),
        "renders": list(map(asdict, first.renders)),
        "revision": revision_of(parts),
        "depends_on": first.depends_on,
        "digest": joint_digest([part.digest for part in parts]),
        "is_intact": is_whole and all(part.digest for part in parts) and not first.asks_for(PROMOTED),
        "is_applied": level_reached(parts) >= Level.APPLIED,
    }
