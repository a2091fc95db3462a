"""Confine a team with the files in examples/rbac/team, and call modules as that team."""

from functools import partial

import urllib3

from support.ansible import ROOT
from support.site import RECORDS, Site, works_path
from support.waiting import eventually

POLICIES = "/apis/admissionregistration.k8s.io/v1"


def executor(namespace, name="deliverer"):
    return {"subject": {"type": "ServiceAccount", "serviceAccount": {"namespace": namespace, "name": name}}}


def release_team(name, hub, spokes):
    """Delete what would bear on other tests: the team's policies, its store's content and its quota."""
    for server, policies in ((hub, ("works", "clusters")), *((spoke, ("applied-works",)) for spoke in spokes)):
        for policy in policies:
            server.delete(f"{POLICIES}/validatingadmissionpolicybindings/hubspoke-{name}-{policy}")
            server.delete(f"{POLICIES}/validatingadmissionpolicies/hubspoke-{name}-{policy}")
        server.delete(f"/api/v1/namespaces/{name}/resourcequotas")
    hub.delete(f"/api/v1/namespaces/hubspoke-{name}/secrets")


class Team(Site):
    """A team's name is also that of its project, its account and its namespace."""

    def __init__(self, hub, spoke, name):
        super().__init__(hub, spoke, name)
        self.store, self.user = f"hubspoke-{name}", f"system:serviceaccount:hubspoke-access:{name}"
        for side, server in (("hub", hub), ("spoke", spoke)):
            text = (ROOT / f"examples/rbac/team/{side}.yaml").read_text()
            server.kubectl("apply", "--filename=-", stdin=text.replace("shop", name))
            token = server.kubectl("-n", "hubspoke-access", "create", "token", name).stdout.strip()
            self.connections[side] = {"host": server.url, "ca_cert": server.ca_file, "api_key": token}

    def await_policies(self):
        head = {"apiVersion": "work.open-cluster-management.io/v1", "metadata": {"name": "probe"}}
        work = {**head, "kind": "ManifestWork", "spec": {"workload": {"manifests": [self.config_map("probe")]}}}
        record = {**head, "kind": "AppliedManifestWork", "spec": {"hubHash": "a", "manifestWorkName": "probe"}}
        for server, path, probe in ((self.hub, works_path("cluster1"), work), (self.spoke, RECORDS, record)):
            ask = partial(self.refusal, server, "POST", f"{path}?dryRun=All", probe)
            eventually(lambda ask=ask: "may write only" in ask())

    def refusal(self, server, method, path, body=None):
        """Send a request with the team's token. Return why the server refuses it, or "" if it does not."""
        token = self.connections["hub" if server is self.hub else "spoke"]["api_key"]
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": content_type}
        with urllib3.PoolManager(ca_certs=server.ca_file) as pool:
            answer = pool.request(method, server.url + path, json=body, headers=headers)
        return answer.json()["message"] if answer.status >= 400 else ""

    def ship(self, manifests, work=None, **options):
        works = {self.namespace: {"manifests": manifests, "executor": executor(self.namespace), **(work or {})}}
        return self.deploy(works, project=self.namespace, **{"store_namespace": self.store, **options})

    def roll_back(self, **options):
        return super().roll_back(project=self.namespace, **options)

    def on_hub(self, module, **options):
        return super().on_hub(module, project=self.namespace, **options)
