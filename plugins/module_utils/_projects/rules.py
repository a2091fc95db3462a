"""Decide whether a project's change would take or break what another project has on the same cluster."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._hub.api import PROJECT
from .._kube.resources import Object
from .._manifest.hooks import hook_of
from .._manifest.identity import CRD, Identity, identify, text_at
from .._manifest.secrets import without_string_data
from .._model.annotations import CLAIM_ORDER
from .._model.bundle import staying
from .._model.chart import member_mark
from .._model.desired import DesiredState, DesiredWork
from .._model.secrets import is_secret
from .._model.work import Strategy, Work

_NAMESPACE = ("", "Namespace")


class Claim(NamedTuple):
    """A claim is a manifest by which a work keeps an object in line."""

    work: Work
    manifest: Object
    strategy: Strategy

    def clashes_with(self, other: Claim) -> bool:
        """Tell whether this later claim would overwrite the other. Without force, another field manager cannot."""
        overwrites = self.strategy.force or self.strategy.manager == other.strategy.manager
        return overwrites and _content(self.manifest) != _content(other.manifest)


def _content(manifest: Object) -> Object:
    body = without_string_data(manifest) if is_secret(manifest) else manifest
    metadata = {key: value for key, value in body["metadata"].items() if value}
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}


def _claims(work: Work, among: Collection[Identity]) -> Iterator[tuple[Identity, Claim]]:
    """Yield a work's claims on these objects. A hook makes none, nor does a CRD in a chart's crds/, as under Helm."""
    chart_crds = {mark for render in work.renders for mark in render.members.split()[: render.crd_count]}
    for manifest in work.manifests:
        if (identity := identify(manifest)) in among and not hook_of(manifest):
            # The hub knows no plurals, so one is recognised by how it starts.
            plural = min(
                (one for one in work.named_plurals if one.startswith(identity.kind.lower()[:-1])), key=len, default=""
            )
            strategy = work.strategy(identity.key(plural))
            if strategy.updates and not (chart_crds and member_mark(manifest) in chart_crds):
                yield identity, Claim(work, manifest, strategy)


class Neighbours:
    """Compare one work that is to be published with the claims that the hub holds on its objects."""

    def __init__(self, desired: DesiredWork, works: Mapping[str, Work]) -> None:
        self._desired, project = desired, desired.labels[PROJECT]
        self._theirs: dict[Identity, list[Claim]] = defaultdict(list)
        self._ours: dict[Identity, list[Work]] = defaultdict(list)
        present = [one for one in works.values() if not one.deleting]
        others = [one for one in present if one.owning_project != project and one.bundle != desired.bundle]
        for identity, claim in (found for work in others for found in _claims(work, desired.identities)):
            self._theirs[identity].append(claim)
        for work in (one for one in present if self._theirs and one not in others):
            for identity, _ in _claims(work, self._theirs):
                self._ours[identity].append(work)

    def conflicts(self) -> Iterator[str]:
        """Describe each object that another project had first, and that this work would change."""
        work = Work.unstored(self._desired.spec, name=self._desired.name, annotations=self._desired.annotations)
        for identity, claim in _claims(work, self._theirs):
            owner = min(self._theirs[identity], key=lambda one: one.work.precedence(identity))
            is_first = any(one.precedence(identity) < owner.work.precedence(identity) for one in self._ours[identity])
            if not is_first and claim.clashes_with(owner):
                yield (
                    f"work {self._desired.bundle} lists {identity}, which work {owner.work.bundle} of project "
                    f"{owner.work.owning_project} has with other content. Drop it, or make it equal"
                )

    def annotations(self) -> dict[str, str]:
        """Note this work's place in the queue for each object that others had first. A project keeps its place."""
        order = {
            identity: min(
                (work.precedence(identity).place for work in self._ours[identity]),
                default=max(one.work.precedence(identity).place for one in claims) + 1,
            )
            for identity, claims in self._theirs.items()
        }
        rows = sorted([*identity, place] for identity, place in order.items() if place)
        return {CLAIM_ORDER: json.dumps(rows)} if rows else {}


def dependents(removed: Sequence[Work], works: Mapping[str, Work], project: str) -> Iterator[str]:
    """Describe each work of another project that names a removed one in `depends_on`. Metadata is enough."""
    going = _going(removed, works)
    for name, (first, *_) in staying(works).items():
        for needed in going.intersection(first.depends_on) if first.owning_project != project else ():
            yield _needs(first, needed, f"work {name} of project {first.owning_project} depends on it")


def users(desired_state: DesiredState, removed: Sequence[Work], works: Mapping[str, Work]) -> Iterator[str]:
    """Describe each work of another project that needs a Namespace or CRD which only a removed work lists."""
    going = _going(removed, works)
    others = [one for one in works.values() if one.owning_project != desired_state.project and not one.deleting]
    given_up = (
        one
        for one in removed
        if one.bundle in going and desired_state.works.deletion_policy(one).get("propagationPolicy") != "Orphan"
    )
    provided = {key: (work, one) for work in given_up for key, one in _provided(work.manifests)} if others else {}
    present = desired_state.works.present
    replaced = {one.name for one in removed} | {one.name for one in present}
    lasting = [one for one in works.values() if not (one.deleting or one.name in replaced)]
    for manifests in [one.manifests for one in lasting] + [one.manifests for one in present] if provided else ():
        for key, _ in _provided(manifests):
            provided.pop(key, None)
    for work in others if provided else ():
        needs = {key: one for one in map(identify, work.manifests) for key in (one[:2], ("", one.namespace))}
        for key in needs.keys() & provided.keys():
            provider, manifest = provided[key]
            use = f"work {work.bundle} of project {work.owning_project} needs its {identify(manifest)} for {needs[key]}"
            yield _needs(work, provider.bundle, use)


def _going(removed: Sequence[Work], works: Mapping[str, Work]) -> set[str]:
    """Return the works that go as a whole. A large one that only loses a part stays."""
    lasting = {one.bundle for one in works.values() if not (one.deleting or one in removed)}
    return {one.bundle for one in removed if not one.deleting} - lasting


def _provided(manifests: Iterable[Object]) -> Iterator[tuple[tuple[str, str], Object]]:
    """Yield the CRDs by the group and kind that they define, and the Namespaces by their names in the core group."""
    for manifest in manifests:
        identity = identify(manifest)
        if identity[:2] == _NAMESPACE:
            yield ("", identity.name), manifest
        elif identity[:2] == CRD:
            yield (text_at(manifest, "spec", "group"), text_at(manifest, "spec", "names", "kind")), manifest


def _needs(user: Work, needed: str, why: str) -> str:
    return f"work {needed} cannot be removed: {why}. Project {user.owning_project} must let go of it first"
