"""Find the custom resources whose operator a work delivers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._kube.resources import Object
from ..._manifest.identity import CRD, ObjectKey, dig, group_kind, text_at
from ..model.bundle import staying
from ..model.entry import Entry
from ..model.survey import Survey
from ..model.work import Work

CONTROLLER_KINDS = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet")}
_WRITING = {"update", "patch", "*"}


def stranded_instances(removed: Sequence[Work], survey: Survey) -> list[Entry]:
    """Return the custom resources of the works that stay whose only operator is in a work that is removed."""
    if not (operated := _operated(removed)):
        return []
    others = {one for parts in staying(survey.all_works).values() for one in _operated(parts)}
    entries = (entry for listed in survey.entries.values() for entry in listed if entry.holds_object)
    return [entry for entry in entries if _covers(operated, entry.key) and not _covers(others, entry.key)]


def _covers(resources: set[tuple[str, str]], key: ObjectKey) -> bool:
    return not resources.isdisjoint([(key.group, key.plural), (key.group, "*")])


def _operated(parts: Sequence[Work]) -> set[tuple[str, str]]:
    """Return the groups and plurals that a work with a controller defines, or may write the status of."""
    manifests = [one for part in parts for one in part.manifests]
    if CONTROLLER_KINDS.isdisjoint(map(group_kind, manifests)):
        return set()
    definitions = (one for one in manifests if group_kind(one) == CRD)
    roles = (one for one in manifests if one.get("kind") in ("Role", "ClusterRole"))
    return {(text_at(one, "spec", "group"), text_at(one, "spec", "names", "plural")) for one in definitions}.union(
        *(_controlled_by(rule) for role in roles if isinstance(role.get("rules"), list) for rule in role["rules"])
    )


def _controlled_by(rule: Object) -> Iterator[tuple[str, str]]:
    groups, resources, verbs = (_texts(dig(rule, field)) for field in ("apiGroups", "resources", "verbs"))
    for resource in resources if _WRITING.intersection(verbs) else ():
        plural, _, subresource = resource.partition("/")
        if resource == "*" or subresource in ("status", "finalizers"):
            yield from ((group, plural) for group in groups if "." in group and not group.endswith(".k8s.io"))


def _texts(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []
