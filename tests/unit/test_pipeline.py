"""examples/pipeline: its syntax by actionlint, and its decision by running that step on plan files."""

import os
import subprocess

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils._approval.formats import as_stored
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.changes import Change, Outcome
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.diff import planned
from ansible_collections.hubspoke.k8s.plugins.module_utils._model.approval import PLANNED, ClusterPlan
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.files import write_file
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.formats import PLAN
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._report.identity import identity_of
from support.ansible import ROOT
from support.outcomes import outcome
from support.sshd import conda_programs

WORKFLOW = ROOT / "examples/pipeline/fleet.yml"


def outcomes_of(result, content="1"):
    part = as_stored(ClusterPlan("deploy", "shop", "hub", "spoke", content={"app": content}))
    change = planned(Change("v1", "ConfigMap", "x", "page", result, "", "app"))
    return {"c1": outcome(plan=[change], changed=True, **{PLANNED: {"plan": part, "commit": "c0ffee", "version": ""}})}


def decide(directory, outcomes, shown=None):
    write_file(PLAN, directory / "plan.json", outcomes)
    write_file(PLAN, directory / "plan.md", shown or outcomes)
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["plan"]["steps"]
    [script] = [step["run"] for step in steps if step.get("id") == "decide"]
    (output := directory / "output").write_text("")
    env = {
        "PATH": f"{conda_programs('jq', 'jq')}:{os.defpath}",
        "GITHUB_OUTPUT": output,
        "GITHUB_STEP_SUMMARY": "shown",
    }
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=directory, env=env, check=False)
    return done.returncode == 0, dict(line.split("=") for line in output.read_text().splitlines())


def test_actionlint_accepts_it():
    done = subprocess.run([conda_programs("actionlint", "actionlint") / "actionlint", WORKFLOW], check=False)
    assert done.returncode == 0


@pytest.mark.parametrize(("result", "environment"), [(Outcome.CONFIGURED, "unattended"), (Outcome.DELETED, "reviewed")])
def test_a_person_is_asked_only_about_a_risk(tmp_path, result, environment):
    outcomes = outcomes_of(result)
    assert decide(tmp_path, outcomes) == (True, {"id": identity_of(outcomes).id, "environment": environment})


def test_an_incomplete_plan_or_one_that_was_not_shown_goes_no_further(tmp_path):
    outcomes = outcomes_of(Outcome.CONFIGURED)
    assert decide(tmp_path, outcomes | {"c2": None}) == (False, {})
    assert decide(tmp_path, outcomes, shown=outcomes_of(Outcome.CONFIGURED, "2")) == (False, {})
