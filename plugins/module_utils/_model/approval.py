"""Describe one cluster's part of a plan, and the approval that a run is kept to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

PLANNED = "_planned"  # in the result of check mode: the cluster's part, for the plan's identity


@dataclass(frozen=True)
class ClusterPlan:
    """This is what a plan says of one cluster. Without the key of its digests, it confirms no guess at a Secret."""

    operation: str
    project: str  # empty for `retire`, which serves all
    hub: str  # a hash of its identity
    spoke: str
    releases: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by project, the latest and the running one
    approvals: int = 0  # how often approved runs have published, since a removal leaves no other trace
    running: Mapping[str, str] = field(default_factory=dict)  # by work, a hash of its uid, generation and revision
    content: Mapping[str, str] = field(default_factory=dict)  # by work, a keyed digest of its sources
    settings: str = ""  # a digest of the options that change what is written
    changing: tuple[str, ...] = ()  # the works to publish, rename or remove
    adopts: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()  # also to recreate
    writes: str = ""  # a digest of the objects to create or change, which drift may alter
    is_paused: bool = False


@dataclass(frozen=True)
class Approval:
    """This notes that a cluster's part of a plan was verified, and how much of it is left."""

    id: str
    key: str
    planned: ClusterPlan
    left: ClusterPlan
    runs: tuple[str, ...] = ()  # that have begun to publish it, while none has finished


@dataclass(frozen=True)
class Draft:
    """This is a cluster's part as a dry run finds it now."""

    plan: ClusterPlan
    key: str
    noted: Approval | None = None  # if an earlier run has verified the approval that this one was given


@dataclass(frozen=True)
class Drafting:
    """Ask a dry run for the cluster's part of the plan."""

    operation: str
    hub_id: str
    approved: str = ""  # the id of the plan that it is to be compared with
