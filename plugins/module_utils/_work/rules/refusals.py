"""Interpret a server's rejection of an update: which field is immutable, and which old field is in the way."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from typing import Any

from ..._kube.errors import ApiError
from ..._kube.resources import Object
from ..._manifest.paths import Path, counterpart, value_at
from .fields import managed_entries

_IMMUTABLE = re.compile(
    r"immutable|may not change once set|cannot change roleRef|pod updates may not change"
    r"|updates to .* (is|are) forbidden|may not be changed in an update|failed rule: self == oldSelf"
)
_EXCLUDED = re.compile(r"may not be specified when|only allowed for|may only be (used|set)|must be empty when")
_UNCONVERTIBLE = re.compile(r"failed to convert|convert CR to an invalid group/version|field not declared in schema")
_ONE_OF = re.compile(r"may not specify more than 1|may not be specified when `value`|may not have more than one")


def is_immutability(error: ApiError) -> bool:
    """Tell whether an error is about an immutable field. It must be exact: with `recreate`, True deletes the object."""
    return error.code == 422 and any(_IMMUTABLE.search(cause.message) for cause in error.causes)


def is_lost_race(error: ApiError) -> bool:
    return error.code == 409 and not any(cause.reason == "FieldManagerConflict" for cause in error.causes)


def is_version_clash(error: ApiError, live: Object) -> bool:
    """Tell whether an apply failed to convert the object to a manager's API version, which may be outdated."""
    has_other_version = any(entry["apiVersion"] != live["apiVersion"] for entry in managed_entries(live))
    return has_other_version and error.code == 500 and _UNCONVERTIBLE.search(str(error)) is not None


def _parse(field: str) -> Path:
    return tuple(int(index) if index else name for name, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", field))


def without_obstacles(error: ApiError, live: Object, body: Object) -> Object | None:
    """Return the live object without the old fields that the manifest's choices exclude. None if there are none.

    An apply cannot remove a field that the server defaulted, such as rollingUpdate on a switch to Recreate. The choice
    and the removal must be one write, or the default comes back.
    """
    cleared = copy.deepcopy(live)
    for cause in error.causes if error.code == 422 else ():
        path = _parse(cause.field)
        parent = value_at(cleared, path[:-1])
        wanted = value_at(body, counterpart(path[:-1], live, body))
        if len(path) < 2 or not (isinstance(parent, dict) and isinstance(wanted, dict)):
            continue
        if _ONE_OF.search(cause.message):
            parent.clear()
            parent.update(wanted)
        elif _EXCLUDED.search(cause.message) and wanted.get(path[-1]) is None and path[-1] in parent:
            del parent[path[-1]]
            parent.update((key, value) for key, value in wanted.items() if isinstance(value, str))
    return cleared if cleared != live else None


def overlaid(base: Any, top: Any) -> Any:
    """Approximate the result of applying `top` to `base`, for the changes that one dry run cannot show."""
    if isinstance(base, dict) and isinstance(top, dict):
        return {**base, **{key: overlaid(base.get(key), value) for key, value in top.items()}}
    if not (isinstance(base, list) and isinstance(top, list)):
        return top
    key = next((key for key in ("mountPath", "name") if all(value_at(item, (key,)) for item in base + top)), None)
    if key is None:
        return top
    earlier: dict[str, list[Any]] = defaultdict(list)  # a key may repeat
    for item in base:
        earlier[str(item[key])].append(item)
    listed = {str(item[key]) for item in top}
    merged = [overlaid(same.pop(0) if (same := earlier[str(item[key])]) else None, item) for item in top]
    return [*merged, *(item for item in base if str(item[key]) not in listed)]
