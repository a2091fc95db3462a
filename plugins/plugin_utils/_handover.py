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


def leave_published(params: Object, result: Object, *, check: bool) -> None:
    """The next pass waits for all that was published since the last one. It can roll back one project: the latest."""
    earlier = _notes(params, check=check).get("_published") or {"generations": {}, "removed": [], "project": None}
    generations = {name: one for name, one in earlier["generations"].items() if name not in result["removed"]}
    removed = [name for name in earlier["removed"] if name not in result["generations"]]
    replaced = earlier["replaced"] if earlier["project"] == params["project"] else {}
    published = {
        "generations": generations | result["generations"],
        "removed": list(dict.fromkeys([*removed, *result["removed"]])),
        "replaced": result["replaced"] | replaced,  # back to what last ran, not to what was only published
        "project": params["project"],
        "history": params["history"],
    }
    leave(params, check=check, _published=published)


def has_published(params: Object, *, check: bool) -> bool:
    return bool(_notes(params, check=check).get("_published"))


def forget_published(params: Object, *, check: bool) -> None:
    """The works have changed since, so the next pass takes them as the hub has them."""
    if has_published(params, check=check):
        leave(params, check=check, _published=None)


def leave_unregistered(params: Object) -> None:
    """Check mode has only planned the registration. Unlike the others, this note holds for the whole run."""
    _run_store.write("unregistered", _key(params, check=True), "planned")


def excuse_unregistered(params: Object) -> None:
    """Such a cluster has no works, which is no failure."""
    if not params.get("_published") and _run_store.read("unregistered", _key(params, check=True)):
        params["_published"] = {"generations": {}, "removed": []}


def collect(params: Object, *, check: bool) -> None:
    """Each note is read once."""
    params.update(_run_store.take("handover", _key(params, check=check)) or {})
