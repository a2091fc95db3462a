"""Find the objects to promote: one by name, those with some labels, or a whole namespace."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass

from .._hub.admission import MAX_WORK_NAME
from .._hub.api import is_ours, label
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError, InputError
from .._kube.parallel import parallel_map
from .._kube.resources import NAMESPACES, Object, Resource
from .._manifest.changes import Report
from .._manifest.identity import GENERATED, dig, identify, is_terminating, text_at
from .._manifest.validation import is_dns_subdomain
from .._spoke.helm_releases import search_release

_EPHEMERAL = ("events", "leases", "csistoragecapacities")


@dataclass(frozen=True)
class Selection:
    """A selection says which objects to promote: by name, labels, namespace or Helm release."""

    kind: str
    name: str
    namespace: str
    label_selector: str
    storage_namespace: str = ""

    def __post_init__(self) -> None:
        if self.name and (self.label_selector or not self.kind):
            raise InputError("`name` goes with `kind`, and not with `label_selector`.")
        if self.is_helm_release and not self.name:
            raise InputError("`kind: helm` needs the release's `name`. See `helm list`.")
        if self.storage_namespace and not self.is_helm_release:
            raise InputError("`storage_namespace` goes with `kind: helm`.")
        if not (self.name or self.label_selector or self.namespace):
            raise InputError("Say what to promote: `kind` and `name`, a `label_selector`, or a whole `namespace`.")

    @property
    def is_whole_namespace(self) -> bool:
        return not (self.kind or self.label_selector)

    @property
    def is_helm_release(self) -> bool:
        return self.kind.lower() == "helm"

    def work_name(self, discovery: Discovery) -> str:
        """Derive a work's name from the selection. It is the same for every spelling of the kind."""
        if self.is_helm_release:  # so that a work with its chart, which names the release after itself, takes over
            return self.name
        resource = resolve_kind(self.kind, discovery) if self.kind else None
        namespace = "" if resource and not resource.namespaced else self.namespace or "default"
        text = "-".join(filter(None, (resource.kind.lower() if resource else "namespace", namespace, self.name)))
        if is_dns_subdomain(text) and len(text) <= MAX_WORK_NAME and not self.label_selector:
            return text
        digest = hashlib.sha256(f"{text} {self.label_selector}".encode()).hexdigest()[:8]
        return f"{re.sub('[^a-z0-9]+', '-', text.lower())[:100].strip('-')}-{digest}"

    def find(self, server: Client, discovery: Discovery, report: Report) -> list[Object]:
        namespace = self.namespace or "default"
        if self.is_helm_release:
            return _objects_of_release(server, discovery, namespace, self.name, self.storage_namespace)
        if self.name:
            found = server.get(resolve_kind(self.kind, discovery).path(namespace, self.name))
            return [found] if found else []
        if self.kind:
            resources = [resolve_kind(self.kind, discovery)]
        else:
            resources = [one for one in discovery.resources() if one.namespaced and _is_declarable(one)]
            if stale := discovery.stale_groups():
                report.warn(
                    f"These APIs of {server.label} do not answer, so their objects are left out: {', '.join(stale)}."
                )
        listings = parallel_map(lambda resource: self._list(server, resource, namespace), resources)
        objects = {obj["metadata"]["uid"]: obj for listing in listings for obj in listing}.values()
        services = {
            obj["metadata"]["name"] for obj in objects if obj["kind"] == "Service" and obj["spec"].get("selector")
        }
        chosen = sorted((obj for obj in objects if not _is_generated(obj, services)), key=identify)
        if self.is_whole_namespace and (home := server.get(NAMESPACES.path(name=namespace))):
            chosen.insert(0, home)
        return chosen

    def _list(self, server: Client, resource: Resource, namespace: str) -> list[Object]:
        try:
            return server.list(resource.path(namespace), label_selector=self.label_selector)
        except ApiError as error:
            raise HubspokeError(
                f"Cannot list {resource.plural} on {server.label}: {error}. Nothing was written."
            ) from None


def _objects_of_release(
    server: Client, discovery: Discovery, namespace: str, release: str, storage_namespace: str
) -> list[Object]:
    """Read a Helm release's live objects, in the API version that is served now if the release's own is gone."""
    found, refusal = search_release(server, namespace, release, storage_namespace)
    if refusal:
        raise HubspokeError(
            f"Helm's records of release {namespace}/{release} were not found on {server.label}: {refusal}. "
            "Check `name` and `namespace`, set `storage_namespace`, or grant that right."
        )
    served = {(one.group, one.kind): one for one in discovery.resources()}
    paths = [
        (discovery.by_kind(manifest["apiVersion"], identity.kind) or served[identity[:2]]).path(*identity[2:])
        for manifest in (found.manifests if found else ())
        if (identity := identify(manifest))[:2] in served
    ]
    return list(filter(None, parallel_map(server.get, paths)))


def resolve_kind(spelling: str, discovery: Discovery) -> Resource:
    """Resolve TYPE, TYPE.GROUP or TYPE.VERSION.GROUP as kubectl does.

    TYPE is a plural, singular, short name or kind.
    """
    word, _, rest = spelling.lower().partition(".")
    named = [one for one in discovery.resources() if word in (one.plural, one.kind.lower(), *one.aliases)]
    version, _, group = rest.partition(".")
    for candidate in named if rest else ():
        if candidate.group == group and (exact := discovery.by_kind(f"{group}/{version}".lstrip("/"), candidate.kind)):
            return exact
    matching = [one for one in named if one.group == rest] or [one for one in named if one.group.startswith(rest)]
    if not matching:
        raise InputError(f'The server doesn\'t have a resource type "{spelling}". See `kubectl api-resources`.')
    return matching[0]


def _is_declarable(resource: Resource) -> bool:
    return {"list", "create"} <= set(resource.verbs) and resource.plural not in _EPHEMERAL


def _is_generated(obj: Object, services_with_selectors: set[str]) -> bool:
    group, kind, namespace, name = identify(obj)
    owners = dig(obj, "metadata", "ownerReferences") or ()
    account = text_at(obj, "metadata", "annotations", "kubernetes.io/service-account.name")
    return bool(
        any(owner["kind"] != "AppliedManifestWork" for owner in owners)
        or is_terminating(obj)
        or is_ours(obj)
        or (group, kind, name) in GENERATED
        or (namespace, name) == ("default", "kubernetes")
        or (
            kind == "Endpoints"
            and (name in services_with_selectors or label(obj, "endpoints.kubernetes.io/managed-by"))
        )
        or (
            kind == "Secret"
            and (obj.get("type") == "helm.sh/release.v1" or (account and name.startswith(f"{account}-token-")))
        )
    )


def other_manager(obj: Object) -> str:
    """Name the tool that will keep applying its own version of the object, or return ""."""
    marks = {**(dig(obj, "metadata", "labels") or {}), **(dig(obj, "metadata", "annotations") or {})}
    writers = " ".join(entry["manager"] for entry in dig(obj, "metadata", "managedFields") or ())
    if any(key.endswith("toolkit.fluxcd.io/name") for key in marks):
        return "Flux"
    if marks.keys() & {"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"} or "argocd" in writers:
        return "Argo CD"
    return "Helm" if "meta.helm.sh/release-name" in marks or marks.get("app.kubernetes.io/managed-by") == "Helm" else ""
