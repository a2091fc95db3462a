"""Run a work's test hooks as `helm test` does. No work holds them, so they are rendered again from its sources."""

from __future__ import annotations

import base64
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._call import Ask
from ...module_utils._checks.helm_hooks import AdvanceTestHook, DeleteTestHook, HookUnderTest
from ...module_utils._hooks.rules import helm_rank
from ...module_utils._kube.errors import HubspokeError, InputError
from ...module_utils._kube.poll import poll
from ...module_utils._kube.resources import Object
from ...module_utils._manifest.hooks import Cleanup, helm_hook_of, is_helm_test
from ...module_utils._manifest.identity import SECRET, identify, text_at
from ...module_utils._model.chart import Render
from ...module_utils._model.check import CheckState
from ...module_utils._model.hook import Progress
from .._sources.helm.cluster import ClusterView
from .._sources.helm.generated import counterpart, data_of
from .._sources.helm.render import Renderer
from .._sources.referenced import Referenced
from .._sources.work_specs import WorkSpecs
from .model import Finding

_SHORTEST_GENERATED = 6  # a shorter value would be found in other text by chance


def rendered_tests(work_specs: WorkSpecs, work: str, view: ClusterView) -> list[Object]:
    """Render each chart with the inputs that the hub has on record, and return its test hooks in Helm's order."""
    work_specs.render_charts(view)
    stored, hooks = view.work(work), []
    found = next((one for one in work_specs.declared if one[0].get("name") == work and "fault" not in one[0]), None)
    if found is None:
        raise InputError(f"the sources of work {work} cannot be read again")
    work_spec, content = found
    referenced = Referenced(work_specs.declared, view, lambda _: None)
    for unresolved in content.charts:
        chart = replace(referenced.with_values(work_spec, unresolved), keeps_tests=True)
        inputs = (chart.digest, content.edits.digest)
        render = next((one for one in stored.renders if (one.input, one.patches) == inputs), None)
        if render is None and stored.renders:
            raise InputError(f"the hub holds other content for work {work} than its sources give")
        render = render or Render()
        output = Renderer(chart, view, (), stored.manifests).render(
            is_upgrade=render.is_upgrade, revision=render.revision or 1
        )
        manifests = [one.body for one in content.edits.applied(output.objects)]
        delivered = _delivered_values(manifests, stored.manifests)
        hooks += sorted((_replaced(one, delivered) for one in manifests if is_helm_test(one)), key=helm_rank)
    return hooks


def _delivered_values(rendered: Sequence[Object], stored: Sequence[Object]) -> dict[str, str]:
    """Map each value that this render has generated anew to the one that the cluster got."""
    values = {}
    for manifest in rendered:
        known = counterpart(manifest, stored) if identify(manifest)[:2] in (SECRET, ("", "ConfigMap")) else None
        delivered = data_of(known) if known else {}
        for key, new in data_of(manifest).items() if delivered else ():
            if isinstance(new, str) and isinstance(old := delivered.get(key), str) and old != new:
                values[new] = old
                if identify(manifest)[:2] == SECRET:
                    values[_decoded(new)] = _decoded(old)
    return {new: old for new, old in values.items() if len(new) >= _SHORTEST_GENERATED}


def _decoded(text: str) -> str:
    return base64.b64decode(text).decode(errors="replace")


def _replaced(value: Any, values: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, values) for item in value]
    for new, old in values.items() if isinstance(value, str) else ():
        value = value.replace(new, old)
    return value


class HelmTestRun:
    """Run test hooks once, one at a time and up to the first that fails, and then obey their delete policies."""

    def __init__(self, work: str, manifests: Sequence[Object], ask: Ask) -> None:
        stamp = secrets.token_hex(4)
        self._hooks = [HookUnderTest(work, _named(one, stamp), stamp) for one in manifests]
        self._ask, self._progress = ask, [Progress.DUE] * len(manifests)

    def run(self, timeout: float) -> Finding:
        if not self._hooks:
            return Finding(CheckState.FAILED, "the chart has no test hooks")
        try:
            late = poll(self._advance, lambda: timeout, lambda _: None)
            fault = f"{late[0]} has not ended within {timeout:g} s" if late else ""
        except HubspokeError as error:
            fault = str(error).rstrip(".")
        try:
            self._clean_up()
        except HubspokeError as error:
            fault = fault or str(error).rstrip(".")
        if fault:
            return Finding(CheckState.FAILED, fault)
        return Finding(CheckState.PASSED, f"{len(self._hooks)} test hook{'s' * (len(self._hooks) > 1)} succeeded")

    def _advance(self) -> list[str]:
        for index, hook in enumerate(self._hooks):
            if self._progress[index] is not Progress.SUCCEEDED:
                self._progress[index] = self._ask(AdvanceTestHook(hook, self._progress[index]))
            if self._progress[index] is Progress.FAILED:
                raise HubspokeError(f"{identify(hook.manifest)} has failed")
            if self._progress[index] is not Progress.SUCCEEDED:
                return [str(identify(hook.manifest))]
        return []

    def _clean_up(self) -> None:
        """Delete in reverse order. As in Helm, a hook that has run out of time has failed."""
        for hook, progress in reversed(list(zip(self._hooks, self._progress, strict=True))):
            policy = helm_hook_of(hook.manifest)
            occasion = Cleanup.SUCCEEDED if progress is Progress.SUCCEEDED else Cleanup.FAILED
            if progress is not Progress.DUE and policy and occasion in policy.cleanups:
                self._ask(DeleteTestHook(hook))


def _named(manifest: Object, stamp: str) -> Object:
    name = text_at(manifest, "metadata", "name") or text_at(manifest, "metadata", "generateName") + stamp
    return {**manifest, "metadata": {**manifest["metadata"], "name": name}}
