"""Find the PersistentVolumeClaim whose data a Secret may unlock, so that the Secret is not pruned while it stays."""

from __future__ import annotations

from collections.abc import Iterator

from ..._kube.errors import ApiError
from ..._kube.resources import Object, Resource
from ..._manifest.identity import ObjectKey, dig, identify, is_terminating
from ..model.survey import Survey
from ..rules.claims import CLAIMS, WORKLOADS, has_claims, names_used, pod_spec, uses_claim
from ..rules.pruning import Fate, Holder, PruneGuards
from .objects import LiveObjects

CLAIM_RESOURCE = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim", namespaced=True)


class Claims:
    """Check whether a Secret that could be pruned is needed by a PersistentVolumeClaim that stays."""

    def __init__(self, survey: Survey, live: LiveObjects, guards: PruneGuards) -> None:
        self._survey, self._live, self._guards = survey, live, guards
        self._listed: dict[str, list[Object]] = {}

    def why_needed(self, holder: Holder, secret: ObjectKey) -> str:
        """Name a claim that stays, of a workload that reads this Secret. Return "" if there is none."""
        workloads = [one for one in self._workloads(holder, secret.namespace) if has_claims(one)]
        readers = [one for one in workloads if secret.name in names_used(one, "Secret")]
        leaving = {
            key.name
            for key in holder.uids
            if key[:3] == (*CLAIMS, secret.namespace) and key not in self._survey.claims and self._live.get(key)
        }
        if not (readers or leaving):
            return ""
        try:
            claims = self._claims_in(secret.namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            return f"{identify(readers[0])} reads it beside a claim, and claims may not be listed" if readers else ""
        for claim in claims:
            name = claim["metadata"]["name"]
            # Once its workload is gone, nothing tells which of the work's Secrets belongs to the data.
            is_unexplained = (
                name in leaving
                and dig(claim, "status", "phase") == "Bound"
                and not any(uses_claim(one, name) for one in workloads)
            )
            if (is_unexplained or any(uses_claim(one, name) for one in readers)) and self._stays(holder, claim):
                return f"PersistentVolumeClaim {secret.namespace}/{name} stays, and its data may need it"
        return ""

    def _workloads(self, holder: Holder, namespace: str) -> Iterator[Object]:
        """Yield the workloads that any work lists, deleted works included, and those that works have just dropped."""
        for work in self._survey.all_works.values():
            yield from (one for one in work.manifests if pod_spec(one) and identify(one).namespace == namespace)
        for record in {holder.record, *self._survey.records.values()}:
            for key in record.objects:
                is_dropped = key[:2] in WORKLOADS and key.namespace == namespace and key not in self._survey.claims
                if is_dropped and (workload := self._live.whole(key)):
                    resource = self._live.resource(key)
                    yield {**workload, "apiVersion": resource.api_version, "kind": resource.kind}

    def _claims_in(self, namespace: str) -> list[Object]:
        if namespace not in self._listed:
            self._listed[namespace] = self._live.spoke.list(CLAIM_RESOURCE.path(namespace))
        return self._listed[namespace]

    def _stays(self, holder: Holder, claim: Object) -> bool:
        metadata = claim["metadata"]
        # A StatefulSet owns its claims if its retention policy deletes them with it.
        owners = (one["name"] for one in metadata.get("ownerReferences") or () if one["kind"] == "StatefulSet")
        keys = [
            ObjectKey(*CLAIMS, metadata["namespace"], metadata["name"]),
            *(ObjectKey("apps", "statefulsets", metadata["namespace"], name) for name in owners),
        ]
        return not (is_terminating(claim) or any(self._goes(holder, key) for key in keys))

    def _goes(self, holder: Holder, key: ObjectKey) -> bool:
        if (obj := self._live.get(key)) is None:
            return False
        works, kind = self._survey.all_works, self._live.resource(key).kind
        others = (Holder(record, works[name], works[name].deleting) for name, record in self._survey.records.items())
        return any(
            self._guards.decide(one, key, kind, obj, one.uids[key]).fate in (Fate.DELETE, Fate.AWAIT)
            for one in (holder, *others)
            if key in one.uids
        )
