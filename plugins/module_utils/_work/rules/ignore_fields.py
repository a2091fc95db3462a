"""Implement ignoreFields: the chosen fields follow the spoke, and all others are still repaired."""

from __future__ import annotations

import copy
from collections.abc import Iterable

from ..._kube.resources import Object
from ..._manifest.paths import counterpart, value_at
from .ignored_paths import ignored_paths


def with_live_values(body: Object, live: Object, rules: Iterable[Object]) -> Object:
    """Copy the live values of ignored fields into the body. Left out, they would be removed by the apply."""
    pairs = []
    for rule in rules:
        pairs += [(path, counterpart(path, body, live)) for path in ignored_paths(rule, body)]
        # A list may be replaced whole, so a field that only the spoke's copy of an item has must be sent as well.
        pairs += [
            (place, path)
            for path in ignored_paths(rule, live)
            if any(isinstance(step, int) for step in path[:-1]) and (place := counterpart(path, live, body))
        ]
    kept = copy.deepcopy(body)
    # From the end, so that a removed item shifts no other.
    for place, source in sorted(
        dict(pairs).items(), key=lambda pair: [(str(type(s)), s) for s in pair[0]], reverse=True
    ):
        parent, value = value_at(kept, place[:-1]), value_at(live, source)
        if not place or not isinstance(parent, dict | list):
            continue
        is_present = value_at(parent, place[-1:]) is not None
        if value is not None and (is_present or isinstance(parent, dict)):
            parent[place[-1]] = copy.deepcopy(value)  # type: ignore[index]
        elif is_present:
            del parent[place[-1]]  # type: ignore[arg-type]
    return kept
