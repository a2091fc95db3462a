"""Store each project's release history as one Secret in the cluster's hub namespace, so that a change is atomic."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..._hub.api import label, own_object
from ..._hub.cluster import Cluster
from ..._kube.errors import ApiError, HubspokeError
from ..._kube.resources import SECRETS, Object
from ..model.annotations import PROJECT
from ..model.release import Level, Pin, Release, ReleaseChange, RollbackRecord, Run, Stack, State
from ..rules.holds import unrecorded_rollbacks
from .packing import packed, refused, unpacked

_RELEASES = "hubspoke.k8s/releases"
_KEY = "releases.json.gz"
_ATTEMPTS = 5


class Stacks:
    """Read a cluster's release histories once, and again whenever a write conflicts with another run's."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._stacks: dict[str, Stack] | None = None
        self._versions: dict[str, str] = {}
        self._faults: dict[str, HubspokeError] = {}

    @property
    def refusal(self) -> ApiError | None:
        return self._cluster.secrets.refusal

    @property
    def readable(self) -> dict[str, Stack]:
        return self._parsed(self._cluster.secrets.listed) if self._stacks is None else self._stacks

    def read(self) -> dict[str, Stack]:
        return self._parsed(self._cluster.secrets.read())

    def _parsed(self, secrets: Mapping[str, Object]) -> dict[str, Stack]:
        stacks, self._versions, self._faults = {}, {}, {}
        for secret in secrets.values():
            project = label(secret, PROJECT)
            if secret["metadata"]["name"] != _name(project):
                continue
            self._versions[project] = secret["metadata"]["resourceVersion"]
            try:
                stacks[project] = _stack_from(unpacked(secret, _KEY))
            except (ValueError, TypeError, LookupError, AttributeError):
                self._faults[project] = HubspokeError(
                    f"Secret {self._cluster.name}/{_name(project)}, which holds the releases of project {project}, is "
                    "damaged. Delete it on the hub; the next run rebuilds it from the revisions."
                )
            except HubspokeError as error:
                self._faults[project] = error
        self._stacks = stacks
        return stacks

    def exists(self, project: str) -> bool:
        return project in self.readable or project in self._faults

    def of(self, project: str) -> Stack | None:
        stack = self.readable.get(project)
        if self.refusal:
            raise refused(self._cluster.name, self.refusal)
        if project in self._faults:
            raise self._faults[project]
        return stack

    def update(self, project: str, change: Callable[[Stack | None], Stack | None]) -> None:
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
        self._cluster.hub.delete(SECRETS.path(self._cluster.name, _name(project)))
        self.readable.pop(project, None)

    def _store(self, project: str, stack: Stack) -> None:
        namespace, name = self._cluster.name, _name(project)
        secret = own_object(SECRETS, namespace, name, type=_RELEASES, data={_KEY: packed(_stored(stack))})
        secret["metadata"]["labels"] |= {_RELEASES: "true", PROJECT: project}
        if project in self._versions:
            # Not an apply, which would bring back a history that `undeploy` has just erased.
            patch = {"metadata": {"resourceVersion": self._versions[project]}, "data": secret["data"]}
            stored = self._cluster.hub.merge_patch(SECRETS.path(namespace, name), patch, metadata_only=True)
        else:
            stored = self._cluster.hub.create(SECRETS.path(namespace), secret, metadata_only=True)
        self._versions[project] = stored["metadata"]["resourceVersion"]


def _name(project: str) -> str:
    """Name a project's Secret by a hash, since a project's name may have capitals and underscores."""
    return f"hubspoke-releases-{hashlib.sha256(project.encode()).hexdigest()[:12]}"


def _stored(stack: Stack) -> Object:
    return {
        "releases": list(map(_stored_release, stack.releases)),
        "latest": stack.latest,
        "finished_jobs": stack.finished_jobs,
        "rollbacks": list(map(_stored_rollback, stack.rollbacks)),
    }


def _stack_from(stored: Object) -> Stack:
    releases = tuple(map(_release_from, stored["releases"]))
    stack = Stack(releases, int(stored["latest"]), tuple(map(str, stored["finished_jobs"])))
    if "rollbacks" not in stored:
        return replace(stack, rollbacks=unrecorded_rollbacks(stack))
    return replace(stack, rollbacks=tuple(map(_rollback_from, stored["rollbacks"])))


def _stored_release(release: Release) -> Object:
    return {
        "number": release.number,
        "works": {name: [pin.revision, pin.digest] for name, pin in release.works.items()},
        "changed": release.changed,
        **_stored_run(release.run),
        "started": release.started,
        "state": release.state.value,
        "reached": release.reached.value,
        "adopted": release.adopted,
        "continued_by": release.continued_by,
        "takes_back": release.takes_back,
        "fingerprints": release.fingerprints,
    }


def _release_from(stored: Object) -> Release:
    return Release(
        number=int(stored["number"]),
        works={name: Pin(int(revision), str(digest)) for name, (revision, digest) in stored["works"].items()},
        changed=tuple(stored["changed"]),
        run=_run_from(stored),
        started=stored["started"],
        state=State(stored["state"]),
        reached=Level(stored["reached"]),
        adopted=tuple(stored["adopted"]),
        continued_by=stored["continued_by"],
        takes_back=stored["takes_back"],
        fingerprints=dict(stored.get("fingerprints", {})),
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
    )
