"""Deliver a chart in the two ways that are compared. `deliver` and `remove` raise `Failure`."""

import json
import os
import subprocess

import yaml

from support.ansible import PROGRAMS, run_playbook

_SECONDS = 90


class Failure(Exception):
    """Helm or our playbook has failed."""


class Helm:
    """Deliver and remove a chart with Helm itself."""

    def __init__(self, program, cluster, home):
        self._program, self._home, self.cluster = program, home, cluster

    def deliver(self, version):
        files = [f"--values={path}" for path in (*version.values_files, "-")]
        arguments = ["upgrade", "--install", version.name, version.chart, "--create-namespace", *files]
        self._run(*arguments, *self._target(version), stdin=json.dumps(version.values))

    def repeat(self, version):
        """Do nothing, as Helm's callers do when nothing changed: Helm would rerun hooks and regenerate values."""
        return False

    def remove(self, version):
        self._run("uninstall", version.name, *self._target(version))

    def crds(self, version):
        """Return the names of the CRDs in crds/, subcharts included."""
        # Helm 3 puts no separator between two files.
        text = self._run("show", "crds", version.chart).replace("\napiVersion:", "\n---\napiVersion:")
        documents = yaml.load_all(text, yaml.CBaseLoader)
        return {one["metadata"]["name"] for one in documents if one and "metadata" in one}

    def _target(self, version):
        return f"--namespace={version.name}", f"--kubeconfig={self.cluster.kubeconfig}", f"--timeout={_SECONDS}s"

    def _run(self, *arguments, stdin=""):
        command, environment = [self._program, *arguments], {"HOME": str(self._home)}
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Failure(done.stderr[max(0, done.stderr.find("Error:")) :])
        return done.stdout


class Playbooks:
    """Deliver and remove a chart with our playbooks. `program` must be named helm."""

    def __init__(self, program, cluster, fleet):
        self.cluster = cluster
        self._inventory = fleet.inventory([cluster], hubspoke_wait_timeout=_SECONDS)
        self._path = os.pathsep.join(map(str, (program.parent, PROGRAMS, os.environ["PATH"])))

    def deliver(self, version):
        """Run deploy, and return whether it reported a change."""
        helm = {"chart_ref": version.chart, "values_files": version.values_files, "release_values": version.values}
        work = {"name": version.name, "namespace": version.name, "create_namespace": True, "helm": helm}
        return self._run("deploy", {"hubspoke_works": [work]})

    repeat = deliver

    def remove(self, version):
        self._run("undeploy", {})

    def _run(self, playbook, variables):
        run = run_playbook(
            f"hubspoke.k8s.{playbook}", inventory=self._inventory, extra_vars=variables, env={"PATH": self._path}
        )
        if run.rc:
            # The failed task prints its cause, and then Ansible its own error.
            before, _, after = run.output.partition("[ERROR]")
            raise Failure(before.rpartition("***\n")[2].strip() or after)
        return any(counts["changed"] for counts in run.recap.values())
