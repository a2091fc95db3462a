"""Make plain JSON values from JSON text, or from the richer types that Ansible hands over."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from .limits import MAX_BYTES, MAX_DEPTH, Budget, ContentError, too_deep
from .scalars import json_number, key_text


def plain_copy(value: object, budget: Budget, depth: int = 0) -> Any:
    """Return a copy in exact JSON types that shares no container with anything, so callers may edit it."""
    if isinstance(value, str):
        budget.spend(1, len(value))
        return _plain_text(value)
    budget.spend(1, 0)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return json_number(int(value) if isinstance(value, int) else float(value))
    if isinstance(value, list | tuple | Mapping):
        if depth >= MAX_DEPTH:
            raise too_deep()
        if isinstance(value, Mapping):
            return _unique((_plain_key(k, budget), plain_copy(v, budget, depth + 1)) for k, v in value.items())
        return [plain_copy(item, budget, depth + 1) for item in value]
    if isinstance(value, datetime.date):
        return _timestamp(value)
    raise ContentError(f"a value has the type {type(value).__name__}, which JSON cannot hold. Make it a string.")


def _plain_key(key: object, budget: Budget) -> str:
    text = _timestamp(key) if isinstance(key, datetime.date) else _plain_text(key_text(key))
    budget.spend(0, len(text))
    return text


def _plain_text(text: str) -> str:
    try:
        return text if type(text) is str and text.isascii() else text.encode().decode()
    except UnicodeError:
        raise ContentError("a string holds half of a surrogate pair. Write the whole character.") from None


def _timestamp(value: datetime.date) -> str:
    return value.isoformat().replace("+00:00", "Z")


def check_repeated_key(first: object, second: object) -> None:
    """Refuse a key that is repeated with a different value, of which kubectl would silently keep the last."""
    # Compared as JSON, because in Python True == 1.
    if json.dumps(first, sort_keys=True) != json.dumps(second, sort_keys=True):
        raise ContentError("a key is given twice with different values. Remove one, or add a missing `---` line.")


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            check_repeated_key(mapping[key], value)
        mapping[key] = value
    return mapping


def _integer(digits: str) -> int | float:
    # Python refuses to convert thousands of digits to int; past 64 bits kubectl reads a float anyway.
    return int(digits) if len(digits) <= 20 else float(digits)


def _not_json(_word: str) -> NoReturn:
    raise json.JSONDecodeError("NaN and Infinity are not JSON", "", 0)


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_int=_integer, parse_constant=_not_json)
_LENIENT_DECODER = json.JSONDecoder(parse_int=_integer, parse_constant=_not_json)


def json_value(text: str, start: int, *, is_strict: bool = True) -> tuple[Any, int]:
    """Parse the value that begins at `start`, and return it with where it ends. Raise JSONDecodeError if invalid."""
    try:
        value, end = (_DECODER if is_strict else _LENIENT_DECODER).raw_decode(text, start)
    except RecursionError:
        raise too_deep() from None
    # JSON has no aliases: the size limit already bounds it.
    return plain_copy(value, Budget(values=MAX_BYTES)), end
