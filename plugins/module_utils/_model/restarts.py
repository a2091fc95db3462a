"""Implement `restart_on_change`: a pod template gets a keyed digest of the Secrets and ConfigMaps that it reads."""

from __future__ import annotations

import hashlib
import hmac
import json
from collections.abc import Sequence

from .._kube.resources import Object
from .._manifest.hooks import hook_of, without_alias
from .._manifest.identity import Identity, dig, identify
from .._manifest.references import mounted_or_read
from .._manifest.secrets import content_of
from .work import Work

CONFIGURATION = "hubspoke.k8s/configuration"
_WORKLOADS = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_PLURALS = {"Secret": "secrets", "ConfigMap": "configmaps"}


def _configurations(spec: Object) -> dict[Identity, str]:
    """Map each workload to an unkeyed digest of the work's Secrets and ConfigMaps that it reads. Never store it."""
    work = Work.unstored(spec)
    contents = {
        identity: content_of(manifest)
        for manifest in map(without_alias, work.manifests)
        if (identity := identify(manifest)).kind in _PLURALS and not identity.group
        if work.strategy(identity.key(_PLURALS[identity.kind])).updates
    }
    found = {}
    for manifest in work.manifests:
        identity = identify(manifest)
        if identity[:2] in _WORKLOADS and not hook_of(manifest):
            references = mounted_or_read(dig(manifest, "spec", "template", "spec"))
            read = sorted(
                {Identity("", one.kind, identity.namespace, one.name) for one in references} & contents.keys()
            )
            if read:
                found[identity] = _digest([identity, [(one, contents[one]) for one in read]])
    return found


def configuration_of(spec: Object) -> str:
    """Return one digest of the configuration that all of a work's workloads read."""
    return _digest(sorted(_configurations(spec).values()))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def marks_of(spec: Object, key: str) -> dict[Identity, str]:
    digests = _configurations(spec).items()
    return {identity: hmac.digest(key.encode(), text.encode(), "sha256").hex()[:16] for identity, text in digests}


def marked(manifests: Sequence[Object], marks: dict[Identity, str]) -> list[Object]:
    """Return the manifests with exactly these digests in their pod templates."""
    return [
        _with_mark(one, marks.get(identify(one), "")) if identify(one)[:2] in _WORKLOADS else one for one in manifests
    ]


def _with_mark(workload: Object, mark: str) -> Object:
    metadata = dig(workload, "spec", "template", "metadata")
    if not isinstance(metadata, dict) or not isinstance(found := metadata.get("annotations") or {}, dict):
        return workload  # the server will say what is wrong with it
    if found.get(CONFIGURATION, "") == mark:
        return workload
    annotations = {key: text for key, text in found.items() if key != CONFIGURATION} | (
        {CONFIGURATION: mark} if mark else {}
    )
    metadata = {key: one for key, one in metadata.items() if key != "annotations"}
    template = {
        **workload["spec"]["template"],
        "metadata": metadata | ({"annotations": annotations} if annotations else {}),
    }
    return {**workload, "spec": {**workload["spec"], "template": template}}
