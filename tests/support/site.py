"""Drive a hub and one spoke through the modules' jobs in this process, which is much quicker than a playbook."""

import base64
import gzip
import importlib
import json
import os
from typing import get_type_hints

from ansible_collections.hubspoke.k8s.plugins.module_utils import _options
from ansible_collections.hubspoke.k8s.plugins.module_utils._call import Call, perform
from ansible_collections.hubspoke.k8s.plugins.module_utils._codec import decode, encode
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.prepared import Prepared
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.release import Run
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated

WORK_API = "/apis/work.open-cluster-management.io/v1"
RECORDS = f"{WORK_API}/appliedmanifestworks"
CLUSTERS = "/apis/cluster.open-cluster-management.io/v1/managedclusters"
CLAIM = "/api/v1/namespaces/kube-system/configmaps/hubspoke-claim"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
WORK_POLICY = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/manifestworks.hubspoke.k8s"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/cluster1/leases/hubspoke"
_IRREGULAR = {
    "NetworkPolicy": "networkpolicies",
    "Ingress": "ingresses",
    "StorageClass": "storageclasses",
    "PriorityClass": "priorityclasses",
}
_registrations = {}  # by hub and spoke: the objects that registering wrote


def works_path(cluster, name=""):
    return f"{WORK_API}/namespaces/{cluster}/manifestworks" + (f"/{name}" if name else "")


def path_of(manifest):
    version, kind, metadata = manifest["apiVersion"], manifest["kind"], manifest["metadata"]
    namespace = f"/namespaces/{metadata['namespace']}" if metadata.get("namespace") else ""
    plural = _IRREGULAR.get(kind, kind.lower() + "s")
    return f"/{'apis' if '/' in version else 'api'}/{version}{namespace}/{plural}/{metadata['name']}"


def condition(holder, kind):
    return next((one for one in (holder or {}).get("conditions", []) if one["type"] == kind), None)


def outcomes(result):
    """Return each object's outcome. After a sync, only the works' objects count."""
    shown = (one for one in result["objects"] if one["work"] or "checked" not in result)
    return {f"{one['kind']}/{one['name']}": one["outcome"] for one in shown}


def facts_of(result, fact):
    return {work["name"]: work.get(fact) for work in result["works"]}


def run_of(name, **info):
    """Return the option that makes calls the tasks of one run."""
    return {"_run": Run(**{"id": name, "by": "tester", "version": "v1", **info})}


def in_wave(number, manifest):
    manifest["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": str(number)}
    return manifest


def ok(result):
    assert not result.get("failed"), result["msg"]
    return result


def failure(result):
    assert result.get("failed"), result
    return result["msg"]


def call(module, *, check=False, diff=False, query=None, **options):
    """Run a module's job, or a query, whose answer is then in the result. `_NAME` is a field of `Prepared`.

    Whatever goes in or comes out takes the form in which it would travel to a bastion.
    """
    code = importlib.import_module(f"ansible_collections.hubspoke.k8s.plugins.modules.{module}")
    prepared = Prepared(**{name[1:]: options.pop(name) for name in list(options) if name.startswith("_")})
    params, answers = json.loads(json.dumps(validated(code.ARGUMENT_SPEC, options))), {}

    def ask(one, _):
        answer = decode(type(query), encode(query)).run(one)
        answers["answer"] = decode(get_type_hints(query.run)["return"], encode(answer))

    made = Call(params, check, diff, {"PATH": os.environ["PATH"]}, print, decode(Prepared, encode(prepared)))
    return perform(ask if query else code.run, made) | answers


def force_delete(server, path):
    if found := server.get(path):
        _delete_listed(server, path, found)


def _delete_listed(server, path, listed):
    if listed["metadata"].get("finalizers"):
        server.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")
    server.delete(path)


def _delete_records(server):
    for record in server.items(RECORDS):
        _delete_listed(server, f"{RECORDS}/{record['metadata']['name']}", record)


def release_spoke(server):
    """Delete a server's AppliedManifestWorks and its binding to a hub."""
    _delete_records(server)
    server.delete(CLAIM)


def _empty_hub(hub, keeping=""):
    """Delete all works with their history, and the registration of every cluster but the one to keep."""
    for work in hub.items(f"{WORK_API}/manifestworks"):
        _delete_listed(hub, works_path(work["metadata"]["namespace"], work["metadata"]["name"]), work)
    for cluster in hub.items(CLUSTERS):
        if (name := cluster["metadata"]["name"]) != keeping:
            hub.delete(f"{CLUSTERS}/{name}")
        hub.delete(f"/apis/coordination.k8s.io/v1/namespaces/{name}/leases")
        hub.delete(f"/api/v1/namespaces/{name}/secrets")


def reset(hub, spokes):
    """Delete all registrations, works and AppliedManifestWorks, so that a test starts from an empty hub."""
    _empty_hub(hub)
    for server in {hub, *spokes}:
        release_spoke(server)


class Site:
    """Call modules on one cluster, and build and read its objects."""

    def __init__(self, hub, spoke, namespace, cluster="cluster1"):
        self.hub, self.spoke, self.namespace, self.cluster = hub, spoke, namespace, cluster
        self.connections = {"hub": hub.options, "spoke": spoke.options, "cluster": cluster}

    def set_up(self):
        """Leave only this spoke registered, with no works, and create the test's namespace.

        Registering takes a sixth of a short test's requests, so an earlier registration stays if it is untouched.
        """
        if _registrations.get((self.hub, self.spoke)) == self._registration():
            _empty_hub(self.hub, keeping=self.cluster)
            _delete_records(self.spoke)
            if self.hub is not self.spoke:
                release_spoke(self.hub)
        else:
            reset(self.hub, [self.spoke])
            ok(call("hub", hub=self.hub.options))
            ok(self.call("managed_cluster"))
            _registrations[self.hub, self.spoke] = self._registration()
        self.spoke.create("/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        return self

    def _registration(self):
        on_hub = (f"{CLUSTERS}/{self.cluster}", f"/api/v1/namespaces/{self.cluster}", WORK_POLICY)
        return [*map(self.hub.get, on_hub), self.spoke.get(CLAIM)]

    def call(self, module, **options):
        return call(module, **{**self.connections, **options})

    def desired_state(self, works, *, prune=True, project="default"):
        """Build a desired state. `works` maps each name to its manifests (a list or YAML), or to a work's options."""
        work_specs = []
        for name, work in works.items():
            options = dict(work) if isinstance(work, dict) else {"manifests": work}
            manifests = options.pop("manifests", [])
            if isinstance(manifests, str):
                manifests = [document.body for document in read_documents(manifests, name)]
            settings = validated(_options.WORK, {"name": name, "namespace": self.namespace, **options})
            documents = [(f"{name}.yaml, document {n}", one) for n, one in enumerate(manifests, start=1)]
            work_specs.append({**{k: v for k, v in settings.items() if v is not None}, "documents": documents})
        unlisted = "prune" if prune else "warn"
        return {
            "declarations": work_specs,
            "faults": [],
            "project": project,
            "unlisted": unlisted,
        }

    def publish(self, works, *, prune=True, project="default", **options):
        return self.call(
            "work_publish",
            _desired_state=self.desired_state(works, prune=prune, project=project),
            project=project,
            **options,
        )

    def apply(self, **options):
        return self.call("work_apply", **{"wait": "none", **options})

    def deploy(self, works, *, prune=True, project="default", **options):
        """Run the deploy playbook's job."""
        desired_state = self.desired_state(works, prune=prune, project=project)
        return self.call(
            "work_deploy",
            _desired_state=desired_state,
            project=project,
            **{"wait": "available", "wait_timeout": 20, **options},
        )

    def undeploy(self, project="default", **options):
        """Run the undeploy playbook's job."""
        removal = {**self.desired_state({}, project=project), "unlisted": "remove"}
        removal |= {"only": options.get("only"), "orphans": options.get("orphan", False)}
        return self.call(
            "work_deploy",
            _desired_state=removal,
            project=project,
            **{"wait": "available", "wait_timeout": 20, **options},
        )

    def on_hub(self, module, **options):
        return call(module, hub=self.connections["hub"], cluster=self.cluster, **options)

    def pause(self, *works, **options):
        return self.on_hub("work_pause", only=works or None, **{"reason": "a hotfix", **run_of("pause"), **options})

    def resume(self, *works, **options):
        return self.on_hub("work_pause", only=works or None, state="absent", **options)

    def history(self, **options):
        return ok(self.on_hub("work_history", **options))["releases"]

    def roll_back(self, **options):
        return self.call("work_rollback", **{"wait": "available", "wait_timeout": 20, **options})

    def releases(self, project="default"):
        """Return the releases as the hub stores them, oldest first."""
        selector = f"labelSelector=hubspoke.k8s/releases,hubspoke.k8s/project%3D{project}"
        secrets = self.hub.items(f"/api/v1/namespaces/{self.cluster}/secrets?{selector}")
        packed = (base64.b64decode(secret["data"]["releases.json.gz"]) for secret in secrets)
        return [release for one in packed for release in json.loads(gzip.decompress(one))["releases"]]

    def plan_and_deploy(self, works, **options):
        """Deploy, having checked that the plan writes nothing and foretells the run."""
        with self.hub.recording() as hub, self.spoke.recording() as spoke:
            plan = self.deploy(works, check=True, diff=True, **options)
        assert [one for one in hub.writes + spoke.writes if "dryRun" not in one.uri] == []
        run = self.deploy(works, diff=True, **options)
        assert (outcomes(plan), plan.get("failed")) == (outcomes(run), run.get("failed")), (
            plan.get("msg"),
            run.get("msg"),
        )
        return run

    def assert_settled(self, works):
        with self.hub.recording() as hub, self.spoke.recording() as spoke:
            result = ok(self.deploy(works))
        assert not result["changed"], result
        assert [write for write in hub.writes + spoke.writes if "/status" not in write.uri] == []

    def put_work(self, name, manifests, labels=None, **spec):
        """Write a work as kubectl would, without our modules."""
        body = {
            "apiVersion": "work.open-cluster-management.io/v1",
            "kind": "ManifestWork",
            "metadata": {"name": name, "labels": labels or {}},
            "spec": {"workload": {"manifests": manifests}, **spec},
        }
        path = works_path(self.cluster, name) + "?fieldManager=kubectl&force=true"
        code, answer = self.hub.request("PATCH", path, body, "application/apply-patch+yaml")
        assert code < 300, answer

    def delete_work(self, name):
        self.hub.delete(works_path(self.cluster, name))

    def values(self):
        """List the hub's Secrets that hold the works' externalized values."""
        return self.hub.items(f"/api/v1/namespaces/{self.cluster}/secrets?fieldSelector=type%3Dhubspoke.k8s/values")

    def work(self, name):
        return self.hub.get(works_path(self.cluster, name))

    def status(self, name, kind, manifest=None):
        """Return a condition of the work, or of its manifest at that position."""
        status = self.work(name).get("status", {})
        return condition(status if manifest is None else status["resourceStatus"]["manifests"][manifest], kind)

    def record(self, name):
        return next((one for one in self.spoke.items(RECORDS) if one["spec"]["manifestWorkName"] == name), None)

    def recorded(self, name):
        return sorted(one["name"] for one in self.record(name).get("status", {}).get("appliedResources", []))

    def live(self, manifest):
        return self.spoke.get(path_of(manifest))

    def uid(self, manifest):
        return self.live(manifest)["metadata"]["uid"]

    def owners(self, manifest):
        return sorted(
            one["name"].partition("-")[2] for one in self.live(manifest)["metadata"].get("ownerReferences", [])
        )

    def edit(self, manifest, patch, manager="kubectl-edit", subresource=""):
        return self.spoke.patch(path_of(manifest) + subresource, patch, manager)

    def make(self, manifest, manager="someone"):
        return self.spoke.create(path_of(manifest).rpartition("/")[0] + f"?fieldManager={manager}", manifest)

    def manifest(self, api_version, kind, name, **fields):
        return {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": name, "namespace": self.namespace},
            **fields,
        }

    def config_map(self, name, **data):
        return self.manifest("v1", "ConfigMap", name, data=data or {"key": "value"})

    def secret(self, name, **values):
        return self.manifest("v1", "Secret", name, stringData=values)

    def service(self, name, **spec):
        return self.manifest("v1", "Service", name, spec={"ports": [{"port": 80}], "selector": {"app": name}, **spec})

    def pod_template(self, name, image="web:1", **spec):
        containers = [{"name": "main", "image": f"registry.example.com/{image}"}]
        return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **spec}}

    def deployment(self, name, image="web:1", kind="Deployment", **spec):
        fields = {"selector": {"matchLabels": {"app": name}}, "template": self.pod_template(name, image), **spec}
        return self.manifest("apps/v1", kind, name, spec=fields)

    def job(self, name, image="migrate:1", **spec):
        template = self.pod_template(name, image, restartPolicy="Never")
        return self.manifest("batch/v1", "Job", name, spec={"template": template, **spec})

    def crd(self, versions=("v1",), scope="Namespaced"):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        served = [
            {
                "name": one,
                "served": True,
                "storage": one == versions[0],
                "schema": schema,
                "subresources": {"status": {}},
            }
            for one in versions
        ]
        group = f"{self.namespace}.example.com"
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"widgets.{group}"},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": served,
            },
        }

    def widget(self, name, version="v1", **spec):
        return self.manifest(f"{self.namespace}.example.com/{version}", "Widget", name, spec=spec or {"size": 1})
