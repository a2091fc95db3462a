"""Tell what an RBAC object grants after a change that it did not grant before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .._kube.resources import Object
from .._kube.terminal import some_of
from .identity import dig, group_kind, maps_at, text_at

GROUP = "rbac.authorization.k8s.io"
CLUSTER_ROLE = (GROUP, "ClusterRole")
_MOST_NAMES = 10


def new_grants(before: Object | None, after: Object) -> list[str]:
    """Describe each new grant of a role or a binding. Other kinds have none."""
    group, kind = group_kind(after)
    if group == GROUP and kind in ("Role", "ClusterRole"):
        return [*_new_rights(maps_at(before, "rules"), maps_at(after, "rules")), *_new_selectors(before, after)]
    if group == GROUP and kind in ("RoleBinding", "ClusterRoleBinding"):
        namespace = text_at(after, "metadata", "namespace")
        bound = set(_bindings(before, namespace))
        return [one for one in dict.fromkeys(_bindings(after, namespace)) if one not in bound]
    return []


def selectors_of(role: Object | None) -> list[Object]:
    return maps_at(role, "aggregationRule", "clusterRoleSelectors")


def _texts(holder: Object, field: str) -> list[str]:
    found: Any = holder.get(field)  # a manifest that no server has checked may hold anything
    return list(dict.fromkeys(map(str, found))) if isinstance(found, list) else []


def _having(rules: list[Object], field: str, *values: str) -> list[Object]:
    return [rule for rule in rules if not {"*", *values}.isdisjoint(_texts(rule, field))]


def _new_rights(old: list[Object], new: list[Object]) -> Iterator[str]:
    verbs: dict[str, dict[str, None]] = defaultdict(dict)
    for rule in (one for one in new if one not in old):
        for verb in _texts(rule, "verbs"):
            for target in _uncovered(rule, _having(old, "verbs", verb)):
                verbs[target][verb] = None
    targets: dict[str, list[str]] = defaultdict(list)
    for target, own in verbs.items():
        targets[", ".join(own)].append(target)
    return (f"{words} on {', '.join(own)}" for words, own in targets.items())


def _uncovered(rule: Object, old: list[Object]) -> Iterator[str]:
    """Yield the rule's resources and URLs that no old rule matches, by the authorizer's wildcards."""
    for group in _texts(rule, "apiGroups"):
        of_group = _having(old, "apiGroups", group)
        for resource in _texts(rule, "resources"):
            plural, slash, subresource = resource.partition("/")
            matching = _having(of_group, "resources", resource, f"*/{subresource}" if slash else resource)
            names = [_texts(one, "resourceNames") for one in matching]
            if not all(names):  # a rule without names is for all
                continue
            target, wanted = plural + f".{group}" * bool(group) + slash + subresource, _texts(rule, "resourceNames")
            if not wanted:
                yield target
            elif added := sorted(set(wanted).difference(*names)):
                yield f"{target} (named {some_of(added, _MOST_NAMES)})"
    paths = [path for one in old for path in _texts(one, "nonResourceURLs")]
    for url in _texts(rule, "nonResourceURLs"):
        if not any(url.startswith(path.rstrip("*")) if path.endswith("*") else url == path for path in paths):
            yield f"the URL {url}"


def _requirements(selector: Object) -> set[str]:
    labels = selector.get("matchLabels")
    return {f"{key}={value}" for key, value in (labels.items() if isinstance(labels, dict) else ())} | {
        " ".join([text_at(one, "key"), text_at(one, "operator"), *sorted(_texts(one, "values"))])
        for one in maps_at(selector, "matchExpressions")
    }


def _new_selectors(before: Object | None, after: Object) -> Iterator[str]:
    old = list(map(_requirements, selectors_of(before)))
    for required in map(_requirements, selectors_of(after)):
        if not any(one <= required for one in old):
            yield "the rules of every ClusterRole" + f" with {', '.join(sorted(required))}" * bool(required)


def _bindings(binding: Object | None, namespace: str) -> Iterator[str]:
    role = f"{dig(binding, 'roleRef', 'kind')} {dig(binding, 'roleRef', 'name')}"
    for subject in maps_at(binding, "subjects"):
        kind, name = text_at(subject, "kind"), text_at(subject, "name")
        home = f"{text_at(subject, 'namespace') or namespace}/" if kind == "ServiceAccount" else ""
        yield f"{role} to {kind} {home}{name}"
