"""Report those of the servers' warnings that concern the user's objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .._kube.server_warnings import ServerWarning
from .._manifest.changes import Change
from .._manifest.identity import identify, may_be_plural
from .api import is_ours

_MOST_NAMED = 5


def told_warnings(warnings: Iterable[ServerWarning], changes: Sequence[Change]) -> list[str]:
    """Return one warning per text. None names the cluster, so that Ansible shows it once for the whole fleet."""
    subjects: dict[str, set[str]] = defaultdict(set)
    for warning in warnings:
        subjects[warning.text].update(change.subject for change in _concerned(warning, changes))
    return [f"The server warns of {_listed(sorted(named))}: {text}" for text, named in subjects.items() if named]


def _concerned(warning: ServerWarning, changes: Sequence[Change]) -> list[Change]:
    if warning.written is None:
        group = warning.api_version.rpartition("/")[0]
        listed = (one for one in changes if one.work and one.api_version == warning.api_version)
        return [one for one in listed if may_be_plural(warning.plural, group, one.kind)]
    if is_ours(warning.written):
        return []
    _, kind, namespace, name = identify(warning.written)
    named = [one for one in changes if (one.kind, one.name) == (kind, name)]
    # A plan tries an object in another namespace while its own does not exist.
    return [one for one in named if one.namespace == namespace] or named


def _listed(subjects: list[str]) -> str:
    more = len(subjects) - _MOST_NAMED
    return ", ".join(subjects[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
