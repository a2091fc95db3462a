"""Add their charts' manifests to the work specs of one cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import Object
from ..reading import Material
from .charting import Charted, Charting
from .orders import Order
from .view import View


class Completion:
    """Render the charts of a cluster's work specs in dependency order, collecting faults and warnings."""

    def __init__(self, declared: Sequence[tuple[Object, Material]], view: View | None, *, rerenders: bool) -> None:
        """Set up the rendering. With no `view`, charts are rendered for no cluster in particular."""
        self._declared = declared
        self._view, self._rerenders = view, rerenders
        self._begun: set[int] = set()
        self.faults: list[str] = []
        self.warnings: list[str] = []

    def complete(self) -> None:
        if self._view:
            charted = (one for one, material in self._declared if material.orders)
            self._view.read_works(one[key] for one in charted for key in ("name", "renamed_from") if key in one)
        for declaration, material in self._declared:
            self._complete(declaration, material)

    def _complete(self, declaration: Object, material: Material) -> None:
        if not material.orders or id(declaration) in self._begun:
            return
        self._begun.add(id(declaration))
        name, documents, view = declaration.get("name", ""), declaration["documents"], self._view
        former = declaration.get("renamed_from")
        stored_as = former if view and former and view.work(former).manifests else name
        charting = view and Charting(stored_as, view, material.patches, self._warn, rerenders=self._rerenders)
        known_faults = len(self.faults)
        for number, order in enumerate(material.orders, start=1):
            try:
                before = partial(self._before, declaration)
                charted = charting.charted(order, before) if charting else _offline(order, material)
            except InputError as error:
                self.faults += str(error).splitlines()
                continue
            if not charted.documents:
                self.faults.append(
                    f"`helm` of work {name} (entry {number}) holds no manifests; to remove a work, set `state: absent`"
                )
            if charted.render:
                renders = declaration.setdefault("renders", [])
                renders.append((asdict(charted.render), len(documents), len(documents) + len(charted.documents)))
            documents += [(one.origin, one.body) for one in charted.documents]
        if len(self.faults) == known_faults:
            self.faults += material.patches.faults()
        if len(self.faults) > known_faults:
            declaration["fault"] = self.faults[known_faults]
        elif view and charting and charting.has_rendered:
            declaration["rendered_over"] = view.work(stored_as).digest

    def _warn(self, text: str) -> None:
        self.warnings += [text] * (text not in self.warnings)

    def _before(self, declaration: Object) -> tuple[list[Object], list[Object]]:
        """Return the work's other manifests so far, and those of the works that it depends on."""
        own = [body for _, body in declaration["documents"]]
        return own, list(self._needed(declaration.get("depends_on", ()), set()))

    def _needed(self, names: Sequence[str], seen: set[str]) -> Iterator[Object]:
        for name in names:
            if name in seen or self._view is None:
                continue
            seen.add(name)
            if found := next((pair for pair in self._declared if pair[0].get("name") == name), None):
                self._complete(*found)
                yield from (body for _, body in found[0]["documents"])
                yield from self._needed(found[0].get("depends_on", ()), seen)
            else:
                yield from self._view.work(name).manifests
                yield from self._needed(self._view.work(name).depends_on, seen)


def _offline(order: Order, material: Material) -> Charted:
    return Charted(material.patches.applied(order.offline()), None)
