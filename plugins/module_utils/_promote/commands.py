"""Run the promote module: read and check everything on the spoke, then write to the hub."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from .._apply.live import AUTOSCALERS, scale_target
from .._call import Call
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.changes import Change, Outcome, Report
from .._manifest.conditions import has_finished
from .._manifest.decrypted import hide_decrypted
from .._manifest.dump import as_text
from .._manifest.identity import dig, identify
from .._manifest.secrets import hide_secrets
from .adoption import adopt, release
from .clean import manifest, rotator
from .dependencies import find_dependencies
from .karmada import MEMBERS, Karmada, is_karmada
from .selection import Selection, other_manager


def promote(call: Call, report: Report) -> None:
    try:
        _promote(call, report)
    finally:
        report.values["artifacts"] = hide_secrets(hide_decrypted(report.values.get("artifacts", [])))


def _promote(call: Call, report: Report) -> None:
    hub_kinds, target = Discovery(call.hub), call["target"]
    if target == "auto":
        target = "karmada" if is_karmada(hub_kinds) else "manifestwork"
    elif target == "karmada" and not is_karmada(hub_kinds):  # on any other hub, the templates would start pods
        raise HubspokeError(f"{call.hub.server} does not serve policy.karmada.io. Check the hub, or the `target`.")
    report.values["target"] = target
    is_release = call["state"] == "absent"
    if is_release and target == "manifestwork" and call["work_name"]:
        release(call.cluster, call["work_name"], report)
        return
    selection = Selection(
        *(call[name] or "" for name in ("kind", "name", "namespace", "label_selector", "storage_namespace"))
    )
    karmada = Karmada(call.hub, hub_kinds, call.cluster.name, report, call.check, call["policy_name"] or "")
    if is_release and target == "karmada":
        karmada.release(selection.find(call.hub, hub_kinds, report))
        return

    spoke = _through_karmada(call) if target == "karmada" and call["spoke"] is None else call.cluster.spoke
    kinds = Discovery(spoke)
    if target == "manifestwork":
        report.values["work_name"] = call["work_name"] or selection.work_name(kinds)
    if is_release:
        if target == "manifestwork":
            release(call.cluster, report.values["work_name"], report)
        return
    objects = _selected(selection, spoke, kinds, report, keeps_finished=target == "karmada" and bool(selection.name))
    objects, dependencies = _without_rotated(objects, report), None
    if call["dependencies"]:
        dependencies = find_dependencies(
            objects, spoke, kinds, call.hub, call["dependency_rules"] or [], report, call.environ
        )
        dependencies = _without_rotated(dependencies, report)
    everything = [*(dependencies or ()), *objects]
    is_autoscaled = _autoscaling(spoke)
    if call["dest"] or target == "none":
        portable = [manifest(obj, is_autoscaled=is_autoscaled(obj), portable=True) for obj in everything]
        report.values["artifacts"] = portable
        report.changed = bool(call["dest"]) and export(portable, call["dest"], check=call.check)
    if target == "karmada":
        # Karmada propagates namespaces by itself.
        chosen = [obj for obj in objects if selection.name or obj["kind"] != "Namespace"]
        karmada.promote(chosen, dependencies, with_policy=call["auto_create_policy"])
    elif target == "manifestwork":
        manifests = [manifest(obj, is_autoscaled=is_autoscaled(obj)) for obj in everything]
        adopt(
            call.cluster,
            kinds,
            report.values["work_name"],
            call["project"],
            manifests,
            report,
            inlines_secrets=call["secrets"] == "inline",
        )


def _through_karmada(call: Call) -> Client:
    name = call.cluster.name
    if call.hub.get(MEMBERS.path(name=name)) is None:
        raise HubspokeError(f"Karmada has no member {name}. Check the name, or give `spoke` to reach it directly.")
    connection = call.hub_connection
    endpoint = replace(connection.endpoint, url=connection.server + MEMBERS.path(name=name, subresource="proxy"))
    return call.connect(replace(connection, endpoint=endpoint), f"cluster {name}")


def _selected(
    selection: Selection, spoke: Client, kinds: Discovery, report: Report, *, keeps_finished: bool
) -> list[Object]:
    found = selection.find(spoke, kinds, report)
    if not found:
        kind = "Helm release" if selection.is_helm_release else selection.kind
        desired = f"{kind} {selection.name}" if selection.name else "object that matches"
        raise HubspokeError(
            f"{spoke.label} has no {desired} in namespace {selection.namespace or 'default'}. "
            "Check `name`, `namespace` and `label_selector`."
        )
    if selection.is_helm_release:
        report.warn(
            f"`helm uninstall` would still delete all of release {selection.name} on {spoke.label}. Declare a work "
            "with its chart and `forget_release: true` to remove Helm's records."
        )
    objects = []
    for obj in found:
        identity = identify(obj)
        if has_finished(obj) and not keeps_finished:
            reason = "it has finished, and must not run again"
            report.changes.append(Change(obj["apiVersion"], *identity[1:], Outcome.KEPT, reason))
            continue
        if (tool := other_manager(obj)) and not (tool == "Helm" and selection.is_helm_release):
            report.warn(f"{tool} manages {identity}. Take it out of {tool} without deleting it, or the two will fight.")
        objects.append(obj)
    return objects


def _without_rotated(objects: list[Object], report: Report) -> list[Object]:
    rotated = {identify(obj): writer for obj in objects if (writer := rotator(obj))}
    for identity, writer in rotated.items():
        report.changes.append(Change("v1", *identity[1:], Outcome.KEPT, f"{writer} writes its values"))
        report.warn(f"{identity} is not promoted, because {writer} writes its values. Promote what it is made from.")
    return [obj for obj in objects if identify(obj) not in rotated]


def _autoscaling(spoke: Client) -> Callable[[Object], bool]:
    @cache
    def targets(namespace: str) -> set[tuple[str, ...]]:
        return set(map(scale_target, spoke.list(AUTOSCALERS.path(namespace))))

    def is_autoscaled(obj: Object) -> bool:
        _, kind, namespace, name = identify(obj)
        return (
            bool(namespace)
            and dig(obj, "spec", "replicas") is not None
            and (namespace, kind, name) in targets(namespace)
        )

    return is_autoscaled


# Write manifests to a private file.


def export(manifests: Sequence[Object], destination: str, *, check: bool) -> bool:
    """Write manifests to a file, and return whether it changed. It holds Secrets, so others can never read it."""
    path = Path(destination).expanduser()
    content = as_text(manifests, is_json=path.suffix.lower() == ".json").encode()
    try:
        if path.exists() and path.read_bytes() == content and path.stat().st_mode & 0o777 == 0o600:
            return False
        if not check:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Set `dest` to a file.") from None
    return True
