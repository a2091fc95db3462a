"""Add restart digests to a work's workloads as it is written, with a key that lasts across revisions."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import replace

from ..model.annotations import RESTART_ON_CHANGE, RESTARTS, well_formed
from ..model.wanted import WantedWork
from ..model.work import Work
from ..rules.restarts import marked, marks_of


def with_restarts(wanted: WantedWork, stored: Sequence[Work]) -> WantedWork:
    """Return the work with restart digests in its pod templates, and its own digest unchanged.

    What runs when the option is turned on gets none, so that this alone restarts nothing.
    """
    if wanted.annotations.get(RESTART_ON_CHANGE) != "true":
        return wanted
    note = next(filter(None, (well_formed(part.body, RESTARTS).strip() for part in stored)), "")
    if not note:
        key = secrets.token_hex(16)
        manifests = [manifest for part in stored for manifest in part.manifests]
        running = {**stored[0].body.get("spec", {}), "workload": {"manifests": manifests}} if stored else {}
        note = " ".join([key, *marks_of(running, key).values()])
    key, *unmarked = note.split()
    marks = {identity: mark for identity, mark in marks_of(wanted.spec, key).items() if mark not in unmarked}
    spec = {**wanted.spec, "workload": {"manifests": marked(wanted.manifests, marks)}}
    copy = replace(wanted, spec=spec, restarts=note)
    copy.contents, copy.digest = wanted.contents, wanted.digest
    return copy
