"""Choose what a rollback returns to. Old content is published as new revisions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._hub.cluster import Cluster
from .._kube.errors import HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Report
from .._manifest.hooks import hook_of
from .._manifest.identity import JOB, Identity, identify
from .._manifest.secrets import content_of
from .._model.annotations import CHARTS, KEEPS_SECRETS, RESTART_ON_CHANGE
from .._model.bundle import origin_of, staying
from .._model.chart import renders_as_text, renders_in
from .._model.desired import Compiled, DesiredState, DesiredWork
from .._model.release import ReleaseChange, RevisionRef
from .._model.request import Rollback, Selection
from .._model.restarts import configuration_of
from .._model.scope import Scope
from .._model.secrets import is_placeholder, is_secret
from .._model.work import Work
from .history import ProjectHistory
from .holds import read_histories, registrations
from .model import Release, ReleaseHistory, State
from .revisions import Revision, as_desired
from .rules.history import Live, before_rollout, caught_up, differences, earlier_revision, popped_to, rewound
from .rules.holds import changes_of, fingerprint, rollback_changes
from .rules.rollback import pinned_at, running_at


@dataclass(frozen=True)
class RollbackPlan:
    """Describe the works and the release history that a rollback is to write."""

    desired_state: DesiredState
    release_history: ReleaseHistory | None  # as the rollback leaves it; None if it makes a new release instead
    revisions: Mapping[str, int]  # that each work is put back on


class RollbackPlanner:
    """Plan a rollback of one project on one cluster."""

    def __init__(
        self, cluster: Cluster, project: str, history: ProjectHistory, works: Mapping[str, Work], scope: Scope
    ) -> None:
        self._scope = scope
        self._cluster, self._hub = cluster.name, cluster.hub
        self._project = project
        self._revisions = history.revisions
        self.works = works
        self._bundles = staying(works)
        self.live = Live.of(works, project)
        self.release_history = caught_up(history.release_history(works), self.live)

    def as_requested(self, rollback: Rollback, report: Report) -> RollbackPlan:
        standing = self.release_history.standing
        if rollback.base is not None:
            target = before_rollout(self.release_history, rollback.base, rollback.works)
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
            return self.to_release(self._known_as(rollback.to, admitted), admitted)
        if standing and rollback.revision is not None:
            return self._to_revision(admitted or standing[-1].changed, rollback.revision)
        if standing and standing[-1].rolls_back:  # a rollback was cut short, so this one finishes it
            return self._restoration(self.release_history)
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
        last = {name: change.number for change in changes_of(self.release_history) for name in change.works}
        pairs = [(selection.works[name], last.get(name, 0)) for name in works]
        pairs += (
            [(selection.whole, self.release_history.top.number if self.release_history.top else 0)]
            if selection.whole
            else []
        )
        if any(chosen and found > chosen for chosen, found in pairs):
            raise HubspokeError(
                f"Another run has deployed to {self._cluster} since this rollback began. See `history` first."
            )
        return bool(pairs) and all(found >= chosen for chosen, found in pairs)

    def changes_rolled_back(self, rollback_plan: RollbackPlan) -> list[ReleaseChange]:
        top, after = self.release_history.top, rollback_plan.release_history or self.release_history
        if top is None:
            return []
        undone = (
            differences(top.works, after.standing[-1].works)
            if rollback_plan.release_history
            else tuple(rollback_plan.revisions)
        )
        # A release that recorded no fingerprint for a chart has only the digest of one render.
        of_charts = {
            revision_ref.digest: fingerprint(as_desired(self._bundles[name]))
            for name, revision_ref in self.live.revision_refs.items()
            if name in undone and self._bundles[name][0].renders
        }
        return [
            replace(change, works={name: of_charts.get(one, one) for name, one in change.works.items()})
            for change in rollback_changes(self.release_history, after, undone)
        ]

    def _admits(self, name: str) -> bool:
        return self._scope.admits(*(self._bundles[name][0].names if name in self._bundles else [name]))

    def _known_as(self, name: str, works: tuple[str, ...]) -> Release:
        standing = self.release_history.standing[::-1]
        if found := next((release for release in standing if _is_named(release, name)), None):
            return found
        if pinned := pinned_at(self.release_history.standing, name, works):
            return pinned[-1]
        if having := sorted(_works_pinned_at(standing, name, works)):
            raise HubspokeError(
                f"Work {', '.join(having)} had a source at {name}, but no release on {self._cluster} has them all so. "
                "Name one work with hubspoke_only, or a row of `history` as release/NUMBER."
            )
        others = read_histories(
            self._hub,
            self._project,
            {key: one for key, one in registrations(self._hub).items() if key != self._cluster},
        )
        releases = self.release_history.releases
        is_rolled_back = any(one.run.is_known_as(name) for one in releases) or _works_pinned_at(releases, name, works)
        if not is_rolled_back and (found := running_at(self.release_history, name, others.values(), works)):
            return found
        labels = (pin.label for one in standing for pin in one.run.of_works(works or one.changed).pins)
        names = (*(one.run.version or one.run.commit for one in standing), *labels)
        known = ", ".join(dict.fromkeys(filter(None, names)))
        raise HubspokeError(
            f"Project {self._project} has no release of version or commit {name} to go back to on {self._cluster}, "
            f"which keeps {known or 'none that has either'}. Name one of those, or leave this cluster out with --limit."
        )

    def to_release(self, target: Release, names: tuple[str, ...] = ()) -> RollbackPlan:
        """Plan the return to a release, as far as the scope and any `names` allow."""
        top = self.release_history.standing[-1]
        if target.number == top.number:
            return self._restoration(self.release_history) if top.rolls_back else self._nothing()
        changed = differences(top.works, target.works)
        admitted = [name for name in changed if self._admits(name) and name in (names or changed)]
        if len(admitted) == len(changed):
            return self._restoration(popped_to(self.release_history, target))
        if not admitted:
            return self._restoration(self.release_history) if top.rolls_back else self._nothing()
        return self._partly({name: (target.number, target.works.get(name)) for name in admitted})

    def _to_earlier_revisions(self, names: tuple[str, ...], report: Report) -> RollbackPlan:
        revision_refs = {}
        for name in names:
            if found := self._earlier(name):
                revision_refs[name] = found
            else:
                report.warn(f"Work {name} has no earlier revision on {self._cluster}.")
        if not revision_refs:
            raise self._nowhere_to_go()
        return self._partly(revision_refs)

    def _partly(self, revision_refs: Mapping[str, tuple[int, RevisionRef | None]]) -> RollbackPlan:
        """Plan a rollback of some works. Objects that had moved to them from a work which is not rolled back stay."""
        rollback_plan = self._unopposed(self._restoration(rewound(self.release_history, revision_refs)))
        targets = [
            release
            for release in self.release_history.standing
            if release.number in {since for since, _ in revision_refs.values()}
        ]
        for desired in rollback_plan.desired_state.works.present:
            desired.restores_release = revision_refs.get(desired.name, (0,))[0]
        claimed: set[Identity] = set()
        doubt = ""
        for name, revision_ref in (item for release in targets for item in release.works.items()):
            if name not in revision_refs and not _is_same(revision_ref, self.live.revision_refs.get(name)):
                try:
                    claimed |= self._revisions.load(Revision(name, revision_ref.revision)).identities
                except HubspokeError as error:
                    doubt = str(error)
        desired_state = replace(rollback_plan.desired_state, claimed=frozenset(claimed), unknown_claims=doubt)
        return replace(rollback_plan, desired_state=desired_state)

    def warnings(self, rollback_plan: RollbackPlan) -> list[str]:
        return [
            f"The rollback puts earlier values into {secret} of work {desired.name} on {self._cluster}. If one was "
            "revoked, rotate it again. `rollback_secrets: keep` keeps the current values."
            for desired in rollback_plan.desired_state.works.present
            for secret in revived_secrets(desired, self._bundles)
        ]

    def _nothing(self) -> RollbackPlan:
        return RollbackPlan(DesiredState(Compiled(), self._project), None, {})

    def _earlier(self, name: str) -> tuple[int, RevisionRef] | None:
        if found := earlier_revision(self.release_history, name):
            return found[0].number, found[1]
        if name not in self._bundles or any(name not in release.works for release in self.release_history.standing):
            return None
        # Its last change is older than all the releases that are kept.
        older = [number for number in self._revisions.numbers(name) if number < origin_of(self._bundles[name])]
        return (0, RevisionRef(older[-1], "")) if older else None

    def _to_revision(self, names: tuple[str, ...], number: int) -> RollbackPlan:
        if len(names) != 1:
            listed = ", ".join(self.live.revision_refs)
            raise HubspokeError(f"Each work of {self._cluster} numbers its own revisions. Name one of: {listed}.")
        (name,) = names
        if not self._admits(name) or (
            name in self.live.revision_refs and self.live.revision_refs[name].revision == number
        ):
            return self._nothing()
        found = earlier_revision(self.release_history, name, number)
        if found and found[1] != self.release_history.standing[-1].works.get(name):
            return self._partly({name: (found[0].number, found[1])})
        desired_state = DesiredState(Compiled([self._load(name, number)]), self._project)
        return self._unopposed(RollbackPlan(desired_state, None, {name: number}))

    def _restoration(self, release_history: ReleaseHistory) -> RollbackPlan:
        target, live = release_history.standing[-1], self.live.revision_refs
        revision_refs = {name: revision_ref for name, revision_ref in target.works.items() if self._admits(name)}
        revisions = {
            name: revision_ref.revision
            for name, revision_ref in revision_refs.items()
            if not _is_same(revision_ref, live.get(name))
        }
        restored = [self._load(name, number) for name, number in revisions.items()]
        for desired in restored:
            desired.restores_release = target.number
        added = [
            part.name for name in filter(self._admits, live) if name not in target.works for part in self._bundles[name]
        ]
        desired_state = DesiredState(Compiled(restored, added), self._project, rolls_back=target.rolls_back)
        return RollbackPlan(desired_state, release_history, revisions)

    def _load(self, name: str, number: int) -> DesiredWork:
        desired = with_current_secrets(self._revisions.load(Revision(name, number)), self._bundles)
        if desired.annotations.get(RESTART_ON_CHANGE) == "true":
            desired.configuration = configuration_of(desired.spec)
        holding = [
            one for one in self.release_history.releases if name in one.works and one.works[name].revision == number
        ]
        was_delivered = any(one.reached or one.state is State.SUCCEEDED for one in holding) or not holding
        desired.has_run_hooks = was_delivered and any(map(hook_of, desired.manifests))
        if any(identity[:2] == JOB for identity in desired.identities):
            desired.finished_jobs = self.release_history.finished_jobs
        return desired

    def _unopposed(self, rollback_plan: RollbackPlan) -> RollbackPlan:
        """Refuse a partial rollback that would take an object which has since moved to another work."""
        works = rollback_plan.desired_state.works
        changing = {desired.name for desired in works.present}
        others = {
            identify(manifest): (name, manifest)
            for name, parts in self._bundles.items()
            for part in parts
            for manifest in part.manifests
            if name not in changing and part.name not in works.absent
        }
        for desired in works.present:
            listed = {identify(one) for part in self._bundles.get(desired.name, ()) for one in part.manifests}
            for identity, manifest in ((identify(one), one) for one in desired.manifests):
                if identity in others and identity not in listed and others[identity][1] != manifest:
                    raise HubspokeError(
                        f"{identity} has moved from work {desired.name} to {others[identity][0]} on {self._cluster}. "
                        "Roll back both, or the whole release. Nothing was published."
                    )
        return rollback_plan

    def _nowhere_to_go(self) -> HubspokeError:
        return HubspokeError(f"Project {self._project} has no earlier revision on {self._cluster} to go back to.")


def _is_named(release: Release, name: str) -> bool:
    return release.run.is_known_as(name) or name == f"release/{release.number}"


def _works_pinned_at(releases: Sequence[Release], name: str, works: tuple[str, ...]) -> set[str]:
    found = {pin.work for release in releases for pin in release.run.pins if pin.is_known_as(name)}
    return found.intersection(works) if works else found


def _is_same(revision_ref: RevisionRef, live: RevisionRef | None) -> bool:
    return live is not None and (
        live.revision == revision_ref.revision or bool(revision_ref.digest and revision_ref.digest == live.digest)
    )


# Decide what a rollback does to Secrets, since it could bring back a password that was revoked.


def with_current_secrets(desired: DesiredWork, bundles: Mapping[str, Sequence[Work]]) -> DesiredWork:
    """Keep the current Secret values in a rollback, if either revision asks for that.

    The option then stays, so that the next rollback keeps them too.
    """
    asked = [part.asks_for(KEEPS_SECRETS) for part in bundles.get(desired.name, ())]
    if not (any(asked) or desired.annotations.get(KEEPS_SECRETS) == "true"):
        return desired
    current = _secrets(bundles)

    def kept(manifest: Object) -> Object:
        if (now := current.get(identify(manifest))) is None:
            return manifest
        if is_placeholder(now):
            raise HubspokeError(
                f"The current values of {identify(now)} cannot be kept: the hub lacks them. Run deploy."
            )
        data = content_of(manifest) | content_of(now)
        rest = {field: value for field, value in manifest.items() if field != "stringData"}
        return manifest if data == content_of(manifest) else {**rest, "data": data}

    manifests, annotations = list(map(kept, desired.manifests)), {**desired.annotations, KEEPS_SECRETS: "true"}
    if (manifests, annotations) == (desired.manifests, desired.annotations):
        return desired
    if manifests != desired.manifests and (renders := renders_in(annotations.get(CHARTS, ""))):
        annotations[CHARTS] = renders_as_text(replace(one, input="") for one in renders)  # they are not its output now
    spec = {**desired.spec, "workload": {"manifests": manifests}}
    return replace(desired, annotations=annotations, spec=spec)


def revived_secrets(desired: DesiredWork, bundles: Mapping[str, Sequence[Work]]) -> list[str]:
    """List the Secrets that a rollback gives a value which they do not have now."""
    current = _secrets(bundles)
    return [
        str(identify(one))
        for one in filter(is_secret, desired.manifests)
        if not content_of(one).items() <= content_of(current.get(identify(one), {"kind": "Secret"})).items()
    ]


def _secrets(bundles: Mapping[str, Sequence[Work]]) -> dict[object, Object]:
    return {
        identify(one): one for parts in bundles.values() for part in parts for one in part.manifests if is_secret(one)
    }
