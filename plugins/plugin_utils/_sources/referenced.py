"""Read the objects that `substitute_from` and `values_from` name: as the works deliver them, or else on the spoke."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...module_utils._kube.errors import InputError
from ...module_utils._kube.resources import CONFIG_MAPS, SECRETS, Object
from ...module_utils._manifest.document import Document
from ...module_utils._manifest.identity import Identity, identify, text_at
from ...module_utils._manifest.secrets import content_of
from ...module_utils._model.schema import shape_faults
from ...module_utils._model.work import Work
from .edits.pipeline import Edits
from .helm.cluster import ClusterView
from .helm.request import ChartRequest
from .helm.values import Values
from .helm.values_from import with_references
from .reading import SourceContent
from .references import Reference

_RESOURCES = {one.kind: one for one in (CONFIG_MAPS, SECRETS)}


class Referenced:
    """Give the works of one cluster their variables and values, each within the rights of its executor."""

    def __init__(
        self, declared: Sequence[tuple[Object, SourceContent]], view: ClusterView | None, warn: Callable[[str], None]
    ) -> None:
        self._declared, self._view, self._warn = declared, view, warn
        self._substituted: dict[int, str] = {}  # by work spec, its faults; empty also while it is under way
        self._lacking: set[int] = set()

    def lacks_cluster(self, work_spec: Object) -> bool:
        """Tell whether a work is read for no cluster in particular, and names an object that only a spoke has."""
        return id(work_spec) in self._lacking

    def substitute(self, work_spec: Object, edits: Edits) -> None:
        """Read a work's `substitute_from`, and substitute in the manifests that it has so far."""
        if (substitution := edits.substitution) and edits.is_waiting and id(work_spec) not in self._substituted:
            self._substituted[id(work_spec)] = ""
            try:
                for reference, data in self._read(work_spec, edits.references):
                    substitution.add(reference, data)
                substitution.is_partial = self.lacks_cluster(work_spec)
                documents = substitution.applied([Document(*one) for one in work_spec["documents"]])
                work_spec["documents"][:] = [(one.origin, one.body) for one in documents]
                edits.is_waiting = False
            except InputError as error:
                self._substituted[id(work_spec)] = str(error)
        if faults := self._substituted.get(id(work_spec)):
            raise InputError(faults)

    def with_values(self, work_spec: Object, chart_request: ChartRequest) -> ChartRequest:
        if not chart_request.references:
            return chart_request
        own = with_references(chart_request.values.own, self._read(work_spec, chart_request.references))
        return replace(chart_request, values=Values(chart_request.values.files, own))

    def _read(self, reader: Object, references: Iterable[Reference]) -> Iterator[tuple[Reference, dict[str, str]]]:
        """Yield each object's data, unless it is optional and surely absent, or there is no cluster to ask."""
        for reference in references:
            identity = reference.identity
            try:
                manifest = self._manifest(reader, identity)
                if manifest is None and not reference.is_optional:
                    raise InputError(f"{identity} does not exist. Deliver or create it, or set `optional: true`")
                data = _data_of(manifest) if manifest else None
            except _NoClusterError:
                self._lacking.add(id(reader))
                self._warn(f"{reference.origin}: {identity} is not read without a cluster, so its values are missing.")
                continue
            except InputError as error:
                raise InputError(f"{reference.origin}: {str(error).removesuffix('.')}.") from None
            if data is not None:
                yield reference, data

    def _manifest(self, reader: Object, identity: Identity) -> Object | None:
        owner, manifest = self._delivered(identity)
        manifest = manifest or self._awaited(reader.get("depends_on", ()), identity)
        strategy = _strategy(owner, identity)
        if manifest is None or strategy == "ReadOnly":
            return self._live(reader, identity)
        if self._view and strategy == "CreateOnly":
            return self._live(reader, identity) or manifest
        if self._view and owner is not reader:
            self._require_right(reader, identity)
        return manifest

    def _delivered(self, identity: Identity) -> tuple[Object, Object | None]:
        """Return the work of this run that delivers an object, and the object's manifest."""
        for owner, content in self._declared:
            if owner["state"] == "absent" or not _document_of(owner, identity):
                continue
            with suppress(InputError):  # the owner reports its own faults
                self.substitute(owner, content.edits)
            if self._substituted.get(id(owner)):
                if self._view is None:
                    raise _NoClusterError
                raise InputError(f"{identity} is unknown, because work {owner.get('name', '')} has a fault. Fix that")
            if document := _document_of(owner, identity):
                if content.edits.substitution and content.edits.is_waiting:  # with the variables that it has so far
                    (document,) = content.edits.substitution.applied([document])
                return owner, document.body
        return {}, None

    def _awaited(self, names: Sequence[str], identity: Identity) -> Object | None:
        """Return an object from a work outside this run that the reader depends on, unless the spoke has newer."""
        declared = {one.get("name") for one, _ in self._declared}
        for name in names:
            if self._view and name not in declared:
                stored = self._view.work(name)
                found = next((one for one in stored.manifests if identify(one) == identity), None)
                if found and (self._view.spoke.has_agent or not stored.is_applied):
                    return found
        return None

    def _live(self, reader: Object, identity: Identity) -> Object | None:
        view = self._reachable(identity)
        self._require_right(reader, identity)
        found, refusal = view.read(_RESOURCES[identity.kind], identity.namespace, identity.name)
        if refusal:
            raise InputError(f"{identity} cannot be read on {view.cluster}: {refusal}. Grant that right, or try again")
        return found if isinstance(found, dict) else None

    def _reachable(self, identity: Identity) -> ClusterView:
        if self._view is None:
            raise _NoClusterError
        if obstacle := self._view.spoke.obstacle:
            remedy = "Deliver it in this work" if self._view.spoke.has_agent else "Let the run reach the spoke"
            raise InputError(f"{identity} cannot be read on {self._view.cluster}, because {obstacle}. {remedy}")
        return self._view

    def _require_right(self, reader: Object, identity: Identity) -> None:
        if not (executor := reader.get("executor")):
            return
        account = (text_at(executor, "subject", "serviceAccount", field) for field in ("namespace", "name"))
        if not all(account):
            raise InputError("the work's `executor` names no ServiceAccount. Give its namespace and name")
        key = identity.key(_RESOURCES[identity.kind].plural)
        if refusal := self._reachable(identity).executor_refusal(executor, key):
            raise InputError(f"the work's executor may not get {identity}: {refusal}. Grant that right")


class _NoClusterError(Exception):
    """Only a spoke has the object, and the works are read for no cluster in particular."""


def _document_of(work_spec: Object, identity: Identity) -> Document | None:
    names = [identity, *[identity._replace(namespace="")] * (identity.namespace == work_spec["namespace"])]
    return next((Document(*one) for one in work_spec["documents"] if identify(one[1]) in names), None)


def _strategy(work_spec: Object, identity: Identity) -> str:
    spec = {"manifestConfigs": work_spec.get("manifest_configs", [])}
    if any(shape_faults(spec)):  # compiling reports those
        return ""
    work = Work.unstored(spec)
    return work.strategy(identity.key(_RESOURCES[identity.kind].plural)).type


def _data_of(manifest: Object) -> dict[str, str]:
    identity = identify(manifest)
    maps = (manifest.get(field) or {} for field in ("data", "stringData"))
    if not all(isinstance(one, dict) and all(isinstance(text, str | None) for text in one.values()) for one in maps):
        raise InputError(f"the data of {identity} must be a map of strings. Put the values in quotes")
    if identity.kind != SECRETS.kind:
        return {key: text or "" for key, text in (manifest.get("data") or {}).items()}
    try:
        return {
            key: base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True).decode(
                errors="surrogateescape"
            )
            for key, text in content_of(manifest).items()
        }
    except ValueError:
        raise InputError(f"the `data` of {identity} is not base64. Encode it, or use `stringData`") from None
