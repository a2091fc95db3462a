"""Writing a cluster's works to the hub."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field

from .._hub.api import WORK_FINALIZER, WORKS, annotation
from .._hub.binding import read_binding, require_hub_hash
from .._hub.cluster import Cluster
from .._hub.install import create_custom, ensure_namespace, list_if_served
from .._hub.lease import Lease
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import NAMESPACES, Object
from .._manifest.changes import Change, Outcome, Report
from .._manifest.conditions import timestamp
from .._manifest.diff import essence
from .agents import refuse_what_needs_our_pass
from .bundles import bundled
from .declaration import WantedWork
from .executor import require_execute_as
from .history import History
from .publication import (
    Publication,
    Step,
    is_current,
    numbering,
    removals,
    require_own,
    require_sound_dependencies,
    stamp,
    steps,
    unlisted,
    work_body,
)
from .work import DECLARED_AS, PROJECT, PUBLISHED, Work, revision_of

_ATTEMPTS = 5


@dataclass
class Published:
    """What the pass that follows must see through."""

    generations: dict[str, int] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    # For each work that changed, the revision that it had before; 0 for a new one.
    replaced: dict[str, int] = field(default_factory=dict)
    project: str = ""
    history: int = 0


@dataclass
class Session:
    """What publishing shares with a pass that follows in the same call, on a cluster that is registered."""

    lease: Lease  # taken by publishing if it writes, and released by the first round
    works: dict[str, Work] | None  # whole, and as the hub has them now; None if they must be listed again


def list_works(cluster: Cluster, *, metadata_only: bool = False) -> dict[str, Work]:
    found = list_if_served(cluster.hub, WORKS.path(cluster.name), metadata_only=metadata_only)
    return {work.name: work for work in map(Work, found)}


def versions_of(works: Mapping[str, Work]) -> dict[str, str]:
    return {name: work.body["metadata"].get("resourceVersion", "") for name, work in works.items()}


def publish(
    cluster: Cluster, declared: Publication, report: Report, *, verify_spoke: bool, session: Session | None = None
) -> Published:
    if cluster.has_agent:
        refuse_what_needs_our_pass(cluster.name, declared.works.present, declared.level)
    existing = session.works if session and session.works is not None else list_works(cluster, metadata_only=True)
    publication = declared.split(existing)
    require_own(publication, existing, cluster.name)
    # One task of a plan cannot see the works that the tasks before it would have published.
    if not (cluster.check and publication.unlisted == "keep"):
        require_sound_dependencies(publication, existing, cluster.name)
    _warn_about_unlisted(cluster, publication, existing, report)
    with nullcontext(session.lease) if session else Lease(cluster.hub, cluster.name) as lease:
        if _outdated(publication, existing) or any(not work.deleting for work in removals(publication, existing)):
            if verify_spoke and not cluster.has_agent:
                with cluster.noting_outage():
                    read_binding(cluster)
            if not cluster.check:
                if not (existing or session):
                    _require_namespace(cluster)
                lease.hold()
            if not session or versions_of(existing) != versions_of(list_works(cluster, metadata_only=True)):
                existing = list_works(cluster)
                publication = declared.split(existing)
                require_own(publication, existing, cluster.name)
        writer = _Writer(cluster, lease, existing, is_served_next=session is not None)
        published = writer.write(publication, report)
        if session:
            session.works = None if published.removed or cluster.check else writer.works
        return published


def preview(cluster: Cluster, declared: Publication, existing: dict[str, Work]) -> dict[str, Work]:
    """The cluster's works as they would be after `publish`, with no request."""
    works, publication = dict(existing), declared.split(existing)
    for wanted in _outdated(publication, existing):
        works[wanted.name] = _imagined(cluster, Step(wanted), existing.get(wanted.name))
    for work in removals(publication, existing):
        works[work.name] = Work({**work.body, "metadata": {**work.body["metadata"], "deletionTimestamp": timestamp()}})
    return works


def _imagined(cluster: Cluster, step: Step, current: Work | None) -> Work:
    current = None if current and current.deleting else current
    body = work_body(step, cluster.name, current, {})
    body["metadata"].setdefault("uid", str(uuid.uuid4()))
    body["metadata"]["generation"] = int(annotation(body, PUBLISHED).rpartition(":")[2])
    return Work({**body, "status": current.status if current else {}})


def _outdated(publication: Publication, existing: Mapping[str, Work]) -> list[WantedWork]:
    return [wanted for wanted in publication.works.present if not is_current(wanted, existing.get(wanted.name))]


def _require_namespace(cluster: Cluster) -> None:
    if cluster.registration:
        ensure_namespace(cluster.hub, cluster.name, check=False)
    elif not cluster.hub.get(NAMESPACES.path(name=cluster.name), metadata_only=True):
        require_hub_hash(cluster)
        raise HubspokeError(
            f"The hub does not know {cluster.name}. Check the name, or register it with deploy or managed_cluster."
        )


def _warn_about_unlisted(
    cluster: Cluster, publication: Publication, existing: Mapping[str, Work], report: Report
) -> None:
    removed = {work.name for work in removals(publication, existing)}
    staying = sorted(
        {work.bundle for work in unlisted(publication, existing) if work.name not in removed and not work.deleting}
    )
    if staying and publication.unlisted != "keep":
        remedy = (
            "They stay until every name in their `clusters` is known."
            if publication.unlisted == "prune"
            else "Set hubspoke_prune_works=true to remove them and their objects."
        )
        report.warn(f"{cluster.name} has works that are no longer declared for it: {', '.join(staying)}. {remedy}")


class _Writer:
    def __init__(self, cluster: Cluster, lease: Lease, existing: dict[str, Work], *, is_served_next: bool) -> None:
        self._is_served_next = is_served_next
        self._cluster = cluster
        self._lease = lease
        self.works = dict(existing)
        self._before = existing

    def write(self, publication: Publication, report: Report) -> Published:
        outdated = _outdated(publication, self._before)
        for wanted in outdated:
            current = self._before.get(wanted.name)
            require_execute_as(
                self._cluster.hub, self._cluster.name, wanted.spec, current.body.get("spec") if current else None
            )
        if len(outdated) > 1 and not self._cluster.check:
            for wanted in outdated:  # so that a refusal of the last leaves the first unpublished
                self._store(Step(wanted), dry_run=True)
        removed = removals(publication, self._before)
        history = History(self._cluster, publication.project)
        replaced = self._keep_revisions(history, publication, [*outdated, *removed], report)
        changes: dict[str, Change] = {}
        try:
            for step in steps(outdated, self._before):
                self.works[step.wanted.name] = self._store(step, dry_run=self._cluster.check)
                changes[step.wanted.name] = self._stored_change(step.wanted.name)
            for wanted in publication.works.present:
                changes.setdefault(wanted.name, self._change(wanted.name, Outcome.UNCHANGED, "already published"))
            changes.update((work.name, self._remove(work)) for work in removed)
            for name in set(publication.works.absent) - {annotation(work.body, DECLARED_AS) for work in removed}:
                changes.setdefault(name, self._change(name, Outcome.UNCHANGED, "already absent"))
        finally:
            report.changes += changes.values()
        generations = {wanted.name: self.works[wanted.name].generation for wanted in publication.works.present}
        if publication.history and not self._cluster.check and (any(replaced.values()) or removed):
            staying = {work.bundle for work in self.works.values() if work not in removed}
            history.keep_only(staying.union(replaced))
        return Published(
            generations, [work.name for work in removed], replaced, publication.project, publication.history
        )

    def _keep_revisions(
        self, history: History, publication: Publication, changing: Iterable[WantedWork | Work], report: Report
    ) -> dict[str, int]:
        before = bundled(work for work in self._before.values() if not work.deleting)
        declared = {wanted.bundle for wanted in publication.works.present}
        replaced = {}
        for name in dict.fromkeys(one.bundle for one in changing if not (isinstance(one, Work) and one.deleting)):
            if name not in before:
                replaced[name] = 0
            elif publication.history and (name in declared or publication.may_be_undone):
                replaced[name] = revision_of(before[name])
                if not self._cluster.check:
                    history.store(before[name], publication.history, report)
        return replaced

    def _change(self, name: str, outcome: Outcome, reason: str) -> Change:
        return Change.of(WORKS, self._cluster.name, name, outcome, reason)

    def _stored_change(self, name: str) -> Change:
        before, after = self._before.get(name), self.works[name]
        if before is None or before.deleting:
            return self._change(name, Outcome.CREATED, "published").showing(None, after.body)
        reason = "bookkeeping" if essence(before.body) == essence(after.body) else f"generation {after.generation}"
        return self._change(name, Outcome.CONFIGURED, reason).showing(before.body, after.body)

    def _path(self, name: str) -> str:
        return WORKS.path(self._cluster.name, name)

    def _store(self, step: Step, *, dry_run: bool) -> Work:
        name = step.wanted.name
        current = self.works.get(name)
        for _ in range(_ATTEMPTS):
            try:
                return self._store_over(step, current, dry_run=dry_run)
            except ApiError as error:
                is_missing_ground = error.code == 404 and current is None
                if dry_run and (is_missing_ground or (error.code == 409 and current and current.deleting)):
                    return _imagined(self._cluster, step, current)
                if error.code != 409:
                    raise HubspokeError(f"The hub refused work {name} of {self._cluster.name}: {error}") from None
            found = self._cluster.hub.get(self._path(name))
            current = Work(found) if found else None
            if current and current.project != step.wanted.labels[PROJECT]:
                break
        raise HubspokeError(f"Work {name} of {self._cluster.name} keeps changing on the hub. Run again.")

    def _store_over(self, step: Step, current: Work | None, *, dry_run: bool) -> Work:
        hub, name = self._cluster.hub, step.wanted.name
        if not dry_run:
            self._lease.require_valid()
        if current and current.deleting:
            self._call_off_deletion(current, dry_run=dry_run)
            current = None
        body = work_body(step, self._cluster.name, current, numbering(step.wanted.bundle, self._before))
        if current is None:
            if self._is_served_next:  # which saves the pass a write of the whole work
                body["metadata"]["finalizers"] = [WORK_FINALIZER]
            return Work(create_custom(hub, WORKS, body, dry_run=dry_run))
        stored = Work(hub.replace(self._path(name), body, dry_run=dry_run))
        actual = stamp(step.wanted, stored.generation)
        if not dry_run and annotation(stored.body, PUBLISHED) != actual:  # the spec turned out to be the same
            metadata = {
                "resourceVersion": stored.body["metadata"]["resourceVersion"],
                "annotations": {PUBLISHED: actual},
            }
            stored = Work(hub.merge_patch(self._path(name), {"metadata": metadata}))
        return stored

    def _call_off_deletion(self, work: Work, *, dry_run: bool) -> None:
        """A work declared again before a pass removed it. Its record stays, so the new work inherits the objects."""
        if self._cluster.has_agent or work.body["metadata"].get("finalizers") != [WORK_FINALIZER]:
            raise HubspokeError(
                f"Work {work.name} of {self._cluster.name} is still being deleted. Run again when it is gone."
            )
        if not dry_run:
            metadata = {"resourceVersion": work.body["metadata"]["resourceVersion"], "finalizers": None}
            self._cluster.hub.merge_patch(self._path(work.name), {"metadata": metadata}, metadata_only=True)

    def _remove(self, work: Work) -> Change:
        if work.deleting:
            return self._change(work.name, Outcome.UNCHANGED, "already being deleted")
        if not self._cluster.check:
            self._lease.require_valid()
            self._cluster.hub.delete(self._path(work.name), uid=work.uid)
        before: Object = work.body
        return self._change(work.name, Outcome.DELETED, "no longer wanted").showing(before, None)
