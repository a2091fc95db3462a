"""Read the live state for a sync iteration, with one request per kind and namespace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._hub.binding import Binding
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.resources import Object, Resource
from ..._manifest.identity import ObjectKey, defined_resources, group_kind
from ..._watcher.schema import WATCHER_CRD, WATCHERS
from ..model.bundle import bundled, renamed_part, revision_of
from ..model.entry import Entry
from ..model.record import Record, Recorded, record_owners
from ..model.render import Render
from ..model.request import ClusterRequest, PassKind
from ..model.scope import Scope
from ..model.survey import Survey
from ..model.work import Work, key_of
from ..rules.chart_crds import borrowed_crds
from ..rules.drift import Drift, generation_mark, has_applied
from ..rules.jobs import JOBS, JobHistory
from ..rules.ownership import rivalries
from .autoscalers import Autoscalers
from .examining import Examiner, is_scripted
from .executor import forbidden
from .objects import LiveObjects
from .resolving import resolved


@dataclass(frozen=True)
class Surveyed:
    """This pairs the live state with the means to ask the spoke for what only few iterations need."""

    survey: Survey
    live: LiveObjects
    drift: Drift
    examiner: Examiner
    adds_watcher_crd: bool  # no work installs it, so the sync must


class Surveyor:
    """Resolve a cluster's works against its spoke, and read their objects."""

    def __init__(
        self,
        spoke: Client,
        discovery: Discovery,
        binding: Binding,
        stored_records: list[Record],
        request: ClusterRequest,
    ) -> None:
        self._request = request
        self._live = LiveObjects(spoke, discovery)
        self._binding = binding
        self._stored = stored_records
        self._by_work = {record.work_name: record for record in stored_records if record.hub_hash == binding.hub_hash}

    def survey(self, works: Mapping[str, Work], scope: Scope, kind: PassKind, *, watcher_crd: bool = False) -> Surveyed:
        covered = list(filter(scope.covers, works.values()))
        unreadable = {work.bundle: fault for work in covered if (fault := work.fault or self._record_fault(work))}
        served = [work for work in covered if work.bundle not in unreadable]
        adds_watcher_crd = self._lacks_watcher_crd(served, is_asked_for=watcher_crd)
        coming = defined_resources([*_manifests_of(served), *([WATCHER_CRD] if adds_watcher_crd else [])])
        ours = [record for record in self._stored if record.agent_id == self._binding.agent_id and not record.fault]
        former = [record for record in ours if record.hub_hash != self._binding.hub_hash]
        survey = Survey(
            works,
            served,
            {
                name: list(resolved(one, self._live.discovery, coming))
                for name, one in works.items()
                if not one.deleting
            },
            {
                work.name: self._record_of(work, works)
                for work in served
                if work.name in self._by_work or not work.deleting
            },
            self._stored,
            self._live.present,
            strays=[one for one in ours if scope.is_whole and one not in former and one.work_name not in works],
            former=former,
            unreadable=unreadable,
        )
        self._load(survey, observes=kind is not PassKind.APPLY)
        survey = _with_roles(survey, scope)
        faults = self._faults(survey)
        if kind is not PassKind.OBSERVE:
            faults |= forbidden(self._live.spoke, (entry for entry in survey.active_entries if entry not in faults))
        jobs = JobHistory(self._stored)
        autoscalers = Autoscalers(self._live.spoke, survey.claims, survey.records.values())
        drift = Drift(survey.records.values(), jobs, autoscalers.target, self._request.field_managers)
        return Surveyed(
            replace(survey, faults=faults),
            self._live,
            drift,
            Examiner(self._live, jobs, self._request),
            adds_watcher_crd,
        )

    def _lacks_watcher_crd(self, works: Sequence[Work], *, is_asked_for: bool) -> bool:
        manifests = _manifests_of(works)
        is_needed = is_asked_for or (
            any(group_kind(one) == (WATCHERS.group, WATCHERS.kind) for one in manifests)
            and (WATCHERS.api_version, WATCHERS.kind) not in defined_resources(manifests)
        )
        return is_needed and self._live.discovery.by_plural(WATCHERS.group, WATCHERS.plural) is None

    def _faults(self, survey: Survey) -> dict[Entry, str]:
        entries = [entry for listed in survey.entries.values() for entry in listed]
        faults = {entry: entry.fault for entry in entries if entry.fault} | rivalries(entries)
        for entry in survey.active_entries:
            if entry.is_writable and (doubt := self._live.why_unknown(entry.key)) and not self._live.is_coming(entry):
                faults.setdefault(entry, doubt)
        return faults

    def _record_fault(self, work: Work) -> str:
        return self._by_work[work.name].fault if work.name in self._by_work else ""

    def _record_of(self, work: Work, works: Mapping[str, Work]) -> Record:
        if work.name in self._by_work:
            return self._by_work[work.name]
        record = Record.planned(work, self._binding.hub_hash, self._binding.agent_id)
        for old in (one for one in works.values() if one.renamed_to == work.bundle):
            earlier = self._by_work.get(old.name)
            if earlier and not earlier.fault and renamed_part(old.name, old.bundle, work.bundle) == work.name:
                is_same = has_applied(earlier, old) and revision_of([old]) == revision_of([work])
                return record.succeeding(earlier, generation_mark(work) if is_same else earlier.memory.applied)
        return record

    def _load(self, survey: Survey, *, observes: bool) -> None:
        """Load the objects that the works list, track or report on."""
        entries = survey.entries_of(survey.works)
        versions: dict[ObjectKey, str] = {}
        for entry in entries:
            if entry.resource:
                versions.setdefault(entry.key, entry.resource.version)
        for record in (*survey.records.values(), *survey.former):
            for key, recorded in record.objects.items():
                versions.setdefault(key, recorded.version)
        for meta in (status["resourceMeta"] for work in survey.works for status in work.manifest_statuses):
            is_addressable = meta.get("resource") and meta.get("name") and key_of(meta) not in survey.claims
            if observes and is_addressable and "/" not in meta["name"]:
                versions.setdefault(key_of(meta), meta["version"])
        leftovers = list(self._leftovers(survey))
        versions = {key: resource.version for _, _, key, resource in leftovers} | versions
        whole = {key for key in versions if key[:2] in (JOBS, ("apps", "statefulsets"))}
        if observes:
            whole.update(filter(self._live.tells_health, versions))
            whole.update(entry.key for entry in entries if entry.has_rules)
            whole.update(key for key in versions if is_scripted(self._live, self._request.health_scripts, key))
        self._live.load(versions, whole)
        for record, render, key, resource in leftovers:
            if (obj := self._live.get(key)) and render.was_helms(obj) and not record_owners(obj):
                record.inherited[key] = Recorded(resource.version, obj["metadata"]["uid"])

    def _leftovers(self, survey: Survey) -> Iterator[tuple[Record, Render, ObjectKey, Resource]]:
        """Yield the objects of Helm releases that works have taken over, which no work lists."""
        for first, *_ in bundled(work for work in survey.works if work.renders).values():
            for render in first.renders if first.name in survey.records else ():
                for group, kind, namespace, name in render.leftovers:
                    served = (one for one in self._live.discovery.resources() if (one.group, one.kind) == (group, kind))
                    for resource in served:
                        key = ObjectKey(group, resource.plural, namespace if resource.namespaced else "", name)
                        if key not in survey.claims:
                            yield survey.records[first.name], render, key, resource


def _with_roles(survey: Survey, scope: Scope) -> Survey:
    """Flag the manifests whose object is also another's: a foreign CRD, a hook's twin, or a paused work's object."""
    changed = {entry: replace(entry, is_borrowed=True) for entry in borrowed_crds(survey)}
    for claims in survey.claims.values():
        if len(claims) > 1 and not all(entry.hook for entry in claims):
            ordinary = {entry.work.bundle for entry in claims if not entry.hook}
            twins = (one for one in claims if one.is_helm_hook or (one.hook and one.work.bundle in ordinary))
            changed |= {entry: replace(entry, has_twin=True) for entry in twins}
        paused = [entry for entry in claims if scope.pauses(*entry.work.names)] if len(claims) > 1 else []
        for entry in claims if paused else ():
            if entry.is_writable and entry.strategy.updates and entry not in changed:
                changed[entry] = replace(entry, paused_with=paused[0].work.bundle)
    if not changed:
        return survey
    return replace(
        survey, entries={name: [changed.get(one, one) for one in own] for name, own in survey.entries.items()}
    )


def _manifests_of(works: Sequence[Work]) -> list[Object]:
    return [manifest for work in works if not work.deleting for manifest in work.manifests]
