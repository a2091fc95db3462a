"""Analyse the graph that `depends_on` draws between a cluster's works."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from ..._kube.resources import Object
from ..._manifest.identity import CRD, dig, group_kind, text_at
from ..model.bundle import bundled
from ..model.work import Work


def dependency_faults(graph: Mapping[str, Collection[str]]) -> dict[str, str]:
    """Describe the fault of each work that depends on an unknown work or is on a cycle."""
    faults = {
        name: f"work {name} depends on {', '.join(unknown)}, which this cluster does not have; fix `depends_on`"
        for name, needs in graph.items()
        if (unknown := [need for need in needs if need not in graph])
    }
    rest = dict(graph)
    while True:
        try:
            TopologicalSorter(rest).prepare()
        except CycleError as error:
            cycle = error.args[1]
            for name in cycle:
                faults[name] = f"`depends_on` has the cycle {' -> '.join(reversed(cycle))}; remove one of these"
                rest.pop(name, None)
        else:
            return faults


def removal_needs(works: Iterable[Work]) -> dict[str, set[str]]:
    """Map each work that is being removed to those that must outlast it: its dependencies, and its kinds' operators."""
    bundles = bundled(works)
    manifests = {name: [one for part in parts for one in part.manifests] for name, parts in bundles.items()}
    used = {name: {group_kind(one)[0] for one in listed} for name, listed in manifests.items()}
    served = {name: _groups_served(listed, used[name]) for name, listed in manifests.items()}
    needs = {name: set(parts[0].depends_on) for name, parts in bundles.items()}
    for name, others in needs.items():
        others.update(
            one
            for one in bundles
            if one != name and served[one] & used[name] and name not in bundles[one][0].depends_on
        )
    return needs


def _groups_served(manifests: list[Object], used: set[str]) -> set[str]:
    """Return the custom API groups that a work defines, or has rights on without listing any such object."""
    defined = {text_at(one, "spec", "group") for one in manifests if group_kind(one) == CRD}
    roles = (
        one for one in manifests if one.get("kind") in ("Role", "ClusterRole") and isinstance(one.get("rules"), list)
    )
    granted = {str(group) for role in roles for rule in role["rules"] for group in dig(rule, "apiGroups") or ()}
    return defined | {group for group in granted - used if "." in group and not group.endswith(".k8s.io")}
