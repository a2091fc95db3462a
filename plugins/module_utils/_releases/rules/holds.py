"""Decide which works a deploy must hold back: those of a release that was rolled back, or of an older commit."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from ..._model.annotations import CHARTS
from ..._model.chart import member_mark, renders_in
from ..._model.desired import DesiredWork
from ..._model.release import Hold, ReleaseChange, RollbackRecord, Run
from ..model import Release, ReleaseHistory, State
from .history import differences

_MOST_RECORDS = 20
_REMEDY = "or set hubspoke_redeploy=true"


def fingerprint(desired: DesiredWork) -> str:
    """Identify a work's sources. Its digest does so, unless it has a chart, whose output differs with each render."""
    renders = renders_in(desired.annotations.get(CHARTS, ""))
    if not renders:
        return desired.digest
    rendered = {mark for render in renders for mark in render.members.split()}
    pairs = zip(desired.manifests, desired.contents, strict=True)
    others = [content for manifest, content in pairs if member_mark(manifest) not in rendered]
    options = {key: text for key, text in desired.annotations.items() if key != CHARTS}
    inputs = json.dumps(
        [desired.labels, options, [(one.chart, one.input, one.patches) for one in renders]], sort_keys=True
    )
    return hashlib.sha256(b"".join([inputs.encode(), *others])).hexdigest()[:32]


@dataclass(frozen=True)
class Proposal:
    """Compare what a run's sources ask for on one cluster with what the hub has."""

    contents: Mapping[str, Collection[str]]  # by work, its fingerprint and digests; only "" if it is not to exist
    changing: frozenset[str]  # the works that publishing would write or remove

    def repeats(self, change: ReleaseChange) -> bool:
        """Tell whether these sources have the change. Works that they say nothing of do not count."""
        known = [name for name in change.works if name in self.contents]
        return bool(known) and all(change.works[name] in self.contents[name] for name in known)

    def supersedes(self, change: ReleaseChange) -> bool:
        """Tell whether one of the changed works is to get content that is neither the change's nor the present one."""
        return any(
            content not in self.contents[name] for name, content in change.works.items() if name in self.changing
        )


class Standing(StrEnum):
    """Name how a cluster's sources relate to a change that was rolled back there."""

    REPEATED = "repeated"
    SUPERSEDED = "superseded"
    REVERTED = "reverted"


def standing_of(change: ReleaseChange, proposal: Proposal) -> Standing:
    if proposal.supersedes(change):
        return Standing.SUPERSEDED
    return Standing.REPEATED if proposal.repeats(change) else Standing.REVERTED


def changes_of(release_history: ReleaseHistory) -> list[ReleaseChange]:
    """List what each release in effect changed, oldest first."""
    standing = release_history.standing
    return [
        _change(release, differences(standing[index - 1].works, release.works) if index else release.changed)
        for index, release in enumerate(standing)
    ]


def _change(release: Release, names: Iterable[str]) -> ReleaseChange:
    works = {
        name: release.fingerprints.get(name, release.works[name].digest) if name in release.works else ""
        for name in names
    }
    return ReleaseChange(release.number, release.run.of_works(works)._replace(ancestors=""), release.started, works)


def rollback_changes(before: ReleaseHistory, after: ReleaseHistory, undone: Collection[str]) -> list[ReleaseChange]:
    """List the changes that a rollback of the works `undone` takes from `before`, which leaves `after`."""
    changes, remaining = changes_of(before), {change.number: change.works for change in changes_of(after)}
    gone = {
        change.number: [
            name for name in change.works if name in undone and name not in remaining.get(change.number, ())
        ]
        for change in changes
    }
    for name in set(undone).difference(*gone.values()):  # it goes to a revision that no release has any more
        gone[next((one for one in reversed(changes) if name in one.works), changes[-1]).number].append(name)
    return [_change(release, gone[release.number]) for release in before.standing if gone[release.number]]


def with_records(release_history: ReleaseHistory, records: Iterable[RollbackRecord]) -> ReleaseHistory:
    added = [record for record in records if record not in release_history.rollbacks]
    return replace(release_history, rollbacks=(*release_history.rollbacks, *added)[-_MOST_RECORDS:])


def without_records(release_history: ReleaseHistory, records: Collection[RollbackRecord]) -> ReleaseHistory:
    lifted = (*release_history.lifted, *(one for one in release_history.rollbacks if one in records))
    rollbacks = tuple(one for one in release_history.rollbacks if one not in records)
    return replace(release_history, rollbacks=rollbacks, lifted=lifted[-_MOST_RECORDS:])


def unrecorded_rollbacks(release_history: ReleaseHistory) -> tuple[RollbackRecord, ...]:
    """Make rollback records for a history that predates them, for the releases that no later one has replaced."""
    top = release_history.top.number if release_history.top else 0
    undone = (one for one in release_history.releases if one.state is State.ROLLED_BACK and one.number > top)
    return tuple(RollbackRecord(_change(release, release.changed)) for release in undone)


def held_by_rollbacks(proposal: Proposal, holds: Iterable[Hold], cluster: str) -> dict[str, str]:
    """Return why each work must keep its present content."""
    held: dict[str, str] = {}
    for hold in holds:
        change = hold.record.change
        if proposal.repeats(change) or (hold.is_current and hold.cluster != cluster):
            for name in proposal.changing.intersection(change.works):
                held.setdefault(name, _rolled_back(hold, cluster))
    return held


def _rolled_back(hold: Hold, cluster: str) -> str:
    record = hold.record
    how = (
        f" on {hold.cluster}" * (hold.cluster != cluster),
        f" by {record.by}" * bool(record.by),
        f" at {record.moment}" * bool(record.moment),
        f" ({record.reason})" * bool(record.reason),
    )
    return f"{record.change.title} was rolled back{''.join(how)}. Correct the sources, {_REMEDY}"


def held_as_older(proposal: Proposal, release_history: ReleaseHistory, run: Run) -> dict[str, str]:
    """Hold back every change of a run whose commit is older than that of the current release."""
    top = release_history.top
    if not (top and _is_older(run, top.run, release_history)):
        return {}
    cause = (
        f"commit {run.commit[:12]} is older than {top.run.commit[:12]}, which the cluster runs. "
        f"Deploy the latest commit, {_REMEDY}"
    )
    return dict.fromkeys(proposal.changing, cause)


def _is_older(run: Run, running: Run, release_history: ReleaseHistory) -> bool:
    """Tell whether a run's commit is older than the running one: by ancestry, else date, else order of first deploy."""
    if not (run.commit and running.commit) or run.commit == running.commit or run.descends_from(running.commit):
        return False
    if running.descends_from(run.commit):
        return True
    if run.committed and running.committed and run.committed != running.committed:
        return run.committed < running.committed
    commits = [release.run.commit for release in release_history.releases]
    return run.commit in commits and commits.index(run.commit) < commits.index(running.commit)
