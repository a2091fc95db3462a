"""Documentation, argument specs, role defaults and the manual, held to one another."""

import importlib
import json
import re
import runpy
from collections import defaultdict

import jinja2
import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.module_utils import _options
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.watchers.model import LISTS
from ansible_collections.hubspoke.k8s.plugins.module_utils._promote import interpreters
from ansible_collections.hubspoke.k8s.plugins.module_utils._registration import payload
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.operations import OPERATIONS
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._ansible.works import TEMPLATE
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._events import urls, works
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.edits import patches
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.options import HELM
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.kustomize.build import KUSTOMIZE
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.urls import URL
from support.ansible import ROOT
from support.fleet_variables import variables_read_by
from support.reference import MODULES, ansible_doc, module_docs

PREFIX = "hubspoke.k8s."
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
VARIABLE = re.compile(r"(?<![\w.])(?:hubspoke|sandbox)_[a-z_]*[a-z]\b")
# A role's argument spec would template each work for every host, and quote the passwords beside a wrong template.
UNSPECIFIED = {"hubspoke_works", "hubspoke_repositories", "hubspoke_checks", "hubspoke_promote", "hubspoke_register"}
UNSPECIFIED |= {"hubspoke_hub", "hubspoke_spoke", "hubspoke_take_over_from", "hubspoke_rancher"}


def load(path):
    return yaml.safe_load(path.read_text())


def dictionaries(value):
    """Every dictionary within a YAML value."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from dictionaries(item)


def calls(value):
    """The name and options of each use of one of our modules."""
    for task in dictionaries(value):
        yield from ((key.removeprefix(PREFIX), task[key] or {}) for key in task if str(key).startswith(PREFIX))


def argument_spec(module):
    return importlib.import_module(f"ansible_collections.hubspoke.k8s.plugins.modules.{module}").ARGUMENT_SPEC


def entry_specs():
    """The fields of the options whose entries the code checks later, as argument specs."""

    def rule(fields):
        return {
            name: {"type": kind.__name__, "required": name not in interpreters._MAY_BE_ABSENT}
            for name, kind in fields.items()
        }

    specs = {"url": URL, "kustomize": KUSTOMIZE, "helm": HELM, "patches": patches._PATCH}
    specs["template"] = TEMPLATE
    specs["dependency_rules"] = rule(interpreters._RULE)
    specs["dependency_rules"]["references"] |= {"elements": "dict", "options": rule(interpreters._REFERENCE)}
    for option, fields in payload._ENTRY_FIELDS.items():
        specs[option] = {name: {"type": "str", "required": name == "src"} for name in fields}
    types = {"string": "str", "integer": "int", "object": "dict", None: "raw"}
    for option, (resource, fields) in LISTS.items():
        ignored = ("id", "apiVersion", "kind") if resource else ("id",)  # accepted for kubefirst's sake
        specs[option] = {
            name: {"type": types[schema.get("type")], "required": name in ("apiVersion", "kind")}
            for name, schema in fields.items()
            if name not in ignored
        }
    return specs


def accepted(module):
    """All that a task may give, and `request` if the action plugin sets it."""
    spec, entries = dict(argument_spec(module)), entry_specs()
    if "run_as_module(" in (ROOT / f"plugins/modules/{module}.py").read_text():
        spec = _options.declared(spec) | {name: spec[name] for name in spec.keys() & {"release_info"}}
    nested = (
        name for name in spec.keys() & entries.keys() if "choices" not in spec[name] and spec[name]["type"] != "bool"
    )
    spec |= {name: {**spec[name], "options": entries[name]} for name in nested}
    if module == "watcher":  # as options of their own, two names that differ only in case break the HTML docs
        assert spec.pop("statefulsets") == spec["statefulSets"]
        spec["statefulSets"]["aliases"] = ["statefulsets"]
    return spec


def work_entry():
    return {name: one for name, one in accepted("manifestwork").items() if name in _options.WORK} | {"clusters": {}}


def contract(options, prefix=""):
    """Documented options or an argument spec, as comparable facts by dotted name."""
    facts = {}
    for name, one in options.items():
        facts[prefix + name] = {
            "type": one.get("type", "str"),
            "required": one.get("required", False),
            **{key: one.get(key) for key in ("elements", "default", "choices", "aliases")},
        }
        facts |= contract(one.get("options") or one.get("suboptions") or {}, f"{prefix}{name}.")
    return facts


def validate(spec, given):
    """As the code does. An expression can stand for any value."""
    known = {name: value for name, value in given.items() if name not in spec or not str(value).startswith("{{")}
    level = {name: {key: one[key] for key in one.keys() - {"options"}} for name, one in spec.items()}
    validated({name: one for name, one in level.items() if name in known or name not in given}, known)
    for name, value in known.items():
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict) and "options" in spec.get(name, {}):
                validate(spec[name]["options"], entry)


@pytest.mark.parametrize("module", MODULES)
def test_a_module_documents_the_options_that_it_takes(module):
    assert contract(module_docs()[module]["doc"]["options"]) == contract(accepted(module))


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_examples_are_valid(module):
    examples = yaml.safe_load(module_docs()[module]["examples"])
    assert module in dict(calls(examples))
    for name, options in calls(examples):
        validate(accepted(name), options)
    for variables in dictionaries(examples):
        for entry in variables.get("hubspoke_works", ()):
            validate(work_entry(), entry)


def test_copies_of_a_return_value_are_equal():
    """ansible-core 2.18 and 2.19 cannot take return values from a fragment."""
    copies = defaultdict(dict)
    for module, docs in module_docs().items():
        for name, one in docs["return"].items():
            fields = {
                key: field
                for key, field in one.get("contains", {}).items()
                if key not in ("drifted", "drift", "foreign_fields", "resources", "paused", "synced")
            }
            copies[name][
                json.dumps(
                    {**one, "contains": fields, "version_added": None, "version_added_collection": None}, sort_keys=True
                )
            ] = module
    del copies["target"]  # promote's and push_registration's share only the name
    assert {name: sorted(versions.values()) for name, versions in copies.items() if len(versions) > 1} == {}


def test_the_action_group_and_the_action_plugins_cover_the_modules():
    group = load(ROOT / "meta/runtime.yml")["action_groups"]["k8s"]
    assert sorted(group) == [module for module in MODULES if "hub" in argument_spec(module)]
    actions = sorted(path.stem for path in (ROOT / "plugins/action").glob("[a-z]*.py"))
    assert actions == MODULES
    for module in group:
        action = importlib.import_module(f"ansible_collections.hubspoke.k8s.plugins.action.{module}").ActionModule
        assert action.module.ARGUMENT_SPEC is argument_spec(module)


@pytest.mark.parametrize("module", ["fleet_prepare", "fleet_run"])
def test_the_fleet_runner_offers_its_operations(module):
    assert argument_spec(module)["operation"]["choices"] == list(OPERATIONS)


@pytest.mark.parametrize("module", MODULES)
def test_a_module_states_its_attributes(module):
    doc = module_docs()[module]["doc"]
    assert doc["module"] == module
    assert all(doc["attributes"][name].keys() >= {"description", "support"} for name in ("check_mode", "diff_mode"))
    groups = load(ROOT / "meta/runtime.yml")["action_groups"]
    membership = [PREFIX + name for name, members in groups.items() if module in members]
    assert doc["attributes"].get("action_group", {}).get("membership", []) == membership


def test_the_inventory_plugins_examples_are_valid():
    (docs,) = json.loads(ansible_doc("inventory", ["clusters"], "--json")).values()
    spec = {name: {"type": "raw", "required": one.get("required")} for name, one in docs["doc"]["options"].items()}
    spec |= _options.HUB | {"rancher": {"type": "dict", "options": _options.RANCHER}}
    spec["source"] |= {"choices": list(docs["doc"]["options"]["source"]["choices"])}
    examples = list(yaml.safe_load_all(docs["examples"]))
    assert examples
    for example in examples:
        validate(spec, example)


@pytest.mark.parametrize("source", ["urls", "works"])
def test_an_event_source_documents_what_it_takes(source):
    """ansible-doc knows no event sources, so nothing else reads these strings."""
    strings = runpy.run_path(str(ROOT / f"extensions/eda/plugins/event_source/{source}.py"))
    spec = {
        "urls": urls._SPEC
        | {"urls": {**urls._SPEC["urls"], "options": urls._URL | urls._LOCATION | {"url": {"type": "str"}}}}
        | {"repositories": {"type": "list", "elements": "dict"}},
        "works": works._SPEC | {"hub": {"type": "dict"}},  # its documentation refers to the modules'
    }[source]
    assert contract(yaml.safe_load(strings["DOCUMENTATION"])["options"]) == contract(spec)
    validate(spec, dict(calls(yaml.safe_load(strings["EXAMPLES"])))[source])
    event = urls.event(source, [])
    returned = yaml.safe_load(strings["RETURN"])
    assert {name: one["contains"].keys() for name, one in returned.items()} == {n: v.keys() for n, v in event.items()}


def entry_points(role):
    return load(ROOT / f"roles/{role}/meta/argument_specs.yml")["argument_specs"]


def role_spec(role):
    return entry_points(role)["main"]


def role_options(role):
    return role_spec(role)["options"]


def role_defaults(role):
    return load(ROOT / f"roles/{role}/defaults/main.yml")


def tasks_from(path):
    """With those of the files that they import."""
    tasks = load(path)
    for task in list(dictionaries(tasks)):
        for keyword in task.keys() & {"ansible.builtin.import_tasks", "ansible.builtin.include_tasks"}:
            target = task[keyword]
            tasks += tasks_from(path.parent / (target["file"] if isinstance(target, dict) else target))
        if role := task.get("ansible.builtin.import_role") or task.get("ansible.builtin.include_role"):
            tasks += tasks_from(ROOT / f"roles/{role['name'].removeprefix(PREFIX)}/tasks/{role['tasks_from']}.yml")
    return tasks


# No task passes these to a module: the fleet runner reads them.
OF_THE_RUNNER = {f"hubspoke_{name}" for name in ("stages", "hold", "skip_stages", "match_stage", "rollback_scope")}


def all_tasks():
    return [load(path) for pattern in ("playbooks/*.yml", "roles/*/tasks/*.yml") for path in ROOT.glob(pattern)]


def texts_of(dictionary):
    """Its own strings, each with its key."""
    for key, value in dictionary.items():
        yield from ((key, text) for text in (value if isinstance(value, list) else [value]) if isinstance(text, str))


def inputs_of(tasks):
    """The variables that tasks read and do not set themselves."""
    used, own = set(), set()
    for one in dictionaries(tasks):
        texts = (text for key, text in texts_of(one) if key != "tags")
        used.update(name for text in texts for name in VARIABLE.findall(text))
        used.update(variables_read_by(one))
        own.update([one.get("register"), one.get("loop_var"), *one.get("vars", ())])
    return used - own


@pytest.mark.parametrize("role", ROLES)
def test_a_role_specifies_the_variables_that_it_reads(role):
    for name, spec in entry_points(role).items():
        read = inputs_of(tasks_from(ROOT / f"roles/{role}/tasks/{name}.yml"))
        assert spec["options"].keys() == read - UNSPECIFIED
        assert contract(spec["options"]).items() <= contract(role_options(role)).items()


@pytest.mark.parametrize("role", ROLES)
def test_a_role_has_the_defaults_that_it_specifies(role):
    specified = {name: one["default"] for name, one in role_options(role).items() if "default" in one}
    defaults = {
        name: value for name, value in role_defaults(role).items() if value is not None and name not in UNSPECIFIED
    }
    assert defaults == specified
    assert role_defaults(role).keys() - UNSPECIFIED <= role_options(role).keys()


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_example_is_valid(role):
    uses = [
        one for one in dictionaries(yaml.safe_load(role_spec(role)["examples"])) if one.get("role") == PREFIX + role
    ]
    assert uses
    entries = {
        "hubspoke_works": work_entry(),
        "hubspoke_hub": accepted("hub")["hub"]["options"],
        "hubspoke_spoke": accepted("work_apply")["spoke"]["options"],
        "hubspoke_promote": accepted("promote"),
        "hubspoke_register": accepted("push_registration"),
    }
    spec = {name: {"type": "raw"} for name in role_defaults(role)} | role_options(role)
    spec |= {name: {**spec[name], "options": entries[name]} for name in spec.keys() & entries.keys()}
    for use in uses:
        parameters = {name: value for name, value in use.items() if name not in ("role", "vars")}
        assert parameters.keys() <= role_options(role).keys()  # Ansible refuses any other
        validate(spec, parameters | use.get("vars", {}))


def test_every_role_renders():
    text = ansible_doc("role", ROLES)
    assert [name for role in ROLES for name in (PREFIX + role, *role_options(role)) if name not in text] == []


def inline_defaults():
    """Each `NAME | default(CONSTANT)` in tasks and playbooks."""
    for one in dictionaries(all_tasks()):
        for key, text in texts_of(one):
            tree = jinja2.Environment().parse(f"{{{{ {text} }}}}" if key == "when" else text)
            for call in tree.find_all(jinja2.nodes.Filter):
                name, given = getattr(call.node, "name", ""), call.args[:1]
                is_constant = given and isinstance(given[0], jinja2.nodes.Literal)
                if call.name == "default" and VARIABLE.fullmatch(name) and is_constant:
                    yield name, given[0].as_const()


def manual():
    return "\n".join(path.read_text() for path in sorted(ROOT.glob("docs/**/*.md")))


def defaults_in_the_manual():
    for table in re.findall(r"(?m)^\| Variable \| Default \|.*\n((?:\|.*\n)+)", manual()):
        for names, default in re.findall(r"(?m)^\|([^|]+)\| `([^`]+)` \|", table):
            yield from ((name, yaml.safe_load(default)) for name in VARIABLE.findall(names))


def test_a_variable_has_one_default_and_one_type():
    defaults, kinds = defaultdict(set), defaultdict(set)
    origins = [pair for role in ROLES for pair in role_defaults(role).items()]
    in_the_manual = list(defaults_in_the_manual())
    assert in_the_manual, "the manual has no table with the columns Variable and Default"
    for name, value in (*origins, *inline_defaults(), *in_the_manual):
        defaults[name].add(str(value))
    for role in ROLES:
        for name, facts in contract(role_options(role)).items():
            kinds[name].add(str(facts))
    assert {name: found for name, found in (*defaults.items(), *kinds.items()) if len(found) > 1} == {}


def test_a_variable_agrees_with_the_option_that_it_feeds():
    variables = {name: one for role in ROLES for name, one in role_options(role).items()}
    passed_on = re.compile(r"\{\{ (\w+)( or omit| \| default\([^)]*\))? \}\}")
    compared = set()
    for module, options in calls(all_tasks()):
        for name, value in options.items():
            if (match := passed_on.fullmatch(str(value))) and match[1] in variables:
                variable, option, place = variables[match[1]], argument_spec(module)[name], f"{match[1]}: {module}"
                compared.add(match[1])
                assert variable["type"] in (option["type"], "raw"), place
                assert variable.get("choices") == option.get("choices"), place
                if "default" in option:
                    assert variable.get("default") == option["default"], place
                elif name not in ("wait", "project", "compare_project"):  # unless told, a module does none of these
                    assert not variable.get("default"), place
    others = {"hubspoke_approved", "hubspoke_parallel", "hubspoke_serial", "sandbox_dir"}
    assert variables.keys() - compared == others | OF_THE_RUNNER


def test_the_manual_has_every_variable():
    variables = inputs_of(all_tasks()).union(*map(role_defaults, ROLES))
    assert variables - set(VARIABLE.findall(manual())) == set()
