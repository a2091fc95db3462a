"""Run one work on a fleet in three stages, for the tests of rollouts. ConfigMaps stand for its workloads."""

import json
import re

import yaml

from support.runs import Play
from support.site import CLUSTERS, Site, condition, path_of
from support.waiting import eventually

STAGES = [
    {"name": "canary", "clusters": "canary"},
    {"name": "eu", "clusters": "prod:&eu", "serial": 1},
    {"name": "rest"},
]
GROUPS = {"canary": ["cluster1"], "prod": ["cluster2", "cluster3", "cluster4"], "eu": ["cluster2", "cluster3"]}
DEAD = {"hubspoke_spoke": {"host": "https://127.0.0.1:1", "api_key": "any"}}
BROKEN = {"version": "broken"}
WHOLE_FLEET = {"hubspoke_rollback": True, "hubspoke_rollback_scope": "fleet"}


def soaking(seconds):
    return {"hubspoke_stages": [STAGES[0] | {"soak": seconds}, *STAGES[1:]]}


class Shop:
    """cluster1 is the canary, cluster2 and cluster3 are eu, and cluster4 is the rest."""

    def __init__(self, fleet, name, directory):
        self.fleet, self.directory = fleet, directory
        self.canary = Site(fleet.hub, fleet.spokes[0], name)

    def _works(self, variables):
        """Return the works app and other. A version that is a path names the file of app."""
        app, maker = variables["version"], self.canary
        source = {"manifests": [maker.config_map("app", version=app)]} if isinstance(app, str) else {"src": app}
        if app == BROKEN["version"]:
            source["manifests"].append(maker.deployment("web", "never"))
        other = [maker.config_map("other", version=variables.get("other", "1"))]
        common = {"namespace": maker.namespace, "create_namespace": True}
        return [{"name": "app", **source, **common}, {"name": "other", "manifests": other, **common}]

    def write(self, version):
        (path := self.directory / "app.yaml").write_text(yaml.safe_dump(self.canary.config_map("app", version=version)))
        return path

    def _hosts(self, version, hosts=None, sliced=None, **variables):
        found = {}
        for spoke in (one for one in self.fleet.spokes if one.name in (sliced or [one.name])):
            own = {"hubspoke_hub": self.fleet.hub.options, "hubspoke_spoke": spoke.options, "version": version}
            own |= {"hubspoke_stages": STAGES, **variables, **(hosts or {}).get(spoke.name, {})}
            timeout = 1 if own["version"] == BROKEN["version"] else 20
            found[spoke.name] = {"hubspoke_works": self._works(own), "hubspoke_wait_timeout": timeout, **own}
        return found

    def inventory(self, version, **variables):
        groups = {group: {"hosts": dict.fromkeys(members)} for group, members in GROUPS.items()}
        return {"spokes": {"hosts": self._hosts(version, **variables)}, **groups}

    def start(self, version="", operation="deploy", *, limit=None, check=False, **variables):
        hosts = self._hosts(version, **variables)
        groups = {group: [host for host in members if host in hosts] for group, members in GROUPS.items()}
        return Play(self.directory, hosts, groups=groups, limit=limit, check=check).start(operation)

    def run(self, *args, **options):
        return self.start(*args, **options)()

    def in_soak(self, version, seconds=60, **options):
        """Start a deploy, and return once the canary soaks."""
        running = self.start(version, **soaking(seconds), **options)
        eventually(lambda: self.status("cluster1").get("phase") == "soaking")
        return running

    def versions(self, name="app"):
        found = (spoke.get(path_of(self.canary.config_map(name))) for spoke in self.fleet.spokes)
        return " ".join(one["data"]["version"] if one else "-" for one in found)

    def status(self, cluster):
        found = condition(self.fleet.hub.get(f"{CLUSTERS}/{cluster}")["status"], "hubspoke.k8s/Rollout")
        return json.loads(found["message"])["projects"]["default"] if found else {}


def order_of(outcome):
    return re.findall(r"(?m)^(cluster\d): configured ConfigMap", outcome.output)
