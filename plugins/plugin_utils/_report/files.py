"""Write the fleet's status, or its plan, to a file."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...module_utils._kube.resources import Object
from ...module_utils._manifest.conditions import timestamp
from .fleet import fleet_of, unlisted_of, waited_for
from .formats import PLAN, Kind
from .markdown import markdown_report
from .metrics import metrics_of
from .page import plan_page, status_page
from .plan import plan_of
from .plan_markdown import markdown_plan

FORMAT_VERSION = 1


def write_file(kind: Kind, path: Path, outcomes: Mapping[str, Object | None], *, is_status: bool = False) -> None:
    kind.require_known_format(path)
    draft = path.with_name(f".hubspoke-{os.urandom(8).hex()}")
    try:
        text = _plan(path, outcomes) if kind is PLAN else _report(path, outcomes, is_status)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(f"{text}\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise kind.unwritable(path, error.strerror) from None


def _plan(path: Path, outcomes: Mapping[str, Object | None]) -> str:
    plan = plan_of(timestamp(), outcomes)
    writer = {".md": markdown_plan, ".html": plan_page}.get(path.suffix.lower())
    return writer(plan) if writer else json.dumps(plan, indent=2)


def _report(path: Path, outcomes: Mapping[str, Object | None], is_status: bool) -> str:
    fleet, unlisted, extension = fleet_of(outcomes, is_status=is_status), unlisted_of(outcomes), path.suffix.lower()
    if extension == ".prom":
        earlier = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        return metrics_of(int(time.time()), fleet, unlisted, earlier)
    if extension != ".json":
        return (markdown_report if extension == ".md" else status_page)(timestamp(), fleet, unlisted)
    report = {
        "format_version": FORMAT_VERSION,
        "generated": timestamp(),
        "waited_for": waited_for(fleet),
        "clusters": [cluster.as_data() for cluster in fleet],
        "unlisted": list(map(vars, unlisted)),
    }
    return json.dumps(report, indent=2)
