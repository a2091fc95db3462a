"""Cache values in a process that works on many clusters, each on its own thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

_T = TypeVar("_T")
_MOST_KEPT = 1000
_MANY_CLUSTERS = 4

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Cache a property without Python 3.11's one lock for all instances, which lets a silent cluster stall all."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))


class Shared:
    """Cache what the clusters of one task have in common. Nothing is kept until `open` is called."""

    def __init__(self) -> None:
        self.clusters = 0  # that this process serves
        self._made: dict[Hashable, list[Any]] = {}
        self._lock = threading.Lock()

    def open(self, clusters: int) -> None:
        self.clusters = clusters

    @property
    def serves_many(self) -> bool:
        """Tell whether this process has so many clusters that processor time is scarcer than round trips."""
        return self.clusters >= _MANY_CLUSTERS

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Return the cached value, or make it. Callers must not change it. The least recently used are evicted."""
        if self.clusters < 2:
            return make()
        with self._lock:
            slot = self._made[key] = self._made.pop(key, []) or [threading.Lock()]
            if len(self._made) > _MOST_KEPT:
                del self._made[next(iter(self._made))]
        with slot[0]:
            if len(slot) == 1:
                slot.append(make())
        made: _T = slot[1]
        return made


shared = Shared()
__all__ = ["cached_property", "shared"]
