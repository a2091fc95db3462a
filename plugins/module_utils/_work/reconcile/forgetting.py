"""Remove Helm's records of a release that a work has taken over."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ..._hub.cluster import Cluster
from ..._kube.errors import ApiError
from ..._kube.resources import SECRETS
from ..._manifest.changes import Change, Outcome
from ..model.bundle import bundled
from ..model.release import Level
from ..model.work import Work
from ..rules.verdict import level_reached
from ..spoke.helm_releases import UnreadableRecordError, helm_records


def forget_helm(cluster: Cluster, works: Iterable[Work], level: Level, failed: Collection[str]) -> Iterator[Change]:
    """Delete Helm's release records once the work has succeeded. Until then, `helm rollback` is a way back."""
    for bundle, parts in bundled(work for work in works if not work.deleting).items():
        renders = [one for one in parts[0].renders if one.succeeds_helm and one.forgets_helm]
        if not renders or bundle in failed or not (cluster.check or level_reached(parts) >= max(level, Level.APPLIED)):
            continue
        for render in renders:
            name, outcome, reason = f"sh.helm.release.v1.{render.release}", Outcome.DELETED, "`forget_release`"
            home = render.storage_namespace or render.namespace
            try:
                for record in helm_records(cluster.spoke, render.namespace, render.release, home):
                    name, uid = record["metadata"]["name"], record["metadata"]["uid"]
                    cluster.spoke.delete(SECRETS.path(home, name), uid=uid, dry_run=cluster.check)
                    yield Change("v1", "Secret", home, name, outcome, reason, parts[0].name)
            except (ApiError, UnreadableRecordError) as error:
                yield Change("v1", "Secret", home, name, Outcome.FAILED, str(error), parts[0].name)
