"""Address values inside an object by paths of keys and indexes."""

from __future__ import annotations

from typing import Any

Path = tuple[str | int, ...]

_LIST_KEYS = ("mountPath", "name", "containerPort", "port")


def value_at(value: Any, path: Path | None) -> Any:
    """Return the value at a path, or None where there is none."""
    if path is None:
        return None
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def counterpart(path: Path, source: Any, target: Any) -> Path | None:
    """Translate a path in `source` to `target`. List items pair by name, since injected ones shift the rest."""
    translated: list[str | int] = []
    for step in path:
        source = value_at(source, (step,))
        key = next((key for key in _LIST_KEYS if isinstance(source, dict) and key in source), None)
        place: str | int | None = step
        if isinstance(step, int) and key:
            items = enumerate(target if isinstance(target, list) else ())
            place = next((index for index, item in items if value_at(item, (key,)) == source[key]), None)
        if place is None:
            return None
        translated.append(place)
        target = value_at(target, (place,))
    return tuple(translated)
