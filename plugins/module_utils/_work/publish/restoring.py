"""Choosing what a rollback returns to. It publishes old content as new revisions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..._hub.cluster import Cluster
from ..._kube.errors import HubspokeError
from ..._manifest.changes import Report
from ..._manifest.hooks import hook_of
from ..._manifest.identity import JOB, Identity, identify
from ..model.annotations import RESTART_ON_CHANGE
from ..model.bundle import origin_of, staying
from ..model.release import Pin, Release, ReleaseChange, Stack, State
from ..model.request import Rollback, Selection
from ..model.scope import Scope
from ..model.wanted import Compiled, Publication, WantedWork
from ..model.work import Work
from ..rules.fleet_rollback import running_at
from ..rules.holds import changes_of, fingerprint, rollback_changes
from ..rules.releases import Live, before_rollout, caught_up, differences, earlier_pin, popped_to, rewound
from ..rules.restarts import configuration_of
from .history import History
from .holding import read_stacks, registrations
from .old_secrets import revived_secrets, with_current_secrets
from .revisions import Revision, as_wanted


@dataclass(frozen=True)
class Restoration:
    publication: Publication
    stack: Stack | None  # as the rollback leaves it; None if it makes a new release instead
    revisions: Mapping[str, int]  # that each work is put back on


class Restorer:
    def __init__(
        self, cluster: Cluster, project: str, history: History, works: Mapping[str, Work], scope: Scope
    ) -> None:
        self._scope = scope
        self._cluster, self._hub = cluster.name, cluster.hub
        self._project = project
        self._revisions = history.revisions
        self.works = works
        self._bundles = staying(works)
        self.live = Live.of(works, project)
        self.stack = caught_up(history.stack(works), self.live)

    def as_requested(self, rollback: Rollback, report: Report) -> Restoration:
        standing = self.stack.standing
        if rollback.base is not None:
            target = before_rollout(self.stack, rollback.base, rollback.works)
            return self.to_release(target, rollback.works) if target else self._nothing()
        known = {name for release in standing for name in release.works}
        if unknown := [name for name in rollback.works if name not in known]:
            raise HubspokeError(
                f"Project {self._project} has no work {', '.join(unknown)} on {self._cluster}. Check the name."
            )
        named = rollback.works or tuple(sorted(known & (self._scope.only or set())))
        admitted = tuple(filter(self._admits, named))
        if not admitted and (named or self._scope.only):
            return self._nothing()
        if rollback.to:
            return self.to_release(self._known_as(rollback.to), admitted)
        if standing and rollback.revision is not None:
            return self._to_revision(admitted or standing[-1].changed, rollback.revision)
        if standing and standing[-1].takes_back:  # a rollback was cut short, so this one finishes it
            return self._restoration(self.stack)
        if selection := rollback.selection:
            admitted = tuple(name for name in admitted if name in selection.works)
            if not self._is_still_latest(selection, admitted):
                return self._nothing()
        if admitted:
            return self._to_earlier_revisions(admitted, report)
        if len(standing) < 2:
            raise self._nowhere_to_go()
        return self.to_release(standing[-2])

    def _is_still_latest(self, selection: Selection, works: tuple[str, ...]) -> bool:
        """Tell whether the selected releases are still there to roll back. A later one on top of them is an error."""
        last = {name: change.number for change in changes_of(self.stack) for name in change.works}
        pairs = [(selection.works[name], last.get(name, 0)) for name in works]
        pairs += [(selection.whole, self.stack.top.number if self.stack.top else 0)] if selection.whole else []
        if any(chosen and found > chosen for chosen, found in pairs):
            raise HubspokeError(
                f"Another run has deployed to {self._cluster} since this rollback began. See `history` first."
            )
        return bool(pairs) and all(found >= chosen for chosen, found in pairs)

    def changes_undone(self, restoration: Restoration) -> list[ReleaseChange]:
        top, after = self.stack.top, restoration.stack or self.stack
        if top is None:
            return []
        undone = differences(top.works, after.standing[-1].works) if restoration.stack else tuple(restoration.revisions)
        # A release that recorded no fingerprint for a chart has only the digest of one render.
        of_charts = {
            pin.digest: fingerprint(as_wanted(self._bundles[name]))
            for name, pin in self.live.pins.items()
            if name in undone and self._bundles[name][0].renders
        }
        return [
            replace(change, works={name: of_charts.get(one, one) for name, one in change.works.items()})
            for change in rollback_changes(self.stack, after, undone)
        ]

    def _admits(self, name: str) -> bool:
        return self._scope.admits(*(self._bundles[name][0].names if name in self._bundles else [name]))

    def _known_as(self, name: str) -> Release:
        standing = self.stack.standing[::-1]
        if found := next((release for release in standing if release.run.is_known_as(name)), None):
            return found
        others = read_stacks(self._hub, self._project, registrations(self._hub).keys() - {self._cluster})
        is_rolled_back = any(one.run.is_known_as(name) for one in self.stack.releases)
        if not is_rolled_back and (found := running_at(self.stack, name, others.values())):
            return found
        known = ", ".join(dict.fromkeys(filter(None, (one.run.version or one.run.commit for one in standing))))
        raise HubspokeError(
            f"Project {self._project} has no release of version or commit {name} to go back to on {self._cluster}, "
            f"which keeps {known or 'none that has either'}. Name one of those, or leave this cluster out with --limit."
        )

    def to_release(self, target: Release, names: tuple[str, ...] = ()) -> Restoration:
        """As far as the scope, and any `names`, allow."""
        top = self.stack.standing[-1]
        if target.number == top.number:
            return self._restoration(self.stack) if top.takes_back else self._nothing()
        changed = differences(top.works, target.works)
        admitted = [name for name in changed if self._admits(name) and name in (names or changed)]
        if len(admitted) == len(changed):
            return self._restoration(popped_to(self.stack, target))
        if not admitted:
            return self._restoration(self.stack) if top.takes_back else self._nothing()
        return self._partly({name: (target.number, target.works.get(name)) for name in admitted})

    def _to_earlier_revisions(self, names: tuple[str, ...], report: Report) -> Restoration:
        pins = {}
        for name in names:
            if found := self._earlier(name):
                pins[name] = found
            else:
                report.warn(f"Work {name} has no earlier revision on {self._cluster}.")
        if not pins:
            raise self._nowhere_to_go()
        return self._partly(pins)

    def _partly(self, pins: Mapping[str, tuple[int, Pin | None]]) -> Restoration:
        """What had moved to these works from another, which is not going back, stays."""
        restoration = self._unopposed(self._restoration(rewound(self.stack, pins)))
        targets = [
            release for release in self.stack.standing if release.number in {since for since, _ in pins.values()}
        ]
        claimed: set[Identity] = set()
        doubt = ""
        for name, pin in (item for release in targets for item in release.works.items()):
            if name not in pins and not _is_same(pin, self.live.pins.get(name)):
                try:
                    claimed |= self._revisions.load(Revision(name, pin.revision)).identities
                except HubspokeError as error:
                    doubt = str(error)
        publication = replace(restoration.publication, claimed=frozenset(claimed), unknown_claims=doubt)
        return replace(restoration, publication=publication)

    def warnings(self, restoration: Restoration) -> list[str]:
        return [
            f"The rollback puts earlier values into {secret} of work {wanted.name} on {self._cluster}. If one was "
            "revoked, rotate it again. `rollback_secrets: keep` keeps the current values."
            for wanted in restoration.publication.works.present
            for secret in revived_secrets(wanted, self._bundles)
        ]

    def _nothing(self) -> Restoration:
        return Restoration(Publication(Compiled(), self._project), None, {})

    def _earlier(self, name: str) -> tuple[int, Pin] | None:
        if found := earlier_pin(self.stack, name):
            return found[0].number, found[1]
        if name not in self._bundles or any(name not in release.works for release in self.stack.standing):
            return None
        # Its last change is older than all the releases that are kept.
        older = [number for number in self._revisions.numbers(name) if number < origin_of(self._bundles[name])]
        return (0, Pin(older[-1], "")) if older else None

    def _to_revision(self, names: tuple[str, ...], number: int) -> Restoration:
        if len(names) != 1:
            listed = ", ".join(self.live.pins)
            raise HubspokeError(f"Each work of {self._cluster} numbers its own revisions. Name one of: {listed}.")
        (name,) = names
        if not self._admits(name) or (name in self.live.pins and self.live.pins[name].revision == number):
            return self._nothing()
        found = earlier_pin(self.stack, name, number)
        if found and found[1] != self.stack.standing[-1].works.get(name):
            return self._partly({name: (found[0].number, found[1])})
        publication = Publication(Compiled([self._load(name, number)]), self._project)
        return self._unopposed(Restoration(publication, None, {name: number}))

    def _restoration(self, stack: Stack) -> Restoration:
        target, live = stack.standing[-1], self.live.pins
        pins = {name: pin for name, pin in target.works.items() if self._admits(name)}
        revisions = {name: pin.revision for name, pin in pins.items() if not _is_same(pin, live.get(name))}
        restored = [self._load(name, number) for name, number in revisions.items()]
        added = [
            part.name for name in filter(self._admits, live) if name not in target.works for part in self._bundles[name]
        ]
        publication = Publication(Compiled(restored, added), self._project, takes_back=target.takes_back)
        return Restoration(publication, stack, revisions)

    def _load(self, name: str, number: int) -> WantedWork:
        wanted = with_current_secrets(self._revisions.load(Revision(name, number)), self._bundles)
        if wanted.annotations.get(RESTART_ON_CHANGE) == "true":
            wanted.configuration = configuration_of(wanted.spec)
        holding = [one for one in self.stack.releases if name in one.works and one.works[name].revision == number]
        was_delivered = any(one.reached or one.state is State.SUCCEEDED for one in holding) or not holding
        wanted.has_run_hooks = was_delivered and any(map(hook_of, wanted.manifests))
        if any(identity[:2] == JOB for identity in wanted.identities):
            wanted.finished_jobs = self.stack.finished_jobs
        return wanted

    def _unopposed(self, restoration: Restoration) -> Restoration:
        """Going back with some works only must not claim an object that has since moved to another."""
        works = restoration.publication.works
        changing = {wanted.name for wanted in works.present}
        others = {
            identify(manifest): (name, manifest)
            for name, parts in self._bundles.items()
            for part in parts
            for manifest in part.manifests
            if name not in changing and part.name not in works.absent
        }
        for wanted in works.present:
            listed = {identify(one) for part in self._bundles.get(wanted.name, ()) for one in part.manifests}
            for identity, manifest in ((identify(one), one) for one in wanted.manifests):
                if identity in others and identity not in listed and others[identity][1] != manifest:
                    raise HubspokeError(
                        f"{identity} has moved from work {wanted.name} to {others[identity][0]} on {self._cluster}. "
                        "Roll back both, or the whole release. Nothing was published."
                    )
        return restoration

    def _nowhere_to_go(self) -> HubspokeError:
        return HubspokeError(f"Project {self._project} has no earlier revision on {self._cluster} to go back to.")


def _is_same(pin: Pin, live: Pin | None) -> bool:
    return live is not None and (live.revision == pin.revision or bool(pin.digest and pin.digest == live.digest))
