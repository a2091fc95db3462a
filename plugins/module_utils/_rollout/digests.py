"""Digest what a project has on a cluster, for its rollout status, which other projects can read."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from .._hub.api import VALUES, annotation
from .._model.bundle import staying
from .._model.release import digests_of, joint_digest
from .._model.work import Work
from .._releases.rules.history import Live
from .model import RolloutStatus


class ContentDigest(NamedTuple):
    """This identifies the content of a project's works on one cluster."""

    keyed: str  # confirms no guess at a Secret's value
    unkeyed: str  # as 0.2.0 stored it

    @classmethod
    def of(cls, works: Mapping[str, Work], project: str) -> ContentDigest:
        unkeyed, bundles = digests_of(Live.of(works, project).revision_refs), staying(works)
        keyed = {name: joint_digest(list(map(_keyed, bundles[name]))) for name in unkeyed}
        return cls(_hashed(keyed), _hashed(unkeyed))

    def migrated(self, status: RolloutStatus) -> RolloutStatus:
        return replace(status, digest=self.keyed) if status.digest == self.unkeyed else status

    def as_in(self, status: RolloutStatus) -> str:
        """Return the digest in the form that this status has."""
        return self.unkeyed if status.digest == self.unkeyed else self.keyed


def _keyed(part: Work) -> str:
    """Use the name of the Secret with a work's values, which is a keyed hash of the work's content."""
    return part.digest and (annotation(part.body, VALUES).rpartition("/")[2] or part.digest)


def _hashed(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()[:16]
