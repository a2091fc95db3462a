"""Add their charts' manifests to the work specs of one cluster."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from ....module_utils._kube.errors import InputError
from ....module_utils._kube.resources import CONFIG_MAPS, CRDS, SECRETS, Object
from ....module_utils._manifest.document import Document
from ....module_utils._manifest.hooks import hook_of
from ....module_utils._manifest.identity import identify
from ....module_utils._manifest.sameness import is_same
from ....module_utils._model.chart import Render, member_mark
from ....module_utils._model.hook import Action
from ....module_utils._spoke.helm_releases import HelmRelease
from ..edits.pipeline import Edits
from ..reading import SourceContent
from ..referenced import Referenced
from .cluster import ClusterView
from .generated import Generated, counterpart, data_of
from .migration import as_first_published
from .render import Renderer
from .request import ChartRequest
from .takeover import leftovers_of, unrecorded_release


class ChartExpander:
    """Render the charts of a cluster's work specs in dependency order, collecting faults and warnings."""

    def __init__(
        self, declared: Sequence[tuple[Object, SourceContent]], view: ClusterView | None, *, rerenders: bool
    ) -> None:
        """Set up the rendering. With no `view`, charts are rendered for no cluster in particular."""
        self._declared = declared
        self._view, self._rerenders = view, rerenders
        self._begun: set[int] = set()
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self._referenced = Referenced(declared, view, self._warn)

    def complete(self) -> None:
        if self._view:
            rendered_charts = (one for one, source_content in self._declared if source_content.charts)
            self._view.read_works(one[key] for one in rendered_charts for key in ("name", "renamed_from") if key in one)
        for work_spec, source_content in self._declared:
            self._complete(work_spec, source_content)

    def _complete(self, work_spec: Object, source_content: SourceContent) -> None:
        if not source_content.needs_cluster or id(work_spec) in self._begun:
            return
        self._begun.add(id(work_spec))
        if source_content.edits.references or any(one.references for one in source_content.charts):
            self._before(work_spec)  # the charts of the works that it depends on may deliver what it reads
        own_faults = self._faults_of(work_spec, source_content)
        if own_faults:
            work_spec["fault"] = own_faults[0]
        if own_faults and self._referenced.lacks_cluster(work_spec):
            self._warn(f"Work {work_spec.get('name', '')} is left out, because it needs its cluster: {own_faults[0]}")
        else:
            self.faults += own_faults

    def _faults_of(self, work_spec: Object, source_content: SourceContent) -> list[str]:
        """Complete a work spec, and return its faults."""
        try:
            self._referenced.substitute(work_spec, source_content.edits)
        except InputError as error:
            return str(error).splitlines()
        if not source_content.charts:
            return []
        faults: list[str] = []
        name, documents, view = work_spec.get("name", ""), work_spec["documents"], self._view
        former = work_spec.get("renamed_from")
        stored_as = former if view and former and view.work(former).manifests else name
        chart_manifests = view and ChartManifests(
            stored_as, view, source_content.edits, self._warn, rerenders=self._rerenders
        )
        for number, unresolved in enumerate(source_content.charts, start=1):
            try:
                chart_request = self._referenced.with_values(work_spec, unresolved)
                before = partial(self._before, work_spec)
                rendered_charts = (
                    chart_manifests.rendered_charts(chart_request, before)
                    if chart_manifests
                    else _offline(chart_request, source_content)
                )
            except InputError as error:
                faults += str(error).splitlines()
                continue
            if not rendered_charts.documents:
                faults.append(
                    f"`helm` of work {name} (entry {number}) holds no manifests; to remove a work, set `state: absent`"
                )
            if rendered_charts.render:
                render = replace(rendered_charts.render, reads_secrets=source_content.reads_secrets)
                renders = work_spec.setdefault("renders", [])
                renders.append((asdict(render), len(documents), len(documents) + len(rendered_charts.documents)))
            documents += [(one.origin, one.body) for one in rendered_charts.documents]
        if view and chart_manifests and chart_manifests.has_rendered:
            work_spec["rendered_over"] = view.work(stored_as).digest
        return faults or source_content.edits.patches.faults()

    def _warn(self, text: str) -> None:
        self.warnings += [text] * (text not in self.warnings)

    def _before(self, work_spec: Object) -> tuple[list[Object], list[Object]]:
        """Return the work's other manifests so far, and those of the works that it depends on."""
        own = [body for _, body in work_spec["documents"]]
        return own, list(self._needed(work_spec.get("depends_on", ()), set()))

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


def _offline(chart_request: ChartRequest, source_content: SourceContent) -> RenderedCharts:
    return RenderedCharts(source_content.edits.applied(chart_request.offline()), None)


# Provide the manifests of one work's charts for one cluster: those that the hub has, or else a new render.


Before = tuple[list[Object], list[Object]]  # the work's other manifests, and those of the works that it depends on
_PLURALS = {one.kind: one.plural for one in (SECRETS, CONFIG_MAPS)}


@dataclass(frozen=True)
class RenderedCharts:
    """This holds one chart's manifests, with the description of the render that produced them."""

    documents: list[Document]
    render: Render | None  # None for what version 0.1.0 rendered


class ChartManifests:
    """Render one work's charts for one cluster, reusing the hub's manifests while a chart's inputs are unchanged."""

    def __init__(
        self, work: str, view: ClusterView, edits: Edits, warn: Callable[[str], None], *, rerenders: bool
    ) -> None:
        self._work, self._view, self._edits, self._warn = work, view, edits, warn
        self._rerenders = rerenders
        self._stored = view.work(work)
        self._names: Counter[str] = Counter()
        self.has_rendered = False

    def rendered_charts(self, chart_request: ChartRequest, before: Callable[[], Before]) -> RenderedCharts:
        name = f"{chart_request.namespace}/{chart_request.release}"
        self._names[name] += 1
        name += f"/{self._names[name]}" * (self._names[name] > 1)
        stored = self._stored
        earlier = next((one for one in stored.renders if one.chart == name), None)
        members = self._members(earlier)
        may_keep = stored.is_intact and not self._rerenders
        if (
            earlier
            and members
            and may_keep
            and (earlier.input, earlier.patches) == (chart_request.digest, self._edits.digest)
        ):
            self._edits.patches.excuse()
            return RenderedCharts(
                [Document(chart_request.chart.origin, one) for one in members], _with_options(earlier, chart_request)
            )
        rendered = {mark for one in stored.renders for mark in one.members.split()}
        if earlier is None and (unclaimed := [one for one in stored.manifests if member_mark(one) not in rendered]):
            unchanged, members = as_first_published(chart_request, self._edits, unclaimed)
            if unchanged and may_keep and stored.is_applied and not chart_request.options["forget_release"]:
                return RenderedCharts(unchanged, None)
        self.has_rendered = True
        render = (
            _with_options(earlier, chart_request)
            if earlier
            else Render(name, forgets_helm=chart_request.options["forget_release"])
        )
        render = replace(render, input=chart_request.digest, patches=self._edits.digest)
        return self._rendered(chart_request, render, earlier, members, before())

    def _members(self, render: Render | None) -> list[Object]:
        """Return the stored manifests of a render, or an empty list if any is missing."""
        by_mark = {member_mark(one): one for one in self._stored.manifests} if render else {}
        marks = render.members.split() if render else []
        return [by_mark[mark] for mark in marks] if by_mark.keys() >= set(marks) else []

    def _rendered(
        self, chart_request: ChartRequest, render: Render, earlier: Render | None, members: list[Object], before: Before
    ) -> RenderedCharts:
        view, stored = self._view, self._stored
        helm, refusal = (None, "") if earlier else view.helm_release(chart_request)
        # Until a new release has objects in its own namespace, the work's others are those of the one before.
        home = chart_request.namespace if render.is_new_release else ""
        has_objects = bool(earlier or members) and view.has_delivered(self._work, members, home)
        is_same_input = earlier is not None and earlier.input == chart_request.digest and not self._rerenders
        is_upgrade = render.is_upgrade if is_same_input else helm is not None or has_objects
        if earlier:
            is_repair = is_same_input and earlier.patches == render.patches
            revision = (earlier.revision or 1) if is_repair else earlier.next_revision(stored.revision)
        else:
            revision = 1 + (helm.revision if helm else stored.revision if members else 0)
        renderer = Renderer(chart_request, view, [*before[0], *before[1]], stored.manifests)
        listed = set(map(identify, before[0]))

        def documents_and_crds() -> tuple[list[Document], int]:
            output = renderer.render(is_upgrade=is_upgrade, revision=revision)
            others = listed | {identify(one.body) for one in output.objects}
            crds = {identity: one for one in output.crds if (identity := identify(one.body)) not in others}
            return self._edits.applied([*crds.values(), *self._deliverable(chart_request, output.objects)]), len(crds)

        documents, crd_count = documents_and_crds()
        if not (earlier or members or helm) and (helm := unrecorded_release(chart_request, view, documents, refusal)):
            is_upgrade, revision = True, helm.revision + 1
            documents, crd_count = documents_and_crds()
        # Secrets outlive a removal when they unlock a claim that was kept.
        live = [] if members else view.live_secrets(one.body for one in documents if not hook_of(one.body))
        guessed: list[Document] = []
        # Helm generates new values on an upgrade. These are no upgrade, or one that lacks what `lookup` would keep.
        if is_same_input or helm or live or renderer.unanswered or (members and not earlier):
            generated = Generated(
                documents,
                second := documents_and_crds()[0],
                [*stored.manifests, *(helm.manifests if helm else ()), *live],
            )
            guessed = [
                one
                for one, two, kept in zip(documents, second, generated.documents, strict=False)
                if kept.body == one.body != two.body
            ]
            documents = generated.documents
            for subject in generated.lost:
                self._tell(
                    chart_request, f"{subject} mixes a generated value with text that has changed, so it is made anew"
                )
        is_unchanged = earlier and earlier.input == chart_request.digest and len(members) == len(documents)
        is_unchanged = is_unchanged and all(map(is_same, (one.body for one in documents), members))
        if not is_unchanged:
            joins_objects = render.is_new_release if earlier else bool(stored.manifests)
            render = replace(
                render,
                id=secrets.token_hex(6),
                is_upgrade=is_upgrade,
                revision=revision,
                work_revision=stored.revision,
                is_new_release=joins_objects and not (helm or has_objects),
            )
        render = replace(
            render,
            crd_count=crd_count,
            unconfirmed=self._unconfirmed(render, documents, crd_count, guessed, renderer),
            leftovers=[] if stored.is_applied and not is_unchanged else render.leftovers,
        )
        if view.spoke.obstacle:
            self._tell(chart_request, _without_cluster(view, chart_request))
        return RenderedCharts(documents, self._succeeding(chart_request, render, documents, helm))

    def _deliverable(self, chart_request: ChartRequest, documents: list[Document]) -> list[Document]:
        """Drop the Helm hooks that no deploy needs if the cluster has a klusterlet.

        The other hooks are refused later.
        """
        if not self._view.spoke.has_agent:
            return documents
        needed = {*Action.INSTALL.events, *Action.UPGRADE.events}
        idle = [
            one for one in documents if (hook := hook_of(one.body)) and hook.is_helms and needed.isdisjoint(hook.events)
        ]
        if idle:
            self._tell(
                chart_request, "its delete and rollback hooks are left out, because a klusterlet cannot run them"
            )
        return [one for one in documents if one not in idle]

    def _unconfirmed(
        self,
        render: Render,
        documents: Sequence[Document],
        crd_count: int,
        guessed: Sequence[Document],
        renderer: Renderer,
    ) -> list[list[str]]:
        """List the objects that may exist on an unreadable cluster, with content that is not ours to replace."""
        rows = []
        for position, document in enumerate(documents if self._view.spoke.obstacle else ()):
            group, kind, namespace, name = identify(document.body)
            row = [group, _PLURALS.get(kind, CRDS.plural), namespace, name]
            stored = counterpart(document.body, self._stored.manifests)
            if position < crd_count:
                is_unconfirmed = self._view.spoke.has_agent and (stored is None or row in render.unconfirmed)
            elif stored:
                is_unconfirmed = row in render.unconfirmed and data_of(stored) == data_of(document.body)
            else:
                was_sought = not renderer.unanswered.isdisjoint([(kind, namespace, name), (kind, namespace, "")])
                is_unconfirmed = kind in _PLURALS and not group and was_sought and document in guessed
            rows += [row] * is_unconfirmed
        return rows

    def _succeeding(
        self, chart_request: ChartRequest, render: Render, documents: list[Document], helm: HelmRelease | None
    ) -> Render:
        if helm is None:
            return render
        leftovers = leftovers_of(chart_request, self._view, helm, documents)
        if helm.storage_namespace and not render.forgets_helm:
            self._tell(
                chart_request,
                f"it takes over the Helm release {chart_request.namespace}/{chart_request.release}. "
                "`helm uninstall` would still "
                "delete it all; `forget_release: true` removes Helm's records",
            )
        storage = "" if helm.storage_namespace == chart_request.namespace else helm.storage_namespace
        return replace(render, succeeds_helm=True, leftovers=list(map(list, leftovers)), storage_namespace=storage)

    def _tell(self, chart_request: ChartRequest, text: str) -> None:
        self._warn(f"Work {self._work} on {self._view.cluster}, {chart_request.chart.origin}: {text}.")


def _with_options(render: Render, chart_request: ChartRequest) -> Render:
    """Note the options that concern only Helm's records, and so need no new render."""
    render = replace(render, forgets_helm=bool(chart_request.options["forget_release"]))
    storage = chart_request.options["storage_namespace"]
    if render.forgets_helm and not render.succeeds_helm and storage not in (None, "", chart_request.namespace):
        # The release was not found when its objects were adopted.
        return replace(render, succeeds_helm=True, storage_namespace=storage)
    return render


def _without_cluster(view: ClusterView, chart_request: ChartRequest) -> str:
    version = chart_request.options["kube_version"] or view.spoke.version
    seen = f"Kubernetes {version}" if version else "helm's own Kubernetes version (set `kube_version`)"
    return (
        f"the cluster cannot be asked, because {view.spoke.obstacle}. The chart sees {seen}, helm's own list of APIs "
        "with `api_versions`, and through `lookup` only what the work has delivered"
    )
