"""Render `hubspoke_works_from` for one host of an inventory, by the path that the playbook `render` takes."""

import json
import os

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import identify
from ansible_collections.hubspoke.k8s.plugins.module_utils._publish.offline import compile_offline
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.controller import TaskController
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.works import list_works
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.kinds import cluster_job
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Snapshot
from support.runs import Play, Task, begin_run

URL = "https://git.example.com/fleet.git"


def application(name, destination=None, **source):
    """Return an Application that prunes, for the directory of its own name."""
    spec = {
        "source": {"repoURL": URL, "path": name, **source},
        "destination": destination or {"name": "in-cluster", "namespace": "shop"},
        "syncPolicy": {
            "automated": {"prune": True},
            "syncOptions": ["CreateNamespace=true"] * ("namespace" in (destination or {})),
        },
    }
    metadata = {"name": name, "namespace": "argocd"}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}


def documents(*objects):
    """Return the text of a file with these objects."""
    return "".join(f"---\n{json.dumps(one)}\n" for one in objects)


def tools_environ():
    tools = binaries.provide(os.environ.get("HUBSPOKE_TEST_VERSION", binaries.DEFAULT_VERSION), binaries.TOOLS)
    return {"PATH": f"{tools['helm'].parent}{os.pathsep}{os.environ['PATH']}"}


class Translation:
    """Hold what one host gets. `hosts` has the variables of each host, and `variables` those of all."""

    def __init__(self, directory, entries, *, host="cluster1", hosts=None, groups=None, environ=None, **variables):
        hosts = {
            name: {"hubspoke_works_from": entries, **variables, **own} for name, own in (hosts or {host: {}}).items()
        }
        begin_run(directory)
        task = Task(Play(directory, hosts, tools_environ() | (environ or {}), groups), host)
        only = variables.get("hubspoke_only")
        options = {"cluster": host, "only": only, "repositories": variables.get("hubspoke_repositories")}
        job = task.job(task, "work_validate", options)
        job.works = list_works(task, "hubspoke_works", only)
        made = cluster_job(job, TaskController(task), Snapshot())
        work_specs = made.work_specs()
        work_specs.render_charts(None)
        self._host, self._prepared = host, work_specs.prepared("default", "keep")
        self.faults, self.warnings = ("\n".join(self._prepared[key]) for key in ("faults", "warnings"))
        self.options = {one.name: one.derived for one in made.works.entries if one.derived}

    @property
    def objects(self):
        """Return the compiled manifests by work, and then by `KIND NAMESPACE/NAME`. It raises any fault."""
        works = compile_offline(self._prepared, self._host).present
        return {work.name: {str(identify(one)): one for one in work.manifests} for work in works}
