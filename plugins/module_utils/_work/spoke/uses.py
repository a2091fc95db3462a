"""Ask the spoke whether an object that could be pruned is still in use."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._kube.errors import ApiError
from ..._kube.parallel import parallel_map
from ..._kube.resources import PODS, Object
from ..._manifest.identity import ObjectKey, describe, dig, is_terminating
from ..model.entry import Entry
from ..model.survey import Survey
from ..rules.uses import has_old_pods, old_user, refers_to
from .objects import LiveObjects


class Uses:
    """Find the old pods and the custom resources that still need an object."""

    def __init__(self, survey: Survey, live: LiveObjects) -> None:
        self._entries = [entry for entries in survey.entries.values() for entry in entries if "spec" in entry.manifest]
        self.survey, self._live = survey, live
        self._pods: dict[str, list[Object] | None] = {}
        self._before: dict[ObjectKey, Object | None] = {}

    def note_before(self, changing: Iterable[Entry], dropped: Iterable[ObjectKey]) -> None:
        """Read workloads before they change, to know what their old pods refer to if pods cannot be listed."""
        namespaces = {key.namespace for key in dropped if not key.group}
        keys = [one.key for one in changing if one.key.group == "apps" and one.key.namespace in namespaces]
        self._before = dict(zip(keys, parallel_map(self._live.whole, keys), strict=True))

    def rollout_needing(self, key: ObjectKey, kind: str) -> Entry | None:
        near = [entry for entry in self._entries if entry.key.namespace == key.namespace]
        if not near:
            return None
        if key.namespace not in self._pods:
            try:
                self._pods[key.namespace] = self._live.spoke.list(PODS.path(key.namespace))
            except ApiError:
                self._pods[key.namespace] = None
        if (pods := self._pods[key.namespace]) is not None:
            return old_user(kind, key.name, pods, near)
        return next((one for one in near if one.key.group == "apps" and self._may_need(one, kind, key.name)), None)

    def _may_need(self, workload: Entry, kind: str, name: str) -> bool:
        is_changed = workload.key in self._before
        obj = self._before[workload.key] if is_changed else self._live.whole(workload.key)
        return obj is not None and (has_old_pods(obj) or (is_changed and refers_to(obj, kind, name)))

    def foreign_instance(self, definition: ObjectKey, going: Collection[str]) -> str:
        """Name a custom resource that this CRD's deletion would delete, and that is not in `going` or owned by one."""
        plural, _, group = definition.name.partition(".")
        resource = self._live.discovery.by_plural(group, plural)
        for instance in self._live.spoke.list(resource.path(), metadata_only=True) if resource else ():
            metadata = instance["metadata"]
            uids = [metadata["uid"], *(owner["uid"] for owner in dig(metadata, "ownerReferences") or ())]
            if resource and not (is_terminating(instance) or any(uid in going for uid in uids)):
                return describe(resource.kind, metadata.get("namespace", ""), metadata["name"])
        return ""
