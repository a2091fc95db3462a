"""Choose the rule that gives an object's references: the first that supports its kind, in Karmada's order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._expressions import jsonpath, lua
from .._expressions.errors import ExpressionError
from .._expressions.jsonpath_syntax import parse
from .._kube.client import Client
from .._kube.errors import ApiError, HubspokeError, InputError, UnreachableError
from .._kube.resources import Object
from .._manifest.identity import dig, identify, text_at
from .._manifest.paths import Path, value_at
from .._manifest.references import Reference, built_in_references, pod_references
from .._memo import cached_property
from . import webhook


class Interpreters:
    """Find an object's references by Karmada's scripts, its webhooks, the user's rules, or the built-in ones."""

    def __init__(self, hub: Client, declared: list[Object], environ: Mapping[str, str]) -> None:
        self._hub = hub
        self._declared = DeclaredRules(declared)
        self._environ = environ

    def references(self, obj: Object) -> list[Reference] | None:
        """Return an object's references, or None if no rule supports its kind."""
        for level in (self._from_scripts, self._from_webhook, self._declared.references, built_in_references):
            if (found := level(obj)) is not None:
                return found
        return None

    def _from_scripts(self, obj: Object) -> list[Reference] | None:
        answers = []
        for customization in self._customizations:
            script = text_at(customization, "spec", "customizations", "dependencyInterpretation", "luaScript")
            if script and all(dig(customization, "spec", "target", key) == obj[key] for key in ("apiVersion", "kind")):
                with _blaming(f"The Lua of {identify(customization)}", obj):
                    answers.append(read_references(lua.get_dependencies(script, obj, pod_dependencies)))
        return [reference for answer in answers for reference in answer] if answers else None

    def _from_webhook(self, obj: Object) -> list[Reference] | None:
        for configuration in self._webhook_configurations:
            for hook in sorted(configuration.get("webhooks") or (), key=lambda each: text_at(each, "name")):
                if webhook.supports(hook, obj):
                    with _blaming(f"The webhook {text_at(hook, 'name')} of {identify(configuration)}", obj):
                        return read_references(webhook.ask(hook, obj, self._hub, self._environ))
        return None

    @cached_property
    def _customizations(self) -> list[Object]:
        return self._list("resourceinterpretercustomizations")

    @cached_property
    def _webhook_configurations(self) -> list[Object]:
        return self._list("resourceinterpreterwebhookconfigurations")

    def _list(self, plural: str) -> list[Object]:
        root = "/apis/config.karmada.io/v1alpha1"
        try:
            return sorted(self._hub.list(f"{root}/{plural}"), key=identify)
        except ApiError as error:
            # Authorization comes before routing, so a kind that is not served may be forbidden too.
            if error.code == 404 or (error.code == 403 and not self._serves(root, plural)):
                return []
            raise HubspokeError(f"Cannot list the {plural} of the hub, which decide on dependencies: {error}") from None

    def _serves(self, root: str, plural: str) -> bool:
        return any(entry["name"] == plural for entry in dig(self._hub.get(root), "resources") or ())


@contextmanager
def _blaming(interpreter: str, obj: Object) -> Iterator[None]:
    try:
        yield
    except UnreachableError:
        raise
    except HubspokeError as error:
        raise HubspokeError(
            f"{interpreter} on the hub fails for {identify(obj)}: {error}. Repair it, or promote without dependencies."
        ) from None


# Follow the references that a user declares for a kind.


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


# Read and write references in the form that Karmada's scripts and webhooks use.


_LABEL_TEXT = re.compile(r"[\w./-]*", re.ASCII)
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
_BAD_SELECTOR = "it returns a labelSelector that is not valid"


def read_references(answer: Any) -> list[Reference]:
    """Parse the references that a script or webhook returned. An error holds only the cause."""
    if not isinstance(answer, list | None):
        raise HubspokeError("it does not return a list of references")
    references = []
    for entry in answer or ():
        api_version, kind, name = (text_at(entry, key) for key in ("apiVersion", "kind", "name"))
        if not api_version or not kind:
            raise HubspokeError("it returns a reference without apiVersion or kind")
        if not all(isinstance(entry.get(key), str | None) for key in ("name", "namespace")):
            raise HubspokeError("it returns a name or namespace that is not text")
        if name or entry.get("labelSelector") is not None:
            selector = "" if name else _selector_text(entry["labelSelector"] or {})
            optional = entry.get("optional") is True
            references.append(Reference(api_version, kind, text_at(entry, "namespace"), name, selector, optional))
    return references


def pod_dependencies(template: Any, namespace: str) -> list[Object]:
    """Answer kube.getPodDependencies for a script. `optional` is our addition, so that it survives the script."""
    return [
        {"apiVersion": "v1", "kind": each.kind, "namespace": namespace, "name": each.name, "optional": each.optional}
        for each in pod_references(dig(template, "spec"))
    ]


def _selector_text(selector: Any) -> str:
    # An unknown key would otherwise select everything.
    if not isinstance(selector, dict) or selector.keys() - {"matchLabels", "matchExpressions"}:
        raise HubspokeError(_BAD_SELECTOR)
    labels, expressions = selector.get("matchLabels") or {}, selector.get("matchExpressions") or []
    if not isinstance(labels, dict) or not isinstance(expressions, list):
        raise HubspokeError(_BAD_SELECTOR)
    terms = [f"{_label(key)}={_label(value)}" for key, value in sorted(labels.items())]
    for expression in expressions:
        form, values = _OPERATORS.get(text_at(expression, "operator")), dig(expression, "values") or []
        if not form or not isinstance(values, list) or not text_at(expression, "key"):
            raise HubspokeError(_BAD_SELECTOR)
        terms.append(form.format(_label(expression["key"]), ",".join(map(_label, values))))
    return ",".join(terms)


def _label(text: Any) -> str:
    if not isinstance(text, str) or not _LABEL_TEXT.fullmatch(text):
        raise HubspokeError(_BAD_SELECTOR)
    return text
