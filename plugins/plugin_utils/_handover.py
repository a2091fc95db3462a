"""Notes that one task leaves for the next about the same cluster, in place of registered variables."""

from __future__ import annotations

from ..module_utils._kube.resources import Object
from . import _run_store


def _key(params: Object, *, check: bool) -> object:
    return [params["cluster"], params["hub"], check]


def _notes(params: Object, *, check: bool) -> Object:
    return _run_store.read("handover", _key(params, check=check)) or {}


def leave(params: Object, *, check: bool, **notes: object) -> None:
    _run_store.write("handover", _key(params, check=check), {**_notes(params, check=check), **notes})


def is_reclaimed(params: Object) -> bool:
    """Whether a real run would by now have bound the spoke anew."""
    return "_reclaimed" in _notes(params, check=True)


def leave_plan(params: Object) -> None:
    """Check mode publishes nothing, so the pass must plan from the declarations."""
    earlier = _notes(params, check=True).get("_planned", [])
    leave(params, check=True, _planned=[*earlier, params["_publication"]])


def collect(params: Object, *, check: bool) -> None:
    """Each note is read once."""
    params.update(_run_store.take("handover", _key(params, check=check)) or {})
