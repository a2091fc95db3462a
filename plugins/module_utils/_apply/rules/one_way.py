"""Handle fields that change only one way, such as a volume's size. They stay as they are, and the rest is applied."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from ..._kube.resources import Object
from ..._manifest.identity import SECRET, dig, group_kind
from ..._manifest.paths import Path, value_at
from .dropped_fields import Filling
from .managed_fields import Fields

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
_SIZE_NAME = re.compile("storage|size|capacity", re.IGNORECASE)
_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:[eE][0-9]{1,2})?)(?:([KMGTPE])i|([kMGTPE]))?")
_CAPACITY = ("spec", "capacity", "storage")
_ABSENT: Any = object()


def kept_values(body: Object, live: Object, ours: Fields, *, may_recreate: bool) -> Iterator[Filling]:
    """Yield the live values to send where it is known, without asking the server, that a field cannot go back."""
    kind = group_kind(body)
    if kind in (SECRET, ("", "ConfigMap")) and live.get("immutable") and not body.get("immutable"):
        is_unset = "immutable" in body or "f:immutable" in ours
        if is_unset and not may_recreate:
            yield Filling(("immutable",), True, "it stays immutable, which cannot be undone")
    is_bound_volume = kind == ("", "PersistentVolume") and dig(live, "spec", "claimRef", "uid")
    # A server would take the smaller number, but the disk does not shrink.
    if is_bound_volume and _is_smaller(dig(body, *_CAPACITY), size := dig(live, *_CAPACITY)):
        yield Filling(_CAPACITY, size, f"spec.capacity.storage cannot shrink, so it stays at {size}")


def with_live_content(body: Object, live: Object) -> Object:
    """Return a manifest that changes nothing but the object's metadata."""
    content = {key: value for key, value in live.items() if key not in _NOT_CONTENT}
    return {key: value for key, value in body.items() if key in _NOT_CONTENT} | content


def with_live_sizes(body: Object, live: Object) -> Object:
    """Return the manifest with each size that it would lower at its live value."""

    def raised(desired: Any, found: Any, name: str) -> Any:
        if _SIZE_NAME.search(name) and _is_smaller(desired, found):
            return found
        if isinstance(desired, dict) and isinstance(found, dict):
            return {key: raised(value, found.get(key), key) for key, value in desired.items()}
        if _are_aligned(desired, found):
            return [raised(*pair, "") for pair in zip(desired, found, strict=True)]
        return desired

    return {**body, "spec": raised(body["spec"], live.get("spec"), "")} if "spec" in body else body


def closest_accepted(body: Object, start: Object, accepts: Callable[[Object], bool]) -> tuple[Object, list[Path]]:
    """Go from an accepted manifest as far towards `body` as the server allows. Also return the fields that stay."""
    current, kept = start, list[Path]()

    def release(path: Path) -> None:
        nonlocal current
        desired, found = value_at(body, path), value_at(current, path)
        if desired == found:
            return
        if accepts(candidate := _replaced(current, path, _ABSENT if desired is None else desired)):
            current = candidate
        elif isinstance(desired, dict) and isinstance(found, dict):
            for key in {**desired, **found}:
                release((*path, key))
        elif _are_aligned(desired, found):
            for index in range(len(desired)):
                release((*path, index))
        else:
            kept.append(path)

    release(())
    return current, kept


def describe_kept(path: Path, live: Object) -> str:
    """Say that a field stays. Only a size is quoted, since any other value may be a secret."""
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
    size = value_at(live, path)
    if path[0] == "spec" and _SIZE_NAME.search(str(path[-1])) and _bytes(size) is not None:
        return f"{field} cannot shrink, so it stays at {size}"
    return f"{field} cannot go back, so it keeps its value"


def _are_aligned(desired: Any, found: Any) -> bool:
    """Tell whether two lists hold the same items, by name, in the same order."""

    def names(items: list[Any]) -> list[Any]:
        return [dig(item, "name") or dig(item, "metadata", "name") for item in items]

    if not (isinstance(desired, list) and isinstance(found, list)):
        return False
    return all(isinstance(item, dict) for item in desired + found) and names(desired) == names(found)


def _replaced(holder: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    changed = holder.copy()
    if value is _ABSENT and len(path) == 1:
        del changed[path[0]]
    else:
        changed[path[0]] = _replaced(value_at(holder, path[:1]), path[1:], value)
    return changed


def _is_smaller(desired: Any, found: Any) -> bool:
    first, second = _bytes(desired), _bytes(found)
    return first is not None and second is not None and first < second


def _bytes(quantity: Any) -> Decimal | None:
    """Parse a size into bytes, without the kubernetes package, which a sync must not need."""
    if not isinstance(quantity, str | int) or not (match := _SIZE.fullmatch(str(quantity))):
        return None
    number, binary, decimal = match.groups()
    power = "KMGTPE".index((binary or decimal).upper()) + 1 if binary or decimal else 0
    return Decimal(number) * Decimal(1024 if binary else 1000) ** power
