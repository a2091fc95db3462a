"""Follow the references that a user declares for a kind."""

from __future__ import annotations

from typing import Any

from .._expressions import jsonpath
from .._expressions.errors import ExpressionError
from .._expressions.jsonpath_syntax import parse
from .._kube.errors import InputError
from .._kube.resources import Object
from .._manifest.identity import identify
from .._manifest.paths import Path, value_at
from .._manifest.references import Reference

_RULE: dict[str, type] = {"api_version": str, "kind": str, "references": list}
_REFERENCE = {"api_version": str, "kind": str, "name_path": str, "namespace_path": str, "optional": bool}
_MAY_BE_ABSENT = ("namespace_path", "optional")
_TYPE_NAMES: dict[type, str] = {str: "text that is not empty", list: "a list", bool: "true or false"}


class DeclaredRules:
    """Validate the user's `dependency_rules`, and find an object's references by them."""

    def __init__(self, rules: list[Object]) -> None:
        self._by_kind: dict[tuple[str, str], list[Object]] = {}
        for number, rule in enumerate(rules, 1):
            _check(rule, _RULE, f"Dependency rule {number}")
            for position, entry in enumerate(rule["references"], 1):
                _check(entry, _REFERENCE, f"Reference {position} of dependency rule {number}")
            self._by_kind.setdefault((rule["api_version"], rule["kind"]), []).extend(rule["references"])

    def references(self, obj: Object) -> list[Reference] | None:
        entries = self._by_kind.get((obj["apiVersion"], obj["kind"]))
        return None if entries is None else [found for entry in entries for found in _follow(entry, obj)]


def _check(given: Any, fields: dict[str, type], where: str) -> None:
    if not isinstance(given, dict):
        raise InputError(f"{where} must be a dictionary with the keys {', '.join(fields)}.")
    if unknown := [key for key in given if key not in fields]:
        raise InputError(f"{where} has the unknown key {unknown[0]!r}. Use {', '.join(fields)}.")
    for key, expected in fields.items():
        value = given.get(key)
        if key in _MAY_BE_ABSENT and value in (None, ""):
            continue
        if not isinstance(value, expected) or value == "":
            raise InputError(f"{where} needs {key} to be {_TYPE_NAMES[expected]}.")
        if key.endswith("_path"):
            try:
                parse(given[key])
            except ExpressionError as error:
                raise InputError(f"{where} has a wrong {key}: {error}.") from None


def _follow(entry: Object, obj: Object) -> list[Reference]:
    names = _texts(entry["name_path"], obj)
    namespaces = _texts(entry["namespace_path"], obj) if entry.get("namespace_path") else {}
    return [
        Reference(
            entry["api_version"],
            entry["kind"],
            _namespace_of(place, namespaces, obj),
            name,
            optional=bool(entry.get("optional")),
        )
        for place, name in names.items()
    ]


def _namespace_of(place: Path, namespaces: dict[Path, str], obj: Object) -> str:
    """Return the namespace that belongs to a name, ignoring those in other items of a list that holds the name."""
    found = set()
    for path, namespace in namespaces.items():
        fork = next((ours for ours, theirs in zip(place, path, strict=False) if ours != theirs), None)
        if not isinstance(fork, int):
            found.add(namespace)
    if len(found) > 1:
        raise InputError(
            f"A namespace_path for {identify(obj)} does not give one namespace for each name. "
            "Point it at one field, or at a field of the same list items as name_path."
        )
    return found.pop() if found else ""


def _texts(expression: str, obj: Object) -> dict[Path, str]:
    """Return the non-empty texts that a JSONPath selects, by their paths."""
    where = f"The path {expression} of a dependency rule"
    try:
        places = jsonpath.locate(expression, obj)
    except ExpressionError as error:
        raise InputError(f"{where} fails on {identify(obj)}: {error}.") from None
    texts = {}
    for place in places:
        value = value_at(obj, place)
        if not isinstance(value, str | None):
            raise InputError(f"{where} selects something other than text in {identify(obj)}. End it at a name.")
        if value:
            texts[place] = value
    return texts
