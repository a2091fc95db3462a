"""Turn typed values into JSON and back, so that they can travel to a bastion. Nothing that is stored uses this."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints


def encode(value: object) -> str:
    return json.dumps(value, default=_plain)


def decode(kind: Any, text: str) -> Any:
    """Rebuild a value of this type: a dataclass, named tuple, enum, collection, optional or plain value."""
    return _typed(kind, json.loads(text))


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return sorted(value)


def _typed(kind: Any, data: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if data is None or kind is Any:
        return data
    if origin in (Union, UnionType):
        return _typed(next(one for one in arguments if one is not NoneType), data)
    if origin in (dict, Mapping):
        return {key: _typed(arguments[1], item) for key, item in data.items()}
    if origin is tuple and arguments[-1] is not Ellipsis:
        return tuple(map(_typed, arguments, data))
    if origin is not None:
        return (origin if origin in (tuple, frozenset, set) else list)(_typed(arguments[0], item) for item in data)
    if hasattr(kind, "__dataclass_fields__"):
        return kind(**{name: _typed(_hints(kind)[name], item) for name, item in data.items()})
    if issubclass(kind, tuple):
        return kind(*map(_typed, _hints(kind).values(), data))
    return kind(data) if issubclass(kind, Enum) else data


_hints = cache(get_type_hints)
