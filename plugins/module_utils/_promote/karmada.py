"""Promote to a Karmada hub, as templates and policies with Karmada's own names and fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._hub.api import annotation
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import NAMESPACES, Object, Resource
from .._manifest.changes import Change, Code, Outcome, Report
from .._manifest.identity import dig, identify
from .clean import template
from .transaction import Transaction, was_created_by_us

GROUP = "policy.karmada.io"
MEMBERS = Resource("cluster.karmada.io", "v1alpha1", "clusters", "Cluster", namespaced=False)
_POLICIES = Resource(GROUP, "v1alpha1", "propagationpolicies", "PropagationPolicy", namespaced=True)
_CLUSTER_POLICIES = Resource(
    GROUP, "v1alpha1", "clusterpropagationpolicies", "ClusterPropagationPolicy", namespaced=False
)
_CONFLICT_RESOLUTION = "work.karmada.io/conflict-resolution"


def is_karmada(discovery: Discovery) -> bool:
    return discovery.by_plural(GROUP, _POLICIES.plural) is not None


def policy_name(namespace: str, name: str, kind: str) -> str:
    """Name a policy as Karmada does, with 32-bit FNV-1a. `kind` is Go's form, as in "apps/v1, Kind=Deployment"."""
    value = 2166136261
    for byte in (namespace + kind).encode():
        value = (value ^ byte) * 16777619 % 2**32
    suffix = str(value).translate(str.maketrans("0123456789", "456789bcdf"))
    return f"{name.replace(':', '.')}-{suffix}".lower()


@dataclass(frozen=True)
class Karmada:
    """Promote one member cluster's objects to a Karmada hub, or release them again."""

    hub: Client
    discovery: Discovery
    cluster: str
    report: Report
    check: bool
    chosen_policy_name: str

    def promote(self, objects: Sequence[Object], dependencies: Sequence[Object] | None, *, with_policy: bool) -> None:
        templates = [_overwriting(obj) for obj in (*(dependencies or ()), *objects)]
        policies = self._policies(objects, propagates=dependencies is not None) if with_policy else []
        self.report.values["artifacts"] = templates + policies
        homes = dict.fromkeys(filter(None, (identify(obj).namespace for obj in templates)))
        namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in homes]
        # Policies come last: until there is one, Karmada does nothing to the member, whatever is undone.
        plan = [
            (obj, self._plan(obj, is_template=obj in templates[len(dependencies or ()) :]))
            for obj in namespaces + templates + policies
        ]
        self.report.changes += [change for _, change in plan]
        if self.check:
            return
        with Transaction(self.hub, self.report) as transaction:
            for obj, change in plan:
                if change.is_write:
                    transaction.create(self._resource(obj), obj, change.subject)

    def release(self, templates: Sequence[Object]) -> None:
        """Delete promoted templates and then their policies, which until then preserve the member's copies."""
        ours = [obj for obj in templates if was_created_by_us(obj) and obj["kind"] != "Namespace"]
        policies = {identify(obj): self._claiming_policy(obj) for obj in ours}
        for identity, policy in policies.items():
            if policy and not dig(policy, "spec", "preserveResourcesOnDeletion"):
                raise HubspokeError(
                    f"Releasing {identity} would delete it from {self.cluster}, because {identify(policy)} lacks "
                    "preserveResourcesOnDeletion. Set that first. Nothing was written."
                )
        released = [_selector(obj) for obj in ours]
        spent = {
            identify(policy): policy
            for policy in policies.values()
            if policy and was_created_by_us(policy) and all(one in released for one in _selectors(policy))
        }
        for obj in (*ours, *spent.values()):
            _, _, namespace, name = identify(obj)
            if not self.check:
                self.hub.delete(self._resource(obj).path(namespace, name), uid=obj["metadata"]["uid"])
            self.report.changes.append(self._change(obj, Outcome.DELETED, "released; it keeps running"))
        self.report.changes += [
            self._change(obj, Outcome.KEPT, "not promoted by us") for obj in templates if obj not in ours
        ]

    def _resource(self, obj: Object) -> Resource:
        resource = self.discovery.by_kind(obj["apiVersion"], obj["kind"])
        if resource is None:
            raise HubspokeError(
                f"The hub does not serve {obj['kind']} in {obj['apiVersion']}. Install its CRD there first."
            )
        return resource

    def _change(self, obj: Object, outcome: Outcome, reason: str) -> Change:
        return Change.of(self._resource(obj), *identify(obj)[2:], outcome, reason)

    def _plan(self, obj: Object, *, is_template: bool) -> Change:
        resource, identity = self._resource(obj), identify(obj)
        found = self.hub.get(resource.path(identity.namespace, identity.name))
        if found is None:
            try:
                self.hub.create(resource.path(identity.namespace), obj, dry_run=True)
            except ApiError as error:
                if error.code != 404:  # its namespace is yet to come
                    raise HubspokeError(f"The hub would refuse {identity}: {error}. Nothing was written.") from None
            return replace(self._change(obj, Outcome.CREATED, "promoted"), code=Code.PROMOTED).showing(None, obj)
        if resource.group == GROUP:
            if any(one not in _selectors(found) for one in _selectors(obj)):
                raise HubspokeError(f"{identity} exists and selects other objects. Choose another `policy_name`.")
            if self.cluster not in (dig(found, "spec", "placement", "clusterAffinity", "clusterNames") or ()):
                self.report.warn(f"{identity} exists and does not name {self.cluster}. It is left as it is.")
        elif is_template:
            self.report.warn(f"{identity} is already on the hub. It is left as it is.")
        return self._change(obj, Outcome.UNCHANGED if resource == NAMESPACES else Outcome.KEPT, "already on the hub")

    def _policy_place(self, obj: Object) -> tuple[str, str]:
        group, kind, namespace, name = identify(obj)
        version = obj["apiVersion"].rpartition("/")[2]
        return namespace, self.chosen_policy_name or policy_name(namespace, name, f"{group}/{version}, Kind={kind}")

    def _policies(self, objects: Sequence[Object], *, propagates: bool) -> list[Object]:
        selectors: dict[tuple[str, str], list[Object]] = {}
        for obj in objects:
            selectors.setdefault(self._policy_place(obj), []).append(_selector(obj))
        return [
            {
                "apiVersion": _POLICIES.api_version,
                "kind": (_POLICIES if namespace else _CLUSTER_POLICIES).kind,
                "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
                "spec": {
                    "conflictResolution": "Overwrite",
                    "placement": {"clusterAffinity": {"clusterNames": [self.cluster]}},
                    "preserveResourcesOnDeletion": True,
                    **({"propagateDeps": True} if propagates else {}),
                    "resourceSelectors": chosen,
                },
            }
            for (namespace, name), chosen in selectors.items()
        ]

    def _claiming_policy(self, obj: Object) -> Object | None:
        namespace, name = self._policy_place(obj)
        if claimant := annotation(obj, "clusterpropagationpolicy.karmada.io/name"):
            namespace, name = "", claimant
        name = annotation(obj, "propagationpolicy.karmada.io/name") or name
        return self.hub.get((_POLICIES if namespace else _CLUSTER_POLICIES).path(namespace, name))


def _overwriting(live: Object) -> Object:
    obj = template(live)
    obj["metadata"].setdefault("annotations", {}).setdefault(_CONFLICT_RESOLUTION, "overwrite")
    return obj


def _selector(obj: Object) -> Object:
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"]}


def _selectors(policy: Object) -> list[Object]:
    """Return a policy's resource selectors without the namespace that Karmada's webhook fills in."""
    return [
        {key: one.get(key) for key in ("apiVersion", "kind", "name")} for one in policy["spec"]["resourceSelectors"]
    ]
