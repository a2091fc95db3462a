"""Read and write references in the form that Karmada's scripts and webhooks use."""

from __future__ import annotations

import re
from typing import Any

from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.identity import dig, text_at
from .._manifest.references import Reference, pod_references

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
