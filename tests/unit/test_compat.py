"""Each use of Ansible's private state, tried in a real playbook, so that a change in Ansible fails here by name."""

import inspect
import json
import sys

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.plugins.connection import ssh
from ansible.release import __version__ as ansible_version

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import compat
from support.ansible import run_playbook

QUOTES_SOURCES = not ansible_version.startswith("2.18.")
PROBE = """
import json, pathlib
from ansible.plugins.action import ActionBase
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible import compat

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        task, directory = self._task, pathlib.Path(task_vars["playbook_dir"])
        if "hide" in task.args:
            if task.args["hide"]:
                compat.hide_source(task)
            return {"failed": True, "msg": "as asked"}
        try:
            self._templar.template(task_vars["broken"])
        except Exception as error:
            place = compat.place_of(error)
        self._execute_module("ansible.builtin.ping", {}, task_vars=task_vars)
        with compat.in_confidence(self._connection):
            inside = self._connection._play_context.no_log
        found = {
            "command_line": compat.command_line("args"),
            "identity_of": [compat.identity_of(task), compat.identity_of(task.get_play())],
            "hosts_without_limit": compat.hosts_without_limit(task),
            "variables_of": [compat.variables_of(task, "c")[name] for name in ("of_host", "of_play", "of_role")],
            "unparsed_inventory": compat.unparsed_inventory(task),
            "role_defaults": any(one.get("of_role") is task_vars["of_role"] for one in compat.role_defaults(task)),
            "has_rescue": compat.has_rescue(task),
            "place_of": place,
            "decrypted": compat.decrypted(self._loader, str(directory / "vault")).decode(),
            "used_python": compat.used_python(self),
            "in_confidence": [inside, bool(self._connection._play_context.no_log)],
        }
        (directory / f"{task_vars['inventory_hostname']}-{task.args['name']}.json").write_text(json.dumps(found))
        return {}
"""
TASKS = """
- probe: {name: plain}
- block:
    - block:
        - probe: {name: rescued}
  rescue:
    - debug:
- probe: {hide: false, note: shown-note}
  ignore_errors: true



- probe: {hide: true, note: hidden-note}
  ignore_errors: true
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("compat")
    play = {"hosts": "all", "gather_facts": False, "connection": "local", "roles": ["probing"]}
    play["vars"] = {"of_play": 2, "broken": "{{ missing }}", "ansible_python_interpreter": sys.executable}
    files = {
        "action_plugins/probe.py": PROBE,
        "roles/probing/tasks/main.yml": TASKS,
        "roles/probing/defaults/main.yml": "of_role: []",
        "inventory/hosts.yml": "all: {hosts: {a: {}, b: {}, c: {of_host: 1}}}",
        "inventory/broken.yml": "all: [",
        "inventory/ignored.md": "all: [",
        "password": "open",
        "vault": VaultLib().encrypt("sealed", VaultSecret(b"open")).decode(),
        "site.yml": yaml.safe_dump([play]),
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    options = ("--limit", "a,b", "--vault-password-file", directory / "password")
    run = run_playbook(directory / "site.yml", *options, inventory=directory / "inventory")
    assert run.rc == 0
    (directory / "output").write_text(run.output)
    return directory


def found(project, function, run="a-plain"):
    return json.loads((project / f"{run}.json").read_text())[function]


def test_the_probe_calls_every_function():
    own = (name for name, one in vars(compat).items() if getattr(one, "__module__", "") == compat.__name__)
    assert [name for name in own if name[0] != "_" and f"compat.{name}(" not in PROBE] == []


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("hosts_without_limit", ["a", "b", "c"]),
        ("variables_of", [1, 2, []]),
        ("role_defaults", True),
        ("decrypted", "sealed"),
        ("used_python", sys.executable),
    ],
    ids=lambda value: value if value in dir(compat) else "",
)
def test_private_state_is_read(project, function, expected):
    assert found(project, function) == expected


def test_the_playbook_and_the_unparsed_source_are_named(project):
    assert found(project, "command_line") == [str(project / "site.yml")]
    assert found(project, "unparsed_inventory") == [str(project / "inventory/broken.yml")]


def test_a_task_has_one_identity_for_all_hosts(project):
    (task, play), (other_task, same_play) = (found(project, "identity_of", run) for run in ("a-plain", "a-rescued"))
    assert found(project, "identity_of", "b-plain") == [task, play]
    assert (task == other_task, play == same_play) == (False, True)


def test_a_rescue_further_out_is_found(project):
    assert [found(project, "has_rescue", run) for run in ("a-plain", "a-rescued")] == [False, True]


def test_an_error_has_its_place(project):
    assert found(project, "place_of").startswith(f"{project}/site.yml:") == QUOTES_SOURCES


def test_a_hidden_source_is_not_quoted(project):
    output = (project / "output").read_text()
    assert ("shown-note" in output, "hidden-note" in output) == (QUOTES_SOURCES, False)


def test_confidence_sets_what_ssh_asks_before_it_prints(project):
    assert found(project, "in_confidence") == [True, False]
    assert "if self._play_context.no_log:" in inspect.getsource(ssh)
