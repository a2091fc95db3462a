"""Read `hubspoke_approved`: a plan's id, or its JSON file."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._approval.formats import FORMAT, from_stored
from ...module_utils._approval.rules import INCOMPLETE, id_of, is_id
from ...module_utils._kube.errors import InputError
from ...module_utils._model.approval import ClusterPlan
from .paths import UserPaths

_MOST_BYTES = 256 << 20
_INCOMPLETE = "is incomplete: a cluster failed or was skipped. Mend that or leave it out with --limit, and plan again"


@dataclass(frozen=True)
class ApprovedPlan:
    """This is what a run knows of the plan that was approved."""

    id: str
    plans: Mapping[str, ClusterPlan] | None = None  # by cluster; None if only the id was given


def read_approved(given: str, paths: UserPaths) -> ApprovedPlan:
    text = given.strip()
    if not text:
        raise InputError(
            "hubspoke_approved is blank, as when the plan's id has not arrived. "
            "Give the id or the .json file of a plan, or leave the variable undefined."
        )
    if text == INCOMPLETE:
        raise InputError(f"The plan of hubspoke_approved {_INCOMPLETE}.")
    if is_id(text):
        return ApprovedPlan(text)
    if not text.lower().endswith(".json") or "\0" in text:
        hint = "Copy the whole id again" if re.fullmatch("[0-9a-fA-F-]+", text) else "Give one of those"
        raise InputError(f"hubspoke_approved is {text[:80]!r}, which is neither a plan's id nor a .json file. {hint}.")
    path = Path(paths.find(text))
    try:
        return _parsed(json.loads(_content(path)), path)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InputError(
            f"{path} (hubspoke_approved) is no plan with an id, or is damaged. Write one with hubspoke_plan."
        ) from None


def _content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{path} (hubspoke_approved) is no file. Check the path, or give the plan's id.")
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} (hubspoke_approved) is larger than {_MOST_BYTES >> 20} MiB. Give the plan's id.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} (hubspoke_approved): {error.strerror}.") from None


def _parsed(data: Mapping[str, Any], path: Path) -> ApprovedPlan:
    if data["approval"]["format"] != FORMAT:
        raise InputError(f"The plan {path} is of another version of the collection. Plan again with this one.")
    if data["id"] == INCOMPLETE or not data["complete"]:
        raise InputError(f"The plan {path} {_INCOMPLETE}.")
    if not data["id"]:
        raise InputError(f"The plan {path} is not of deploy, rollback, undeploy or retire, so it cannot be approved.")
    plans = {name: from_stored(one) for name, one in data["approval"]["clusters"].items()}
    if data["id"] != id_of(plans):
        raise InputError(f"The plan {path} does not match its id, so it has been edited. Plan again.")
    return ApprovedPlan(data["id"], plans)
