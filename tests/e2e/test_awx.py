"""examples/awx, run through ansible-runner as AWX runs it. AWX's own part is played by `Awx`, below."""

import base64
import itertools
import json
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.ansible import COLLECTIONS, ROOT, run_playbook, run_tool
from support.kubelet import kubelet
from support.site import works_path

EXAMPLE = ROOT / "examples" / "awx"
BEARER_TOKEN = "OpenShift or Kubernetes API Bearer Token"
PASSWORDS = ("first-canary-password", "second-canary-password")
RECORDER = """
import json, os
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        with open(os.environ["RECORD"], "a") as record:
            print(json.dumps([self._task.action.split(".")[-1], self._task.args]), file=record)
        return {}
"""
# In a process of its own, because ansible-runner hands its whole environment to the job.
RUNNER = "import ansible_runner, json, sys; ansible_runner.run(**json.load(sys.stdin))"


@pytest.fixture(scope="module")
def objects(fleet, tmp_path_factory):
    """What configure.yml asks of awx.awx, in order: `{module: {name: options}}`."""
    scratch = tmp_path_factory.mktemp("configure")
    playbook = EXAMPLE / "awx" / "configure.yml"
    actions = scratch / "ansible_collections/awx/awx/plugins/action"
    actions.mkdir(parents=True)
    for module in re.findall(r"awx\.awx\.(\w+):", playbook.read_text()):
        (actions / f"{module}.py").write_text(RECORDER)
    env = {
        "ANSIBLE_COLLECTIONS_PATH": scratch,
        "RECORD": scratch / "record",
        "K8S_AUTH_HOST": fleet.hub.url,
        "K8S_AUTH_API_KEY": fleet.hub.token,
        "K8S_AUTH_SSL_CA_CERT": fleet.hub.ca_file,
        "FLEET_KUBECONFIG": fleet.dir / "fleet.kubeconfig",
    }
    assert run_playbook(playbook, env=env).rc == 0
    made = {}
    for module, options in map(json.loads, (scratch / "record").read_text().splitlines()):
        made.setdefault(module, {})[options.get("name") or options["identifier"]] = options
    return made


@dataclass(frozen=True)
class Job:
    id: int
    status: str
    stdout: str
    stats: dict

    @property
    def artifacts(self):
        return self.stats["artifact_data"]

    @property
    def states(self):
        return {one["name"]: one["state"] for key, one in self.artifacts.items() if key.startswith("hubspoke_fleet_")}

    def says(self, text):
        return text in " ".join(self.stdout.split())


class UnsafeDumper(yaml.SafeDumper):
    """AWX marks every text in a job's extra variables."""


UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


class Awx:
    def __init__(self, objects, directory, secrets):
        self.objects, self.directory, self.secrets = objects, directory, secrets
        self.credentials = dict(objects["credential"])
        self.project = shutil.copytree(EXAMPLE, directory / "repository")
        self.revision = "a1" * 20
        self.inventory = None
        self.verbosity = 0
        self._ids = itertools.count(1)

    def edit(self, path, old, new):
        text = (self.project / path).read_text()
        assert old in text
        (self.project / path).write_text(text.replace(old, new))

    def sync_inventory(self):
        source = self.project / self.objects["inventory_source"]["Fleet clusters"]["source_path"]
        self.inventory = json.loads(
            run_tool("ansible-inventory", "--list", "--export", "-i", source, home=self.directory)
        )

    def launch(self, name, variables, first_slice=0, **prompts):
        """One job for each slice."""
        template = self.objects["job_template"][name]
        assert all(template[f"ask_{prompt}_on_launch"] for prompt in prompts)
        template = template | prompts
        count = int(template["job_slice_count"])
        return [self._job(template, self._slice(number, count), variables) for number in range(first_slice, count)]

    def _slice(self, number, count):
        """Every Nth host by name. All groups stay, with their variables."""
        groups = {name: group for name, group in self.inventory.items() if name != "_meta"}
        hosts = sorted({host for group in groups.values() for host in group.get("hosts", ())})[number::count]
        sliced = {
            name: {**group, "hosts": [host for host in group.get("hosts", ()) if host in hosts]}
            for name, group in groups.items()
        }
        hostvars = self.inventory["_meta"]["hostvars"]
        return {**sliced, "_meta": {"hostvars": {host: hostvars.get(host, {}) for host in hosts}}}

    def _inject(self, credential, path):
        inputs = credential["inputs"]
        if credential["credential_type"] == BEARER_TOKEN:
            env = {"K8S_AUTH_HOST": inputs["host"], "K8S_AUTH_API_KEY": inputs["bearer_token"]}
            if not (inputs["verify_ssl"] and inputs.get("ssl_ca_cert")):
                return {**env, "K8S_AUTH_VERIFY_SSL": "False"}
            path.write_text(inputs["ssl_ca_cert"])
            return {**env, "K8S_AUTH_VERIFY_SSL": "True", "K8S_AUTH_SSL_CA_CERT": str(path)}
        kind = self.objects["credential_type"][credential["credential_type"]]
        assert set(inputs) == {field["id"] for field in kind["inputs"]["fields"] if field["secret"]}
        names = {**inputs, "tower": SimpleNamespace(filename=str(path))}
        template = ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string
        path.write_text(template(kind["injectors"]["file"]["template"]).render(names))
        return {name: template(text).render(names) for name, text in kind["injectors"]["env"].items()}

    def _job(self, template, inventory, variables):
        number = next(self._ids)
        private = self.directory / f"job-{number}"
        shutil.copytree(self.project, private / "project")
        (private / "env").mkdir()
        (private / "inventory").mkdir()
        script = private / "inventory" / "hosts"
        script.write_text(f"#!/bin/sh\nprintf %s {shlex.quote(json.dumps(inventory))}\n")
        script.chmod(0o700)
        extra = {
            **template.get("extra_vars", {}),
            **variables,
            "awx_job_id": number,
            "awx_project_revision": self.revision,
        }
        (private / "env" / "extravars").write_text(yaml.dump(extra, Dumper=UnsafeDumper))
        env = {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
        for name in template["credentials"]:
            env |= self._inject(self.credentials[name], private / "env" / name.replace(" ", "-"))
        flags = ["-u", "root", f"--forks={template['forks']}"]
        flags += ["--check"] * (template["job_type"] == "check") + ["--diff"] * template["diff_mode"]
        flags += ["-l", template["limit"]] if "limit" in template else []
        (private / "env" / "cmdline").write_text(shlex.join(flags))
        settings = {"private_data_dir": str(private), "playbook": template["playbook"], "inventory": str(script)}
        settings |= {"ident": "job", "envvars": env, "suppress_env_files": True, "quiet": True, "timeout": 300}
        settings |= {"verbosity": self.verbosity}
        run_tool(Path(sys.executable).name, "-c", RUNNER, home=self.directory, stdin=json.dumps(settings))
        return self._outcome(number, private / "artifacts" / "job")

    def _outcome(self, number, artifacts):
        files = sorted(artifacts.glob("job_events/*.json"), key=lambda path: int(path.name.partition("-")[0]))
        events = [json.loads(path.read_text()) for path in files]
        # AWX shows the events' text, not the file `stdout`.
        stdout = "\n".join(event.get("stdout", "") for event in events)
        print(stdout)
        for path in (*files, artifacts / "stdout", artifacts / "stderr"):
            assert not [secret for secret in self.secrets if secret in path.read_text()], path
        [stats] = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        return Job(number, (artifacts / "status").read_text(), stdout, stats)


@pytest.fixture
def awx(objects, new_fleet, name, tmp_path):
    secrets = [server.token for server in (new_fleet.hub, *new_fleet.spokes[:3])] + list(PASSWORDS)
    secrets += [base64.b64encode(secret.encode()).decode() for secret in secrets]
    made = Awx(objects, tmp_path, secrets)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"key": PASSWORDS[0]}}
    (made.project / "manifests/shop/db.yaml").write_text(yaml.safe_dump(secret))
    made.edit("inventory/group_vars/all.yml", "namespace: shop", f"namespace: {name}")
    return made


def default_answers(template):
    return {one["variable"]: one["default"] for one in template["survey_spec"]["spec"] if "default" in one}


def test_the_templates_name_things_that_exist(objects):
    templates, nodes = objects["job_template"], objects["workflow_job_template_node"]
    assert {one["playbook"] for one in templates.values()} | {"execution-environment.yml"} == {
        path.name for path in EXAMPLE.glob("*.yml")
    }
    references = {
        "project": objects["project"],
        "source_project": objects["project"],
        "inventory": objects["inventory"],
        "default_environment": objects["execution_environment"],
        "credential_type": [*objects["credential_type"], BEARER_TOKEN],
        "workflow_job_template": objects["workflow_job_template"],
        "unified_job_template": [*templates, *objects["project"], *objects["inventory_source"]],
    }
    for options in (options for named in objects.values() for options in named.values()):
        assert all(options[field] in known for field, known in references.items() if field in options), options["name"]

    # Each node is made after its successor, and no path avoids the approval.
    order = list(reversed(nodes))
    assert [nodes[one]["success_nodes"] for one in order] == [[one] for one in order[1:]] + [[]]
    assert [nodes[one].get("unified_job_template", "approval" * ("approval_node" in nodes[one])) for one in order] == [
        *("Fleet project", "Fleet clusters", "Fleet plan", "approval", "Fleet deploy to canaries"),
        *("approval", "Fleet deploy"),
    ]

    ours = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    spoke_view = (one for one in templates.values() if "survey_spec" in one)
    for asking in (objects["workflow_job_template"]["Fleet release"], *spoke_view):
        assert asking["survey_enabled"] is True
        for question in asking["survey_spec"]["spec"]:
            assert re.search(rf"\b{question['variable']}\b", ours), question
            assert question.get("default") in question.get("choices", [question.get("default")])


def test_a_release_is_planned_delivered_in_slices_repaired_and_rolled_back(awx, objects, fleet, name, tmp_path):
    spokes = fleet.spokes[:3]
    secret = f"/api/v1/namespaces/{name}/secrets/db"
    answers = default_answers(objects["workflow_job_template"]["Fleet release"])

    def passwords():
        return [(one := spoke.get(secret)) and base64.b64decode(one["data"]["key"]).decode() for spoke in spokes]

    def plan():
        with (
            fleet.hub.recording() as hub,
            spokes[0].recording() as first,
            spokes[1].recording() as second,
            spokes[2].recording() as third,
        ):
            [job] = awx.launch("Fleet plan", answers)
        assert all(seen.requests for seen in (hub, first, second, third))
        assert [one for seen in (hub, first, second, third) for one in seen.writes if "dryRun" not in one.uri] == []
        assert (job.status, list(job.artifacts)) == ("successful", ["hubspoke_plan_id"])
        return job

    awx.edit("inventory/group_vars/all.yml", 'fleet_report_dir: ""', f"fleet_report_dir: {tmp_path}/reports")
    awx.sync_inventory()
    planned = plan()
    assert all(map(planned.says, ("+kind: Deployment", "Risks: Images 3.")))
    page = (tmp_path / f"reports/plan-{planned.id}.html").read_text()
    assert all(text in page for text in ("+kind: Deployment", planned.artifacts["hubspoke_plan_id"]))
    assert all(planned.says(f"{spoke.name}: Secret {name}/db") for spoke in spokes)

    with kubelet(name, *spokes):
        [canaries] = awx.launch("Fleet deploy to canaries", planned.artifacts | answers)
        assert (canaries.status, passwords()) == ("successful", [PASSWORDS[0], None, None])
        assert canaries.says("The rollout is held before stage production.")
        slices = awx.launch("Fleet deploy", planned.artifacts | canaries.artifacts | answers)
    assert [job.states for job in slices] == [{"cluster1": "ok", "cluster3": "ok"}, {"cluster2": "ok"}]
    assert [(job.status, list(job.stats["changed"])) for job in slices] == [
        ("successful", ["cluster3"]),
        ("successful", ["cluster2"]),
    ]
    assert not set(slices[0].artifacts) & set(slices[1].artifacts)
    assert passwords() == [PASSWORDS[0]] * 3
    assert [bool(fleet.hub.get(works_path(spoke.name, "preview"))) for spoke in spokes] == [True, False, False]
    assert re.search(rf"^cluster2\b.*created.* Deployment {name}/web", slices[1].stdout, re.MULTILINE)
    assert slices[1].says("CLUSTER WORK APPLIED AVAILABLE HEALTHY")
    assert slices[1].says("cluster2 shop yes yes yes")
    assert not any("WARNING" in job.stdout for job in (planned, canaries, *slices))
    reports = [(tmp_path / f"reports/job-{job.id}.html").read_text() for job in slices]
    assert [sorted(set(re.findall(r"cluster\d", text))) for text in reports] == [["cluster1", "cluster3"], ["cluster2"]]

    spokes[1].delete(secret)
    repairs = awx.launch(objects["schedule"]["Keep the fleet in sync"]["unified_job_template"], {})
    assert [(job.status, list(job.stats["changed"])) for job in repairs] == [
        ("successful", []),
        ("successful", ["cluster2"]),
    ]
    assert passwords() == [PASSWORDS[0]] * 3

    # The next release changes the Secret, drops a work, and has an image that never starts.
    awx.revision = "b2" * 20
    awx.edit("manifests/shop/db.yaml", *PASSWORDS)
    awx.edit("manifests/shop/web.yaml", "nginx", "never")
    awx.edit("inventory/group_vars/all.yml", "  clusters: canary", "  clusters: '!all'")
    awx.sync_inventory()
    [stale] = awx.launch("Fleet deploy to canaries", planned.artifacts | answers)
    assert (stale.status, stale.says("other content")) == ("failed", True)
    assert passwords() == [PASSWORDS[0]] * 3

    awx.verbosity = 3  # every job is searched for secrets
    planned = plan()
    assert all(map(planned.says, ("(hidden, changed)", "Restarts 3")))
    answers |= {"hubspoke_wait_timeout": 1, "hubspoke_rollback": "false"}
    slices = awx.launch("Fleet deploy to canaries", planned.artifacts | answers)
    slices += awx.launch("Fleet deploy", planned.artifacts | answers, first_slice=1)
    assert [job.status for job in slices] == ["failed", "failed"]
    # The failed canary stops a slice that does not have it.
    assert (slices[0].states["cluster1"], slices[1].states) == ("failed", {"cluster2": "failed"})
    assert f"Deployment {name}/web" in slices[0].artifacts["hubspoke_fleet_cluster1"]["error"]
    assert "stage canary has failed on cluster1" in slices[1].artifacts["hubspoke_fleet_cluster2"]["error"]
    # The text "false" neither rolled back nor pruned.
    assert passwords() == [PASSWORDS[1], PASSWORDS[0], PASSWORDS[0]]
    assert "deletionTimestamp" not in fleet.hub.get(works_path("cluster1", "preview"))["metadata"]

    blank = default_answers(objects["job_template"]["Fleet rollback"]) | {"hubspoke_revision": ""}
    [undone] = awx.launch("Fleet rollback", blank, limit="cluster1")
    assert (undone.status, passwords()) == ("successful", [PASSWORDS[0]] * 3)

    def by_hand(template, **given):
        asked = objects["job_template"][template]
        limit = {"limit": "cluster1"} if asked["ask_limit_on_launch"] else {}
        [job] = awx.launch(template, (default_answers(asked) if "survey_spec" in asked else {}) | given, **limit)
        assert job.status == "successful", template
        return job

    awx.verbosity = 0
    assert by_hand("Fleet pause", hubspoke_reason="{{ 6 * 7 }}").says("until it is resumed: {{ 6 * 7 }}")
    by_hand("Fleet metrics")
    metrics = (tmp_path / "reports/fleet.prom").read_text()
    assert 'hubspoke_work_paused{cluster="cluster1",work="shop",project="default"} 1' in metrics
    assert by_hand("Fleet resume").says("cluster1: resumed")
    assert by_hand("Fleet history", hubspoke_only="preview, shop").says("b2b2b2b b2b2b2b2b2b2 rolled-back")
    by_hand("Fleet render")
    assert (tmp_path / f"reports/rendered/cluster3/shop/{name}_secret_db.yaml").exists()
    by_hand("Fleet undeploy")
    assert (fleet.hub.items(works_path("cluster1")), passwords()) == ([], [PASSWORDS[0]] * 3)


def test_a_hub_credential_without_a_ca_is_still_verified(awx, fleet):
    hub = awx.credentials["Fleet hub"]
    awx.credentials["Fleet hub"] = {**hub, "inputs": {**hub["inputs"], "ssl_ca_cert": ""}}
    awx.sync_inventory()
    with fleet.hub.recording() as seen:
        [job] = awx.launch("Fleet status", {})
    assert (job.status, seen.requests) == ("failed", [])
    assert job.says("certificate")


@pytest.mark.parametrize(("playbook", "why"), [("plan.yml", "needs check mode"), ("deploy.yml", "There is no plan")])
def test_a_plan_for_real_and_a_deploy_without_a_plan_are_refused(playbook, why):
    refused = run_playbook(EXAMPLE / playbook, inventory=EXAMPLE / "inventory" / "hosts.yml")
    assert (refused.rc, refused.output.count("PLAY [")) == (2, 1)
    assert why in refused.output


def test_the_image_definition_generates_a_context(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    (project / "bin").mkdir()
    for program in ("helm", "kustomize"):
        (project / "bin" / program).write_text(program)
    run_tool("ansible-builder", "create", "--output-filename", "Containerfile", home=project)
    context = project / "context"
    copied = re.findall(r"^COPY (?:--chmod=\d+ )?(_build\S*)", (context / "Containerfile").read_text(), re.MULTILINE)
    assert "_build/programs/" in copied
    assert all((context / path).exists() for path in copied)
    assert sorted(path.name for path in (context / "_build/programs/bin").iterdir()) == ["helm", "kustomize"]
    assert "hubspoke.k8s" in (context / "_build/requirements.yml").read_text()


def test_ansible_builder_finds_the_requirements_of_the_installed_collection(tmp_path):
    run_tool("ansible-galaxy", "collection", "build", ROOT, home=tmp_path)
    [tarball] = tmp_path.glob("*.tar.gz")
    run_tool(
        "ansible-galaxy", "collection", "install", "--offline", "--force", "-p", "installed", tarball, home=tmp_path
    )
    found = yaml.safe_load(run_tool("ansible-builder", "introspect", "installed", home=tmp_path))
    python, system = ([line.partition("  #")[0] for line in found[kind]] for kind in ("python", "system"))
    # ansible-builder leaves PyYAML to ansible-core.
    desired = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert python == [line for line in desired if not line.startswith("PyYAML")]
    assert "git-core [platform:rpm]" in system
