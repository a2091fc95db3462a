"""Show objects as people compare them: no status, no bookkeeping, no Secret values."""

from __future__ import annotations

import difflib
from dataclasses import replace

import yaml

from .._kube.resources import Object
from .changes import Change, Outcome
from .decrypted import hide_decrypted
from .identity import dig, group_kind, identify, maps_at
from .secrets import hide_secrets
from .validation import SERVER_METADATA

_BOOKKEEPING = (
    "hubspoke.k8s/format",
    "hubspoke.k8s/published",
    "hubspoke.k8s/handing-over",
    "hubspoke.k8s/revision",
    "hubspoke.k8s/release",
    "hubspoke.k8s/restores",
    "hubspoke.k8s/takes-back",
    "hubspoke.k8s/finished-jobs",
    "hubspoke.k8s/removed-by",
    "hubspoke.k8s/renamed-to",
    "hubspoke.k8s/version",
    "hubspoke.k8s/values",
    "hubspoke.k8s/resealed",
    "hubspoke.k8s/restarts",
    "hubspoke.k8s/list-items",
    "hubspoke.k8s/hooks-done",
    "hubspoke.k8s/charts",
    "hubspoke.k8s/members",
    "hubspoke.k8s/parts",
    "hubspoke.k8s/watch",
)
_PER_CLUSTER = (
    "hubspoke.k8s/restores-release",
    "hubspoke.k8s/claim-order",
    "hubspoke.k8s/hook-run",
    "deprecated.daemonset.template.generation",
)
_RESTART_DIGEST = ("spec", "template", "metadata", "annotations", "hubspoke.k8s/configuration")
_MANIFESTS = ("spec", "workload", "manifests")
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _TextDumper(_Dumper):  # type: ignore[misc, valid-type]
    def ignore_aliases(self, data: object) -> bool:
        return True


# Block style, so that a changed line of a config file is one line of the diff.
_TextDumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def essence(obj: Object) -> Object:
    """Return the object without what servers, controllers and this collection note on it."""
    metadata = {key: value for key, value in (obj.get("metadata") or {}).items() if key not in SERVER_METADATA}
    owners = metadata.get("ownerReferences") or []
    annotations = metadata.get("annotations") or {}
    metadata["ownerReferences"] = [owner for owner in owners if owner.get("kind") != "AppliedManifestWork"]
    metadata["annotations"] = {key: value for key, value in annotations.items() if key not in _BOOKKEEPING}
    kept = {key: value for key, value in obj.items() if key != "status"}
    return {**kept, "metadata": {key: value for key, value in metadata.items() if value}}


def _as_text(obj: Object | None, other: Object | None, *, is_later: bool) -> str:
    if obj is None:
        return ""
    shown = hide_secrets(hide_decrypted(essence(obj), other, says_changes=is_later), other if is_later else None)
    return yaml.dump(shown, Dumper=_TextDumper, allow_unicode=True, width=1000)


def diff_of(change: Change, place: str) -> Object:
    """Build a change's entry for Ansible's `diff` result."""
    header = f"{place}: {change.subject}"
    return {
        "before_header": header,
        "after_header": f"{header} ({change.outcome})",
        "before": _as_text(change.before, change.after, is_later=False),
        "after": _as_text(change.after, change.before, is_later=True),
    }


def planned(change: Change, *, has_agent: bool = False, with_diff: bool = True) -> Object:
    """Describe a change as a plan shows it. A deletion needs no content."""
    from .risks import risks_of  # only a plan needs it

    shown = {"before": "", "after": ""}
    if with_diff and change.outcome is not Outcome.DELETED:
        shown = diff_of(
            replace(change, before=_alike(change.before, None), after=_alike(change.after, change.before)), ""
        )
    lines = difflib.unified_diff(shown["before"].split("\n")[:-1], shown["after"].split("\n")[:-1], lineterm="")
    return {
        **{name: getattr(change, name) for name in ("work", "api_version", "kind", "namespace", "name", "reason")},
        "outcome": change.outcome.value,
        "diff": "\n".join(list(lines)[2:]),
        "risks": risks_of(change, has_agent=has_agent),
    }


def _alike(obj: Object | None, earlier: Object | None) -> Object | None:
    """Return an object without what differs between clusters that get the same change."""
    if obj is None:
        return None
    metadata = dict(obj.get("metadata") or {})
    metadata["annotations"] = {
        key: text for key, text in (metadata.get("annotations") or {}).items() if key not in _PER_CLUSTER
    }
    if group_kind(obj) == ("work.open-cluster-management.io", "ManifestWork"):
        metadata.pop("namespace", None)
        if manifests := maps_at(obj, *_MANIFESTS):
            known = {identify(one): one for one in maps_at(earlier, *_MANIFESTS)}
            obj = _with(obj, _MANIFESTS, [_without_digest(one, known.get(identify(one))) for one in manifests])
    return _without_digest({**obj, "metadata": metadata}, earlier)


def _without_digest(obj: Object, earlier: Object | None) -> Object:
    if not (digest := dig(obj, *_RESTART_DIGEST)):
        return obj
    is_same = dig(earlier, *_RESTART_DIGEST) in (None, digest)
    return _with(obj, _RESTART_DIGEST, "(digest)" if is_same else "(digest, changed)")


def _with(obj: Object, path: tuple[str, ...], value: object) -> Object:
    return {**obj, path[0]: _with(obj[path[0]], path[1:], value) if path[1:] else value}
