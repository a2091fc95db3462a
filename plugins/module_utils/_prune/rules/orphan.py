"""Handle orphaning that is requested as a work is removed, and orphaning rules that match nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._kube.resources import Object
from ..._manifest.identity import ObjectKey, defined_resources, dig, identify, may_be_plural
from ..._model.schema import shape_faults, unknown_fields
from ..._model.work import key_of

_SELECTIVE = "SelectivelyOrphan"


def orphans_any(option: Object) -> bool:
    return option.get("propagationPolicy") in ("Orphan", _SELECTIVE)


def deletion_policy_faults(option: Object) -> Iterator[str]:
    """Describe what is wrong with the deleteOption of a removal.

    A removal cannot be corrected afterwards, so an option that may have meant to orphan is refused.
    """
    spec = {"deleteOption": option}
    if misshapen := list(shape_faults(spec)):
        yield from misshapen
    elif unknown := list(unknown_fields(spec)):
        yield f"{', '.join(unknown)} is not known; propagationPolicy is Foreground, Orphan or {_SELECTIVE}"
    elif _rules(option) and not orphans_any(option):
        yield f"its orphaningRules would be ignored; set propagationPolicy: {_SELECTIVE}"


def widened(stored: Object, asked: Object) -> Object:
    """Merge two deleteOptions into one that orphans what either does.

    The stored one has the rules that protect data.
    """
    policy = stored.get("propagationPolicy")
    if policy == "Orphan" or not orphans_any(asked):
        return stored
    if asked["propagationPolicy"] == "Orphan":
        return {**stored, "propagationPolicy": "Orphan"}
    rules = _rules(stored) if policy == _SELECTIVE else []
    new = [rule for rule in _rules(asked) if key_of(rule) not in map(key_of, rules)]
    if not new:
        return stored
    return {**stored, "propagationPolicy": _SELECTIVE, "selectivelyOrphans": {"orphaningRules": rules + new}}


def idle_rules(work: str, option: Object, manifests: Iterable[Object]) -> Iterator[str]:
    """Yield a warning for each orphaning rule that matches none of these manifests."""
    if not (rules := _rules(option)):
        return
    if not orphans_any(option):
        yield f"The orphaningRules of work {work} are ignored. Set its propagationPolicy to {_SELECTIVE}."
        return
    listed = list(manifests)
    plurals = {(one.group, one.kind): one.plural for one in defined_resources(listed).values()}
    kinds: dict[tuple[str, str, str], list[str]] = {}
    for one in map(identify, listed):
        kinds.setdefault((one.group, one.namespace, one.name), []).append(one.kind)

    def matches(key: ObjectKey, kind: str) -> bool:
        declared = plurals.get((key.group, kind))
        return key.plural == declared if declared else may_be_plural(key.plural, key.group, kind)

    for key in map(key_of, rules):
        if not any(matches(key, kind) for kind in kinds.get((key.group, key.namespace, key.name), ())):
            yield (
                f"An orphaning rule of work {work} matches no object: group {key.group!r}, resource {key.plural!r}, "
                f"namespace {key.namespace!r}, name {key.name!r}. All four must be exact, and the resource is a plural."
            )


def _rules(option: Object) -> list[Object]:
    return dig(option, "selectivelyOrphans", "orphaningRules") or []
