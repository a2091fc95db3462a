"""Everything that one round of a pass reads before it writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

from .._hub.api import RECORDS, require_known_format
from .._hub.binding import Binding
from .._hub.cluster import Cluster
from .._hub.install import list_if_served
from .._kube.discovery import Discovery
from .._kube.parallel import in_background
from .._kube.resources import CRDS, Object
from .._manifest.identity import ObjectKey, defined_resources, group_kind, identify, text_at
from .._watcher.schema import WATCHER_CRD, WATCHERS
from .agents import STATIC_KINDS
from .autoscalers import Autoscalers
from .entry import Entry, entries_of, fail_rivals
from .live import LiveObjects
from .publish import list_works, versions_of
from .record import Record, owner_uids, record_owners
from .work import DELETE_DATA, Work, key_of


class Survey:
    def __init__(
        self, cluster: Cluster, binding: Binding, works: Mapping[str, Work], only: Collection[str] | None
    ) -> None:
        self.cluster = cluster
        self.binding = binding
        self.all_works = works
        self._is_partial = only is not None
        self.works = [work for work in works.values() if only is None or work.name in only]
        for work in self.works:
            require_known_format(work.body)
        self.discovery = Discovery(cluster.spoke)
        in_background(self.discovery.resources)  # while the records are listed
        self.live = LiveObjects(cluster.spoke, self.discovery)
        self.stored_records = [Record(body) for body in list_if_served(cluster.spoke, RECORDS.path())]
        self.records = self._records_by_work()

        # Works outside this pass count too: what they list is never pruned, nor overwritten with other content.
        staying = [work for work in works.values() if not work.deleting]
        self.coming = defined_resources(
            manifest for work in self.works if not work.deleting for manifest in work.manifests
        )
        self.provided: set[ObjectKey] = set()  # CRDs that the pass itself installs
        if (WATCHERS.api_version, WATCHERS.kind) not in self.coming and any(map(_lists_a_watcher, self.works)):
            self.provide_watchers()
        self.entries = {work.name: list(entries_of(work, self.discovery, self.coming)) for work in staying}
        self.claims: dict[ObjectKey, list[Entry]] = defaultdict(list)
        for entries in self.entries.values():
            for entry in entries:
                self.claims[entry.key].append(entry)
        fail_rivals(entry for entries in self.entries.values() for entry in entries)
        self.active = [work for work in self.works if not (work.deleting or work.complete)]
        self._active_names = {work.name for work in self.active}
        self.autoscalers = Autoscalers(cluster.spoke, self.claims, self.records.values())

    def provide_watchers(self) -> None:
        if self.discovery.by_plural(WATCHERS.group, WATCHERS.plural) is None:
            self.coming |= defined_resources([WATCHER_CRD])
            self.provided.add(identify(WATCHER_CRD).key(CRDS.plural))

    def _records_by_work(self) -> dict[str, Record]:
        ours = {
            record.work_name: record
            for record in self.stored_records
            if text_at(record.body, "spec", "hubHash") == self.binding.hub_hash
        }
        return {
            work.name: ours.get(work.name) or Record.planned(work, self.binding)
            for work in self.works
            if work.name in ours or not work.deleting
        }

    @cached_property
    def strays(self) -> list[Record]:
        """Records of ours whose work has vanished, or that an earlier hub left."""
        return [
            record
            for record in self.stored_records
            if not self._is_partial
            and text_at(record.body, "spec", "agentID") == self.binding.agent_id
            and (
                text_at(record.body, "spec", "hubHash") != self.binding.hub_hash
                or record.work_name not in self.all_works
            )
        ]

    def look(self, *, observe: bool) -> None:
        """Read the objects that the works list, record or report on."""
        versions: dict[ObjectKey, str] = {}
        for work in self.works:
            for entry in self.entries.get(work.name, ()):
                if entry.resource:
                    versions.setdefault(entry.key, entry.resource.version)
        for record in self.records.values():
            for key, recorded in record.objects.items():
                versions.setdefault(key, recorded.version)
        for work in self.works:
            for meta in (status["resourceMeta"] for status in work.manifest_statuses):
                is_addressable = meta.get("resource") and meta.get("name") and key_of(meta) not in self.claims
                if observe and is_addressable and "/" not in meta["name"]:
                    versions.setdefault(key_of(meta), meta["version"])
        whole = {key for key in versions if key[:2] == ("batch", "jobs")}
        if observe:
            whole.update(filter(self.tells_health, versions))
            whole.update(
                entry.key for work in self.works for entry in self.entries.get(work.name, ()) if entry.has_rules
            )
        self.live.load(versions, whole)
        for work in self.active:
            for entry in self.entries[work.name]:
                if entry.is_writable and (doubt := self.live.why_unknown(entry.key)) and not self.is_coming(entry):
                    entry.fault = doubt

    def tells_health(self, key: ObjectKey) -> bool:
        """Whether there is more to an object's health than its metadata."""
        resource = self.discovery.by_plural(key.group, key.plural)
        is_custom = "." in key.group and not key.group.endswith(".k8s.io")
        return resource is not None and resource.kind not in STATIC_KINDS and (resource.has_status or is_custom)

    def is_coming(self, entry: Entry) -> bool:
        """Whether the entry's kind is not served yet, but defined by a CRD in this pass."""
        return self.discovery.by_kind(entry.served.api_version, entry.served.kind) is None

    def is_current(self) -> bool:
        records = [Record(body) for body in list_if_served(self.cluster.spoke, RECORDS.path(), metadata_only=True)]
        return self._state(self.all_works, self.stored_records) == self._state(
            list_works(self.cluster, metadata_only=True), records
        )

    @staticmethod
    def _state(works: Mapping[str, Work], records: list[Record]) -> object:
        return versions_of(works), {record.name: record.version for record in records}

    def wanted_owners(self, key: ObjectKey, obj: Object | None) -> list[Object]:
        """The records that should own an object. One answer for all works, so that sharing it needs one write."""
        current = record_owners(obj)
        deciding = [entry for entry in self.claims.get(key, ()) if entry.is_writable and self.is_active(entry.work)]
        decided = {self.records[entry.work.name].uid for entry in deciding}
        owners = [owner for owner in current if owner["uid"] not in decided]
        for entry in deciding:
            record = self.records[entry.work.name]
            is_owner = record.uid in owner_uids(current)
            may_adopt = not entry.waiting and not (obj and _is_borrowed_namespace(entry))
            if not entry.work.orphans(key) and (is_owner or may_adopt):
                owners.append(record.reference)
        return sorted(owners, key=lambda owner: owner["name"])

    def changes_owner(self, entry: Entry, obj: Object) -> bool:
        uid = self.records[entry.work.name].uid
        return (uid in owner_uids(record_owners(obj))) != (uid in owner_uids(self.wanted_owners(entry.key, obj)))

    def is_active(self, work: Work) -> bool:
        return work.name in self._active_names


def _is_borrowed_namespace(entry: Entry) -> bool:
    """`create_namespace` asks that a namespace exist. One that was there before is not ours to delete."""
    return (
        entry.key[:2] == ("", "namespaces") and entry.strategy.type == "CreateOnly" and entry.work.asks_for(DELETE_DATA)
    )


def _lists_a_watcher(work: Work) -> bool:
    return not work.deleting and any(group_kind(one) == (WATCHERS.group, WATCHERS.kind) for one in work.manifests)
