"""Publish a project's works for one cluster: record the release, then write its works."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain

from .._hub.api import WORKS, annotation
from .._hub.cluster import Cluster
from .._kube.errors import FaultsError, HubspokeError
from .._manifest.changes import Change, Outcome, Report
from .._manifest.conditions import precise_timestamp
from .._manifest.diff import essence
from .._manifest.identity import Identity
from .._model.annotations import (
    DECLARED_AS,
    FINISHED_JOBS,
    HOOKS_DONE,
    RELEASE,
    REMOVED_BY,
    RESTORES,
    RESTORES_RELEASE,
    REVISION,
    ROLLS_BACK,
    VALUES_MOVED,
    VERSION,
)
from .._model.bundle import parts_of, revision_of, staying
from .._model.desired import DesiredState, DesiredWork, Unlisted
from .._model.release import digests_of, joint_digest
from .._model.request import ClusterRequest
from .._model.result import Published
from .._model.work import Work
from .._projects.rules import Neighbours, dependents, users
from .._prune.rules.budget import deletions, objects_of
from .._prune.rules.orphan import idle_rules
from .._releases.history import ProjectHistory, ReleaseHistories
from .._releases.holds import unmark
from .._releases.model import Release, ReleaseHistory, State
from .._releases.rules.history import Intent, Live, Recording, pushed, restored, trimmed
from .._releases.rules.holds import fingerprint
from .deletion_policy import await_klusterlet, new_option, require_not_too_late
from .preview import previewed
from .rules import (
    Step,
    is_published,
    mark_transfers,
    outdated,
    removals,
    require_own,
    require_sound_dependencies,
    rollback_annotations,
    steps,
    transfer_annotations,
    transfers,
    unlisted,
)
from .secrets import SecretStore
from .split import split
from .validate import refuse_what_needs_our_sync, require_execute_as
from .write import DryWorkWriter, WorkWriter

_OF_A_RELEASE = (REVISION, RELEASE, VERSION, RESTORES, RESTORES_RELEASE, HOOKS_DONE, FINISHED_JOBS, VALUES_MOVED)


class Publisher:
    """Validate and publish one desired state, starting from the works as they were listed."""

    def __init__(
        self,
        cluster: Cluster,
        histories: ReleaseHistories,
        secret_store: SecretStore,
        request: ClusterRequest,
        declared: DesiredState,
        works: Mapping[str, Work],
    ) -> None:
        self._cluster = cluster
        self._histories = histories
        self._secret_store = secret_store
        self._request = request
        self._before = works
        self._declared = declared
        self._desired_state = desired_state = mark_transfers(split(declared, works), works)
        require_own(desired_state, works, cluster.name)
        self._outdated = outdated(desired_state, works)
        self._removed = removals(desired_state, works)
        self._history = ProjectHistory(cluster, histories, desired_state.project)
        self._live = Live.of(works, desired_state.project, {desired.bundle for desired in desired_state.works.present})
        self._keeps_history = bool(desired_state.project and (request.history or desired_state.rolls_back))
        self.works = dict(works)
        self.is_recorded = False  # so that a failure from here on can be rolled back

    def validate(self, report: Report) -> None:
        cluster, desired_state = self._cluster, self._desired_state
        if cluster.has_agent:
            refuse_what_needs_our_sync(cluster.name, desired_state.works.present, self._request.level)
        # One task of a plan cannot see the works that the tasks before it would have published.
        if not (desired_state.is_retiring or (cluster.check and desired_state.unlisted is Unlisted.KEEP)):
            self._refuse(dependents(self._removed, self._before, desired_state.project))
            require_sound_dependencies(desired_state, self._before, cluster.name)
        if desired_state.unlisted is not Unlisted.KEEP:
            self._warn_of_unlisted(report)

    def _refuse(self, faults: Iterable[str]) -> None:
        if found := sorted(set(faults)):
            raise FaultsError(f"Nothing was published for {self._cluster.name}:", found)

    def _warn_of_unlisted(self, report: Report) -> None:
        desired_state = self._desired_state
        by_doubt: dict[str, set[str]] = defaultdict(set)
        for work in unlisted(desired_state, self._before):
            if not (work.deleting or work in self._removed):
                by_doubt[desired_state.doubt_about(work)].add(work.bundle)
        for doubt, names in by_doubt.items():
            remedy = (
                f"They are kept, because {doubt}. Correct that, or remove them with `state: absent`."
                if doubt
                else "Set hubspoke_prune_works=true to remove them and their objects."
            )
            listed = ", ".join(sorted(names))
            report.warn(f"{self._cluster.name} has works that are no longer declared for it: {listed}. {remedy}")

    def _warn_of_idle_rules(self, report: Report) -> None:
        """Warn of orphaning rules that match no object, counting those that this very change drops."""
        works = self._declared.works
        for desired in works.present:
            if option := desired.spec.get("deleteOption"):
                before = (manifest for part in parts_of(desired.name, self._before) for manifest in part.manifests)
                for warning in idle_rules(desired.name, option, chain(desired.manifests, before)):
                    report.warn(warning)
        for name, option in works.orphaning.items():
            parts = (one for one in self._removed if name in (one.name, annotation(one.body, DECLARED_AS)))
            if manifests := [manifest for part in parts for manifest in part.manifests]:
                for warning in idle_rules(name, option, manifests):
                    report.warn(warning)

    @property
    def has_changes(self) -> bool:
        """Tell from metadata alone whether publishing would write anything."""
        if self._outdated or self._desired_state.rolls_back or any(not work.deleting for work in self._removed):
            return True
        if any(new_option(self._desired_state, work) for work in self._removed):
            return True
        if self._desired_state.erases_history:
            return self._keeps_history and self._histories.exists(self._desired_state.project)
        top = self._top
        return top is not None and top.is_underway and not self._live.is_of(top)

    @property
    def is_new_release(self) -> bool:
        """Tell whether publishing starts a new release, and does not just finish one that was interrupted."""
        top = self._top
        return self.has_changes and not (top and top.state is State.OPEN and digests_of(top.works) == self.digests)

    @property
    def _top(self) -> Release | None:
        release_history = self._histories.readable.get(self._desired_state.project) if self._keeps_history else None
        return release_history.top if release_history else None

    def confirm(self, report: Report) -> Published:
        """Report that everything is published already, and continue the current release."""
        top, request = self._top, self._request
        release = top if top and self._live.is_of(top) else None
        if not self._cluster.check and request.sync_mode is None:  # another task runs the sync, and asks the hub
            for work in self._removed:
                WorkWriter(self._cluster, self._secret_store, lambda: None, is_synced_next=False).remove(
                    work, self._deletion_annotations
                )
            if release and request.rolls_back_failure and not release.has_reached(request.level):
                self._history.continue_top(request.run)
        self.is_recorded = True
        self._warn_of_idle_rules(report)
        report.changes += self._changes({})
        return self._published({}, release.number if release else 0)

    def record_dry_run(self, report: Report) -> Published:
        self.require_possible()
        recording = pushed(ReleaseHistory(), self._live, self._intent(0))
        self._write(DryWorkWriter(self._cluster, self._secret_store), recording, report)
        return self._published(self._replaced(), self._top.number if self._top else 0)

    def publish(
        self, guard: Callable[[], None], seen: int, report: Report, chosen: ReleaseHistory | None = None
    ) -> Published:
        """Record the release and write its works.

        `seen` is the highest release that the spoke knows of, and `chosen` the release history that a rollback leaves.
        """
        self.require_possible()
        if len(self._outdated) > 1:
            for desired in self._outdated:  # so that a refusal of the last leaves the first unpublished
                DryWorkWriter(self._cluster, self._secret_store).store(
                    Step(desired), self._before.get(desired.name), {}
                )
        intent, replaced = self._intent(seen), self._replaced()
        is_erasing = self._desired_state.erases_history
        is_recording = self._keeps_history and not is_erasing
        refusal = self._histories.refusal(self._desired_state.project) if is_recording else None
        if refusal and not any(replaced.values()):
            report.warn(f"No release is recorded for {self._cluster.name}: {refusal}")
            is_recording = False
        guard()
        recording = (
            self._record(intent, chosen, report) if is_recording else pushed(ReleaseHistory(), self._live, intent)
        )
        self.is_recorded = True
        writer = WorkWriter(
            self._cluster, self._secret_store, guard, is_synced_next=self._request.sync_mode is not None
        )
        self._write(writer, recording, report)
        if is_erasing and self._keeps_history:
            self._history.erase()
            unmark(self._cluster, self._desired_state.project)
        elif is_recording and chosen is None and len(recording.release_history.releases) > 1:
            self._history.trim(recording.release_history, self._request.history, self._before.values())
        top = recording.release_history.top if is_recording else None
        return self._published(replaced, top.number if top else 0)

    def _record(self, intent: Intent, chosen: ReleaseHistory | None, report: Report) -> Recording:
        """Store the revisions being replaced and then the release, so that every release can be rolled back to."""
        release_history, bundles = chosen or self._history.release_history(self._before), staying(self._before)
        self._history.keep((bundles[name] for name, revision in self._replaced().items() if revision), report)

        def change(stored: ReleaseHistory) -> Recording:
            if chosen:
                return restored(replace(chosen, finished_jobs=stored.finished_jobs), self._live, intent)
            recording = pushed(stored, self._live, intent)
            return recording._replace(release_history=trimmed(recording.release_history, self._request.history))

        return self._history.record(release_history, change)

    @property
    def digests(self) -> dict[str, str]:
        """Return the digest of each of the project's works, as they will be once published."""
        desired: dict[str, list[str]] = defaultdict(list)
        for one in self._desired_state.works.present:
            desired[one.bundle].append(one.digest)
        removed = {work.bundle for work in self._removed if not work.deleting}
        kept = {
            name: revision_ref.digest for name, revision_ref in self._live.revision_refs.items() if name not in removed
        }
        return kept | {name: joint_digest(parts) for name, parts in desired.items()}

    def _intent(self, seen: int) -> Intent:
        own = (work for work in self._before.values() if work.project == self._desired_state.project)
        floor = max([seen, *(work.release for work in own)])
        digests, written = self.digests, {one.bundle for one in self._outdated}
        fingerprints = {one.name: fingerprint(one) for one in self._declared.works.present if one.name in written}
        distinct = {name: one for name, one in fingerprints.items() if one != digests[name]}
        return Intent(digests, written, floor, self._request.run, precise_timestamp(), distinct)

    def _replaced(self) -> dict[str, int]:
        bundles = staying(self._before)
        names = [*(one.bundle for one in self._outdated), *(work.bundle for work in self._removed if not work.deleting)]
        is_kept = self._keeps_history and not self._desired_state.erases_history
        return {
            name: revision_of(bundles[name]) if name in bundles else 0
            for name in names
            if is_kept or name not in bundles
        }

    def require_possible(self) -> None:
        if self._cluster.has_agent:
            require_not_too_late(self._cluster.name, self._desired_state, self._removed)
            if moving := self._leaving:
                raise HubspokeError(
                    f"{moving[0]} may be moving to a work that this run leaves out, and the klusterlet of "
                    f"{self._cluster.name} would delete it. Publish both works together. Nothing was published."
                )
        self._refuse(fault for one in self._outdated for fault in Neighbours(one, self._before).conflicts())
        if self._removed and not self._desired_state.is_retiring:
            self._refuse(users(self._desired_state, self._removed, self._before))
        self._secret_store.require_consent(
            self._outdated, self._before, is_rollback=bool(self._desired_state.rolls_back)
        )
        self._require_within_budget()
        for desired in self._outdated:
            revision_ref = self._live.revision_refs.get(desired.bundle)
            if desired.rendered_over not in (None, revision_ref.digest if revision_ref else ""):
                raise HubspokeError(
                    f"Another run has published work {desired.bundle} for {self._cluster.name} while this one rendered "
                    "its charts. Nothing was published. Run again."
                )
            current = self._before.get(desired.name)
            spec = current.body.get("spec") if current else None
            require_execute_as(self._cluster.hub, self._cluster.name, desired.spec, spec)

    @property
    def _leaving(self) -> list[Identity]:
        changed = (one for desired in self._outdated for one in desired.transferring)
        return [*changed, *(one for work in self._removed for one in transfers(self._desired_state, work))]

    def _require_within_budget(self) -> None:
        budget, name = self._request.budget, self._cluster.name
        if budget is None:
            return
        going = deletions(self._before, previewed(self._declared, name, self._before))
        total = len(objects_of(work for work in self._before.values() if work.project == self._desired_state.project))
        if not budget.allows(len(going), total):
            excess = (
                f"it would delete {len(going)} of the project's {total} objects, and hubspoke_max_deletions is "
                f"{budget}. If that is meant, raise it for this run"
            )
            listed = (f"{identity} of work {work} would go" for identity, work in going.items())
            raise FaultsError(f"Nothing was published for {name}:", [f"nothing is published: {excess}", *listed])

    def _notes(self, desired: DesiredWork, recording: Recording) -> dict[str, str]:
        """Return a work's release annotations. A bookkeeping change keeps the old ones, or hooks would run again."""
        current, revision = self._before.get(desired.name), recording.revisions[desired.bundle]
        order = Neighbours(desired, self._before).annotations()
        if current and current.release and is_published(desired, current) and not self._desired_state.rolls_back:
            return order | {key: text for key in _OF_A_RELEASE if (text := annotation(current.body, key))}
        version = self._request.run.version if desired.version is None else desired.version
        notes = {REVISION: str(revision), RELEASE: str(recording.number), **({VERSION: version} if version else {})}
        notes |= {RESTORES_RELEASE: str(desired.restores_release)} if desired.restores_release else {}
        return order | notes | rollback_annotations(self._desired_state)

    @property
    def _deletion_annotations(self) -> dict[str, str]:
        request = self._request
        awaited = {REMOVED_BY: request.run.id} if request.run.id and request.sync_mode is None else {}
        return rollback_annotations(self._desired_state) | awaited

    def _write(self, writer: WorkWriter, recording: Recording, report: Report) -> None:
        done: dict[str, Change] = {}
        self._warn_of_idle_rules(report)
        if (doubt := self._desired_state.unknown_claims) and (kept := self._leaving):
            report.warn(
                f"{self._cluster.name} keeps {kept[0]}{f' and {len(kept) - 1} more' * (len(kept) > 1)} until a deploy "
                f"can tell that no other work is to have it: {doubt}"
            )
        try:
            for step in steps(self._outdated, self._before):
                name = step.desired.name
                self.works[name] = writer.store(step, self.works.get(name), self._notes(step.desired, recording))
                done[name] = self._stored_change(name)
            self._orphan(writer, done)
            for work in self._removed:
                writer.remove(
                    work, self._deletion_annotations | transfer_annotations(transfers(self._desired_state, work))
                )
                if not work.deleting:
                    done[work.name] = self._change(work.name, Outcome.DELETED, "no longer wanted").showing(
                        work.body, None
                    )
        except BaseException:
            report.changes += done.values()
            raise
        report.changes += self._changes(done)

    def _orphan(self, writer: WorkWriter, done: dict[str, Change]) -> None:
        """Set orphaning on every part before any is deleted, so that a run which dies in between loses nothing."""
        with_policy = [work for work in self._removed if self._desired_state.works.deletion_policy(work)]
        for work in with_policy:
            if option := new_option(self._desired_state, work):
                writer.set_delete_option(work, option)
                done[work.name] = self._change(work.name, Outcome.CONFIGURED, "orphans its objects")
        if self._cluster.has_agent and not writer.is_dry_run:
            await_klusterlet(self._cluster, self._request, with_policy)

    def _changes(self, done: Mapping[str, Change]) -> list[Change]:
        works = self._desired_state.works
        absent = set(works.absent) - {annotation(work.body, DECLARED_AS) for work in self._removed}
        unchanged = {desired.name: "already published" for desired in works.present}
        unchanged |= dict.fromkeys(sorted(absent), "already absent")
        unchanged |= {work.name: "already being deleted" for work in self._removed}
        rest = (self._change(name, Outcome.UNCHANGED, reason) for name, reason in unchanged.items() if name not in done)
        return [*done.values(), *rest]

    def _change(self, name: str, outcome: Outcome, reason: str) -> Change:
        return Change.of(WORKS, self._cluster.name, name, outcome, reason)

    def _stored_change(self, name: str) -> Change:
        before, after = self._before.get(name), self.works[name]
        if before is None or before.deleting:
            return self._change(name, Outcome.CREATED, "published").showing(None, after.body)
        reason = "bookkeeping" if essence(before.body) == essence(after.body) else f"generation {after.generation}"
        return self._change(name, Outcome.CONFIGURED, reason).showing(before.body, after.body)

    def _published(self, replaced: Mapping[str, int], release: int) -> Published:
        desired_state = self._desired_state
        names = [desired.name for desired in desired_state.works.present]
        removed = [work.name for work in self._removed]
        for work in self._before.values():  # what a rollback that was cut short has written already
            is_written = desired_state.rolls_back and annotation(work.body, ROLLS_BACK) == desired_state.rolls_back
            if is_written and work.name not in (*names, *removed):
                (removed if work.deleting else names).append(work.name)
        generations = {name: self.works[name].generation for name in names}
        return Published(generations, tuple(removed), replaced, release)
