"""Describe what a work stores about each Helm chart that some of its manifests were rendered from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from .._hub.api import annotation, with_defaults
from .._kube.resources import Object
from .._manifest.identity import identify

HELM_RELEASE = "meta.helm.sh/release-name"


@dataclass(frozen=True)
class Render:
    """A render holds the inputs of one chart of a work, and says which of the manifests came from it."""

    chart: str = ""  # which of the work's: NAMESPACE/RELEASE, with a number if several share that
    id: str = ""  # new with each render that changes something. It stands for the manifests, and their hooks run once
    input: str = ""  # a digest of the chart, its values and its options
    patches: str = ""  # a digest of the patches
    is_upgrade: bool = False
    members: str = ""  # hashes of its manifests' identities, in order
    crd_count: int = 0  # this many manifests, at the start, are from crds/
    unconfirmed: list[list[str]] = field(default_factory=list)  # objects that may exist, but could not be read
    succeeds_helm: bool = False  # it has taken over a Helm release
    leftovers: list[list[str]] = field(default_factory=list)  # objects of that release which the chart no longer has
    forgets_helm: bool = False
    storage_namespace: str = ""  # where Helm's records are, if not in the release's namespace
    revision: int = 0  # what the chart saw as .Release.Revision; 0 in an older record, whose chart saw 1
    work_revision: int = 0  # the work's own revision when the chart was rendered
    is_new_release: bool = False  # it is an install, although the work has objects, such as another release's
    reads_secrets: bool = False  # its digests cover a Secret's values, although the work may deliver no Secret

    @classmethod
    def from_stored(cls, stored: Object) -> Render:
        return cls(
            chart=stored["chart"],
            id=stored["id"],
            input=stored["input"],
            patches=stored["patches"],
            is_upgrade=stored["is_upgrade"],
            members=stored["members"],
            crd_count=stored["crd_count"],
            unconfirmed=stored["unconfirmed"],
            succeeds_helm=stored["succeeds_helm"],
            leftovers=stored["leftovers"],
            forgets_helm=stored["forgets_helm"],
            storage_namespace=stored["storage_namespace"],
            revision=stored["revision"],
            work_revision=stored["work_revision"],
            is_new_release=stored["is_new_release"],
            reads_secrets=stored["reads_secrets"],
        )

    def as_stored(self) -> Object:
        return {
            "chart": self.chart,
            "id": self.id,
            "input": self.input,
            "patches": self.patches,
            "is_upgrade": self.is_upgrade,
            "members": self.members,
            "crd_count": self.crd_count,
            "unconfirmed": self.unconfirmed,
            "succeeds_helm": self.succeeds_helm,
            "leftovers": self.leftovers,
            "forgets_helm": self.forgets_helm,
            "storage_namespace": self.storage_namespace,
            "revision": self.revision,
            "work_revision": self.work_revision,
            "is_new_release": self.is_new_release,
            "reads_secrets": self.reads_secrets,
        }

    @property
    def namespace(self) -> str:
        return self.chart.split("/")[0]

    @property
    def release(self) -> str:
        return self.chart.split("/")[1]

    @property
    def is_sound(self) -> bool:
        rows = [*self.unconfirmed, *self.leftovers]
        return "/" in self.chart and all(isinstance(row, list) and list(map(type, row)) == [str] * 4 for row in rows)

    def next_revision(self, work_revision: int) -> int:
        """Return the next `.Release.Revision`.

        Each revision of the work counts, so no number repeats after a rollback.
        """
        return (self.revision or 1) + max(1, work_revision - self.work_revision)

    def was_helms(self, obj: Object) -> bool:
        marks = annotation(obj, "meta.helm.sh/release-namespace"), annotation(obj, HELM_RELEASE)
        return marks == (self.namespace, self.release)


def member_mark(manifest: Object) -> str:
    return hashlib.sha256("/".join(identify(manifest)).encode()).hexdigest()[:10]


def renders_as_text(renders: Iterable[Render]) -> str:
    return json.dumps([{key: one for key, one in render.as_stored().items() if one} for render in renders])


def renders_in(text: str) -> list[Render] | None:
    """Parse the annotation that lists a work's renders, or return None if it is malformed."""
    try:
        rows = [with_defaults(row, Render().as_stored()) for row in json.loads(text or "[]")]
    except (ValueError, TypeError, RecursionError):
        return None
    renders = [Render.from_stored(row) for row in rows if row]
    return renders if all(rows) and all(render.is_sound for render in renders) else None
