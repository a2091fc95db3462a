"""Read managedFields, and do set arithmetic on field ownership."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..._kube.resources import Object
from ..._manifest.identity import dig
from ..model.work import DEFAULT_MANAGER

# A set of fields in the FieldsV1 format: a tree of "f:NAME", "k:KEYS", "v:VALUE" and "." (the node itself).
Fields = dict[str, Any]
Tokens = tuple[str, ...]  # a path in such a tree
Place = tuple[str, ...]  # a path of map keys in an object


def managed_entries(obj: Object) -> list[Object]:
    return dig(obj, "metadata", "managedFields") or []


def fields_of(entry: Object) -> Fields:
    return entry.get("fieldsV1") or {}


def is_applied_by(entry: Object, manager: str) -> bool:
    return entry["manager"] == manager and entry["operation"] == "Apply" and not entry.get("subresource")


def applied_entry(obj: Object, manager: str) -> Object:
    return next((entry for entry in managed_entries(obj) if is_applied_by(entry, manager)), {})


def applied_fields(obj: Object, manager: str) -> Fields:
    return fields_of(applied_entry(obj, manager))


def tokens_of(path: Iterable[str]) -> Tokens:
    return tuple(f"f:{name}" for name in path)


def replicas_set_by_controller(obj: Object) -> bool:
    return any(
        dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None
        and not entry["manager"].startswith(("kubectl", DEFAULT_MANAGER))
        for entry in managed_entries(obj)
    )


def entries_in_own_version(obj: Object) -> list[Object]:
    """Return the object's managedFields as if every manager had used the API version in which it was read."""
    same: dict[tuple[str, ...], list[Object]] = defaultdict(list)
    for entry in managed_entries(obj):
        same[entry["manager"], entry["operation"], entry.get("subresource", "")].append(entry)
    return [
        {**entries[-1], "apiVersion": obj["apiVersion"], "fieldsV1": union(map(fields_of, entries))}
        for entries in same.values()
    ]


def union(trees: Iterable[Fields]) -> Fields:
    total: Fields = {}
    for tree in trees:
        for token, child in tree.items():
            if token in total and bool(total[token]) != bool(child):
                total[token] = {".": {}, **(total[token] or child)}  # an empty node stands for the node itself
            else:
                total[token] = union([total.get(token, {}), child])
    return total


def difference(tree: Fields, other: Fields) -> Fields:
    rest: Fields = {}
    for token, child in tree.items():
        if token not in other:
            rest[token] = child
        elif left := difference(child, other[token]):
            rest[token] = left
    return rest


def split(tree: Fields, spared: Iterable[Tokens]) -> tuple[Fields, Fields]:
    """Split a field set into the part that is off the spared paths and the part that is on them."""
    taken: Fields = {}
    left: Fields = {}
    for token, child in tree.items():
        below = [path[1:] for path in spared if path[0] in (token, "*")]
        if () in below or (below and not child):
            left[token] = child
        elif below:
            child_taken, child_left = split(child, below)
            if child_taken:
                taken[token] = child_taken
            if child_left:
                left[token] = child_left
        else:
            taken[token] = child
    if left and "." in taken:  # a map stays with the keys that stay
        left["."] = taken.pop(".")
    return taken, left


def remove_fields(value: Any, doomed: Fields, owned: Fields, wanted: Any = None) -> None:
    """Remove the `doomed` fields that are not `owned`. Those that `wanted` also has stay, to be overwritten."""
    for token, child in doomed.items():
        successor = next((wanted[place] for place in _locate(wanted, token)), None)
        for place in reversed(_locate(value, token)):
            is_replaced_whole = not child and isinstance(successor, dict | list)
            if token in owned or not (successor is None or is_replaced_whole):
                remove_fields(value[place], child, owned.get(token, {}), successor)
            else:
                del value[place]


def _locate(value: Any, token: str) -> list[Any]:
    """Return the keys or indexes that a FieldsV1 token selects. A list may have the same key more than once."""
    prefix, _, text = token.partition(":")
    if prefix == "f" and isinstance(value, dict):
        return [text] if text in value else []
    if prefix not in ("k", "v") or not isinstance(value, list):
        return []
    wanted = json.loads(text)
    return [
        index
        for index, item in enumerate(value)
        if item == wanted or (prefix == "k" and all(dig(item, key) == part for key, part in wanted.items()))
    ]
