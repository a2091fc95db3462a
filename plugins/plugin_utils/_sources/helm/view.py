"""What can be known of one cluster while its charts are rendered."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, field

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import SECRETS, Object, Resource
from ....module_utils._manifest.hooks import hook_of
from ....module_utils._manifest.identity import SECRET, identify, text_at
from ....module_utils._manifest.validation import has_address
from ....module_utils._memo import cached_property
from ....module_utils._work.model.render import Render
from ....module_utils._work.spoke.helm_releases import HelmRelease
from .orders import Order

Ask = Callable[[Object], Object]


@dataclass(frozen=True)
class Stored:
    """A work as the hub holds it."""

    manifests: list[Object] = field(default_factory=list)
    renders: list[Render] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    digest: str = ""
    revision: int = 0
    is_intact: bool = False  # as we published it
    is_applied: bool = False


@dataclass(frozen=True)
class Spoke:
    obstacle: str = ""  # why it cannot be asked
    has_agent: bool = False
    version: str = ""
    resources: list[Resource] = field(default_factory=list)


class View:
    def __init__(self, cluster: str, ask: Ask, *, requires_spoke: bool) -> None:
        self.cluster = cluster
        self._ask = ask
        self._requires_spoke = requires_spoke
        self._works: dict[str, Stored] = {}
        self._lookups: dict[tuple[Resource, str, str], Object] = {}

    def _answer(self, about: str, **options: object) -> Object:
        return self._ask({"about": about, "options": options})

    def read_works(self, names: Iterable[str]) -> None:
        if unread := [name for name in names if name not in self._works]:
            self._works |= dict.fromkeys(unread, Stored())
            for name, work in self._answer("works", names=unread).items():
                self._works[name] = Stored(**{**work, "renders": [Render(**one) for one in work["renders"]]})

    def outline(self, project: str, names: Iterable[str]) -> Object:
        return self._answer("outline", project=project, names=sorted(names))

    def work(self, name: str) -> Stored:
        self.read_works([name])
        return self._works[name]

    @cached_property
    def spoke(self) -> Spoke:
        answer = self._answer("spoke", is_required=self._requires_spoke)
        return Spoke(**{**answer, "resources": [Resource(*one) for one in answer.get("resources", ())]})

    def has_delivered(self, work: str, members: list[Object], namespace: str = "") -> bool:
        """Tell whether a chart's objects exist. `members` are those of the work's stored manifests that are its own."""
        if self.spoke.obstacle:
            return True
        own = {identify(one) for one in members if not hook_of(one)}
        others = [[one.group, one.name] for one in map(identify, self.work(work).manifests) if one not in own]
        return bool(self._answer("delivered", work=work, others=others, namespace=namespace)["has_objects"])

    def helm_release(self, order: Order) -> tuple[HelmRelease | None, str]:
        """Return the live Helm release of this name, and the server's refusal if that cut the search short."""
        if self.spoke.obstacle:
            return None, ""
        storage = order.options["storage_namespace"] or ""
        answer = self._answer("release", namespace=order.namespace, release=order.release, storage_namespace=storage)
        return answer["release"] and HelmRelease(**answer["release"]), answer["refusal"]

    def marked_by_helm(self, manifests: Iterable[Object]) -> list[Object]:
        """Return the live objects of these manifests that carry Helm's marks and belong to no work."""
        served = {(one.api_version, one.kind): one for one in self.spoke.resources}
        names: dict[tuple[Resource, str], list[str]] = {}
        for manifest in filter(has_address, manifests):
            identity = identify(manifest)
            if resource := served.get((text_at(manifest, "apiVersion"), identity.kind)):
                names.setdefault((resource, identity.namespace if resource.namespaced else ""), []).append(
                    identity.name
                )
        kinds = [[astuple(resource)[:5], namespace, own] for (resource, namespace), own in names.items()]
        return list(self._answer("marked", kinds=kinds)["objects"]) if kinds else []

    def live_secrets(self, manifests: Iterable[Object]) -> list[Object]:
        """Return the live Secrets among these manifests, as far as the account may read them."""
        found = []
        for identity in map(identify, filter(has_address, () if self.spoke.obstacle else manifests)):
            if identity[:2] == SECRET:
                with suppress(InputError):
                    found.append(self.lookup(SECRETS, identity.namespace, identity.name))
        return [one for one in found if isinstance(one, dict)]

    def lookup(self, resource: Resource, namespace: str, name: str) -> Object | list[Object] | None:
        key = resource, namespace, name
        if key not in self._lookups:
            self._lookups[key] = self._answer("lookup", resource=astuple(resource)[:5], namespace=namespace, name=name)
        if refusal := self._lookups[key].get("refusal"):
            raise InputError(f"its `lookup` was refused on {self.cluster}: {refusal}. Grant that right")
        found: Object | list[Object] | None = self._lookups[key]["found"]
        return found
