"""Describe what a tree of the collection offers to its users and demands of them, as facts that can be compared."""

import ast
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product

import yaml
from packaging.version import Version

from support.ansible import PROGRAMS, clean_environment, run_playbook
from support.fleet_variables import variables_read_by

_VARIABLE = re.compile(r"(?<![\w.])(?:hubspoke|sandbox)_[a-z_]*[a-z]\b")
# These are in the roles' defaults alone, because Ansible's validation would quote their credentials.
_WITH_CREDENTIALS = ("hubspoke_hub", "hubspoke_spoke", "hubspoke_rancher", "hubspoke_promote", "hubspoke_register")


@dataclass
class Interface:
    """An interface is a set of facts, each with a path such as `("module hub", "option state", "default")`."""

    offers: dict = field(default_factory=dict)
    demands: set = field(default_factory=set)
    added: dict = field(default_factory=dict)  # the `version_added` that a reader of the documentation sees

    def offer(self, *path, value=True):
        self.offers[path] = value
        return path

    def offer_documented(self, *path, doc):
        """Offer a plugin, an option or a return value. None is older than what it belongs to."""
        is_ansibles = doc.get("version_added_collection") == "ansible.builtin"  # an option of one of its fragments
        versions = filter(None, (None if is_ansibles else doc.get("version_added"), self.added.get(path[:-1])))
        self.added[path] = max(versions, key=Version, default=None)
        return self.offer(*path)

    def add_options(self, owner, options):
        for name, one in (options or {}).items():
            path = self.offer_documented(*owner, f"option {name}", doc=one)
            self._add_type(path, one)
            self.offer(*path, "default", value=one.get("default"))
            for alias in one.get("aliases", ()):
                self.offer(*path, f"alias {alias}")
            if one.get("required"):
                self.demands.add((*owner, f"requires {name}"))
            if "choices" in one:
                self.demands.add((*path, "takes only its choices"))
            self.add_options(path, one.get("suboptions") or one.get("options"))

    def add_returns(self, owner, values):
        for name, one in (values or {}).items():
            path = self.offer_documented(*owner, f"returns {name}", doc=one)
            self._add_type(path, one)
            if one.get("returned", "success").startswith(("success", "always")):
                self.offer(*path, "on success")
            self.add_returns(path, one.get("contains"))

    def _add_type(self, path, one):
        self.offer(*path, "type", value=one.get("type", "str"))
        self.offer(*path, "elements", value=one.get("elements"))
        for choice in one.get("choices", ()):
            self.offer(*path, f"choice {choice}")


def breaches(released, later):
    """List how `later` would break a user of `released`. What is new may demand what it likes."""
    found = [(*path, "is new") for path in later.demands - released.demands if path[:-1] in released.offers]
    for path, value in released.offers.items():
        if path not in later.offers:
            found.append((*path, "is gone"))
        elif (value, later.offers[path]) == ("str", "raw") and path[-2].startswith("option "):
            continue  # it takes text as before, and more
        elif repr(later.offers[path]) != repr(value):  # to ==, 0 is false
            found.append((*path, f"was {value!r}, is {later.offers[path]!r}"))
    return sorted(": ".join(path) for path in found)


def ask_ansible(environment, scratch):
    """Return the documentation of all plugins and roles, and a JSON report, of the collection in `environment`."""
    command = [PROGRAMS / "ansible-doc", "--metadata-dump", "hubspoke.k8s"]
    task = {"hubspoke.k8s.fleet_report": {"path": scratch / "report.json"}}
    play = {"hosts": "all", "gather_facts": False, "tasks": [task]}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_playbook, [play], inventory={"all": {"hosts": {"cluster1": {}}}}, env=environment)
        dump = subprocess.check_output(command, env=clean_environment(scratch) | environment, stdin=subprocess.DEVNULL)
    assert run.result().rc == 0
    return json.loads(dump)["all"], json.loads((scratch / "report.json").read_text())


def interface_of(root, docs, report):
    interface = Interface()
    _add_plugins(interface, root, docs)
    _add_roles(interface, root, docs["role"])
    _add_playbooks(interface, root)
    _add_rbac(interface, root)
    # The keys within `causes` and `works` are return values of fleet_report and work_status.
    interface.offer("report", "format", value=report["format_version"])
    for place, values in (("report", report), ("report's cluster", report["clusters"][0])):
        for key, value in values.items():
            interface.offer(place, f"key {key}", value=type(value).__name__)
    return interface


def _add_plugins(interface, root, docs):
    for kind in ("module", "inventory", "filter"):
        for name, one in docs[kind].items():
            owner = interface.offer_documented(f"{kind} {name.removeprefix('hubspoke.k8s.')}", doc=one["doc"])
            interface.add_options(owner, one["doc"]["options"])
            interface.add_returns(owner, one["return"])
    for path in root.glob("extensions/eda/plugins/event_source/*.py"):
        assignments = (node for node in ast.parse(path.read_text()).body if isinstance(node, ast.Assign))
        strings = {ast.unparse(node.targets[0]): node.value for node in assignments}
        doc = yaml.safe_load(strings["DOCUMENTATION"].value)
        owner = interface.offer_documented(f"event source {path.stem}", doc=doc)
        interface.add_options(owner, doc["options"])
        interface.add_returns(owner, yaml.safe_load(strings["RETURN"].value))
    for group, members in _load(root / "meta/runtime.yml")["action_groups"].items():
        for member in members:
            interface.offer(f"action group {group}", member)


def _add_roles(interface, root, docs):
    for role in root.glob("roles/*"):
        owner = interface.offer(f"role {role.name}")
        for name, spec in docs[f"hubspoke.k8s.{role.name}"]["entry_points"].items():
            entry_point = interface.offer_documented(*owner, f"entry point {name}", doc=spec)
            options = {key: one for key, one in spec["options"].items() if key not in _WITH_CREDENTIALS}
            interface.add_options(entry_point, options)
            if (path := role / f"tasks/{name}.yml").exists():  # a file that no argument spec names is private
                _add_tasks(interface, entry_point, root, path)
        for name, value in _load(role / "defaults/main.yml").items():
            interface.offer(*owner, f"default of {name}", value=value)


def _add_playbooks(interface, root):
    for path in root.glob("playbooks/*.yml"):
        owner = interface.offer(f"playbook {path.stem}")
        _add_tasks(interface, owner, root, path)
        for play in _load(path):
            interface.offer(*owner, f"hosts {play.get('hosts')}")
    for path in root.glob("extensions/eda/rulebooks/*.yml"):
        interface.offer(f"rulebook {path.stem}")


def _add_tasks(interface, owner, root, path):
    """Add the tags that select a file's tasks and the variables that those read, following imports."""
    read, own = set(), set()
    for one in _dictionaries(root, path, _load(path)):
        tags = one.get("tags", [])
        for tag in [tags] if isinstance(tags, str) else tags:
            interface.offer(*owner, f"tag {tag}")
        read.update(*(_VARIABLE.findall(str(value)) for key, value in one.items() if key != "tags" and _is_text(value)))
        read.update(variables_read_by(one))
        own.update([one.get("register"), one.get("loop_var"), *one.get("vars", ())])
    for name in read - own:
        interface.offer(*owner, f"variable {name}")


def _is_text(value):
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(one, str) for one in value))


def _dictionaries(root, path, value):
    if isinstance(value, dict):
        yield value
        for imported in _imports(root, path, value):
            yield from _dictionaries(root, imported, _load(imported))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _dictionaries(root, path, item)


def _imports(root, path, task):
    for key, given in task.items():
        if str(key).endswith(("import_role", "include_role")):
            tasks = root / "roles" / given["name"].removeprefix("hubspoke.k8s.") / "tasks"
            yield (tasks / given.get("tasks_from", "main")).with_suffix(".yml")
        elif str(key).endswith(("import_tasks", "include_tasks")):
            yield path.parent / (given["file"] if isinstance(given, dict) else given)


def _add_rbac(interface, root):
    for path in root.glob("examples/rbac/*.yaml"):
        for one in filter(None, yaml.safe_load_all(path.read_text())):
            metadata = one["metadata"]
            owner = interface.offer(path.name, f"{one['kind']} {metadata.get('namespace', '')}/{metadata['name']}")
            interface.offer(*owner, "roleRef", value=one.get("roleRef", {}).get("name"))
            for subject in one.get("subjects", ()):
                interface.offer(*owner, f"subject {subject['name']}")
            for rule in one.get("rules", ()):
                parts = (rule.get(key, ["*"]) for key in ("verbs", "apiGroups", "resources", "resourceNames"))
                for verb, group, resource, name in product(*parts):
                    interface.offer(*owner, f"may {verb} {group}/{resource} {name}")


def _load(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)
