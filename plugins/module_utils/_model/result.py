"""Describe what reconciling a cluster did, or in check mode would do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._hub.pauses import Pause
from .._kube.resources import Object
from .._manifest.changes import Change, Failure
from .approval import Draft
from .work import Work


@dataclass(frozen=True)
class Published:
    """Describe what publishing wrote to the hub."""

    generations: Mapping[str, int]  # of each desired ManifestWork
    removed: tuple[str, ...]
    replaced: Mapping[str, int]  # for each work that changed, the revision that it had before; 0 for a new one
    release: int  # 0 if none is recorded


@dataclass(frozen=True)
class ClusterResult:
    """Carry the changes, failures and warnings of one cluster, and the state of its works."""

    changed: bool
    changes: tuple[Change, ...]
    failures: tuple[Failure, ...]
    warnings: tuple[str, ...]
    is_reachable: bool
    published: Published | None
    works: tuple[Object, ...] | None  # a summary of each, if a sync got to read them
    rolled_back: Mapping[str, int] | None  # the revision that each work was put back on
    pauses: tuple[Pause, ...]  # that bear on what was asked
    unpublished: tuple[str, ...] | None  # works of the sources that the hub lacks, if the two were compared
    is_withheld: bool = False  # there is a new release, and the request barred it
    is_overtaken: bool = False  # another run has changed the works that this one was delivering
    stored: Mapping[str, Work] = field(default_factory=dict)  # the works on the hub, as the sync last saw them
    held: Mapping[str, str] = field(default_factory=dict)  # why each of these works did not get its new content
    rollbacks: tuple[Object, ...] = ()  # those that still keep a release out
    draft: Draft | None = None  # the cluster's part of the plan, if the request asked for it
