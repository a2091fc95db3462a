"""Run jobs and the fleet runner as a task does, in a stand-in for Ansible's worker whose variables are no templates."""

import io
import json
import multiprocessing
import os
import uuid
from contextlib import redirect_stdout
from dataclasses import dataclass
from unittest import mock

from ansible_collections.hubspoke.k8s.plugins.module_utils._options import names_in
from ansible_collections.hubspoke.k8s.plugins.plugin_utils import _run_store
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import fleet
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.controller import TaskController
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.works import list_works
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._fleet import main as runner
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._fleet import run as _  # noqa: F401  no fork loads it again
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs import rpc
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.kinds import cluster_job, run_job
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._jobs.model import Job
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Snapshot


def begin_run(parent):
    _run_store.attach(_run_store.Access(str(parent / f"run-{uuid.uuid4().hex[:8]}"), os.urandom(32)))


def _fork_runner():
    """Start the runner without a new Python, which would take longer to load than most runs take."""

    def serve():
        os.setsid()
        runner.serve(server, playbook)

    playbook = os.getpid()
    with rpc.Server() as server:
        rpc.fork(serve)
        return server.address


@dataclass
class Outcome:
    """Carry each host's result and the run's output."""

    results: dict
    output: str

    @property
    def failed(self):
        return [host for host, result in self.results.items() if result.get("failed")]

    @property
    def changed(self):
        return [host for host, result in self.results.items() if result["changed"]]

    @property
    def phases(self):
        return [result["rollout"]["phase"] for result in self.results.values()]


class Task:
    """Stand in for both a task and its action."""

    no_log = diff = run_once = is_in_serial_play = False
    survives_failure = is_in_lockstep = True
    id, play_id, throttle, loader = "task", "play", 0, None

    def __init__(self, play, host):
        self.play, self.host, self.paths, self.task = play, host, UserPaths([str(play.directory)]), self
        self.batch, self.hosts_without_limit, self.check_mode = play.limit, list(play.hosts), play.check
        self.extra_variables = {}
        self.variables = {
            **play.hosts[host],
            "group_names": [group for group, members in play.groups.items() if host in members],
            "groups": {"all": list(play.hosts), **play.groups},
            "ansible_forks": 5,
            "ansible_play_hosts_all": play.limit,
        }

    def job(self, task, module, options):
        play = self.play
        return Job(module, task.host, options, play.check, False, play.environ, self.paths, str(play.directory))

    def value(self, variable):
        return self.variables.get(variable)

    def default_connections(self, module, names):
        return {}

    def for_host(self, host):
        return Task(self.play, host)

    def templated(self, value, what):
        return value

    def is_empty_default(self, variable):
        return False

    def unparsed_inventory(self):
        return []


class Play:
    """Stand in for one run of ansible-playbook. `hosts` has each host's variables."""

    def __init__(self, directory, hosts, environ=None, groups=None, limit=None, check=False):
        self.directory, self.environ, self.groups = directory, environ or {}, groups or {}
        self.hosts = json.loads(json.dumps(hosts, default=os.fspath))
        self.limit, self.check = list(limit or hosts), check

    def start(self, operation):
        """Begin the fleet runner's two tasks in a process of their own. Return a function that waits for the end."""
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=lambda: theirs.send(self._run(operation)), daemon=True)
        process.start()
        theirs.close()

        def outcome():
            try:
                assert ours.poll(120), "the run did not end"
                found = ours.recv()
            finally:
                process.kill()
                process.join()
            print(found.output)  # pytest shows it when the test fails
            assert not [one["exception"] for one in found.results.values() if "exception" in one]
            return found

        return outcome

    def _run(self, operation):
        begin_run(self.directory)
        tasks = [Task(self, host) for host in self.limit]
        started = mock.patch.object(fleet, "start_runner", return_value=_fork_runner())
        with redirect_stdout(io.StringIO()) as output, started:
            for task in tasks:
                fleet.prepare(task, operation)
            results = {task.host: fleet.run(task, operation) for task in tasks}
        return Outcome(results, output.getvalue())

    def run_module(self, host, module, options, *, check=False, diff=False, run=None):
        begin_run(self.directory)
        task = Task(self, host)
        job = Job(module, host, options, check, diff, self.environ, task.paths, str(self.directory))
        if options.get("state") != "absent":
            job.works = list_works(task, "hubspoke_works", names_in(options.get("only")))
        if run is None:
            return run_job(job, TaskController(task))
        made = cluster_job(job, TaskController(task), Snapshot())
        made.prepared.run = run
        return made.run()


def run_fleet(operation, inventory, directory, *, check=False, environ=None, **extra_variables):
    """Run an operation on an inventory as `Fleet.inventory` builds it, and return the outcome."""
    common = inventory.get("all", {}).get("vars", {})
    hosts = {host: common | own | extra_variables for host, own in inventory["spokes"]["hosts"].items()}
    return Play(directory, hosts, environ, check=check).start(operation)()
