"""The doctor, through the fleet runner, on real API servers."""

import os
import random
import re
from itertools import product

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._doctor.connections import TryConnections
from ansible_collections.hubspoke.k8s.plugins.module_utils._doctor.examine import Examine
from ansible_collections.hubspoke.k8s.plugins.module_utils._doctor.model import Prediction, Right
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Outcome
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.identity import Identity
from support.ansible import ROOT
from support.runs import Play
from support.site import LEASE, WORK_POLICY, Site, call, force_delete, ok, path_of
from support.waiting import eventually

RBAC = "/apis/rbac.authorization.k8s.io/v1"
DEAD = {"host": "https://127.0.0.1:1", "api_key": "not-a-real-token", "timeout": 1}
SEEDS = range(int(os.environ.get("HUBSPOKE_TEST_SEEDS", "3")))


def doctor(directory, hosts, **options):
    return Play(directory, hosts, check=True, **options).start("doctor")()


def host(site, works, **variables):
    connections = {"hubspoke_hub": site.connections["hub"], "hubspoke_spoke": site.connections["spoke"]}
    listed = [{"name": name, "namespace": site.namespace, **one} for name, one in works.items()]
    return {**connections, "hubspoke_works": listed, "hubspoke_prune_works": True, **variables}


def lines(outcome, level):
    return [line for line in outcome.output.splitlines() if line.startswith(level)]


class Account:
    """A ServiceAccount on hub and spoke, with copies of the example roles for this test alone."""

    def __init__(self, site, on_hub, on_spoke):
        self.site, self.roles = Site(site.hub, site.spoke, site.namespace), []
        for side, server, files in (("hub", site.hub, on_hub), ("spoke", site.spoke, on_spoke)):
            accounts = "/api/v1/namespaces/default/serviceaccounts"
            server.create(accounts, {"metadata": {"name": site.namespace}})
            token = server.create(f"{accounts}/{site.namespace}/token", {"spec": {"expirationSeconds": 30 * 86400}})
            self.site.connections[side] = {"host": server.url, "ca_cert": server.ca_file}
            self.site.connections[side]["api_key"] = token["status"]["token"]
            for file in files:
                text = re.sub(r"\bshop\b", site.namespace, (ROOT / f"examples/rbac/{file}.yaml").read_text())
                for role in (one for one in yaml.safe_load_all(text) if one["kind"].endswith("Role")):
                    self.grant(server, role)

    def grant(self, server, role):
        name = role["metadata"]["name"] = f"{self.site.namespace}-{len(self.roles)}"
        binding = {**role, "kind": f"{role['kind']}Binding", "roleRef": {"kind": role["kind"], "name": name}}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": self.site.namespace, "namespace": "default"}]
        del binding["rules"]
        for one in (role, binding):
            server.create(path_of(one).rpartition("/")[0], one)
        self.roles.append((server, role))

    def follow(self, outcome):
        """Add the rules that the doctor asks for."""
        for text in (one["text"] for result in outcome.results.values() for one in result["findings"]):
            if place := re.match(r"On the (hub|spoke), system\S+ lacks .* to a (?:Role in namespace (\S+))?", text):
                metadata = {"namespace": place[2]} if place[2] else {}
                role = {"apiVersion": RBAC[6:], "kind": "Role" if place[2] else "ClusterRole", "metadata": metadata}
                rules = yaml.safe_load(text.partition("\n")[2])
                self.grant(getattr(self.site, place[1]), role | {"rules": rules})


@pytest.fixture
def account(site):
    return Account(site, ["hub-deploy"], ["spoke-deploy", "spoke-workload"])


def release(site, number):
    web = {"manifests": [site.deployment("web", f"web:{number}"), site.secret("login", password=f"secret-{number}")]}
    web["manifests"] += [site.service("web"), site.config_map(f"settings-{number}")]
    return {"web": web, f"extra-{number}": {"manifests": [site.config_map(f"extra-{number}")]}}


def test_the_example_roles_pass_and_nothing_is_written(site, account, tmp_path):
    ok(account.site.deploy(release(site, 1)))
    with site.hub.recording() as hub, site.spoke.recording() as spoke:
        found = doctor(tmp_path, {"cluster1": host(account.site, release(site, 2))})
    assert (found.failed, found.changed) == ([], [])
    assert "0 errors, 0 warnings. A deploy can run." in found.output
    writes = [one for one in hub.writes + spoke.writes if one.user_agent == "hubspoke.k8s"]
    assert {one.verb for one in writes} >= {"create", "patch", "delete"}
    assert [one for one in writes if "dryRun=All" not in one.uri] == []
    assert account.site.connections["hub"]["api_key"] not in str(found)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_right_without_which_deploy_fails_is_named_first(site, account, tmp_path, seed):
    chance = random.Random(seed)
    if seed % 2:
        ok(site.deploy(release(site, 1)))
    rights = [
        (server, role, rule, verb) for server, role in account.roles for rule in role["rules"] for verb in rule["verbs"]
    ]
    is_in_turn = len(SEEDS) >= 2 * len(rights) > seed  # with enough seeds, each verb goes once, first run and upgrade
    server, role, rule, verb = rights[seed // 2] if is_in_turn else chance.choice(rights)
    removed = [verb] if is_in_turn or chance.random() < 0.7 else rule["verbs"]
    rule["verbs"] = [one for one in rule["verbs"] if one not in removed]
    server.patch(path_of(role), {"rules": [one for one in role["rules"] if one["verbs"]]})

    hosts = {"cluster1": host(account.site, release(site, 2), hubspoke_wait_timeout=3)}
    found = doctor(tmp_path, hosts)
    deploy_fails = account.site.deploy(release(site, 2), wait_timeout=3).get("failed") or call(
        "hub", hub=account.site.connections["hub"]
    ).get("failed")
    if deploy_fails:
        assert found.failed
        named = re.findall(r"resources: \[(.*?)\].*verbs: \[(.*)\]", found.results["cluster1"]["msg"])
        assert any(
            f'"{kind}"' in kinds and f'"{one}"' in verbs
            for (kinds, verbs), kind, one in product(named, rule["resources"], removed)
        )


def test_pruning_needs_a_right_to_a_kind_that_no_work_lists_any_more(site, account, tmp_path):
    ok(site.deploy({"web": [site.config_map("one"), site.job("once")]}))
    found = doctor(tmp_path, {"cluster1": host(account.site, {"web": {"manifests": [site.config_map("one")]}})})
    assert '["jobs"], verbs: ["delete", "get"]' in found.results["cluster1"]["msg"]


def test_the_rules_that_it_prints_are_enough_for_a_first_run(new_fleet, name, tmp_path):
    site = Site(new_fleet.hub, new_fleet.spokes[0], name)
    site.hub.request("POST", "/api/v1/namespaces", {"metadata": {"name": "cluster1"}})
    site.spoke.create("/api/v1/namespaces", {"metadata": {"name": name}})
    site.hub.delete(WORK_POLICY)
    account, rbac = Account(site, [], []), RBAC[6:]
    role = site.manifest(rbac, "Role", "reader", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])
    binding = site.manifest(rbac, "RoleBinding", "reader", subjects=[{"kind": "ServiceAccount", "name": "default"}])
    binding["roleRef"] = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"}
    hosts = {"cluster1": host(account.site, {"web": {"manifests": [role, binding, site.config_map("one")]}})}
    said = ""
    for _ in range(2):  # what a first run must write shows only once the account may read
        found = doctor(tmp_path, hosts)
        assert found.failed
        said += found.output
        account.follow(found)
    assert all(part in said for part in ('"escalate"', '"bind"', '["validatingadmissionpolicies"]'))
    assert doctor(tmp_path, hosts).failed == []
    assert Play(tmp_path, hosts).start("deploy")().failed == []


def test_an_executor_and_its_rights(site, account, tmp_path):
    subject = {"type": "ServiceAccount", "serviceAccount": {"namespace": site.namespace, "name": "installer"}}
    works = {"run": {"manifests": [site.config_map("one")], "executor": {"subject": subject}}}
    found = doctor(tmp_path, {"cluster1": host(account.site, works)})
    assert all(part in found.output for part in ('["execute-as"]', '["subjectaccessreviews"]'))
    account.follow(found)
    (error,) = lines(found := doctor(tmp_path, {"cluster1": host(account.site, works)}), "ERROR")
    assert f"the executor system:serviceaccount:{site.namespace}:installer lacks" in error
    assert '["configmaps"], verbs: ["create", "delete", "get", "patch", "update"]' in found.output


def test_one_problem_hides_no_other_and_a_shared_one_is_said_once(site, account, tmp_path):
    (tmp_path / "chart").mkdir()
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: chart, version: 1.0.0}")
    (git := tmp_path / "git").write_text("#!/bin/sh\n[ $1 = --version ] && echo git version 2.20.1")
    git.chmod(0o755)
    invalid = site.service("invalid")
    invalid["spec"]["type"] = "Nonsense"
    works = {
        "chart": {"helm": {"chart_ref": "./chart"}},
        "lost": {"src": "lost.yaml"},
        "remote": {"src": {"git": "https://127.0.0.1:1/shop.git", "ref": "main"}},
        "job": {"manifests": [site.job("once")]},
        "invalid": {"manifests": [invalid]},
    }
    own = host(account.site, works, hubspoke_wiat="healthy", hubspoke_hold="canary")
    hosts = {
        "cluster1": own,
        "cluster2": own | {"hubspoke_hub": DEAD, "hubspoke_spoke": DEAD},
        "cluster3": own | {"hubspoke_wait": "soon", "hubspoke_hub": site.hub.options},
    }
    found = doctor(tmp_path, hosts, environ={"PATH": str(tmp_path), "KUBEBUILDER_ASSETS": ""})
    assert found.failed == list(hosts)
    for where, part in (
        ("all 3 clusters", "helm is not on the controller's PATH"),
        ("all 3 clusters", "lost.yaml"),
        ("all 3 clusters", "Install git 2.32 or later"),
        ("all 3 clusters", "127.0.0.1:1/shop.git"),
        ("all 3 clusters", "did you mean hubspoke_wait?"),
        ("all 3 clusters", "hubspoke_hold needs hubspoke_stages"),
        ("cluster1", "Nonsense"),
        ("cluster2", "Cannot reach the hub"),
        ("cluster2", "Cannot reach cluster cluster2"),
        ("cluster3", "soon"),
        ("cluster3", "is already registered as cluster1"),
    ):
        (line,) = [one for one in lines(found, "ERROR") if part in one]
        assert line.startswith(f"ERROR ({where})")
    assert '{apiGroups: ["batch"], resources: ["jobs"], verbs: ["create", "delete", "get", "patch"]}' in found.output


def test_what_stops_no_deploy_is_a_warning(site, tmp_path):
    schema = {"openAPIV3Schema": {"type": "object"}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "deprecated": True}
    group, names = f"{site.namespace}.example.com", {"plural": "widgets", "kind": "Widget"}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    crd["metadata"] = {"name": f"widgets.{group}"}
    minor = int(site.spoke.get("/version")["minor"])
    version["deprecationWarning"] = f"Widget is unavailable in v1.{minor + 1}+"
    crd["spec"] = {"group": group, "names": names, "scope": "Namespaced", "versions": [version]}
    works = {"widgets": {"manifests": [crd, site.manifest(f"{group}/v1", "Widget", "one")]}}
    removal = f"Move Widget {site.namespace}/one off an API that the cluster's next Kubernetes release removes"
    assert removal in doctor(tmp_path, {"cluster1": host(site, works)}).output
    ok(site.deploy(works))

    site.hub.create(LEASE.rpartition("/")[0], {"metadata": {"name": "hubspoke"}, "spec": {"holderIdentity": "gone"}})
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    site.spoke.create(accounts, {"metadata": {"name": site.namespace}})
    token = site.spoke.create(f"{accounts}/{site.namespace}/token", {"spec": {}})["status"]["token"]
    subjects = [{"kind": "ServiceAccount", "name": site.namespace, "namespace": "default"}]
    admin = {"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": subjects}
    site.spoke.create(f"{RBAC}/clusterrolebindings", {"metadata": {"name": site.namespace}, **admin})
    spoke = {"host": site.spoke.url, "ca_cert": site.spoke.ca_file, "api_key": token}
    works = {"widgets": {"manifests": works["widgets"]["manifests"][1:]}, "crd": {"manifests": [crd]}}
    found = doctor(tmp_path, {"cluster1": host(site, works, hubspoke_spoke=spoke)})
    assert found.failed == []
    assert len(lines(found, "WARNING")) == 3
    assert all(
        one in found.output for one in (removal, "A run that has died (gone)", "token for cluster cluster1 expires")
    )


def test_an_object_that_a_deploy_would_wait_for_in_vain(site, tmp_path):
    held = site.config_map("held")
    ok(site.deploy({"old": [held]}))
    site.edit(held, {"metadata": {"finalizers": ["example.com/hold"]}})
    assert site.deploy({}, wait_timeout=1).get("failed")
    try:
        found = doctor(tmp_path, {"cluster1": host(site, {}, hubspoke_wait_timeout=1)})
    finally:
        force_delete(site.spoke, path_of(held))
    assert found.failed
    assert f"ConfigMap {site.namespace}/held" in (error := found.results["cluster1"]["msg"])
    assert "example.com/hold" in error


def test_what_a_dry_run_could_not_check_is_no_pass(site, tmp_path):
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    hook = {
        "name": "dead.example.com",
        "clientConfig": {"url": DEAD["host"]},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    site.spoke.create(hooks, {"metadata": {"name": site.namespace}, "webhooks": [hook]})
    one = site.config_map("one")
    eventually(lambda: site.spoke.request("POST", path_of(one)[:-4] + "?dryRun=All", one)[0] == 500)
    found = doctor(tmp_path, {"cluster1": host(site, {"one": {"manifests": [one]}})})
    site.spoke.delete(f"{hooks}/{site.namespace}")
    assert "dead.example.com" in found.results["cluster1"]["msg"]


def test_its_queries_can_travel_to_a_bastion(site):
    connections = ok(site.call("work_deploy", check=True, query=TryConnections()))["answer"]
    assert connections.spoke.certificate.startswith("-----BEGIN CERTIFICATE")
    prediction = Prediction(outcomes=[(Identity("", "ConfigMap", "shop", "one"), Outcome.CREATED)])
    query = Examine(connections, prediction, [Right("get", "", "services/proxy", "shop", "http:web:80")])
    sources = {"faults": [], "unread": [], "faulty": [], "incomplete": ""} | site.desired_state(
        {"web": [site.service("web")]}
    )
    found = ok(site.call("work_deploy", check=True, query=query, _sources=sources))["answer"]
    assert (found.findings, found.works) == ([], ["web"])


def test_outside_check_mode_it_refuses_to_run(site, tmp_path):
    found = Play(tmp_path, {"cluster1": host(site, release(site, 1))}).start("doctor")()
    assert "check_mode: true" in found.results["cluster1"]["msg"]
    assert site.work("web") is None
