"""Report the fields that others have added to our objects, and that a sync leaves alone."""

from __future__ import annotations

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._kube.resources import Object
from ..._manifest.identity import dig, group_kind, text_at
from ..._manifest.references import POD_SPECS
from ..._model.live_state import LiveState
from ..._model.resource import ManagedResource
from .managed_fields import (
    Fields,
    Named,
    Role,
    Tokens,
    applied_fields,
    difference,
    fields_of,
    managed_entries,
    role_of,
    split,
    tokens_of,
)
from .manager_migration import NEVER_MIGRATED, ManagerMigration, spared_paths

# The server sets these in the name of whoever made the object.
_BOOKKEEPING: list[Tokens] = [
    *NEVER_MIGRATED,
    ("f:metadata", "f:labels", "f:kubernetes.io/metadata.name"),
    ("f:metadata", "f:annotations", "f:deprecated.daemonset.template.generation"),
]


def foreign_fields_by_work(live_state: LiveState, named: Named) -> dict[str, list[Object]]:
    found: dict[str, list[Object]] = defaultdict(list)
    for resource in live_state.active_resources:
        if resource.is_writable and (obj := live_state.objects.get(resource.key)):
            found[resource.work.bundle] += foreign_fields(resource, obj, named)
    return found


def foreign_fields(resource: ManagedResource, obj: Object, named: Named) -> list[Object]:
    """List the fields that others own on one object, one item per field manager. It holds paths, never values."""
    if resource.strategy.type != "Update" or not (ours := applied_fields(obj, resource.strategy.manager)):
        return []  # the object is not ours alone
    ours, _ = split(ours, fields_with_kept_items(resource.body, obj))
    found: dict[str, set[str]] = defaultdict(set)
    for managed in managed_entries(obj):
        role = role_of(managed["manager"], named)
        if role in (Role.UNKNOWN, Role.DEPLOYER, Role.CONSOLE) and not managed.get("subresource"):
            spared = _BOOKKEEPING + ([] if role is Role.UNKNOWN else spared_paths(resource.identity, obj))
            found[managed["manager"]].update(paths_in(difference(split(fields_of(managed), spared)[0], ours)))
    return [
        {"object": str(resource.identity), "manager": manager, "fields": sorted(paths)}
        for manager, paths in sorted(found.items())
        if paths
    ]


def paths_in(tree: Fields, parent: str = "") -> Iterator[str]:
    for token, child in tree.items():
        prefix, _, text = token.partition(":")
        if prefix == "v":
            yield parent
        elif prefix == "k":
            path = f"{parent}[{','.join(f'{key}={value}' for key, value in json.loads(text).items())}]"
            yield from paths_in(child, path) if child and "." not in child else [path]
        elif prefix == "f":
            path = f"{parent}.{text}" if parent else text
            yield from paths_in(child, path) if child else [path]


# Merge lists that we and a controller both add to, and that an apply can only replace whole. A server tracks no owner
# for their items, so an annotation does: a hash of each item that the manifest had, and, after a plus sign, of each
# that was kept for someone else.


LIST_ITEMS = "hubspoke.k8s/list-items"
_KEPT = "+"
_SELECTORS = ("namespaceSelector", "objectSelector")
_LISTS = {("", "ServiceAccount"): ("imagePullSecrets",), ("", "Node"): ("spec", "taints")}


class _Place(NamedTuple):
    holder: Object
    path: tuple[str, ...]  # of the list in its holder


def _places(obj: Object) -> Iterator[tuple[Tokens, _Place]]:
    """Yield each shared list of an object, with the path that managedFields has for it."""
    kind = group_kind(obj)
    pod_spec = POD_SPECS.get(kind)
    if path := (*pod_spec, "tolerations") if pod_spec else _LISTS.get(kind):
        yield tokens_of(path), _Place(obj, path)
    if kind[0] == "admissionregistration.k8s.io" and isinstance(obj.get("webhooks"), list):
        for webhook in filter(lambda one: text_at(one, "name"), obj["webhooks"]):
            key = "k:" + json.dumps({"name": webhook["name"]}, separators=(",", ":"))
            for selector in _SELECTORS:
                yield ("f:webhooks", key, f"f:{selector}"), _Place(webhook, (selector, "matchExpressions"))


def with_shared_items(body: Object, live: Object | None, migration: ManagerMigration | None) -> Object:
    """Return the body with the items that others added to its lists, and with the annotation that tracks them."""
    if not any(_places(body)):
        return body
    body, found = copy.deepcopy(body), dict(_places(live or {}))
    noted = text_at(live, "metadata", "annotations", LIST_ITEMS).split()
    notes: list[str] = []
    for field, place in _places(body):
        desired = _items(field, place)
        present = _items(field, found[field]) if field in found else {}
        notes += desired
        # Admission adds tolerations to a Pod in our name, and a Pod may lose none.
        is_shared = migration is not None and (bool(migration.keepers(field)) or group_kind(body) == ("", "Pod"))
        kept = {
            mark: item
            for mark, item in present.items()
            if mark not in desired and mark not in noted and (is_shared or _KEPT + mark in noted)
        }
        is_sent = _has_field(field, place)
        was_sent = any(mark in noted or _KEPT + mark in noted for mark in present)
        if (kept and (is_sent or was_sent)) or (was_sent and is_shared and not is_sent):
            merged = desired | kept
            # The spoke's order where the items are the same: a new one would restart pods, or wake the controller.
            _put(place, list((present if present.keys() == merged.keys() else merged).values()))
            notes += [_KEPT + mark for mark in kept]
    if notes:
        body["metadata"]["annotations"] = {**body["metadata"].get("annotations", {}), LIST_ITEMS: " ".join(notes)}
    return body


def fields_with_kept_items(body: Object, obj: Object) -> list[Tokens]:
    """Return the paths of the lists that may hold others' items, judging by the object's metadata alone."""
    has_kept_items = _KEPT in text_at(obj, "metadata", "annotations", LIST_ITEMS)
    return [field for field, _ in _places(body)] if has_kept_items else []


def _has_field(field: Tokens, place: _Place) -> bool:
    """Tell whether the object sets the field that holds a list. A selector counts with or without expressions."""
    name = field[-1].removeprefix("f:")
    holder = dig(place.holder, *place.path[: place.path.index(name)])
    return isinstance(holder, dict) and name in holder


def _items(field: Tokens, place: _Place) -> dict[str, Any]:
    items = dig(place.holder, *place.path)
    return {_mark(field, item): item for item in items} if isinstance(items, list) else {}


def _mark(field: Tokens, item: Any) -> str:
    if isinstance(item, dict):  # as a server stores it
        item = {key: value for key, value in item.items() if value not in (None, "", []) and key != "timeAdded"}
    return hashlib.sha256(json.dumps([field, item], sort_keys=True).encode()).hexdigest()[:8]


def _put(place: _Place, items: list[Any]) -> None:
    holder = place.holder
    for step in place.path[:-1]:
        if not isinstance(holder.get(step), dict):
            holder[step] = {}
        holder = holder[step]
    holder[place.path[-1]] = items
