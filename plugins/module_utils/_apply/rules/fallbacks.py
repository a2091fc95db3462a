"""Fix what a plain write accepts and an apply refuses: nulls, and lists with a repeated or missing key.

Only the server knows which fields are nullable and which lists have keys, so its refusal says what to fix.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..._kube.errors import ApiError
from ..._kube.resources import Object
from ..._manifest.identity import text_at

_BAD_LIST = re.compile(r"\.(\w+): (?:duplicate entries for key|element \d+: associative list)")
_REPEAT = re.compile(r"\.(\w+): duplicate entries for key (\[.*?\])")


def without_blank_protocols(body: Object) -> Object:
    """Drop blank port protocols. A protocol is part of a port's key, so a blank would name a second port."""

    def mended(name: str, items: list[Any]) -> list[Any]:
        return [
            {key: value for key, value in item.items() if key != "protocol" or value}
            if name == "ports" and isinstance(item, dict)
            else item
            for item in items
        ]

    return dict(_with_lists(body, mended))


def without_refused_nulls(body: Object, error: ApiError) -> Object:
    refused = {cause.field for cause in error.causes} if error.code == 422 else set()

    def cleaned(value: Any, place: str) -> Any:
        if isinstance(value, list):
            return [cleaned(item, f"{place}[{index}]") for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        places = {key: f"{place}.{key}" if place else key for key in value}
        return {
            key: cleaned(item, places[key])
            for key, item in value.items()
            if item is not None or refused.isdisjoint((places[key], f"{place}[{key}]"))
        }

    return dict(cleaned(body, "")) if refused else body


def repeated_keys(error: ApiError) -> list[str]:
    return [f"{name} {key}" for name, key in dict.fromkeys(_REPEAT.findall(str(error)))]


def without_idle_items(obj: Object, error: ApiError) -> Object:
    """Remove the items that have no effect from the lists that the server refused."""
    refused = set(_BAD_LIST.findall(str(error)))

    def mended(name: str, items: list[Any]) -> list[Any]:
        if name not in refused:
            return items
        return [item for index, item in enumerate(items) if not _is_idle(name, items, index)]

    return dict(_with_lists(obj, mended)) if refused else obj


def _is_idle(list_name: str, items: list[Any], index: int) -> bool:
    item = items[index]
    if item is None or (isinstance(item, dict) and not any(item.values())):
        return True
    name = text_at(item, "name")
    if list_name != "env" or not name:
        return item in items[:index]
    for later in items[index + 1 :]:
        if f"$({name})" in text_at(later, "value"):
            return False
        if text_at(later, "name") == name:
            return True
    return False


def needs_plain_write(error: ApiError) -> bool:
    """Tell whether an apply failed on a list that it cannot express, or on a map that it emptied into null."""
    if error.code == 422:
        return any('Invalid value: "null"' in cause.message for cause in error.causes)
    return _BAD_LIST.search(str(error)) is not None


def _with_lists(value: Any, mend: Callable[[str, list[Any]], list[Any]], name: str = "") -> Any:
    if isinstance(value, list):
        return mend(name, [_with_lists(item, mend) for item in value])
    if isinstance(value, dict):
        return {key: _with_lists(item, mend, key) for key, item in value.items()}
    return value
