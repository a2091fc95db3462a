"""Refuse the features that a cluster served by a klusterlet cannot honour."""

from __future__ import annotations

from collections.abc import Iterator

from ..._kube.errors import HubspokeError
from ..._manifest.argo import FORCE, NO_DELETE, NO_PRUNE, sync_options
from ..._manifest.hooks import hook_of
from ..._manifest.identity import identify
from ..._manifest.order import wave
from ..model.annotations import DEPENDS_ON, RECREATE
from ..model.release import Level
from ..model.wanted import WantedWork
from ..model.work import Work
from ..rules.health import STATIC_KINDS


def refuse_what_needs_our_pass(cluster: str, works: list[WantedWork], level: Level) -> None:
    for wanted in works:
        if features := list(_features(wanted, level)):
            raise HubspokeError(
                f"Work {wanted.name} needs {' and '.join(features)}, which the klusterlet that serves {cluster} cannot "
                "honour. Drop that for this cluster. Nothing was published."
            )


def _features(wanted: WantedWork, level: Level) -> Iterator[str]:
    if wanted.annotations.get(RECREATE) == "true":
        yield "`recreate`"
    if wanted.annotations.get(DEPENDS_ON):
        yield "`depends_on`"
    if len(set(map(wave, wanted.manifests))) > 1:
        yield "sync waves"
    if hook := next(filter(hook_of, wanted.manifests), None):
        yield f"the hook annotation of {identify(hook)}"
    for manifest in wanted.manifests:
        if options := sorted(sync_options(manifest) & {*NO_PRUNE, *NO_DELETE, FORCE}):
            yield f"the sync option {options[0]} of {identify(manifest)}"
            break
    if level is Level.HEALTHY and (unruled := _without_health_rule(wanted)):
        yield f"a wait for the health of {unruled}, with no Healthy rule in its conditionRules"


def _without_health_rule(wanted: WantedWork) -> str:
    work = Work({"metadata": {"name": wanted.name, "uid": "", "generation": 0}, "spec": wanted.spec})
    configs = (config["resourceIdentifier"] for config in wanted.spec.get("manifestConfigs") or ())
    plurals = {identifier["resource"] for identifier in configs}
    for identity in (identify(manifest) for manifest in wanted.manifests):
        # Without the spoke's discovery, a plural is recognised by how it starts.
        keys = (identity.key(plural) for plural in plurals if plural.startswith(identity.kind.lower()[:-1]))
        rules = (rule for key in keys for rule in work.setting(key, "conditionRules") or ())
        if identity.kind not in STATIC_KINDS and not any(rule["condition"] == "Healthy" for rule in rules):
            return str(identity)
    return ""
