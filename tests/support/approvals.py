"""Plan and deliver through the fleet runner, with an approval between the two."""

import json
from contextlib import ExitStack, contextmanager

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.files import write_file
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.formats import PLAN
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.outcomes import of_hosts
from support.runs import Play, Task
from support.site import Site, call, ok, reset


class _Planning(Play):
    def _run(self, operation):
        outcome = super()._run(operation)
        write_file(PLAN, self.directory / "plan.json", of_hosts(Task.play_id, self.limit))
        return outcome


class Pipeline:
    """`works` maps each name to its manifests or options, as for `Site.deploy`."""

    def __init__(self, fleet, name, directory, clusters=2):
        reset(fleet.hub, fleet.spokes[:clusters])
        self.hub, self.directory, self.file = fleet.hub, directory, str(directory / "plan.json")
        self.sites = [Site(fleet.hub, spoke, name, spoke.name) for spoke in fleet.spokes[:clusters]]
        self.environ = {}
        for site in self.sites:
            site.spoke.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def preload(self, works):
        ok(call("hub", hub=self.hub.options))
        for site in self.sites:
            ok(site.deploy(works))

    def _hosts(self, works, variables):
        entries = [
            {"name": name, "namespace": self.sites[0].namespace}
            | (one if isinstance(one, dict) else {"manifests": one})
            for name, one in works.items()
        ]
        common = {"hubspoke_works": entries, "hubspoke_prune_works": True, "hubspoke_wait_timeout": 20}
        given = {f"hubspoke_{name}": value for name, value in variables.items()}
        return {
            one.cluster: common | {f"hubspoke_{side}": one.connections[side] for side in ("hub", "spoke")} | given
            for one in self.sites
        }

    def plan(self, works, operation="deploy", limit=None, **variables):
        hosts = self._hosts(works, variables | {"plan": self.file})
        _Planning(self.directory, hosts, self.environ, limit=limit, check=True).start(operation)()
        return json.loads((self.directory / "plan.json").read_text())

    def run(self, works, approved, operation="deploy", limit=None, **variables):
        hosts = self._hosts(works, variables | {"approved": approved})
        return Play(self.directory, hosts, self.environ, limit=limit).start(operation)()

    @contextmanager
    def real_writes(self):
        """Collect the requests that write to any server and are no dry runs, once the block ends."""
        found = []
        with ExitStack() as stack:
            servers = (self.hub, *(site.spoke for site in self.sites))
            recordings = [stack.enter_context(server.recording()) for server in servers]
            yield found
        found += [w.uri for one in recordings for w in one.writes if "dryRun" not in w.uri and "review" not in w.uri]

    def refusal(self, *args, **options):
        """Return why a run is refused, having checked that it wrote nothing."""
        with self.real_writes() as writes:
            outcome = self.run(*args, **options)
        assert (outcome.failed, writes) == (list(outcome.results), [])
        return outcome.output
