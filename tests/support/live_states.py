"""Build works, AppliedManifestWorks and objects as a sync would find them, for tests of the rules without a server."""

import json

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.resources import Resource
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import identify
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.applied_work import AppliedWork
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.live_state import LiveState
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.resource import ManagedResource
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.work import Work

_VERSIONS = {"Deployment": "apps/v1", "StatefulSet": "apps/v1", "Job": "batch/v1"}


def manifest(name, kind="ConfigMap", annotations=None, **fields):
    metadata = {"name": name, "annotations": annotations or {}} | ({} if kind == "Namespace" else {"namespace": "ns"})
    return {"apiVersion": _VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def key_of(one):
    return identify(one).key(one["kind"].lower() + "s")


def work(name, *manifests, notes=None, deleting=False, status=None, **spec):
    """Build a work. `notes` are its annotations, less their prefix."""
    annotations = {f"hubspoke.k8s/{key}": text for key, text in (notes or {}).items()}
    metadata = {"name": name, "namespace": "cluster1", "uid": name, "generation": 1, "annotations": annotations}
    metadata |= {"deletionTimestamp": "now"} if deleting else {}
    return Work({"metadata": metadata, "spec": {"workload": {"manifests": list(manifests)}, **spec}, "status": status})


def applied_work(name, *objects, **notes):
    annotations = {f"hubspoke.k8s/{key}": json.dumps(note) for key, note in notes.items()}
    applied = [
        dict(zip(("group", "resource", "namespace", "name"), key_of(one), strict=True))
        | {"version": "v1", "uid": one["metadata"]["uid"]}
        for one in objects
    ]
    metadata = {"name": f"hash-{name}", "uid": f"record-{name}", "resourceVersion": "1", "annotations": annotations}
    return AppliedWork(
        {"metadata": metadata, "spec": {"manifestWorkName": name}, "status": {"appliedResources": applied}}
    )


def live(one, *owners, **metadata):
    """Build the live object of a manifest, owned by the AppliedManifestWorks of these works."""
    references = [applied_work(name).reference for name in owners]
    return {
        **one,
        "metadata": {
            **one["metadata"],
            "uid": "uid-" + one["metadata"]["name"],
            "ownerReferences": references,
            **metadata,
        },
    }


def resources_of(owner):
    """Yield a work's managed resources. A version of "unknown" stands for one that the spoke does not serve."""
    for ordinal, one in enumerate(owner.manifests):
        identity, key = identify(one), key_of(one)
        if one["apiVersion"] == "unknown":
            yield ManagedResource(
                owner,
                ordinal,
                one,
                identity,
                None,
                key._replace(plural=""),
                owner.strategy(key),
                fault="unknown kind",
                has_unknown_kind=True,
            )
        else:
            resource = Resource(key.group, "v1", key.plural, identity.kind, namespaced=bool(key.namespace))
            yield ManagedResource(owner, ordinal, one, identity, resource, key, owner.strategy(key))


def live_state(works, objects=(), applied_works=(), *, outside=(), **more):
    """Build a live state. `outside` are works out of scope. A work without an AppliedManifestWork gets an empty one."""
    everything = [*works, *outside]
    stored = {one.name: applied_work(one.name) for one in everything} | {one.work_name: one for one in applied_works}
    resources = {one.name: list(resources_of(one)) for one in everything if not one.deleting}
    return LiveState(
        {one.name: one for one in everything},
        works,
        resources,
        {one.name: stored[one.name] for one in works},
        [*stored.values(), *more.get("former", ())],
        {key_of(one): one for one in objects},
        {resource: resource.fault for listed in resources.values() for resource in listed if resource.fault},
        **more,
    )
