"""All that each release offers is still offered: a later tree may add, but not remove, require or change."""

import shutil
from copy import deepcopy

import pytest
import yaml

from support.ansible import ROOT
from support.interface import ask_ansible, breaches, interface_of
from support.released import RELEASES, released_environment, released_root

# These worked by the way, and no release's manual shows them: it gives each of these one tag, and lists the playbooks
# that `hubspoke_parallel` is for.
NEVER_PROMISED = {
    "playbook deploy: tag hubspoke_setup: is gone",
    "role deploy: entry point main: tag hubspoke_setup: is gone",
    *(f"playbook {name}: variable hubspoke_parallel: is gone" for name in ("history", "pause", "resume")),
}


@pytest.fixture(scope="module")
def answers_by_version(tmp_path_factory):
    return {one: ask_ansible(released_environment(one), tmp_path_factory.mktemp("released")) for one in RELEASES}


@pytest.fixture(scope="module")
def releases(answers_by_version):
    return {one: interface_of(released_root(one), *answers) for one, answers in answers_by_version.items()}


@pytest.fixture(scope="module")
def answers(answers_by_version):
    return answers_by_version["0.1.0"]


@pytest.fixture(scope="module")
def released(releases):
    return releases["0.1.0"]


@pytest.fixture(scope="module")
def this_tree(tmp_path_factory):
    return interface_of(ROOT, *ask_ansible({}, tmp_path_factory.mktemp("tree")))


@pytest.mark.parametrize("version", RELEASES)
def test_this_tree_offers_all_that_was_released(releases, this_tree, version):
    assert set(breaches(releases[version], this_tree)) - NEVER_PROMISED == set()


def test_version_added_names_the_first_release_that_had_it(releases, this_tree):
    current = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
    first = {path: next((v for v, one in releases.items() if path in one.offers), current) for path in this_tree.added}
    assert set(first.values()) >= RELEASES.keys()
    assert this_tree.added == first


def test_a_change_to_a_plugin_or_the_report_is_found_and_an_addition_is_not(released, answers):
    docs, report = deepcopy(answers)
    module = docs["module"]["hubspoke.k8s.work_deploy"]
    options = module["doc"]["options"]
    options["more"] = {"type": "dict", "suboptions": {"key": {"required": True}}}
    options["wait"]["choices"].append("more")
    module["return"]["more"] = {"type": "int"}
    docs["module"]["hubspoke.k8s.more"] = {"doc": {"options": {"key": {"required": True}}}, "return": None}
    report["more"] = 1
    assert breaches(released, interface_of(released_root(), docs, report)) == []

    options["wait"]["choices"].remove("applied")
    options["history"]["default"] = 6
    options["project"]["choices"] = ["default"]
    options["spoke"]["suboptions"]["context"]["required"] = True
    options["spoke"]["suboptions"]["timeout"]["type"] = "int"
    options["more"]["required"] = True
    del module["return"]["works"]["contains"]["revision"]["type"]
    docs["module"]["hubspoke.k8s.watcher"]["doc"]["options"]["statefulSets"]["aliases"] = []
    docs["inventory"]["hubspoke.k8s.clusters"]["doc"]["options"]["source"]["choices"].pop("rancher")
    docs["role"]["hubspoke.k8s.promote"]["entry_points"]["main"]["options"]["hubspoke_project"]["type"] = "int"
    del report["clusters"][0]["causes"]
    assert breaches(released, interface_of(released_root(), docs, report)) == [
        "inventory clusters: option source: choice rancher: is gone",
        "module watcher: option statefulSets: alias statefulsets: is gone",
        "module work_deploy: option history: default: was 5, is 6",
        "module work_deploy: option project: takes only its choices: is new",
        "module work_deploy: option spoke: option timeout: type: was 'float', is 'int'",
        "module work_deploy: option spoke: requires context: is new",
        "module work_deploy: option wait: choice applied: is gone",
        "module work_deploy: requires more: is new",
        "module work_deploy: returns works: returns revision: type: was 'int', is 'str'",
        "report's cluster: key causes: is gone",
        "role promote: entry point main: option hubspoke_project: type: was 'str', is 'int'",
    ]


@pytest.mark.parametrize(
    ("file", "old", "new", "breach"),
    [
        ("playbooks/status.yml", None, None, "playbook status: is gone"),
        ("playbooks/rollback.yml", ", hubspoke_rollback]", "]", "playbook rollback: tag hubspoke_rollback: is gone"),
        ("playbooks/undeploy.yml", "hubspoke_forget", "forget", "variable hubspoke_forget: is gone"),
        ("roles/promote/tasks/main.yml", ", hubspoke_promote]", "]", "main: tag hubspoke_promote: is gone"),
        ("roles/hub_validate/tasks/main.yml", None, None, "role hub_validate: entry point main: variable"),
        ("roles/spoke_apply/defaults/main.yml", "300", "30", "default of hubspoke_wait_timeout: was 300, is 30"),
        ("extensions/eda/plugins/event_source/works.py", "default: 600", "default: 60", "was 600, is 60"),
        ("examples/rbac/hub-read.yaml", "[list]", "[get]", "may list work.open-cluster-management.io/manifestworks"),
    ],
)
def test_a_change_to_a_file_is_found(released, answers, tmp_path, file, old, new, breach):
    for top in ("playbooks", "roles", "extensions/eda", "examples/rbac", "meta"):
        shutil.copytree(released_root() / top, tmp_path / top)
    if old:
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    else:
        (tmp_path / file).unlink()
    assert breach in "\n".join(breaches(released, interface_of(tmp_path, *answers)))
