"""Store a cluster's pauses in a condition of its ManagedCluster, which every deploying account may write."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.conditions import condition, find, merged, seconds_since
from .._manifest.identity import dig
from .api import CURRENT_FORMAT

WHOLE_CLUSTER = "*"
_CONDITION = "hubspoke.k8s/Paused"
_LONGEST_MESSAGE = 32768


class Pause(NamedTuple):
    """A pause stops all writes to one work, or to a whole cluster."""

    work: str  # or WHOLE_CLUSTER
    by: str
    reason: str
    since: str
    until: str  # empty if only `resume` ends it

    @classmethod
    def from_stored(cls, stored: Object) -> Pause:
        return cls(
            work=str(stored["work"]),
            by=str(stored["by"]),
            reason=str(stored["reason"]),
            since=str(stored["since"]),
            until=str(stored["until"]),
        )

    def as_stored(self) -> Object:
        return {"work": self.work, "by": self.by, "reason": self.reason, "since": self.since, "until": self.until}

    @property
    def is_over(self) -> bool:
        return bool(self.until) and seconds_since(self.until) >= 0

    def __str__(self) -> str:
        subject = "the cluster" if self.work == WHOLE_CLUSTER else f"work {self.work}"
        return f"{subject} is paused by {self.by or 'someone'} until {self.until or 'it is resumed'}: {self.reason}"


class UnreadablePausesError(HubspokeError):
    """A cluster's pauses cannot be parsed, so it may be paused."""


def pauses_of(registration: Object | None) -> list[Pause]:
    """Return the pauses of a ManagedCluster that have not ended."""
    found = find(dig(registration, "status"), _CONDITION)
    if not found or found["status"] != "True":
        return []
    place = f"The condition {_CONDITION} of ManagedCluster {dig(registration, 'metadata', 'name')}"
    try:
        stored = json.loads(found["message"])
        if stored["format"] != CURRENT_FORMAT:
            raise HubspokeError(f"{place} has a later format than {CURRENT_FORMAT}. Upgrade hubspoke.k8s.")
        pauses = [Pause.from_stored(one) for one in stored["pauses"]]
        return [pause for pause in pauses if not pause.is_over]
    except (ValueError, TypeError, LookupError, RecursionError):
        raise UnreadablePausesError(f"{place} is damaged. Run resume for the whole cluster.") from None


def conditions_with(registration: Object, pauses: Sequence[Pause]) -> list[Object]:
    others = [one for one in dig(registration, "status", "conditions") or () if one["type"] != _CONDITION]
    if not pauses:
        return others
    message = json.dumps({"format": CURRENT_FORMAT, "pauses": [one.as_stored() for one in pauses]}, ensure_ascii=False)
    if len(message.encode()) > _LONGEST_MESSAGE:
        raise InputError(f"{len(pauses)} pauses do not fit on the hub. Shorten the reason, or pause the whole cluster.")
    return merged(others, [{**condition(_CONDITION, True, "Paused", ""), "message": message}])
