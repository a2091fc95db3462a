"""Handle what is special about extra variables, which come from `-e` or from an AWX survey."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._kube.errors import InputError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def require_check_mode_for_plan(plan: object) -> None:
    """Refuse a real run that was asked for a plan. `plan` is the value of the extra variable `hubspoke_plan`."""
    if plan:
        raise InputError(
            "hubspoke_plan is set as an extra variable, but this run is not in check mode and would make real "
            "changes. For a plan, add --check or run the playbook hubspoke.k8s.plan. For a real run, leave it out."
        )


def restore_survey_text(variables: MutableMapping[str, Any], arguments: Sequence[str]) -> None:
    """Give each survey answer among one task's `variables` the text that was typed.

    AWX passes an answer as `!unsafe '1.10'`, and from 2.19 ansible-core ignores those quotes and reads the number 1.1.
    `arguments` are the values of the command line's `-e` options.
    """
    for name, node in _unsafe_nodes(tuple(arguments)).items():
        if name in variables:
            # A user's own "false" may well stand in an `if`, where text would be true.
            variables[name] = _restored(variables[name], node, keeps_booleans=not name.startswith("hubspoke_"))


@cache
def _unsafe_nodes(arguments: tuple[str, ...]) -> dict[str, yaml.Node]:
    """Return the YAML node of each extra variable whose file or argument uses the tag `!unsafe`."""
    nodes: dict[str, yaml.Node] = {}
    for argument in arguments:
        with suppress(OSError, ValueError, yaml.YAMLError):  # Ansible has reported what is wrong with it
            path = Path(argument[1:]).expanduser() if argument.startswith("@") else None
            text = path.read_text() if path and path.is_file() else argument  # a pipe cannot be read again
            if "!unsafe" in text:
                nodes |= _children(yaml.compose(text, _LOADER))
    return nodes


def _children(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {key.value: child for key, child in pairs if isinstance(key, yaml.ScalarNode)}


def _restored(value: Any, node: yaml.Node, *, keeps_booleans: bool) -> Any:
    if isinstance(value, Mapping) and (children := _children(node)):
        return {
            key: _restored(item, children[key], keeps_booleans=keeps_booleans) if key in children else item
            for key, item in value.items()
        }
    if isinstance(value, list) and isinstance(node, yaml.SequenceNode) and len(value) == len(node.value):
        return [_restored(*pair, keeps_booleans=keeps_booleans) for pair in zip(value, node.value, strict=True)]
    is_converted = isinstance(value, int | float | datetime.date | None)
    is_quoted = isinstance(node, yaml.ScalarNode) and node.tag == "!unsafe" and bool(node.style)
    if is_converted and is_quoted and not (keeps_booleans and isinstance(value, bool)):
        with suppress(yaml.YAMLError, ValueError):
            if yaml.safe_load(node.value) == value:  # otherwise a later `-e` has set it
                return node.value
    return value
