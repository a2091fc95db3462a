"""Find the workloads whose replicas a HorizontalPodAutoscaler sets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..._kube.client import Client
from ..._kube.errors import ApiError
from ..._kube.resources import Object, Resource
from ..._manifest.identity import ObjectKey, text_at
from ..model.entry import Entry
from ..model.record import Record, record_owners
from ..rules.fields import replicas_set_by_controller

AUTOSCALERS = Resource("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler", namespaced=True)
_PLURAL = (AUTOSCALERS.group, AUTOSCALERS.plural)


def scale_target(autoscaler: Object) -> tuple[str, ...]:
    reference = (text_at(autoscaler, "spec", "scaleTargetRef", field) for field in ("kind", "name"))
    return (text_at(autoscaler, "metadata", "namespace"), *reference)


class Autoscalers:
    """Look up autoscalers as they will be after this sync: listed ones count already, pruned ones no longer."""

    def __init__(self, spoke: Client, claims: Mapping[ObjectKey, Sequence[Entry]], records: Iterable[Record]) -> None:
        self._spoke = spoke
        self._listed = {
            key: entry.manifest
            for key, entries in claims.items()
            for entry in entries
            if key[:2] == _PLURAL and entry.is_writable
        }
        self._targets = set(map(scale_target, self._listed.values()))
        self._leaving = {key for record in records for key in record.objects if key[:2] == _PLURAL} - claims.keys()
        self._live: dict[str, set[tuple[str, ...]] | None] = {}

    def target(self, entry: Entry, obj: Object) -> bool:
        namespace = entry.key.namespace
        workload = (namespace, entry.identity.kind, entry.key.name)
        if not namespace or workload in self._targets:
            return bool(namespace)
        if namespace not in self._live:
            self._live[namespace] = self._live_targets(namespace)
        live = self._live[namespace]
        return replicas_set_by_controller(obj) if live is None else workload in live

    def _live_targets(self, namespace: str) -> set[tuple[str, ...]] | None:
        try:
            autoscalers = self._spoke.list(AUTOSCALERS.path(namespace))
        except ApiError:
            return None
        keyed = ((ObjectKey(*_PLURAL, namespace, one["metadata"]["name"]), one) for one in autoscalers)
        return {
            scale_target(one)
            for key, one in keyed
            if key not in self._listed and not (key in self._leaving and record_owners(one))
        }
