"""Ansible's private names stay in one file, and its plugin API in the folders that adapt to Ansible."""

import ast
import inspect
import re

from ansible.plugins import AnsiblePlugin, action, inventory

from support.ansible import ROOT

COMPAT = ROOT / "plugins/plugin_utils/_ansible/compat.py"
ADAPTERS = (COMPAT.parent, ROOT / "plugins/action")
# Ansible's own guides tell plugins to use these.
PLUGIN_API = re.compile(
    r"_(task|templar|loader|connection|play_context|execute_module|low_level_execute_command"
    r"|compute_environment_string|supports_async|requires_connection|compose|read_config_data|add_host_to_\w+)"
)
PRIVATE = re.compile(r"_[a-z]\w*")
INHERITED = {
    name
    for source in map(inspect.getsource, (action.ActionBase, inventory, AnsiblePlugin))
    for name in re.findall(r"(?:self\.|def |\n    )(_[a-z]\w*)", source)
}


def inherited_names(cls):
    for node in ast.walk(cls):
        is_own = isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls", "super()")
        yield from INHERITED & {node.attr if is_own else getattr(node, "name", None) or getattr(node, "id", None)}


def private_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ClassDef) and re.search("Action|Inventory", " ".join(map(ast.unparse, node.bases))):
            yield from inherited_names(node)
        elif isinstance(node, ast.Attribute) and path.parent in ADAPTERS:  # elsewhere, ruff refuses `other._name`
            if PRIVATE.fullmatch(node.attr) and ast.unparse(node.value) not in ("self", "cls", "super()", "os"):
                yield node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            yield from filter(PRIVATE.fullmatch, [str(getattr(node.args[1], "value", ""))])
        elif isinstance(node, ast.Import | ast.ImportFrom) and re.match(r"\w+ ansible\b", ast.unparse(node)):
            yield from re.findall(r"\b_[a-z]\w*", ast.unparse(node))


def test_one_file_touches_ansibles_private_names():
    files = [path for part in ("plugins", "extensions") for path in (ROOT / part).rglob("*.py")]
    found = {path: names for path in files if (names := set(private_names(path)))}
    assert found.pop(COMPAT) >= {"_uuid", "_used_interpreter", "_formatted_source_context"}
    assert found[COMPAT.with_name("inventory.py")] >= {"_compose"}
    assert {
        (path.name, name)
        for path, names in found.items()
        for name in names
        if not (path.parent in ADAPTERS and PLUGIN_API.fullmatch(name))
    } == set()
