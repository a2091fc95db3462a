"""Provide the charts of the row `helm`, and the tools that deliver them."""

from __future__ import annotations

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from os import environ, pathsep
from pathlib import Path

from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents

from . import workload
from .arena import Arena, Fleet
from .tools import Job, play_kubernetes_core, play_works
from .workload import Object

_COUNT = 5
# These need a pod, and none runs here.
_UNSERVED = {"APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
_UNSERVED_HOOKS = {"Job", "Pod"}
_PASSWORD_AND_HOOK = """\
{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $live }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  version: {{ .Chart.Version | quote }}
"""


def generate(directory: Path) -> list[Path]:
    """Write the default charts. Each has 21 objects, one of them a password that it keeps, and a hook."""
    charts = [directory / f"shop{number}" for number in range(_COUNT)]
    for chart in charts:
        (chart / "templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": chart.name, "version": "1.0.0"}))
        (chart / "values.yaml").write_text("tag: '1.0'\n")
        (chart / "templates" / "password.yaml").write_text(_PASSWORD_AND_HOOK)
        objects = [*workload.config_maps(2, chart.name), *workload.services(6, f"{chart.name}-service")]
        for container in (each for one in objects for each in workload.containers(one)):
            container["image"] = container["image"].replace(":1.0", ":{{.Values.tag}}")
        for number, one in enumerate(objects):
            workload.write([one], chart / "templates" / f"{number}.yaml")
    return charts


def read(directory: Path) -> list[Path]:
    found = [path for path in directory.resolve().iterdir() if path.suffix == ".tgz" or (path / "Chart.yaml").is_file()]
    if len(found) != _COUNT:
        raise SystemExit(f"{directory} holds {len(found)} charts. Give it {_COUNT}, as directories or archives.")
    return sorted(found)


class Charts:
    """Deliver a set of charts with each of the tools `upgrade`, `kubernetes_core` and `deploy`."""

    def __init__(self, arena: Arena, helm: Path, paths: list[Path]) -> None:
        self._arena, self._helm = arena, helm
        self._releases = {f"chart{number}": str(path) for number, path in enumerate(paths)}
        self._paths = paths
        # Our runs find this one first, and it notes each call.
        self._counter, self._calls = arena.home / "counting" / "helm", arena.home / "helm-calls"
        self._counter.parent.mkdir()
        self._calls.touch()
        log, program = shlex.quote(str(self._calls)), shlex.quote(str(helm))
        self._counter.write_text(f'#!/bin/sh\necho "$*" >>{log}\nexec {program} "$@"\n')
        self._counter.chmod(0o700)

    def job(self, fleet: Fleet) -> Job:
        namespace = self._arena.new_namespace(fleet)
        objects = [one for name in self._releases for one in self._objects(name, namespace)]
        return Job(self._arena, fleet, namespace, self._paths, objects)

    def release(self) -> str:
        return "helm " + self._arena.run([self._helm, "version", "--short"]).strip("v\n").partition("+")[0]

    def renders(self) -> int:
        """Count how often our runs have started `helm template`."""
        return sum("template" in line.split() for line in self._calls.read_text().splitlines())

    def deploy(self, job: Job) -> None:
        works = [
            {"name": name, "namespace": job.namespace, "helm": {"chart_ref": chart}}
            for name, chart in self._releases.items()
        ]
        play_works(job, works, "deploy", PATH=f"{self._counter.parent}{pathsep}{environ['PATH']}")

    def kubernetes_core(self, job: Job) -> None:
        variables = {"charts": self._releases, "target_namespace": job.namespace, "helm_program": str(self._helm)}
        play_kubernetes_core(job, "kubernetes_core_helm.yml", variables)

    def upgrade(self, job: Job) -> None:
        self._on_every_spoke(job, [["upgrade", "--install", *release] for release in self._releases.items()])

    def uninstall(self, job: Job) -> None:
        self._on_every_spoke(job, [["uninstall", *self._releases]])

    def _on_every_spoke(self, job: Job, commands: list[list[str]]) -> None:
        def serve(kubeconfig: Path) -> None:
            for command in commands:
                self._arena.run([self._helm, *command, f"--namespace={job.namespace}", f"--kubeconfig={kubeconfig}"])

        with ThreadPoolExecutor(self._arena.forks) as pool:
            list(pool.map(serve, job.fleet.kubeconfigs.values()))

    def _objects(self, name: str, namespace: str) -> list[Object]:
        """Return the objects of a chart that must exist after a delivery."""
        chart, objects = self._releases[name], []
        options = [f"--namespace={namespace}", "--include-crds", "--skip-tests"]
        text = self._arena.run([self._helm, "template", name, chart, *options])
        for one in (document.body for document in read_documents(text.encode(), chart)):
            hook = "helm.sh/hook" in (one["metadata"].get("annotations") or {})
            if one["kind"] in _UNSERVED or (hook and one["kind"] in _UNSERVED_HOOKS):
                raise SystemExit(f"The {one['kind']} of {chart} needs a pod, and none runs here. Choose another chart.")
            objects += [] if hook else [one]
        return objects
