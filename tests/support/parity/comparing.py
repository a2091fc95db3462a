"""Describe the differences between two outcomes of a step, in words that hold no Secret's value."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from support.parity.content import secret_texts
from support.parity.observing import LASTING, Outcome

_ASSIGNED = re.compile(
    r"metadata\.uid|spec\.(clusterIP|clusterIPs\[\d+]|healthCheckNodePort)|.*\.(batch\.kubernetes\.io/)?controller-uid"
)
_NODE_PORT = re.compile(r"spec\.ports\[\d+]\.nodePort")
_TOKEN_VOLUME = re.compile(r"^kube-api-access-\w{5}$")
_WORK_STATUS = re.compile(r"/manifestworks/[^/]+/status$")
_SHOWN_FIELDS, _SHOWN_CHARACTERS = 4, 60
_ABSENT = object()


@dataclass(frozen=True)
class Difference:
    """This describes one difference from Helm, which may be intended."""

    text: str
    intended: bool = False


def compare(helm, ours, control=None, *, upgraded_crds=(), removal=False):
    """List the differences between Helm's outcome and ours.

    `control` is Helm's outcome on another cluster: a field on which Helm disagrees with itself is generated.

    `upgraded_crds` names those of crds/ once the chart has been upgraded.
    """
    control = control or Outcome()
    hide = hider(helm, ours, control)
    found = hook_order(helm, ours)
    for key in sorted(helm.hooks.keys() & ours.hooks.keys()):
        fields = _fields(key, helm.hooks[key], ours.hooks[key], control.hooks.get(key), hide)
        found += [Difference(f"hook {key}: {_some(fields)}")] if fields else []
    for key in sorted(helm.objects.keys() | ours.objects.keys()):
        upgraded = key.kind == "CustomResourceDefinition" and key.name in upgraded_crds
        if key not in ours.objects:
            found.append(Difference(f"{key}: only Helm has it"))
        elif key not in helm.objects:
            found.append(Difference(f"{key}: only we have it", upgraded or (removal and key.kind in LASTING)))
        else:
            if fields := _fields(key, helm.objects[key], ours.objects[key], control.objects.get(key), hide):
                found.append(Difference(f"{key}: {_some(fields)}", upgraded))
            if lost := _not_kept(key, helm, ours, control):
                found.append(Difference(f"{key}: Helm keeps and we change {_some(lost)}"))
    return found


def hook_order(helm, ours):
    """Report the first place at which the two traces of hooks differ."""
    for place, (theirs, mine) in enumerate(zip_longest(helm.trace, ours.trace, fillvalue="nothing"), 1):
        if theirs != mine:
            return [Difference(f"hooks, at place {place}: Helm has {theirs}; we have {mine}")]
    return []


def disturbances(outcome, *other_writes):
    """Report the writes of an unchanged run, except to a work's status, which follows objects that still settle."""
    writes = [f"{one.verb} {one.uri.partition('?')[0]}" for one in (*outcome.writes, *other_writes)]
    writes = [one for one in writes if not _WORK_STATUS.search(one)]
    return [Difference(f"{len(writes)} writes: {_some(list(dict.fromkeys(writes)))}")] if writes else []


def hider(*outcomes):
    """Return a function that takes the values of these outcomes' Secrets out of a text."""
    groups = [group for one in outcomes for group in (one.objects, one.hooks, one.before)]
    secrets = {text for group in groups for key, fields in group.items() for text in secret_texts(key, fields)}

    def hide(text):
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "(hidden)")
        return text

    return hide


def _is_generated(path, helm, control):
    if control is not None and helm[path] != control.get(path):
        return True
    if _NODE_PORT.fullmatch(path):  # a chart may choose it, and only the control can tell
        return control is None
    return bool(_TOKEN_VOLUME.match(str(helm[path])) or (_ASSIGNED.fullmatch(path) and helm[path] != "None"))


def _fields(key, helm, ours, control, hide):
    def shown(value):
        if value is _ABSENT:
            return "nothing"
        return "a value" if key.kind == "Secret" else repr(hide(str(value))[:_SHOWN_CHARACTERS])

    found = []
    for path in sorted(helm.keys() | ours.keys()):
        theirs, mine = helm.get(path, _ABSENT), ours.get(path, _ABSENT)
        if theirs != mine and (_ABSENT in (theirs, mine) or not _is_generated(path, helm, control)):
            found.append(f"{path} (Helm {shown(theirs)}, we {shown(mine)})")
    return found


def _not_kept(key, helm, ours, control):
    theirs, mine = helm.objects[key], ours.objects[key]
    theirs_before, mine_before = helm.before.get(key, {}), ours.before.get(key, {})
    return [
        path
        for path in sorted(theirs.keys() & theirs_before.keys() & mine.keys() & mine_before.keys())
        if theirs[path] == theirs_before[path]
        and mine[path] != mine_before[path]
        and _is_generated(path, theirs, control.objects.get(key))
    ]


def _some(texts):
    more = len(texts) - _SHOWN_FIELDS
    return "; ".join(texts[:_SHOWN_FIELDS]) + (f"; and {more} more" if more > 0 else "")
