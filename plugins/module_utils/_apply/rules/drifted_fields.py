"""Name the fields of an object that someone else has changed, removed or added. No value is ever read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._kube.resources import Object
from ..._model.resource import ManagedResource
from .drift import Drift, with_blank_keys
from .foreign_fields import paths_in
from .managed_fields import Fields, applied_fields

_NEVER_OWNED = {"apiVersion", "kind", "metadata.name", "metadata.namespace", "status"}
_ITEM_KEYS = ("name", "containerPort", "port", "mountPath", "type")


def drifted_fields(resource: ManagedResource, obj: Object, drift: Drift) -> list[str]:
    """List the paths that a sync would put back. Whoever changes or removes a field takes it from our field manager."""
    manager = resource.strategy.manager
    ours = with_blank_keys(applied_fields(obj, manager), resource.body, obj, manager)
    skipped = _NEVER_OWNED | ({"spec.replicas"} if drift.is_autoscaled(resource, obj) else set())
    lost = [path for path in _lost(resource.body, ours or None, "") if path not in skipped]
    edits = drift.migration(resource, obj).edits if resource.strategy.type == "Update" else []
    return sorted({*lost, *(path for fields in edits for path in paths_in(fields))})


def _lost(desired: Any, owned: Fields | None, path: str) -> Iterator[str]:
    """Yield the paths in `desired` that the tree `owned` lacks. An empty tree owns a value as a whole."""
    if desired in (None, "", [], {}) or owned == {}:
        return
    if isinstance(desired, dict):
        for key, value in desired.items():
            yield from _lost(value, (owned or {}).get(f"f:{key}"), f"{path}.{key}" if path else key)
    elif isinstance(desired, list) and owned:
        keyed = [(json.loads(token[2:]), tree) for token, tree in owned.items() if token.startswith("k:")]
        for item in desired:
            if not isinstance(item, dict):
                yield from [] if f"v:{json.dumps(item)}" in owned else [path]
            elif found := next((one for one in keyed if _has_key(item, one[0])), None):
                yield from _lost(item, found[1], f"{path}[{','.join(f'{k}={v}' for k, v in found[0].items())}]")
            else:
                yield next((f"{path}[{key}={item[key]}]" for key in _ITEM_KEYS if key in item), path)
    else:
        yield path


def _has_key(item: Object, key: Object) -> bool:
    """Tell whether a list item has this key. The server fills in what the manifest leaves to a default."""
    return all(item.get(name, value) == value for name, value in key.items())
