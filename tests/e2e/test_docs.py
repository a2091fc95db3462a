"""The manual's examples. The tutorial and the README run as written; other YAML is deployed, or else validated."""

import importlib
import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import pytest
import yaml
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.hubspoke.k8s.plugins.module_utils import _options
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.jsonpath_syntax import parse
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.conditions import rule_conditions
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.checks import read_checks
from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote.interpreters import DeclaredRules
from ansible_collections.hubspoke.k8s.plugins.module_utils._registration.payload import check_entries
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import works
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.placement import Placement
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._checks import options as check_options
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events import urls
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.paths import UserPaths
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.windows import windows_of
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.context import Context
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.lock.file import as_text, pins_in
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.places import is_location
from support.ansible import COLLECTIONS, ROOT, clean_environment, run_playbook
from support.file_server import FileServer
from support.manual import PAGES, Block, blocks
from support.site import Site, works_path
from support.teams import release_team
from support.waiting import eventually

README, TUTORIAL, INCIDENT = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/guides/incident.md"
TEAMS = ROOT / "docs/guides/teams.md"
SECRETS = ROOT / "docs/guides/secrets.md"  # test_secret_sources.py runs its examples
LANGUAGES = {"yaml", "sh", "console", "text", "ini", "mermaid", "lua"}
# The reader's own variables, which examples may use without defining them.
VARIABLES = {
    "hubspoke_hub": {"kubeconfig": "hub.kubeconfig"},
    "hubspoke_spoke": {"kubeconfig": "fleet.kubeconfig"},
    "rancher_token": "token-abc:secret",
    "region": "eu",
    "stage": "prod",
    "vault_files_token": "files-token",
    "web_image": "registry.example.com/web:2",
    "web_replicas": 3,
}


class Terminal:
    """A reader's shell, which keeps its directory and exported variables from one block to the next."""

    def __init__(self, directory, environment, state):
        self.directory, self._environment, self._state = directory, environment, state

    def run(self, commands):
        done = subprocess.run(
            ["bash", "-ec", f"trap 'env -0 >\"$0\"' EXIT\n{commands}", self._state],
            cwd=self.directory,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        print(commands, done.stdout)
        self._environment = dict(pair.split("=", 1) for pair in self._state.read_text().split("\0")[:-1])
        self.directory = Path(self._environment["PWD"])
        return done

    def follow(self, steps):
        """A block of text is what the commands above it print, and says whether they fail. `...` is any text."""
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if step.language == "yaml":
                assert step.saved_as, f"{step.place} is not saved"
                (self.directory / step.saved_as).parent.mkdir(exist_ok=True)
                (self.directory / step.saved_as).write_text(step.text)
            elif step.language == "sh":
                shown = following.text if following and following.language == "text" else ""
                done = self.run(step.text)
                assert done.returncode == (2 if "(failed)" in shown else 0), step.place
                assert "WARNING" not in done.stdout, step.place
                patterns = (".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines())
                assert [one for one in patterns if not re.search(one, done.stdout)] == [], step.place


def test_the_tutorial_runs_as_written(tmp_path):
    home = tmp_path / "home"
    environment = clean_environment(home)
    del environment["ANSIBLE_COLLECTIONS_PATH"]  # the tutorial installs its own copy
    # The one stand-in: the packages are those under test, so making the virtual environment is left out.
    install, *steps, clean_up = blocks(TUTORIAL)
    venv, activate, pip, *rest = install.text.splitlines()
    assert (venv, activate) == ("python3 -m venv ~/fleet/.venv", ". ~/fleet/.venv/bin/activate")
    assert (ROOT / pip.removeprefix("pip install -r ")).is_file()
    (home / "fleet").mkdir(parents=True)
    terminal = Terminal(ROOT, environment, tmp_path / "state")
    assert terminal.run("\n".join(rest)).returncode == 0
    try:
        terminal.follow(steps)
        untouched = terminal.run(
            "kubectl --context cluster3 -n web get replicasets -o jsonpath='{..image} {..cluster}'"
        )
        assert set(untouched.stdout.split()) == {"nginx:1.28", "cluster3"}
        report = (home / "fleet/fleet.html").read_text()
        assert [word for word in ("<table", "cluster3", "ImagePullBackOff") if word not in report] == []
    finally:
        terminal.follow([clean_up])
    assert not (home / "fleet/.sandbox/.servers").exists()


def tutorials_shell(fleet, directory, inventories):
    """Open the shell that the tutorial's first two sections leave, on the tests' own fleet."""
    inventory = json.loads(json.dumps(fleet.inventory(fleet.spokes[:3]), default=str))
    (directory / "sandbox.yml").write_text(yaml.safe_dump(inventory))
    (installed := directory / ".ansible").mkdir(exist_ok=True)
    (installed / "collections").symlink_to(COLLECTIONS)
    environment = clean_environment(directory)
    environment["PATH"] = f"{fleet.bin}:{environment['PATH']}"
    environment |= {"KUBECONFIG": str(fleet.dir / "fleet.kubeconfig"), "ANSIBLE_INVENTORY": inventories}
    return Terminal(directory, environment, directory / "state")


def test_the_page_on_teams_runs_as_written(new_fleet, tmp_path):
    try:
        tutorials_shell(new_fleet, tmp_path, "sandbox.yml").follow(list(blocks(TEAMS)))
        settings = "/api/v1/namespaces/search/configmaps/settings"
        assert [spoke.get(settings)["data"]["owner"] for spoke in new_fleet.spokes[:2]] == ["search", "on-call"]
        assert new_fleet.spokes[0].items("/apis/apps/v1/namespaces/billing/deployments") == []
    finally:
        for team in ("billing", "mail", "search"):
            release_team(team, new_fleet.hub, new_fleet.spokes[:2])


def test_the_incident_runs_as_written(new_fleet, tmp_path):
    spokes = new_fleet.spokes[:3]
    tutorials_shell(new_fleet, tmp_path, "sandbox.yml,fleet.yml").follow(list(blocks(INCIDENT)))
    for spoke in spokes:
        found = [spoke.get(f"/api/v1/namespaces/store/configmaps/{name}")["data"] for name in ("checkout", "search")]
        assert found == [{"timeout": "20s"}, {"results": "10"}]
        spoke.delete("/api/v1/namespaces/store/configmaps")


def config_map(name):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}})


def write(directory, files):
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)


def test_the_readmes_use_runs_as_written(new_fleet, name, tmp_path):
    steps, spokes = list(blocks(README)), new_fleet.spokes[:2]
    assert [len(one.text.splitlines()) for one in steps if one.language == "yaml"] == [10]
    write(tmp_path, {"manifests/shop/map.yaml": config_map(name)})
    for kubeconfig in ("hub.kubeconfig", "fleet.kubeconfig"):
        (tmp_path / kubeconfig).symlink_to(new_fleet.dir / kubeconfig)
    Terminal(tmp_path, clean_environment(tmp_path), tmp_path / "state").follow(steps)
    for spoke in spokes:
        assert spoke.delete(f"/api/v1/namespaces/shop/configmaps/{name}"), spoke


@dataclass
class Examples:
    """Validates each block by its shape, and keeps what only a server can judge. An unknown shape fails."""

    works: list = field(default_factory=list)
    inventory_sources: list = field(default_factory=list)
    plays: list = field(default_factory=list)
    assertions: list = field(default_factory=list)

    def add(self, block):
        value = yaml.safe_load(block.text)
        if isinstance(value, list):
            self.plays += value if "hosts" in value[0] else [{"hosts": "spokes", "tasks": value}]
            self._tasks(value)
        elif "plugin" in value:
            self.inventory_sources.append(block.text)
        elif "apiVersion" in value:
            self._work({"manifests": [value]})
        elif value.keys() <= {"all", "spokes"}:
            for group in value.values():
                self._group(group)
        elif value.keys() <= _options.WORK.keys():
            self._work(value if value.keys() & (_options.SOURCES.keys() - {"patches"}) else {"src": "web", **value})
        elif value.keys() == {"format", "sources"}:
            assert as_text(pins_in(block.text, block.place)).endswith(block.text.strip() + "\n")
        elif value.keys() == {"fleet"}:
            gather = {"fail_msg": block.place, "that": "fleet == [{'name': 'a'}]"}
            artifacts = {"hubspoke_fleet_a": {"name": "a"}}
            self.assertions.append({"assert": gather, "vars": value | artifacts})
        else:
            self._variables(value)

    def _group(self, group):
        assert group.keys() <= {"vars", "hosts", "children"}
        for variables in (group.get("vars"), *group.get("hosts", {}).values()):
            self._variables(variables or {})
        for child in group.get("children", {}).values():
            self._group(child)

    def _variables(self, variables):
        for name, value in variables.items():
            if name == "hubspoke_works":
                for work in value:
                    self._work(work)
            elif name in ("hubspoke_hub", "hubspoke_spoke"):
                self._module("work_apply", {name.removeprefix("hubspoke_"): value})
            elif name == "hubspoke_works_from":
                for entry in value:
                    works._works_from("", entry)
            elif name == "hubspoke_take_over_from":
                self._module("work_apply", {"spoke": value})
            elif name == "hubspoke_cluster_labels":
                assert all(isinstance(one, str) for one in value.values())
            elif name == "hubspoke_promote":
                for entry in value:
                    self._module("promote", entry)
            elif name == "hubspoke_register":
                self._module("push_registration", value)
            elif name == "hubspoke_dependency_rules":
                DeclaredRules(value)
            elif name == "hubspoke_checks":  # a program of the reader's own is not here
                own = [one | {"command": ["true"]} if "command" in one else one for one in value]
                check_options.read_checks(templated(own), Context("", UserPaths([]), {"PATH": os.defpath}, bytes))
            elif name == "hubspoke_windows":
                windows_of(value, "cluster1")
            elif name == "hubspoke_urls":
                for entry in value:
                    validated(urls._LOCATION if is_location(entry) else urls._URL, entry)
            elif name == "hubspoke_repositories":
                validated(_options.REPOSITORIES, {"repositories": value})
            elif name in ("hubspoke_interval", "hubspoke_resync"):
                validated(urls._SPEC, {"urls": [], name.removeprefix("hubspoke_"): value})
            elif not name.startswith("ansible_"):
                validated(role_variables(), {name: templated(value)})

    def _work(self, entry):
        Placement(entry.get("clusters", "all"))
        work = {key: value for key, value in entry.items() if key != "clusters"}
        live = {"spec": {"replicas": 1}, "status": {"phase": "Up"}}
        for config in work.get("manifest_configs", ()):
            for found in rule_conditions(config.get("conditionRules", []), live, 1):
                assert found["reason"] == "ConditionRuleEvaluated", found
            for rule in config.get("feedbackRules", ()):
                for path in rule.get("jsonPaths", ()):
                    parse(path["path"])
        self.works.append(work)

    def _tasks(self, entries):
        """Plays or tasks. What is not ours in them is left to Ansible's syntax check."""
        for entry in entries:
            self._variables({key: one for key, one in entry.get("vars", {}).items() if key.startswith("hubspoke_")})
            for key, value in entry.items():
                if key.startswith("hubspoke.k8s."):
                    self._module(key.removeprefix("hubspoke.k8s."), value or {})
                elif key in ("pre_tasks", "tasks", "post_tasks", "block", "rescue", "always"):
                    self._tasks(value)
                elif key.endswith("include_role"):
                    role = value["name"].removeprefix("hubspoke.k8s.")
                    assert (ROOT / f"roles/{role}/tasks/{value.get('tasks_from', 'main')}.yml").exists()
                elif key == "module_defaults":
                    self._module("work_apply", value["group/hubspoke.k8s.k8s"])

    def _module(self, name, options):
        module = importlib.import_module(f"ansible_collections.hubspoke.k8s.plugins.modules.{name}")
        params = validated(module.ARGUMENT_SPEC, templated(options))
        if name == "watcher":
            read_checks(params, "default")
        elif name == "push_registration":
            check_entries(params)


def role_variables():
    specs = (yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml"))
    return {name: one for spec in specs for name, one in spec["argument_specs"]["main"]["options"].items()}


def templated(value):
    if isinstance(value, dict):
        return {key: templated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [templated(item) for item in value]
    if isinstance(value, str) and "{{" in value:
        result = NativeEnvironment(undefined=jinja2.StrictUndefined).from_string(value).render(VARIABLES)
        assert not isinstance(result, jinja2.Undefined), f"{value} needs an entry in VARIABLES"
        return result
    return value


@pytest.fixture(scope="module")
def examples():
    found = Examples()
    for block in (block for page in PAGES if page != SECRETS for block in blocks(page)):
        assert block.language in LANGUAGES, f"{block.place}: name the block's language"
        if block.language == "yaml" and not block.saved_as:
            try:
                found.add(block)
            except Exception as error:
                error.add_note(f"in the example at {block.place}")
                raise
    return found


@pytest.fixture(scope="module")
def cluster(bare_server):
    """Both hub and spoke."""
    return bare_server()


def test_only_pages_that_are_followed_have_files_to_save():
    assert {page for page in PAGES for block in blocks(page) if block.saved_as} == {README, TUTORIAL, INCIDENT, TEAMS}


@pytest.mark.parametrize(
    "text",
    [
        "colour: blue",
        "hubspoke_rolback: true",
        "hubspoke_wait: ready",
        "spokes: {hosts: {one: {hubspoke_spoke: {kube_config: x}}}}",
        "- hubspoke.k8s.watcher: {secrets: [{nmae: x}]}",
    ],
)
def test_a_wrong_or_unknown_example_is_refused(text):
    with pytest.raises(InputError):
        Examples().add(Block("page.md:1", "yaml", text, ""))


def readers_sources(site, directory, server, helm):
    """Everything that the examples of works refer to, with their hosts on loopback."""
    web = site.deployment("web")
    del web["metadata"]["namespace"]
    work = {"apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork", "metadata": {"name": "given"}}
    manifests = [site.config_map("given")]
    files = {
        "manifests/shop/map.yaml": config_map("shop"),
        "settings.yaml.j2": config_map("settings"),
        "web/all.yaml": yaml.safe_dump(web) + "---\n" + config_map("settings"),
        "works/given.yaml": yaml.safe_dump({**work, "spec": {"workload": {"manifests": manifests}}}),
        "overlays/prod/kustomization.yaml": "resources: [map.yaml]\nnamePrefix: prod-\n",
        **{f"checkout-{name}/deploy/map.yaml": config_map(f"from-{name}") for name in ("git", "oci")},
        "overlays/prod/map.yaml": config_map("base"),
        "chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.2.3}",
        "chart/templates/map.yaml": config_map("chart-{{ .Values.replicas }}"),
    }
    write(directory, files)
    for command in (["package", "chart", "-d", "repo"], ["repo", "index", "repo"]):
        subprocess.run([helm, *command], cwd=directory, env={"HOME": str(directory)}, check=True)
    server.pages = {f"/{path.name}": path.read_bytes() for path in (directory / "repo").iterdir()}
    server.pages |= {f"/{name}.yaml": config_map(f"url-{name}").encode() for name in ("common", "cluster1")}


def test_the_examples_of_works_are_deployed(examples, fleet, cluster, tmp_path):
    site = Site(cluster, cluster, "default")
    works = []
    for number, work in enumerate(examples.works):
        own = {"name": f"example-{number}", "namespace": f"example-{number}", "create_namespace": True}
        if work.get("src") == "works/":
            own = {}
        elif any("namespace" in one["metadata"] for one in work.get("manifests", ())):
            own["namespace"] = work["manifests"][0]["metadata"]["namespace"]
        works.append(work | own)
    with FileServer() as server:
        readers_sources(site, tmp_path, server, fleet.bin / "helm")
        local = re.sub(r"https://(?!git\.)\w+\.example\.com", server.url, json.dumps(works))
        locations = re.findall(r'"(git|oci)": "(\w+://\w+\.example\.com/[^"]*)"', local)
        assert local.count("://") == local.count(server.url) + len(locations), "give examples a host under example.com"
        checkouts = [{"url": url, "checkout": f"checkout-{kind}"} for kind, url in dict.fromkeys(locations)]
        connections = {"hubspoke_hub": cluster.options, "hubspoke_spoke": cluster.options}
        variables = {
            **VARIABLES,
            **connections,
            "hubspoke_works": json.loads(local),
            "hubspoke_repositories": checkouts,
        }
        inventory = {"spokes": {"hosts": {"cluster1": variables}}}
        path = os.pathsep.join((str(fleet.bin), os.environ["PATH"]))
        run = run_playbook("hubspoke.k8s.deploy", inventory=inventory, cwd=tmp_path, env={"PATH": path})
    assert (run.rc, "WARNING" in run.output) == (0, False)
    assert len(cluster.items(works_path("cluster1"))) == len(works)
    maps = cluster.items("/api/v1/configmaps")
    assert {"url-common", "url-cluster1", "prod-base", "chart-3", "given", "from-git", "from-oci"} <= {
        one["metadata"]["name"] for one in maps
    }
    assert {"a": "b", "region": "eu"} in [one.get("data") for one in maps]
    assert VARIABLES["web_image"] in json.dumps(cluster.items("/apis/apps/v1/deployments"))


def test_the_examples_of_plays_and_tasks_parse(examples):
    assert run_playbook(examples.plays, "--syntax-check", "-i", "localhost,").rc == 0


def test_the_example_that_gathers_artifacts_does(examples):
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": examples.assertions}
    assert run_playbook([play]).recap["localhost"]["ok"] == len(examples.assertions)


def test_the_example_of_an_inventory_source_finds_its_clusters(examples, cluster, shared, tmp_path):
    clusters = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/clusters"
    cluster.kubectl("create", "-f", shared / "crds/capi-clusters.yaml")
    eventually(lambda: cluster.get(clusters))
    for name, env, phase in (("a", "prod", "Provisioned"), ("b", "dev", "Provisioned"), ("c", "prod", "Pending")):
        head = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "spec": {"paused": True}}
        cluster.create(clusters, {**head, "metadata": {"name": name, "labels": {"env": env}}})
        cluster.patch(f"{clusters}/{name}/status", {"status": {"phase": phase}})
    (source,) = examples.inventory_sources
    (tmp_path / "clusters.yml").write_text(source)
    (tmp_path / "hub.kubeconfig").symlink_to(cluster.kubeconfig)
    done = Terminal(tmp_path, clean_environment(tmp_path), tmp_path / "state").run(
        "ansible-inventory -i clusters.yml --list"
    )
    groups = json.loads(done.stdout)
    assert (groups["spokes"]["hosts"], groups["env_prod"]["hosts"]) == (["a"], ["a"])
