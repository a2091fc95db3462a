"""Digest what a cluster runs and what it would get."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping

from .._model.annotations import REVISION, number_in
from .._model.bundle import staying
from .._model.desired import DesiredState
from .._model.scope import Scope
from .._model.work import Work
from .._publish.rules import removals
from .._publish.split import split
from .._releases.rules.holds import fingerprint
from .rules import hashed, removal_mark


def running_marks(works: Mapping[str, Work], project: str) -> dict[str, str]:
    """Mark each of a project's works. Revisions only rise, so content that has come back has a new mark."""
    return {
        name: hashed(sorted((part.uid, part.generation, number_in(part.body, REVISION)) for part in parts))
        for name, parts in staying(works).items()
        if Scope(project=project).includes(parts[0].project)
    }


def content_marks(desired_state: DesiredState, works: Mapping[str, Work], key: str) -> dict[str, str]:
    """Mark each work that is to be published or removed. A chart counts by its inputs."""
    marks = {}
    for desired in desired_state.works.present:
        content = json.dumps([fingerprint(desired), {**desired.spec, "workload": None}], sort_keys=True)
        marks[desired.name] = hmac.new(key.encode(), content.encode(), "sha256").hexdigest()[:32]
    for work in removals(split(desired_state, works), works):
        if not work.deleting:
            marks.setdefault(work.bundle, removal_mark(desired_state.works.deletion_policy(work)))
    return marks
