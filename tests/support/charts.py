"""Small charts of our own, delivered as a task of `deploy` does it, or by real helm."""

import json
import os
import shutil
import subprocess

import yaml

from support import helms
from support.runs import Play

KEPT_PASSWORD = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata:
  name: login
  annotations:
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
"""


def unplaced(manifest):
    return {**manifest, "metadata": {key: one for key, one in manifest["metadata"].items() if key != "namespace"}}


def as_hook(manifest, events, policy=None, weight=None):
    notes = {"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy, "helm.sh/hook-weight": weight}
    return {**manifest, "metadata": {**manifest["metadata"], "annotations": {k: v for k, v in notes.items() if v}}}


def write_chart(directory, *templates, crds=()):
    """A template is text, or a manifest whose strings may hold template actions."""
    shutil.rmtree(directory, ignore_errors=True)
    for folder, contents in (("templates", templates), ("crds", crds)):
        (directory / folder).mkdir(parents=True)
        for number, content in enumerate(contents):
            text = content if isinstance(content, str) else yaml.safe_dump(unplaced(content), width=10_000)
            (directory / folder / f"{number}.yaml").write_text(text)
    (directory / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": directory.name, "version": "1.0.0"}))
    return str(directory)


class Controller:
    """Each call is a run of its own. It is also the `Context` of its sources."""

    def __init__(self, site, directory, monkeypatch, major=4):
        self.site, self.directory = site, directory
        self._program, self._log = helms.directory(major) / "helm", directory / "helm.log"
        wrapper = directory / "bin" / "helm"
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#!/bin/sh\necho "$1" >> "{self._log}"\nexec "{self._program}" "$@"\n')
        wrapper.chmod(0o755)
        self.environ = {"HOME": str(directory), "PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}

    def chart(self, *templates, name="app", crds=()):
        return write_chart(self.directory / name, *templates, crds=crds)

    def _run(self, site, module, works, *, check=False, diff=False, _run=None, **options):
        self._log.write_text("")
        listed = [{"name": "app", "namespace": site.namespace, **work} for work in works]
        play = Play(self.directory, {site.cluster: {"hubspoke_works": listed}}, self.environ)
        return play.run_module(site.cluster, module, site.connections | options, check=check, diff=diff, run=_run)

    def status(self, *works, **options):
        return self._run(self.site, "work_status", works, compare_project="default", **options)

    def deploy(self, *works, site=None, module="work_deploy", **options):
        waiting = {"wait": "available", "wait_timeout": 30} if module == "work_deploy" else {}
        return self._run(site or self.site, module, works, **{"prune": True, **waiting, **options})

    @property
    def renders(self):
        """In the last run."""
        return self._log.read_text().split().count("template")

    def helm(self, *arguments, namespace=None, check=True):
        command = [self._program, *arguments, "--namespace", namespace or self.site.namespace]
        spoke = self.site.connections["spoke"]
        reach = {"KUBECONFIG": spoke.get("kubeconfig", os.devnull), "HELM_KUBEAPISERVER": spoke.get("host", "")}
        reach |= {"HELM_KUBETOKEN": spoke.get("api_key", ""), "HELM_KUBECAFILE": str(spoke.get("ca_cert", ""))}
        done = subprocess.run(
            command, env=self.environ | reach, capture_output=True, text=True, timeout=90, check=False
        )
        assert not (check and done.returncode), done.stderr
        return done
