"""Store a cluster's pauses in conditions of its ManagedCluster, which every deploying account may write."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._kube.errors import HubspokeError, InputError
from .._kube.resources import Object
from .._manifest.conditions import condition, find, merged, seconds_since
from .._manifest.identity import dig
from .api import CURRENT_FORMAT, projects_with

WHOLE_CLUSTER = "*"
# This one can pause any work. With a dot and a project's name after it, it can pause only that project's.
_CONDITION = "hubspoke.k8s/Paused"
_LONGEST_MESSAGE = 32768
_MOST_ENDED = 10


class Pause(NamedTuple):
    """A pause stops all writes to one work, or to a whole cluster."""

    work: str  # or WHOLE_CLUSTER
    by: str
    reason: str
    since: str
    until: str  # empty if only `resume` ends it
    project: str = ""  # that has set it; empty if 0.2.0 has
    own_works_only: bool = False  # it does not bear on other projects
    resumed: str = ""  # when
    resumed_by: str = ""

    @classmethod
    def from_stored(cls, stored: Object, owner: str = "") -> Pause:
        """Read a pause. `owner` is the project in whose own condition it stands."""
        return cls(
            work=str(stored["work"]),
            by=str(stored["by"]),
            reason=str(stored["reason"]),
            since=str(stored["since"]),
            until=str(stored["until"]),
            project=owner or str(stored.get("project", "")),
            own_works_only=bool(owner),
            resumed=str(stored.get("resumed", "")),
            resumed_by=str(stored.get("resumed_by", "")),
        )

    def as_stored(self) -> Object:
        stored = {"work": self.work, "by": self.by, "reason": self.reason, "since": self.since, "until": self.until}
        later = {"project": self.project, "resumed": self.resumed, "resumed_by": self.resumed_by}
        return stored | {key: text for key, text in later.items() if text}

    def as_result(self) -> Object:
        return {name: value for name, value in self._asdict().items() if not name.startswith("resumed")}

    @property
    def is_over(self) -> bool:
        return bool(self.resumed) or (bool(self.until) and seconds_since(self.until) >= 0)

    def bears_on(self, project: str) -> bool:
        return not self.own_works_only or self.project == project

    @property
    def subject(self) -> str:
        if self.work != WHOLE_CLUSTER:
            return f"work {self.work}"
        return f"project {self.project}" if self.own_works_only else "the cluster"

    def __str__(self) -> str:
        who = f"{self.by or 'someone'}" + f" of project {self.project}" * (self.project not in ("", "default"))
        return f"{self.subject} is paused by {who} until {self.until or 'it is resumed'}: {self.reason}"


class UnreadablePausesError(HubspokeError):
    """A cluster's pauses cannot be parsed, so it may be paused."""


def pauses_of(registration: Object | None, project: str = "") -> list[Pause]:
    """Return the pauses that have not ended: those that can bear on a project, or without one all."""
    return [pause for pause in all_pauses(registration, project) if not pause.is_over]


def all_pauses(registration: Object | None, project: str = "") -> Iterator[Pause]:
    """Yield the pauses with those that have ended lately."""
    for owner in ("", *projects_with(registration, _CONDITION)):
        if not (owner and project) or owner == project:
            try:
                yield from stored_pauses(registration, owner)
            except HubspokeError as error:
                if project or not owner:
                    raise
                yield Pause(WHOLE_CLUSTER, "", str(error), "", "", owner, own_works_only=True)


def stored_pauses(registration: Object | None, owner: str) -> list[Pause]:
    """Read one condition: a project's own, or without an `owner` the one that all share."""
    if not (found := find(dig(registration, "status"), _type(owner))):
        return []
    place = f"The condition {_type(owner)} of ManagedCluster {dig(registration, 'metadata', 'name')}"
    try:
        stored = json.loads(found["message"])
        if stored["format"] != CURRENT_FORMAT:
            raise HubspokeError(f"{place} has a later format than {CURRENT_FORMAT}. Upgrade hubspoke.k8s.")
        listed = [*stored.get("ended", ()), *(stored["pauses"] if found["status"] == "True" else ())]
        return sorted((Pause.from_stored(one, owner) for one in listed), key=lambda pause: not pause.is_over)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        if found["status"] != "True":
            return []
        raise UnreadablePausesError(f"{place} is damaged. Run resume for the whole cluster.") from None


def conditions_with(registration: Object, owner: str, pauses: Sequence[Pause]) -> list[Object]:
    """Return the ManagedCluster's conditions with these pauses in one of them."""
    others = [one for one in dig(registration, "status", "conditions") or () if one["type"] != _type(owner)]
    if not pauses:
        return others
    active = [one.as_stored() for one in pauses if not one.is_over]
    for ended in ([one.as_stored() for one in pauses if one.is_over][-_MOST_ENDED:], []):
        message = json.dumps({"format": CURRENT_FORMAT, "pauses": active, "ended": ended}, ensure_ascii=False)
        if len(message.encode()) <= _LONGEST_MESSAGE:
            stored = condition(_type(owner), bool(active), "Paused" if active else "Resumed", "")
            return merged(others, [{**stored, "message": message}])
    raise InputError(f"{len(active)} pauses do not fit on the hub. Shorten the reason, or pause the whole cluster.")


def _type(owner: str) -> str:
    return f"{_CONDITION}.{owner}" if owner else _CONDITION
