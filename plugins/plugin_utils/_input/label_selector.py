"""Parse label selectors, spelt as for `kubectl --selector` or as a dictionary of labels."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...module_utils._kube.errors import InputError

_TERM = re.compile(
    r"!\s*(?P<absent>[\w./-]+)"
    r"|(?P<key>[\w./-]+)(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?"
)


class Requirement(NamedTuple):
    """A requirement is one term of a label selector."""

    key: str
    values: tuple[str, ...] | None  # None: any value
    is_negated: bool = False

    def is_met(self, labels: Mapping[str, object]) -> bool:
        return (self.key in labels and (self.values is None or labels[self.key] in self.values)) != self.is_negated


def requirements(selector: object) -> list[Requirement]:
    if isinstance(selector, dict) and all(isinstance(value, str) for value in selector.values()):
        return [Requirement(key, (value,)) for key, value in selector.items()]
    terms = re.split(r",(?![^()]*\))", selector) if isinstance(selector, str) else [""]
    return [_requirement(term.strip()) for term in terms]


def _requirement(text: str) -> Requirement:
    term = _TERM.fullmatch(text)
    if not term:
        raise InputError("`label_selector` must be like `app=web,tier in (a,b)`, or a dictionary of strings")
    if term["absent"]:
        return Requirement(term["absent"], None, is_negated=True)
    listed = term["value"] if term["sign"] else term["values"]
    values = None if listed is None else tuple(value.strip() for value in listed.split(","))
    return Requirement(term["key"], values, term["sign"] == "!=" or term["word"] == "notin")
