"""Report the fields that others have added to our objects, and that a sync leaves alone."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator

from ..._kube.resources import Object
from ..model.entry import Entry
from ..model.survey import Survey
from .fields import Fields, Tokens, applied_fields, difference, fields_of, managed_entries, split
from .managers import Named, Role, role_of
from .shared_lists import fields_with_kept_items
from .takeover import NEVER_FOLDED, spared_paths

# The server sets these in the name of whoever made the object.
_BOOKKEEPING: list[Tokens] = [
    *NEVER_FOLDED,
    ("f:metadata", "f:labels", "f:kubernetes.io/metadata.name"),
    ("f:metadata", "f:annotations", "f:deprecated.daemonset.template.generation"),
]


def foreign_fields_by_work(survey: Survey, named: Named) -> dict[str, list[Object]]:
    found: dict[str, list[Object]] = defaultdict(list)
    for entry in survey.active_entries:
        if entry.is_writable and (obj := survey.objects.get(entry.key)):
            found[entry.work.bundle] += foreign_fields(entry, obj, named)
    return found


def foreign_fields(entry: Entry, obj: Object, named: Named) -> list[Object]:
    """List the fields that others own on one object, one item per field manager. It holds paths, never values."""
    if entry.strategy.type != "Update" or not (ours := applied_fields(obj, entry.strategy.manager)):
        return []  # the object is not ours alone
    ours, _ = split(ours, fields_with_kept_items(entry.body, obj))
    found: dict[str, set[str]] = defaultdict(set)
    for managed in managed_entries(obj):
        role = role_of(managed["manager"], named)
        if role in (Role.UNKNOWN, Role.DEPLOYER, Role.CONSOLE) and not managed.get("subresource"):
            spared = _BOOKKEEPING + ([] if role is Role.UNKNOWN else spared_paths(entry.identity, obj))
            found[managed["manager"]].update(_paths(difference(split(fields_of(managed), spared)[0], ours), ""))
    return [
        {"object": str(entry.identity), "manager": manager, "fields": sorted(paths)}
        for manager, paths in sorted(found.items())
        if paths
    ]


def _paths(tree: Fields, parent: str) -> Iterator[str]:
    for token, child in tree.items():
        prefix, _, text = token.partition(":")
        if prefix == "v":
            yield parent
        elif prefix == "k":
            path = f"{parent}[{','.join(f'{key}={value}' for key, value in json.loads(text).items())}]"
            yield from _paths(child, path) if child and "." not in child else [path]
        elif prefix == "f":
            path = f"{parent}.{text}" if parent else text
            yield from _paths(child, path) if child else [path]
