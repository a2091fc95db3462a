"""Manage a project's history on one cluster: its releases, and the revisions that those refer to."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from .._hub.api import PROJECT, label
from .._hub.cluster import Cluster
from .._kube.errors import ApiError, HubspokeError
from .._kube.resources import Object
from .._manifest.changes import Report
from .._model.bundle import revision_of, staying
from .._model.check import CheckResult, CheckState
from .._model.release import ReadinessLevel, ReleaseChange, RevisionRef, RollbackRecord, Run, WorkPin
from .._model.work import Work
from .checks import unmark_checked
from .model import Release, ReleaseHistory, State
from .revisions import Revision, Revisions
from .rules.history import Live, Recording, reconstructed, renamed
from .rules.holds import unrecorded_rollbacks
from .storage import packed, refused, unpacked


class ProjectHistory:
    """Read and change one project's release history together with its stored revisions."""

    def __init__(self, cluster: Cluster, histories: ReleaseHistories, project: str) -> None:
        self._cluster, self._histories = cluster, histories
        self._project = project
        self.revisions = Revisions(cluster, project)

    def release_history(self, works: Mapping[str, Work]) -> ReleaseHistory:
        return self._histories.of(self._project) or self._from_revisions(works)

    def _from_revisions(self, works: Mapping[str, Work]) -> ReleaseHistory:
        """Rebuild the release history from the revisions, since format 1 stored no releases."""
        live = Live.of(works, self._project)
        if not live.revision_refs:
            return ReleaseHistory()
        bundles = {name: parts for name, parts in staying(works).items() if name in live.revision_refs}
        return reconstructed(live, list(self.revisions.replacements(bundles)))

    def record(self, release_history: ReleaseHistory, change: Callable[[ReleaseHistory], Recording]) -> Recording:
        """Apply a change to the stored release history, starting from `release_history` if the hub has none yet."""
        made: list[Recording] = []

        def changed(stored: ReleaseHistory | None) -> ReleaseHistory:
            made.append(change(stored or release_history))
            return made[-1].release_history

        self._histories.update(self._project, changed)
        return made[-1]

    def keep(self, bundles: Iterable[list[Work]], report: Report) -> None:
        for parts in bundles:
            if any(part.lacks_values for part in parts):
                report.warn(
                    f"Revision {revision_of(parts)} of work {parts[0].bundle} lacks its values, and is not kept."
                )
            elif not self.revisions.store(parts):
                report.warn(
                    f"Revision {revision_of(parts)} of work {parts[0].bundle} is too large to keep for a rollback."
                )

    def trim(self, release_history: ReleaseHistory, history: int, works: Iterable[Work]) -> None:
        """Delete old revisions, except those that a release refers to or that a spoke still runs."""
        needed = {
            Revision(name, revision_ref.revision)
            for release in release_history.standing
            for name, revision_ref in release.works.items()
        }
        names = {revision.work for revision in needed}
        needed.update(Revision(work.bundle, work.earlier_revision) for work in works if work.bundle in names)
        self.revisions.keep_only(names, history, needed)

    def continue_top(self, run: Run) -> None:
        def continued(release_history: ReleaseHistory | None) -> ReleaseHistory | None:
            return (
                release_history.having(replace(release_history.top, continued_by=run.id))
                if release_history and release_history.top
                else None
            )

        self._histories.update(self._project, continued)

    def prepare_copying(self, works: Mapping[str, Work]) -> ReleaseHistory:
        """Store a history that only the order of the revisions tells, because their copies would lose that order."""
        release_history = self.release_history(works)
        self._histories.update(self._project, lambda stored: stored or release_history)
        return release_history

    def prepare_renaming(self, works: Mapping[str, Work], names: Mapping[str, str]) -> None:
        release_history = self.prepare_copying(works)
        self.revisions.copy(
            {old: new for old, new in names.items() if any(old in one.works for one in release_history.releases)}
        )

    def finish_renaming(self, names: Mapping[str, str], digests: Mapping[tuple[str, int], str]) -> None:
        self._histories.update(self._project, lambda stored: stored and renamed(stored, names, digests))
        self.revisions.remove(names)

    def erase(self) -> None:
        """Delete the revisions and then the release history, so that a rerun after a kill finds what is left."""
        self.revisions.keep_only((), 0, ())
        self._histories.erase(self._project)
        unmark_checked(self._cluster, self._project)


# Store each project's release history as one Secret in its store, so that a change is atomic.


RELEASES_TYPE = "hubspoke.k8s/releases"
_KEY = "releases.json.gz"
_CHECKS_FORMAT = "1"
_ATTEMPTS = 5


class ReleaseHistories:
    """Read a cluster's release histories once, and again whenever a write conflicts with another run's."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._histories: dict[str, ReleaseHistory] | None = None
        self._versions: dict[str, str] = {}
        self._faults: dict[str, HubspokeError] = {}

    def refusal(self, project: str) -> ApiError | None:
        return self._cluster.store_of(project).refusal

    @property
    def readable(self) -> dict[str, ReleaseHistory]:
        return self._parsed() if self._histories is None else self._histories

    def read(self) -> dict[str, ReleaseHistory]:
        for store in self._cluster.stores:
            store.read()
        return self._parsed()

    def _parsed(self) -> dict[str, ReleaseHistory]:
        cluster, histories, self._versions, self._faults = self._cluster, {}, {}, {}
        for store, record, secret in [(one, *item) for one in cluster.stores for item in one.listed.items()]:
            project = label(secret, PROJECT)
            if (
                record != _name(project)
                or cluster.project not in ("", project)
                or cluster.store_of(project) is not store
            ):
                continue
            self._versions[project] = secret["metadata"]["resourceVersion"]
            try:
                histories[project] = _history_from(unpacked(secret, _KEY))
            except (ValueError, TypeError, LookupError, AttributeError):
                self._faults[project] = HubspokeError(
                    f"Secret {store.namespace}/{store.name_of(record)}, which holds the releases of project {project}, "
                    "is damaged. Delete it on the hub; the next run rebuilds it from the revisions."
                )
            except HubspokeError as error:
                self._faults[project] = error
        self._histories = histories
        return histories

    def exists(self, project: str) -> bool:
        return project in self.readable or project in self._faults

    def of(self, project: str) -> ReleaseHistory | None:
        release_history = self.readable.get(project)
        if refusal := self.refusal(project):
            raise refused(self._cluster.name, refusal)
        if project in self._faults:
            raise self._faults[project]
        return release_history

    def is_unchecked(self, project: str) -> bool:
        """Tell whether the project's current release has yet to pass its checks. So it has if that cannot be read."""
        release_history = self.readable.get(project)
        if self.refusal(project) or project in self._faults:
            return True
        return bool(release_history and release_history.top and release_history.top.is_unchecked)

    def update(self, project: str, change: Callable[[ReleaseHistory | None], ReleaseHistory | None]) -> None:
        """Apply a change to a project's history, retrying on conflict.

        `change` may be called again, also on its own result if a reply was lost.
        """
        for _ in range(_ATTEMPTS):
            before = self.of(project)
            after = change(before)
            if after is None or after == before:
                return
            try:
                self._store(project, after)
            except ApiError as error:
                if error.code != 409 and not (error.code == 404 and before):
                    raise refused(self._cluster.name, error) from None
                self.read()
            else:
                self.readable[project] = after
                return
        raise HubspokeError(f"The releases of {self._cluster.name} keep changing on the hub. Run again.")

    def erase(self, project: str) -> None:
        self._cluster.hub.delete(self._cluster.store_of(project).path(_name(project)))
        self.readable.pop(project, None)

    def _store(self, project: str, release_history: ReleaseHistory) -> None:
        store, name = self._cluster.store_of(project), _name(project)
        secret = store.secret(name, type=RELEASES_TYPE, data={_KEY: packed(_stored(release_history))})
        secret["metadata"]["labels"] |= {RELEASES_TYPE: "true", PROJECT: project}
        if project in self._versions:
            # Not an apply, which would bring back a history that `undeploy` has just erased.
            patch = {"metadata": {"resourceVersion": self._versions[project]}, "data": secret["data"]}
            stored = self._cluster.hub.merge_patch(store.path(name), patch, metadata_only=True)
        else:
            stored = self._cluster.hub.create(store.path(), secret, metadata_only=True)
        self._versions[project] = stored["metadata"]["resourceVersion"]


def _name(project: str) -> str:
    """Name a project's Secret by a hash, since a project's name may have capitals and underscores."""
    return f"hubspoke-releases-{hashlib.sha256(project.encode()).hexdigest()[:12]}"


def _stored(release_history: ReleaseHistory) -> Object:
    return {
        "releases": list(map(_stored_release, release_history.releases)),
        "latest": release_history.latest,
        "finished_jobs": release_history.finished_jobs,
        "rollbacks": list(map(_stored_rollback, release_history.rollbacks)),
        "lifted": list(map(_stored_rollback, release_history.lifted)),
    }


def _history_from(stored: Object) -> ReleaseHistory:
    releases = tuple(map(_release_from, stored["releases"]))
    release_history = ReleaseHistory(releases, int(stored["latest"]), tuple(map(str, stored["finished_jobs"])))
    if "rollbacks" not in stored:
        return replace(release_history, rollbacks=unrecorded_rollbacks(release_history))
    rollbacks, lifted = (tuple(map(_rollback_from, stored.get(key, ()))) for key in ("rollbacks", "lifted"))
    return replace(release_history, rollbacks=rollbacks, lifted=lifted)


def _stored_release(release: Release) -> Object:
    return {
        "number": release.number,
        "works": {name: [revision_ref.revision, revision_ref.digest] for name, revision_ref in release.works.items()},
        "changed": release.changed,
        **_stored_run(release.run),
        "started": release.started,
        "state": release.state.value,
        "reached": release.reached.value,
        "adopted": release.adopted,
        "continued_by": release.continued_by,
        "takes_back": release.rolls_back,
        "fingerprints": release.fingerprints,
        "cause": release.cause,
        **({"checks": _stored_checks(release.checks)} if release.checks else {}),
    }


def _release_from(stored: Object) -> Release:
    return Release(
        number=int(stored["number"]),
        works={name: RevisionRef(int(revision), str(digest)) for name, (revision, digest) in stored["works"].items()},
        changed=tuple(stored["changed"]),
        run=_run_from(stored),
        started=stored["started"],
        state=State(stored["state"]),
        reached=ReadinessLevel(stored["reached"]),
        adopted=tuple(stored["adopted"]),
        continued_by=stored["continued_by"],
        rolls_back=stored["takes_back"],
        fingerprints=dict(stored.get("fingerprints", {})),
        cause=str(stored.get("cause", "")),
        checks=_checks_from(stored["checks"]) if "checks" in stored else (),
    )


def _stored_checks(checks: Iterable[CheckResult]) -> Object:
    results = [{"name": one.name, "state": one.state.value, "value": one.value, "at": one.at} for one in checks]
    return {"format": _CHECKS_FORMAT, "results": results}


def _checks_from(stored: Object) -> tuple[CheckResult, ...]:
    if stored["format"] != _CHECKS_FORMAT:
        raise HubspokeError(f"A release's checks have a later format than {_CHECKS_FORMAT}. Upgrade hubspoke.k8s.")
    return tuple(
        CheckResult(one["name"], CheckState(one["state"]), one["value"], one["at"]) for one in stored["results"]
    )


def _stored_rollback(record: RollbackRecord) -> Object:
    change = record.change
    return {
        "number": change.number,
        **_stored_run(change.run),
        "started": change.started,
        "works": change.works,
        "rolled_back": {"run": record.run_id, "by": record.by, "at": record.moment, "reason": record.reason},
    }


def _rollback_from(stored: Object) -> RollbackRecord:
    change = ReleaseChange(int(stored["number"]), _run_from(stored), stored["started"], dict(stored["works"]))
    how = stored["rolled_back"]
    return RollbackRecord(change, run_id=how["run"], by=how["by"], moment=how["at"], reason=how["reason"])


def _stored_run(run: Run) -> Object:
    """Serialize a run. Earlier versions refuse an unknown key under `run`, so newer fields go under `lineage`."""
    return {
        "run": {
            "id": run.id,
            "by": run.by,
            "version": run.version,
            "commit": run.commit,
            "message": run.message,
            "url": run.url,
            "stage": run.stage,
            "skipped_stages": run.skipped_stages,
        },
        "lineage": {
            "continues": run.continues,
            "inexact": run.is_inexact,
            "committed": run.committed,
            "ancestors": run.ancestors,
        },
        **({"pins": [pin._asdict() for pin in run.pins]} if run.pins else {}),
    }


def _run_from(stored: Object) -> Run:
    run, lineage = stored["run"], stored.get("lineage", {})
    return Run(
        id=run["id"],
        by=run["by"],
        version=run["version"],
        commit=run["commit"],
        message=run["message"],
        url=run["url"],
        stage=run["stage"],
        skipped_stages=run["skipped_stages"],
        continues=lineage.get("continues", ""),
        is_inexact=lineage.get("inexact", False),
        committed=lineage.get("committed", 0),
        ancestors=lineage.get("ancestors", ""),
        pins=tuple(WorkPin(*(str(pin[name]) for name in WorkPin._fields)) for pin in stored.get("pins", ())),
    )
