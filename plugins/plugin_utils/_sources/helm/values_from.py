"""Merge a chart's `values_from` with its inline values, as Flux's helm-controller does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ....module_utils._manifest.limits import Budget, ContentError
from ....module_utils._manifest.yaml_values import yaml_value
from ..references import Reference
from .values import merged

_STEP = re.compile(r"(?:^|\.)((?:\\.|[^\\.\[=,])+)|(?<!^)\[([0-9]{1,4})\]", re.DOTALL)
_ITEM = r"(?:\\.|[^\\,}])*+"
_LIST = re.compile(rf"\{{((?:{_ITEM},)*+{_ITEM})\}},?", re.DOTALL)
_SCALAR = re.compile(r"(?!\{)((?:\\.|[^\\,])*+)[\\,]?", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}
_MAX_STEPS = 30


def with_references(own: Object, read: Iterable[tuple[Reference, Mapping[str, str]]]) -> Object:
    """Merge each reference's key in order, and then the inline values. No fault quotes a value."""
    result: Object = {}
    own = deepcopy(own)
    for reference, data in read:
        if reference.key not in data:
            if reference.is_optional:
                continue
            raise InputError(
                f"{reference.origin}: {reference.identity} has no key {reference.key}. Set `key`, or `optional: true`."
            )
        try:
            text = data[reference.key].encode().decode("utf-8-sig")
            if reference.target_path:
                # The result shares maps with `own`, so as in Flux, a path into one beats the inline value.
                result = merged(result, own)
                _put(result, _steps(reference.target_path), _as_set(text))
            else:
                result = merged(result, _mapping(text))
        except (InputError, UnicodeError) as error:
            cause = error if isinstance(error, InputError) else "it is not UTF-8 text. Encode it, such as in base64."
            raise InputError(f"{reference.origin}: key {reference.key} of {reference.identity}: {cause}") from None
    values: Object = merged(result, own)
    return values


def _mapping(text: str) -> Object:
    try:
        values = yaml_value(text, Budget(), is_strict=False)
    except ContentError as error:
        raise InputError(f"line {error.line}: {error}") from None
    if not isinstance(values, dict | None):
        raise InputError("it is not a mapping. Write `key: value` lines, or set `target_path`.")
    return values or {}


def _steps(path: str) -> list[str | int]:
    found = list(_STEP.finditer(path))
    if sum(len(one[0]) for one in found) != len(path) or path.startswith(".") or len(found) > _MAX_STEPS:
        raise InputError(r"`target_path` must be written as for `helm --set`, such as a.b[0].c\.d.")
    return [_unescaped(one[1]) if one[1] else int(one[2]) for one in found]


def _put(holder: Any, steps: list[str | int], value: object) -> None:
    step, *rest = steps
    is_fitting = isinstance(holder, list if isinstance(step, int) else dict)
    if not is_fitting:
        raise InputError("`target_path` leads through a value of another type. Correct it.")
    if isinstance(step, int):
        holder.extend([None] * (step + 1 - len(holder)))
    if not rest:
        holder[step] = value
        return
    if (holder[step] if isinstance(step, int) else holder.get(step)) is None:
        holder[step] = [] if isinstance(rest[0], int) else {}
    _put(holder[step], rest, value)


def _as_set(text: str) -> object:
    """Read a value as `helm --set` does, or if it is in quotes, as `--set-string`."""
    is_quoted = text.startswith(("'", '"')) and text[0] == text[-1]
    text, read = (text.strip("'\""), _unescaped) if is_quoted else (text, _typed)
    if match := _LIST.fullmatch(text):
        return [read(item) for item in re.findall(rf"({_ITEM}),", f"{match[1]},", re.DOTALL)]
    if match := _SCALAR.fullmatch(text):
        return read(match[1])
    # Helm would take what follows a comma for another key and its value.
    raise InputError("it is read as by `helm --set`, so put a backslash before each comma, and before a leading {.")


def _typed(escaped: str) -> object:
    text = _unescaped(escaped)
    # A longer number stays text: Helm reads those of a values file as floats, and would print 1e+06.
    if re.fullmatch(r"[-+]0*[0-9]{1,6}|[1-9][0-9]{0,5}|0", text):
        return int(text)
    return _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
