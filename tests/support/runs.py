"""Run jobs and the fleet runner as a task does, in a stand-in for Ansible's worker whose variables are no templates."""

import os
import uuid

from ansible_collections.hubspoke.k8s.plugins.module_utils._options import names_in
from ansible_collections.hubspoke.k8s.plugins.plugin_utils import _run_store
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.controller import TaskController
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.works import list_works
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.kinds import cluster_job, run_job
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.model import Job
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Snapshot


def begin_run(parent):
    _run_store.attach(_run_store.Access(str(parent / f"run-{uuid.uuid4().hex[:8]}"), os.urandom(32)))


class Task:
    no_log, survives_failure = False, True

    def __init__(self, play, host):
        self.play, self.host, self.paths = play, host, UserPaths([str(play.directory)])
        names = [group for group, members in play.groups.items() if host in members]
        self.variables = {**play.hosts[host], "group_names": names, "groups": {"all": list(play.hosts), **play.groups}}

    def for_host(self, host):
        return Task(self.play, host)

    def templated(self, value, what):
        return value

    def is_empty_default(self, variable):
        return False

    def unparsed_inventory(self):
        return []


class Play:
    """One run of ansible-playbook. `hosts` has each host's variables."""

    def __init__(self, directory, hosts, environ=None, groups=None):
        self.directory, self.hosts, self.environ, self.groups = directory, hosts, environ or {}, groups or {}
        begin_run(directory)

    def run_module(self, host, module, options, *, check=False, diff=False, run=None):
        task = Task(self, host)
        job = Job(module, host, options, check, diff, self.environ, task.paths, str(self.directory))
        if options.get("state") != "absent":
            job.works = list_works(task, "hubspoke_works", names_in(options.get("only")))
        if run is None:
            return run_job(job, TaskController(task))
        made = cluster_job(job, TaskController(task), Snapshot())
        made.prepared.run = run
        return made.run()
